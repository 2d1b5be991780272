/* Reductions, and the composites over them that the planner joins into one row-wise kernel. */
#include "ops/ops.h"

#include <math.h>

/* A tensor with its reduced axes moved to the end. */
typedef struct reduction {
    tnw_scope scope;
    tnw_tensor *runs; /* or an error */
    int64_t length;   /* of a run */
    twi_shape result;
    twi_shape per_run; /* broadcasts against `runs` */
    twi_shape one_run; /* so does this */
    bool is_trailing;  /* the reduced axes were the last ones already */
} reduction;

tnw_tensor *twi_read_axes(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                          unsigned *mask) {
    int rank = x->shape.rank;
    *mask = count == -1 ? (1u << rank) - 1 : 0;
    if (count < -1 || (count > 0 && !axes))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: the list of axes is NULL", name);
    for (int i = 0; i < count; i++) {
        int axis = (int)twi_min(twi_max(axes[i], INT32_MIN), INT32_MAX);
        TWI_REQUIRE_AXIS(name, x, axis, rank);
        if (*mask >> axis & 1)
            return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: axis %d is named twice",
                              name, axis);
        *mask |= 1u << axis;
    }
    return NULL;
}

/* Opens a scope, which `finish` ends. */
static reduction begin(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                       bool keepdims) {
    reduction r = {.scope = twi_enter(x), .runs = twi_bad_inputs(name, &x, 1), .length = 1};
    unsigned mask = 0;
    if (!r.runs)
        r.runs = twi_read_axes(name, x, axes, count, &mask);
    if (r.runs)
        return r;
    int64_t order[TNW_MAX_RANK];
    int rank = 0;
    for (unsigned reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < x->shape.rank; axis++)
            if ((mask >> axis & 1) == reduced) {
                r.per_run.size[rank] = reduced ? 1 : x->shape.size[axis];
                r.one_run.size[rank] = reduced ? x->shape.size[axis] : 1;
                r.length *= r.one_run.size[rank];
                order[rank++] = axis;
            }
    r.per_run.rank = r.one_run.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        if (keepdims || !(mask >> axis & 1))
            r.result.size[r.result.rank++] = mask >> axis & 1 ? 1 : x->shape.size[axis];
    r.is_trailing = mask && mask + (mask & (0u - mask)) == 1u << rank;
    r.runs = tnw_permute(x, order, rank);
    return r;
}

static tnw_tensor *finish(const reduction *r, tnw_tensor *result) {
    return tnw_scope_return(r->scope, twi_failed(r->runs) ? r->runs : result);
}

tnw_tensor *twi_reduce_runs(tnw_tensor *x, twi_op op, tnw_dtype dtype, const twi_shape *shape) {
    if (twi_failed(x))
        return x;
    if (x->numel == 0)
        return twi_const(twi_context_of(x), dtype, shape, op == TWI_OP_MUL);
    if (dtype == TNW_BOOL)
        return tnw_cast(twi_reduce_runs(x, op, TNW_U32, shape), TNW_BOOL);
    x = twi_coerce(x, dtype);
    tnw_tensor *t = twi_node(twi_context_of(x), TWI_NODE_REDUCE, dtype, shape, &x, 1);
    if (!twi_has_no_values(t))
        t->op = op;
    return t;
}

/* In `dtype`, which an integer total wraps to. */
static tnw_tensor *folded(tnw_tensor *runs, twi_op op, tnw_dtype dtype, const twi_shape *shape) {
    if (op == TWI_OP_MUL && twi_is_float(dtype))
        return tnw_cast(twi_float_product(runs, shape), dtype);
    return twi_reduce_runs(runs, op, dtype, shape);
}

static tnw_tensor *total(reduction r, twi_op op) {
    tnw_dtype dtype = twi_total_dtype(r.runs);
    tnw_tensor *t = twi_failed(r.runs) ? r.runs : folded(r.runs, op, dtype, &r.result);
    if (!twi_failed(t) && twi_may_wrap(r.runs, op, r.length))
        t = twi_unwrapped(t, twi_reduce_runs(r.runs, op, TNW_F32, &r.result));
    return finish(&r, t);
}

static tnw_tensor *total_as(reduction r, twi_op op, tnw_dtype dtype) {
    tnw_tensor *runs = tnw_cast(r.runs, dtype);
    return finish(&r, twi_failed(runs) ? runs : folded(runs, op, dtype, &r.result));
}

tnw_tensor *tnw_sum(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return total(begin("sum", x, axes, count, keepdims), TWI_OP_ADD);
}

tnw_tensor *tnw_prod(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return total(begin("prod", x, axes, count, keepdims), TWI_OP_MUL);
}

tnw_tensor *tnw_sum_as(tnw_tensor *x, tnw_dtype dtype, const int64_t *axes, int count,
                       bool keepdims) {
    return total_as(begin("sum", x, axes, count, keepdims), TWI_OP_ADD, dtype);
}

tnw_tensor *tnw_prod_as(tnw_tensor *x, tnw_dtype dtype, const int64_t *axes, int count,
                        bool keepdims) {
    return total_as(begin("prod", x, axes, count, keepdims), TWI_OP_MUL, dtype);
}

static tnw_tensor *divided_sum(tnw_tensor *runs, double divisor, const twi_shape *shape) {
    return tnw_div(twi_reduce_runs(runs, TWI_OP_ADD, TNW_F32, shape), twi_number(runs, divisor));
}

tnw_tensor *tnw_mean(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    reduction r = begin("mean", x, axes, count, keepdims);
    tnw_tensor *mean = divided_sum(r.runs, (double)r.length, &r.result);
    return finish(&r, tnw_cast(mean, twi_float_dtype(r.runs)));
}

tnw_tensor *twi_pivot(tnw_tensor *x, unsigned mask) {
    if (twi_has_no_values(x))
        return twi_number(x, 0);
    twi_shape shape = x->shape;
    twi_view dense = twi_dense_view(&shape);
    for (int axis = 0; axis < shape.rank; axis++)
        if (mask >> axis & 1)
            shape.size[axis] = 1;
    return tnw_stop_gradient(tnw_cast(twi_viewed(x, &shape, &dense), TNW_F32));
}

static tnw_tensor *variance(const reduction *r, double correction) {
    unsigned reduced = 0;
    for (int axis = 0; axis < r->per_run.rank; axis++)
        reduced |= (unsigned)(r->per_run.size[axis] == 1) << axis;
    tnw_tensor *shifted = tnw_sub(tnw_cast(r->runs, TNW_F32), twi_pivot(r->runs, reduced));
    tnw_tensor *centred = tnw_sub(shifted, divided_sum(shifted, (double)r->length, &r->per_run));
    return divided_sum(tnw_square(centred), fmax((double)r->length - correction, 0), &r->result);
}

tnw_tensor *tnw_var(tnw_tensor *x, const int64_t *axes, int count, bool keepdims,
                    double correction) {
    reduction r = begin("var", x, axes, count, keepdims);
    return finish(&r, tnw_cast(variance(&r, correction), twi_float_dtype(r.runs)));
}

/* The root is kept away from 0, where its infinite slope would make the gradient NaN. */
tnw_tensor *tnw_std(tnw_tensor *x, const int64_t *axes, int count, bool keepdims,
                    double correction) {
    reduction r = begin("std", x, axes, count, keepdims);
    tnw_tensor *square = variance(&r, correction), *zero = twi_number(square, 0);
    tnw_tensor *flat = tnw_equal(square, zero);
    tnw_tensor *root = tnw_sqrt(tnw_where(flat, twi_number(square, 1), square));
    return finish(&r, tnw_cast(tnw_where(flat, zero, root), twi_float_dtype(r.runs)));
}

static tnw_tensor *truth(reduction r, twi_op op) {
    tnw_tensor *flags = tnw_cast(r.runs, TNW_BOOL);
    return finish(&r, twi_reduce_runs(flags, op, TNW_BOOL, &r.result));
}

tnw_tensor *tnw_any(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return truth(begin("any", x, axes, count, keepdims), TWI_OP_MAXIMUM);
}

tnw_tensor *tnw_all(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return truth(begin("all", x, axes, count, keepdims), TWI_OP_MUL);
}

static reduction begin_nonempty(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                                bool keepdims) {
    reduction r = begin(name, x, axes, count, keepdims);
    if (r.length == 0)
        r.runs = twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                            "%s: the reduced axes of %s are empty", name, TWI_SHOW(&x->shape));
    return r;
}

static tnw_tensor *extreme(reduction r, twi_op op) {
    return finish(&r, twi_reduce_runs(r.runs, op, twi_value_dtype(r.runs), &r.result));
}

tnw_tensor *tnw_min(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return extreme(begin_nonempty("min", x, axes, count, keepdims), TWI_OP_MINIMUM);
}

tnw_tensor *tnw_max(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return extreme(begin_nonempty("max", x, axes, count, keepdims), TWI_OP_MAXIMUM);
}

enum { CHUNK = 960 }; /* with its overlap, most often just under a power of two */

/* In each run of `x`, the lowest position that holds the extreme, or a NaN. It reads `x` twice. */
static tnw_tensor *first_extreme(tnw_tensor *x, twi_op op, const twi_shape *one_run,
                                 const twi_shape *per_run) {
    if (twi_failed(x))
        return x;
    int64_t last = twi_shape_numel(one_run) - 1;
    tnw_tensor *hit = tnw_equal(x, twi_reduce_runs(x, op, x->dtype, per_run));
    if (x->dtype == TNW_F32)
        hit = tnw_logical_or(hit, tnw_isnan(x));
    tnw_tensor *positions =
        tnw_where(hit, twi_iota(twi_context_of(x), one_run), twi_integer(x, last));
    return twi_reduce_runs(positions, TWI_OP_MINIMUM, TNW_I32, per_run);
}

/* The same for [rows, length], in little more than one reading: it finds the first chunk that has
 * the extreme, and then searches that. Chunks overlap a little, so that all have one length. */
static tnw_tensor *first_extreme_by_chunks(tnw_tensor *x, twi_op op) {
    if (twi_failed(x))
        return x;
    int64_t rows = x->shape.size[0], length = x->shape.size[1];
    int64_t count = twi_min(twi_ceil_div(length, CHUNK), (int64_t)sqrt((double)length) / 4);
    int64_t step = length / count / 4 * 4, chunk = length - step * (count - 1);
    twi_shape per_row = {2, {rows, 1}}, per_chunk = {2, {rows, count}};
    tnw_tensor *chunks = twi_viewed(x, &(twi_shape){3, {rows, count, chunk}},
                                    &(twi_view){.stride = {length, step, 1}});
    tnw_tensor *which = first_extreme(twi_reduce_runs(chunks, op, x->dtype, &per_chunk), op,
                                      &(twi_shape){1, {count}}, &per_row);
    tnw_tensor *index = twi_broadcast(which, &(twi_shape){2, {rows, chunk}});
    if (twi_failed(index))
        return index;
    twi_view chosen = {.stride = {length, 1}, .index_stride = step, .index_size = count};
    tnw_tensor *within =
        first_extreme(twi_gather(x, index, &chosen), op, &(twi_shape){1, {chunk}}, &per_row);
    return tnw_add(tnw_mul(which, twi_integer(x, step)), within);
}

static tnw_tensor *position_by_ops(const reduction *r, twi_op op) {
    tnw_dtype dtype = r->runs->dtype == TNW_BOOL ? TNW_U32 : twi_computed(r->runs->dtype);
    tnw_tensor *x = tnw_cast(tnw_stop_gradient(r->runs), dtype);
    /* Anything smaller is one kernel, whose second reading finds the rows in a cache. */
    bool is_large = r->is_trailing && r->length >= 16 * CHUNK && r->length <= INT32_MAX &&
                    (r->length > 1 << 16 || r->runs->numel >= 1 << 23);
    return is_large ? first_extreme_by_chunks(tnw_reshape(x, TNW_SHAPE(-1, r->length)), op)
                    : first_extreme(x, op, &r->one_run, &r->per_run);
}

static tnw_tensor *extreme_position(reduction r, twi_op op) {
    if (twi_failed(r.runs))
        return finish(&r, NULL);
    tnw_tensor *first = twi_row_argmax(r.runs, r.length, op == TWI_OP_MINIMUM);
    first = first ? first : position_by_ops(&r, op);
    if (!twi_has_no_values(first))
        first->range = (twi_range){0, r.length - 1, true, false};
    return finish(&r, twi_reshaped(first, &r.result));
}

tnw_tensor *tnw_argmin(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return extreme_position(begin_nonempty("argmin", x, axes, count, keepdims), TWI_OP_MINIMUM);
}

tnw_tensor *tnw_argmax(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return extreme_position(begin_nonempty("argmax", x, axes, count, keepdims), TWI_OP_MAXIMUM);
}

static tnw_tensor *normalised(const char *name, tnw_tensor *x, int axis, bool logarithm) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    if (x->numel == 0)
        return tnw_cast(x, twi_float_dtype(x));
    tnw_scope scope = twi_enter(x);
    tnw_tensor *wide = tnw_cast(x, TNW_F32);
    /* A watched tensor's gradient would work the peak and the sum out again. */
    tnw_tensor *known = axis == x->shape.rank - 1 && !twi_is_watched(x) ? twi_softmax_sum(x) : NULL;
    tnw_tensor *peak = known ? tnw_slice(known, axis, 0, 1, 1)
                             : tnw_max(tnw_stop_gradient(wide), TNW_AXES(axis), true);
    tnw_tensor *shifted = tnw_sub(wide, peak), *weights = tnw_exp(shifted);
    tnw_tensor *sum =
        known ? tnw_slice(known, axis, 1, 2, 1) : tnw_sum(weights, TNW_AXES(axis), true);
    tnw_tensor *t =
        logarithm ? tnw_sub(shifted, tnw_log(sum)) : tnw_mul(weights, tnw_reciprocal(sum));
    return tnw_scope_return(scope, tnw_cast(t, twi_float_dtype(x)));
}

tnw_tensor *tnw_softmax(tnw_tensor *x, int axis) { return normalised("softmax", x, axis, false); }

tnw_tensor *tnw_log_softmax(tnw_tensor *x, int axis) {
    return normalised("log_softmax", x, axis, true);
}
