/* Padding as PyTorch has it: from the last axis back, with negative widths, and from the edges. */
#include "ops/ops.h"

static const char *const mode_names[] = {"constant", "reflect", "replicate", "circular"};

/* The `width` elements that lie before `x` along the axis, or after it. */
static tnw_tensor *border(tnw_tensor *x, int axis, int64_t width, bool after, tnw_pad_mode mode) {
    twi_shape shape = x->shape;
    twi_view view = twi_dense_view(&shape);
    int64_t size = shape.size[axis];
    int64_t first = mode == TNW_PAD_MODE_REFLECT     ? (after ? size - 2 : width)
                    : mode == TNW_PAD_MODE_REPLICATE ? (after ? size - 1 : 0)
                                                     : (after ? 0 : size - width);
    shape.size[axis] = width;
    view.offset = first * view.stride[axis];
    view.stride[axis] *= mode == TNW_PAD_MODE_REFLECT ? -1 : mode == TNW_PAD_MODE_CIRCULAR;
    return twi_viewed(x, &shape, &view);
}

static tnw_tensor *cropped(tnw_tensor *x, int axis, const int64_t widths[2]) {
    return tnw_slice(x, axis, twi_max(-widths[0], 0), widths[1] < 0 ? widths[1] : TNW_NONE, 1);
}

/* A circle is cropped before it is continued. The other modes crop last. */
static tnw_tensor *continued(tnw_tensor *x, int axis, const int64_t widths[2], tnw_pad_mode mode) {
    if (mode == TNW_PAD_MODE_CIRCULAR)
        x = cropped(x, axis, widths);
    if (!twi_failed(x) && (widths[0] > 0 || widths[1] > 0)) {
        tnw_tensor *parts[] = {border(x, axis, twi_max(widths[0], 0), false, mode), x,
                               border(x, axis, twi_max(widths[1], 0), true, mode)};
        x = tnw_concat(parts, 3, axis);
    }
    return mode == TNW_PAD_MODE_CIRCULAR ? x : cropped(x, axis, widths);
}

/* What is wrong with the widths for an axis of that size, or NULL. */
static const char *widths_fault(int64_t size, const int64_t widths[2], tnw_pad_mode mode) {
    int64_t widest = twi_max(widths[0], widths[1]);
    if (widest > TWI_MAX_ELEMENTS || twi_min(widths[0], widths[1]) < -TWI_MAX_ELEMENTS)
        return "a width is too large";
    int64_t kept = size + twi_min(widths[0], 0) + twi_min(widths[1], 0);
    bool crops_first = mode == TNW_PAD_MODE_CONSTANT || mode == TNW_PAD_MODE_CIRCULAR;
    if ((crops_first ? kept : size + widths[0] + widths[1]) < 0)
        return "the negative widths take more than the axis has";
    if (widest <= 0 || mode == TNW_PAD_MODE_CONSTANT)
        return NULL;
    if (mode == TNW_PAD_MODE_REFLECT && widest >= size)
        return "the widths must be less than the axis's size";
    if (mode == TNW_PAD_MODE_CIRCULAR && widest > kept)
        return "the widths must not pass the axis's size";
    return size ? NULL : "an empty axis has no edge";
}

tnw_tensor *tnw_pad_last_axes(tnw_tensor *x, const int64_t *widths, int count, tnw_pad_mode mode,
                              double value) {
    TWI_REQUIRE("pad", x);
    tnw_context *ctx = twi_context_of(x);
    twi_shape shape = x->shape;
    if ((unsigned)mode >= TWI_COUNT(mode_names))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "pad: %d is not a mode", (int)mode);
    if (count < 0 || count % 2 || count > 2 * shape.rank || (count && !widths))
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "pad: %s needs two widths for each of at most %d axes", TWI_SHOW(&shape),
                          shape.rank);
    if (mode != TNW_PAD_MODE_CONSTANT && value != 0)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "pad: mode %s takes no value", mode_names[mode]);
    int64_t before[TNW_MAX_RANK] = {0};
    for (int i = 0, axis = shape.rank - 1; i < count; i += 2, axis--) {
        const char *fault = widths_fault(shape.size[axis], widths + i, mode);
        if (fault)
            return twi_refuse(ctx, TNW_ERROR_VALUE,
                              "pad: axis %d of %s by %lld and %lld, mode %s: %s", axis,
                              TWI_SHOW(&x->shape), (long long)widths[i], (long long)widths[i + 1],
                              mode_names[mode], fault);
        before[axis] = widths[i];
        shape.size[axis] += widths[i] + widths[i + 1];
    }
    tnw_scope scope = twi_enter(x);
    if (mode == TNW_PAD_MODE_CONSTANT)
        return tnw_scope_return(scope, twi_padded(x, &shape, before, value));
    for (int i = 0; i < count; i += 2)
        x = continued(x, shape.rank - 1 - i / 2, widths + i, mode);
    return tnw_scope_return(scope, x);
}
