/* Ops that read a shape, or only view their input. */
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

static tnw_tensor *identity(onnx_call *c) { return onnx_set_value(c, 0, onnx_in(c, 0)); }

static int64_t clamped(int64_t bound, int64_t size, int64_t low, int64_t high) {
    return twi_clamp(bound < 0 ? bound + size : bound, low, high);
}

static tnw_tensor *shape(onnx_call *c) {
    const onnx_shape *of = &onnx_in(c, 0)->shape;
    int64_t start = clamped(onnx_int(c, "start", 0), of->rank, 0, of->rank);
    int64_t end = clamped(onnx_int(c, "end", of->rank), of->rank, start, of->rank);
    onnx_value *y = onnx_host_value(c, ONNX_INT64, &(onnx_shape){1, {end - start}});
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i].integer = of->size[start + i];
    return onnx_set_value(c, 0, y);
}

static tnw_tensor *size(onnx_call *c) {
    return onnx_set_value(c, 0, onnx_whole_number(c, ONNX_INT64, onnx_in(c, 0)->count));
}

static tnw_tensor *give_shape(onnx_call *c, const onnx_shape *shape) {
    return onnx_set_value(c, 0, onnx_reshaped(c, onnx_in(c, 0), shape));
}

/* The elements in the axes that are not copied. With a copied 0, the total alone would not tell. */
static int64_t infer_size(const onnx_shape *from, onnx_shape to, unsigned copied) {
    onnx_shape rest = *from;
    for (int axis = 0; axis < to.rank; axis++)
        if (copied >> axis & 1)
            rest.size[axis] = to.size[axis] = 1;
    return onnx_count(&to) > 0 ? onnx_count(&rest) / onnx_count(&to) : -1;
}

static tnw_tensor *reshape(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0);
    onnx_ints sizes = onnx_int_list(c, NULL, 1);
    if (sizes.count > TNW_MAX_RANK)
        return onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK);
    onnx_shape to = {(int)sizes.count}, asked = to;
    unsigned copied = 0;
    int inferred = -1;
    for (int axis = 0; axis < to.rank; axis++) {
        asked.size[axis] = to.size[axis] = sizes.items[axis];
        if (!to.size[axis] && !onnx_int(c, "allowzero", 0)) {
            to.size[axis] = axis < x->shape.rank ? x->shape.size[axis] : -2;
            copied |= (unsigned)(axis < x->shape.rank) << axis;
        } else if (to.size[axis] == -1 && inferred < 0) {
            to.size[inferred = axis] = 1;
        }
    }
    if (inferred >= 0)
        to.size[inferred] = infer_size(&x->shape, to, copied);
    if (onnx_count(&to) != x->count)
        return onnx_fail(c, "cannot reshape %s to %s", ONNX_SHOW(&x->shape), ONNX_SHOW(&asked));
    return give_shape(c, &to);
}

static tnw_tensor *flatten(onnx_call *c) {
    const onnx_shape *from = &onnx_in(c, 0)->shape;
    int64_t given = onnx_int(c, "axis", 1);
    int axis = given == from->rank ? from->rank : onnx_axis(c, given, from->rank);
    return give_shape(
        c, &(onnx_shape){2, {onnx_span(from, 0, axis), onnx_span(from, axis, from->rank)}});
}

static unsigned axis_mask(onnx_call *c, onnx_ints axes, int rank) {
    unsigned mask = 0;
    for (int64_t i = 0; i < axes.count; i++)
        mask |= 1u << onnx_axis(c, axes.items[i], rank);
    return mask;
}

static tnw_tensor *squeeze(onnx_call *c) {
    const onnx_shape *from = &onnx_in(c, 0)->shape;
    onnx_ints axes = onnx_int_list(c, "axes", 1);
    unsigned mask = axis_mask(c, axes, from->rank);
    onnx_shape to = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        if (mask >> axis & 1 && from->size[axis] != 1)
            return onnx_fail(c, "axis %d of %s does not have size 1", axis, ONNX_SHOW(from));
        if (axes.count ? !(mask >> axis & 1) : from->size[axis] != 1)
            to.size[to.rank++] = from->size[axis];
    }
    return give_shape(c, &to);
}

static tnw_tensor *unsqueeze(onnx_call *c) {
    const onnx_shape *from = &onnx_in(c, 0)->shape;
    onnx_ints axes = onnx_int_list(c, "axes", 1);
    if (from->rank + axes.count > TNW_MAX_RANK)
        return onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK);
    onnx_shape to = {from->rank + (int)axes.count};
    unsigned mask = axis_mask(c, axes, to.rank);
    if (!axes.given || __builtin_popcount(mask) != axes.count)
        return onnx_fail(c, "it needs axes, each named once");
    for (int axis = 0, taken = 0; axis < to.rank; axis++)
        to.size[axis] = mask >> axis & 1 ? 1 : from->size[taken++];
    return give_shape(c, &to);
}

static tnw_tensor *transpose(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    onnx_ints order = onnx_int_list(c, "perm", -1);
    int rank = x->shape.rank;
    int64_t axes[TNW_MAX_RANK];
    if (order.given && (order.count != rank || axis_mask(c, order, rank) != (1u << rank) - 1))
        return onnx_fail(c, "perm must name each axis of %s once", ONNX_SHOW(&x->shape));
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = order.given ? onnx_axis(c, order.items[axis], rank) : rank - 1 - axis;
    return onnx_set_value(c, 0, onnx_permuted(c, x, axes));
}

static tnw_tensor *expand(onnx_call *c) {
    onnx_shape to = onnx_shape_from(c, onnx_int_list(c, NULL, 1));
    return onnx_set_value(c, 0, onnx_broadcast(c, onnx_in(c, 0), &to));
}

static onnx_value *slice_axis(onnx_call *c, onnx_value *x, int axis, int64_t start, int64_t end,
                              int64_t step) {
    int64_t size = x->shape.size[axis];
    step = twi_clamp(step, -size - 1, size + 1);
    start = clamped(start, size, 0, step > 0 ? size : size - 1);
    /* ONNX Runtime takes these ends as "all the way" in both directions, and files rely on it. */
    end = end == INT64_MAX || end == INT32_MAX ? (step > 0 ? size : -1)
                                               : clamped(end, size, -(step < 0), size);
    int64_t span = step > 0 ? end - start : start - end;
    return onnx_sliced(c, x, axis, start, twi_ceil_div(twi_max(span, 0), twi_abs(step)) * !!size,
                       step);
}

static tnw_tensor *slice(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    onnx_ints starts = onnx_int_list(c, "starts", 1), ends = onnx_int_list(c, "ends", 2);
    onnx_ints axes = onnx_int_list(c, "axes", 3), steps = onnx_int_list(c, NULL, 4);
    if (!starts.given || ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count))
        return onnx_fail(c, "it needs as many starts as ends, axes and steps");
    unsigned seen = 0;
    for (int64_t i = 0; i < starts.count; i++) {
        int axis = onnx_axis(c, axes.count ? axes.items[i] : i, x->shape.rank);
        int64_t step = steps.count ? steps.items[i] : 1;
        if (!step || seen >> axis & 1 || c->error.code)
            return onnx_fail(c, "a step is 0, or an axis is named twice");
        seen |= 1u << axis;
        x = slice_axis(c, x, axis, starts.items[i], ends.items[i], step);
    }
    return onnx_set_value(c, 0, x);
}

#define VIEW (ONNX_HOSTED | ONNX_LAZY | ONNX_MOVES)
#define MEASURE (ONNX_HOSTED | ONNX_SHAPE_ONLY)

const onnx_op onnx_shapes_ops[] = {
    {"Identity", 1, identity, 1, 1, 1, "", 0, VIEW | ONNX_ANY_KIND},
    {"Shape", 1, shape, 1, 1, 1, "start:i end:i", 0, MEASURE},
    {"Size", 1, size, 1, 1, 1, "", 0, MEASURE},
    {"Reshape", 5, reshape, 2, 2, 1, "allowzero:i", ONNX_INPUT(1), VIEW},
    {"Flatten", 1, flatten, 1, 1, 1, "axis:i", 0, VIEW},
    {"Squeeze", 1, squeeze, 1, 2, 1, "axes:I", ONNX_INPUT(1), VIEW},
    {"Unsqueeze", 1, unsqueeze, 1, 2, 1, "axes:I", ONNX_INPUT(1), VIEW},
    {"Transpose", 1, transpose, 1, 1, 1, "perm:I", 0, VIEW},
    {"Expand", 8, expand, 2, 2, 1, "", ONNX_INPUT(1), VIEW},
    {"Slice", 1, slice, 1, 5, 1, "starts:I ends:I axes:I", 0x1e, VIEW},
    {0},
};
