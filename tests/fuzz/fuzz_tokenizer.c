/* A GGUF file that holds a tokenizer. The text to encode is the input itself, which may go on
 * after the header. */
#include "fuzz.h"

#include "llm/tokenizer/tables.h"

/* The tokens spell the text, but for bytes that the vocabulary lacks. */
static void check_encoding(const llm_tokenizer *tokenizer, const char *text, size_t size,
                           bool parse_special) {
    llm_tokens tokens = {0};
    ENSURE(llm_tokenizer_encode(tokenizer, text, size, parse_special, &tokens));
    size_t at = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        size_t length;
        const char *bytes = llm_tokenizer_bytes(tokenizer, tokens.items[i], &length);
        ENSURE(length && (parse_special || !llm_tokenizer_is_control(tokenizer, tokens.items[i])));
        for (size_t j = 0; j < length; j++, at++) {
            for (; at < size && text[at] != bytes[j]; at++)
                ENSURE(tokenizer->byte_tokens[(uint8_t)text[at]] == LLM_NO_TOKEN);
            ENSURE(at < size);
        }
    }
    for (; at < size; at++)
        ENSURE(tokenizer->byte_tokens[(uint8_t)text[at]] == LLM_NO_TOKEN);
    free(tokens.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    twi_error error;
    tnw_file *file = tnw_file_open_memory(data, size, size);
    llm_tokenizer *tokenizer = llm_tokenizer_open(file, &error);
    tnw_file_close(file);
    if (!tokenizer) {
        fuzz_check_message(error.message);
        return 0;
    }
    ENSURE(llm_tokenizer_eos(tokenizer) < llm_tokenizer_count(tokenizer));
    ENSURE(!llm_tokenizer_adds_bos(tokenizer) || llm_tokenizer_bos(tokenizer) >= 0);
    check_encoding(tokenizer, (const char *)data, size, false);
    check_encoding(tokenizer, (const char *)data, size, true);
    llm_tokenizer_close(tokenizer);
    return 0;
}
