/* Inside the expression language: its values, and the operations that the parser applies to them.
 *
 * The first fault is kept and later ones are dropped. A call that fails still returns something
 * harmless, so callers check `failed` only where they would loop or do real work.
 */
#ifndef CLI_EXPR_VALUE_H
#define CLI_EXPR_VALUE_H

#include "base/error.h"
#include "base/memory.h"
#include "cli/expr/expr.h"

typedef enum expr_kind {
    EXPR_NONE, /* also an argument that was left out */
    EXPR_BOOL,
    EXPR_INTEGER,
    EXPR_FLOAT,
    EXPR_DTYPE,
    EXPR_TENSOR,
    EXPR_TUPLE,
    EXPR_LIST,
    EXPR_SLICE, /* its items are start, stop and step */
    EXPR_ELLIPSIS
} expr_kind;

typedef struct expr_item expr_item;

typedef struct expr_value {
    expr_kind kind;
    size_t at; /* the offset in the text that a fault points at */
    union {
        double number; /* integers too, which are rounded from 2^53 on */
        tnw_dtype dtype;
        tnw_tensor *tensor;
        struct {
            expr_item *first, *last;
            int count;
        };
    };
} expr_value;

/* A stretch of the text. */
typedef struct expr_word {
    const char *chars;
    int length;
    size_t at;
} expr_word;

struct expr_item {
    expr_value value;
    expr_word keyword; /* of an argument; empty if it is positional */
    expr_item *next;
};

typedef struct expr_state {
    tnw_context *ctx;
    expr_error *error;
    bool failed;
    twi_arena items;
} expr_state;

/* ---- Values (value.c) ---- */

expr_value expr_fail(expr_state *state, size_t at, const char *format, ...) TWI_PRINTF(3, 4);

void expr_fail_kind(expr_state *state, expr_value value, const char *wanted);

bool expr_word_is(expr_word word, const char *text);

expr_value expr_number(expr_kind kind, double number, size_t at);
bool expr_is_number(expr_value value);
bool expr_is_exact(double integer);

/* An error tensor becomes a fault at `at`. */
expr_value expr_result(expr_state *state, tnw_tensor *tensor, size_t at);

expr_value expr_sequence(expr_kind kind, size_t at);
bool expr_is_sequence(expr_value value); /* a tuple or a list */
void expr_append(expr_state *state, expr_value *sequence, expr_value value, expr_word keyword);

typedef struct expr_integers {
    int64_t values[2 * TNW_MAX_RANK];
    int count;
} expr_integers;

/* Conversions. A value of another kind is a fault. */
tnw_dtype expr_to_dtype(expr_state *state, expr_value value);
double expr_to_number(expr_state *state, expr_value value);
int64_t expr_to_integer(expr_state *state, expr_value value);
int expr_to_axis(expr_state *state, expr_value value);
expr_integers expr_to_integers(expr_state *state, expr_value value); /* flattens any nesting */

/* Concatenates a sequence along `axis`, which is a new axis if `stack` is set. */
tnw_tensor *expr_join(expr_state *state, expr_value sequence, int axis, bool stack);

/* ---- Tensors (tensor.c). A number that does not fit is a fault. ---- */

tnw_tensor *expr_to_tensor(expr_state *state, expr_value value);
tnw_tensor *expr_to_typed(expr_state *state, expr_value value, tnw_dtype dtype);

/* For an op in which an integer adopts another operand's dtype, and need only fit that. */
tnw_tensor *expr_to_operand(expr_state *state, expr_value value);

double expr_to_element(expr_state *state, expr_value value, tnw_dtype dtype);
tnw_dtype expr_dtype_of_number(expr_value value);

/* ---- Operations ---- */

/* fold.c: an operator on two numbers. False if it is not one that the host works out. */
bool expr_fold(expr_state *state, const char *op, expr_value a, expr_value b, size_t at,
               expr_value *out);

/* operators.c. `op` is the name of an elementwise op, or "matmul". */
expr_value expr_unary(expr_state *state, const char *op, expr_value x, size_t at);
expr_value expr_binary(expr_state *state, const char *op, expr_value a, expr_value b, size_t at);
tnw_tensor *expr_apply(expr_state *state, const char *op, const expr_value *values, int count);

/* functions.c */
expr_value expr_call(expr_state *state, expr_word name, expr_value arguments);
expr_value expr_attribute(expr_state *state, expr_value x, expr_word name);

/* names.c. False if the language has no such constant. */
bool expr_constant(expr_word name, expr_value *out);

/* index.c */
expr_value expr_index(expr_state *state, expr_value x, expr_value indices);

#endif
