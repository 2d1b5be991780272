/* Shapes, and the lives of values. */
#include "onnx/value/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t onnx_count(const onnx_shape *shape) {
    const int64_t most = (int64_t)1 << 48;
    int64_t count = 1;
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis];
        if (size < 0 || size > most / count)
            return -1;
        empty |= size == 0;
        count *= twi_max(size, 1);
    }
    return empty ? 0 : count;
}

onnx_shape onnx_shape_of(const tnw_tensor *t) {
    onnx_shape shape = {tnw_rank(t)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = tnw_dim(t, axis);
    return shape;
}

bool onnx_same_shape(const onnx_shape *a, const onnx_shape *b) {
    return a->rank == b->rank && !memcmp(a->size, b->size, (size_t)a->rank * sizeof *a->size);
}

bool onnx_broadcast_shapes(onnx_shape *shape, const onnx_shape *other) {
    onnx_shape both = {(int)twi_max(shape->rank, other->rank)};
    for (int back = 1; back <= both.rank; back++) {
        int64_t a = back <= shape->rank ? shape->size[shape->rank - back] : 1;
        int64_t b = back <= other->rank ? other->size[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        both.size[both.rank - back] = a == 1 ? b : a;
    }
    if (onnx_count(&both) < 0)
        return false;
    *shape = both;
    return true;
}

onnx_shape_text onnx_show_shape(const onnx_shape *shape) {
    onnx_shape_text text = {"["};
    size_t at = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        at += (size_t)snprintf(text.chars + at, sizeof text.chars - at, "%s%lld", axis ? "," : "",
                               (long long)shape->size[axis]);
    text.chars[at] = ']';
    return text;
}

onnx_value *onnx_value_new(onnx_type type, const onnx_shape *shape) {
    onnx_value *value = malloc(sizeof *value);
    if (value)
        *value = (onnx_value){1, ONNX_TENSOR, type, *shape, onnx_count(shape)};
    return value;
}

bool onnx_value_reserve(onnx_value *value) {
    if ((uint64_t)value->count < SIZE_MAX / sizeof(onnx_number))
        value->numbers = calloc((size_t)value->count + 1, sizeof(onnx_number));
    return value->numbers != NULL;
}

void onnx_value_forget(onnx_value *value) {
    free(value->numbers);
    value->numbers = NULL;
}

onnx_value *onnx_value_retain(onnx_value *value) {
    if (value && value->refs)
        value->refs++;
    return value;
}

/* A value with no references is static. */
void onnx_value_release(onnx_value *value) {
    if (!value || !value->refs || --value->refs)
        return;
    for (int64_t i = 0; value->items && i < value->count; i++)
        onnx_value_release(value->items[i]);
    if (value->origin) {
        tnw_release(value->origin->base);
        tnw_release(value->origin->keys);
        tnw_release(value->origin->mask);
    }
    tnw_release(value->tensor);
    free(value->origin);
    free((void *)value->items);
    free(value->numbers);
    free(value);
}
