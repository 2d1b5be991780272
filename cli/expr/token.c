#include "cli/expr/token.h"

#include <math.h>
#include <stdlib.h>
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

static size_t scan_number(expr_state *state, const char *text, size_t at, expr_value *out) {
    char *end;
    double number = strtod(text, &end);
    size_t length = (size_t)(end - text);
    bool hexadecimal = length > 2 && (text[1] == 'x' || text[1] == 'X');
    size_t digits =
        hexadecimal ? 2 + strspn(text + 2, "0123456789abcdefABCDEF") : strspn(text, "0123456789");
    if (is_letter(*end))
        expr_fail(state, at, "malformed number");
    if (isinf(number))
        expr_fail(state, at, "this is too large, even for a float; write inf if that is meant");
    *out = expr_number(digits == length ? EXPR_INTEGER : EXPR_FLOAT, number, at);
    return length;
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
