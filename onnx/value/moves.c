#include "onnx/value/moves.h"

#include "onnx/run/job.h"

#include <string.h>

bool onnx_is_needed(const onnx_call *c) {
    return onnx_wants(c, 0) && c->node->out.items[0]->on_host;
}

bool onnx_suits_host(const onnx_call *c, const onnx_shape *shape) {
    int64_t count = onnx_count(shape), known = TNW_MAX_RANK;
    for (int i = 0; i < c->in_count && known < count; i++)
        known += onnx_has(c, i) && onnx_in(c, i)->numbers ? onnx_in(c, i)->count : 0;
    return count >= 0 && count <= ONNX_MOST_HOST_NUMBERS && (count <= known || onnx_is_needed(c));
}

int64_t onnx_span(const onnx_shape *shape, int first, int end) {
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= shape->size[axis];
    return count;
}

int64_t onnx_broadcast_index(const onnx_shape *from, const onnx_shape *to, int64_t index) {
    int64_t found = 0, stride = 1;
    for (int back = 1; back <= from->rank; back++) {
        int64_t size = from->size[from->rank - back];
        found += index % size * stride;
        index /= to->size[to->rank - back];
        stride *= size;
    }
    return found;
}

onnx_value *onnx_whole_number(onnx_call *c, onnx_type type, int64_t number) {
    onnx_value *value = onnx_host_value(c, type, &(onnx_shape){0});
    if (value->count)
        value->numbers[0].integer = number;
    return value;
}

/* ---- One source. Its stored form is moved, so that a small weight stays small. ---- */

static bool moves_as_stored(const onnx_value *x) {
    return x->tensor && (!x->packed || onnx_type_of(x->type)->bits == 8);
}

static tnw_tensor *source(onnx_call *c, onnx_value *x) {
    return moves_as_stored(x) ? x->tensor : onnx_value_tensor(c->ctx, x);
}

static onnx_value *moved(onnx_call *c, const onnx_value *x, tnw_tensor *t) {
    onnx_value *y = onnx_stored_value(c, x->type, t);
    if (y->count) {
        y->packed = x->packed && moves_as_stored(x);
        y->saturated = x->saturated;
    }
    return y;
}

static bool on_host(const onnx_call *c, const onnx_value *x, const onnx_shape *shape) {
    return x->numbers && onnx_suits_host(c, shape);
}

static onnx_value *strided(onnx_call *c, const onnx_value *x, const onnx_shape *shape,
                           int64_t offset, const int64_t *strides) {
    onnx_value *y = onnx_host_value(c, x->type, shape);
    for (int64_t i = 0; i < y->count; i++) {
        int64_t at = offset, rest = i;
        for (int axis = shape->rank; axis-- > 0; rest /= shape->size[axis])
            at += rest % shape->size[axis] * strides[axis];
        y->numbers[i] = x->numbers[at];
    }
    return y;
}

onnx_value *onnx_reshaped(onnx_call *c, onnx_value *x, const onnx_shape *shape) {
    if (onnx_same_shape(&x->shape, shape))
        return x;
    if (onnx_count(shape) != x->count)
        return moved(
            c, x, onnx_fail(c, "cannot reshape %s to %s", ONNX_SHOW(&x->shape), ONNX_SHOW(shape)));
    if (!x->numbers || x->count > ONNX_MOST_HOST_NUMBERS)
        return moved(c, x, onnx_reshape(source(c, x), shape));
    onnx_value *y = onnx_host_value(c, x->type, shape);
    memcpy(y->numbers, x->numbers, (size_t)y->count * sizeof *y->numbers);
    return y;
}

onnx_value *onnx_expanded(onnx_call *c, onnx_value *x, int axis) {
    if (x->shape.rank == TNW_MAX_RANK)
        return moved(c, x, onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK));
    onnx_shape shape = {x->shape.rank + 1};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = i == axis ? 1 : x->shape.size[i - (i > axis)];
    return onnx_reshaped(c, x, &shape);
}

onnx_value *onnx_permuted(onnx_call *c, onnx_value *x, const int64_t *axes) {
    if (!on_host(c, x, &x->shape))
        return moved(c, x, tnw_permute(source(c, x), axes, x->shape.rank));
    onnx_shape shape = x->shape;
    int64_t strides[TNW_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.size[axis] = x->shape.size[axes[axis]];
        strides[axis] = onnx_span(&x->shape, (int)axes[axis] + 1, shape.rank);
    }
    return strided(c, x, &shape, 0, strides);
}

onnx_value *onnx_sliced(onnx_call *c, onnx_value *x, int axis, int64_t start, int64_t count,
                        int64_t step) {
    onnx_shape shape = x->shape;
    if (c->error.code || (count == shape.size[axis] && step == 1))
        return x;
    shape.size[axis] = count;
    start = count ? start : 0;
    step = count > 1 ? step : 1;
    int64_t stop = start + count * step, strides[TNW_MAX_RANK];
    if (!on_host(c, x, &shape))
        return moved(c, x, tnw_slice(source(c, x), axis, start, stop < 0 ? TNW_NONE : stop, step));
    for (int i = 0; i < shape.rank; i++)
        strides[i] = onnx_span(&x->shape, i + 1, shape.rank);
    int64_t offset = start * strides[axis];
    strides[axis] *= step;
    return strided(c, x, &shape, offset, strides);
}

onnx_value *onnx_item(onnx_call *c, onnx_value *x, int axis, int64_t index) {
    onnx_shape shape = {x->shape.rank - 1};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = x->shape.size[i + (i >= axis)];
    return onnx_reshaped(c, onnx_sliced(c, x, axis, index, 1, 1), &shape);
}

onnx_value *onnx_broadcast(onnx_call *c, onnx_value *x, const onnx_shape *shape) {
    onnx_shape both = *shape;
    if (!onnx_broadcast_shapes(&both, &x->shape))
        return moved(c, x,
                     onnx_fail(c, "the shapes %s and %s do not broadcast", ONNX_SHOW(&x->shape),
                               ONNX_SHOW(shape)));
    if (onnx_same_shape(&both, &x->shape))
        return x;
    if (!on_host(c, x, &both) || (both.rank > 1 && !onnx_is_needed(c)))
        return moved(c, x, tnw_broadcast_to(source(c, x), both.size, both.rank));
    onnx_value *y = onnx_host_value(c, x->type, &both);
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] = x->numbers[onnx_broadcast_index(&x->shape, &both, i)];
    return y;
}

/* ---- Several sources ---- */

static bool check_indices(onnx_call *c, const onnx_value *indices, int64_t size) {
    for (int64_t i = 0; indices->numbers && i < indices->count && !c->error.code; i++) {
        int64_t index = indices->numbers[i].integer;
        if (index < -size || index >= size)
            twi_fail(&c->error, TNW_ERROR_INDEX,
                     "index %lld is out of range for an axis of size %lld", (long long)index,
                     (long long)size);
    }
    return !c->error.code;
}

onnx_value *onnx_taken(onnx_call *c, onnx_value *x, onnx_value *indices, int axis) {
    int64_t size = x->shape.size[axis];
    onnx_shape shape = {x->shape.rank - 1 + indices->shape.rank};
    if (!onnx_is_integer(indices->type))
        onnx_fail(c, "the indices are %s, not integers", onnx_type_of(indices->type)->name);
    else if (shape.rank > TNW_MAX_RANK)
        onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK);
    if (!check_indices(c, indices, size))
        return x;
    int added = indices->shape.rank;
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = i < axis           ? x->shape.size[i]
                        : i < axis + added ? indices->shape.size[i - axis]
                                           : x->shape.size[i - added + 1];
    if (indices->numbers && indices->count == 1) /* A view moves nothing. */
        return onnx_reshaped(
            c, onnx_sliced(c, x, axis, (indices->numbers[0].integer + size) % size, 1, 1), &shape);
    if (!indices->numbers || !on_host(c, x, &shape))
        return moved(c, x, tnw_take(source(c, x), onnx_value_tensor(c->ctx, indices), axis));
    onnx_value *y = onnx_host_value(c, x->type, &shape);
    int64_t inner = onnx_span(&x->shape, axis + 1, x->shape.rank);
    for (int64_t i = 0; i < y->count; i++) {
        int64_t index = (indices->numbers[i / inner % indices->count].integer + size) % size;
        y->numbers[i] = x->numbers[(i / inner / indices->count * size + index) * inner + i % inner];
    }
    return y;
}

/* Exporters join an empty stand-in of any shape to a cache at the first step. */
static bool joined_shape(onnx_call *c, onnx_value *const *parts, int64_t count, int axis,
                         onnx_shape *shape) {
    const onnx_value *model = parts[0];
    for (int64_t i = 1; i < count && !model->count; i++)
        model = parts[i]->count ? parts[i] : model;
    *shape = model->shape;
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        shape->size[axis] = parts[i]->shape.size[axis];
        if (parts[i]->type != model->type)
            return !onnx_fail(c, "cannot join %s and %s", onnx_type_of(model->type)->name,
                              onnx_type_of(parts[i]->type)->name);
        if (onnx_same_shape(shape, &parts[i]->shape) && axis < shape->rank)
            total = twi_min(total + shape->size[axis], INT64_MAX / 2);
        else if (parts[i]->count || axis >= shape->rank)
            return !onnx_fail(c, "the shapes %s and %s differ beside axis %d",
                              ONNX_SHOW(&model->shape), ONNX_SHOW(&parts[i]->shape), axis);
    }
    shape->size[axis] = total;
    return true;
}

static onnx_value *joined_on_host(onnx_call *c, onnx_value *const *parts, int64_t count, int axis,
                                  const onnx_shape *shape) {
    onnx_value *y = onnx_host_value(c, parts[0]->type, shape);
    int64_t rows = y->count ? onnx_span(shape, 0, axis) : 0;
    onnx_number *to = y->numbers;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < count; i++)
            for (int64_t length = parts[i]->count / rows, j = 0; j < length; j++)
                *to++ = parts[i]->numbers[row * length + j];
    return y;
}

/* Floats that are all stored as halves stay so. */
static onnx_value *joined_on_device(onnx_call *c, onnx_value *const *parts, int64_t count,
                                    int axis) {
    tnw_tensor **tensors = (tnw_tensor **)onnx_allocate(c, count, sizeof *tensors);
    onnx_type type = parts[0]->type;
    bool are_halves = type == ONNX_FLOAT;
    int filled = 0;
    for (int64_t i = 0; i < count; i++)
        are_halves &= tnw_tensor_dtype(parts[i]->tensor) == TNW_F16;
    for (int64_t i = 0; tensors && i < count; i++)
        if (parts[i]->count)
            tensors[filled++] = are_halves ? parts[i]->tensor : onnx_tensor_of(c, parts[i]);
    if (!tensors)
        return parts[0];
    return (are_halves ? onnx_stored_value : onnx_device_value)(c, type,
                                                                tnw_concat(tensors, filled, axis));
}

onnx_value *onnx_joined(onnx_call *c, onnx_value *const *parts, int64_t count, int axis) {
    onnx_shape shape;
    if (c->error.code || !joined_shape(c, parts, count, axis, &shape))
        return parts[0];
    int64_t filled = 0, last = 0, total = onnx_count(&shape);
    bool known = total >= 0 && total <= (onnx_is_needed(c) ? ONNX_MOST_HOST_NUMBERS : ONNX_SMALL);
    for (int64_t i = 0; i < count; i++) {
        known &= parts[i]->numbers || !parts[i]->count;
        last = parts[i]->count ? i : last;
        filled += parts[i]->count > 0;
    }
    if (filled == 1)
        return parts[last];
    if (known || !filled)
        return joined_on_host(c, parts, count, axis, &shape);
    return joined_on_device(c, parts, count, axis);
}

onnx_value *onnx_stacked(onnx_call *c, onnx_value *const *parts, int64_t count, int64_t axis) {
    int place = onnx_axis(c, axis, parts[0]->shape.rank + 1);
    onnx_value **expanded = (onnx_value **)onnx_allocate(c, count, sizeof *expanded);
    for (int64_t i = 0; expanded && i < count; i++) {
        if (parts[i]->kind != ONNX_TENSOR || !onnx_same_shape(&parts[i]->shape, &parts[0]->shape))
            onnx_fail(c, "cannot stack the shapes %s and %s", ONNX_SHOW(&parts[0]->shape),
                      ONNX_SHOW(&parts[i]->shape));
        expanded[i] = c->error.code ? parts[i] : onnx_expanded(c, parts[i], place);
    }
    return c->error.code ? parts[0] : onnx_joined(c, expanded, count, place);
}
