#include "cli/escape.h"

#include "llm/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The length of the UTF-8 sequence at `text`, or 0 if it is broken. */
static size_t decode(const char *text, size_t length, uint32_t *point) {
    size_t size = llm_utf8_decode(text, length, point);
    return *point == LLM_UTF8_INVALID ? 0 : size;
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
