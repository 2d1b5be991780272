/* Scaled dot-product attention. */
#include "kernels/attention/attention.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>

static int64_t heads_of(const tnw_tensor *x) { return x->shape.rank > 2 ? tnw_dim(x, -3) : 1; }

static bool shares_heads(const tnw_tensor *a, const tnw_tensor *b) {
    return heads_of(a) <= 1 || (heads_of(b) > 0 && heads_of(a) % heads_of(b) == 0);
}

/* The heads of `a` that share one of `b` are only more rows, so `b` is never repeated. */
static tnw_tensor *grouped_product(tnw_tensor *a, tnw_tensor *b) {
    TWI_REQUIRE("attention", a, b);
    if (heads_of(a) <= heads_of(b) || !shares_heads(a, b) || a->shape.rank < 3)
        return tnw_matmul(a, b);
    twi_shape shape = a->shape;
    shape.size[shape.rank - 3] = heads_of(b);
    shape.size[shape.rank - 2] *= heads_of(a) / heads_of(b);
    tnw_tensor *y = tnw_matmul(twi_reshaped(a, &shape), b);
    if (twi_failed(y))
        return y;
    shape = y->shape;
    shape.size[shape.rank - 3] = heads_of(a);
    shape.size[shape.rank - 2] = tnw_dim(a, -2);
    return twi_reshaped(y, &shape);
}

static tnw_tensor *masked(tnw_tensor *scores, tnw_tensor *mask) {
    TWI_REQUIRE("attention", scores, mask);
    twi_view view;
    if (!twi_broadcast_view(&mask->shape, &scores->shape, &view))
        return twi_refuse(twi_context_of(mask), TNW_ERROR_VALUE,
                          "attention: the mask %s does not fit the scores %s",
                          TWI_SHOW(&mask->shape), TWI_SHOW(&scores->shape));
    if (twi_is_integer(mask->dtype))
        return twi_refuse(twi_context_of(mask), TNW_ERROR_TYPE,
                          "attention: the mask must be bool or float, not %s",
                          tnw_dtype_name(mask->dtype));
    return mask->dtype == TNW_BOOL ? tnw_where(mask, scores, twi_number(scores, -INFINITY))
                                   : tnw_add(scores, mask);
}

/* Whether each key is at or before each of the positions, which count from the offset. */
static tnw_tensor *keys_up_to(tnw_tensor *positions, tnw_tensor *offset, const twi_shape *keys) {
    tnw_tensor *ahead = tnw_sub(twi_iota(twi_context_of(positions), keys), positions);
    return tnw_less_equal(ahead, offset ? offset : twi_integer(positions, 0));
}

static tnw_tensor *causal_mask(const tnw_tensor *query, const twi_shape *keys,
                               const tnw_attention_options *o) {
    tnw_tensor *positions =
        twi_iota(twi_context_of(query), &(twi_shape){2, {tnw_dim(query, -2), 1}});
    tnw_tensor *seen = keys_up_to(positions, o->causal_offset, keys);
    if (!o->window)
        return seen;
    tnw_tensor *before = tnw_sub(positions, twi_integer(positions, o->window));
    return tnw_logical_and(seen, tnw_logical_not(keys_up_to(before, o->causal_offset, keys)));
}

/* Zeros for the rows that no query sees, as a weight of 0 would not hide a NaN. */
static tnw_tensor *seen_rows(tnw_tensor *x, int64_t queries, tnw_tensor *offset) {
    tnw_tensor *seen =
        keys_up_to(twi_integer(x, queries - 1), offset, &(twi_shape){2, {tnw_dim(x, -2), 1}});
    return tnw_where(seen, x, twi_number(x, 0));
}

/* Softmax, except that a row of -inf gives zeros, and zero gradients, instead of NaN. */
static tnw_tensor *attention_weights(tnw_tensor *scores) {
    if (twi_has_no_values(scores))
        return scores;
    tnw_tensor *peak = tnw_max(tnw_stop_gradient(scores), TNW_AXES(-1), true);
    tnw_tensor *weights = tnw_exp(tnw_sub(scores, tnw_maximum(peak, twi_number(peak, -FLT_MAX))));
    tnw_tensor *sum = tnw_sum(weights, TNW_AXES(-1), true);
    sum = tnw_where(tnw_equal(sum, twi_number(sum, 0)), twi_number(sum, 1), sum);
    return tnw_mul(weights, tnw_reciprocal(sum));
}

/* What is wrong with the shapes, or NULL. */
static const char *attention_fault(const tnw_tensor *query, const tnw_tensor *key,
                                   const tnw_tensor *value) {
    if (query->shape.rank < 2 || key->shape.rank < 2 || value->shape.rank < 2)
        return "each needs a rank of 2 or more";
    if (tnw_dim(query, -1) != tnw_dim(key, -1))
        return "the queries and the keys differ in depth";
    if (tnw_dim(key, -2) != tnw_dim(value, -2))
        return "the keys and the values differ in number";
    if (!shares_heads(query, key) || !shares_heads(query, value))
        return "the heads of the keys and the values must divide those of the queries";
    return NULL;
}

static const char *options_fault(const tnw_attention_options *o) {
    const tnw_tensor *offset = o->causal_offset;
    if (offset && (!o->causal || offset->numel != 1 || !twi_is_integer(offset->dtype)))
        return "causal_offset must be one integer, and needs causal";
    if (o->window && (!o->causal || o->window < 0 || o->window > TWI_ATTENTION_WINDOW))
        return "window must be from 1 to 2^28, and needs causal";
    if (!(o->dropout_p >= 0 && o->dropout_p <= 1))
        return "dropout_p must be from 0 to 1";
    return o->dropout_p > 0 && !o->generator ? "dropout needs a generator" : NULL;
}

/* Attention in ordinary ops, in f32. The options have their scale, and `state` is dropout's. */
static tnw_tensor *composite_attention(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                                       tnw_tensor *mask, tnw_tensor *state,
                                       const tnw_attention_options *o) {
    int64_t queries = tnw_dim(query, -2);
    twi_shape keys = {1, {tnw_dim(key, -2)}};
    if (o->causal_offset || (o->causal && queries < keys.size[0])) {
        key = seen_rows(key, queries, o->causal_offset);
        value = seen_rows(value, queries, o->causal_offset);
    }
    tnw_tensor *scores = grouped_product(tnw_cast(query, TNW_F32), tnw_transpose(key, -1, -2));
    scores = tnw_mul(scores, twi_number(query, o->scale));
    if (mask)
        scores = masked(scores, mask);
    if (o->causal)
        scores = masked(scores, causal_mask(query, &keys, o));
    tnw_tensor *weights = attention_weights(scores);
    return grouped_product(state ? twi_dropped(state, weights, o->dropout_p) : weights, value);
}

tnw_tensor *twi_composite_attention(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_attention_options o = {.causal = twi_is_causal(&node->kernel.attributes),
                               .scale = twi_attention_scale(&node->kernel.attributes),
                               .dropout_p = twi_attention_dropout(&node->kernel.attributes),
                               .window = twi_attention_window(&node->kernel.attributes)};
    int count = node->input_count;
    o.causal_offset = inputs[count - 1]->dtype == TNW_I32 ? inputs[--count] : NULL;
    tnw_tensor *state = o.dropout_p > 0 ? inputs[--count] : NULL;
    tnw_tensor *mask = count == twi_mask_buffer(node->kernel.family) ? inputs[count - 1] : NULL;
    twi_space space = twi_attention_space(inputs);
    const twi_shape shape = twi_attention_shape(&space);
    const int64_t *size = shape.size;
    tnw_tensor *y = composite_attention(inputs[0], inputs[1], inputs[2], mask, state, &o);
    return tnw_transpose(tnw_reshape(y, TNW_SHAPE(size[0], size[2], size[1], size[3])), 1, 2);
}

/* No gradient flows through the sums, so zeros stand for them. */
tnw_tensor *twi_unfused_attention(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_tensor *y = tnw_reshape(twi_composite_attention(node, inputs), TNW_SHAPE(-1));
    return tnw_pad(y, TNW_SHAPE(0, node->numel - y->numel), 0);
}

/* ---- The fused kernel ---- */

static bool suits_device(const twi_graph *graph) {
    const tnw_device_info *device = graph->device;
    return !graph->failure->code && !graph->unfused &&
           (device->kind == TNW_DEVICE_CPU ||
            (device->max_invocations >= 128 && device->max_workgroup_bytes >= 16384 &&
             device->max_storage_buffers >= 6));
}

/* Whether the axes before the heads are those of the queries, or all of size 1. */
static bool shares_batch(const tnw_tensor *query, const tnw_tensor *x) {
    bool same = true, single = true;
    for (int back = 4; back <= query->shape.rank; back++) {
        int64_t size = back <= x->shape.rank ? tnw_dim(x, -back) : 1;
        same &= size == tnw_dim(query, -back);
        single &= size == 1;
    }
    return x->shape.rank <= query->shape.rank && (same || single);
}

static bool suits_depth(const tnw_tensor *x) {
    return tnw_dim(x, -1) % 4 == 0 && tnw_dim(x, -1) <= TWI_ATTENTION_DEPTH;
}

static bool can_fuse(tnw_tensor *const *inputs, tnw_tensor *mask) {
    const tnw_tensor *query = inputs[0], *key = inputs[1], *value = inputs[2];
    const twi_graph *graph = query->graph;
    twi_shape scores = query->shape;
    scores.size[scores.rank - 1] = tnw_dim(key, -2);
    twi_view view;
    bool can = suits_device(graph) && suits_depth(key) && suits_depth(value) &&
               heads_of(key) == heads_of(value) && heads_of(key) <= heads_of(query) &&
               (!mask || twi_broadcast_view(&mask->shape, &scores, &view));
    for (int i = 0; i < 3 + (mask != NULL) && can; i++) {
        const tnw_tensor *x = inputs[i];
        can = twi_is_plain(x->dtype) &&
              (twi_is_float(x->dtype) || (i == 3 && x->dtype == TNW_BOOL)) &&
              shares_batch(query, x) && twi_binds_whole(query, x->dtype, x->numel);
    }
    if (!can)
        return false;
    int64_t pieces = twi_ceil_div(tnw_dim(key, -2), TWI_ATTENTION_PIECE_KEYS);
    int64_t row = tnw_dim(value, -1) + (pieces > 1 ? 4 : 0);
    return twi_binds_whole(query, TNW_F32, query->numel / tnw_dim(query, -1) * row * pieces);
}

tnw_tensor *twi_attention_node(twi_attributes attributes, bool keeps_sums,
                               tnw_tensor *const *inputs, int count) {
    int64_t rows = inputs[0]->numel / tnw_dim(inputs[0], -1);
    twi_shape shape = {1, {rows * (tnw_dim(inputs[2], -1) + (keeps_sums ? 4 : 0))}};
    attributes.integer[TWI_KEEPS_SUMS] = keeps_sums;
    return twi_kernel_node(TWI_FAMILY_ATTENTION, attributes,
                           keeps_sums ? TNW_F32 : twi_float_dtype(inputs[0]), &shape, inputs,
                           count);
}

/* Writes the kernel's inputs after the first three, and gives the number of all. */
static int add_optional_inputs(tnw_tensor **inputs, tnw_tensor *mask, tnw_tensor *state,
                               tnw_tensor *offset) {
    int count = 3;
    if (mask)
        inputs[count++] = mask;
    if (state)
        inputs[count++] = tnw_pad(state, TNW_SHAPE(0, tnw_dim(inputs[0], -1) - TWI_STATE_WORDS), 0);
    if (offset)
        inputs[count++] = offset;
    return count;
}

/* The result lies in memory with its heads side by side, as the next layer wants them. NULL if the
 * device binds too few buffers, or a gradient is about to be taken that needs the scores anyway. */
static tnw_tensor *fused_attention(tnw_tensor *const *inputs, int count,
                                   const tnw_attention_options *o) {
    if (count >= (int)inputs[0]->graph->device->max_storage_buffers)
        return NULL;
    bool watched = false;
    for (int i = 0; i < 3; i++)
        watched |= twi_is_watched(inputs[i]);
    if ((watched && !twi_can_fuse_gradient(inputs, count)) ||
        (count > 3 && twi_is_watched(inputs[3])))
        return NULL;
    twi_space space = twi_attention_space(inputs);
    twi_shape shape = twi_attention_shape(&space);
    twi_view dense = twi_dense_view(&shape);
    tnw_tensor *y = twi_attention_node(twi_attention_attributes(o), watched, inputs, count);
    if (twi_failed(y))
        return y;
    y = tnw_transpose(twi_viewed(y, &shape, &dense), 1, 2);
    shape = inputs[0]->shape;
    shape.size[shape.rank - 1] = tnw_dim(inputs[2], -1);
    return tnw_reshape(y, shape.size, shape.rank);
}

static tnw_tensor *attention(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                             tnw_tensor *mask, tnw_tensor *state, const tnw_attention_options *o) {
    tnw_tensor *inputs[3 + TWI_OPTIONAL_BUFFERS] = {query, key, value, mask}, *y = NULL;
    if (can_fuse(inputs, mask))
        y = fused_attention(inputs, add_optional_inputs(inputs, mask, state, o->causal_offset), o);
    y = y ? y : composite_attention(query, key, value, mask, state, o);
    return tnw_cast(y, twi_float_dtype(query));
}

/* It takes one draw of the generator, unless it fails. */
static tnw_tensor *attention_with_dropout(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                                          tnw_tensor *mask, const tnw_attention_options *o) {
    tnw_tensor *state = tnw_value(o->generator);
    TWI_REQUIRE("attention", query, state);
    tnw_tensor *y = twi_bad_state("attention", state);
    y = y ? y : attention(query, key, value, mask, state, o);
    tnw_tensor *draw = twi_failed(y) ? y : tnw_random_bits(o->generator, TNW_RANK_0);
    return twi_failed(draw) ? draw : y;
}

tnw_tensor *tnw_scaled_dot_product_attention(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                                             tnw_tensor *mask,
                                             const tnw_attention_options *options) {
    tnw_attention_options o =
        options ? *options : (tnw_attention_options)TNW_ATTENTION_OPTIONS_INIT;
    TWI_REQUIRE("attention", query, key, value, mask ? mask : query,
                o.causal_offset ? o.causal_offset : query);
    const char *fault = attention_fault(query, key, value);
    fault = fault ? fault : options_fault(&o);
    if (fault)
        return twi_refuse(twi_context_of(query), TNW_ERROR_VALUE,
                          "attention: query %s, key %s, value %s: %s", TWI_SHOW(&query->shape),
                          TWI_SHOW(&key->shape), TWI_SHOW(&value->shape), fault);
    tnw_scope scope = twi_enter(query);
    if (o.causal_offset)
        o.causal_offset =
            twi_reshaped(tnw_cast(twi_coerce(o.causal_offset, TNW_I32), TNW_I32), &(twi_shape){0});
    if (!o.has_scale)
        o.scale = 1 / sqrt((double)twi_max(tnw_dim(query, -1), 1));
    return tnw_scope_return(scope, o.dropout_p > 0
                                       ? attention_with_dropout(query, key, value, mask, &o)
                                       : attention(query, key, value, mask, NULL, &o));
}
