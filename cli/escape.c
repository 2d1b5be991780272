#include "cli/escape.h"

#include "base/strings/quote.h"
#include "base/strings/utf8.h"

#include <string.h>

size_t escape_terminal(FILE *out, const char *text, size_t length) {
    size_t width = 0;
    for (size_t i = 0; i < length;) {
        char spelling[16] = {0};
        uint32_t point;
        size_t size = twi_utf8_decode(text + i, length - i, &point);
        if (twi_is_printable(point)) {
            memcpy(spelling, text + i, size);
            width++;
        } else {
            if (size > 1)
                snprintf(spelling, sizeof spelling, "\\u%04x", (unsigned)point);
            else if (text[i] == '\n')
                snprintf(spelling, sizeof spelling, "\\n");
            else
                snprintf(spelling, sizeof spelling, "\\x%02x", (unsigned)(unsigned char)text[i]);
            width += strlen(spelling);
        }
        if (out)
            fputs(spelling, out);
        i += size;
    }
    return width;
}

void escape_prose(FILE *out, const char *text, size_t length) {
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '\n' && text[i] != '\t' && text[i] != '\r')
            continue;
        escape_terminal(out, text + start, i - start);
        if (text[i] != '\r')
            fputc(text[i], out);
        start = i + 1;
    }
    escape_terminal(out, text + start, length - start);
}
