#include "cli/expr/token.h"

#include "base/strings/decimal.h"

#include <math.h>
#include <string.h>

/* Not <ctype.h>, whose answers depend on the locale. */
static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

size_t expr_name_length(const char *text) {
    size_t length = 0;
    while (is_letter(text[length]) || (length && is_digit(text[length])))
        length++;
    return length;
}

static size_t symbol_length(const char *text) {
    static const char *const long_symbols[] = {"...", "**", "//", "<<", ">>",
                                               "<=",  ">=", "==", "!="};
    for (size_t i = 0; i < TWI_COUNT(long_symbols); i++)
        if (strncmp(text, long_symbols[i], strlen(long_symbols[i])) == 0)
            return strlen(long_symbols[i]);
    return strchr("+-*/%@&|^~<>=()[],:.", *text) ? 1 : 0;
}

static const char *after_digits(const char *text) { return text + strspn(text, "0123456789"); }

static const char *after_decimal(const char *text) {
    text = after_digits(text);
    if (*text == '.')
        text = after_digits(text + 1);
    if (*text != 'e' && *text != 'E')
        return text;
    const char *exponent = text + 1 + (text[1] == '+' || text[1] == '-');
    return is_digit(*exponent) ? after_digits(exponent) : text;
}

static double hexadecimal_value(const char *text, const char *end) {
    double value = 0;
    for (; text < end; text++)
        value = 16 * value + (is_digit(*text) ? *text - '0' : (*text | 0x20) - 'a' + 10);
    return value;
}

static size_t scan_number(expr_state *state, const char *text, size_t at, expr_value *out) {
    bool has_prefix = *text == '0' && (text[1] == 'x' || text[1] == 'X');
    size_t hex_digits = has_prefix ? strspn(text + 2, "0123456789abcdefABCDEF") : 0;
    const char *end = hex_digits ? text + 2 + hex_digits : after_decimal(text);
    double number = hex_digits ? hexadecimal_value(text + 2, end) : twi_parse_decimal(text, end);
    bool is_integer = hex_digits || end == after_digits(text);
    if (is_letter(*end) || (is_integer && !hex_digits && *text == '0' && number != 0))
        expr_fail(state, at, "malformed number");
    if (isinf(number))
        expr_fail(state, at, "this is too large, even for a float; write inf if that is meant");
    *out = expr_number(is_integer ? EXPR_INTEGER : EXPR_FLOAT, number, at);
    return (size_t)(end - text);
}

static size_t scan_string(expr_state *state, const char *text, size_t at) {
    const char *end = strchr(text + 1, *text);
    if (!end)
        expr_fail(state, at, "this string does not end");
    return end ? (size_t)(end - text) + 1 : 0;
}

expr_token expr_scan(expr_state *state, const char *text, size_t at) {
    at += strspn(text + at, " \t\r\n");
    text += at;
    const expr_token end = {.kind = EXPR_TOKEN_END, .word = {text, 0, at}};
    if (state->failed || !*text)
        return end;
    expr_token token = end;
    size_t length;
    if (is_letter(*text)) {
        token.kind = EXPR_TOKEN_NAME;
        length = expr_name_length(text);
    } else if (is_digit(*text) || (*text == '.' && is_digit(text[1]))) {
        token.kind = EXPR_TOKEN_NUMBER;
        length = scan_number(state, text, at, &token.number);
    } else if (*text == '"' || *text == '\'') {
        token.kind = EXPR_TOKEN_STRING;
        length = scan_string(state, text, at);
    } else {
        token.kind = EXPR_TOKEN_SYMBOL;
        length = symbol_length(text);
    }
    if (!length)
        expr_fail(state, at, "unexpected character");
    token.word.length = (int)length;
    return state->failed ? end : token;
}
