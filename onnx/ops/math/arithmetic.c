/* Elementwise ops of several inputs. */
#include "onnx/ops/math/arithmetic.h"

#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"
#include "runtime/front_end.h"

#include <math.h>

typedef tnw_tensor *binary_function(tnw_tensor *a, tnw_tensor *b);

static binary_function *const functions[] = {
    [ONNX_ADD] = tnw_add,
    [ONNX_SUB] = tnw_sub,
    [ONNX_MUL] = tnw_mul,
    [ONNX_DIV] = tnw_div,
    [ONNX_MOD] = tnw_remainder,
    [ONNX_POW] = tnw_pow,
    [ONNX_SHIFT_LEFT] = tnw_shift_left,
    [ONNX_SHIFT_RIGHT] = tnw_shift_right,
    [ONNX_AND] = tnw_bitwise_and,
    [ONNX_OR] = tnw_bitwise_or,
    [ONNX_XOR] = tnw_bitwise_xor,
    [ONNX_MIN] = tnw_minimum,
    [ONNX_MAX] = tnw_maximum,
    [ONNX_EQUAL] = tnw_equal,
    [ONNX_LESS] = tnw_less,
    [ONNX_LESS_EQUAL] = tnw_less_equal,
    [ONNX_GREATER] = tnw_greater,
    [ONNX_GREATER_EQUAL] = tnw_greater_equal,
};

/* ---- On the device ---- */

static onnx_bounds bounds_after(onnx_operation op, onnx_bounds a, onnx_bounds b) {
    if (op == ONNX_ADD || op == ONNX_SUB)
        return op == ONNX_ADD ? (onnx_bounds){a.low + b.low, a.high + b.high}
                              : (onnx_bounds){a.low - b.high, a.high - b.low};
    double p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
    return (onnx_bounds){fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s))};
}

static tnw_tensor *truncated_quotient(onnx_call *c, tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *zero = onnx_integer(c, 0), *quotient = tnw_floor_divide(a, b);
    if (onnx_bounds_of(a).low >= 0 && onnx_bounds_of(b).low >= 0)
        return quotient;
    tnw_tensor *rounded = tnw_logical_and(tnw_less(quotient, zero), tnw_remainder(a, b));
    return tnw_add(quotient, rounded);
}

static tnw_tensor *on_integers(onnx_call *c, onnx_operation op, onnx_type type, tnw_tensor *a,
                               tnw_tensor *b) {
    const onnx_bounds any = {-INFINITY, INFINITY};
    onnx_bounds x = onnx_bounds_of(a), y = onnx_bounds_of(b);
    double size = fmax(-x.low, x.high);
    switch (op) {
    case ONNX_ADD:
    case ONNX_SUB:
    case ONNX_MUL:
    case ONNX_POW:
        return onnx_checked(functions[op](a, b), type,
                            op == ONNX_POW ? any : bounds_after(op, x, y),
                            functions[op](onnx_f32(a), onnx_f32(b)));
    case ONNX_DIV:
        return onnx_checked(truncated_quotient(c, a, b), type,
                            y.low >= 0 ? (onnx_bounds){fmin(x.low, 0), fmax(x.high, 0)}
                                       : (onnx_bounds){-size, size},
                            tnw_where(b, tnw_div(a, b), onnx_scalar(c, 0)));
    case ONNX_FMOD:
        return tnw_where(b, tnw_sub(a, tnw_mul(truncated_quotient(c, a, b), b)), b);
    case ONNX_SHIFT_LEFT:
        return onnx_checked(tnw_shift_left(a, b), type, any,
                            tnw_mul(onnx_f32(a), tnw_pow(onnx_scalar(c, 2), onnx_f32(b))));
    default:
        return functions[op](a, b);
    }
}

/* The usual exponents need no logarithm. */
static tnw_tensor *float_power(onnx_call *c, tnw_tensor *x, onnx_value *exponent) {
    double e = exponent->numbers && exponent->count == 1 && exponent->shape.rank <= tnw_rank(x)
                   ? onnx_real_at(exponent, 0)
                   : 0;
    return e == 1   ? x
           : e == 2 ? tnw_square(x)
           : e == 3 ? tnw_mul(tnw_square(x), x)
                    : tnw_pow(x, onnx_f32(onnx_tensor_of(c, exponent)));
}

static tnw_tensor *on_device(onnx_call *c, onnx_operation op, onnx_value *a, onnx_value *b) {
    tnw_tensor *x = onnx_tensor_of(c, a);
    if (op == ONNX_POW && (onnx_is_float(a->type) || onnx_is_float(b->type))) {
        tnw_tensor *y = float_power(c, onnx_f32(x), b);
        /* A whole power must not be cut to the number below. */
        tnw_tensor *nudged = tnw_mul(y, onnx_scalar(c, 1 + 0x1p-22));
        return onnx_is_float(a->type) ? y : onnx_truncated(nudged, a->type);
    }
    tnw_tensor *y = onnx_tensor_of(c, b);
    if (onnx_is_integer(a->type))
        return on_integers(c, op, a->type, x, tnw_cast(y, tnw_tensor_dtype(x)));
    if (op != ONNX_FMOD)
        return functions[op](x, y);
    return tnw_copysign(tnw_remainder(tnw_abs(x), tnw_abs(y)), x);
}

/* An end of int64 that moves inwards by 32 bits' worth is still far out of their range, so it stays
 * an end. One that would wrap is an error. */
static onnx_value *moved_ends(onnx_call *c, onnx_operation op, onnx_value *a, onnx_value *b) {
    tnw_tensor *x = onnx_value_tensor(c->ctx, a), *by = onnx_tensor_of(c, b);
    tnw_tensor *is_top = tnw_equal(x, onnx_integer(c, INT32_MAX)), *zero = onnx_integer(c, 0);
    tnw_tensor *is_end = tnw_logical_or(is_top, tnw_equal(x, onnx_integer(c, INT32_MIN)));
    tnw_tensor *rises = (op == ONNX_ADD ? tnw_greater : tnw_less)(by, zero);
    tnw_tensor *wraps = tnw_logical_and(tnw_logical_and(is_end, by), tnw_equal(is_top, rises));
    tnw_tensor *rest = on_integers(c, op, ONNX_INT64, tnw_where(is_end, zero, x), by);
    return onnx_saturated(c,
                          twi_front_narrowed(tnw_where(is_end, x, onnx_without_ends(rest)), wraps));
}

/* ---- On the host ---- */

static onnx_value *on_host(onnx_call *c, onnx_operation op, const onnx_value *a,
                           const onnx_value *b, const onnx_shape *shape) {
    onnx_value *y = onnx_host_value(c, op >= ONNX_EQUAL ? ONNX_BOOL : a->type, shape);
    bool mixed = a->type != b->type && (onnx_is_float(a->type) || onnx_is_float(b->type));
    onnx_type common = mixed ? ONNX_DOUBLE : a->type;
    for (int64_t i = 0; i < y->count; i++) {
        onnx_number p = a->numbers[onnx_broadcast_index(&a->shape, shape, i)];
        onnx_number q = b->numbers[onnx_broadcast_index(&b->shape, shape, i)];
        y->numbers[i] = onnx_operate(op, common, onnx_convert(p, a->type, common),
                                     onnx_convert(q, b->type, common));
        if (mixed)
            y->numbers[i] = onnx_convert(y->numbers[i], common, a->type);
    }
    return y;
}

static bool check_types(onnx_call *c, onnx_operation op, const onnx_value *a, const onnx_value *b) {
    bool takes_bits = op >= ONNX_SHIFT_LEFT && op <= ONNX_XOR;
    if (op != ONNX_POW && a->type != b->type)
        onnx_fail(c, "its inputs are %s and %s", onnx_type_of(a->type)->name,
                  onnx_type_of(b->type)->name);
    else if (takes_bits ? onnx_is_float(a->type) : op < ONNX_SHIFT_LEFT && a->type == ONNX_BOOL)
        onnx_fail(c, "it does not take %s", onnx_type_of(a->type)->name);
    return !c->error.code;
}

static bool broadcast_with(onnx_call *c, onnx_shape *shape, const onnx_value *other) {
    if (!onnx_broadcast_shapes(shape, &other->shape))
        onnx_fail(c, "the shapes %s and %s do not broadcast", ONNX_SHOW(shape),
                  ONNX_SHOW(&other->shape));
    return !c->error.code;
}

onnx_value *onnx_binary(onnx_call *c, onnx_operation op, onnx_value *a, onnx_value *b) {
    onnx_shape shape = a->shape;
    if (!check_types(c, op, a, b) || !broadcast_with(c, &shape, b))
        return a;
    if (a->numbers && b->numbers && onnx_suits_host(c, &shape))
        return on_host(c, op, a, b, &shape);
    if (a->type == ONNX_INT64 && op <= ONNX_SUB && a->saturated)
        return moved_ends(c, op, a, b);
    if (a->type == ONNX_INT64 && op == ONNX_ADD && b->saturated)
        return moved_ends(c, op, b, a);
    return onnx_device_value(c, op >= ONNX_EQUAL ? ONNX_BOOL : a->type, on_device(c, op, a, b));
}

/* ---- The ops ---- */

static onnx_value *fold_inputs(onnx_call *c, onnx_operation op) {
    onnx_value *y = onnx_in(c, 0);
    for (int i = 1; i < c->in_count; i++)
        y = onnx_has(c, i) ? onnx_binary(c, op, y, onnx_in(c, i)) : y;
    return y;
}

static tnw_tensor *apply(onnx_call *c) {
    return onnx_set_value(c, 0, fold_inputs(c, *(const onnx_operation *)onnx_data(c)));
}

static tnw_tensor *mod(onnx_call *c) {
    return onnx_set_value(c, 0, fold_inputs(c, onnx_int(c, "fmod", 0) ? ONNX_FMOD : ONNX_MOD));
}

static tnw_tensor *bit_shift(onnx_call *c) {
    bool left = onnx_string_is(c, "direction", "LEFT");
    return onnx_set_value(c, 0, fold_inputs(c, left ? ONNX_SHIFT_LEFT : ONNX_SHIFT_RIGHT));
}

static tnw_tensor *total(onnx_call *c) {
    tnw_tensor *sum = onnx_f32(onnx_tensor(c, 0));
    for (int i = 1; i < c->in_count; i++)
        sum = tnw_add(sum, onnx_tensor(c, i));
    return sum;
}

static tnw_tensor *sum(onnx_call *c) {
    return onnx_is_float(c->type) ? total(c) : onnx_set_value(c, 0, fold_inputs(c, ONNX_ADD));
}

static tnw_tensor *mean(onnx_call *c) { return tnw_div(total(c), onnx_scalar(c, c->in_count)); }

static onnx_value *clip_bound(onnx_call *c, const char *name, int input) {
    if (!onnx_has_attribute(c, name))
        return onnx_has(c, input) ? onnx_reshaped(c, onnx_in(c, input), &(onnx_shape){0}) : NULL;
    if (onnx_has(c, input))
        onnx_fail(c, "it has both the attribute %s and input %d", name, input);
    onnx_value *bound = onnx_host_value(c, ONNX_FLOAT, &(onnx_shape){0});
    if (bound->count)
        bound->numbers[0].real = onnx_real(c, name, 0);
    return onnx_cast(c, bound, c->type);
}

static tnw_tensor *clip(onnx_call *c) {
    onnx_value *y = onnx_in(c, 0), *low = clip_bound(c, "min", 1), *high = clip_bound(c, "max", 2);
    y = low ? onnx_binary(c, ONNX_MAX, y, low) : y;
    return onnx_set_value(c, 0, high ? onnx_binary(c, ONNX_MIN, y, high) : y);
}

static tnw_tensor *where(onnx_call *c) {
    onnx_value *in[] = {onnx_in(c, 0), onnx_in(c, 1), onnx_in(c, 2)};
    onnx_shape shape = in[0]->shape;
    c->type = in[1]->type;
    if (in[0]->type != ONNX_BOOL)
        return onnx_fail(c, "its condition is %s, not bool", onnx_type_of(in[0]->type)->name);
    if (!check_types(c, ONNX_EQUAL, in[1], in[2]) || !broadcast_with(c, &shape, in[1]) ||
        !broadcast_with(c, &shape, in[2]))
        return NULL;
    if (!in[0]->numbers || !in[1]->numbers || !in[2]->numbers || !onnx_suits_host(c, &shape))
        return tnw_where(onnx_tensor(c, 0), onnx_tensor(c, 1), onnx_tensor(c, 2));
    onnx_value *y = onnx_host_value(c, c->type, &shape);
    for (int64_t i = 0; i < y->count; i++) {
        bool holds = in[0]->numbers[onnx_broadcast_index(&in[0]->shape, &shape, i)].integer;
        const onnx_value *from = in[holds ? 1 : 2];
        y->numbers[i] = from->numbers[onnx_broadcast_index(&from->shape, &shape, i)];
    }
    return onnx_set_value(c, 0, y);
}

#define BINARY(name, since, op, flags)                                                             \
    {                                                                                              \
        name, since, apply, 2, 2, 1, "", 0, ONNX_HOSTED | (flags), 0, &(const onnx_operation) {    \
            op                                                                                     \
        }                                                                                          \
    }
#define EXTREME(name, op)                                                                          \
    {                                                                                              \
        name, 6, apply, 1, ONNX_ANY, 1, "", 0, ONNX_HOSTED | ONNX_MOVES, 0,                        \
            &(const onnx_operation) {                                                              \
            op                                                                                     \
        }                                                                                          \
    }

const onnx_op onnx_arithmetic_ops[] = {
    BINARY("Add", 7, ONNX_ADD, 0),
    BINARY("Sub", 7, ONNX_SUB, 0),
    BINARY("Mul", 7, ONNX_MUL, 0),
    BINARY("Div", 7, ONNX_DIV, 0),
    BINARY("Pow", 7, ONNX_POW, 0),
    BINARY("And", 7, ONNX_AND, 0),
    BINARY("Or", 7, ONNX_OR, 0),
    BINARY("Xor", 7, ONNX_XOR, 0),
    BINARY("BitwiseAnd", 18, ONNX_AND, 0),
    BINARY("BitwiseOr", 18, ONNX_OR, 0),
    BINARY("BitwiseXor", 18, ONNX_XOR, 0),
    BINARY("Equal", 7, ONNX_EQUAL, ONNX_MOVES),
    BINARY("Less", 7, ONNX_LESS, ONNX_MOVES),
    BINARY("LessOrEqual", 12, ONNX_LESS_EQUAL, ONNX_MOVES),
    BINARY("Greater", 7, ONNX_GREATER, ONNX_MOVES),
    BINARY("GreaterOrEqual", 12, ONNX_GREATER_EQUAL, ONNX_MOVES),
    EXTREME("Min", ONNX_MIN),
    EXTREME("Max", ONNX_MAX),
    {"Mod", 10, mod, 2, 2, 1, "fmod:i=0|1", 0, ONNX_HOSTED},
    {"BitShift", 11, bit_shift, 2, 2, 1, "direction:s!=LEFT|RIGHT", 0, ONNX_HOSTED},
    {"Sum", 6, sum, 1, ONNX_ANY, 1},
    {"Mean", 6, mean, 1, ONNX_ANY, 1},
    {"Clip", 6, clip, 1, 3, 1, "min:f max:f", 0, ONNX_HOSTED | ONNX_MOVES},
    {"Where", 9, where, 3, 3, 1, "", 0, ONNX_HOSTED | ONNX_MOVES},
    {0},
};
