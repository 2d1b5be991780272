#include "base/strings/quote.h"

#include "base/strings/utf8.h"

#include <stdio.h>
#include <string.h>

bool twi_is_printable(uint32_t code) {
    bool is_control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
    bool moves_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return !is_control && !moves_text && code != TWI_UTF8_INVALID;
}

twi_quoted twi_quote_bytes(const char *name, size_t length) {
    twi_quoted quoted = {"'"};
    size_t used = 1;
    while (length && used + sizeof "\\xff...'" <= sizeof quoted.text) {
        uint32_t code;
        size_t size = twi_utf8_decode(name, length, &code);
        if (twi_is_printable(code)) {
            memcpy(quoted.text + used, name, size);
            used += size;
        } else {
            size = 1;
            used += (size_t)snprintf(quoted.text + used, 5, "\\x%02x", (unsigned char)*name);
        }
        name += size;
        length -= size;
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s'", length ? "..." : "");
    return quoted;
}

twi_quoted twi_quote(const char *name) { return twi_quote_bytes(name, strlen(name)); }
