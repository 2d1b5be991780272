/* The attention ops that ONNX Runtime's optimiser makes of BERT, GPT-2 and their kin. */
#include "onnx/ops/addend.h"
#include "onnx/ops/quantized/quantized.h"
#include "onnx/ops/transformer/transformer.h"

/* A vector holds each sample's end. Then come its starts, or what only a packed layout needs. */
static tnw_tensor *within_ends(onnx_call *c, tnw_tensor *ends, int64_t batch, int64_t total) {
    int64_t count = tnw_numel(ends);
    if (count != batch && count != 2 * batch && count != 3 * batch + 2)
        return onnx_fail(c, "a mask of %lld ends does not suit a batch of %lld", (long long)count,
                         (long long)batch);
    ends = tnw_reshape(ends, TNW_SHAPE(count, 1, 1, 1));
    tnw_tensor *keys = onnx_iota(c, total), *kept = tnw_less(keys, tnw_slice(ends, 0, 0, batch, 1));
    if (count != 2 * batch)
        return kept;
    return tnw_logical_and(kept, tnw_greater_equal(keys, tnw_slice(ends, 0, batch, count, 1)));
}

/* Whether each key is no padding. */
static tnw_tensor *kept_keys(onnx_call *c, const onnx_attention *a, tnw_tensor *mask) {
    int64_t total = tnw_dim(a->key, 2);
    if (tnw_rank(mask) == 1)
        return within_ends(c, mask, tnw_dim(a->query, 0), total);
    if (tnw_rank(mask) == 4) /* for the longest sequence */
        mask =
            tnw_slice(tnw_slice(mask, 2, total - tnw_dim(a->query, 2), total, 1), 3, 0, total, 1);
    for (int rank = tnw_rank(mask); rank < 4; rank++)
        mask = tnw_expand_dims(mask, 1);
    return tnw_greater(mask, onnx_integer(c, 0));
}

/* `a` has its heads, with those of the past. Padding is not hidden, but has a large number taken
 * off its score. */
static tnw_tensor *attended(onnx_call *c, onnx_attention *a, int mask, int64_t past) {
    int64_t queries = tnw_dim(a->query, 2);
    if (!onnx_ok(c, a->query) || !onnx_ok(c, a->key))
        return NULL;
    a->scale = onnx_real(c, "scale", 0);
    a->has_scale = a->scale != 0;
    a->causal = onnx_int(c, "unidirectional", 0) && queries > 1;
    a->offset = past ? onnx_integer(c, past) : NULL;
    if (a->causal && past + queries != tnw_dim(a->key, 2))
        return onnx_unsupported(c, "unidirectional, with keys that are not the queries' own");
    if (onnx_has(c, mask)) {
        tnw_tensor *filter = onnx_scalar(c, onnx_real(c, "mask_filter_value", -10000));
        tnw_tensor *kept = kept_keys(c, a, onnx_tensor(c, mask));
        filter = onnx_f32(tnw_where(kept, onnx_scalar(c, 0), filter));
        a->bias = a->bias ? tnw_add(a->bias, filter) : filter;
    }
    return onnx_join_heads(onnx_attend(c, a));
}

/* ---- With the projections inside ---- */

/* `x` holds the queries, the keys and the values side by side. */
static tnw_tensor *projected_attention(onnx_call *c, tnw_tensor *x, tnw_tensor *bias, int mask,
                                       tnw_tensor *past) {
    int64_t heads = onnx_int(c, "num_heads", 0), width = tnw_dim(x, -1);
    onnx_ints sizes = onnx_int_list(c, "qkv_hidden_sizes", -1);
    int64_t size = sizes.count ? sizes.items[0] : width / 3;
    if (!onnx_ok(c, x) || size < 1 || size > width / 2 ||
        (sizes.count
             ? sizes.count != 3 || sizes.items[1] != size || sizes.items[2] != width - 2 * size
             : width % 3))
        return onnx_fail(c, "the weights' %lld columns do not split into queries, keys and values",
                         (long long)width);
    if (past && (tnw_rank(past) != 5 || tnw_dim(past, 0) != 2))
        return onnx_fail(c, "past must be [2, batch, heads, positions, depth]");
    tnw_tensor *parts[3], *pasts[2] = {NULL, NULL};
    for (int i = 0; i < 3; i++)
        parts[i] = onnx_split_heads(
            c, tnw_slice(x, -1, i * size, i < 2 ? (i + 1) * size : width, 1), heads);
    if (past)
        tnw_unstack(past, 0, pasts, 2);
    onnx_attention a = ONNX_ATTENTION_INIT;
    a.query = parts[0];
    a.key = onnx_after(pasts[0], parts[1]);
    a.value = onnx_after(pasts[1], parts[2]);
    a.bias = bias;
    if (onnx_wants(c, 1))
        onnx_set(c, 1, c->type, tnw_stack((tnw_tensor *[]){a.key, a.value}, 2, 0));
    return attended(c, &a, mask, past ? tnw_dim(past, 3) : 0);
}

static tnw_tensor *attention(onnx_call *c) {
    tnw_tensor *x = tnw_matmul(onnx_f32(onnx_tensor(c, 0)), onnx_f32(onnx_tensor(c, 1)));
    return projected_attention(c, onnx_plus(c, x, 2), onnx_tensor(c, 5), 3, onnx_tensor(c, 4));
}

static tnw_tensor *quantized_attention(onnx_call *c) {
    tnw_tensor *x = onnx_scaled_product(c, (onnx_factor){0, 3, 6}, (onnx_factor){1, 4, 7});
    c->type = onnx_in(c, 2)->type;
    return projected_attention(c, onnx_plus(c, x, 2), NULL, 5, onnx_tensor(c, 8));
}

/* ---- With the projections outside ---- */

enum { QUERY, KEY, VALUE, BIAS, MASK, ATTENTION_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAMS };

/* The queries, the keys or the values, in heads. A packed input is [batch, positions, heads, parts,
 * depth]. */
static tnw_tensor *part_of(onnx_call *c, int part) {
    int64_t heads = onnx_int(c, "num_heads", 0);
    int input = onnx_has(c, part) ? part : onnx_has(c, KEY) ? KEY : QUERY;
    tnw_tensor *x = onnx_tensor(c, input);
    if (onnx_has(c, VALUE) || (input == QUERY && onnx_has(c, KEY)))
        return tnw_rank(x) == 4 && part != QUERY && tnw_dim(x, 1) == heads
                   ? x
                   : onnx_split_heads(c, x, heads);
    if (tnw_rank(x) != 5 || tnw_dim(x, 2) != heads || tnw_dim(x, 3) != 3 - input)
        return onnx_fail(c, "a packed input must be [batch, positions, heads, %d, depth]",
                         3 - input);
    return tnw_transpose(tnw_squeeze(tnw_split(x, 3 - input, part - input, 3), 3), 1, 2);
}

/* Keys and values that come in heads have had their share of the bias. */
static void add_biases(onnx_call *c, tnw_tensor **parts) {
    tnw_tensor *bias = onnx_f32(onnx_tensor(c, BIAS));
    int64_t start = 0;
    for (int i = 0; i < 3 && onnx_ok(c, parts[i]); i++) {
        int64_t heads = tnw_dim(parts[i], 1), depth = tnw_dim(parts[i], 3);
        tnw_tensor *share = tnw_slice(bias, 0, start, start + heads * depth, 1);
        if (!onnx_has(c, i) || onnx_in(c, i)->shape.rank != 4)
            parts[i] = tnw_add(parts[i], tnw_reshape(share, TNW_SHAPE(heads, 1, depth)));
        start += heads * depth;
    }
    if (start != tnw_numel(bias))
        onnx_fail(c, "the bias has %lld elements, not %lld", (long long)tnw_numel(bias),
                  (long long)start);
}

static tnw_tensor *multi_head_attention(onnx_call *c) {
    tnw_tensor *parts[] = {part_of(c, QUERY), part_of(c, KEY), part_of(c, VALUE)};
    tnw_tensor *stages[ONNX_STAGES], *past = onnx_tensor(c, PAST_KEY);
    if (onnx_has(c, BIAS))
        add_biases(c, parts);
    onnx_attention a = ONNX_ATTENTION_INIT;
    a.query = parts[QUERY];
    a.key = onnx_after(past, parts[KEY]);
    a.value = onnx_after(onnx_tensor(c, PAST_VALUE), parts[VALUE]);
    a.bias = onnx_tensor(c, ATTENTION_BIAS);
    a.stages = onnx_wants(c, 3) ? stages : NULL;
    tnw_tensor *y = attended(c, &a, MASK, past ? tnw_dim(past, 2) : 0);
    onnx_set(c, 1, c->type, a.key);
    onnx_set(c, 2, c->type, a.value);
    if (a.stages && onnx_ok(c, y))
        onnx_set(c, 3, c->type, stages[ONNX_STAGE_MASKED]);
    return y;
}

static const char *unsupported_inputs(onnx_call *c) {
    if (onnx_has(c, PAST_LENGTH) || onnx_has(c, BEAMS))
        return "the inputs past_sequence_length and cache_indirection";
    if (onnx_has(c, PAST_KEY) != onnx_has(c, PAST_VALUE) || onnx_has(c, VALUE) > onnx_has(c, KEY))
        return "keys without values, or values without keys";
    return NULL;
}

#define SHARED "mask_filter_value:f num_heads:i! scale:f unidirectional:i=0|1"
#define PROJECTED SHARED " do_rotary:i=0 past_present_share_buffer:i=0"

/* Attention's last input, and its rotary_embedding_dim, serve only what is refused. */
const onnx_op onnx_multi_head_ops[] = {
    {"com.microsoft.Attention", 1, attention, 2, 7, 2,
     PROJECTED " qkv_hidden_sizes:I rotary_embedding_dim:i"},
    {"com.microsoft.QAttention", 1, quantized_attention, 5, 9, 2, PROJECTED},
    {"com.microsoft.MultiHeadAttention", 1, multi_head_attention, 1, 10, 4, SHARED,
     .unsupported = unsupported_inputs},
    {0}};
