/* Arithmetic on plain numbers stays on the host, as in Python, so that its result can be an axis or
 * a size, and still adopts the dtype of the tensor it meets. */
#include "cli/expr/value.h"

#include <math.h>
#include <string.h>

static bool is(const char *op, const char *name) { return strcmp(op, name) == 0; }

/* Python's: the quotient rounds down, so the rest has the sign of the divisor. */
static double divide(double a, double b, bool quotient) {
    double rest = fmod(a, b);
    bool under = rest != 0 && (rest < 0) != (b < 0);
    return quotient ? round((a - rest) / b) - under : under ? rest + b : rest;
}

/* Each of these three is false if `op` is not of its kind. */
static bool calculate(const char *op, double a, double b, double *out) {
    if (is(op, "add"))
        *out = a + b;
    else if (is(op, "sub"))
        *out = a - b;
    else if (is(op, "mul"))
        *out = a * b;
    else if (is(op, "div"))
        *out = a / b;
    else if (is(op, "remainder") || is(op, "floor_divide"))
        *out = divide(a, b, is(op, "floor_divide"));
    else if (is(op, "pow"))
        *out = pow(a, b);
    else
        return false;
    return true;
}

static bool compare(const char *op, double a, double b, double *out) {
    if (is(op, "less") || is(op, "greater"))
        *out = is(op, "less") ? a < b : a > b;
    else if (is(op, "less_equal") || is(op, "greater_equal"))
        *out = is(op, "less_equal") ? a <= b : a >= b;
    else if (is(op, "equal") || is(op, "not_equal"))
        *out = (a == b) == is(op, "equal");
    else
        return false;
    return true;
}

static bool work_on_bits(const char *op, double a, double b, double *out) {
    int64_t x = (int64_t)fmax(fmin(a, 0x1p53), -0x1p53),
            y = (int64_t)fmax(fmin(b, 0x1p53), -0x1p53);
    if (is(op, "bitwise_and"))
        *out = (double)(x & y);
    else if (is(op, "bitwise_or"))
        *out = (double)(x | y);
    else if (is(op, "bitwise_xor"))
        *out = (double)(x ^ y);
    else if (is(op, "shift_left"))
        *out = ldexp(a, (int)fmax(fmin(b, 2000), 0));
    else if (is(op, "shift_right"))
        *out = floor(ldexp(a, -(int)fmax(fmin(b, 64), 0)));
    else
        return false;
    return true;
}

static bool is_rounded(expr_value x) { return x.kind == EXPR_INTEGER && !expr_is_exact(x.number); }

/* Whether the digits that a large integer has lost would show in the result. */
static bool needs_lost_digits(const char *op, expr_value a, expr_value b, expr_value result) {
    if (!is_rounded(a) && !is_rounded(b))
        return false;
    if (result.kind == EXPR_BOOL)
        return fabs(a.number - b.number) <= fabs(a.number) * 0x1p-40;
    if (is(op, "pow") || is(op, "shift_left"))
        return is_rounded(b);
    if (result.kind == EXPR_FLOAT || is(op, "mul"))
        return false;
    return !(is(op, "add") || is(op, "sub")) ||
           2 * fabs(result.number) < fmax(fabs(a.number), fabs(b.number));
}

static const char *objection(const char *op, expr_value a, expr_value b, expr_value result) {
    if (b.number == 0 ? is(op, "div") || is(op, "floor_divide") || is(op, "remainder")
                      : a.number == 0 && b.number < 0 && is(op, "pow"))
        return "division by zero";
    if (b.number < 0 && (is(op, "shift_left") || is(op, "shift_right")))
        return "the shift is negative";
    if (is(op, "pow") && isnan(result.number) && !isnan(a.number + b.number))
        return "the result is complex";
    if (isinf(result.number) && isfinite(a.number) && isfinite(b.number))
        return "the result is too large, even for a float; write inf if that is meant";
    if (needs_lost_digits(op, a, b, result))
        return "integers are exact only below 2**53; write a float, such as 2.0**53";
    return NULL;
}

bool expr_fold(expr_state *state, const char *op, expr_value a, expr_value b, size_t at,
               expr_value *out) {
    bool integers = a.kind != EXPR_FLOAT && b.kind != EXPR_FLOAT;
    bool whole = integers && !is(op, "div") && !(is(op, "pow") && b.number < 0);
    bool logic = a.kind == EXPR_BOOL && b.kind == EXPR_BOOL && !strncmp(op, "bitwise", 7);
    double number;
    if (calculate(op, a.number, b.number, &number))
        *out = expr_number(whole ? EXPR_INTEGER : EXPR_FLOAT, number, a.at);
    else if (compare(op, a.number, b.number, &number))
        *out = expr_number(EXPR_BOOL, number, a.at);
    else if (integers && work_on_bits(op, a.number, b.number, &number))
        *out = expr_number(logic ? EXPR_BOOL : EXPR_INTEGER, number, a.at);
    else
        return false;
    const char *why = objection(op, a, b, *out);
    if (why)
        *out = expr_fail(state, at, "%s", why);
    return true;
}
