/* A GGUF file that holds a tokenizer, and then a text. Or tokenizer.json, tokenizer_config.json and
 * a text, with a NUL between them. */
#include "fuzz.h"

#include "llm/tokenizer/tables.h"

enum { LONGEST_TEXT = 512 };

static void check_encoding(const llm_tokenizer *tokenizer, const char *text, size_t size,
                           bool trusted) {
    llm_tokens tokens = {0};
    twi_error error;
    if (!llm_encode(tokenizer, &(llm_piece){text, size, trusted}, 1, &tokens, &error))
        fuzz_check_message(error.message);
    for (size_t i = 0; i < tokens.count; i++) {
        int32_t id = tokens.items[i];
        ENSURE(id >= 0 && id < llm_tokenizer_count(tokenizer));
        ENSURE(trusted || id == tokenizer->model.unknown ||
               !(llm_token_flags(tokenizer, id) & LLM_FORMAT));
    }
    tnw_decoder *decoder = tnw_decoder_open(tokenizer, trusted);
    const char *decoded = tnw_decoder_write(decoder, tokens.items, tokens.count, true, NULL);
    ENSURE(decoded && twi_is_utf8(decoded));
    tnw_decoder_close(decoder);
    free(tokens.items);
}

static void check_batch(const llm_tokenizer *tokenizer) {
    static const tnw_encode_input inputs[] = {{"a test", 6, "\xC3\xA9<s>", 5}, {"", 0, NULL, 0}};
    tnw_encoding *rows =
        tnw_tokenizer_encode(tokenizer, inputs, 2, &(tnw_encode_options){true, true, 6});
    if (rows->status != TNW_OK)
        fuzz_check_message(rows->error);
    for (int32_t i = 0; i < rows->rows * rows->columns; i++)
        ENSURE(rows->ids[i] >= 0 && rows->ids[i] < llm_tokenizer_count(tokenizer));
    tnw_encoding_free(rows);
}

static tnw_tokenizer *open_input(const char *data, size_t size) {
    if (size == 0 || data[0] != '{') {
        tnw_file *file = tnw_file_open_memory(data, size, size);
        tnw_tokenizer *tokenizer = tnw_tokenizer_from_file(file);
        tnw_file_close(file);
        return tokenizer;
    }
    const char *first = memchr(data, 0, size);
    const char *second = first ? memchr(first + 1, 0, (size_t)(data + size - first - 1)) : NULL;
    tnw_tokenizer_json json = {.tokenizer = data,
                               .tokenizer_bytes = first ? (size_t)(first - data) : size};
    if (second) {
        json.config = first + 1;
        json.config_bytes = (size_t)(second - json.config);
    }
    return tnw_tokenizer_from_json(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tnw_tokenizer *tokenizer = open_input((const char *)data, size);
    if (tnw_tokenizer_status(tokenizer) == TNW_OK) {
        size_t length = size < LONGEST_TEXT ? size : LONGEST_TEXT;
        ENSURE(llm_tokenizer_eos(tokenizer) < llm_tokenizer_count(tokenizer));
        check_encoding(tokenizer, (const char *)data + size - length, length, false);
        check_encoding(tokenizer, (const char *)data + size - length, length, true);
        check_batch(tokenizer);
    } else {
        fuzz_check_message(tnw_tokenizer_error(tokenizer));
    }
    tnw_tokenizer_close(tokenizer);
    return 0;
}
