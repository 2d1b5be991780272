/* Reading and writing at positions that another tensor holds. */
#include "ops/ops.h"

tnw_tensor *twi_gather(tnw_tensor *x, tnw_tensor *index, const twi_view *view) {
    tnw_tensor *t = twi_node(twi_context_of(x), TWI_NODE_GATHER, twi_value_dtype(x), &index->shape,
                             (tnw_tensor *[]){x, index}, 2);
    if (twi_is_settled(t))
        return t;
    t->view = *view;
    t->range = x->range;
    t->range.reached = false;
    return t;
}

tnw_tensor *twi_scatter(tnw_tensor *base, tnw_tensor *values, tnw_tensor *index,
                        const twi_view *view, bool adds) {
    if (twi_failed(base) || (!twi_failed(values) && values->numel == 0))
        return twi_result(base);
    tnw_tensor *inputs[] = {base, twi_coerce(values, base->dtype), index};
    tnw_tensor *t = twi_node(twi_context_of(base), TWI_NODE_SCATTER, twi_value_dtype(base),
                             &base->shape, inputs, index ? 3 : 2);
    if (!twi_is_settled(t)) {
        t->view = *view;
        t->adds = adds;
    }
    return t;
}

tnw_tensor *twi_stored(tnw_tensor *x) {
    if (twi_failed(x))
        return x;
    twi_view dense = twi_dense_view(&x->shape);
    tnw_tensor *room = twi_node(twi_context_of(x), TWI_NODE_UNSET, x->dtype, &x->shape, NULL, 0);
    return twi_scatter(room, x, NULL, &dense, false);
}

tnw_tensor *twi_assignable(const tnw_tensor *x, tnw_tensor *values, const twi_shape *shape) {
    tnw_dtype dtype = twi_value_dtype(x);
    /* A number that does not fit is an error, where a cast would wrap it. */
    if (values->weak)
        return twi_const(twi_context_of(x), dtype, shape, values->value);
    return twi_broadcast(values->dtype == dtype ? values : tnw_cast(values, dtype), shape);
}

/* A scalar that is not 0 if an index is out of range: then it is the size of the axis. */
static tnw_tensor *range_guard(tnw_tensor *indices, int64_t low, int64_t high) {
    /* A guard must not have a guard of its own; the op's result gets that of the indices anyway. */
    tnw_tensor *inherited = indices->guard;
    indices->guard = NULL;
    tnw_tensor *position = tnw_cast(indices, twi_computed(indices->dtype));
    tnw_tensor *outside = tnw_greater(position, twi_integer(indices, high));
    if (indices->dtype == TNW_I32 || low > 0)
        outside = tnw_logical_or(outside, tnw_less(position, twi_integer(indices, low)));
    indices->guard = inherited;
    tnw_tensor *flag = tnw_max(tnw_cast(outside, TNW_U32), TNW_ALL_AXES, false);
    return tnw_mul(flag, twi_integer(flag, twi_max(high + 1, 1)));
}

tnw_tensor *twi_within(const char *name, tnw_tensor *indices, int64_t low, int64_t high) {
    tnw_context *ctx = twi_context_of(indices);
    twi_range range = indices->range;
    if (!twi_is_integer(indices->dtype))
        return twi_refuse(ctx, TNW_ERROR_TYPE, "%s: indices must be integers, not %s", name,
                          tnw_dtype_name(indices->dtype));

    if (!indices->numel || (range.known && range.low >= low && range.high <= high))
        return tnw_cast(indices, TNW_I32);
    if (range.reached || high < low)
        return twi_refuse(
            ctx, TNW_ERROR_INDEX, "%s: index %lld is out of range for an axis of size %lld", name,
            (long long)(range.high > high ? range.high : range.low), (long long)high + 1);
    tnw_tensor *guard = range_guard(indices, low, high);
    tnw_tensor *checked = twi_node(ctx, TWI_NODE_CAST, TNW_I32, &indices->shape, &indices, 1);
    if (twi_failed(guard) || twi_failed(checked))
        return twi_failed(guard) ? guard : checked;
    return twi_add_guard(checked, guard) ? checked : twi_error_tensor(ctx, &twi_no_memory);
}

/* The indices as i32 that count from the front. Kernels clamp them, so that a wrong one does no
 * harm before its guard is read. */
static tnw_tensor *checked_indices(const char *name, tnw_tensor *indices, int64_t size) {
    if (size > INT32_MAX)
        return twi_refuse(twi_context_of(indices), TNW_ERROR_UNSUPPORTED,
                          "%s: the axis is too long for i32", name);
    tnw_tensor *position = twi_within(name, indices, -size, size - 1);
    if (position->range.known && position->range.low >= 0)
        return position;
    return tnw_where(tnw_less(position, twi_integer(indices, 0)),
                     tnw_add(position, twi_integer(indices, size)), position);
}

tnw_tensor *twi_set_rows(tnw_tensor *x, int axis, tnw_tensor *start, tnw_tensor *rows) {
    TWI_REQUIRE("assign_rows", x, start, rows);
    TWI_REQUIRE_AXIS("assign_rows", x, axis, x->shape.rank);
    twi_shape part = x->shape;
    part.size[axis] = rows->shape.size[axis];
    if (start->numel != 1 || !twi_shape_equal(&part, &rows->shape) ||
        part.size[axis] > x->shape.size[axis])
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "assign_rows: rows %s from a start of shape %s do not fit %s on axis %d",
                          TWI_SHOW(&rows->shape), TWI_SHOW(&start->shape), TWI_SHOW(&x->shape),
                          axis);
    twi_view place = twi_dense_view(&x->shape);
    place.index_stride = place.stride[axis];
    place.index_size = x->shape.size[axis] - part.size[axis] + 1;
    tnw_tensor *index =
        twi_within("assign_rows", start, 0, twi_min(place.index_size - 1, INT32_MAX - 1));
    if (twi_failed(index))
        return index;
    return twi_scatter(x, twi_assignable(x, rows, &part), twi_viewed(index, &part, &(twi_view){0}),
                       &place, false);
}

/* The checked indices, spread over the shape of a take; and the view from there into x. */
static tnw_tensor *spread_indices(const char *name, tnw_tensor *x, tnw_tensor *indices, int axis,
                                  twi_view *into_x) {

    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    int added = indices->shape.rank;
    twi_shape shape = {.rank = x->shape.rank - 1 + added};
    if (shape.rank > TNW_MAX_RANK)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: the selection's rank %d is over %d", name, shape.rank, TNW_MAX_RANK);
    twi_view in_x = twi_dense_view(&x->shape);
    twi_view in_indices = twi_dense_view(&indices->shape);
    twi_view spread = {0};
    *into_x = (twi_view){.index_stride = in_x.stride[axis], .index_size = x->shape.size[axis]};
    for (int i = 0; i < shape.rank; i++) {
        if (i >= axis && i < axis + added) {
            shape.size[i] = indices->shape.size[i - axis];
            spread.stride[i] = in_indices.stride[i - axis];
        } else {
            int kept = i < axis ? i : i - added + 1;
            shape.size[i] = x->shape.size[kept];
            into_x->stride[i] = in_x.stride[kept];
        }
    }
    return twi_viewed(checked_indices(name, indices, into_x->index_size), &shape, &spread);
}

tnw_tensor *tnw_take(tnw_tensor *x, tnw_tensor *indices, int axis) {
    TWI_REQUIRE("take", x, indices);
    tnw_scope scope = twi_enter(x);
    twi_view view;
    tnw_tensor *index = spread_indices("take", x, indices, axis, &view);
    return tnw_scope_return(scope, twi_gather(x, index, &view));
}

tnw_tensor *tnw_put(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    TWI_REQUIRE("put", x, indices, values);
    tnw_scope scope = twi_enter(x);
    twi_view view;
    tnw_tensor *index = spread_indices("put", x, indices, axis, &view);
    if (twi_failed(index))
        return tnw_scope_return(scope, index);
    return tnw_scope_return(
        scope, twi_scatter(x, twi_assignable(x, values, &index->shape), index, &view, false));
}

/* Widens `shape`, that of the indices, to meet x beside the axis, and gives the view into x. */
static bool along_axis(const twi_shape *x, int axis, twi_shape *shape, twi_view *view) {
    twi_shape beside = *x;
    beside.size[axis] = 1;
    if (shape->rank != x->rank || !twi_shape_broadcast(shape, &beside))
        return false;
    *view = twi_dense_view(x);
    view->index_stride = view->stride[axis];
    view->index_size = x->size[axis];
    for (int i = 0; i < x->rank; i++)
        if (beside.size[i] == 1)
            view->stride[i] = 0;
    return true;
}

tnw_tensor *tnw_gather(tnw_tensor *x, tnw_tensor *indices, int axis) {
    TWI_REQUIRE("gather", x, indices);
    TWI_REQUIRE_AXIS("gather", x, axis, x->shape.rank);
    twi_shape shape = indices->shape;
    twi_view view;
    if (!along_axis(&x->shape, axis, &shape, &view))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "gather: indices %s do not fit %s beside axis %d",
                          TWI_SHOW(&indices->shape), TWI_SHOW(&x->shape), axis);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *index = checked_indices("gather", indices, view.index_size);
    return tnw_scope_return(scope, twi_gather(x, twi_broadcast(index, &shape), &view));
}

static tnw_tensor *add_at(tnw_tensor *x, tnw_tensor *values, tnw_tensor *index,
                          const twi_view *view) {
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, values}, 2);
    /* Devices add only to whole 32-bit words. */
    tnw_dtype wide = dtype == TNW_BOOL ? TNW_U32 : twi_computed(dtype);
    values = twi_broadcast(twi_coerce(values, dtype), &index->shape);
    return tnw_cast(twi_scatter(tnw_cast(x, wide), values, index, view, true), dtype);
}

static tnw_tensor *scatter_along(const char *name, tnw_tensor *x, tnw_tensor *indices,
                                 tnw_tensor *values, int axis, bool adds) {
    TWI_REQUIRE(name, x, indices, values);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    twi_shape shape = indices->shape;
    twi_view view;
    bool fits = twi_shape_broadcast(&shape, &values->shape) && indices->shape.rank == shape.rank &&
                along_axis(&x->shape, axis, &shape, &view);
    for (int i = 0; fits && i < shape.rank; i++)
        fits = i == axis || shape.size[i] == x->shape.size[i];
    if (!fits)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: indices %s and values %s do not fit %s beside axis %d", name,
                          TWI_SHOW(&indices->shape), TWI_SHOW(&values->shape), TWI_SHOW(&x->shape),
                          axis);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *index = twi_broadcast(checked_indices(name, indices, view.index_size), &shape);
    if (twi_failed(index))
        return tnw_scope_return(scope, index);
    return tnw_scope_return(
        scope, adds ? add_at(x, values, index, &view)
                    : twi_scatter(x, twi_assignable(x, values, &shape), index, &view, false));
}

tnw_tensor *tnw_scatter(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    return scatter_along("scatter", x, indices, values, axis, false);
}

tnw_tensor *tnw_scatter_add(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    return scatter_along("scatter_add", x, indices, values, axis, true);
}
