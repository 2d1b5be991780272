/* Operators, on numbers and on tensors. */
#include "cli/expr/value.h"

#include <string.h>

static bool is(const char *op, const char *name) { return strcmp(op, name) == 0; }

expr_value expr_unary(expr_state *state, const char *op, expr_value x, size_t at) {
    if (is(op, "neg") && expr_is_number(x))
        return expr_number(x.kind == EXPR_FLOAT ? EXPR_FLOAT : EXPR_INTEGER, -x.number, at);
    if (is(op, "bitwise_not") && (x.kind == EXPR_INTEGER || x.kind == EXPR_BOOL))
        return expr_number(EXPR_INTEGER, -x.number - 1, at);
    tnw_tensor *operand = expr_to_tensor(state, x);
    return expr_result(state, tnw_apply(op, &operand, 1), at);
}

static bool has_negative_integer(expr_value value) {
    if (!expr_is_sequence(value))
        return value.kind == EXPR_INTEGER && value.number < 0;
    for (const expr_item *item = value.first; item; item = item->next)
        if (has_negative_integer(item->value))
            return true;
    return false;
}

tnw_tensor *expr_apply(expr_state *state, const char *op, const expr_value *values, int count) {
    tnw_tensor *operands[3] = {0};
    for (int i = 0; i < count; i++)
        operands[i] = expr_to_operand(state, values[i]);
    tnw_tensor *result = tnw_apply(op, operands, count);
    /* The library would give zeros. */
    if (is(op, "pow") && tnw_tensor_status(result) == TNW_OK &&
        tnw_tensor_dtype(result) == TNW_I32 && has_negative_integer(values[1]))
        expr_fail(state, values[1].at, "an integer has no negative power; write a float, as -1.0");
    return result;
}

expr_value expr_binary(expr_state *state, const char *op, expr_value a, expr_value b, size_t at) {
    expr_value folded;
    if (expr_is_number(a) && expr_is_number(b) && expr_fold(state, op, a, b, at, &folded))
        return folded;
    /* Python would join or repeat them, and NumPy would compute: neither is a safe guess. */
    if ((expr_is_sequence(a) || expr_is_sequence(b)) && a.kind != EXPR_TENSOR &&
        b.kind != EXPR_TENSOR)
        return expr_fail(state, at, "one side must be a tensor: write array([...])");
    if (!is(op, "matmul"))
        return expr_result(state, expr_apply(state, op, (expr_value[]){a, b}, 2), at);
    tnw_tensor *left = expr_to_operand(state, a);
    return expr_result(state, tnw_matmul(left, expr_to_operand(state, b)), at);
}
