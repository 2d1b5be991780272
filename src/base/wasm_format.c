/* snprintf for WebAssembly: the conversions c, s, d, i, u, x, f and g, with the flags -, 0 and #.
 * Integers take no precision, and JavaScript writes the digits of a double. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __wasm__

enum { NUMBER_BYTES = 64 };

/* Writes at most `room` characters, and returns how many. */
__attribute__((import_module("host"), import_name("format"))) size_t
twi_host_format(char *out, size_t room, double value, bool fixed, int precision);

typedef struct output {
    char *chars;
    size_t room, length; /* the length counts what did not fit */
} output;

typedef struct conversion {
    bool left, zeros, prefixed, wide;
    int width, precision;
    char letter;
} conversion;

static void put(output *out, char c) {
    if (out->length + 1 < out->room)
        out->chars[out->length] = c;
    out->length++;
}

static void put_padded(output *out, const conversion *c, const char *text, size_t length) {
    int padding = c->width - (int)length;
    if (c->zeros && length && *text == '-') {
        put(out, *text++);
        length--;
    }
    for (; !c->left && padding > 0; padding--)
        put(out, c->zeros ? '0' : ' ');
    while (length--)
        put(out, *text++);
    for (; padding > 0; padding--)
        put(out, ' ');
}

static int read_count(const char **at, va_list *args) {
    if (**at == '*') {
        ++*at;
        return va_arg(*args, int);
    }
    int count = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        count = count * 10 + **at - '0';
    return count;
}

/* Reads what follows a %, and returns the rest of the format. */
static const char *read_conversion(conversion *c, const char *at, va_list *args) {
    for (; *at == '-' || *at == '0' || *at == '#'; at++)
        *(*at == '-' ? &c->left : *at == '0' ? &c->zeros : &c->prefixed) = true;
    c->width = read_count(&at, args);
    if (c->width < 0) {
        c->left = true;
        c->width = -c->width;
    }
    if (*at == '.') {
        at++;
        c->precision = read_count(&at, args);
    }
    for (; *at == 'l' || *at == 'z' || *at == 't'; at++)
        c->wide |= at[1] == 'l';
    c->letter = *at;
    return at + 1;
}

/* Writes backwards from `end`, and returns the start. */
static char *write_integer(char *end, const conversion *c, va_list *args) {
    bool is_signed = c->letter == 'd' || c->letter == 'i';
    int64_t value = c->wide ? va_arg(*args, int64_t) : va_arg(*args, int32_t);
    bool negative = is_signed && value < 0;
    uint64_t rest = negative ? -(uint64_t)value : c->wide ? (uint64_t)value : (uint32_t)value;
    unsigned base = c->letter == 'x' ? 16 : 10;
    do
        *--end = "0123456789abcdef"[rest % base];
    while (rest /= base);
    if (negative)
        *--end = '-';
    if (c->prefixed && value) {
        *--end = 'x';
        *--end = '0';
    }
    return end;
}

static void convert(output *out, const conversion *c, va_list *args) {
    char number[NUMBER_BYTES];
    const char *text = number;
    size_t length = 1;
    if (c->letter == 's') {
        text = va_arg(*args, const char *);
        text = text ? text : "(null)";
        for (length = 0; length != (size_t)c->precision && text[length];)
            length++;
    } else if (c->letter == 'c' || c->letter == '%') {
        number[0] = (char)(c->letter == 'c' ? va_arg(*args, int) : '%');
    } else if (c->letter == 'f' || c->letter == 'g') {
        length = twi_host_format(number, sizeof number, va_arg(*args, double), c->letter == 'f',
                                 c->precision < 0 ? 6 : c->precision);
    } else {
        text = write_integer(number + sizeof number, c, args);
        length = (size_t)(number + sizeof number - text);
    }
    put_padded(out, c, text, length);
}

int vsnprintf(char *chars, size_t room, const char *format, va_list args) {
    output out = {chars, room};
    while (*format) {
        if (*format != '%') {
            put(&out, *format++);
            continue;
        }
        conversion c = {.precision = -1};
        format = read_conversion(&c, format + 1, &args);
        convert(&out, &c, &args);
    }
    if (room)
        chars[out.length < room ? out.length : room - 1] = '\0';
    return (int)out.length;
}

int snprintf(char *chars, size_t room, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(chars, room, format, args);
    va_end(args);
    return length;
}

#endif
