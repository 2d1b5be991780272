#include "base/strings/scanner.h"

#include "base/strings/quote.h"
#include "base/strings/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

twi_text_scanner twi_scan_text(const char *text, size_t length, const char *subject,
                               twi_error *error) {
    return (twi_text_scanner){text, text, text + length, subject, 0, error};
}

twi_position twi_scan_position(const twi_text_scanner *scanner) {
    size_t line = 1, column = 1;
    for (const char *c = scanner->start; c < scanner->at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + !twi_utf8_continues(*c);
    }
    twi_position position;
    uint64_t byte = scanner->offset + (uint64_t)(scanner->at - scanner->start);
    if (line == 1)
        snprintf(position.text, sizeof position.text, "byte %" PRIu64, byte);
    else
        snprintf(position.text, sizeof position.text, "byte %" PRIu64 " (line %zu, column %zu)",
                 byte, line, column);
    return position;
}

tnw_status twi_scan_fail(const twi_text_scanner *scanner, const char *expected) {
    return twi_fail(scanner->error, TNW_ERROR_FORMAT, "malformed %s: expected %s at %s",
                    scanner->subject, expected, twi_scan_position(scanner).text);
}

char twi_scan_peek(twi_text_scanner *scanner) {
    for (; scanner->at < scanner->end; scanner->at++) {
        char c = *scanner->at;
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t')
            return c;
    }
    return '\0';
}

bool twi_scan_accept(twi_text_scanner *scanner, const char *token) {
    size_t length = strlen(token);
    if (twi_scan_peek(scanner) != token[0] || (size_t)(scanner->end - scanner->at) < length ||
        memcmp(scanner->at, token, length))
        return false;
    scanner->at += length;
    return true;
}

tnw_status twi_scan_expect(twi_text_scanner *scanner, const char *token) {
    return twi_scan_accept(scanner, token) ? TNW_OK : twi_scan_fail(scanner, twi_quote(token).text);
}

tnw_status twi_scan_size(twi_text_scanner *scanner, uint64_t *out) {
    twi_scan_peek(scanner);
    const char *start = scanner->at;
    *out = 0;
    for (; scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9';
         scanner->at++) {
        uint64_t digit = (uint64_t)(*scanner->at - '0');
        if (*out > (UINT64_MAX - digit) / 10)
            return twi_scan_fail(scanner, "a size that fits 64 bits");
        *out = *out * 10 + digit;
    }
    return scanner->at > start ? TNW_OK : twi_scan_fail(scanner, "a size");
}

tnw_status twi_scan_end(twi_text_scanner *scanner) {
    twi_scan_peek(scanner);
    return scanner->at == scanner->end ? TNW_OK : twi_scan_fail(scanner, "the end");
}
