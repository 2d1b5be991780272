/* Reading and writing at positions that another tensor holds. */
#include "ops/ops.h"

tnw_tensor *twi_gather(tnw_tensor *x, tnw_tensor *index, const twi_view *view) {
    tnw_tensor *t = twi_node(twi_context_of(x), TWI_NODE_GATHER, twi_value_dtype(x), &index->shape,
                             (tnw_tensor *[]){x, index}, 2);
    if (twi_has_no_values(t))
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
    if (!twi_has_no_values(t)) {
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

static tnw_tensor *outside(tnw_tensor *indices, int64_t low, int64_t high) {
    tnw_tensor *position = tnw_cast(indices, twi_computed(indices->dtype));
    tnw_tensor *past = tnw_greater(position, twi_integer(indices, high));
    if (indices->dtype != TNW_I32 && low <= 0)
        return past;
    return tnw_logical_or(past, tnw_less(position, twi_integer(indices, low)));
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
    return twi_guarded(indices, TNW_I32, outside(indices, low, high),
                       (uint32_t)twi_max(high + 1, 1));
}

tnw_tensor *twi_within_declared(int place, tnw_tensor *input, int64_t low, int64_t high) {
    twi_range range = input->range;
    if (!input->numel || (range.known && range.low >= low && range.high <= high))
        return input;
    if (!range.reached)
        return twi_guarded(input, TNW_I32, outside(input, low, high), TWI_FAULT_INPUT);
    return twi_refuse(twi_context_of(input), TNW_ERROR_INDEX,
                      "run: index %lld is out of range for input %d, declared from %lld up to "
                      "%lld; if it is meant, write " TWI_DECLARE("%lld", "%lld"),
                      (long long)(range.high > high ? range.high : range.low), place,
                      (long long)low, (long long)high + 1, (long long)twi_min(low, range.low),
                      (long long)twi_max(high, range.high) + 1);
}

tnw_tensor *twi_checked_indices(const char *name, tnw_tensor *indices, int64_t size) {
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

/* Checked indices, spread over the shape of a take; and the view from there into x. */
static tnw_tensor *spread_indices(const char *name, tnw_tensor *x, tnw_tensor *indices, int axis,
                                  twi_view *into_x) {
    if (twi_failed(indices))
        return indices;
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
    return twi_viewed(indices, &shape, &spread);
}

tnw_tensor *tnw_take(tnw_tensor *x, tnw_tensor *indices, int axis) {
    TWI_REQUIRE("take", x, indices);
    TWI_REQUIRE_AXIS("take", x, axis, x->shape.rank);
    tnw_scope scope = twi_enter(x);
    twi_view view;
    indices = twi_checked_indices("take", indices, x->shape.size[axis]);
    tnw_tensor *index = spread_indices("take", x, indices, axis, &view);
    return tnw_scope_return(scope, twi_gather(x, index, &view));
}

static tnw_tensor *gather_along(tnw_tensor *x, tnw_tensor *index, int axis);

/* For each of the indices, which are checked, the last place along the axis that has the same. */
static tnw_tensor *last_places(tnw_tensor *indices, int axis, int64_t size) {
    if (twi_failed(indices))
        return indices;
    tnw_context *ctx = twi_context_of(indices);
    int64_t count = indices->shape.size[axis], inner = twi_dense_view(&indices->shape).stride[axis];
    twi_shape shape = {3, {indices->numel / (count * inner), count, inner}};
    tnw_tensor *index = twi_reshaped(indices, &shape), *last;
    /* A few are compared in pairs, which spares a table as long as the axis. */
    if (count <= 32 || count <= size / count) {
        tnw_tensor *others = tnw_expand_dims(tnw_transpose(index, 1, 2), 1);
        tnw_tensor *same = tnw_equal(tnw_expand_dims(index, -1), others);
        tnw_tensor *places = twi_iota(ctx, &(twi_shape){1, {count}});
        last = tnw_max(tnw_where(same, places, twi_integer(same, 0)), TNW_AXES(-1), false);
    } else {
        twi_view view = {.stride = {size * inner, 0, 1}, .index_stride = inner, .index_size = size};
        tnw_tensor *places = tnw_cast(twi_iota(ctx, &(twi_shape){2, {count, 1}}), TNW_U32);
        tnw_tensor *table = tnw_zeros(ctx, TNW_U32, TNW_SHAPE(shape.size[0], size, inner));
        table = twi_scatter(table, twi_broadcast(places, &shape), index, &view, true);
        if (twi_failed(table))
            return table;
        table->keeps_largest = true;
        last = tnw_cast(twi_gather(table, index, &view), TNW_I32);
    }
    return twi_reshaped(last, &indices->shape);
}

/* Threads that write to one place do so in any order. So each gets the value of the last, which
 * alone has a gradient. */
static tnw_tensor *last_values(tnw_tensor *values, tnw_tensor *indices, int axis, int64_t size) {
    if (twi_has_no_values(values) || values->kind == TWI_NODE_CONST ||
        values->shape.size[axis] == 1)
        return values;
    twi_shape line = {values->shape.rank - axis, {values->shape.size[axis], 1, 1, 1, 1, 1, 1, 1}};
    tnw_tensor *last = last_places(indices, axis, size);
    tnw_tensor *is_last = tnw_equal(last, twi_iota(twi_context_of(values), &line));
    return tnw_where(is_last, values, gather_along(tnw_stop_gradient(values), last, axis));
}

tnw_tensor *tnw_put(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    TWI_REQUIRE("put", x, indices, values);
    TWI_REQUIRE_AXIS("put", x, axis, x->shape.rank);
    tnw_scope scope = twi_enter(x);
    twi_view view;
    tnw_tensor *positions = twi_checked_indices("put", indices, x->shape.size[axis]);
    tnw_tensor *index = spread_indices("put", x, positions, axis, &view);
    if (twi_failed(index))
        return tnw_scope_return(scope, index);
    values = twi_assignable(x, values, &index->shape);
    if (!twi_has_no_values(values) && values->kind != TWI_NODE_CONST && indices->numel > 1) {
        int64_t inner = twi_dense_view(&x->shape).stride[axis];
        values = last_values(tnw_reshape(values, TNW_SHAPE(-1, indices->numel, inner)),
                             tnw_reshape(positions, TNW_SHAPE(1, -1, 1)), 1, view.index_size);
        values = twi_reshaped(values, &index->shape);
    }
    return tnw_scope_return(scope, twi_scatter(x, values, index, &view, false));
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

/* For indices that are checked, and fit `x`. */
static tnw_tensor *gather_along(tnw_tensor *x, tnw_tensor *index, int axis) {
    TWI_REQUIRE("gather", x, index);
    twi_shape shape = index->shape;
    twi_view view;
    along_axis(&x->shape, axis, &shape, &view);
    return twi_gather(x, twi_broadcast(index, &shape), &view);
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
    tnw_tensor *index = twi_checked_indices("gather", indices, view.index_size);
    return tnw_scope_return(scope, gather_along(x, index, axis));
}

static tnw_tensor *add_at(tnw_tensor *x, tnw_tensor *values, tnw_tensor *index,
                          const twi_view *view) {
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, values}, 2);
    /* Devices add only to whole 32-bit words. */
    tnw_dtype wide = dtype == TNW_BOOL ? TNW_U32 : twi_computed(dtype);
    tnw_tensor *terms = twi_broadcast(twi_coerce(values, dtype), &index->shape);
    tnw_tensor *base = tnw_cast(twi_coerce(x, dtype), wide);
    tnw_tensor *sums = tnw_cast(twi_scatter(base, terms, index, view, true), dtype);
    if (!twi_is_integer(dtype) || twi_failed(sums))
        return sums;
    twi_range before = twi_bounds(x), added = twi_bounds(values);
    if (twi_sum_fits((double)twi_min(before.low, added.low),
                     (double)twi_max(before.high, added.high), index->numel + 1, dtype))
        return sums;
    return twi_unwrapped(sums, twi_scatter(tnw_cast(x, TNW_F32), terms, index, view, true));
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
    indices = twi_checked_indices(name, indices, view.index_size);
    tnw_tensor *index = twi_broadcast(indices, &shape);
    if (twi_failed(index))
        return tnw_scope_return(scope, index);
    if (adds)
        return tnw_scope_return(scope, add_at(x, values, index, &view));
    twi_shape lines = indices->shape;
    lines.size[axis] = shape.size[axis];
    values = last_values(twi_assignable(x, values, &shape), twi_broadcast(indices, &lines), axis,
                         view.index_size);
    return tnw_scope_return(scope, twi_scatter(x, values, index, &view, false));
}

tnw_tensor *tnw_scatter(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    return scatter_along("scatter", x, indices, values, axis, false);
}

tnw_tensor *tnw_scatter_add(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis) {
    return scatter_along("scatter_add", x, indices, values, axis, true);
}
