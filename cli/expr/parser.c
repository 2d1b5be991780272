/* Parses Python's expression grammar by recursive descent, applying each operation as it goes.
 * Ops are lazy, so the tensor graph is the only tree. */
#include "cli/expr/token.h"

#include <limits.h>
#include <string.h>

typedef struct parser {
    expr_state state;
    const char *text;
    const expr_binding *bindings;
    int binding_count;
    expr_token token;
    int depth;
} parser;

enum { COMPARISON = 1 };

typedef struct binary_operator {
    const char *symbol;
    const char *op;
    int precedence;
} binary_operator;

static const binary_operator operators[] = {
    {"<", "less", COMPARISON},
    {"<=", "less_equal", COMPARISON},
    {">", "greater", COMPARISON},
    {">=", "greater_equal", COMPARISON},
    {"==", "equal", COMPARISON},
    {"!=", "not_equal", COMPARISON},
    {"|", "bitwise_or", 2},
    {"^", "bitwise_xor", 3},
    {"&", "bitwise_and", 4},
    {"<<", "shift_left", 5},
    {">>", "shift_right", 5},
    {"+", "add", 6},
    {"-", "sub", 6},
    {"*", "mul", 7},
    {"/", "div", 7},
    {"//", "floor_divide", 7},
    {"%", "remainder", 7},
    {"@", "matmul", 7},
};

static const expr_word positional = {0};

static expr_value parse_expression(parser *p);
static expr_value parse_unary(parser *p);

/* ---- Tokens ---- */

static expr_token following(parser *p) {
    return expr_scan(&p->state, p->text, p->token.word.at + (size_t)p->token.word.length);
}

static expr_word advance(parser *p) {
    expr_word word = p->token.word;
    p->token = following(p);
    return word;
}

static bool sees(const parser *p, const char *symbol) {
    return !p->state.failed && expr_word_is(p->token.word, symbol);
}

static bool accept(parser *p, const char *symbol) {
    if (!sees(p, symbol))
        return false;
    advance(p);
    return true;
}

static expr_value unexpected(parser *p, const char *wanted) {
    expr_word word = p->token.word;
    if (p->token.kind == EXPR_TOKEN_END)
        return expr_fail(&p->state, word.at, "expected %s, but the expression ends", wanted);
    return expr_fail(&p->state, word.at, "expected %s, not '%.*s'", wanted, word.length,
                     word.chars);
}

/* ---- Lists of things between commas ---- */

typedef void item_parser(parser *p, expr_value *sequence);

/* Parses through the closing bracket, and returns whether there was a comma. */
static bool parse_items(parser *p, expr_value *sequence, item_parser *parse_item,
                        const char *bracket) {
    bool comma = false;
    while (!sees(p, bracket)) {
        parse_item(p, sequence);
        if (!accept(p, ","))
            break;
        comma = true;
    }
    if (!accept(p, bracket))
        unexpected(p, *bracket == ')' ? "',' or ')'" : "',' or ']'");
    return comma;
}

static void parse_element(parser *p, expr_value *sequence) {
    expr_append(&p->state, sequence, parse_expression(p), positional);
}

static void parse_argument(parser *p, expr_value *arguments) {
    expr_word keyword = positional;
    if (p->token.kind == EXPR_TOKEN_NAME && expr_word_is(following(p).word, "=")) {
        keyword = advance(p);
        advance(p);
    } else if (arguments->last && arguments->last->keyword.length) {
        expr_fail(&p->state, p->token.word.at, "a positional argument follows a keyword");
    }
    expr_append(&p->state, arguments, parse_expression(p), keyword);
}

static void parse_subscript(parser *p, expr_value *indices) {
    expr_value index = expr_sequence(EXPR_SLICE, p->token.word.at);
    if (accept(p, "...")) {
        index.kind = EXPR_ELLIPSIS;
    } else {
        bool is_slice = false;
        do {
            bool left_out = sees(p, ":") || (is_slice && (sees(p, ",") || sees(p, "]")));
            expr_value part = left_out ? (expr_value){.kind = EXPR_NONE} : parse_expression(p);
            expr_append(&p->state, &index, part, positional);
            is_slice = true;
        } while (index.count < 3 && accept(p, ":"));
        if (index.count == 1)
            index = index.first->value;
    }
    expr_append(&p->state, indices, index, positional);
}

/* ---- Operands ---- */

/* A method passes its object as `self`. */
static expr_value parse_call(parser *p, expr_word name, const expr_value *self) {
    expr_value arguments = expr_sequence(EXPR_TUPLE, name.at);
    if (self)
        expr_append(&p->state, &arguments, *self, positional);
    parse_items(p, &arguments, parse_argument, ")");
    return expr_call(&p->state, name, arguments);
}

static expr_value parse_name(parser *p) {
    expr_word name = advance(p);
    if (accept(p, "("))
        return parse_call(p, name, NULL);
    for (int i = 0; i < p->binding_count; i++)
        if (expr_word_is(name, p->bindings[i].name))
            return expr_result(&p->state, p->bindings[i].tensor, name.at);
    expr_value constant;
    if (expr_constant(name, &constant))
        return constant;
    return expr_fail(&p->state, name.at, "unknown name '%.*s'", name.length, name.chars);
}

/* A string can only name a dtype. */
static expr_value parse_string(parser *p) {
    expr_word quoted = advance(p), name = {quoted.chars + 1, quoted.length - 2, quoted.at};
    expr_value dtype;
    if (expr_constant(name, &dtype) && dtype.kind == EXPR_DTYPE)
        return dtype;
    return expr_fail(&p->state, name.at, "unknown dtype '%.*s'", name.length, name.chars);
}

static expr_value parse_atom(parser *p) {
    expr_token token = p->token;
    if (token.kind == EXPR_TOKEN_NAME)
        return parse_name(p);
    if (token.kind == EXPR_TOKEN_STRING)
        return parse_string(p);
    if (token.kind == EXPR_TOKEN_NUMBER) {
        advance(p);
        return token.number;
    }
    if (accept(p, "[")) {
        expr_value list = expr_sequence(EXPR_LIST, token.word.at);
        parse_items(p, &list, parse_element, "]");
        return list;
    }
    if (!accept(p, "("))
        return unexpected(p, "a value");
    expr_value tuple = expr_sequence(EXPR_TUPLE, token.word.at);
    bool comma = parse_items(p, &tuple, parse_element, ")");
    return tuple.count == 1 && !comma ? tuple.first->value : tuple;
}

static expr_value parse_member(parser *p, expr_value x) {
    if (p->token.kind != EXPR_TOKEN_NAME)
        return unexpected(p, "a name");
    expr_word name = advance(p);
    return accept(p, "(") ? parse_call(p, name, &x) : expr_attribute(&p->state, x, name);
}

static expr_value parse_indexing(parser *p, expr_value x) {
    expr_value indices = expr_sequence(EXPR_TUPLE, p->token.word.at);
    if (sees(p, "]"))
        return unexpected(p, "an index");
    bool comma = parse_items(p, &indices, parse_subscript, "]");
    if (indices.count == 1 && !comma && indices.first->value.kind == EXPR_TUPLE)
        indices = indices.first->value;
    return expr_index(&p->state, x, indices);
}

/* ---- Operators, from the tightest ---- */

static expr_value parse_power(parser *p) {
    expr_value x = parse_atom(p);
    while (sees(p, ".") || sees(p, "["))
        x = *advance(p).chars == '.' ? parse_member(p, x) : parse_indexing(p, x);
    size_t at = p->token.word.at;
    return accept(p, "**") ? expr_binary(&p->state, "pow", x, parse_unary(p), at) : x;
}

/* Every recursion passes through here, so this bounds the stack. */
static expr_value parse_unary(parser *p) {
    size_t at = p->token.word.at;
    if (p->depth > EXPR_MAX_DEPTH)
        return expr_fail(&p->state, at, "nested more than %d deep", EXPR_MAX_DEPTH);
    p->depth++;
    expr_value x;
    if (accept(p, "-"))
        x = expr_unary(&p->state, "neg", parse_unary(p), at);
    else if (accept(p, "~"))
        x = expr_unary(&p->state, "bitwise_not", parse_unary(p), at);
    else
        x = accept(p, "+") ? parse_unary(p) : parse_power(p);
    p->depth--;
    return x;
}

static const binary_operator *next_operator(const parser *p, int least_precedence) {
    for (size_t i = 0; i < TWI_COUNT(operators); i++)
        if (operators[i].precedence >= least_precedence && sees(p, operators[i].symbol))
            return &operators[i];
    return NULL;
}

static expr_value parse_binary(parser *p, int least_precedence) {
    expr_value x = parse_unary(p);
    for (const binary_operator *o; (o = next_operator(p, least_precedence)) != NULL;) {
        size_t at = advance(p).at;
        x = expr_binary(&p->state, o->op, x, parse_binary(p, o->precedence + 1), at);
        if (o->precedence == COMPARISON && next_operator(p, COMPARISON))
            expr_fail(&p->state, p->token.word.at,
                      "comparisons do not chain: write (a < b) & (b < c)");
    }
    return x;
}

static expr_value parse_expression(parser *p) { return parse_binary(p, COMPARISON); }

tnw_tensor *expr_evaluate(tnw_context *ctx, const char *text, const expr_binding *bindings,
                          int count, expr_error *error) {
    parser p = {.state = {.ctx = ctx, .error = error},
                .text = text,
                .bindings = bindings,
                .binding_count = count};
    if (strlen(text) > INT_MAX)
        expr_fail(&p.state, 0, "the expression is too long");
    tnw_scope scope = tnw_scope_begin(ctx);
    advance(&p);
    expr_value value = parse_expression(&p);
    if (p.token.kind != EXPR_TOKEN_END)
        unexpected(&p, "an operator");
    value = expr_result(&p.state, expr_to_tensor(&p.state, value), value.at);
    twi_arena_free(&p.state.items);
    if (!p.state.failed)
        return tnw_scope_return(scope, value.tensor);
    tnw_scope_end(scope);
    return NULL;
}
