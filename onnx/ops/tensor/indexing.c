/* Gathers and scatters. */
#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"
#include "runtime/front_end.h"

#include <string.h>

static tnw_tensor *gather(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank);
    return onnx_set_value(c, 0, onnx_taken(c, x, onnx_in(c, 1), axis));
}

/* Beside the axis, the indices may be smaller than the data. */
static int elements_axis(onnx_call *c) {
    const onnx_shape *data = &onnx_in(c, 0)->shape, *indices = &onnx_in(c, 1)->shape;
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), data->rank);
    for (int i = 0; i < data->rank; i++)
        if (data->rank != indices->rank || (i != axis && indices->size[i] > data->size[i]))
            onnx_fail(c, "the indices %s do not fit %s beside axis %d", ONNX_SHOW(indices),
                      ONNX_SHOW(data), axis);
    return axis;
}

static tnw_tensor *gather_elements(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0), *indices = onnx_tensor(c, 1);
    int axis = elements_axis(c);
    for (int i = 0; i < tnw_rank(x); i++)
        x = i == axis ? x : tnw_slice(x, i, 0, tnw_dim(indices, i), 1);
    return tnw_gather(x, indices, axis);
}

/* ---- Positions as row-major numbers ---- */

/* 0 up to `size`, along one axis of a tensor of that rank. */
static tnw_tensor *counting(onnx_call *c, int64_t size, int axis, int rank) {
    return onnx_reshape(onnx_iota(c, size),
                        &(onnx_shape){rank - axis, {size, 1, 1, 1, 1, 1, 1, 1}});
}

static tnw_tensor *refined(onnx_call *c, tnw_tensor *number, int64_t size, tnw_tensor *index) {
    return number ? tnw_add(tnw_mul(number, onnx_integer(c, size)), index) : index;
}

static tnw_tensor *flat_numbers(onnx_call *c, tnw_tensor *number, const onnx_shape *shape,
                                int64_t rows) {
    if (rows > INT32_MAX)
        return onnx_unsupported(c, "it would index 2^31 elements or more");
    number = number ? number : tnw_zeros(c->ctx, TNW_I32, TNW_RANK_0);
    number = tnw_broadcast_to(number, shape->size, shape->rank);
    return twi_front_bounded(tnw_reshape(number, TNW_SHAPE(onnx_count(shape))), 0, rows - 1);
}

/* What the tuples of GatherND and ScatterND pick, with the data seen as a matrix. */
typedef struct picks {
    tnw_tensor *rows;
    onnx_shape matrix, picked;
} picks;

static picks tuple_picks(onnx_call *c, int64_t batch) {
    const onnx_shape *data = &onnx_in(c, 0)->shape;
    onnx_shape tuples = onnx_in(c, 1)->shape;
    int64_t length = tuples.rank ? tuples.size[--tuples.rank] : -1;
    if (length < 0 || batch < 0 || batch > tuples.rank || batch + length > data->rank ||
        memcmp(tuples.size, data->size, (size_t)batch * sizeof *data->size))
        return (picks){onnx_fail(c, "the indices %s do not fit %s",
                                 ONNX_SHOW(&onnx_in(c, 1)->shape), ONNX_SHOW(data))};
    int end = (int)(batch + length);
    if (tuples.rank + data->rank - end > TNW_MAX_RANK)
        return (picks){onnx_unsupported(c, "a tensor would have over %d axes", TNW_MAX_RANK)};
    tnw_tensor *number = NULL, *indices = onnx_tensor(c, 1);
    for (int axis = 0; axis < end; axis++) {
        int64_t size = data->size[axis];
        tnw_tensor *index =
            axis < batch ? counting(c, size, axis, tuples.rank)
                         : twi_front_indices(onnx_reshape(tnw_slice(indices, -1, axis - batch,
                                                                    axis - batch + 1, 1),
                                                          &tuples),
                                             size);
        number = refined(c, number, size, index);
    }
    picks p = {.matrix = {2, {onnx_span(data, 0, end), onnx_span(data, end, data->rank)}},
               .picked = tuples};
    for (int axis = end; axis < data->rank; axis++)
        p.picked.size[p.picked.rank++] = data->size[axis];
    p.rows = flat_numbers(c, number, &tuples, p.matrix.size[0]);
    return p;
}

static tnw_tensor *gather_nd(onnx_call *c) {
    picks p = tuple_picks(c, onnx_int(c, "batch_dims", 0));
    return onnx_reshape(tnw_take(onnx_reshape(onnx_tensor(c, 0), &p.matrix), p.rows, 0), &p.picked);
}

/* ---- Scatters, as updates of a matrix's rows ---- */

/* Sorts the updates by their rows, and folds each run into its last update, which then stays. Each
 * step doubles the reach. */
static tnw_tensor *put_folded(tnw_tensor *x, tnw_tensor *rows, tnw_tensor *updates,
                              tnw_tensor *(*fold)(tnw_tensor *, tnw_tensor *)) {
    tnw_tensor *order = tnw_argsort(rows, 0, false);
    int64_t count = tnw_numel(rows);
    rows = tnw_take(rows, order, 0);
    updates = tnw_take(updates, order, 0);
    for (int64_t reach = 1; reach < count; reach *= 2) {
        tnw_tensor *before = tnw_pad(tnw_slice(rows, 0, 0, -reach, 1), TNW_SHAPE(reach, 0), -1);
        tnw_tensor *earlier =
            tnw_pad(tnw_slice(updates, 0, 0, -reach, 1), TNW_SHAPE(reach, 0, 0, 0), 0);
        updates =
            tnw_where(tnw_expand_dims(tnw_equal(rows, before), 1), fold(earlier, updates), updates);
    }
    return tnw_put(x, rows, fold(tnw_take(x, rows, 0), updates), 0);
}

static tnw_tensor *averaged(onnx_call *c, tnw_tensor *sums, tnw_tensor *rows) {
    tnw_tensor *counts = tnw_ones(c->ctx, TNW_I32, TNW_SHAPE(tnw_dim(sums, 0), 1));
    counts = tnw_scatter_add(counts, rows, tnw_ones(c->ctx, TNW_I32, TNW_SHAPE(1, 1)), 0);
    return (onnx_is_float(c->type) ? tnw_div : tnw_floor_divide)(sums, counts);
}

static tnw_tensor *multiplied(onnx_call *c, tnw_tensor *x, tnw_tensor *rows, tnw_tensor *updates) {
    tnw_tensor *y = put_folded(x, rows, updates, c->type == ONNX_BOOL ? tnw_minimum : tnw_mul);
    if (!onnx_is_integer(c->type))
        return y;
    return onnx_checked(y, c->type, (onnx_bounds){-0x1p63, 0x1p63},
                        put_folded(onnx_f32(x), rows, onnx_f32(updates), tnw_mul));
}

static tnw_tensor *scatter_rows(onnx_call *c, const picks *p) {
    const onnx_shape *given = &onnx_in(c, 2)->shape;
    if (!onnx_ok(c, p->rows) || !onnx_same_shape(given, &p->picked))
        return onnx_fail(c, "the updates have the shape %s, not %s", ONNX_SHOW(given),
                         ONNX_SHOW(&p->picked));
    const char *how = onnx_string(c, "reduction", "none");
    bool selects = !strcmp(how, "none") || !strcmp(how, "min") || !strcmp(how, "max");
    tnw_tensor *x = selects ? onnx_tensor(c, 0) : onnx_value_exact(c->ctx, onnx_in(c, 0));
    tnw_tensor *updates = selects ? onnx_tensor(c, 2) : onnx_value_exact(c->ctx, onnx_in(c, 2));
    if (!tnw_numel(updates))
        return onnx_ok(c, updates) ? x : NULL;
    x = onnx_reshape(x, &p->matrix);
    updates = tnw_reshape(updates, TNW_SHAPE(-1, p->matrix.size[1]));
    if (!strcmp(how, "none")) {
        x = tnw_put(x, p->rows, updates, 0);
    } else if (selects) {
        x = put_folded(x, p->rows, updates, strcmp(how, "min") ? tnw_maximum : tnw_minimum);
    } else if (!strcmp(how, "mul")) {
        x = multiplied(c, x, p->rows, updates);
    } else {
        tnw_tensor *rows = tnw_expand_dims(p->rows, 1);
        x = tnw_scatter_add(tnw_tensor_dtype(x) == TNW_U8 ? tnw_cast(x, TNW_U32) : x, rows, updates,
                            0);
        x = strcmp(how, "add") ? averaged(c, x, rows) : x;
        x = onnx_is_integer(c->type) ? onnx_wrapped(x, c->type) : x;
    }
    return onnx_reshape(x, &onnx_in(c, 0)->shape);
}

static tnw_tensor *scatter_nd(onnx_call *c) {
    picks p = tuple_picks(c, 0);
    return scatter_rows(c, &p);
}

static tnw_tensor *scatter_elements(onnx_call *c) {
    const onnx_value *data = onnx_in(c, 0);
    picks p = {.matrix = {2, {data->count, 1}}, .picked = onnx_in(c, 1)->shape};
    int axis = elements_axis(c);
    tnw_tensor *number = NULL;
    for (int i = 0; i < data->shape.rank && !c->error.code; i++)
        number = refined(c, number, data->shape.size[i],
                         i == axis ? twi_front_indices(onnx_tensor(c, 1), data->shape.size[i])
                                   : counting(c, p.picked.size[i], i, p.picked.rank));
    p.rows = flat_numbers(c, number, &p.picked, data->count);
    return scatter_rows(c, &p);
}

static tnw_tensor *reverse_sequence(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0);
    int rank = tnw_rank(x), time = (int)onnx_int(c, "time_axis", 0), batch = !time;
    if (rank < 2 || onnx_int(c, "batch_axis", 1) != batch ||
        onnx_in(c, 1)->count != tnw_dim(x, batch))
        return onnx_fail(c, "it needs a time and a batch axis, and a length for each sequence");
    onnx_shape across = {rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    across.size[batch] = tnw_dim(x, batch);
    tnw_tensor *lengths = onnx_reshape(onnx_tensor(c, 1), &across);
    tnw_tensor *steps = counting(c, tnw_dim(x, time), time, rank);
    tnw_tensor *back = tnw_sub(tnw_sub(lengths, steps), onnx_integer(c, 1));
    return tnw_gather(x, tnw_where(tnw_less(steps, lengths), back, steps), time);
}

#define REDUCTION "reduction:s=none|add|mul|min|max|mean"

const onnx_op onnx_indexing_ops[] = {
    {"Gather", 1, gather, 2, 2, 1, "axis:i", 0, ONNX_HOSTED | ONNX_MOVES},
    {"GatherElements", 11, gather_elements, 2, 2, 1, "axis:i", 0, ONNX_MOVES},
    {"GatherND", 11, gather_nd, 2, 2, 1, "batch_dims:i", 0, ONNX_MOVES},
    {"Scatter", 9, scatter_elements, 3, 3, 1, "axis:i", 0, ONNX_MOVES},
    {"ScatterElements", 11, scatter_elements, 3, 3, 1, "axis:i " REDUCTION, 0, ONNX_MOVES},
    {"ScatterND", 11, scatter_nd, 3, 3, 1, REDUCTION, 0, ONNX_MOVES},
    {"ReverseSequence", 10, reverse_sequence, 2, 2, 1, "batch_axis:i=0|1 time_axis:i=0|1", 0,
     ONNX_MOVES},
    {0},
};
