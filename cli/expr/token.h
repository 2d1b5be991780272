/* The tokens of the expression language. */
#ifndef CLI_EXPR_TOKEN_H
#define CLI_EXPR_TOKEN_H

#include "cli/expr/value.h"

typedef enum expr_token_kind {
    EXPR_TOKEN_END,
    EXPR_TOKEN_NAME,
    EXPR_TOKEN_NUMBER,
    EXPR_TOKEN_STRING, /* with its quotes */
    EXPR_TOKEN_SYMBOL
} expr_token_kind;

typedef struct expr_token {
    expr_token_kind kind;
    expr_word word;
    expr_value number;
} expr_token;

/* The first token of `text` from offset `at` on. After a fault every token is the end. */
expr_token expr_scan(expr_state *state, const char *text, size_t at);

#endif
