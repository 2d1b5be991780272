/* The public calls that open a tokenizer and ask about its vocabulary. */
#include <stdlib.h>

#include "base/system/system.h"
#include "llm/tokenizer/tables.h"

/* Stands for a tokenizer that there was no memory for. It has no references, and is never freed. */
static tnw_tokenizer no_memory;

static tnw_tokenizer *or_failure(tnw_tokenizer *opened, const twi_error *error) {
    tnw_tokenizer *failed = opened ? NULL : calloc(1, sizeof *failed);
    if (!failed)
        return opened ? opened : &no_memory;
    failed->references = 1;
    failed->failure = *error;
    return failed;
}

tnw_tokenizer *tnw_tokenizer_from_file(const tnw_file *file) {
    twi_error error;
    return or_failure(llm_tokenizer_open(file, &error), &error);
}

tnw_tokenizer *tnw_tokenizer_from_json(const tnw_tokenizer_json *json) {
    twi_error error;
    return or_failure(llm_tokenizer_open_json(json, &error), &error);
}

/* ---- From a path ---- */

#if TWI_NATIVE
enum { LARGEST_JSON = 1 << 30 };

/* Leaves `text` NULL if the path leads nowhere. */
static bool read_if_there(const char *path, const char **text, size_t *length, twi_error *error) {
    if (twi_path_kind(path) == TWI_PATH_NONE)
        return true;
    twi_input input = {0};
    char *bytes = NULL;
    bool ok = twi_input_open(path, &input, error) == TNW_OK &&
              (input.size < LARGEST_JSON ||
               twi_reject(error, TNW_ERROR_UNSUPPORTED, "a JSON file must be under 1 GiB")) &&
              ((bytes = malloc((size_t)input.size + 1)) || twi_reject_no_memory(error)) &&
              twi_input_read(&input, 0, bytes, (size_t)input.size, error) == TNW_OK;
    *text = bytes;
    *length = (size_t)input.size;
    twi_input_close(&input);
    return ok;
}

static bool read_in_folder(const char *folder, const char *name, const char **text, size_t *length,
                           twi_error *error) {
    twi_text path = {0};
    twi_text_printf(&path, "%s/%s", folder, name);
    bool ok =
        path.failed ? twi_reject_no_memory(error) : read_if_there(path.chars, text, length, error);
    twi_text_free(&path);
    return ok;
}

static bool is_json(const char *path, twi_error *error) {
    char start[64] = {0};
    twi_input input = {0};
    if (twi_input_open(path, &input, error) == TNW_OK)
        twi_input_read(&input, 0, start, (size_t)twi_min((int64_t)input.size, sizeof start - 1),
                       error);
    twi_input_close(&input);
    const char *brace = start + strspn(start, " \t\r\n\xEF\xBB\xBF");
    return brace[0] == '{' && brace[1] && strchr(" \t\r\n\"}", brace[1]);
}

/* Leaves `json` empty for a file of another kind. */
static bool read_json(const char *path, tnw_tokenizer_json *json, twi_error *error) {
    if (twi_path_kind(path) != TWI_PATH_FOLDER)
        return !is_json(path, error) ||
               read_if_there(path, &json->tokenizer, &json->tokenizer_bytes, error);
    return read_in_folder(path, "tokenizer.json", &json->tokenizer, &json->tokenizer_bytes,
                          error) &&
           (json->tokenizer ||
            twi_reject(error, TNW_ERROR_IO, "the folder has no tokenizer.json")) &&
           read_in_folder(path, "tokenizer_config.json", &json->config, &json->config_bytes,
                          error) &&
           read_in_folder(path, "special_tokens_map.json", &json->special_tokens,
                          &json->special_tokens_bytes, error);
}

static llm_tokenizer *open_gguf(const char *path, twi_error *error) {
    tnw_file *file = tnw_file_open(path);
    llm_tokenizer *tokenizer = llm_tokenizer_open(file, error);
    tnw_file_close(file);
    return tokenizer;
}

static llm_tokenizer *open_path(const char *path, twi_error *error) {
    tnw_tokenizer_json json = {0};
    llm_tokenizer *tokenizer = NULL;
    if (!path || !*path)
        twi_fail(error, TNW_ERROR_VALUE, "the tokenizer's path is NULL or empty");
    else if (read_json(path, &json, error))
        tokenizer = json.tokenizer ? llm_tokenizer_open_json(&json, error) : open_gguf(path, error);
    free((void *)json.tokenizer);
    free((void *)json.config);
    free((void *)json.special_tokens);
    return tokenizer;
}

tnw_tokenizer *tnw_tokenizer_open(const char *path) {
    twi_error error;
    return or_failure(open_path(path, &error), &error);
}
#endif

/* ---- An open one ---- */

tnw_tokenizer *tnw_tokenizer_retain(const tnw_tokenizer *tokenizer) {
    tnw_tokenizer *shared = (tnw_tokenizer *)tokenizer;
    if (shared && shared != &no_memory)
        shared->references++;
    return shared;
}

void tnw_tokenizer_close(tnw_tokenizer *tokenizer) {
    if (tokenizer != &no_memory)
        llm_tokenizer_close(tokenizer);
}

static const twi_error *failure_of(const tnw_tokenizer *tokenizer) {
    static const twi_error none_given = {TNW_ERROR_VALUE, "the tokenizer is NULL", false};
    return !tokenizer                ? &none_given
           : tokenizer == &no_memory ? &twi_no_memory
                                     : &tokenizer->failure;
}

tnw_status tnw_tokenizer_status(const tnw_tokenizer *tokenizer) {
    return failure_of(tokenizer)->code;
}

const char *tnw_tokenizer_error(const tnw_tokenizer *tokenizer) {
    return failure_of(tokenizer)->code == TNW_OK ? NULL : failure_of(tokenizer)->message;
}

const tnw_tokenizer_info *tnw_tokenizer_describe(const tnw_tokenizer *tokenizer) {
    return tnw_tokenizer_status(tokenizer) == TNW_OK ? &tokenizer->info : NULL;
}

int32_t tnw_tokenizer_find(const tnw_tokenizer *tokenizer, const char *token, size_t bytes) {
    return token && tnw_tokenizer_status(tokenizer) == TNW_OK
               ? llm_find_token(tokenizer, llm_slice_of(token, bytes))
               : LLM_NO_TOKEN;
}

const char *tnw_tokenizer_token(const tnw_tokenizer *tokenizer, int32_t id, size_t *bytes) {
    if (tnw_tokenizer_status(tokenizer) != TNW_OK || id < 0 || id >= tokenizer->info.vocab_size)
        return NULL;
    llm_slice name = llm_token_name(tokenizer, id);
    if (bytes)
        *bytes = llm_length(name);
    return name.start;
}

const char *tnw_tokenizer_bytes(const tnw_tokenizer *tokenizer, int32_t id, size_t *bytes,
                                bool *is_control) {
    if (!tnw_tokenizer_token(tokenizer, id, NULL))
        return NULL;
    if (is_control)
        *is_control = llm_tokenizer_is_control(tokenizer, id);
    size_t length;
    return llm_tokenizer_bytes(tokenizer, id, bytes ? bytes : &length);
}
