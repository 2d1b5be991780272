/* UTF-8 in text that may be cut or malformed. */
#ifndef LLM_UTF8_H
#define LLM_UTF8_H

#include <stddef.h>
#include <stdint.h>

#define LLM_UTF8_INVALID 0xFFFFFFFFu

/* Reads the first character of a text that is not empty, and returns its size. A byte that starts
 * no valid character gives LLM_UTF8_INVALID, and a size of 1. */
size_t llm_utf8_decode(const char *text, size_t length, uint32_t *code);

/* How many bytes at the end, 0 to 3, start a character that more bytes could finish. A stream holds
 * them back until its next token. */
size_t llm_utf8_unfinished(const char *text, size_t length);

#endif
