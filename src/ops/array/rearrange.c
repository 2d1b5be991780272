/* Ops that move, reverse or repeat elements. */
#include "ops/array/array.h"

static int as_axis(int64_t axis) { return (int)twi_min(twi_max(axis, INT32_MIN), INT32_MAX); }

static tnw_tensor *bad_list(const char *name, tnw_tensor *x, const int64_t *list, int count) {
    if (count >= 0 && (list || !count))
        return NULL;
    return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: a list of integers is NULL", name);
}

tnw_tensor *twi_read_axis_list(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                               twi_axis_list *list) {
    *list = (twi_axis_list){0};
    bool all = count == -1;
    tnw_tensor *bad = all ? NULL : bad_list(name, x, axes, count);
    if (bad)
        return bad;
    for (int i = 0; i < (all ? x->shape.rank : count); i++) {
        int axis = all ? i : as_axis(axes[i]);
        TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
        if (list->mask >> axis & 1)
            return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: axis %d is named twice",
                              name, axis);
        list->mask |= 1u << axis;
        list->at[list->count++] = axis;
    }
    return NULL;
}

tnw_tensor *twi_along_one_axis(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                               int *axis) {
    *axis = 0;
    if (count == -1)
        return twi_flat(x);
    if (count != 1 || !axes)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s takes one axis, or none to flatten the tensor", name);
    *axis = as_axis(axes[0]);
    TWI_REQUIRE_AXIS(name, x, *axis, x->shape.rank);
    return x;
}

tnw_tensor *tnw_moveaxis(tnw_tensor *x, const int64_t *source, int source_count,
                         const int64_t *destination, int destination_count) {
    TWI_REQUIRE("moveaxis", x);
    twi_axis_list from, to;
    tnw_tensor *bad = twi_read_axis_list("moveaxis", x, source, source_count, &from);
    if (!bad)
        bad = twi_read_axis_list("moveaxis", x, destination, destination_count, &to);
    if (bad)
        return bad;
    if (from.count != to.count)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "moveaxis needs as many destinations as sources, not %d and %d", to.count,
                          from.count);
    int64_t order[TNW_MAX_RANK];
    for (int i = 0; i < to.count; i++)
        order[to.at[i]] = from.at[i];
    for (int place = 0, axis = 0; place < x->shape.rank; place++) {
        if (to.mask >> place & 1)
            continue;
        while (from.mask >> axis & 1)
            axis++;
        order[place] = axis++;
    }
    return tnw_permute(x, order, x->shape.rank);
}

tnw_tensor *tnw_flip(tnw_tensor *x, const int64_t *axes, int count) {
    TWI_REQUIRE("flip", x);
    twi_axis_list list;
    tnw_tensor *bad = twi_read_axis_list("flip", x, axes, count, &list);
    if (bad)
        return bad;
    twi_shape shape = x->shape;
    twi_view view = twi_dense_view(&shape);
    for (int i = 0; i < list.count; i++)
        twi_slice_axis(&shape, &view, (int)list.at[i], (const int64_t[]){TNW_NONE, TNW_NONE, -1});
    return view.offset ? twi_viewed(x, &shape, &view) : twi_result(x);
}

static tnw_tensor *rolled_along(tnw_tensor *x, int64_t shift, int axis) {
    TWI_REQUIRE("roll", x);
    TWI_REQUIRE_AXIS("roll", x, axis, x->shape.rank);
    int64_t size = twi_max(x->shape.size[axis], 1), cut = (size - shift % size) % size;
    if (cut == 0)
        return x;
    tnw_tensor *parts[] = {tnw_slice(x, axis, cut, size, 1), tnw_slice(x, axis, 0, cut, 1)};
    return tnw_concat(parts, 2, axis);
}

tnw_tensor *tnw_roll(tnw_tensor *x, const int64_t *shift, int shift_count, const int64_t *axes,
                     int count) {
    TWI_REQUIRE("roll", x);
    bool flattens = count == -1;
    tnw_tensor *bad = bad_list("roll", x, shift, shift_count);
    if (!bad && !flattens)
        bad = bad_list("roll", x, axes, count);
    if (bad)
        return bad;
    if (shift_count != 1 && shift_count != count)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "roll needs one shift, or one for each axis");
    tnw_scope scope = twi_enter(x);
    tnw_tensor *t = flattens ? rolled_along(twi_flat(x), shift[0], 0) : x;
    for (int i = 0; i < count; i++)
        t = rolled_along(t, shift[shift_count == 1 ? 0 : i], as_axis(axes[i]));
    return tnw_scope_return(scope, twi_reshaped(t, &x->shape));
}

/* Lengthens `axis` by repeating each block of the axes from `split` on. The view has three axes,
 * whatever the rank of `x`. */
static tnw_tensor *stretched(const char *name, tnw_tensor *x, int axis, int64_t count, int split) {
    if (twi_failed(x) || count == 1)
        return x;
    twi_shape shape = x->shape, blocks = {3, {1, 1, 1}};
    if (count < 0 || count > TWI_MAX_ELEMENTS / twi_max(shape.size[axis], 1))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: cannot repeat %s %lld times",
                          name, TWI_SHOW(&shape), (long long)count);
    for (int i = 0; i < shape.rank; i++)
        blocks.size[i < split ? 0 : 2] *= shape.size[i];
    x = twi_reshaped(x, &blocks);
    blocks.size[1] = count;
    shape.size[axis] *= count;
    return twi_reshaped(twi_broadcast(x, &blocks), &shape);
}

tnw_tensor *tnw_repeat(tnw_tensor *x, int64_t repeats, const int64_t *axes, int count) {
    TWI_REQUIRE("repeat", x);
    tnw_scope scope = twi_enter(x);
    int axis;
    x = twi_along_one_axis("repeat", x, axes, count, &axis);
    return tnw_scope_return(scope, stretched("repeat", x, axis, repeats, axis + 1));
}

tnw_tensor *tnw_tile(tnw_tensor *x, const int64_t *repetitions, int count) {
    TWI_REQUIRE("tile", x);
    tnw_tensor *bad = bad_list("tile", x, repetitions, count);
    if (bad)
        return bad;
    if (count > TNW_MAX_RANK)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "tile: the rank %d is over %d", count,
                          TNW_MAX_RANK);
    tnw_scope scope = twi_enter(x);
    for (int rank = x->shape.rank; rank < count; rank++)
        x = tnw_expand_dims(x, 0);
    for (int i = 0, axis = x->shape.rank - count; i < count; i++, axis++)
        x = stretched("tile", x, axis, repetitions[i], axis);
    return tnw_scope_return(scope, x);
}
