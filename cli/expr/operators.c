/* Operators, on numbers and on tensors. */
#include "cli/expr/value.h"

#include <string.h>

static bool is(const char *op, const char *name) { return strcmp(op, name) == 0; }

expr_value expr_unary(expr_state *state, const char *op, expr_value x, size_t at) {
    if (is(op, "neg") && expr_is_number(x))
        return expr_number(x.kind == EXPR_FLOAT ? EXPR_FLOAT : EXPR_INTEGER, -x.number, at);
    if (is(op, "bitwise_not") && x.kind == EXPR_INTEGER)
        return expr_number(EXPR_INTEGER, -x.number - 1, at);
    tnw_tensor *operand = expr_to_tensor(state, x);
    return expr_result(state, tnw_apply(op, &operand, 1), at);
}

expr_value expr_binary(expr_state *state, const char *op, expr_value a, expr_value b, size_t at) {
    expr_value folded;
    if (expr_is_number(a) && expr_is_number(b) && expr_fold(state, op, a, b, at, &folded))
        return folded;
    /* Python would join or repeat them, and NumPy would compute: neither is a safe guess. */
    if ((expr_is_sequence(a) || expr_is_sequence(b)) && a.kind != EXPR_TENSOR &&
        b.kind != EXPR_TENSOR)
        return expr_fail(state, at, "one side must be a tensor: write array([...])");
    tnw_tensor *operands[2];
    operands[0] = expr_to_operand(state, a);
    operands[1] = expr_to_operand(state, b);
    if (is(op, "matmul"))
        return expr_result(state, tnw_matmul(operands[0], operands[1]), at);
    return expr_result(state, tnw_apply(op, operands, 2), at);
}
