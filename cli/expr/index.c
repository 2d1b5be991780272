/* x[...]: NumPy's indexing with integers, slices, None, an ellipsis and one tensor of indices. */
#include "cli/expr/value.h"

static bool is_index_tensor(expr_value index) {
    return index.kind == EXPR_TENSOR || expr_is_sequence(index);
}

/* Wraps a negative index. -1 after a fault. */
static int64_t position(expr_state *state, expr_value index, int64_t size) {
    int64_t i = expr_to_integer(state, index);
    if (i >= -size && i < size)
        return i < 0 ? i + size : i;
    expr_fail(state, index.at, "index %lld is out of range for size %lld", (long long)i,
              (long long)size);
    return -1;
}

static expr_value pick_item(expr_state *state, expr_value sequence, expr_value indices) {
    int64_t i =
        position(state, indices.count == 1 ? indices.first->value : indices, sequence.count);
    if (state->failed)
        return sequence;
    const expr_item *item = sequence.first;
    while (i-- > 0)
        item = item->next;
    return item->value;
}

static tnw_tensor *slice(expr_state *state, tnw_tensor *x, int axis, expr_value range) {
    int64_t parts[3] = {TNW_NONE, TNW_NONE, 1};
    int i = 0;
    for (const expr_item *item = range.first; item; item = item->next, i++)
        if (item->value.kind != EXPR_NONE)
            parts[i] = expr_to_integer(state, item->value);
    return tnw_slice(x, axis, parts[0], parts[1], parts[2]);
}

/* Where NumPy would pair index tensors, or move their axes to the front, refuse. */
static void check_index_tensors(expr_state *state, expr_value indices) {
    int tensors = 0, groups = 0;
    bool in_group = false;
    for (const expr_item *item = indices.first; item; item = item->next) {
        bool picks = is_index_tensor(item->value) || item->value.kind == EXPR_INTEGER;
        tensors += is_index_tensor(item->value);
        groups += picks && !in_group;
        in_group = picks;
        if (tensors > 1)
            expr_fail(state, item->value.at, "only one index may be a tensor; see take_along_axis");
        if (tensors && groups > 1)
            expr_fail(state, item->value.at,
                      "a tensor index must be next to any integer index; index in two steps");
    }
}

/* The number of axes that no index names, which an ellipsis stands for. */
static int unnamed_axes(expr_state *state, expr_value indices, int rank) {
    int left = rank, ellipses = 0;
    for (const expr_item *item = indices.first; item; item = item->next) {
        expr_kind kind = item->value.kind;
        if (kind == EXPR_ELLIPSIS && ++ellipses > 1)
            expr_fail(state, item->value.at, "an index can have only one '...'");
        if (kind != EXPR_ELLIPSIS && kind != EXPR_NONE && --left < 0)
            expr_fail(state, item->value.at, "too many indices for a tensor of rank %d", rank);
    }
    return left;
}

/* Applies one index at `*axis`, and moves that past the axes it leaves. */
static tnw_tensor *index_axis(expr_state *state, tnw_tensor *x, int *axis, expr_value index) {
    int here = *axis;
    if (index.kind == EXPR_NONE || index.kind == EXPR_SLICE) {
        *axis += 1;
        return index.kind == EXPR_NONE ? tnw_expand_dims(x, here) : slice(state, x, here, index);
    }
    if (is_index_tensor(index)) {
        tnw_tensor *positions = expr_to_tensor(state, index);
        if (tnw_tensor_dtype(positions) == TNW_BOOL)
            expr_fail(state, index.at, "a mask cannot be an index; see where");
        *axis += tnw_rank(positions);
        return tnw_take(x, positions, here);
    }
    int64_t i = position(state, index, tnw_dim(x, here));
    return tnw_squeeze(tnw_slice(x, here, i, i + 1, 1), here);
}

expr_value expr_index(expr_state *state, expr_value x, expr_value indices) {
    if (expr_is_sequence(x))
        return pick_item(state, x, indices);
    tnw_tensor *t = expr_to_tensor(state, x);
    expr_value result = expr_result(state, t, x.at);
    int axis = 0, unnamed = unnamed_axes(state, indices, tnw_rank(t));
    check_index_tensors(state, indices);
    for (const expr_item *item = indices.first; item && !state->failed; item = item->next) {
        if (item->value.kind == EXPR_ELLIPSIS)
            axis += unnamed;
        else
            t = index_axis(state, t, &axis, item->value);
        result = expr_result(state, t, item->value.at);
    }
    return result;
}
