/* An op's attributes, and the inputs that take their place in newer opsets. */
#include "onnx/run/control.h"

#include <string.h>

static const onnx_attribute *find(const onnx_call *c, const char *name) {
    return name ? onnx_find_attribute(&c->node->attributes, name) : NULL;
}

bool onnx_has_attribute(const onnx_call *c, const char *name) { return find(c, name) != NULL; }

int64_t onnx_int(const onnx_call *c, const char *name, int64_t otherwise) {
    const onnx_attribute *a = find(c, name);
    return a && a->kind == 'i' ? a->ints[0] : otherwise;
}

double onnx_real(const onnx_call *c, const char *name, double otherwise) {
    const onnx_attribute *a = find(c, name);
    return a && a->kind == 'f' ? a->reals[0] : otherwise;
}

const char *onnx_string_at(const onnx_call *c, const char *name, int index) {
    const onnx_attribute *a = find(c, name);
    return a && a->strings && index < a->count ? a->strings[index] : NULL;
}

const char *onnx_string(const onnx_call *c, const char *name, const char *otherwise) {
    const char *value = onnx_string_at(c, name, 0);
    return value ? value : otherwise;
}

bool onnx_string_is(const onnx_call *c, const char *name, const char *value) {
    return !strcmp(onnx_string(c, name, ""), value);
}

onnx_value *onnx_tensor_attribute(const onnx_call *c, const char *name) {
    const onnx_attribute *a = find(c, name);
    return a && a->tensor ? a->tensor->value : NULL;
}

const onnx_graph *onnx_graph_attribute(const onnx_call *c, const char *name) {
    const onnx_attribute *a = find(c, name);
    return a ? a->graph : NULL;
}

/* NULL if it is left out. */
static const onnx_value *host_input(onnx_call *c, const char *name, int input) {
    const onnx_value *value = onnx_in(c, input);
    if (value && find(c, name))
        onnx_fail(c, "it has both the attribute %s and input %d", name, input);
    else if (value && !value->numbers)
        onnx_fail(c, "the numbers of input %d are not on the host", input);
    return c->error.code ? NULL : value;
}

onnx_ints onnx_int_list(onnx_call *c, const char *name, int input) {
    const onnx_attribute *a = find(c, name);
    const onnx_value *value = host_input(c, name, input);
    if (!value)
        return a && a->ints ? (onnx_ints){a->count, a->ints, true} : (onnx_ints){0};
    if (!onnx_is_float(value->type))
        return (onnx_ints){value->count, &value->numbers->integer, true};
    int64_t *items = onnx_allocate(c, value->count, sizeof *items);
    for (int64_t i = 0; items && i < value->count; i++)
        items[i] = onnx_integer_at(value, i);
    return (onnx_ints){items ? value->count : 0, items, true};
}

onnx_reals onnx_real_list(onnx_call *c, const char *name, int input) {
    const onnx_attribute *a = find(c, name);
    const onnx_value *value = host_input(c, name, input);
    if (!value)
        return a && a->reals ? (onnx_reals){a->count, a->reals, true} : (onnx_reals){0};
    double *items = onnx_allocate(c, value->count, sizeof *items);
    for (int64_t i = 0; items && i < value->count; i++)
        items[i] = onnx_real_at(value, i);
    return (onnx_reals){items ? value->count : 0, items, true};
}

static const onnx_value *single_input(onnx_call *c, int input) {
    const onnx_value *value = host_input(c, NULL, input);
    if (value && value->count != 1)
        onnx_fail(c, "input %d has the shape %s, not one element", input, ONNX_SHOW(&value->shape));
    return c->error.code ? NULL : value;
}

int64_t onnx_int_input(onnx_call *c, int input, int64_t otherwise) {
    const onnx_value *value = single_input(c, input);
    return value ? onnx_integer_at(value, 0) : otherwise;
}

double onnx_real_input(onnx_call *c, int input, double otherwise) {
    const onnx_value *value = single_input(c, input);
    return value ? onnx_real_at(value, 0) : otherwise;
}

int onnx_axis(onnx_call *c, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    onnx_fail(c, "axis %lld is out of range for rank %d", (long long)axis, rank);
    return 0;
}

onnx_shape onnx_shape_from(onnx_call *c, onnx_ints sizes) {
    onnx_shape shape = {(int)twi_min(sizes.count, TNW_MAX_RANK)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = sizes.items[axis];
    if (sizes.count > TNW_MAX_RANK)
        onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK);
    else if (onnx_count(&shape) < 0)
        onnx_fail(c, "no tensor can have the shape %s", ONNX_SHOW(&shape));
    return c->error.code ? (onnx_shape){1, {0}} : shape;
}
