/* Pooling over regions of interest. Each region is cut into bins, which gather their taps from the
 * image. All bins get as many taps as the widest needs, and leave out the rest. */
#include "onnx/ops/nn/inputs.h"
#include "runtime/front_end.h"

#include <math.h>

enum { MOST_BINS = 1 << 12, MOST_TAPS = 1 << 12 }; /* along one axis */

/* Each is [regions, bins, taps], or broadcasts to that. */
typedef struct taps {
    tnw_tensor *place;   /* whole numbers in f32 */
    tnw_tensor *weight;  /* or NULL for 1 */
    tnw_tensor *counted; /* bool */
} taps;

/* Pairs are height and width. */
typedef struct regions {
    onnx_call *c;
    onnx_shape image;
    int64_t count, bins[2];
    tnw_tensor *samples; /* which of the batch each region lies in */
    tnw_tensor *corners; /* [regions, 4], in the image's scale: x1, y1, x2, y2 */
} regions;

static bool read_regions(onnx_call *c, regions *r, int columns) {
    const onnx_shape *rois = &onnx_in(c, 1)->shape;
    r->c = c;
    r->image = onnx_in(c, 0)->shape;
    r->count = rois->size[0];
    if (r->image.rank != 4 || rois->rank != 2 || rois->size[1] != columns)
        onnx_fail(c, "it needs [batch, channels, height, width] and [regions, %d], not %s and %s",
                  columns, ONNX_SHOW(&r->image), ONNX_SHOW(rois));
    for (int d = 0; d < 2; d++) {
        if (r->bins[d] < 1 || r->bins[d] > MOST_BINS)
            onnx_fail(c, "the result's height and width must be from 1 to %d", MOST_BINS);
        if (r->image.size[2 + d] < 1 || r->image.size[2 + d] > 1 << 24)
            onnx_fail(c, "the image's height and width must be from 1 to 2^24");
    }
    r->corners = tnw_mul(tnw_slice(onnx_f32(onnx_float_input(c, 1)), 1, -4, TNW_NONE, 1),
                         onnx_scalar(c, onnx_real(c, "spatial_scale", 1)));
    return onnx_ok(c, r->corners);
}

/* [regions, 1, 1] */
static tnw_tensor *edge(const regions *r, int d, bool last) {
    int column = 1 - d + 2 * last;
    return tnw_expand_dims(tnw_slice(r->corners, 1, column, column + 1, 1), -1);
}

/* [bins, 1] */
static tnw_tensor *bin_numbers(const regions *r, int d) {
    return tnw_expand_dims(onnx_f32(onnx_iota(r->c, r->bins[d])), -1);
}

/* The largest of each of two counts, and at least 1. False if it failed, or must wait. */
static bool fetch_most(const regions *r, tnw_tensor *const counts[2], int64_t most[2]) {
    tnw_tensor *tops[2];
    for (int d = 0; d < 2; d++)
        tops[d] = tnw_max(tnw_cast(counts[d], TNW_I32), TNW_ALL_AXES, false);
    const onnx_value *fetched = onnx_fetch(r->c, tnw_stack(tops, 2, 0));
    if (!fetched || !onnx_ok(r->c, NULL))
        return false;
    for (int d = 0; d < 2; d++)
        most[d] = twi_max(onnx_integer_at(fetched, d), 1);
    if (most[0] > MOST_TAPS || most[1] > MOST_TAPS)
        onnx_unsupported(r->c, "a region has bins of over %d elements a side", MOST_TAPS);
    return onnx_ok(r->c, NULL);
}

/* From [regions, bins, taps] to [regions, bins, bins, taps, taps]. */
static tnw_tensor *spread(tnw_tensor *t, int d) {
    int64_t bins = tnw_dim(t, 1), count = tnw_dim(t, 2);
    return tnw_reshape(
        t, TNW_SHAPE(tnw_dim(t, 0), d ? 1 : bins, d ? bins : 1, d ? 1 : count, d ? count : 1));
}

/* The weighted taps as [channels, regions, bins, bins, taps, taps], with `fill` for the rest. */
static tnw_tensor *gathered(const regions *r, const taps along[2], double fill) {
    onnx_call *c = r->c;
    const int64_t *size = r->image.size;
    int64_t pixels = size[0] * size[2] * size[3];
    tnw_tensor *index =
        tnw_reshape(onnx_indices_below(c, r->samples, size[0]), TNW_SHAPE(r->count, 1, 1, 1, 1));
    for (int d = 0; d < 2; d++) {
        tnw_tensor *place = tnw_clip(tnw_cast(along[d].place, TNW_I32), onnx_integer(c, 0),
                                     onnx_integer(c, size[2 + d] - 1));
        index = tnw_add(tnw_mul(index, onnx_integer(c, size[2 + d])), spread(place, d));
    }
    tnw_tensor *planes =
        tnw_reshape(tnw_transpose(onnx_float_input(c, 0), 0, 1), TNW_SHAPE(size[1], pixels));
    tnw_tensor *values = onnx_f32(tnw_take(planes, twi_front_bounded(index, 0, pixels - 1), 1));
    if (along[0].weight)
        values = tnw_mul(values, tnw_mul(spread(along[0].weight, 0), spread(along[1].weight, 1)));
    return tnw_where(tnw_logical_and(spread(along[0].counted, 0), spread(along[1].counted, 1)),
                     values, onnx_scalar(c, fill));
}

/* A bin with no taps gives 0. */
static tnw_tensor *maxima(const regions *r, const taps along[2]) {
    tnw_tensor *any[2];
    for (int d = 0; d < 2; d++)
        any[d] = tnw_slice(spread(along[d].counted, d), 3 + d, 0, 1, 1);
    tnw_tensor *filled = tnw_any(tnw_logical_and(any[0], any[1]), TNW_AXES(-2, -1), false);
    tnw_tensor *y = twi_front_first_maximum(gathered(r, along, -INFINITY), 2);
    return tnw_transpose(tnw_where(filled, y, onnx_scalar(r->c, 0)), 0, 1);
}

static tnw_tensor *nothing(const regions *r) {
    return tnw_zeros(r->c->ctx, TNW_F32, TNW_SHAPE(0, r->image.size[1], r->bins[0], r->bins[1]));
}

/* ---- RoiAlign: a bin has a grid of points, each of which is two taps along an axis ---- */

static taps aligned_taps(const regions *r, int d, tnw_tensor *start, tnw_tensor *bin,
                         tnw_tensor *points, int64_t most) {
    onnx_call *c = r->c;
    tnw_tensor *zero = onnx_scalar(c, 0), *one = onnx_scalar(c, 1), *two = onnx_integer(c, 2);
    tnw_tensor *size = onnx_scalar(c, (double)r->image.size[2 + d]), *tap = onnx_iota(c, 2 * most);
    tnw_tensor *point = onnx_f32(tnw_floor_divide(tap, two)), *is_upper = tnw_remainder(tap, two);
    tnw_tensor *within =
        tnw_div(tnw_mul(tnw_add(point, onnx_scalar(c, 0.5)), bin), tnw_maximum(points, one));
    tnw_tensor *position = tnw_add(tnw_add(start, tnw_mul(bin_numbers(r, d), bin)), within);
    tnw_tensor *outside =
        tnw_logical_or(tnw_less(position, tnw_neg(one)), tnw_greater(position, size));
    position = tnw_clip(position, zero, tnw_sub(size, one));
    tnw_tensor *lower = tnw_floor(position), *fraction = tnw_sub(position, lower);
    return (taps){tnw_add(lower, onnx_f32(is_upper)),
                  tnw_where(outside, zero, tnw_where(is_upper, fraction, tnw_sub(one, fraction))),
                  tnw_less(point, points)};
}

static bool shifts_by_half(const onnx_call *c) {
    const char *name = "coordinate_transformation_mode";
    return onnx_has_attribute(c, name) ? onnx_string_is(c, name, "half_pixel") : c->opset >= 16;
}

static tnw_tensor *roi_align(onnx_call *c) {
    regions r = {.bins = {onnx_int(c, "output_height", 1), onnx_int(c, "output_width", 1)},
                 .samples = onnx_tensor(c, 2)};
    int64_t ratio = onnx_int(c, "sampling_ratio", 0), most[] = {ratio, ratio};
    if (!read_regions(c, &r, 4))
        return NULL;
    if (ratio < 0 || ratio > MOST_TAPS)
        return onnx_fail(c, "sampling_ratio must be from 0 to %d", MOST_TAPS);
    if (tnw_rank(r.samples) != 1 || tnw_numel(r.samples) != r.count)
        return onnx_fail(c, "batch_indices needs a number for each region");
    if (!r.count)
        return nothing(&r);
    r.corners = shifts_by_half(c) ? tnw_sub(r.corners, onnx_scalar(c, 0.5)) : r.corners;
    tnw_tensor *one = onnx_scalar(c, 1), *bin[2], *points[2];
    for (int d = 0; d < 2; d++) {
        tnw_tensor *extent = tnw_sub(edge(&r, d, true), edge(&r, d, false));
        bin[d] = tnw_div(shifts_by_half(c) ? extent : tnw_maximum(extent, one),
                         onnx_scalar(c, (double)r.bins[d]));
        points[d] = ratio ? tnw_full(c->ctx, TNW_F32, TNW_SHAPE(1, 1, 1), (double)ratio)
                          : tnw_ceil(tnw_stop_gradient(bin[d]));
    }
    if (!ratio && !fetch_most(&r, points, most))
        return NULL;
    taps along[2];
    for (int d = 0; d < 2; d++)
        along[d] = aligned_taps(&r, d, edge(&r, d, false), bin[d], points[d], most[d]);
    if (onnx_string_is(c, "mode", "max"))
        return maxima(&r, along);
    tnw_tensor *sums = tnw_sum(gathered(&r, along, 0), TNW_AXES(-2, -1), false);
    return tnw_transpose(tnw_div(sums, tnw_maximum(tnw_mul(points[0], points[1]), one)), 0, 1);
}

/* ---- MaxRoiPool: a bin is the whole elements that it touches ---- */

/* Sets where each bin starts, as [regions, bins, 1], and gives its length. */
static tnw_tensor *whole_bins(const regions *r, int d, tnw_tensor **start) {
    onnx_call *c = r->c;
    tnw_tensor *zero = onnx_scalar(c, 0), *one = onnx_scalar(c, 1), *first = edge(r, d, false);
    tnw_tensor *size = onnx_scalar(c, (double)r->image.size[2 + d]), *number = bin_numbers(r, d);
    tnw_tensor *bin = tnw_div(tnw_maximum(tnw_add(tnw_sub(edge(r, d, true), first), one), one),
                              onnx_scalar(c, (double)r->bins[d]));
    *start = tnw_clip(tnw_add(tnw_floor(tnw_mul(number, bin)), first), zero, size);
    tnw_tensor *end = tnw_add(tnw_ceil(tnw_mul(tnw_add(number, one), bin)), first);
    return tnw_sub(tnw_clip(end, zero, size), *start);
}

static tnw_tensor *max_roi_pool(onnx_call *c) {
    onnx_ints bins = onnx_int_list(c, "pooled_shape", -1);
    if (bins.count != 2)
        return onnx_fail(c, "pooled_shape needs 2 numbers, not %lld", (long long)bins.count);
    regions r = {.bins = {bins.items[0], bins.items[1]}};
    if (!read_regions(c, &r, 5))
        return NULL;
    if (!r.count)
        return nothing(&r);
    r.samples = tnw_cast(tnw_slice(onnx_tensor(c, 1), 1, 0, 1, 1), TNW_I32);
    tnw_tensor *corners = tnw_stop_gradient(r.corners), *start[2], *length[2];
    r.corners = tnw_trunc(tnw_add(corners, tnw_copysign(onnx_scalar(c, 0.5), corners)));
    for (int d = 0; d < 2; d++)
        length[d] = whole_bins(&r, d, &start[d]);
    int64_t most[2];
    if (!fetch_most(&r, length, most))
        return NULL;
    taps along[2];
    for (int d = 0; d < 2; d++) {
        tnw_tensor *tap = onnx_f32(onnx_iota(c, most[d]));
        along[d] = (taps){tnw_add(start[d], tap), NULL, tnw_less(tap, length[d])};
    }
    return maxima(&r, along);
}

const onnx_op onnx_regions_ops[] = {
    {"RoiAlign", 10, roi_align, 3, 3, 1,
     "coordinate_transformation_mode:s=half_pixel|output_half_pixel mode:s=avg|max "
     "output_height:i output_width:i sampling_ratio:i spatial_scale:f"},
    {"MaxRoiPool", 1, max_roi_pool, 2, 2, 1, "pooled_shape:I! spatial_scale:f"},
    {0},
};
