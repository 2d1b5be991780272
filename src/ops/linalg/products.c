/* Outer and cross products, diagonals and traces. */
#include "ops/ops.h"

tnw_tensor *tnw_outer(tnw_tensor *a, tnw_tensor *b) {
    TWI_REQUIRE("outer", a, b);
    if (a->shape.rank != 1 || b->shape.rank != 1)
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE,
                          "outer: takes two vectors, not shapes %s and %s", TWI_SHOW(&a->shape),
                          TWI_SHOW(&b->shape));
    tnw_scope scope = twi_enter(a);
    return tnw_scope_return(scope, tnw_mul(tnw_expand_dims(a, 1), b));
}

/* a[i] b[j], of vectors along the last axis. */
static tnw_tensor *component_product(tnw_tensor *a, int i, tnw_tensor *b, int j) {
    return tnw_mul(tnw_slice(a, -1, i, i + 1, 1), tnw_slice(b, -1, j, j + 1, 1));
}

static tnw_tensor *crossed(tnw_tensor *a, tnw_tensor *b, int axis) {
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){a, b}, 2);
    if (twi_is_float(dtype)) {
        a = tnw_cast(a, TNW_F32);
        b = tnw_cast(b, TNW_F32);
    }
    tnw_tensor *components[3];
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        tnw_tensor *component =
            tnw_sub(component_product(a, next, b, last), component_product(a, last, b, next));
        components[i] = tnw_moveaxis(tnw_cast(component, dtype), TNW_AXES(-1), TNW_AXES(axis));
    }
    return tnw_concat(components, 3, axis);
}

static tnw_tensor *vectors_last(tnw_tensor *x, int axis) {
    TWI_REQUIRE_AXIS("cross", x, axis, x->shape.rank);
    if (x->shape.size[axis] != 3)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "cross: axis %d of %s does not have size 3", axis, TWI_SHOW(&x->shape));
    return tnw_moveaxis(x, TNW_AXES(axis), TNW_AXES(-1));
}

static tnw_tensor *cross(tnw_tensor *a, tnw_tensor *b, int axis) {
    tnw_tensor *u = vectors_last(a, axis), *v = vectors_last(b, axis);
    TWI_REQUIRE("cross", u, v);
    twi_shape shape = u->shape;
    if (!twi_shape_broadcast(&shape, &v->shape))
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE,
                          "cross: shapes %s and %s do not broadcast", TWI_SHOW(&a->shape),
                          TWI_SHOW(&b->shape));
    if (a->dtype == TNW_BOOL && b->dtype == TNW_BOOL)
        return twi_refuse(twi_context_of(a), TNW_ERROR_TYPE, "cross does not take bool");
    return crossed(u, v, axis);
}

tnw_tensor *tnw_cross(tnw_tensor *a, tnw_tensor *b, int axis) {
    TWI_REQUIRE("cross", a, b);
    tnw_scope scope = twi_enter(a);
    return tnw_scope_return(scope, cross(a, b, axis));
}

static tnw_tensor *diagonal(const char *name, tnw_tensor *x, int64_t offset) {
    TWI_REQUIRE(name, x);
    if (x->shape.rank < 2)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: takes a matrix or a stack of them, not shape %s", name,
                          TWI_SHOW(&x->shape));
    int64_t rows = tnw_dim(x, -2), columns = tnw_dim(x, -1);
    offset = twi_min(twi_max(offset, -rows), columns);
    int64_t row = twi_max(-offset, 0), column = twi_max(offset, 0);
    twi_shape shape = x->shape;
    twi_view view = twi_dense_view(&shape);
    shape.rank--;
    shape.size[shape.rank - 1] = twi_min(rows - row, columns - column);
    view.stride[shape.rank - 1] = columns + 1;
    view.stride[shape.rank] = 0;
    view.offset = row * columns + column;
    return twi_viewed(x, &shape, &view);
}

tnw_tensor *tnw_diagonal(tnw_tensor *x, int64_t offset) { return diagonal("diagonal", x, offset); }

tnw_tensor *tnw_trace(tnw_tensor *x, int64_t offset, tnw_dtype dtype) {
    TWI_REQUIRE("trace", x);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *terms = diagonal("trace", x, offset);
    return tnw_scope_return(scope, dtype ? tnw_sum_as(terms, dtype, TNW_AXES(-1), false)
                                         : tnw_sum(terms, TNW_AXES(-1), false));
}
