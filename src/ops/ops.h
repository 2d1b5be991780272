/* The builders that ops are made from.
 *
 * Each passes an error tensor on, and takes its other arguments as already checked. They leave
 * their intermediate results to the open scope, so a public op opens one with twi_enter, and ends
 * with tnw_scope_return. */
#ifndef TWI_OPS_OPS_H
#define TWI_OPS_OPS_H

#include "graph/graph.h"

#include <tenweft/tenweft.h>

static inline tnw_scope twi_enter(const tnw_tensor *t) {
    return tnw_scope_begin(twi_context_of(t));
}

/* The dtype of what is computed from `x` alone: f32 for a block format. */
static inline tnw_dtype twi_value_dtype(const tnw_tensor *x) {
    return twi_is_quantized(x->dtype) ? TNW_F32 : x->dtype;
}

/* The same, with integers and bool as f32. */
static inline tnw_dtype twi_float_dtype(const tnw_tensor *x) {
    return twi_is_half(x->dtype) ? x->dtype : TNW_F32;
}

/* The dtype of a sum or a product of its elements. */
static inline tnw_dtype twi_total_dtype(const tnw_tensor *x) {
    return x->dtype == TNW_BOOL ? TNW_I32 : x->dtype == TNW_U8 ? TNW_U32 : twi_value_dtype(x);
}

/* Makes a negative axis count from the front. NULL if it is in range, else an error tensor. */
tnw_tensor *twi_bad_axis(const char *name, const tnw_tensor *x, int *axis, int rank);

#define TWI_REQUIRE_AXIS(name, x, axis, rank)                                                      \
    do {                                                                                           \
        tnw_tensor *bad_axis = twi_bad_axis(name, x, &(axis), rank);                               \
        if (bad_axis)                                                                              \
            return bad_axis;                                                                       \
    } while (0)

/* ---- creation.c ---- */

tnw_tensor *twi_const(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape, double value);

/* A weak number in the context of `like`. */
tnw_tensor *twi_number(tnw_tensor *like, double value);
tnw_tensor *twi_integer(tnw_tensor *like, int64_t value);

/* 0, 1, 2, ... as i32, row-major. */
tnw_tensor *twi_iota(tnw_context *ctx, const twi_shape *shape);

/* The values of an integer dtype, or of bool. */
twi_range twi_range_of(tnw_dtype dtype);

/* What is known of the values of an integer or bool tensor, if only from its dtype. */
twi_range twi_bounds(const tnw_tensor *x);

/* `x` as kernels hold values of `dtype`, with no rounding to a half type. A u32 that does not fit
 * i32 is an error. */
tnw_tensor *twi_coerce(tnw_tensor *x, tnw_dtype dtype);

/* A node that one kernel of the family computes. */
tnw_tensor *twi_kernel_node(twi_family_id family, twi_attributes attributes, tnw_dtype dtype,
                            const twi_shape *shape, tnw_tensor *const *inputs, int count);

/* Whether such a kernel, on the device of `like`, could bind a tensor of `count` elements. */
static inline bool twi_binds_whole(const tnw_tensor *like, tnw_dtype dtype, int64_t count) {
    const twi_graph *graph = like->graph;
    return !graph->failure->code && count > 0 && count <= INT32_MAX &&
           (uint64_t)twi_device_bytes(dtype, count) <= graph->device->max_binding_bytes / 256 * 256;
}

/* ---- elementwise.c ---- */

/* The bits of a float as u32, or the f32 with the bits of a u32. */
tnw_tensor *twi_bits(tnw_tensor *x);

/* The dtype in which these combine; weak numbers give way. */
tnw_dtype twi_common_dtype(tnw_tensor *const *tensors, int count);
tnw_tensor *twi_times(tnw_tensor *x, double factor);

/* ---- guards.c: errors that show when a result is read ---- */

/* `x` as `dtype`, in a new node that reports `fault` if any element of `wrong` is true. */
tnw_tensor *twi_guarded(tnw_tensor *x, tnw_dtype dtype, tnw_tensor *wrong, uint32_t fault);

/* Whether every sum of up to `count` integers from `low` to `high` fits the dtype. */
bool twi_sum_fits(double low, double high, int64_t count, tnw_dtype dtype);

/* Whether the sum or the product of `count` elements of `x` might not fit twi_total_dtype. */
bool twi_may_wrap(const tnw_tensor *x, twi_op op, int64_t count);

/* An integer total, which is an error where it has wrapped: `estimate` is the same total in f32. */
tnw_tensor *twi_unwrapped(tnw_tensor *total, tnw_tensor *estimate);

/* ---- unless.c ---- */

/* `value`, or `old` if the guard fires, in a new node that does not carry that guard. Both have one
 * shape and dtype. A write to a part of `old` can still be made in place. */
tnw_tensor *twi_unless(tnw_tensor *guard, tnw_tensor *value, tnw_tensor *old);

/* ---- history.c ---- */

/* `value`, which until it is evaluated keeps `old` as its hidden input. */
tnw_tensor *twi_remembering(tnw_tensor *value, tnw_tensor *old);

/* `copy`, whose gradient goes by `backward` to `original`, a watched tensor of another context. */
tnw_tensor *twi_copy_of(tnw_tensor *copy, tnw_tensor *original, tnw_backward backward);

/* ---- scaled.c: products whose partial results may lie outside f32's range ---- */

/* Stands for mantissa * 2^exponent, in f32 and i32. */
typedef struct twi_scaled {
    tnw_tensor *mantissa, *exponent;
} twi_scaled;

/* The same numbers with mantissas from 1 to 2, or 0, infinite or NaN. NULL is an exponent of 0. */
twi_scaled twi_rescaled(tnw_tensor *mantissa, tnw_tensor *exponent);
tnw_tensor *twi_unscaled(twi_scaled x);

/* twi_reduce_runs for a product in f32. */
tnw_tensor *twi_float_product(tnw_tensor *x, const twi_shape *shape);

/* ---- views.c ---- */

tnw_tensor *twi_viewed(tnw_tensor *x, const twi_shape *shape, const twi_view *view);
tnw_tensor *twi_reshaped(tnw_tensor *x, const twi_shape *shape);
tnw_tensor *twi_broadcast(tnw_tensor *x, const twi_shape *shape);

/* The view that broadcasts a tensor of shape `from` to `to`; false if there is none. */
bool twi_broadcast_view(const twi_shape *from, const twi_shape *to, twi_view *view);

/* Narrows a shape and a view along one axis, as tnw_slice does. The step is not 0. */
void twi_slice_axis(twi_shape *shape, twi_view *view, int axis, const int64_t bounds[3]);

/* ---- pad.c ---- */

/* A tensor of `shape` in which `x` starts at position `before`, which may be negative, with `fill`
 * wherever `x` does not reach. */
tnw_tensor *twi_padded(tnw_tensor *x, const twi_shape *shape, const int64_t *before, double fill);

/* ---- indexing.c ---- */

/* `base` with `values` put or added through `view`. `index` is NULL, or has the values' shape. */
tnw_tensor *twi_scatter(tnw_tensor *base, tnw_tensor *values, tnw_tensor *index,
                        const twi_view *view, bool adds);

/* The same values, written out by a kernel of their own. */
tnw_tensor *twi_stored(tnw_tensor *x);

/* Whether a pass over the whole would cost far more than one over the piece. */
static inline bool twi_is_small_piece(const tnw_tensor *piece, const tnw_tensor *whole) {
    return piece->numel <= whole->numel / 8;
}

/* Values to be assigned to a part of `x` of that shape: cast and broadcast. */
tnw_tensor *twi_assignable(const tnw_tensor *x, tnw_tensor *values, const twi_shape *shape);

/* `x` with positions of an axis replaced by `rows`, from the one that the tensor `start` holds. */
tnw_tensor *twi_set_rows(tnw_tensor *x, int axis, tnw_tensor *start, tnw_tensor *rows);

/* The indices; or an error, now or through a guard, unless all are from `low` to `high`. */
tnw_tensor *twi_within(const char *name, tnw_tensor *indices, int64_t low, int64_t high);

/* The same for input `place` of a program, which declared that range. */
tnw_tensor *twi_within_declared(int place, tnw_tensor *input, int64_t low, int64_t high);

/* Indices into an axis of that size, checked, as i32 that count from the front. Kernels clamp them,
 * so that a wrong one does no harm before its guard is read. */
tnw_tensor *twi_checked_indices(const char *name, tnw_tensor *indices, int64_t size);

/* Reads `x` through `view`; `index` has the result's shape, and is in range. */
tnw_tensor *twi_gather(tnw_tensor *x, tnw_tensor *index, const twi_view *view);

/* ---- reduce.c ---- */

/* Sets a bit of `mask` for each of the axes. NULL if they suit `x`, else an error tensor. */
tnw_tensor *twi_read_axes(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                          unsigned *mask);

/* Folds runs of consecutive elements of `x`, as many as `shape` has elements. */
tnw_tensor *twi_reduce_runs(tnw_tensor *x, twi_op op, tnw_dtype dtype, const twi_shape *shape);

/* The first element of each slice of `x` along the axes in `mask`, as a constant in f32. Taking it
 * from the rest before they are summed keeps a large mean from swamping their spread. */
tnw_tensor *twi_pivot(tnw_tensor *x, unsigned mask);

/* ---- kernels/summary: each gives NULL where ordinary ops do better ---- */

/* The mean is the sum of the first two; see twi_pivot. The last is 1 / sqrt(variance + eps). */
typedef enum twi_moment {
    TWI_MOMENT_PIVOT,
    TWI_MOMENT_REST_OF_MEAN,
    TWI_MOMENT_VARIANCE,
    TWI_MOMENT_INVERSE_DEVIATION,
    TWI_MOMENT_COUNT
} twi_moment;

/* Those, in f32, for each of `rows` equal runs of `x`. */
tnw_tensor *twi_row_moments(tnw_tensor *x, int64_t rows, double eps);

/* For each run of `length` elements, the first position of its extreme or of a NaN. */
tnw_tensor *twi_row_argmax(tnw_tensor *x, int64_t length, bool finds_least);

/* In place of the last axis, two f32: its greatest element, and the sum of exp(x - that). */
tnw_tensor *twi_softmax_sum(tnw_tensor *x);

/* ---- matmul.c ---- */

/* An operand of a product that `bias`, which may be NULL, is added to. A half becomes f32, so that
 * the sum is rounded only once, by twi_biased. */
static inline tnw_tensor *twi_before_bias(tnw_tensor *x, const tnw_tensor *bias) {
    return bias && twi_is_half(x->dtype) ? tnw_cast(x, TNW_F32) : x;
}

/* The product of `x` and `weight` plus `bias`, in the dtype of all three. */
tnw_tensor *twi_biased(tnw_tensor *product, tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias);

/* The elements of `a` and `b` run as [batch, m, k] and [batch, k, n], whatever their shapes. */
tnw_tensor *twi_matmul_runs(tnw_tensor *a, tnw_tensor *b, int64_t m, int64_t n, int64_t k,
                            const twi_shape *shape);

#endif
