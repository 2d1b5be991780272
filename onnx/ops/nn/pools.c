/* Pooling: a reduction over a view of the input's windows. */
#include "onnx/ops/nn/inputs.h"
#include "onnx/ops/nn/window.h"
#include "runtime/front_end.h"

#include <math.h>

/* The first `axes` of these are the taps of onnx_windows_of. */
static const int64_t last_axes[TNW_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8};

static bool read_pool(onnx_call *c, onnx_window *w) {
    return onnx_read_window(c, w, onnx_in(c, 0)->shape, onnx_int_list(c, "kernel_shape", -1));
}

static tnw_tensor *window_sums(tnw_tensor *x, const onnx_window *w) {
    return tnw_sum_as(onnx_windows_of(x, w, 0), TNW_F32, last_axes, w->axes, false);
}

/* [1, 1, from...] */
static onnx_shape plane_of(const onnx_window *w) {
    onnx_shape shape = {2 + w->axes, {1, 1}};
    for (int d = 0; d < w->axes; d++)
        shape.size[2 + d] = w->along[d].from;
    return shape;
}

/* What ceil_mode adds past the padding is never counted. */
static tnw_tensor *counted_taps(onnx_call *c, onnx_window w) {
    bool counts_padding = onnx_int(c, "count_include_pad", 0), all_count = true;
    double taps = 1;
    for (int d = 0; d < w.axes; d++) {
        onnx_window_axis *a = &w.along[d];
        if (counts_padding) {
            a->from += a->before + a->after;
            a->before = 0;
        }
        all_count &= !a->before && (a->to - 1) * a->stride + onnx_window_span(a) <= a->from;
        taps *= (double)a->taps;
    }
    if (all_count)
        return onnx_scalar(c, taps);
    onnx_shape plane = plane_of(&w);
    tnw_tensor *counts = window_sums(tnw_ones(c->ctx, TNW_F32, plane.size, plane.rank), &w);
    return tnw_maximum(counts, onnx_scalar(c, 1));
}

tnw_tensor *onnx_average_pool(onnx_call *c, tnw_tensor *x) {
    onnx_window w;
    if (!onnx_read_window(c, &w, onnx_shape_of(x), onnx_int_list(c, "kernel_shape", -1)) ||
        !onnx_count_windows(c, &w))
        return NULL;
    return tnw_div(window_sums(x, &w), counted_taps(c, w));
}

static tnw_tensor *average_pool(onnx_call *c) {
    return onnx_average_pool(c, onnx_float_input(c, 0));
}

static tnw_tensor *lp_norm(onnx_call *c, tnw_tensor *x, int axes, bool keepdims) {
    int64_t p = onnx_int(c, "p", 2);
    if (p < 1)
        return onnx_fail(c, "p must be 1 or more, not %lld", (long long)p);
    return tnw_vector_norm(x, (double)p, last_axes, axes, keepdims);
}

static tnw_tensor *lp_pool(onnx_call *c) {
    onnx_window w;
    if (!read_pool(c, &w) || !onnx_count_windows(c, &w))
        return NULL;
    return lp_norm(c, onnx_windows_of(onnx_float_input(c, 0), &w, 0), w.axes, false);
}

/* Turns row-major places in a plane into column-major ones. */
static tnw_tensor *column_major(onnx_call *c, tnw_tensor *place, const onnx_window *w) {
    tnw_tensor *turned = onnx_integer(c, 0);
    for (int d = w->axes - 1; d >= 0; d--) {
        tnw_tensor *size = onnx_integer(c, w->along[d].from);
        turned = tnw_add(tnw_mul(turned, size), tnw_remainder(place, size));
        place = tnw_floor_divide(place, size);
    }
    return turned;
}

/* Where in the whole input each window first has its maximum; -1 if it is all padding. */
static tnw_tensor *places_of(onnx_call *c, tnw_tensor *windows, tnw_tensor *maxima,
                             const onnx_window *w) {
    if (onnx_in(c, 0)->count >= INT32_MAX)
        return onnx_unsupported(c, "Indices needs an input of fewer than 2^31 elements");
    onnx_shape plane = plane_of(w), planes = {plane.rank, {w->batch, w->channels, 1, 1, 1}};
    for (int d = 0; d < w->axes; d++)
        maxima = tnw_expand_dims(maxima, -1);
    tnw_tensor *nowhere = onnx_integer(c, INT32_MAX);
    tnw_tensor *places = onnx_reshape(onnx_iota(c, onnx_count(&plane)), &plane);
    tnw_tensor *wins = tnw_logical_or(tnw_equal(windows, maxima), tnw_isnan(windows));
    tnw_tensor *first = tnw_min(tnw_where(wins, onnx_windows_of(places, w, INT32_MAX), nowhere),
                                last_axes, w->axes, false);
    tnw_tensor *start = tnw_mul(onnx_reshape(onnx_iota(c, onnx_count(&planes)), &planes),
                                onnx_integer(c, onnx_count(&plane)));
    tnw_tensor *place = onnx_int(c, "storage_order", 0) ? column_major(c, first, w) : first;
    return tnw_where(tnw_equal(first, nowhere), onnx_integer(c, -1), tnw_add(start, place));
}

static tnw_tensor *max_pool(onnx_call *c) {
    onnx_window w;
    if (!read_pool(c, &w) || !onnx_count_windows(c, &w))
        return NULL;
    bool is_bytes = c->type == ONNX_INT8 || c->type == ONNX_UINT8;
    tnw_tensor *windows =
        is_bytes ? onnx_windows_of(onnx_tensor(c, 0), &w, (double)onnx_type_of(c->type)->low)
                 : onnx_windows_of(onnx_float_input(c, 0), &w, -INFINITY);
    tnw_tensor *maxima = twi_front_first_maximum(windows, w.axes);
    if (onnx_wants(c, 1))
        onnx_set(c, 1, ONNX_INT64, places_of(c, windows, maxima, &w));
    return maxima;
}

static tnw_tensor *max_unpool(onnx_call *c) {
    onnx_window w;
    if (!read_pool(c, &w))
        return NULL;
    if (!onnx_same_shape(&onnx_in(c, 0)->shape, &onnx_in(c, 1)->shape))
        return onnx_fail(c, "the indices must have the input's shape");
    for (int d = 0; d < w.axes; d++) {
        onnx_window_axis *a = &w.along[d];
        a->to = (a->from - 1) * a->stride + a->taps - a->before - a->after;
    }
    onnx_shape shape = onnx_window_result(&w, w.channels);
    if (onnx_has(c, 2)) {
        /* ONNX's node cases number the places of the inferred shape; ONNX Runtime, of this one. */
        onnx_shape stated = onnx_shape_from(c, onnx_int_list(c, NULL, 2));
        if (!onnx_same_shape(&stated, &shape))
            return onnx_unsupported(c,
                                    "an output_shape of %s, not %s, leaves the indices ambiguous",
                                    ONNX_SHOW(&stated), ONNX_SHOW(&shape));
    }
    int64_t count = onnx_count(&shape);
    if (count < 0)
        return onnx_fail(c, "the result would have shape %s", ONNX_SHOW(&shape));
    tnw_tensor *values = tnw_reshape(onnx_float_input(c, 0), TNW_SHAPE(-1));
    tnw_tensor *places =
        onnx_indices_below(c, tnw_reshape(onnx_tensor(c, 1), TNW_SHAPE(-1)), count);
    tnw_tensor *zeros = tnw_zeros(c->ctx, onnx_type_of(c->type)->dtype, TNW_SHAPE(count));
    return onnx_reshape(tnw_scatter(zeros, places, values, 0), &shape);
}

/* ---- Over all the axes after the channels ---- */

static int spatial_axes(onnx_call *c) {
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    if (shape->rank < 2)
        onnx_fail(c, "the input %s needs a batch and a channel axis", ONNX_SHOW(shape));
    return (int)twi_max(shape->rank - 2, 0);
}

static tnw_tensor *global_average_pool(onnx_call *c) {
    return tnw_mean(onnx_float_input(c, 0), last_axes, spatial_axes(c), true);
}

static tnw_tensor *global_max_pool(onnx_call *c) {
    return tnw_max(onnx_float_input(c, 0), last_axes, spatial_axes(c), true);
}

static tnw_tensor *global_lp_pool(onnx_call *c) {
    return lp_norm(c, onnx_float_input(c, 0), spatial_axes(c), true);
}

#define POOL_ATTRIBUTES ONNX_WINDOW_ATTRIBUTES " kernel_shape:I! ceil_mode:i"

const onnx_op onnx_pools_ops[] = {
    {"AveragePool", 1, average_pool, 1, 1, 1, POOL_ATTRIBUTES " count_include_pad:i"},
    {"LpPool", 2, lp_pool, 1, 1, 1, POOL_ATTRIBUTES " p:i"},
    {"MaxPool", 1, max_pool, 1, 1, 2, POOL_ATTRIBUTES " storage_order:i=0|1"},
    {"MaxUnpool", 9, max_unpool, 2, 3, 1, "kernel_shape:I! pads:I strides:I", ONNX_INPUT(2)},
    {"GlobalAveragePool", 1, global_average_pool, 1, 1, 1, ""},
    {"GlobalLpPool", 2, global_lp_pool, 1, 1, 1, "p:i"},
    {"GlobalMaxPool", 1, global_max_pool, 1, 1, 1, ""},
    {0},
};
