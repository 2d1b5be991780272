#include "graph/shape.h"

#include <stdio.h>

tnw_status twi_shape_read(twi_shape *shape, const int64_t *sizes, int rank, twi_error *error) {
    *shape = (twi_shape){0};
    if (rank < 0 || rank > TNW_MAX_RANK)
        return twi_fail(error, TNW_ERROR_VALUE, "rank %d is outside 0 to %d", rank, TNW_MAX_RANK);
    if (rank && !sizes)
        return twi_fail(error, TNW_ERROR_VALUE, "the shape is NULL");
    shape->rank = rank;
    bool negative = false;
    for (int axis = 0; axis < rank; axis++) {
        shape->size[axis] = sizes[axis];
        negative |= sizes[axis] < 0;
    }
    if (twi_shape_numel(shape) < 0)
        return twi_fail(error, TNW_ERROR_VALUE, "shape %s %s", TWI_SHOW(shape),
                        negative ? "has a negative size" : "is too large: over 2^48 elements");
    return TNW_OK;
}

int64_t twi_shape_numel(const twi_shape *shape) {
    int64_t product = 1;
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis];
        if (size < 0 || (double)size * (double)product > (double)TWI_MAX_ELEMENTS)
            return -1;
        empty |= size == 0;
        product *= size ? size : 1;
    }
    return empty ? 0 : product;
}

bool twi_shape_equal(const twi_shape *a, const twi_shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->size[axis] != b->size[axis])
            return false;
    return true;
}

bool twi_shape_broadcast(twi_shape *shape, const twi_shape *other) {
    twi_shape wide = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int back = 1; back <= wide.rank; back++) {
        int64_t a = back <= shape->rank ? shape->size[shape->rank - back] : 1;
        int64_t b = back <= other->rank ? other->size[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        wide.size[wide.rank - back] = a == 1 ? b : a;
    }
    *shape = wide;
    return true;
}

twi_view twi_dense_view(const twi_shape *shape) {
    twi_view view = {0};
    uint64_t stride = 1; /* unsigned, as an oversized shape is refused only later */
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.stride[axis] = (int64_t)stride;
        stride *= (uint64_t)shape->size[axis];
    }
    return view;
}

bool twi_view_is_dense(const twi_shape *shape, const twi_view *view) {
    twi_view dense = twi_dense_view(shape);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->size[axis] > 1 && view->stride[axis] != dense.stride[axis])
            return false;
    return view->offset == 0;
}

twi_shape_text twi_show_shape(const twi_shape *shape) {
    twi_shape_text text = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%lld",
                                   axis ? "," : "", (long long)shape->size[axis]);
    text.chars[length] = ']';
    return text;
}
