/* A cursor over a header's text: the tokens that JSON and Python literals share. */
#ifndef TWI_IO_SCANNER_H
#define TWI_IO_SCANNER_H

#include "io/header.h"

typedef struct twi_scanner {
    twi_parser *parser;
    const char *at, *end;
} twi_scanner;

/* Scans the `length` bytes at `offset`, if the parser has them. */
tnw_status twi_scan_begin(twi_scanner *scanner, twi_parser *parser, uint64_t offset,
                          uint64_t length);

/* Fails, naming what was expected at the cursor. */
tnw_status twi_scan_fail(const twi_scanner *scanner, const char *expected);

/* These skip white space first. */
char twi_scan_peek(twi_scanner *scanner); /* NUL at the end */
bool twi_scan_accept(twi_scanner *scanner, const char *token);
tnw_status twi_scan_expect(twi_scanner *scanner, const char *token);
tnw_status twi_scan_size(twi_scanner *scanner, uint64_t *out);
tnw_status twi_scan_end(twi_scanner *scanner);

#endif
