/* Pad and CenterCropPad. Negative widths crop, and what is left is then padded. */
#include "onnx/ops/nn/inputs.h"
#include "runtime/front_end.h"

static const int64_t widest = INT32_MAX;

/* A before and an after for each axis, in order. */
typedef int64_t pad_widths[TNW_MAX_RANK][2];

/* Leaves the widths that remain to be added. Crops that overlap take from the other side's. */
static tnw_tensor *cropped(onnx_call *c, tnw_tensor *x, pad_widths widths) {
    for (int axis = 0; axis < tnw_rank(x); axis++) {
        int64_t *w = widths[axis], size = tnw_dim(x, axis), result = size + w[0] + w[1];
        if (result < 0)
            return onnx_fail(c, "the pads take more than axis %d has", axis);
        x = tnw_slice(x, axis, twi_max(-w[0], 0), twi_max(size + twi_min(w[1], 0), 0), 1);
        w[0] = twi_clamp(w[0], 0, result);
        w[1] = result - w[0] - tnw_dim(x, axis);
    }
    return x;
}

static tnw_tensor *with_number(tnw_tensor *x, pad_widths widths, double number) {
    return tnw_pad(x, (const int64_t *)widths, 2 * tnw_rank(x), number);
}

static tnw_tensor *with_constant(onnx_call *c, tnw_tensor *x, pad_widths widths) {
    const onnx_value *fill = onnx_in(c, 2);
    if (!fill || fill->count == 0)
        return with_number(x, widths, onnx_real(c, "value", 0));
    if (fill->count != 1 || fill->type != c->type)
        return onnx_fail(c, "constant_value must be one number of the input's type");
    bool is_plain = fill->numbers &&
                    (onnx_is_float(fill->type) ||
                     (onnx_real_at(fill, 0) >= INT32_MIN && onnx_real_at(fill, 0) <= INT32_MAX));
    if (is_plain)
        return with_number(x, widths, onnx_real_at(fill, 0));
    tnw_tensor *inside = with_number(tnw_ones_like(x, TNW_BOOL), widths, 0);
    return tnw_where(inside, with_number(x, widths, 0), tnw_reshape(onnx_tensor(c, 2), TNW_RANK_0));
}

/* For widths that go round the axis, or are reflected, more than once. */
static tnw_tensor *repeated(onnx_call *c, tnw_tensor *x, int axis, const int64_t widths[2],
                            bool reflects) {
    int64_t size = tnw_dim(x, axis);
    tnw_tensor *period = onnx_integer(c, reflects ? twi_max(2 * size - 2, 1) : size);
    tnw_tensor *place = tnw_remainder(
        tnw_arange(c->ctx, TNW_I32, (double)-widths[0], (double)(size + widths[1]), 1), period);
    place = reflects ? tnw_minimum(place, tnw_sub(period, place)) : place;
    return tnw_take(x, twi_front_bounded(place, 0, size - 1), axis);
}

static tnw_tensor *continued(onnx_call *c, tnw_tensor *x, int axis, const int64_t widths[2],
                             tnw_pad_mode mode) {
    int64_t size = tnw_dim(x, axis), wider = twi_max(widths[0], widths[1]);
    if (!wider)
        return x;
    if (!size)
        return onnx_fail(c, "axis %d has no elements to pad with", axis);
    if (mode != TNW_PAD_MODE_REPLICATE && wider >= size)
        return repeated(c, x, axis, widths, mode == TNW_PAD_MODE_REFLECT);
    int64_t from_last[2 * TNW_MAX_RANK] = {0};
    int count = 2 * (tnw_rank(x) - axis);
    from_last[count - 2] = widths[0];
    from_last[count - 1] = widths[1];
    return tnw_pad_last_axes(x, from_last, count, mode, 0);
}

static tnw_tensor *pad(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0);
    int64_t axes[TNW_MAX_RANK];
    int count = onnx_distinct_axes(c, onnx_int_list(c, NULL, 3), tnw_rank(x), axes);
    onnx_ints pads = onnx_int_list(c, "pads", 1);
    if (pads.count != 2 * (int64_t)count)
        return onnx_fail(c, "pads needs %d numbers, not %lld", 2 * count, (long long)pads.count);
    pad_widths widths = {{0}};
    for (int i = 0; i < 2 * count; i++) {
        if (pads.items[i] < -widest || pads.items[i] > widest)
            return onnx_unsupported(c, "a pad of %lld is past 2^31", (long long)pads.items[i]);
        widths[axes[i % count]][i / count] = pads.items[i];
    }
    x = cropped(c, x, widths);
    tnw_pad_mode mode = onnx_string_is(c, "mode", "reflect") ? TNW_PAD_MODE_REFLECT
                        : onnx_string_is(c, "mode", "edge")  ? TNW_PAD_MODE_REPLICATE
                        : onnx_string_is(c, "mode", "wrap")  ? TNW_PAD_MODE_CIRCULAR
                                                             : TNW_PAD_MODE_CONSTANT;
    if (mode == TNW_PAD_MODE_CONSTANT)
        return with_constant(c, x, widths);
    for (int axis = 0; axis < tnw_rank(x); axis++)
        x = continued(c, x, axis, widths[axis], mode);
    return x;
}

static tnw_tensor *center_crop_pad(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0);
    int64_t axes[TNW_MAX_RANK];
    int count = onnx_distinct_axes(c, onnx_int_list(c, "axes", -1), tnw_rank(x), axes);
    onnx_shape wanted = onnx_shape_from(c, onnx_int_list(c, NULL, 1));
    if (wanted.rank != count)
        return onnx_fail(c, "shape needs %d numbers, not %d", count, wanted.rank);
    pad_widths widths = {{0}};
    for (int i = 0; i < count; i++) {
        int64_t added = wanted.size[i] - tnw_dim(x, (int)axes[i]);
        widths[axes[i]][0] = added / 2;
        widths[axes[i]][1] = added - added / 2;
    }
    return with_number(cropped(c, x, widths), widths, 0);
}

#define MODES "mode:s=constant|reflect|edge|wrap"

const onnx_op onnx_padding_ops[] = {
    {"Pad", 2, pad, 1, 1, 1, MODES " pads:I! value:f"},
    {"Pad", 11, pad, 2, 4, 1, MODES, ONNX_INPUT(1) | ONNX_INPUT(3), ONNX_MOVES},
    {"CenterCropPad", 18, center_crop_pad, 2, 2, 1, "axes:I", ONNX_INPUT(1), ONNX_MOVES},
    {0},
};
