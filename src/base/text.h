/* A text builder. Running out of memory sets `failed` and makes later calls do nothing, so a
 * writer checks once, at the end. Zero is empty. */
#ifndef TWI_BASE_TEXT_H
#define TWI_BASE_TEXT_H

#include "base/error.h"

typedef struct twi_text {
    char *chars; /* NUL-terminated, or NULL before the first append */
    size_t length, capacity;
    bool failed;
} twi_text;

void twi_text_append(twi_text *text, const char *chars, size_t length);
void twi_text_add(twi_text *text, const char *string);
void twi_text_printf(twi_text *text, const char *format, ...) TWI_PRINTF(2, 3);
void twi_text_vprintf(twi_text *text, const char *format, va_list args) TWI_PRINTF(2, 0);
void twi_text_free(twi_text *text);

#endif
