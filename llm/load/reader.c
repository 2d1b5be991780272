#include "llm/load/reader.h"

#include "base/strings/quote.h"

#include <stdlib.h>
#include <string.h>

/* A GGUF file's header holds its vocabulary. */
enum { FIRST_GGUF_BYTES = 1 << 20, FIRST_SAFETENSORS_BYTES = 1 << 16 };

static const char *const text_names[LLM_TEXT_FILE_COUNT] = {"config.json",
                                                            "tokenizer.json",
                                                            "tokenizer_config.json",
                                                            "special_tokens_map.json",
                                                            "generation_config.json",
                                                            "chat_template.jinja",
                                                            "chat_template.json",
                                                            "model.safetensors.index.json"};

static void turn_to(llm_reader *r, llm_input *input) {
    r->current = input;
    if (input)
        r->range = (tnw_llm_range){input->name, input->held, input->wanted - input->held};
}

llm_reader *llm_reader_new(const char *name) {
    llm_reader *r = calloc(1, sizeof *r);
    const char *first = name ? name : "model.safetensors";
    if (!r || !llm_add_shard(r, first, strlen(first), &(twi_error){0})) {
        llm_reader_free(r);
        return NULL;
    }
    r->is_folder = !name;
    for (int i = 0; i < LLM_TEXT_FILE_COUNT; i++)
        r->texts[i].name = text_names[i];
    turn_to(r, name ? r->shards.items : r->texts);
    return r;
}

void llm_reader_drop_texts(llm_reader *reader) {
    for (int i = 0; i < LLM_TEXT_FILE_COUNT; i++) {
        free(reader->texts[i].data);
        reader->texts[i].data = NULL;
    }
}

void llm_reader_free(llm_reader *reader) {
    if (!reader)
        return;
    llm_reader_drop_texts(reader);
    for (size_t i = 0; i < reader->shards.count; i++) {
        tnw_file_close(reader->shards.items[i].header);
        free(reader->shards.items[i].data);
    }
    free(reader->shards.items);
    twi_arena_free(&reader->names);
    free(reader);
}

/* Which text is being read; -1 for a shard. */
static int current_text(const llm_reader *r) {
    for (int i = 0; i < LLM_TEXT_FILE_COUNT; i++)
        if (r->current == &r->texts[i])
            return i;
    return -1;
}

/* Goes on to the next file that has not been asked for. The index is read only if needed. */
static bool go_on(llm_reader *r) {
    llm_input *next = NULL;
    for (int i = 0; r->is_folder && !next && i < LLM_FILE_INDEX; i++)
        next = r->texts[i].is_sized ? NULL : &r->texts[i];
    for (size_t i = 0; !next && i < r->shards.count; i++)
        next = r->shards.items[i].is_sized ? NULL : &r->shards.items[i];
    turn_to(r, next);
    return true;
}

static bool end_text(llm_reader *r, twi_error *failure) {
    llm_input *text = r->current;
    text->data[text->held] = 0;
    if (!strncmp(text->data, "\xEF\xBB\xBF", 3))
        memmove(text->data, text->data + 3, (text->held -= 3) + 1);
    return (current_text(r) != LLM_FILE_INDEX || llm_add_indexed_shards(r, failure)) && go_on(r);
}

/* Sets `*wanted` if the header is longer than what has come. */
static bool parse_header(llm_reader *r, uint64_t *wanted, twi_error *failure) {
    llm_input *shard = r->current;
    tnw_file *file = tnw_file_open_memory(shard->data, shard->held, shard->size);
    if ((*wanted = tnw_file_bytes_wanted(file)) != 0) {
        tnw_file_close(file);
        return true;
    }
    shard->header = file;
    const char *format = tnw_file_format(file), *expected = r->is_folder ? "safetensors" : "gguf";
    twi_quoted name = twi_quote(shard->name);
    if (tnw_file_error(file))
        return twi_reject(failure, tnw_file_status(file), "%s: %s", name.text,
                          tnw_file_error(file));
    if (strcmp(format, expected) != 0)
        return twi_reject(
            failure, TNW_ERROR_FORMAT,
            "%s is a %s file, but a model is a GGUF file, or a folder with config.json "
            "and safetensors files",
            name.text, format);
    return (r->is_folder || r->shards.count > 1 || llm_add_split_shards(r, failure)) && go_on(r);
}

/* Asks for the current file up to `wanted`, or if that has come, uses it. */
static bool read_up_to(llm_reader *r, uint64_t wanted, twi_error *failure) {
    llm_input *input = r->current;
    if (wanted == input->held && input->data) {
        if (current_text(r) >= 0)
            return end_text(r, failure);
        return parse_header(r, &wanted, failure) && (!wanted || read_up_to(r, wanted, failure));
    }
    if (wanted > LLM_MOST_TEXT_BYTES)
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED, "%s has over %d MiB that are not weights",
                          twi_quote(input->name).text, LLM_MOST_TEXT_BYTES >> 20);
    char *longer = realloc(input->data, (size_t)wanted + 1);
    if (!longer)
        return twi_reject_no_memory(failure);
    input->data = longer;
    input->wanted = (size_t)wanted;
    turn_to(r, input);
    return wanted > input->held || read_up_to(r, wanted, failure);
}

static bool do_without(llm_reader *r, twi_error *failure) {
    int text = current_text(r);
    if (text == LLM_FILE_CONFIG)
        return twi_reject(failure, TNW_ERROR_IO,
                          "there is no config.json. For a GGUF model, name the file itself");
    if (text == LLM_FILE_TOKENIZER)
        return twi_reject(failure, TNW_ERROR_IO,
                          "there is no tokenizer.json. transformers writes one with "
                          "AutoTokenizer.from_pretrained(folder).save_pretrained(folder)");
    if (text == LLM_FILE_INDEX)
        return twi_reject(failure, TNW_ERROR_IO,
                          "there is neither model.safetensors nor model.safetensors.index.json");
    if (text >= 0)
        return go_on(r);
    if (!r->is_folder || r->texts[LLM_FILE_INDEX].is_sized)
        return twi_reject(failure, TNW_ERROR_IO, "the model's file %s is missing",
                          twi_quote(r->current->name).text);
    r->shards.count = 0;
    turn_to(r, &r->texts[LLM_FILE_INDEX]);
    return true;
}

bool llm_reader_set_size(llm_reader *reader, int64_t bytes, twi_error *failure) {
    reader->current->is_sized = true;
    if (bytes < 0)
        return do_without(reader, failure);
    reader->current->size = (uint64_t)bytes;
    if (current_text(reader) < 0)
        bytes = twi_min(bytes, reader->is_folder ? FIRST_SAFETENSORS_BYTES : FIRST_GGUF_BYTES);
    return read_up_to(reader, (uint64_t)bytes, failure);
}

bool llm_reader_write(llm_reader *reader, const void *data, size_t bytes, twi_error *failure) {
    llm_input *input = reader->current;
    memcpy(input->data + input->held, data, bytes);
    input->held += bytes;
    turn_to(reader, input);
    return input->held < input->wanted || read_up_to(reader, input->held, failure);
}
