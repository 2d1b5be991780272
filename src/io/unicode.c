#include "io/unicode.h"

#include <stdio.h>
#include <string.h>

static size_t encoded_length(uint32_t code) {
    return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

size_t twi_utf8_decode(const char *text, size_t available, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || length > available)
        return 0;
    *code &= 0x7Fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3Fu);
    }
    bool is_surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return length == encoded_length(*code) && *code <= 0x10FFFF && !is_surrogate ? length : 0;
}

size_t twi_utf8_encode(uint32_t code, char out[4]) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = encoded_length(code);
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}

bool twi_is_utf8(const char *text) {
    uint32_t code;
    for (size_t left = strlen(text), length; left; left -= length, text += length) {
        if (!(length = twi_utf8_decode(text, left, &code)))
            return false;
    }
    return true;
}

/* Control characters, and those that break lines or reorder text. */
static bool is_unsafe(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

twi_quoted twi_quote(const char *name) {
    twi_quoted quoted = {"'"};
    size_t used = 1, left = strlen(name);
    while (left && used + sizeof "\\xff...'" <= sizeof quoted.text) {
        uint32_t code;
        size_t length = twi_utf8_decode(name, left, &code);
        if (length && !is_unsafe(code)) {
            memcpy(quoted.text + used, name, length);
            used += length;
        } else {
            length = 1;
            used += (size_t)snprintf(quoted.text + used, 5, "\\x%02x", (unsigned char)*name);
        }
        name += length;
        left -= length;
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s'", left ? "..." : "");
    return quoted;
}
