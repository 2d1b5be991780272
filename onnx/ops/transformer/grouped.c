/* ONNX Runtime's GroupQueryAttention, whose cache may be longer than what it holds.
 *
 * seqlens_k gives the place of each sample's last key, and stays on the device. A run whose queries
 * are the whole sequence is a prompt: it starts at 0, and may be padded on the right. */
#include "onnx/ops/transformer/transformer.h"

#include "runtime/front_end.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_PLACES,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    BIAS,
    SINK,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    INPUTS
};

static void split_inputs(onnx_call *c, onnx_attention *a) {
    int64_t heads = onnx_int(c, "num_heads", 0), groups = onnx_int(c, "kv_num_heads", 0);
    if (onnx_has(c, KEY)) {
        a->query = onnx_split_heads(c, onnx_tensor(c, QUERY), heads);
        a->key = onnx_split_heads(c, onnx_tensor(c, KEY), groups);
        a->value = onnx_split_heads(c, onnx_tensor(c, VALUE), groups);
        return;
    }
    tnw_tensor *packed = onnx_split_heads(c, onnx_tensor(c, QUERY), heads + 2 * groups);
    a->query = tnw_slice(packed, 1, 0, heads, 1);
    a->key = tnw_slice(packed, 1, heads, heads + groups, 1);
    a->value = tnw_slice(packed, 1, heads + groups, TNW_NONE, 1);
}

/* [batch or 1, queries]. Of a prompt's position_ids, only the first counts. */
static tnw_tensor *positions_of(onnx_call *c, const onnx_attention *a) {
    tnw_tensor *given = onnx_tensor(c, POSITIONS);
    tnw_tensor *steps = tnw_expand_dims(onnx_iota(c, tnw_dim(a->query, 2)), 0);
    if (a->offset)
        return given ? given : tnw_add(tnw_reshape(a->offset, TNW_SHAPE(-1, 1)), steps);
    return given ? tnw_add(tnw_slice(tnw_reshape(given, TNW_SHAPE(-1)), 0, 0, 1, 1), steps) : steps;
}

/* The queries or the keys, normalised and turned as the node asks. */
static tnw_tensor *prepared(onnx_call *c, tnw_tensor *x, int norm, tnw_tensor *positions) {
    if (onnx_has(c, norm))
        x = tnw_rms_norm(onnx_f32(x), 1, onnx_f32(onnx_tensor(c, norm)),
                         onnx_real(c, "qk_norm_epsilon", 1e-6));
    if (!positions)
        return x;
    return onnx_rotate(c, x, COSINES, positions, onnx_int(c, "rotary_interleaved", 0));
}

static tnw_tensor *lengthened(tnw_tensor *x, int64_t length) {
    return tnw_pad(x, TNW_SHAPE(0, 0, 0, 0, 0, length - tnw_dim(x, 2), 0, 0), 0);
}

/* The cache up to `offset`, then `x`, then zeros. */
static tnw_tensor *present(onnx_call *c, int input, tnw_tensor *x, tnw_tensor *offset,
                           int64_t total) {
    tnw_tensor *past = onnx_tensor(c, input), *zero = onnx_integer(c, 0);
    onnx_shape shape = onnx_shape_of(x), cache = past ? onnx_shape_of(past) : shape;
    int64_t length = shape.size[2], room = cache.size[2] > total ? cache.size[2] : total;
    shape.size[2] = cache.size[2];
    if (!onnx_ok(c, x) || !onnx_same_shape(&shape, &cache))
        return onnx_fail(c, "a cache has shape %s, not %s", ONNX_SHOW(&cache), ONNX_SHOW(&shape));
    x = tnw_cast(x, onnx_type_of(c->type)->dtype);
    if (!offset)
        return lengthened(x, room);
    tnw_tensor *row = tnw_sub(tnw_expand_dims(onnx_iota(c, room), 1), offset);
    if (length > 1) {
        tnw_tensor *nearest = tnw_clip(row, zero, onnx_integer(c, length - 1));
        x = tnw_gather(x, twi_front_bounded(nearest, 0, length - 1), 2);
    }
    x = tnw_where(tnw_less(row, onnx_integer(c, length)), x, zero);
    return tnw_where(tnw_less(row, zero), lengthened(past, room), x);
}

/* Sets where each sample's queries start, and how many keys it has. */
static void place_queries(onnx_call *c, onnx_attention *a, int64_t total) {
    int64_t length = tnw_dim(a->query, 2);
    int64_t held = onnx_has(c, PAST_KEY) ? onnx_in(c, PAST_KEY)->shape.size[2] : 0;
    if (length < 1 || total < length || total > INT32_MAX || total - length > held) {
        onnx_fail(c, "total_sequence_length is %lld, with %lld queries and a cache of %lld",
                  (long long)total, (long long)length, (long long)held);
        return;
    }
    tnw_tensor *last = onnx_per_sample(c, LAST_PLACES, "seqlens_k", tnw_dim(a->query, 0));
    last = twi_front_within("seqlens_k", last, total == length ? 0 : length - 1, total - 1);
    if (total > length)
        a->offset = tnw_sub(last, onnx_integer(c, length - 1));
    /* After a prompt, causality alone hides the keys past the last. */
    if (!a->offset || !a->causal)
        a->lengths = tnw_add(last, onnx_integer(c, 1));
}

static tnw_tensor *group_query_attention(onnx_call *c) {
    int64_t window = onnx_int(c, "local_window_size", -1);
    int64_t total = onnx_int_input(c, TOTAL_LENGTH, 0);
    onnx_attention a = {.bias = onnx_tensor(c, BIAS),
                        .sink = onnx_tensor(c, SINK),
                        .causal = onnx_int(c, "causal", 1),
                        .left = window > 0 && window < total ? window - 1 : -1,
                        .right = -1,
                        .has_scale = onnx_real(c, "scale", 0) != 0,
                        .scale = onnx_real(c, "scale", 0),
                        .softcap = onnx_real(c, "softcap", 0)};
    split_inputs(c, &a);
    place_queries(c, &a, total);
    if (!onnx_ok(c, NULL))
        return NULL;
    if (tnw_dim(a.key, 2) != tnw_dim(a.query, 2) || tnw_dim(a.value, 2) != tnw_dim(a.query, 2))
        return onnx_unsupported(c, "keys or values that differ in number from the queries");
    if (!a.sink && onnx_int(c, "smooth_softmax", 0) == 1)
        a.sink = tnw_zeros(c->ctx, TNW_F32, TNW_SHAPE(tnw_dim(a.query, 1)));
    tnw_tensor *positions = onnx_int(c, "do_rotary", 0) ? positions_of(c, &a) : NULL;
    a.query = prepared(c, a.query, QUERY_NORM, positions);
    a.key = present(c, PAST_KEY, prepared(c, a.key, KEY_NORM, positions), a.offset, total);
    a.value = present(c, PAST_VALUE, a.value, a.offset, total);
    onnx_set(c, 1, c->type, a.key);
    onnx_set(c, 2, c->type, a.value);
    a.key = tnw_slice(a.key, 2, 0, total, 1);
    a.value = tnw_slice(a.value, 2, 0, total, 1);
    return onnx_join_heads(onnx_attend(c, &a));
}

static const char *unsupported_form(onnx_call *c) {
    int64_t heads = onnx_int(c, "num_heads", 0), groups = onnx_int(c, "kv_num_heads", 0);
    int64_t window = onnx_int(c, "local_window_size", -1);
    if (groups < 1 || heads < groups || heads > INT32_MAX)
        return "a kv_num_heads that is not from 1 to num_heads";
    if (onnx_has(c, KEY) != onnx_has(c, VALUE) || onnx_has(c, PAST_KEY) != onnx_has(c, PAST_VALUE))
        return "keys without values, or values without keys";
    if (onnx_int(c, "do_rotary", 0) && (!onnx_has(c, COSINES) || !onnx_has(c, SINES)))
        return "do_rotary without cos_cache and sin_cache";
    if (window != -1 && (window < 1 || !onnx_int(c, "causal", 1)))
        return "a local_window_size below 1, or without `causal`";
    return onnx_has(c, KEY_SCALE) || onnx_has(c, VALUE_SCALE) ? "k_scale and v_scale" : NULL;
}

const onnx_op onnx_grouped_ops[] = {
    {"com.microsoft.GroupQueryAttention", 1, group_query_attention, 7, INPUTS, 3,
     "causal:i=0|1 do_rotary:i=0|1 k_quant_type:s=NONE kv_cache_bit_width:i=0 kv_num_heads:i! "
     "local_window_size:i num_heads:i! qk_norm_epsilon:f qk_output:i=0 rotary_interleaved:i=0|1 "
     "scale:f sliding_window_cache:i=0 smooth_softmax:i=-1|0|1 softcap:f v_quant_type:s=NONE",
     .host = ONNX_INPUT(TOTAL_LENGTH),
     .optional =
         ONNX_INPUT(KEY) | ONNX_INPUT(VALUE) | ONNX_INPUT(PAST_KEY) | ONNX_INPUT(PAST_VALUE),
     .unsupported = unsupported_form},
    {0}};
