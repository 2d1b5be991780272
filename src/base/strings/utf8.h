/* UTF-8, in text that may be cut or malformed. */
#ifndef TWI_BASE_STRINGS_UTF8_H
#define TWI_BASE_STRINGS_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TWI_UTF8_INVALID 0xFFFFFFFFu
#define TWI_UTF8_REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD, which stands for a malformed byte */

/* Reads the first character of a text that is not empty, and returns its size. A byte that starts
 * no valid character gives TWI_UTF8_INVALID, and a size of 1. */
size_t twi_utf8_decode(const char *text, size_t length, uint32_t *code);

/* Returns the character's size. The code must be at most U+10FFFF, and no surrogate. */
size_t twi_utf8_encode(uint32_t code, char out[4]);

bool twi_is_utf8(const char *text);

/* How many bytes at the end, 0 to 3, start a character that more bytes could finish. A stream holds
 * them back until its next piece. */
size_t twi_utf8_unfinished(const char *text, size_t length);

/* Whether the byte is the second or a later one of a character. */
static inline bool twi_utf8_continues(char byte) { return (byte & 0xC0) == 0x80; }

#endif
