/* Ops that only change how elements are numbered. */
#include "ops/ops.h"

tnw_tensor *twi_bad_axis(const char *name, const tnw_tensor *x, int *axis, int rank) {
    if (*axis < -rank || *axis >= rank)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: axis %d is out of range for shape %s", name, *axis,
                          TWI_SHOW(&x->shape));
    if (*axis < 0)
        *axis += rank;
    return NULL;
}

/* `complete` says that every element of x shows in the view. */
static tnw_tensor *view_node(tnw_tensor *x, const twi_shape *shape, const twi_view *view,
                             bool complete) {
    tnw_tensor *t = twi_node(twi_context_of(x), TWI_NODE_VIEW, twi_value_dtype(x), shape, &x, 1);
    if (twi_has_no_values(t))
        return t;
    t->view = *view;
    t->range = x->range;
    t->range.reached &= complete;
    return t;
}

tnw_tensor *twi_viewed(tnw_tensor *x, const twi_shape *shape, const twi_view *view) {
    return view_node(x, shape, view, false);
}

tnw_tensor *twi_reshaped(tnw_tensor *x, const twi_shape *shape) {
    if (twi_shape_equal(&x->shape, shape))
        return twi_result(x);
    twi_view view = twi_dense_view(shape);
    return view_node(x, shape, &view, true);
}

bool twi_broadcast_view(const twi_shape *from, const twi_shape *to, twi_view *view) {
    int added = to->rank - from->rank;
    if (added < 0)
        return false;
    twi_view dense = twi_dense_view(from);
    *view = (twi_view){0};
    for (int axis = 0; axis < from->rank; axis++) {
        if (from->size[axis] == 1)
            continue;
        if (from->size[axis] != to->size[added + axis])
            return false;
        view->stride[added + axis] = dense.stride[axis];
    }
    return true;
}

tnw_tensor *twi_broadcast(tnw_tensor *x, const twi_shape *shape) {
    twi_view view;
    if (twi_failed(x) || twi_shape_equal(&x->shape, shape))
        return twi_result(x);
    if (!twi_broadcast_view(&x->shape, shape, &view))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "cannot broadcast %s to %s",
                          TWI_SHOW(&x->shape), TWI_SHOW(shape));
    return view_node(x, shape, &view, true);
}

tnw_tensor *tnw_broadcast_to(tnw_tensor *x, const int64_t *shape, int rank) {
    TWI_REQUIRE("broadcast_to", x);
    twi_shape checked;
    twi_error error;
    if (twi_shape_read(&checked, shape, rank, &error) != TNW_OK)
        return twi_refuse(twi_context_of(x), error.code, "broadcast_to: %s", error.message);
    return twi_broadcast(x, &checked);
}

tnw_tensor *tnw_reshape(tnw_tensor *x, const int64_t *shape, int rank) {
    TWI_REQUIRE("reshape", x);
    int64_t sizes[TNW_MAX_RANK] = {0};
    int inferred = -1;
    for (int axis = 0; shape && axis < rank && axis < TNW_MAX_RANK; axis++) {
        if (shape[axis] == -1 && inferred < 0)
            inferred = axis;
        sizes[axis] = axis == inferred ? 1 : shape[axis];
    }
    twi_shape checked;
    twi_error error;
    if (twi_shape_read(&checked, shape ? sizes : NULL, rank, &error) != TNW_OK)
        return twi_refuse(twi_context_of(x), error.code, "reshape: %s", error.message);
    int64_t given = twi_shape_numel(&checked);
    bool matches = inferred < 0 ? given == x->numel : given && x->numel % given == 0;
    if (inferred >= 0)
        checked.size[inferred] = matches ? x->numel / given : -1;
    if (!matches)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "reshape: cannot make %s into %s",
                          TWI_SHOW(&x->shape), TWI_SHOW(&checked));
    return twi_reshaped(x, &checked);
}

tnw_tensor *tnw_expand_dims(tnw_tensor *x, int axis) {
    TWI_REQUIRE("expand_dims", x);
    TWI_REQUIRE_AXIS("expand_dims", x, axis, x->shape.rank + 1);
    if (x->shape.rank == TNW_MAX_RANK)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "expand_dims: %s has the highest rank already", TWI_SHOW(&x->shape));
    twi_shape shape = {.rank = x->shape.rank + 1};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = i == axis ? 1 : x->shape.size[i - (i > axis)];
    return twi_reshaped(x, &shape);
}

tnw_tensor *tnw_squeeze(tnw_tensor *x, int axis) {
    TWI_REQUIRE("squeeze", x);
    TWI_REQUIRE_AXIS("squeeze", x, axis, x->shape.rank);
    if (x->shape.size[axis] != 1)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "squeeze: axis %d of %s does not have size 1", axis, TWI_SHOW(&x->shape));
    twi_shape shape = {.rank = x->shape.rank - 1};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = x->shape.size[i + (i >= axis)];
    return twi_reshaped(x, &shape);
}

tnw_tensor *tnw_permute(tnw_tensor *x, const int64_t *axes, int count) {
    TWI_REQUIRE("permute", x);
    int rank = x->shape.rank;
    twi_view dense = twi_dense_view(&x->shape);
    twi_view view = {0};
    twi_shape shape = {.rank = rank};
    unsigned seen = 0;
    bool moved = false;
    for (int i = 0; axes && count == rank && i < rank && axes[i] >= -rank && axes[i] < rank; i++) {
        int64_t axis = axes[i] < 0 ? axes[i] + rank : axes[i];
        seen |= 1u << axis;
        moved |= axis != i;
        shape.size[i] = x->shape.size[axis];
        view.stride[i] = dense.stride[axis];
    }
    if (count != rank || seen != (1u << rank) - 1)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "permute: the axes must name each axis of %s once", TWI_SHOW(&x->shape));
    return moved ? view_node(x, &shape, &view, true) : twi_result(x);
}

tnw_tensor *tnw_transpose(tnw_tensor *x, int axis_a, int axis_b) {
    TWI_REQUIRE("transpose", x);
    TWI_REQUIRE_AXIS("transpose", x, axis_a, x->shape.rank);
    TWI_REQUIRE_AXIS("transpose", x, axis_b, x->shape.rank);
    int64_t axes[TNW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    axes[axis_a] = axis_b;
    axes[axis_b] = axis_a;
    return tnw_permute(x, axes, x->shape.rank);
}

static int64_t slice_bound(int64_t bound, int64_t size, int64_t step, int64_t missing) {
    if (bound == TNW_NONE)
        return missing;
    int64_t lowest = step < 0 ? -1 : 0;
    return twi_min(twi_max(bound < 0 ? bound + size : bound, lowest), size + lowest);
}

void twi_slice_axis(twi_shape *shape, twi_view *view, int axis, const int64_t bounds[3]) {
    int64_t size = shape->size[axis];
    /* Steps past the size all pick one element, and would only overflow. */
    int64_t step = bounds[2] == TNW_NONE ? 1 : twi_min(twi_max(bounds[2], -size - 1), size + 1);
    int64_t start = slice_bound(bounds[0], size, step, step < 0 ? size - 1 : 0);
    int64_t stop = slice_bound(bounds[1], size, step, step < 0 ? -1 : size);
    int64_t span = step < 0 ? start - stop : stop - start;
    shape->size[axis] = twi_ceil_div(twi_max(span, 0), twi_abs(step));
    view->offset += start * view->stride[axis];
    view->stride[axis] *= step;
}

tnw_tensor *tnw_slice(tnw_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    TWI_REQUIRE("slice", x);
    TWI_REQUIRE_AXIS("slice", x, axis, x->shape.rank);
    if (step == 0)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "slice: the step is 0");
    twi_shape shape = x->shape;
    twi_view view = twi_dense_view(&shape);
    twi_slice_axis(&shape, &view, axis, (const int64_t[]){start, stop, step});
    if (view.offset == 0 && twi_shape_equal(&shape, &x->shape))
        return twi_result(x);
    return twi_viewed(x, &shape, &view);
}

tnw_tensor *tnw_split(tnw_tensor *x, int64_t sections, int64_t part, int axis) {
    TWI_REQUIRE("split", x);
    TWI_REQUIRE_AXIS("split", x, axis, x->shape.rank);
    if (sections < 1 || x->shape.size[axis] % sections)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "split: axis %d of %s does not make %lld equal sections", axis,
                          TWI_SHOW(&x->shape), (long long)sections);
    if (part < 0 || part >= sections)
        return twi_refuse(twi_context_of(x), TNW_ERROR_INDEX,
                          "split: there is no part %lld of %lld", (long long)part,
                          (long long)sections);
    int64_t size = x->shape.size[axis] / sections;
    return tnw_slice(x, axis, part * size, (part + 1) * size, 1);
}
