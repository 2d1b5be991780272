/* The layers that carry a state of a fixed size from token to token. */
#include "onnx/ops/transformer/transformer.h"

#include <math.h>
#include <string.h>

/* ---- LinearAttention ---- */

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };

/* Each token adds ops to the graph. */
enum { MOST_TOKENS = 1 << 16 };

/* Each is f32 [batch, state heads, tokens, ...]. The queries that share a state are side by side.
 */
typedef struct sequence {
    tnw_tensor *query, *key, *value, *decay, *beta;
    int64_t batch, heads, tokens, key_depth, value_depth, sharers;
} sequence;

static tnw_tensor *per_head(onnx_call *c, const sequence *s, int input, int64_t heads) {
    tnw_tensor *x = onnx_split_heads(c, onnx_f32(onnx_tensor(c, input)), heads);
    if (onnx_ok(c, x) && (tnw_dim(x, 0) != s->batch || tnw_dim(x, 2) != s->tokens))
        return onnx_fail(c, "input %d differs from the query in batch or length", input);
    return tnw_repeat(x, s->heads / heads, TNW_AXES(1));
}

static sequence sequence_of(onnx_call *c) {
    int64_t groups = onnx_int(c, "kv_num_heads", 0), values = onnx_int(c, "v_num_heads", 0);
    const int64_t *size = onnx_in(c, QUERY)->shape.size;
    sequence s = {.batch = size[0],
                  .heads = values ? values : groups,
                  .tokens = size[1],
                  .sharers = onnx_int(c, "q_num_heads", 0) / groups};
    s.query = per_head(c, &s, QUERY, groups);
    s.key = per_head(c, &s, KEY, groups);
    s.value = per_head(c, &s, VALUE, s.heads);
    s.key_depth = tnw_dim(s.key, 3);
    s.value_depth = tnw_dim(s.value, 3);
    if (onnx_has(c, DECAY))
        s.decay = tnw_exp(per_head(c, &s, DECAY, s.heads));
    if (onnx_has(c, BETA))
        s.beta = per_head(c, &s, BETA, onnx_in(c, BETA)->shape.size[2] == 1 ? 1 : s.heads);
    if (onnx_ok(c, s.query) && onnx_ok(c, s.key) && onnx_ok(c, s.value) &&
        (tnw_dim(s.query, 3) % s.sharers || tnw_dim(s.query, 3) / s.sharers != s.key_depth ||
         (s.decay && tnw_dim(s.decay, 3) != 1 && tnw_dim(s.decay, 3) != s.key_depth) ||
         (s.beta && tnw_dim(s.beta, 3) != 1)))
        onnx_fail(c, "the query, the decay or beta does not suit the key's heads");
    return s;
}

static tnw_tensor *row_at(tnw_tensor *x, int64_t t) { return tnw_slice(x, 2, t, t + 1, 1); }
static tnw_tensor *column_at(tnw_tensor *x, int64_t t) { return tnw_transpose(row_at(x, t), 2, 3); }

static tnw_tensor *next_state(const sequence *s, tnw_tensor *state, int64_t t) {
    tnw_tensor *update = row_at(s->value, t);
    if (s->decay)
        state = tnw_mul(state, column_at(s->decay, t));
    if (s->beta)
        update = tnw_mul(row_at(s->beta, t), tnw_sub(update, tnw_matmul(row_at(s->key, t), state)));
    return tnw_add(state, tnw_mul(column_at(s->key, t), update));
}

/* Parts of `shape`, along a new second axis. */
static tnw_tensor *over_tokens(onnx_call *c, tnw_tensor **parts, const onnx_shape *shape) {
    if (!shape->size[1])
        return tnw_zeros(c->ctx, TNW_F32, shape->size, shape->rank);
    return onnx_reshape(tnw_stack(parts, (int)shape->size[1], 1), shape);
}

static tnw_tensor *linear_attention(onnx_call *c) {
    sequence s = sequence_of(c);
    if (s.tokens > MOST_TOKENS)
        return onnx_unsupported(c, "over %d tokens in a run", MOST_TOKENS);
    tnw_tensor **reads = (tnw_tensor **)onnx_allocate(c, 2 * s.tokens + 1, sizeof(tnw_tensor *));
    if (!onnx_ok(c, NULL))
        return NULL;
    onnx_shape shape = {4, {s.batch, s.heads, s.key_depth, s.value_depth}};
    const onnx_value *past = onnx_in(c, PAST);
    if (past && !onnx_same_shape(&past->shape, &shape))
        return onnx_fail(c, "past_state is %s, not %s", ONNX_SHOW(&past->shape), ONNX_SHOW(&shape));
    tnw_tensor **states = reads + s.tokens;
    tnw_tensor *state =
        past ? onnx_f32(onnx_tensor(c, PAST)) : tnw_zeros(c->ctx, TNW_F32, shape.size, 4);
    shape = (onnx_shape){4, {s.batch, s.heads, s.sharers, s.key_depth}};
    for (int64_t t = 0; t < s.tokens; t++) {
        states[t] = state = next_state(&s, state, t);
        reads[t] = tnw_matmul(onnx_reshape(row_at(s.query, t), &shape), state);
    }
    onnx_type type = past ? past->type : c->type;
    onnx_set(c, 1, type, state);
    shape = (onnx_shape){5, {s.batch, s.tokens, s.heads, s.key_depth, s.value_depth}};
    if (onnx_wants(c, 2))
        onnx_set(c, 2, type, over_tokens(c, states, &shape));
    double scale = onnx_real(c, "scale", 0);
    shape = (onnx_shape){3, {s.batch, s.tokens, s.sharers * tnw_dim(onnx_tensor(c, VALUE), 2)}};
    return tnw_mul(over_tokens(c, reads, &shape),
                   onnx_scalar(c, scale != 0 ? scale : 1 / sqrt((double)s.key_depth)));
}

static const char *unsupported_rule(onnx_call *c) {
    int64_t queries = onnx_int(c, "q_num_heads", 0), groups = onnx_int(c, "kv_num_heads", 0);
    int64_t values = onnx_int(c, "v_num_heads", 0);
    if (groups < 1 || queries < 1 || values < 0 || queries > MOST_TOKENS || queries % groups ||
        values % groups || (values && queries != groups))
        return "a q_num_heads or v_num_heads that does not suit kv_num_heads";
    const char *rule = onnx_string(c, "update_rule", "gated_delta");
    if (onnx_has(c, DECAY) != !!strstr(rule, "gated") ||
        onnx_has(c, BETA) != !!strstr(rule, "delta"))
        return "a decay or beta that does not suit the update_rule";
    return NULL;
}

/* ---- CausalConvWithState ---- */

static tnw_tensor *causal_conv(onnx_call *c) {
    const onnx_shape *x = &onnx_in(c, 0)->shape, *w = &onnx_in(c, 1)->shape;
    tnw_conv_options o = TNW_CONV_OPTIONS_INIT;
    o.dilation[0] = onnx_int(c, "dilation", 1);
    o.groups = x->size[1];
    if (x->rank != 3 || w->rank != 3 || w->size[0] != x->size[1] || w->size[1] != 1 ||
        w->size[2] < 1 || o.dilation[0] < 1 || o.dilation[0] > INT32_MAX / w->size[2])
        return onnx_fail(c, "weights %s at a dilation of %lld do not suit the input %s",
                         ONNX_SHOW(w), (long long)o.dilation[0], ONNX_SHOW(x));
    onnx_shape held = {3, {x->size[0], x->size[1], (w->size[2] - 1) * o.dilation[0]}};
    const onnx_value *past = onnx_in(c, 3);
    if (past && !onnx_same_shape(&past->shape, &held))
        return onnx_fail(c, "past_state is %s, not %s", ONNX_SHOW(&past->shape), ONNX_SHOW(&held));
    tnw_tensor *input = onnx_tensor(c, 0);
    tnw_tensor *all = past ? onnx_after(onnx_tensor(c, 3), input)
                           : tnw_pad(input, TNW_SHAPE(0, 0, 0, 0, held.size[2], 0), 0);
    onnx_set(c, 1, c->type, tnw_slice(all, 2, x->size[2], TNW_NONE, 1));
    if (!tnw_numel(input))
        return input;
    tnw_tensor *y =
        tnw_conv1d(onnx_f32(all), onnx_f32(onnx_tensor(c, 1)), onnx_f32(onnx_tensor(c, 2)), &o);
    return strcmp(onnx_string(c, "activation", "none"), "none") ? tnw_silu(y) : y;
}

/* chunk_size is a hint, which changes no result. */
const onnx_op onnx_stateful_ops[] = {
    {"LinearAttention", 27, linear_attention, 3, 6, 3,
     "chunk_size:i kv_num_heads:i! q_num_heads:i! scale:f "
     "update_rule:s=linear|gated|delta|gated_delta v_num_heads:i",
     .unsupported = unsupported_rule},
    {"CausalConvWithState", 27, causal_conv, 2, 4, 2, "activation:s=none|silu|swish dilation:i"},
    {0}};
