#include "escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The length of the UTF-8 sequence at `text`, or 0 if it is broken. */
static size_t decode(const char *text, size_t length, uint32_t *point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > length)
        return 0;
    *point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[size] || *point > 0x10ffff || surrogate ? 0 : size;
}

/* Also the line separators and the marks that reorder text, which can disguise a name. */
static bool is_control(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

size_t escape_terminal(FILE *out, const char *text, size_t length) {
    size_t width = 0;
    for (size_t i = 0; i < length;) {
        char spelling[16] = {0};
        uint32_t point;
        size_t size = decode(text + i, length - i, &point);
        if (size && !is_control(point)) {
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
        i += size ? size : 1;
    }
    return width;
}

void escape_json(FILE *out, const char *text) {
    size_t length = strlen(text);
    fputc('"', out);
    for (size_t i = 0; i < length;) {
        uint32_t point;
        size_t size = decode(text + i, length - i, &point);
        if (!size)
            fputs("\\ufffd", out);
        else if (is_control(point))
            fprintf(out, "\\u%04x", (unsigned)point);
        else if (point == '"' || point == '\\')
            fprintf(out, "\\%c", text[i]);
        else
            fwrite(text + i, 1, size, out);
        i += size ? size : 1;
    }
    fputc('"', out);
}
