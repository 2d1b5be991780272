/* Finds a model's template and end tokens in its files. */
#include "base/json/reader.h"
#include "llm/chat/format.h"
#include "llm/chat/span.h"

#include <string.h>

static llm_span without_bom(llm_chat_file file) {
    llm_span text = {file.text, file.length};
    return llm_span_starts(text, "\xEF\xBB\xBF") ? (llm_span){text.text + 3, text.length - 3}
                                                 : text;
}

/* A file that the folder lacks has no members. */
static bool read_members(llm_chat_file file, const char *name, twi_json_visitor *member, void *user,
                         twi_error *failure) {
    if (!file.text)
        return true;
    llm_span text = without_bom(file);
    twi_json json = {twi_scan_text(text.text, text.length, name, failure)};
    return twi_json_finish(&json, twi_json_object(&json, member, user)) == TNW_OK;
}

/* ---- Templates ---- */

llm_chat_format *llm_chat_format_of_gguf(const tnw_file *file, const llm_tokenizer *tokenizer,
                                         twi_error *failure) {
    const tnw_metadata *entry = tnw_file_find_metadata(file, "tokenizer.chat_template");
    size_t length = 0;
    const char *template = tnw_metadata_string(entry, 0, &length);
    if (entry && !template) {
        twi_reject(failure, TNW_ERROR_FORMAT, "tokenizer.chat_template is not a string");
        return NULL;
    }
    return llm_chat_format_recognize(template, length, tokenizer, failure);
}

/* A config holds one template, or a list of them with names. */
typedef struct template_search {
    twi_text found, listed;
    bool has_list, is_default;
} template_search;

static tnw_status take_string(twi_json *json, twi_text *out) {
    TWI_TRY(twi_json_string(json));
    twi_text_free(out);
    *out = json->string;
    json->string = (twi_text){0};
    return TNW_OK;
}

static tnw_status read_listed_member(twi_json *json, void *user) {
    template_search *search = user;
    if (twi_json_string_is(json, "template"))
        return take_string(json, &search->listed);
    if (!twi_json_string_is(json, "name"))
        return twi_json_skip(json);
    TWI_TRY(twi_json_string(json));
    search->is_default = twi_json_string_is(json, "default");
    return TNW_OK;
}

static tnw_status read_listed(twi_json *json, void *user) {
    template_search *search = user;
    search->has_list = true;
    search->is_default = false;
    TWI_TRY(twi_json_object(json, read_listed_member, search));
    if (search->is_default) {
        twi_text_free(&search->found);
        search->found = search->listed;
        search->listed = (twi_text){0};
    }
    twi_text_free(&search->listed);
    return TNW_OK;
}

static tnw_status read_template(twi_json *json, void *user) {
    template_search *search = user;
    if (!twi_json_string_is(json, "chat_template"))
        return twi_json_skip(json);
    if (twi_json_accept_null(json))
        return TNW_OK;
    return twi_scan_peek(&json->scanner) == '[' ? twi_json_array(json, read_listed, search)
                                                : take_string(json, &search->found);
}

/* As in transformers, a tokenizer's own template wins over a processor's in chat_template.json. */
static bool search_configs(const llm_chat_files *files, template_search *search,
                           twi_error *failure) {
    if (!read_members(files->tokenizer_config, "tokenizer_config.json", read_template, search,
                      failure))
        return false;
    if (!search->found.length &&
        !read_members(files->template_json, "chat_template.json", read_template, search, failure))
        return false;
    return search->found.length || !search->has_list ||
           llm_chat_refuse(failure, TNW_ERROR_UNSUPPORTED,
                           "none of the model's chat templates is named 'default'");
}

llm_chat_format *llm_chat_format_of_folder(const llm_chat_files *files,
                                           const llm_tokenizer *tokenizer, twi_error *failure) {
    if (files->template_jinja.text) {
        llm_span text = without_bom(files->template_jinja);
        return llm_chat_format_recognize(text.text, text.length, tokenizer, failure);
    }
    template_search search = {0};
    llm_chat_format *format = NULL;
    if (search_configs(files, &search, failure))
        format =
            llm_chat_format_recognize(search.found.chars, search.found.length, tokenizer, failure);
    twi_text_free(&search.found);
    twi_text_free(&search.listed);
    return format;
}

/* ---- End tokens ---- */

typedef struct end_search {
    const llm_tokenizer *tokenizer;
    llm_tokens *ends;
} end_search;

enum { MOST_END_TOKENS = 1024 };

static bool add_known_ends(const llm_tokenizer *tokenizer, llm_tokens *ends, twi_error *failure) {
    for (int32_t id = 0; id < llm_tokenizer_count(tokenizer); id++)
        if (llm_tokenizer_ends_generation(tokenizer, id) && !TWI_PUSH(*ends, id))
            return twi_reject_no_memory(failure);
    return true;
}

/* An id outside the vocabulary is never written, so it does no harm. */
static bool add_end(const end_search *search, int64_t id, twi_error *failure) {
    if (id < 0 || id >= llm_tokenizer_count(search->tokenizer))
        return true;
    for (size_t i = 0; i < search->ends->count; i++)
        if (search->ends->items[i] == id)
            return true;
    if (search->ends->count >= MOST_END_TOKENS)
        return twi_reject(failure, TNW_ERROR_FORMAT, "the model has over %d end tokens",
                          MOST_END_TOKENS);
    return TWI_PUSH(*search->ends, (int32_t)id) || twi_reject_no_memory(failure);
}

/* llama.cpp stops at these names, however the file marks them. */
static const char *const end_names[] = {"<|endoftext|>",
                                        "<|end_of_text|>",
                                        "<|im_end|>",
                                        "<|eot_id|>",
                                        "<|eom_id|>",
                                        "<|end|>",
                                        "</s>",
                                        "<eos>",
                                        "<end_of_turn>",
                                        "<end_of_utterance>",
                                        "<｜end▁of▁sentence｜>",
                                        "<EOT>",
                                        "_<EOT>",
                                        "[EOT]",
                                        "[EOS]",
                                        "<|return|>",
                                        "<|call|>",
                                        "<|calls|>",
                                        "<|flush|>",
                                        "<turn|>",
                                        "<|tool_response>",
                                        "[e~["};

/* And at the tokens that part files of code: by their key, or else by one of their names. */
static const struct {
    const char *key, *names[5];
} code_ends[] = {{"tokenizer.ggml.fim_pad_token_id",
                  {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}},
                 {"tokenizer.ggml.fim_rep_token_id",
                  {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}},
                 {"tokenizer.ggml.fim_sep_token_id", {"<|file_sep|>"}}};

bool llm_end_tokens_of_gguf(const tnw_file *file, const llm_tokenizer *tokenizer, llm_tokens *ends,
                            twi_error *failure) {
    end_search search = {tokenizer, ends};
    bool ok = add_known_ends(tokenizer, ends, failure);
    for (size_t i = 0; ok && i < TWI_COUNT(end_names); i++)
        ok = add_end(&search, llm_tokenizer_find(tokenizer, end_names[i]), failure);
    for (size_t i = 0; ok && i < TWI_COUNT(code_ends); i++) {
        const char *const *names = code_ends[i].names;
        int64_t id;
        if (!tnw_metadata_integer(tnw_file_find_metadata(file, code_ends[i].key), 0, &id))
            id = LLM_NO_TOKEN;
        for (size_t j = 0; id == LLM_NO_TOKEN && j < TWI_COUNT(code_ends[i].names) && names[j]; j++)
            id = llm_tokenizer_find(tokenizer, names[j]);
        ok = add_end(&search, id, failure);
    }
    return ok;
}

static tnw_status read_end(twi_json *json, void *user) {
    int64_t id;
    TWI_TRY(twi_json_integer(json, &id));
    return add_end(user, id, json->scanner.error) ? TNW_OK : json->scanner.error->code;
}

static tnw_status read_ends(twi_json *json, void *user) {
    bool is_nested = twi_json_string_is(json, "text_config");
    if (!is_nested && !twi_json_string_is(json, "eos_token_id"))
        return twi_json_skip(json);
    if (twi_json_accept_null(json))
        return TNW_OK;
    if (is_nested)
        return twi_json_object(json, read_ends, user);
    return twi_scan_peek(&json->scanner) == '[' ? twi_json_array(json, read_end, user)
                                                : read_end(json, user);
}

bool llm_end_tokens_of_folder(const llm_chat_files *files, const llm_tokenizer *tokenizer,
                              llm_tokens *ends, twi_error *failure) {
    end_search search = {tokenizer, ends};
    return add_known_ends(tokenizer, ends, failure) &&
           read_members(files->generation_config, "generation_config.json", read_ends, &search,
                        failure) &&
           read_members(files->config, "config.json", read_ends, &search, failure);
}
