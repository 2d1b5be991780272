/* Makes a name from a file or a user safe to show in a message. */
#ifndef TWI_BASE_STRINGS_QUOTE_H
#define TWI_BASE_STRINGS_QUOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False for TWI_UTF8_INVALID, for control characters, and for the line separators and the marks
 * that reorder text: all that could steer a terminal or disguise a name. */
bool twi_is_printable(uint32_t code);

typedef struct twi_quoted {
    char text[320];
} twi_quoted;

/* The name in quotes, cut if it is long, with each byte that is not printable as \xNN. */
twi_quoted twi_quote(const char *name);
twi_quoted twi_quote_bytes(const char *name, size_t length);

#endif
