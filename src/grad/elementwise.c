/* The derivatives of the op table. */
#include "grad/rules.h"

static tnw_tensor *plus(tnw_tensor *x, double term) { return tnw_add(x, twi_number(x, term)); }
static tnw_tensor *one_less(tnw_tensor *x) { return tnw_sub(twi_number(x, 1), x); }
static tnw_tensor *is_zero(tnw_tensor *x) { return tnw_equal(x, twi_number(x, 0)); }

static tnw_tensor *only_where(tnw_tensor *condition, tnw_tensor *g) {
    return tnw_where(condition, g, twi_number(g, 0));
}

static tnw_tensor *zero_where(tnw_tensor *condition, tnw_tensor *g) {
    return tnw_where(condition, twi_number(g, 0), g);
}

static tnw_tensor *gelu_slope(tnw_tensor *x) {
    tnw_tensor *share = twi_times(plus(tnw_erf(twi_times(x, 0.7071067811865476)), 1), 0.5);
    tnw_tensor *density = twi_times(tnw_exp(twi_times(tnw_square(x), -0.5)), 0.3989422804014327);
    return tnw_add(share, tnw_mul(x, density));
}

/* The approximation is x sigmoid(u), with u = c x (1 + 0.044715 x^2). */
static tnw_tensor *gelu_tanh_slope(tnw_tensor *x) {
    const double c = 1.5957691216057308;
    tnw_tensor *square = tnw_square(tnw_clip(x, twi_number(x, -1e4), twi_number(x, 1e4)));
    tnw_tensor *share = tnw_sigmoid(tnw_mul(x, plus(twi_times(square, c * 0.044715), c)));
    tnw_tensor *du = plus(twi_times(square, 3 * c * 0.044715), c);
    return tnw_add(share, tnw_mul(tnw_mul(tnw_mul(share, one_less(share)), du), x));
}

static tnw_tensor *silu_slope(tnw_tensor *x) {
    tnw_tensor *share = tnw_sigmoid(x);
    return tnw_mul(share, plus(tnw_mul(x, one_less(share)), 1));
}

/* dy/dx of an op with one operand; NULL if that is 0. */
static tnw_tensor *slope(twi_op op, tnw_tensor *x, tnw_tensor *y) {
    switch (op) {
    case TWI_OP_ABS:
        return tnw_sign(x);
    case TWI_OP_SQUARE:
        return twi_times(x, 2);
    case TWI_OP_RECIPROCAL:
        return tnw_neg(tnw_square(y));
    case TWI_OP_SQRT:
        return tnw_div(twi_number(y, 0.5), y);
    case TWI_OP_RSQRT:
        return twi_times(tnw_mul(tnw_square(y), y), -0.5);
    case TWI_OP_EXP:
        return y;
    case TWI_OP_EXPM1:
        return tnw_exp(x);
    case TWI_OP_LOG:
        return tnw_reciprocal(x);
    case TWI_OP_LOG1P:
        return tnw_reciprocal(plus(x, 1));
    case TWI_OP_LOG2:
        return tnw_div(twi_number(x, 1.4426950408889634), x);
    case TWI_OP_LOG10:
        return tnw_div(twi_number(x, 0.4342944819032518), x);
    case TWI_OP_ERF:
        return twi_times(tnw_exp(tnw_neg(tnw_square(x))), 1.1283791670955126);
    case TWI_OP_SIN:
        return tnw_cos(x);
    case TWI_OP_COS:
        return tnw_neg(tnw_sin(x));
    case TWI_OP_TAN:
        return plus(tnw_square(y), 1);
    case TWI_OP_ASIN:
        return tnw_rsqrt(tnw_mul(one_less(x), plus(x, 1)));
    case TWI_OP_ACOS:
        return tnw_neg(slope(TWI_OP_ASIN, x, y));
    case TWI_OP_ATAN:
        return tnw_reciprocal(plus(tnw_square(x), 1));
    case TWI_OP_SINH:
        return tnw_cosh(x);
    case TWI_OP_COSH:
        return tnw_sinh(x);
    case TWI_OP_TANH:
        return one_less(tnw_square(y));
    case TWI_OP_ASINH:
        return tnw_reciprocal(tnw_hypot(x, twi_number(x, 1)));
    case TWI_OP_ACOSH:
        return tnw_mul(tnw_rsqrt(plus(x, -1)), tnw_rsqrt(plus(x, 1)));
    case TWI_OP_ATANH:
        return tnw_reciprocal(tnw_mul(one_less(x), plus(x, 1)));
    case TWI_OP_SIGMOID:
        return tnw_mul(y, one_less(y));
    case TWI_OP_SOFTPLUS:
        return tnw_sigmoid(x);
    case TWI_OP_SILU:
        return silu_slope(x);
    case TWI_OP_GELU:
        return gelu_slope(x);
    case TWI_OP_GELU_TANH:
        return gelu_tanh_slope(x);
    default:
        return NULL;
    }
}

static tnw_tensor *power_gradient(int i, tnw_tensor *g, tnw_tensor *a, tnw_tensor *b,
                                  tnw_tensor *y) {
    if (i == 0) /* With an exponent of 0, not 0 times 1/a. */
        return tnw_mul(g, tnw_mul(b, tnw_pow(a, tnw_where(is_zero(b), b, plus(b, -1)))));
    return tnw_mul(g, tnw_mul(y, tnw_log(tnw_where(is_zero(a), twi_number(a, 1), a))));
}

static tnw_tensor *binary_gradient(tnw_tensor *node, int i, tnw_tensor *g) {
    tnw_tensor *a = tnw_cast(node->inputs[0], TNW_F32);
    tnw_tensor *b = tnw_cast(node->inputs[1], TNW_F32);
    tnw_tensor *y = tnw_cast(node, TNW_F32);
    tnw_tensor *own = i ? b : a;
    tnw_tensor *other = i ? a : b;
    switch (node->op) {
    case TWI_OP_ADD:
        return g;
    case TWI_OP_SUB:
        return i ? tnw_neg(g) : g;
    case TWI_OP_MUL:
        return tnw_mul(g, other);
    case TWI_OP_DIV:
        return i ? tnw_neg(tnw_mul(tnw_div(g, b), y)) : tnw_div(g, b);
    case TWI_OP_FLOOR_DIVIDE:
        return NULL;
    case TWI_OP_REMAINDER:
        return i ? tnw_neg(tnw_mul(g, tnw_floor_divide(a, b))) : g;
    case TWI_OP_POW:
        return power_gradient(i, g, a, b, y);
    case TWI_OP_MINIMUM:
    case TWI_OP_MAXIMUM: /* A tie is shared. */
        return zero_where(node->op == TWI_OP_MAXIMUM ? tnw_less(own, other)
                                                     : tnw_greater(own, other),
                          tnw_where(tnw_equal(a, b), twi_times(g, 0.5), g));
    case TWI_OP_COPYSIGN:
        return i ? NULL : tnw_mul(g, tnw_mul(tnw_sign(a), tnw_sign(y)));
    case TWI_OP_HYPOT:
        return tnw_mul(g, tnw_div(own, tnw_where(is_zero(y), twi_number(y, 1), y)));
    case TWI_OP_LOGADDEXP:
        return tnw_mul(g, tnw_sigmoid(tnw_sub(own, other)));
    case TWI_OP_ATAN2:
        return tnw_mul(g, tnw_div(i ? tnw_neg(a) : b, tnw_add(tnw_square(a), tnw_square(b))));
    default:
        return twi_refuse(twi_context_of(node), TNW_ERROR_UNSUPPORTED, "grad: %s has no gradient",
                          twi_ops[node->op].name);
    }
}

tnw_tensor *twi_op_gradient(tnw_tensor *node, int i, tnw_tensor *g) {
    if (node->input_count == 2)
        return binary_gradient(node, i, g);
    switch (node->op) {
    case TWI_OP_WHERE:
        return (i == 1 ? only_where : zero_where)(node->inputs[0], g);
    case TWI_OP_NEG:
        return tnw_neg(g);
    case TWI_OP_RELU: /* By its output, so that the input need not be kept. */
        return only_where(tnw_greater(node, twi_number(g, 0)), g);
    case TWI_OP_SIGN:
    case TWI_OP_FLOOR:
    case TWI_OP_CEIL:
    case TWI_OP_TRUNC:
    case TWI_OP_ROUND:
        return NULL;
    default:
        break;
    }
    tnw_tensor *factor =
        slope(node->op, tnw_cast(node->inputs[0], TNW_F32), tnw_cast(node, TNW_F32));
    return factor ? tnw_mul(g, factor)
                  : twi_refuse(twi_context_of(g), TNW_ERROR_UNSUPPORTED, "grad: %s has no gradient",
                               twi_ops[node->op].name);
}
