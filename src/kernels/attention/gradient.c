/* Attention's gradient as nodes: two kernels, and the ordinary ops around them. */
#include "kernels/attention/attention.h"
#include "ops/ops.h"

enum { MOST_INPUTS = TWI_GRADIENT_MASK - 1 + TWI_OPTIONAL_BUFFERS };

/* [batch, lines, all heads' depths], as one of the two kernels stores it. */
static twi_shape stored_shape(const twi_space *space, bool owns_keys) {
    const int64_t *n = space->extent;
    int64_t depths = n[TWI_DIM_DEPTH] + (owns_keys ? n[TWI_DIM_VALUE_DEPTH] : 0);
    return (twi_shape){3,
                       {n[TWI_DIM_BATCH], n[owns_keys ? TWI_DIM_KEY : TWI_DIM_QUERY],
                        n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER] * depths}};
}

bool twi_can_fuse_gradient(tnw_tensor *const *inputs, int count) {
    const tnw_tensor *query = inputs[0];
    twi_space space = twi_attention_space(inputs);
    twi_shape by_keys = stored_shape(&space, true);
    const int64_t *n = space.extent;
    int64_t row = twi_max(n[TWI_DIM_DEPTH], n[TWI_DIM_VALUE_DEPTH] + 4);
    return twi_binds_whole(query, TNW_F32, query->numel / n[TWI_DIM_DEPTH] * row) &&
           twi_binds_whole(query, TNW_F32, twi_shape_numel(&by_keys)) &&
           count + 3 <= (int)query->graph->device->max_storage_buffers;
}

/* The forward pass with its rows' sums. A node that nothing watched has none. Only one view reads
 * it, so until it has run it can still grow by them, if it is f32; else it has to run again. */
static tnw_tensor *with_sums(tnw_tensor *node) {
    if (node->kernel.attributes.integer[TWI_KEEPS_SUMS])
        return node;
    if (node->storage || node->dtype != TNW_F32)
        return twi_attention_node(node->kernel.attributes, true, node->inputs, node->input_count);
    node->kernel.attributes.integer[TWI_KEEPS_SUMS] = true;
    node->numel += node->numel / tnw_dim(node->inputs[2], -1) * 4;
    node->shape.size[0] = node->numel;
    return node;
}

/* The leading elements of `x`. */
static tnw_tensor *start_of(tnw_tensor *x, const twi_shape *shape) {
    twi_view dense = twi_dense_view(shape);
    return twi_failed(x) ? x : twi_viewed(x, shape, &dense);
}

static tnw_tensor *notes_of(tnw_tensor *forward, tnw_tensor *cotangent, const twi_shape *shape) {
    forward = tnw_stop_gradient(forward);
    tnw_tensor *terms = tnw_mul(start_of(forward, shape), tnw_stop_gradient(cotangent));
    tnw_tensor *delta = tnw_reshape(tnw_sum(terms, TNW_AXES(-1), false), TNW_SHAPE(-1, 1));
    tnw_tensor *sums =
        tnw_reshape(tnw_slice(forward, 0, twi_shape_numel(shape), TNW_NONE, 1), TNW_SHAPE(-1, 4));
    tnw_tensor *sum = tnw_slice(sums, 1, 1, 2, 1), *zero = twi_number(sum, 0);
    tnw_tensor *share = tnw_where(tnw_equal(sum, zero), zero, tnw_reciprocal(sum));
    tnw_tensor *place = twi_iota(twi_context_of(forward), &(twi_shape){1, {4}});
    return tnw_where(tnw_equal(place, twi_integer(place, TWI_NOTE_PEAK)), sums,
                     tnw_where(tnw_equal(place, twi_integer(place, TWI_NOTE_SHARE)), share, delta));
}

/* Matrix units round the cotangent of f16 tensors to f16, which a small one would not survive. So
 * it is divided by this, and the gradients are multiplied. NULL if there is no such need. */
static tnw_tensor *cotangent_unit(const tnw_tensor *node, tnw_tensor *g) {
    for (int i = 0; i < 3; i++)
        if (node->inputs[i]->dtype != TNW_F16 || !node->graph->device->has_matrix_units)
            return NULL;
    tnw_tensor *largest = tnw_max(tnw_abs(tnw_stop_gradient(g)), TNW_ALL_AXES, false);
    return tnw_maximum(largest, twi_number(g, 0x1p-100));
}

/* Input `x` has the part of each stored line from element `first` on. It sums the query heads, and
 * the batch, that share it. */
static tnw_tensor *input_gradient(tnw_tensor *stored, int64_t first, const tnw_tensor *x,
                                  int64_t heads, tnw_tensor *unit) {
    int64_t depth = tnw_dim(x, -1), lines = tnw_dim(x, -2);
    int64_t own_heads = x->shape.rank > 2 ? tnw_dim(x, -3) : 1;
    tnw_tensor *g = tnw_slice(stored, 2, first, first + heads * depth, 1);
    g = tnw_reshape(g, TNW_SHAPE(-1, lines, own_heads, heads / own_heads, depth));
    if (heads > own_heads)
        g = tnw_sum(g, TNW_AXES(3), true);
    if (g->numel > x->numel)
        g = tnw_sum(g, TNW_AXES(0), true);
    g = tnw_reshape(tnw_transpose(g, 1, 2), x->shape.size, x->shape.rank);
    return unit ? tnw_mul(g, unit) : g;
}

bool twi_attention_gradient(tnw_tensor *node, tnw_tensor *g, const bool *wanted,
                            tnw_tensor **grads) {
    if (wanted[TWI_MASK - 1] || !twi_can_fuse_gradient(node->inputs, node->input_count))
        return false;
    twi_space space = twi_attention_space(node->inputs);
    twi_shape shape = twi_attention_shape(&space);
    /* The view that leaves out the sums passes back a scatter into zeros. */
    bool is_padded = g->kind == TWI_NODE_SCATTER && g->numel > twi_shape_numel(&shape);
    g = start_of(is_padded ? g->inputs[1] : g, &shape);
    tnw_tensor *unit = cotangent_unit(node, g), *inputs[MOST_INPUTS];
    g = unit ? tnw_cast(tnw_div(g, unit), TNW_F16) : g;
    for (int i = 0; i < node->input_count; i++)
        inputs[i < 3 ? i : i + 2] = node->inputs[i];
    inputs[TWI_COTANGENT - 1] = g;
    inputs[TWI_NOTES - 1] = notes_of(with_sums(node), g, &shape);
    tnw_tensor *stored = inputs[TWI_NOTES - 1]; /* which shows any failure so far */
    for (int i = 0; i < 3; i++) {
        twi_shape lines = stored_shape(&space, i > 0);
        if (wanted[i] && !twi_failed(stored) && !(i == 2 && wanted[1]))
            stored = twi_kernel_node(i ? TWI_FAMILY_ATTENTION_DKV : TWI_FAMILY_ATTENTION_DQ,
                                     node->kernel.attributes, TNW_F32, &lines, inputs,
                                     node->input_count + 2);
        int64_t heads = shape.size[2], first = i == 2 ? heads * space.extent[TWI_DIM_DEPTH] : 0;
        if (wanted[i])
            grads[i] = input_gradient(stored, first, node->inputs[i], heads, unit);
    }
    return true;
}

/* Keys or values with a copy for each query head of each batch, and the queries' leading axes. */
static tnw_tensor *for_each_head(tnw_tensor *x, const tnw_tensor *query, const twi_space *space) {
    const int64_t *n = space->extent;
    twi_shape shape = query->shape;
    int64_t keys = shape.size[shape.rank - 2] = n[TWI_DIM_KEY];
    int64_t depth = shape.size[shape.rank - 1] = tnw_dim(x, -1);
    x = tnw_reshape(x, TNW_SHAPE(-1, n[TWI_DIM_KEY_HEAD], 1, keys, depth));
    x = tnw_broadcast_to(
        x, TNW_SHAPE(n[TWI_DIM_BATCH], n[TWI_DIM_KEY_HEAD], n[TWI_DIM_SHARER], keys, depth));
    return start_of(x, &shape);
}

/* [batch, lines, all heads' depths], from the gradient by such a tensor, or by the queries. */
static tnw_tensor *as_stored(tnw_tensor *g, const twi_space *space) {
    if (twi_failed(g))
        return g;
    int64_t batch = space->extent[TWI_DIM_BATCH], lines = tnw_dim(g, -2);
    g = tnw_reshape(g, TNW_SHAPE(batch, -1, lines, tnw_dim(g, -1)));
    return tnw_reshape(tnw_transpose(g, 1, 2), TNW_SHAPE(batch, lines, -1));
}

/* The notes follow from the other inputs, so these ops have no use for them. */
tnw_tensor *twi_unfused_attention_gradient(const tnw_tensor *node, tnw_tensor *const *inputs) {
    twi_space space = twi_attention_space(inputs);
    bool owns_keys = node->kernel.family == TWI_FAMILY_ATTENTION_DKV;
    tnw_tensor *spread[MOST_INPUTS], *grads[2];
    for (int i = 0; i < node->input_count; i++) {
        spread[i] = owns_keys && (i == 1 || i == 2) ? for_each_head(inputs[i], inputs[0], &space)
                                                    : inputs[i];
        if (twi_failed(spread[i]))
            return spread[i];
    }
    tnw_tensor *y = twi_composite_attention(node, spread);
    tnw_vjp(&y, &inputs[TWI_COTANGENT - 1], 1, spread + owns_keys, 1 + owns_keys, grads);
    for (int i = 0; i <= owns_keys; i++)
        grads[i] = as_stored(grads[i], &space);
    return owns_keys ? tnw_concat(grads, 2, 2) : grads[0];
}
