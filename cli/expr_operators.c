/* Operators. Arithmetic on plain numbers stays on the host, as in Python, so that its result can be
 * an axis or a size, and still adopts the dtype of the tensor it meets. */
#include "expr_value.h"

#include <math.h>
#include <string.h>

static bool is(const char *op, const char *name) { return strcmp(op, name) == 0; }

/* Python's: the result has the sign of the divisor. */
static double modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* False if `op` is not arithmetic. */
static bool fold(const char *op, double a, double b, bool integers, double *out) {
    if (is(op, "add"))
        *out = a + b;
    else if (is(op, "sub"))
        *out = a - b;
    else if (is(op, "mul"))
        *out = a * b;
    else if (is(op, "div"))
        *out = a / b;
    else if (is(op, "remainder"))
        *out = modulo(a, b);
    else if (is(op, "floor_divide"))
        *out = round((a - modulo(a, b)) / b);
    else if (is(op, "pow"))
        *out = pow(a, b);
    else if (is(op, "shift_left") && integers && b >= 0)
        *out = a * exp2(b);
    else
        return false;
    return true;
}

expr_value expr_unary(expr_state *state, const char *op, expr_value x, size_t at) {
    if (is(op, "neg") && expr_is_number(x))
        return expr_number(x.kind == EXPR_FLOAT ? EXPR_FLOAT : EXPR_INTEGER, -x.number, at);
    if (is(op, "bitwise_not") && x.kind == EXPR_INTEGER)
        return expr_number(EXPR_INTEGER, -x.number - 1, at);
    tnw_tensor *operand = expr_to_tensor(state, x);
    return expr_result(state, tnw_apply(op, &operand, 1), at);
}

expr_value expr_binary(expr_state *state, const char *op, expr_value a, expr_value b, size_t at) {
    if (expr_is_number(a) && expr_is_number(b)) {
        if (b.number == 0 && (is(op, "div") || is(op, "floor_divide") || is(op, "remainder")))
            return expr_fail(state, at, "division by zero");
        bool integers = a.kind != EXPR_FLOAT && b.kind != EXPR_FLOAT;
        bool whole = integers && !is(op, "div") && !(is(op, "pow") && b.number < 0);
        double number;
        if (fold(op, a.number, b.number, integers, &number))
            return expr_number(whole ? EXPR_INTEGER : EXPR_FLOAT, number, a.at);
    }
    /* Python would join or repeat them, and NumPy would compute: neither is a safe guess. */
    if ((expr_is_sequence(a) || expr_is_sequence(b)) && a.kind != EXPR_TENSOR &&
        b.kind != EXPR_TENSOR)
        return expr_fail(state, at, "one side must be a tensor: write array([...])");
    tnw_tensor *operands[2];
    operands[0] = expr_to_tensor(state, a);
    operands[1] = expr_to_tensor(state, b);
    if (is(op, "matmul"))
        return expr_result(state, tnw_matmul(operands[0], operands[1]), at);
    return expr_result(state, tnw_apply(op, operands, 2), at);
}
