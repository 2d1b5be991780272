#include "base/strings/utf8.h"

#include <string.h>

/* The size of the character that this byte starts; 0 if it starts none. */
static size_t announced_size(uint8_t first) {
    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;
    return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

/* Whether the first `count` bytes fit a character: no overlong form, no surrogate, and nothing past
 * U+10FFFF. The second byte decides all three. */
static bool is_valid_so_far(const uint8_t *bytes, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (!twi_utf8_continues((char)bytes[i]))
            return false;
    }
    if (count < 2)
        return true;
    uint8_t lowest = bytes[0] == 0xE0 ? 0xA0 : bytes[0] == 0xF0 ? 0x90 : 0x80;
    uint8_t highest = bytes[0] == 0xED ? 0x9F : bytes[0] == 0xF4 ? 0x8F : 0xBF;
    return bytes[1] >= lowest && bytes[1] <= highest;
}

size_t twi_utf8_decode(const char *text, size_t length, uint32_t *code) {
    const uint8_t *bytes = (const uint8_t *)text;
    size_t size = announced_size(bytes[0]);
    if (size == 0 || size > length || !is_valid_so_far(bytes, size)) {
        *code = TWI_UTF8_INVALID;
        return 1;
    }
    *code = size == 1 ? bytes[0] : bytes[0] & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++)
        *code = *code << 6 | (bytes[i] & 0x3Fu);
    return size;
}

size_t twi_utf8_encode(uint32_t code, char out[4]) {
    static const uint8_t leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[size] | code);
    return size;
}

bool twi_is_utf8(const char *text) {
    uint32_t code = 0;
    for (const char *end = text + strlen(text); text < end && code != TWI_UTF8_INVALID;)
        text += twi_utf8_decode(text, (size_t)(end - text), &code);
    return code != TWI_UTF8_INVALID;
}

size_t twi_utf8_unfinished(const char *text, size_t length) {
    for (size_t held = 1; held <= 3 && held <= length; held++) {
        const uint8_t *bytes = (const uint8_t *)text + length - held;
        if (announced_size(bytes[0]) > held && is_valid_so_far(bytes, held))
            return held;
    }
    return 0;
}
