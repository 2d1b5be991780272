/* Short forms of the C library's functions that are large in WebAssembly. */
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__

/* The C library's tables for logarithms take 6 KB, and do not compress. */
__attribute__((import_module("host"), import_name("log"))) double twi_host_log(double x);
__attribute__((import_module("host"), import_name("log2"))) double twi_host_log2(double x);

/* Halves go away from zero. */
double round(double x) {
    double whole = __builtin_trunc(x);
    return __builtin_fabs(x - whole) >= 0.5 ? whole + __builtin_copysign(1, x) : whole;
}

double log(double x) { return twi_host_log(x); }
double log2(double x) { return twi_host_log2(x); }

/* ---- Text, a byte at a time ---- */

size_t strlen(const char *text) { return (size_t)(strchr(text, 0) - text); }

char *strchr(const char *text, int wanted) {
    for (; *text != (char)wanted; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

void *memchr(const void *data, int wanted, size_t bytes) {
    for (const char *at = data; bytes--; at++)
        if (*at == (char)wanted)
            return (void *)at;
    return NULL;
}

static size_t span(const char *text, const char *set, bool inside) {
    size_t length = 0;
    while (text[length] && (strchr(set, text[length]) != NULL) == inside)
        length++;
    return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, true); }
size_t strcspn(const char *text, const char *set) { return span(text, set, false); }

char *strstr(const char *text, const char *wanted) {
    for (size_t length = strlen(wanted); strncmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

/* ---- Integers. One that is too large saturates, but errno is not set. ---- */

static unsigned digit_value(char c) {
    unsigned digit = (unsigned)c - '0', letter = (unsigned)(c | 32) - 'a';
    return digit < 10 ? digit : letter < 26 ? letter + 10 : UINT_MAX;
}

/* `most` is the largest value of the result's type. */
static unsigned long long read_integer(const char *text, char **end, unsigned base,
                                       unsigned long long most) {
    const char *at = text + strspn(text, " \t\n\v\f\r");
    bool negative = *at == '-';
    at += negative || *at == '+';
    if (base % 16 == 0 && *at == '0' && (at[1] | 32) == 'x' && digit_value(at[2]) < 16) {
        base = 16;
        at += 2;
    }
    if (!base)
        base = *at == '0' ? 8 : 10;
    most += negative && most != ULLONG_MAX;
    unsigned long long value = 0;
    for (unsigned digit; (digit = digit_value(*at)) < base; text = ++at)
        value = value > (most - digit) / base ? most : value * base + digit;
    if (end)
        *end = (char *)text;
    return negative ? -value : value;
}

unsigned long long strtoull(const char *text, char **end, int base) {
    return read_integer(text, end, (unsigned)base, ULLONG_MAX);
}

long long strtoll(const char *text, char **end, int base) {
    return (long long)read_integer(text, end, (unsigned)base, LLONG_MAX);
}

long strtol(const char *text, char **end, int base) {
    return (long)read_integer(text, end, (unsigned)base, LONG_MAX);
}

/* ---- Shell sort ---- */

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    char *first = items;
    size_t gap = 1;
    while (gap < count / 3)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        size_t step = gap * size;
        for (size_t next = step; next < count * size; next += size)
            for (size_t at = next; at >= step && compare(first + at - step, first + at) > 0;
                 at -= step)
                swap(first + at - step, first + at, size);
    }
}

#endif
