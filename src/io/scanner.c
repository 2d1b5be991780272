#include "io/scanner.h"

#include "io/unicode.h"

#include <string.h>

tnw_status twi_scan_begin(twi_scanner *scanner, twi_parser *parser, uint64_t offset,
                          uint64_t length) {
    TWI_TRY(twi_need(parser, offset, length, 1));
    const char *text = (const char *)parser->data + offset;
    *scanner = (twi_scanner){parser, text, text + length};
    return TNW_OK;
}

tnw_status twi_scan_fail(const twi_scanner *scanner, const char *expected) {
    const twi_parser *parser = scanner->parser;
    return twi_fail(parser->error, TNW_ERROR_FORMAT, "malformed %s header: expected %s at byte %td",
                    parser->header->format, expected, scanner->at - (const char *)parser->data);
}

char twi_scan_peek(twi_scanner *scanner) {
    for (; scanner->at < scanner->end; scanner->at++) {
        char c = *scanner->at;
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t')
            return c;
    }
    return '\0';
}

bool twi_scan_accept(twi_scanner *scanner, const char *token) {
    size_t length = strlen(token);
    if (twi_scan_peek(scanner) != token[0] || (size_t)(scanner->end - scanner->at) < length ||
        memcmp(scanner->at, token, length))
        return false;
    scanner->at += length;
    return true;
}

tnw_status twi_scan_expect(twi_scanner *scanner, const char *token) {
    return twi_scan_accept(scanner, token) ? TNW_OK : twi_scan_fail(scanner, twi_quote(token).text);
}

tnw_status twi_scan_size(twi_scanner *scanner, uint64_t *out) {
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

tnw_status twi_scan_end(twi_scanner *scanner) {
    twi_scan_peek(scanner);
    return scanner->at == scanner->end ? TNW_OK : twi_scan_fail(scanner, "the end");
}
