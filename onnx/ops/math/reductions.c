/* The Reduce ops, running totals and the softmaxes. */
#include "onnx/ops/math/arithmetic.h"
#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

#include <math.h>

typedef enum reduction {
    SUM,
    PROD,
    MIN,
    MAX,
    MEAN,
    L1,
    L2,
    SUM_SQUARE,
    LOG_SUM,
    LOG_SUM_EXP
} reduction;

typedef struct reduced_axes {
    int count;
    int64_t at[TNW_MAX_RANK];
    bool keeps;
    onnx_shape kept, result; /* with the reduced axes as 1, and as the op gives it */
    int64_t size;            /* of what is folded into each element */
} reduced_axes;

static reduced_axes read_axes(onnx_call *c, const onnx_shape *shape) {
    onnx_ints given = onnx_int_list(c, "axes", 1);
    unsigned mask = given.count || onnx_int(c, "noop_with_empty_axes", 0) ? 0 : ~0u;
    for (int64_t i = 0; i < given.count; i++)
        mask |= 1u << onnx_axis(c, given.items[i], shape->rank);
    reduced_axes axes = {.keeps = onnx_int(c, "keepdims", 1), .kept = *shape, .size = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (mask >> axis & 1) {
            axes.at[axes.count++] = axis;
            axes.size *= shape->size[axis];
            axes.kept.size[axis] = 1;
        }
        if (axes.keeps || !(mask >> axis & 1))
            axes.result.size[axes.result.rank++] = axes.kept.size[axis];
    }
    return axes;
}

static onnx_number identity_of(reduction kind, onnx_type type) {
    const onnx_type_info *info = onnx_type_of(type);
    if (kind <= PROD)
        return onnx_convert((onnx_number){kind == PROD}, ONNX_INT64, type);
    if (onnx_is_float(type))
        return (onnx_number){.real = kind == MIN ? INFINITY : -INFINITY};
    return (onnx_number){kind == MAX ? info->low : type == ONNX_UINT64 ? -1 : info->high};
}

static onnx_value *on_host(onnx_call *c, reduction kind, const onnx_value *x,
                           const reduced_axes *axes) {
    const onnx_operation op = (onnx_operation[]){ONNX_ADD, ONNX_MUL, ONNX_MIN, ONNX_MAX}[kind];
    onnx_value *y = onnx_host_value(c, x->type, &axes->result);
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] = identity_of(kind, x->type);
    for (int64_t i = 0; y->count && i < x->count; i++) {
        onnx_number *total = &y->numbers[onnx_broadcast_index(&axes->kept, &x->shape, i)];
        *total = onnx_operate(op, x->type, *total, x->numbers[i]);
    }
    return y;
}

static tnw_tensor *on_floats(reduction kind, tnw_tensor *x, const reduced_axes *a) {
    if (kind == LOG_SUM_EXP || kind == MEAN || kind == PROD)
        return (kind == MEAN   ? tnw_mean
                : kind == PROD ? tnw_prod
                               : tnw_logsumexp)(x, a->at, a->count, a->keeps);
    if (kind == L2)
        return tnw_vector_norm(x, 2, a->at, a->count, a->keeps);
    x = kind == L1 ? tnw_abs(x) : kind == SUM_SQUARE ? tnw_square(x) : x;
    x = tnw_sum(x, a->at, a->count, a->keeps);
    return kind == LOG_SUM ? tnw_log(x) : x;
}

/* The core's own totals fail when they do not fit, which is right for the 64-bit types. */
static onnx_value *on_integers(onnx_call *c, reduction kind, onnx_value *x, const reduced_axes *a) {
    tnw_dtype dtype = onnx_type_of(x->type)->dtype;
    tnw_tensor *t = onnx_tensor_of(c, kind == SUM_SQUARE ? onnx_binary(c, ONNX_MUL, x, x) : x);
    t = kind == L1 ? tnw_abs(t) : t;
    if (onnx_is_wide(x->type) || kind == MEAN)
        t = (kind == PROD ? tnw_prod : tnw_sum)(t, a->at, a->count, a->keeps);
    else
        t = onnx_wrapped(
            (kind == PROD ? tnw_prod_as : tnw_sum_as)(t, dtype, a->at, a->count, a->keeps),
            x->type);
    if (kind != MEAN)
        return onnx_device_value(c, x->type, t);
    onnx_type wide = onnx_type_of(x->type)->low ? ONNX_INT64 : ONNX_UINT64;
    return onnx_cast(c,
                     onnx_binary(c, ONNX_DIV, onnx_device_value(c, wide, t),
                                 onnx_whole_number(c, wide, a->size)),
                     x->type);
}

static tnw_tensor *reduce(onnx_call *c) {
    reduction kind = *(const reduction *)onnx_data(c);
    onnx_value *x = onnx_in(c, 0);
    reduced_axes axes = read_axes(c, &x->shape);
    if (c->error.code)
        return NULL;
    if (kind <= MAX && !axes.size) {
        onnx_value *identity = onnx_whole_number(c, x->type, identity_of(kind, x->type).integer);
        return onnx_set_value(c, 0, onnx_broadcast(c, identity, &axes.result));
    }
    /* A long sum of floats would round at each step. */
    if (kind <= MAX && x->numbers && (!onnx_is_float(x->type) || axes.size <= 2 || kind >= MIN))
        return onnx_set_value(c, 0, on_host(c, kind, x, &axes));
    if (kind == MIN || kind == MAX)
        return (kind == MIN ? tnw_min : tnw_max)(onnx_tensor(c, 0), axes.at, axes.count,
                                                 axes.keeps);
    if (!onnx_is_float(x->type) && kind != L2 && kind < LOG_SUM)
        return onnx_set_value(c, 0, on_integers(c, kind, x, &axes));
    tnw_tensor *y = on_floats(kind, onnx_f32(onnx_tensor(c, 0)), &axes);
    return onnx_is_float(x->type) ? y : onnx_truncated(y, x->type);
}

/* ---- Running totals ---- */

/* `x`, moved along the axis by `by` places, with `fill` in those that it leaves. */
static tnw_tensor *shifted(tnw_tensor *x, int axis, int64_t by, double fill) {
    int64_t widths[2 * TNW_MAX_RANK] = {0}, size = tnw_dim(x, axis);
    widths[2 * axis] = by;
    return tnw_slice(tnw_pad(x, widths, 2 * tnw_rank(x), fill), axis, 0, size, 1);
}

static tnw_tensor *running_total(onnx_call *c) {
    bool multiplies = *(const reduction *)onnx_data(c) == PROD;
    tnw_tensor *x = onnx_tensor(c, 0);
    int axis = onnx_axis(c, onnx_int_input(c, 1, 0), tnw_rank(x));
    bool reverses = onnx_int(c, "reverse", 0);
    x = reverses ? tnw_flip(x, TNW_AXES(axis)) : x;
    x = onnx_int(c, "exclusive", 0) ? shifted(x, axis, 1, multiplies) : x;
    if (onnx_is_float(c->type) || onnx_is_wide(c->type))
        x = (multiplies ? tnw_cumprod : tnw_cumsum)(x, axis);
    else
        x = onnx_wrapped(
            (multiplies ? tnw_cumprod_as : tnw_cumsum_as)(x, tnw_tensor_dtype(x), axis), c->type);
    return reverses ? tnw_flip(x, TNW_AXES(axis)) : x;
}

/* Each step doubles the reach, so that no exponential overflows. */
static tnw_tensor *log_cum_sum_exp(onnx_call *c) {
    tnw_tensor *x = onnx_f32(onnx_tensor(c, 0));
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), tnw_rank(x));
    for (int64_t reach = 1; reach < tnw_dim(x, axis); reach *= 2)
        x = tnw_logaddexp(x, shifted(x, axis, reach, -INFINITY));
    return x;
}

/* ---- Softmaxes ---- */

static tnw_tensor *hardmax(tnw_tensor *x, int axis) {
    onnx_shape line = {tnw_rank(x) - axis, {tnw_dim(x, axis), 1, 1, 1, 1, 1, 1, 1}};
    tnw_tensor *places = tnw_arange(tnw_tensor_context(x), TNW_I32, 0, (double)line.size[0], 1);
    return tnw_equal(onnx_reshape(places, &line), tnw_argmax(x, TNW_AXES(axis), true));
}

typedef struct along_axis {
    tnw_tensor *(*apply)(tnw_tensor *x, int axis);
} along_axis;

/* Before opset 13, the axes from that one on count as one. */
static tnw_tensor *softmax(onnx_call *c) {
    const along_axis *f = onnx_data(c);
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    tnw_tensor *x = onnx_tensor(c, 0);
    int64_t usual = c->opset < 13 && shape->rank > 1 ? 1 : -1;
    int axis = onnx_axis(c, onnx_int(c, "axis", usual), shape->rank);
    if (!tnw_numel(x) || c->error.code)
        return x;
    if (c->opset >= 13 || axis == shape->rank - 1)
        return f->apply(x, axis);
    return onnx_reshape(f->apply(tnw_reshape(x, TNW_SHAPE(onnx_span(shape, 0, axis), -1)), 1),
                        shape);
}

#define REDUCE(name, kind, flags)                                                                  \
    {                                                                                              \
        name, 1, reduce, 1, 2, 1, "axes:I keepdims:i noop_with_empty_axes:i", ONNX_INPUT(1),       \
            flags, 0, &(const reduction) {                                                         \
            kind                                                                                   \
        }                                                                                          \
    }
#define RUNNING(name, since, kind)                                                                 \
    {                                                                                              \
        name, since, running_total, 2, 2, 1, "exclusive:i reverse:i", ONNX_INPUT(1), 0, 0,         \
            &(const reduction) {                                                                   \
            kind                                                                                   \
        }                                                                                          \
    }
#define SOFTMAX(name, f)                                                                           \
    {                                                                                              \
        name, 1, softmax, 1, 1, 1, "axis:i", .data = &(const along_axis) { f }                     \
    }

const onnx_op onnx_reductions_ops[] = {
    REDUCE("ReduceSum", SUM, ONNX_HOSTED),
    REDUCE("ReduceProd", PROD, ONNX_HOSTED),
    REDUCE("ReduceMin", MIN, ONNX_HOSTED | ONNX_MOVES),
    REDUCE("ReduceMax", MAX, ONNX_HOSTED | ONNX_MOVES),
    REDUCE("ReduceMean", MEAN, 0),
    REDUCE("ReduceL1", L1, 0),
    REDUCE("ReduceL2", L2, 0),
    REDUCE("ReduceSumSquare", SUM_SQUARE, 0),
    REDUCE("ReduceLogSum", LOG_SUM, 0),
    REDUCE("ReduceLogSumExp", LOG_SUM_EXP, 0),
    RUNNING("CumSum", 11, SUM),
    RUNNING("CumProd", 26, PROD),
    {"LogCumSumExp", 29, log_cum_sum_exp, 1, 1, 1, "axis:i"},
    SOFTMAX("Softmax", tnw_softmax),
    SOFTMAX("LogSoftmax", tnw_log_softmax),
    SOFTMAX("Hardmax", hardmax),
    {0},
};
