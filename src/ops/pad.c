/* Padding with a constant. It is not stored: the kernels that use it mask their loads instead. */
#include "ops/ops.h"

#include <string.h>

static tnw_tensor *cropped(tnw_tensor *x, const twi_shape *shape, const int64_t *before) {
    twi_view view = twi_dense_view(&x->shape);
    for (int axis = 0; axis < shape->rank; axis++)
        view.offset -= before[axis] * view.stride[axis];
    return twi_shape_equal(shape, &x->shape) ? twi_result(x) : twi_viewed(x, shape, &view);
}

static tnw_tensor *masked(tnw_tensor *x, const twi_shape *shape, const int64_t *before,
                          double fill) {
    tnw_context *ctx = twi_context_of(x);
    tnw_tensor *inputs[] = {x, twi_const(ctx, twi_value_dtype(x), &(twi_shape){0}, fill)};
    tnw_tensor *t = twi_node(ctx, TWI_NODE_PAD, twi_value_dtype(x), shape, inputs, 2);
    if (!twi_has_no_values(t))
        memcpy(t->before, before, (size_t)shape->rank * sizeof *before);
    return t;
}

/* For what a mask cannot do: the part of `x` that shows is written into a tensor of the fill. */
static tnw_tensor *scattered(tnw_tensor *x, const twi_shape *shape, const int64_t *before,
                             double fill) {
    tnw_tensor *border = twi_const(twi_context_of(x), twi_value_dtype(x), shape, fill);
    if (twi_failed(border))
        return border;
    twi_view place = twi_dense_view(shape);
    twi_shape part = *shape;
    int64_t skipped[TNW_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t first = twi_max(before[axis], 0);
        int64_t end = twi_min(before[axis] + x->shape.size[axis], shape->size[axis]);
        if (end <= first)
            return border;
        part.size[axis] = end - first;
        skipped[axis] = twi_min(before[axis], 0);
        place.offset += first * place.stride[axis];
    }
    return twi_scatter(border, cropped(x, &part, skipped), NULL, &place, false);
}

tnw_tensor *twi_padded(tnw_tensor *x, const twi_shape *shape, const int64_t *before, double fill) {
    if (twi_failed(x))
        return x;
    int padded_axes = 0;
    bool can_mask = x->numel > 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = x->shape.size[axis];
        if (before[axis] <= 0 && before[axis] + size >= shape->size[axis])
            continue;
        padded_axes++;
        can_mask &= shape->size[axis] + size + twi_abs(before[axis]) <= INT32_MAX;
    }
    if (!padded_axes)
        return cropped(x, shape, before);
    return (can_mask && padded_axes <= TWI_MAX_PADDED_AXES ? masked : scattered)(x, shape, before,
                                                                                 fill);
}

tnw_tensor *tnw_pad(tnw_tensor *x, const int64_t *widths, int count, double value) {
    TWI_REQUIRE("pad", x);
    tnw_context *ctx = twi_context_of(x);
    twi_shape shape = x->shape;
    int64_t before[TNW_MAX_RANK] = {0};
    if (count != 2 * shape.rank || (count && !widths))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "pad: shape %s takes %d widths, not %d",
                          TWI_SHOW(&shape), 2 * shape.rank, widths ? count : 0);
    for (int i = 0; i < count; i++) {
        if (widths[i] < 0 || widths[i] > TWI_MAX_ELEMENTS)
            return twi_refuse(ctx, TNW_ERROR_VALUE, "pad: the width %lld is negative or too large",
                              (long long)widths[i]);
        shape.size[i / 2] += widths[i];
        before[i / 2] = widths[i / 2 * 2];
    }
    tnw_scope scope = tnw_scope_begin(ctx);
    return tnw_scope_return(scope, twi_padded(x, &shape, before, value));
}
