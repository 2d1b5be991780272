/* Layers made of products and look-ups: linear, embedding and attention. */
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <tenweft/random.h>

tnw_tensor *tnw_linear(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias) {
    TWI_REQUIRE("linear", x, weight, bias ? bias : x);
    int rank = weight->shape.rank;
    if (rank < 1 || rank > 2 || x->shape.rank < 1 || tnw_dim(x, -1) != tnw_dim(weight, -1))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "linear: the input %s does not fit the weight %s", TWI_SHOW(&x->shape),
                          TWI_SHOW(&weight->shape));
    tnw_scope scope = twi_enter(x);
    tnw_tensor *y = tnw_matmul(x, tnw_transpose(weight, 0, -1));
    twi_view view;
    if (bias && !twi_failed(y))
        y = twi_broadcast_view(&bias->shape, &y->shape, &view)
                ? tnw_add(y, bias)
                : twi_refuse(scope.ctx, TNW_ERROR_VALUE,
                             "linear: the bias %s does not fit the output %s",
                             TWI_SHOW(&bias->shape), TWI_SHOW(&y->shape));
    return tnw_scope_return(scope, y);
}

tnw_tensor *tnw_embedding(tnw_tensor *indices, tnw_tensor *weight) {
    TWI_REQUIRE("embedding", indices, weight);
    if (weight->shape.rank != 2)
        return twi_refuse(twi_context_of(weight), TNW_ERROR_VALUE,
                          "embedding: the weight %s is not a matrix", TWI_SHOW(&weight->shape));
    tnw_scope scope = twi_enter(weight);
    int64_t last = twi_min(weight->shape.size[0], INT32_MAX) - 1;
    return tnw_scope_return(scope, tnw_take(weight, twi_within("embedding", indices, 0, last), 0));
}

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

static tnw_tensor *causal_mask(const tnw_tensor *query, const tnw_tensor *key) {
    tnw_context *ctx = twi_context_of(query);
    return tnw_greater_equal(twi_iota(ctx, &(twi_shape){2, {tnw_dim(query, -2), 1}}),
                             twi_iota(ctx, &(twi_shape){1, {tnw_dim(key, -2)}}));
}

/* Softmax, except that a row of -inf gives zeros, and zero gradients, instead of NaN. */
static tnw_tensor *attention_weights(tnw_tensor *scores) {
    if (twi_is_settled(scores))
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

static const char *dropout_fault(const tnw_attention_options *o) {
    if (!(o->dropout_p >= 0 && o->dropout_p <= 1))
        return "dropout_p must be from 0 to 1";
    return o->dropout_p > 0 && !o->generator ? "dropout needs a generator" : NULL;
}

/* Attention in ordinary ops, in f32. The options have their scale. */
static tnw_tensor *composite_attention(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                                       tnw_tensor *mask, const tnw_attention_options *o) {
    tnw_tensor *scores = grouped_product(tnw_cast(query, TNW_F32), tnw_transpose(key, -1, -2));
    scores = tnw_mul(scores, twi_number(query, o->scale));
    if (mask)
        scores = masked(scores, mask);
    if (o->causal)
        scores = masked(scores, causal_mask(query, key));
    tnw_tensor *weights = attention_weights(scores);
    if (o->dropout_p > 0)
        weights = tnw_dropout(o->generator, weights, o->dropout_p);
    return grouped_product(weights, value);
}

tnw_tensor *tnw_scaled_dot_product_attention(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value,
                                             tnw_tensor *mask,
                                             const tnw_attention_options *options) {
    TWI_REQUIRE("attention", query, key, value, mask ? mask : query);
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    const char *fault = twi_read_options(&o, options)
                            ? attention_fault(query, key, value)
                            : "start the options from TNW_ATTENTION_OPTIONS_INIT";
    fault = fault ? fault : dropout_fault(&o);
    if (fault)
        return twi_refuse(twi_context_of(query), TNW_ERROR_VALUE,
                          "attention: query %s, key %s, value %s: %s", TWI_SHOW(&query->shape),
                          TWI_SHOW(&key->shape), TWI_SHOW(&value->shape), fault);
    tnw_scope scope = twi_enter(query);
    if (!o.has_scale)
        o.scale = 1 / sqrt((double)twi_max(tnw_dim(query, -1), 1));
    tnw_tensor *y = composite_attention(query, key, value, mask, &o);
    return tnw_scope_return(scope, tnw_cast(y, twi_float_dtype(query)));
}
