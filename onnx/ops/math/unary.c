/* Elementwise ops of one input, and activations. */
#include "onnx/ops/math/arithmetic.h"
#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

#include <math.h>

typedef struct function {
    tnw_tensor *(*on_device)(tnw_tensor *x);
    double (*on_host)(double x); /* NULL unless shapes are known to pass through it */
} function;

static tnw_tensor *on_floats(onnx_call *c) {
    const function *f = onnx_data(c);
    const onnx_value *x = onnx_in(c, 0);
    if (!onnx_is_float(x->type))
        return onnx_truncated(f->on_device(onnx_f32(onnx_tensor(c, 0))), x->type);
    if (!f->on_host || !x->numbers)
        return f->on_device(onnx_tensor(c, 0));
    onnx_value *y = onnx_host_value(c, x->type, &x->shape);
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] = onnx_convert((onnx_number){.real = f->on_host(x->numbers[i].real)},
                                     ONNX_DOUBLE, x->type);
    return onnx_set_value(c, 0, y);
}

static double negated(double x) { return -x; }
static double inverse(double x) { return 1 / x; }
static double rectified(double x) { return x < 0 ? 0 : x; }
static double signum(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }

static onnx_value *with_number(onnx_call *c, onnx_operation op, int64_t number, onnx_value *x) {
    onnx_number typed = onnx_convert((onnx_number){number}, ONNX_INT64, x->type);
    return onnx_binary(c, op, onnx_whole_number(c, x->type, typed.integer), x);
}

/* Integers go through the ops of two values, which know their types. */
static tnw_tensor *on_numbers(onnx_call *c) {
    const function *f = onnx_data(c);
    onnx_value *x = onnx_in(c, 0);
    if (onnx_is_float(x->type))
        return on_floats(c);
    bool is_signed = onnx_type_of(x->type)->low < 0;
    if (f->on_host == negated)
        x = with_number(c, ONNX_SUB, 0, x);
    else if (f->on_host == signum)
        x = with_number(c, ONNX_MAX, -is_signed, with_number(c, ONNX_MIN, 1, x));
    else if (f->on_host == rectified)
        x = with_number(c, ONNX_MAX, 0, x);
    else if (f->on_host == fabs && is_signed)
        x = onnx_binary(c, ONNX_MAX, x, with_number(c, ONNX_SUB, 0, x));
    return onnx_set_value(c, 0, x);
}

static tnw_tensor *invert(onnx_call *c) {
    return onnx_set_value(c, 0, with_number(c, ONNX_XOR, -1, onnx_in(c, 0)));
}

static tnw_tensor *is_nan(onnx_call *c) {
    c->type = ONNX_BOOL;
    return tnw_isnan(onnx_tensor(c, 0));
}

static tnw_tensor *is_infinite(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0);
    tnw_tensor *negative = onnx_integer(c, onnx_int(c, "detect_negative", 1) != 0);
    tnw_tensor *positive = onnx_integer(c, onnx_int(c, "detect_positive", 1) != 0);
    c->type = ONNX_BOOL;
    return tnw_logical_and(tnw_isinf(x), tnw_where(tnw_signbit(x), negative, positive));
}

/* ---- Activations of several steps ---- */

static tnw_tensor *input(onnx_call *c) { return onnx_f32(onnx_tensor(c, 0)); }

static tnw_tensor *real(onnx_call *c, const char *name, double otherwise) {
    return onnx_scalar(c, onnx_real(c, name, otherwise));
}

static tnw_tensor *is_positive(onnx_call *c, tnw_tensor *x) {
    return tnw_greater(x, onnx_scalar(c, 0));
}

/* The branch that is not taken is kept finite, so that its gradient is 0. */
static tnw_tensor *exponential(onnx_call *c, tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *rate) {
    tnw_tensor *below = tnw_where(is_positive(c, x), onnx_scalar(c, 0), x);
    return tnw_where(is_positive(c, x), x,
                     tnw_mul(alpha, tnw_expm1(rate ? tnw_div(below, rate) : below)));
}

static tnw_tensor *elu(onnx_call *c) { return exponential(c, input(c), real(c, "alpha", 1), NULL); }

static tnw_tensor *celu(onnx_call *c) {
    return exponential(c, input(c), real(c, "alpha", 1), real(c, "alpha", 1));
}

static tnw_tensor *selu(onnx_call *c) {
    return tnw_mul(exponential(c, input(c), real(c, "alpha", 1.67326319217681884765625), NULL),
                   real(c, "gamma", 1.05070102214813232421875));
}

static tnw_tensor *ramp(onnx_call *c, tnw_tensor *x, double alpha) {
    tnw_tensor *line = tnw_add(tnw_mul(x, real(c, "alpha", alpha)), real(c, "beta", 0.5));
    return tnw_clip(line, onnx_scalar(c, 0), onnx_scalar(c, 1));
}

static tnw_tensor *hard_sigmoid(onnx_call *c) { return ramp(c, input(c), 0.2); }

static tnw_tensor *hard_swish(onnx_call *c) {
    tnw_tensor *x = input(c);
    return tnw_mul(x, ramp(c, x, 1.0 / 6));
}

static tnw_tensor *leaky_relu(onnx_call *c) {
    return tnw_leaky_relu(onnx_tensor(c, 0), onnx_real(c, "alpha", 0.01));
}

static tnw_tensor *prelu(onnx_call *c) {
    onnx_value *sloped = onnx_binary(c, ONNX_MUL, onnx_in(c, 0), onnx_in(c, 1));
    tnw_tensor *x = onnx_tensor(c, 0);
    return tnw_where(tnw_greater(x, onnx_integer(c, 0)), x, onnx_tensor_of(c, sloped));
}

static tnw_tensor *thresholded_relu(onnx_call *c) {
    tnw_tensor *x = input(c);
    return tnw_where(tnw_greater(x, real(c, "alpha", 1)), x, onnx_scalar(c, 0));
}

static tnw_tensor *shrink(onnx_call *c) {
    tnw_tensor *x = input(c), *bias = real(c, "bias", 0), *limit = real(c, "lambd", 0.5);
    tnw_tensor *y = tnw_where(tnw_greater(x, limit), tnw_sub(x, bias), onnx_scalar(c, 0));
    y = tnw_where(tnw_less(x, tnw_neg(limit)), tnw_add(x, bias), y);
    return onnx_is_float(c->type) ? y : onnx_truncated(y, c->type);
}

static tnw_tensor *softsign(onnx_call *c) {
    tnw_tensor *x = input(c);
    return tnw_div(x, tnw_add(tnw_abs(x), onnx_scalar(c, 1)));
}

static tnw_tensor *mish(onnx_call *c) {
    tnw_tensor *x = input(c);
    return tnw_mul(x, tnw_tanh(tnw_softplus(x)));
}

static tnw_tensor *swish(onnx_call *c) {
    tnw_tensor *x = input(c);
    return onnx_real(c, "alpha", 1) == 1 ? tnw_silu(x)
                                         : tnw_mul(x, tnw_sigmoid(tnw_mul(x, real(c, "alpha", 1))));
}

static tnw_tensor *gelu(onnx_call *c) {
    return (onnx_string_is(c, "approximate", "tanh") ? tnw_gelu_tanh : tnw_gelu)(onnx_tensor(c, 0));
}

/* In f32, as on the device. */
static double float_log(double x) { return logf((float)x); }

#define FLOAT(name, since, device)                                                                 \
    {                                                                                              \
        name, since, on_floats, 1, 1, 1, .data = &(const function) { device }                      \
    }
#define HOSTED(name, since, run, device, host)                                                     \
    {                                                                                              \
        name, since, run, 1, 1, 1, "", 0, ONNX_HOSTED, 0, &(const function) { device, host }       \
    }

const onnx_op onnx_unary_ops[] = {
    HOSTED("Abs", 6, on_numbers, tnw_abs, fabs),
    HOSTED("Neg", 6, on_numbers, tnw_neg, negated),
    HOSTED("Sign", 9, on_numbers, tnw_sign, signum),
    HOSTED("Relu", 6, on_numbers, tnw_relu, rectified),
    HOSTED("Floor", 6, on_numbers, tnw_floor, floor),
    HOSTED("Ceil", 6, on_numbers, tnw_ceil, ceil),
    HOSTED("Round", 11, on_numbers, tnw_round, nearbyint),
    HOSTED("Sqrt", 6, on_floats, tnw_sqrt, sqrt),
    HOSTED("Reciprocal", 6, on_floats, tnw_reciprocal, inverse),
    HOSTED("Exp", 6, on_floats, tnw_exp, exp),
    HOSTED("Log", 6, on_floats, tnw_log, float_log),
    FLOAT("Expm1", 29, tnw_expm1),
    FLOAT("Log1p", 29, tnw_log1p),
    FLOAT("Erf", 9, tnw_erf),
    FLOAT("Sin", 7, tnw_sin),
    FLOAT("Cos", 7, tnw_cos),
    FLOAT("Tan", 7, tnw_tan),
    FLOAT("Asin", 7, tnw_asin),
    FLOAT("Acos", 7, tnw_acos),
    FLOAT("Atan", 7, tnw_atan),
    FLOAT("Sinh", 9, tnw_sinh),
    FLOAT("Cosh", 9, tnw_cosh),
    FLOAT("Tanh", 6, tnw_tanh),
    FLOAT("Asinh", 9, tnw_asinh),
    FLOAT("Acosh", 9, tnw_acosh),
    FLOAT("Atanh", 9, tnw_atanh),
    FLOAT("Sigmoid", 6, tnw_sigmoid),
    FLOAT("Softplus", 1, tnw_softplus),
    {"Not", 1, invert, 1, 1, 1, "", 0, ONNX_HOSTED},
    {"BitwiseNot", 18, invert, 1, 1, 1, "", 0, ONNX_HOSTED},
    {"IsNaN", 9, is_nan, 1, 1, 1},
    {"IsInf", 10, is_infinite, 1, 1, 1, "detect_negative:i detect_positive:i"},
    {"Elu", 6, elu, 1, 1, 1, "alpha:f"},
    {"Celu", 12, celu, 1, 1, 1, "alpha:f"},
    {"Selu", 6, selu, 1, 1, 1, "alpha:f gamma:f"},
    {"HardSigmoid", 6, hard_sigmoid, 1, 1, 1, "alpha:f beta:f"},
    {"HardSwish", 14, hard_swish, 1, 1, 1},
    {"LeakyRelu", 6, leaky_relu, 1, 1, 1, "alpha:f"},
    {"PRelu", 7, prelu, 2, 2, 1},
    {"ThresholdedRelu", 1, thresholded_relu, 1, 1, 1, "alpha:f"},
    {"Shrink", 9, shrink, 1, 1, 1, "bias:f lambd:f"},
    {"Softsign", 1, softsign, 1, 1, 1},
    {"Mish", 18, mish, 1, 1, 1},
    {"Swish", 24, swish, 1, 1, 1, "alpha:f"},
    {"Gelu", 20, gelu, 1, 1, 1, "approximate:s=none|tanh"},
    {0},
};
