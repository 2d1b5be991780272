/* A cursor over text in memory, with the tokens that JSON and Python's literals share. */
#ifndef TWI_BASE_STRINGS_SCANNER_H
#define TWI_BASE_STRINGS_SCANNER_H

#include "base/error.h"

typedef struct twi_text_scanner {
    const char *start, *at, *end;
    const char *subject; /* what messages call the text, such as "safetensors header" */
    uint64_t offset;     /* of `start` in its file, which messages count bytes from */
    twi_error *error;
} twi_text_scanner;

/* Borrows the text, which need not end in a NUL, and the subject. */
twi_text_scanner twi_scan_text(const char *text, size_t length, const char *subject,
                               twi_error *error);

typedef struct twi_position {
    char text[96];
} twi_position;

/* "byte 40", and after the first line "byte 40 (line 3, column 7)". It takes linear time. */
twi_position twi_scan_position(const twi_text_scanner *scanner);

/* Fails, naming what was expected and where. */
tnw_status twi_scan_fail(const twi_text_scanner *scanner, const char *expected);

/* These skip white space first. */
char twi_scan_peek(twi_text_scanner *scanner); /* NUL at the end */
bool twi_scan_accept(twi_text_scanner *scanner, const char *token);
tnw_status twi_scan_expect(twi_text_scanner *scanner, const char *token);
tnw_status twi_scan_size(twi_text_scanner *scanner,
                         uint64_t *out); /* decimal digits, with no sign */
tnw_status twi_scan_end(twi_text_scanner *scanner);

#endif
