#include "llm/tokenizer/text/slice.h"

llm_slice llm_string(const char *text) { return llm_slice_of(text, strlen(text)); }
llm_slice llm_written(const twi_text *text) { return llm_slice_of(text->chars, text->length); }

bool llm_starts_with(llm_slice slice, llm_slice prefix) {
    size_t length = llm_length(prefix);
    return length <= llm_length(slice) && (!length || !memcmp(slice.start, prefix.start, length));
}

bool llm_equals(llm_slice slice, const char *text) {
    return llm_length(slice) == strlen(text) && llm_starts_with(slice, llm_string(text));
}

bool llm_is_one_of(llm_slice slice, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (length == llm_length(slice) && llm_starts_with(slice, llm_slice_of(words, length)))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

void llm_append(twi_text *text, llm_slice slice) {
    if (slice.start != slice.end)
        twi_text_append(text, slice.start, llm_length(slice));
}

void llm_append_character(twi_text *text, uint32_t code) {
    char bytes[4] = {(char)code};
    bool is_byte = code < 0x80 || (code & ~0xFFu) == LLM_STRAY_BYTE;
    twi_text_append(text, bytes, is_byte ? 1 : twi_utf8_encode(code, bytes));
}

uint32_t llm_next_wide(const char **at, const char *end) {
    uint32_t code, first = (uint8_t)**at;
    *at += twi_utf8_decode(*at, (size_t)(end - *at), &code);
    return code == TWI_UTF8_INVALID ? LLM_STRAY_BYTE + first : code;
}

uint32_t llm_previous(const char *start, const char **at) {
    const char *end = *at, *first = end - 1;
    while (first > start && end - first < 4 && twi_utf8_continues(*first))
        first--;
    const char *after = first;
    uint32_t code = llm_next(&after, end);
    *at = after == end ? first : end - 1;
    return after == end ? code : LLM_STRAY_BYTE + (uint8_t)end[-1];
}
