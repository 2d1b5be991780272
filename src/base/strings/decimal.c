/* The C library does the rounding, or JavaScript. Only the decimal point depends on the locale, so
 * it is given text without one, and the one that it writes is replaced. */
#include "base/strings/decimal.h"

#include "base/memory.h"
#include "base/system/float_mode.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A number halfway between two doubles has at most 768 significant digits. Of the digits after
 * those, it only matters whether all are zero. */
enum { MOST_DIGITS = 768 };

#ifdef __wasm__
__attribute__((import_module("host"), import_name("parse"))) double twi_js_parse(const char *text);

static double nearest_double(const char *text) { return twi_js_parse(text); }
#else
static double nearest_double(const char *text) { return strtod(text, NULL); }
#endif

/* Reads what follows the "e". It stops growing far past the length of any text. */
static int64_t read_exponent(const char *text, const char *end) {
    bool negative = *text == '-';
    int64_t exponent = 0;
    for (text += negative || *text == '+'; text < end; text++)
        exponent = twi_min(exponent * 10 + (*text - '0'), INT64_C(1) << 56);
    return negative ? -exponent : exponent;
}

double twi_parse_decimal(const char *text, const char *end) {
    char plain[MOST_DIGITS + 32]; /* an integer and an exponent, such as 1250e-3 for 1.25 */
    size_t count = 0;
    int64_t exponent = 0;
    bool negative = *text == '-', in_fraction = false, dropped_nonzero = false;
    for (text += negative; text < end && *text != 'e' && *text != 'E'; text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        exponent -= in_fraction;
        if (count == MOST_DIGITS) {
            exponent++;
            dropped_nonzero |= *text != '0';
        } else if (count || *text != '0') {
            plain[count++] = *text;
        }
    }
    if (text < end)
        exponent += read_exponent(text + 1, end);
    snprintf(plain + count, sizeof plain - count, "%de%lld", dropped_nonzero,
             (long long)exponent - 1);
    double magnitude;
    TWI_IN_DEFAULT_MODE(magnitude = nearest_double(plain));
    return negative ? -magnitude : magnitude;
}

static twi_decimal format_digits(double value, int digits) {
    twi_decimal decimal;
    snprintf(decimal.text, sizeof decimal.text, "%.*g", digits, value);
    char *point = decimal.text + strspn(decimal.text, "+-e0123456789");
    if (*point) {
        const char *fraction = point + strcspn(point, "0123456789"); /* It may be several bytes. */
        *point = '.';
        memmove(point + 1, fraction, strlen(fraction) + 1);
    }
    return decimal;
}

twi_decimal twi_format_decimal(double value) {
    twi_decimal decimal;
    twi_float_mode mode = twi_float_mode_enter();
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        decimal = format_digits(value, digits);
        if (twi_parse_decimal(decimal.text, strchr(decimal.text, '\0')) == value)
            break;
    }
    twi_float_mode_leave(mode);
    return decimal;
}
