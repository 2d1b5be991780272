/* Stretches of UTF-8 text, and their characters. A byte that starts no character passes through as
 * a lone surrogate, so any bytes survive being read and appended. */
#ifndef LLM_TOKENIZER_TEXT_SLICE_H
#define LLM_TOKENIZER_TEXT_SLICE_H

#include <string.h>

#include "base/strings/utf8.h"
#include "base/text.h"

#define LLM_STRAY_BYTE 0xDC00u

typedef struct llm_slice {
    const char *start, *end;
} llm_slice;

static inline size_t llm_length(llm_slice slice) { return (size_t)(slice.end - slice.start); }

static inline llm_slice llm_slice_of(const char *text, size_t length) {
    return length ? (llm_slice){text, text + length} : (llm_slice){NULL, NULL};
}

llm_slice llm_string(const char *text);
llm_slice llm_written(const twi_text *text);

bool llm_starts_with(llm_slice slice, llm_slice prefix);
bool llm_equals(llm_slice slice, const char *text);

/* Whether the slice is one of the words, which have a space between them. */
bool llm_is_one_of(llm_slice slice, const char *words);

void llm_append(twi_text *text, llm_slice slice);
void llm_append_character(twi_text *text, uint32_t code);

uint32_t llm_next_wide(const char **at, const char *end);

/* Reads the character at `*at`, which is before `end`, and passes it. */
static inline uint32_t llm_next(const char **at, const char *end) {
    return (uint8_t)**at < 0x80 ? (uint8_t)*(*at)++ : llm_next_wide(at, end);
}

/* Reads the character before `*at`, which is after `start`, and moves back to it. */
uint32_t llm_previous(const char *start, const char **at);

#endif
