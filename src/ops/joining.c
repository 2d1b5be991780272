/* Concat, stack and set_slice: each piece is written straight into its place by the kernel
 * that computes it. */
#include "ops/ops.h"

#include <stdlib.h>

static bool joins(const twi_shape *a, const twi_shape *b, int axis) {
    twi_shape other = *b;
    other.size[axis] = a->size[axis];
    return twi_shape_equal(a, &other);
}

tnw_tensor *tnw_concat(tnw_tensor *const *tensors, int count, int axis) {
    tnw_tensor *bad = twi_bad_inputs("concat", tensors, count);
    if (bad)
        return bad;
    if (count == 0)
        return twi_refuse(NULL, TNW_ERROR_VALUE, "concat: there are no tensors");
    tnw_context *ctx = twi_context_of(tensors[0]);
    twi_shape shape = tensors[0]->shape;
    TWI_REQUIRE_AXIS("concat", tensors[0], axis, shape.rank);
    for (int i = 1; i < count; i++) {
        if (!joins(&shape, &tensors[i]->shape, axis))
            return twi_refuse(ctx, TNW_ERROR_VALUE,
                              "concat: shapes %s and %s differ beside axis %d",
                              TWI_SHOW(&tensors[0]->shape), TWI_SHOW(&tensors[i]->shape), axis);
        shape.size[axis] =
            twi_min(shape.size[axis] + tensors[i]->shape.size[axis], TWI_MAX_ELEMENTS + 1);
    }
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t =
        twi_node(ctx, TWI_NODE_UNSET, twi_common_dtype(tensors, count), &shape, NULL, 0);
    twi_view place = twi_dense_view(&shape);
    for (int i = 0; i < count && !twi_failed(t); i++) {
        t = twi_scatter(t, tensors[i], NULL, &place, false);
        if (t->kind == TWI_NODE_SCATTER)
            t->fills_gap = true;
        place.offset += tensors[i]->shape.size[axis] * place.stride[axis];
    }
    return tnw_scope_return(scope, t);
}

tnw_tensor *tnw_stack(tnw_tensor *const *tensors, int count, int axis) {
    tnw_tensor *bad = twi_bad_inputs("stack", tensors, count);
    if (bad)
        return bad;
    if (count == 0)
        return twi_refuse(NULL, TNW_ERROR_VALUE, "stack: there are no tensors");
    tnw_context *ctx = twi_context_of(tensors[0]);
    for (int i = 1; i < count; i++)
        if (!twi_shape_equal(&tensors[0]->shape, &tensors[i]->shape))
            return twi_refuse(ctx, TNW_ERROR_VALUE, "stack: shapes %s and %s differ",
                              TWI_SHOW(&tensors[0]->shape), TWI_SHOW(&tensors[i]->shape));
    tnw_tensor **parts = (tnw_tensor **)calloc((size_t)count, sizeof *parts);
    if (!parts)
        return twi_error_tensor(ctx, &twi_no_memory);
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int i = 0; i < count; i++)
        parts[i] = tnw_expand_dims(tensors[i], axis);
    tnw_tensor *stacked = tnw_concat(parts, count, axis);
    free((void *)parts);
    return tnw_scope_return(scope, stacked);
}

/* Says yes if it cannot tell within `depth` steps. */
static bool may_read(const tnw_tensor *t, const tnw_tensor *x, int depth) {
    if (t->serial <= x->serial)
        return t == x;
    for (int i = 0; i < t->input_count; i++)
        if (!depth || may_read(t->inputs[i], x, depth - 1))
            return true;
    return false;
}

tnw_tensor *tnw_set_slice(tnw_tensor *x, const int64_t *bounds, int count, tnw_tensor *values) {
    TWI_REQUIRE("set_slice", x, values);
    tnw_context *ctx = twi_context_of(x);
    twi_shape part = x->shape;
    twi_view place = twi_dense_view(&part);
    if (count < 0 || count % 3 || count > 3 * part.rank || (count && !bounds))
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "set_slice: shape %s takes up to %d triples of bounds", TWI_SHOW(&part),
                          part.rank);
    for (int i = 0; i < count; i += 3) {
        if (bounds[i + 2] == 0)
            return twi_refuse(ctx, TNW_ERROR_VALUE, "set_slice: a step is 0");
        twi_slice_axis(&part, &place, i / 3, bounds + i);
    }
    tnw_scope scope = tnw_scope_begin(ctx);
    values = twi_assignable(x, values, &part);
    /* A kernel that both read and wrote x would need a copy of all of it. */
    if (twi_is_small_piece(values, x) && may_read(values, x, 4))
        values = twi_stored(values);
    return tnw_scope_return(scope, twi_scatter(x, values, NULL, &place, false));
}
