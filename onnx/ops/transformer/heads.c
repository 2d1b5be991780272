/* Attention over heads, with all that any of the ops adds to it. */
#include "onnx/ops/transformer/transformer.h"

#include <float.h>
#include <math.h>

tnw_tensor *onnx_split_heads(onnx_call *c, tnw_tensor *x, int64_t heads) {
    onnx_shape s = onnx_shape_of(x);
    if (!onnx_ok(c, x))
        return x;
    if (s.rank != 3 || heads < 1 || s.size[2] < heads || s.size[2] % heads)
        return onnx_fail(c, "shape %s is not [batch, positions, %lld heads * depth]", ONNX_SHOW(&s),
                         (long long)heads);
    x = tnw_reshape(x, TNW_SHAPE(s.size[0], s.size[1], heads, s.size[2] / heads));
    return tnw_transpose(x, 1, 2);
}

tnw_tensor *onnx_join_heads(tnw_tensor *x) {
    return tnw_reshape(tnw_transpose(x, 1, 2),
                       TNW_SHAPE(tnw_dim(x, 0), tnw_dim(x, 2), tnw_dim(x, 1) * tnw_dim(x, 3)));
}

tnw_tensor *onnx_after(tnw_tensor *past, tnw_tensor *x) {
    if (!past)
        return x;
    return tnw_concat((tnw_tensor *[]){past, tnw_cast(x, tnw_tensor_dtype(past))}, 2, 2);
}

tnw_tensor *onnx_per_sample(onnx_call *c, int input, const char *name, int64_t batch) {
    const onnx_value *value = onnx_in(c, input);
    if (value->count != batch || !onnx_is_integer(value->type))
        return onnx_fail(c, "%s must hold one integer for each of %lld samples", name,
                         (long long)batch);
    return tnw_reshape(tnw_cast(onnx_tensor(c, input), TNW_I32), TNW_SHAPE(batch, 1, 1, 1));
}

/* ---- Masks ---- */

static tnw_tensor *both(tnw_tensor *a, tnw_tensor *b) { return a ? tnw_logical_and(a, b) : b; }

static tnw_tensor *reach(onnx_call *c, int64_t size) {
    return onnx_integer(c, size < INT32_MAX ? size : INT32_MAX);
}

/* Whether each query sees each key, or NULL if all do. The caller may see to causality itself. */
static tnw_tensor *seen_keys(onnx_call *c, const onnx_attention *a, bool causal) {
    tnw_tensor *keys = onnx_iota(c, tnw_dim(a->key, 2)), *seen = a->seen;
    tnw_tensor *positions = tnw_expand_dims(onnx_iota(c, tnw_dim(a->query, 2)), 1);
    positions = a->offset ? tnw_add(positions, a->offset) : positions;
    if (a->lengths)
        seen = both(seen, tnw_less(keys, a->lengths));
    if (causal || a->right >= 0)
        seen =
            both(seen, tnw_less_equal(tnw_sub(keys, positions), reach(c, causal ? 0 : a->right)));
    if (a->left >= 0)
        seen = both(seen, tnw_less_equal(tnw_sub(positions, keys), reach(c, a->left)));
    return seen;
}

static tnw_tensor *hidden(onnx_call *c, tnw_tensor *scores, tnw_tensor *seen) {
    return seen ? tnw_where(seen, scores, onnx_scalar(c, -INFINITY)) : scores;
}

/* ---- In one kernel ---- */

static tnw_tensor *fused(onnx_call *c, const onnx_attention *a) {
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    o.has_scale = a->has_scale;
    o.scale = a->scale;
    o.causal = a->causal && (!a->offset || tnw_numel(a->offset) == 1);
    o.causal_offset = o.causal ? a->offset : NULL;
    tnw_tensor *seen = seen_keys(c, a, a->causal && !o.causal);
    return tnw_scaled_dot_product_attention(a->query, a->key, a->value,
                                            a->bias ? hidden(c, a->bias, seen) : seen, &o);
}

/* ---- Step by step ---- */

/* The heads of `a` that share one of `b` are only more rows. */
static tnw_tensor *grouped_product(tnw_tensor *a, tnw_tensor *b) {
    onnx_shape s = onnx_shape_of(a);
    int64_t groups = tnw_dim(b, 1);
    a = tnw_reshape(a, TNW_SHAPE(s.size[0], groups, s.size[1] / groups * s.size[2], s.size[3]));
    s.size[3] = tnw_dim(b, 3);
    return onnx_reshape(tnw_matmul(onnx_f32(a), onnx_f32(b)), &s);
}

/* A row that is all hidden gives zeros. */
static tnw_tensor *softmax(onnx_call *c, tnw_tensor *scores, tnw_tensor *sink) {
    if (!tnw_numel(scores))
        return scores;
    sink = sink ? tnw_reshape(onnx_f32(sink), TNW_SHAPE(tnw_dim(scores, 1), 1, 1)) : NULL;
    tnw_tensor *peak = tnw_max(scores, TNW_AXES(-1), true);
    peak = tnw_stop_gradient(tnw_maximum(peak, sink ? sink : onnx_scalar(c, -FLT_MAX)));
    tnw_tensor *weights = tnw_exp(tnw_sub(scores, peak));
    tnw_tensor *sum = tnw_sum(weights, TNW_AXES(-1), true);
    sum = sink ? tnw_add(sum, tnw_exp(tnw_sub(sink, peak))) : sum;
    return tnw_div(weights, tnw_where(tnw_equal(sum, onnx_scalar(c, 0)), onnx_scalar(c, 1), sum));
}

static tnw_tensor *stepwise(onnx_call *c, const onnx_attention *a, tnw_tensor **stages) {
    double scale = a->has_scale ? a->scale : 1 / sqrt((double)tnw_dim(a->query, 3));
    tnw_tensor *t = grouped_product(a->query, tnw_transpose(a->key, 2, 3));
    stages[ONNX_STAGE_SCALED] = t = tnw_mul(t, onnx_scalar(c, scale));
    if (a->softcap > 0)
        t = tnw_mul(tnw_tanh(tnw_div(t, onnx_scalar(c, a->softcap))), onnx_scalar(c, a->softcap));
    stages[ONNX_STAGE_CAPPED] = t;
    t = a->bias ? tnw_add(t, a->bias) : t;
    stages[ONNX_STAGE_MASKED] = t = hidden(c, t, seen_keys(c, a, a->causal));
    stages[ONNX_STAGE_WEIGHTS] = t = softmax(c, t, a->sink);
    return onnx_ok(c, t) ? grouped_product(t, a->value) : t;
}

/* ---- Either ---- */

static bool fits_scores(const onnx_attention *a, const tnw_tensor *mask) {
    onnx_shape scores = onnx_shape_of(a->query);
    scores.size[3] = tnw_dim(a->key, 2);
    onnx_shape wide = mask ? onnx_shape_of(mask) : scores;
    return onnx_broadcast_shapes(&wide, &scores) && onnx_same_shape(&wide, &scores);
}

/* What is wrong with the shapes, or NULL. */
static const char *fault_of(const onnx_attention *a) {
    const int64_t *q = tnw_shape(a->query), *k = tnw_shape(a->key), *v = tnw_shape(a->value);
    if (tnw_rank(a->query) != 4 || tnw_rank(a->key) != 4 || tnw_rank(a->value) != 4)
        return "each needs four axes";
    if (q[0] != k[0] || k[0] != v[0] || k[1] != v[1] || k[2] != v[2] || q[3] != k[3])
        return "their sizes differ";
    if (!k[1] || !q[1] || q[1] % k[1])
        return "the keys' heads must divide the queries'";
    if (!fits_scores(a, a->bias) || !fits_scores(a, a->seen))
        return "a mask or bias does not fit the scores";
    return a->sink && tnw_numel(a->sink) != q[1] ? "head_sink needs one number for each head"
                                                 : NULL;
}

tnw_tensor *onnx_attend(onnx_call *c, const onnx_attention *a) {
    const tnw_tensor *all[] = {a->query, a->key, a->value, a->bias, a->seen};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        onnx_ok(c, all[i]);
    const char *fault = fault_of(a);
    onnx_shape q = onnx_shape_of(a->query), k = onnx_shape_of(a->key), v = onnx_shape_of(a->value);
    if (fault)
        return onnx_fail(c, "in heads, the queries are %s, the keys %s and the values %s: %s",
                         ONNX_SHOW(&q), ONNX_SHOW(&k), ONNX_SHOW(&v), fault);
    if (!a->stages && !a->sink && !(a->softcap > 0))
        return fused(c, a);
    tnw_tensor *stages[ONNX_STAGES];
    return stepwise(c, a, a->stages ? a->stages : stages);
}
