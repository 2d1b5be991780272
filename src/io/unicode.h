/* UTF-8, and names made safe for messages. */
#ifndef TWI_IO_UNICODE_H
#define TWI_IO_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts the `available` bytes at `text`; 0 if it is malformed. */
size_t twi_utf8_decode(const char *text, size_t available, uint32_t *code);
size_t twi_utf8_encode(uint32_t code, char out[4]);
bool twi_is_utf8(const char *text);

typedef struct twi_quoted {
    char text[320];
} twi_quoted;

/* `name` in quotes, cut if long, with whatever could steer a terminal escaped. */
twi_quoted twi_quote(const char *name);

#endif
