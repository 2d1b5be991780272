#include "base/text.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(twi_text *text, size_t more) {
    size_t needed =
        text->length + more < 256 ? 256 : text->length + more + 1; /* spares regrowing */
    if (!text->failed && !twi_reserve((void *)&text->chars, &text->capacity, needed, 1))
        text->failed = true;
    return !text->failed;
}

void twi_text_append(twi_text *text, const char *chars, size_t length) {
    if (!make_room(text, length))
        return;
    if (length)
        memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

void twi_text_add(twi_text *text, const char *string) {
    twi_text_append(text, string, strlen(string));
}

void twi_text_vprintf(twi_text *text, const char *format, va_list args) {
    va_list measuring;
    va_copy(measuring, args);
    char usual[256]; /* Most texts are formatted only once. */
    int length = vsnprintf(usual, sizeof usual, format, measuring);
    va_end(measuring);
    text->failed |= length < 0;
    if ((size_t)length < sizeof usual) {
        twi_text_append(text, usual, (size_t)length);
    } else if (make_room(text, (size_t)length)) {
        vsnprintf(text->chars + text->length, (size_t)length + 1, format, args);
        text->length += (size_t)length;
    }
}

void twi_text_printf(twi_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_text_vprintf(text, format, args);
    va_end(args);
}

void twi_text_free(twi_text *text) {
    free(text->chars);
    *text = (twi_text){0};
}
