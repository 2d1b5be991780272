/* Ops whose result's size depends on data. A run pauses for that size. */
#include "onnx/ops/math/arithmetic.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"
#include "runtime/front_end.h"

#include <math.h>
#include <stdlib.h>

/* The row-major numbers of the elements that are not zero; NULL while it waits. */
static onnx_value *true_places(onnx_call *c, onnx_value *x) {
    onnx_value *flags = onnx_cast(c, x, ONNX_BOOL);
    if (flags->numbers) {
        int64_t count = 0;
        for (int64_t i = 0; i < flags->count; i++)
            count += flags->numbers[i].integer != 0;
        onnx_value *places = onnx_host_value(c, ONNX_INT64, &(onnx_shape){1, {count}});
        for (int64_t i = 0, at = 0; at < places->count; i++)
            if (flags->numbers[i].integer)
                places->numbers[at++].integer = i;
        return places;
    }
    /* The count and the places must see the same data, which two kernels that each worked it out
     * might not. A failure shows again in the count. */
    tnw_tensor *data = onnx_tensor_of(c, x);
    if (x->tensor && !twi_front_is_symbolic(x->tensor))
        tnw_eval(&x->tensor, 1);
    onnx_value *count = onnx_fetch(c, tnw_count_nonzero(data, TNW_ALL_AXES, false));
    if (!count)
        return NULL;
    return onnx_device_value(
        c, ONNX_INT64, twi_front_true_places(onnx_tensor_of(c, flags), count->numbers[0].integer));
}

static tnw_tensor *nonzero(onnx_call *c) {
    onnx_shape shape = onnx_in(c, 0)->shape;
    onnx_value *places = true_places(c, onnx_in(c, 0)), *rows[TNW_MAX_RANK];
    if (!places)
        return NULL;
    for (int axis = shape.rank - 1; axis > 0; axis--) {
        onnx_value *size = onnx_whole_number(c, ONNX_INT64, shape.size[axis]);
        rows[axis] = onnx_binary(c, ONNX_MOD, places, size);
        places = onnx_binary(c, ONNX_DIV, places, size);
    }
    rows[0] = places;
    return onnx_set_value(c, 0, onnx_stacked(c, rows, twi_max(shape.rank, 1), 0));
}

static onnx_value *along_axis(onnx_call *c, int *axis) {
    onnx_value *x = onnx_in(c, 0);
    if (!onnx_has_attribute(c, "axis"))
        x = onnx_reshaped(c, x, &(onnx_shape){1, {x->count}});
    *axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank);
    return x;
}

static tnw_tensor *compress(onnx_call *c) {
    int axis;
    onnx_value *x = along_axis(c, &axis), *places = true_places(c, onnx_in(c, 1));
    return places ? onnx_set_value(c, 0, onnx_taken(c, x, places, axis)) : NULL;
}

/* ---- Unique, on the host ---- */

typedef struct slice {
    const onnx_value *of; /* a matrix with a row for each slice */
    int64_t row;
} slice;

typedef struct group {
    int64_t first_row, start, count; /* the last two, among the sorted slices */
} group;

static int compare_numbers(onnx_type type, onnx_number a, onnx_number b) {
    if (onnx_is_float(type) && (isnan(a.real) || isnan(b.real)))
        return !!isnan(a.real) - !!isnan(b.real);
    return (int)(onnx_operate(ONNX_GREATER, type, a, b).integer -
                 onnx_operate(ONNX_LESS, type, a, b).integer);
}

static int compare_slices(const slice *a, const slice *b) {
    int64_t length = a->of->shape.size[1];
    int order = 0;
    for (int64_t i = 0; i < length && !order; i++)
        order = compare_numbers(a->of->type, a->of->numbers[a->row * length + i],
                                a->of->numbers[b->row * length + i]);
    return order;
}

static int by_value(const void *left, const void *right) {
    const slice *a = left, *b = right;
    int order = compare_slices(a, b);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static int by_first_row(const void *left, const void *right) {
    const group *a = left, *b = right;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

static int64_t find_groups(const onnx_value *matrix, int64_t rows, slice *slices, group *groups) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++)
        slices[i] = (slice){matrix, i};
    qsort(slices, (size_t)rows, sizeof *slices, by_value);
    for (int64_t i = 0; i < rows; i++) {
        if (!i || compare_slices(&slices[i - 1], &slices[i]))
            groups[count++] = (group){slices[i].row, i};
        groups[count - 1].count++;
    }
    return count;
}

static tnw_tensor *unique(onnx_call *c) {
    int axis;
    onnx_value *x = along_axis(c, &axis);
    int64_t rows = x->shape.size[axis];
    tnw_tensor *moved = tnw_moveaxis(onnx_tensor_of(c, x), TNW_AXES(axis), TNW_AXES(0));
    const onnx_value *matrix =
        onnx_fetch(c, tnw_reshape(moved, TNW_SHAPE(rows, rows ? x->count / rows : 0)));
    if (matrix && !x->count && rows > ONNX_SMALL)
        return onnx_unsupported(c, "it has %lld slices of no elements", (long long)rows);
    slice *slices = matrix ? onnx_allocate(c, rows, sizeof *slices) : NULL;
    group *groups = slices ? onnx_allocate(c, rows, sizeof *groups) : NULL;
    if (!groups)
        return NULL;
    onnx_shape distinct = {1, {find_groups(matrix, rows, slices, groups)}};
    if (!onnx_int(c, "sorted", 1))
        qsort(groups, (size_t)distinct.size[0], sizeof *groups, by_first_row);
    onnx_value *firsts = onnx_host_value(c, ONNX_INT64, &distinct);
    onnx_value *counts = onnx_host_value(c, ONNX_INT64, &distinct);
    onnx_value *inverse = onnx_host_value(c, ONNX_INT64, &(onnx_shape){1, {rows}});
    for (int64_t g = 0; g < distinct.size[0] && !c->error.code; g++) {
        firsts->numbers[g].integer = groups[g].first_row;
        counts->numbers[g].integer = groups[g].count;
        for (int64_t i = 0; i < groups[g].count; i++)
            inverse->numbers[slices[groups[g].start + i].row].integer = g;
    }
    onnx_set_value(c, 1, firsts);
    onnx_set_value(c, 2, inverse);
    onnx_set_value(c, 3, counts);
    return onnx_set_value(c, 0, onnx_taken(c, x, firsts, axis));
}

const onnx_op onnx_sized_ops[] = {
    {"NonZero", 9, nonzero, 1, 1, 1},
    {"Compress", 9, compress, 2, 2, 1, "axis:i"},
    {"Unique", 11, unique, 1, 1, 4, "axis:i sorted:i", 0, ONNX_MOVES},
    {0},
};
