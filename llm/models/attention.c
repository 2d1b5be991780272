/* A layer's heads, from their projection to their attention. They are numbered in one row: those of
 * the queries, of the keys, and of the values. A step's time goes to its dispatches, so one kernel
 * takes as many of them as it can. */
#include "base/memory.h"
#include "llm/models/pass.h"
#include "runtime/front_end.h"

typedef struct span {
    int64_t first, end;
} span;

static int64_t first_value_head(const llm_config *c) { return c->heads + c->kv_heads; }
static int64_t all_heads(const llm_config *c) { return c->heads + 2 * c->kv_heads; }

static tnw_tensor *cut(tnw_tensor *x, int axis, span s) {
    return tnw_slice(x, axis, s.first, s.end, 1);
}

static tnw_tensor *at(tnw_tensor *x, int axis, int64_t index) {
    return tnw_squeeze(cut(x, axis, (span){index, index + 1}), axis);
}

static tnw_tensor *numbers(const llm_pass *p, span s) {
    return tnw_arange(p->ctx, TNW_I32, (double)s.first, (double)s.end, 1);
}

static tnw_tensor *is_below(const llm_pass *p, tnw_tensor *x, int64_t limit) {
    return tnw_less(x, tnw_integer(p->ctx, limit));
}

/* [count, 1]. */
static tnw_tensor *positions(const llm_pass *p) {
    tnw_tensor *all = p->count > 1 ? tnw_add(p->start, numbers(p, (span){0, p->count})) : p->start;
    return tnw_expand_dims(all, 1);
}

/* ---- Rotary embedding ---- */

tnw_tensor *llm_rotaries(const llm_model *model, bool is_long) {
    const llm_config *c = &model->config;
    const llm_rotary *kinds[] = {&c->rotaries[is_long ? LLM_ROTARY_LONG : LLM_ROTARY_GLOBAL],
                                 &c->rotaries[LLM_ROTARY_LOCAL]};
    double values[2 * LLM_MOST_DEPTH], *next = values;
    for (int kind = 0; kind < 2; kind++) {
        for (int64_t j = 0; j < c->depth / 2; j++)
            *next++ = kinds[kind]->frequencies[j];
        for (int64_t j = 0; j < c->depth / 2; j++)
            *next++ = j < c->rotary_depth / 2 ? kinds[kind]->amplitude : 1;
    }
    return tnw_from_host(model->ctx, TNW_F64, TNW_SHAPE(2, 2, c->depth / 2), values);
}

/* The factors of each element and of its partner: [count, heads, 2, 2, depth / 2]. A step has them
 * for every head, and those of the values change nothing. A longer pass has one for all. */
static tnw_tensor *make_turns(const llm_pass *p, llm_rotary_kind kind) {
    tnw_tensor *rotary = at(tnw_value(p->state->rotaries), 0, kind);
    tnw_tensor *position = tnw_reshape(tnw_cast(positions(p), TNW_F32), TNW_SHAPE(-1, 1, 1, 1, 1));
    tnw_tensor *angle = tnw_mul(position, at(rotary, 0, 0));
    tnw_tensor *sign = tnw_reshape(tnw_arange(p->ctx, TNW_F32, -1, 2, 2), TNW_SHAPE(2, 1));
    tnw_tensor *is_own = is_below(p, tnw_reshape(numbers(p, (span){0, 2}), TNW_SHAPE(2, 1, 1)), 1);
    tnw_tensor *turns =
        tnw_mul(tnw_where(is_own, tnw_cos(angle), tnw_mul(tnw_sin(angle), sign)), at(rotary, 0, 1));
    if (p->count > 1)
        return turns;
    tnw_tensor *head =
        tnw_reshape(numbers(p, (span){0, all_heads(p->config)}), TNW_SHAPE(-1, 1, 1, 1));
    return tnw_where(is_below(p, head, first_value_head(p->config)), turns,
                     tnw_cast(is_own, TNW_F32));
}

/* Here and below, `x` is [count, heads, depth], and `s` says which heads those are. */
static tnw_tensor *turn(llm_pass *p, llm_rotary_kind kind, tnw_tensor *x, span s) {
    if (!p->turns[kind])
        p->turns[kind] = make_turns(p, kind);
    tnw_tensor *turns = p->count > 1 ? p->turns[kind] : cut(p->turns[kind], 1, s);
    tnw_tensor *halves = tnw_reshape(x, TNW_SHAPE(p->count, -1, 2, p->config->depth / 2));
    tnw_tensor *partners = tnw_slice(halves, 2, TNW_NONE, TNW_NONE, -1);
    tnw_tensor *y = tnw_add(tnw_mul(halves, at(turns, 2, 0)), tnw_mul(partners, at(turns, 2, 1)));
    return tnw_reshape(y, TNW_SHAPE(p->count, -1, p->config->depth));
}

/* ---- The cache ---- */

/* Each head's row in a cache: [count, heads, 1]. */
static tnw_tensor *make_places(const llm_pass *p) {
    const llm_config *c = p->config;
    tnw_tensor *head = numbers(p, (span){0, all_heads(c)}), *first = tnw_integer(p->ctx, c->heads);
    tnw_tensor *row = tnw_mul(tnw_sub(head, first), tnw_integer(p->ctx, p->state->capacity));
    row = tnw_add(tnw_add(row, first), positions(p));
    return tnw_expand_dims(tnw_where(is_below(p, head, c->heads), head, row), 2);
}

static bool write_cache(llm_pass *p, tnw_variable *cache, tnw_tensor *x, span s) {
    if (!p->places)
        p->places = make_places(p);
    tnw_tensor *written = twi_front_put_rows(tnw_value(cache), cut(p->places, 1, s), x);
    return llm_check(p->failure, p->ctx, tnw_assign(cache, written));
}

/* [kv_heads, capacity, depth]: 0 gives the keys, and 1 the values. */
static tnw_tensor *cached(const llm_pass *p, tnw_tensor *cache, int which) {
    const llm_config *c = p->config;
    tnw_tensor *rows = cut(cache, 0, (span){c->heads, tnw_dim(cache, 0)});
    return at(tnw_reshape(rows, TNW_SHAPE(2, c->kv_heads, -1, c->depth)), 0, which);
}

/* ---- The layer ---- */

static tnw_tensor *normalize_heads(const llm_pass *p, tnw_tensor *weights, tnw_tensor *x, span s) {
    const llm_config *c = p->config;
    weights = cut(tnw_reshape(weights, TNW_SHAPE(-1, c->depth)), 0, s);
    tnw_tensor *y = tnw_mul(tnw_rms_norm(x, 1, NULL, c->norm_epsilon), weights);
    if (s.end <= first_value_head(c))
        return y;
    return tnw_where(is_below(p, tnw_expand_dims(numbers(p, s), 1), first_value_head(c)), y, x);
}

static bool queries_are_cached(const llm_pass *p) {
    return p->count == 1 && p->state->rounds_queries;
}

/* Where the heads end that go through one kernel with the first of these. */
static int64_t end_of_kernel(const llm_pass *p, span s) {
    const llm_config *c = p->config;
    if (s.first < c->heads && !queries_are_cached(p))
        return c->heads;
    return s.first < first_value_head(c) && p->count > 1 ? first_value_head(c) : s.end;
}

/* Takes the heads of one matrix to the cache, or to `*query`. */
static bool place_heads(llm_pass *p, int64_t layer, tnw_tensor *x, span s, tnw_tensor **query) {
    const llm_config *c = p->config;
    tnw_tensor *weights = p->state->model->layers[layer].heads.weight;
    llm_rotary_kind rotary = c->layer[layer].rotary;
    for (span part = {s.first}; part.first < s.end; part.first = part.end) {
        part.end = end_of_kernel(p, (span){part.first, s.end});
        tnw_tensor *y = cut(x, 1, (span){part.first - s.first, part.end - s.first});
        if (weights && part.first < first_value_head(c))
            y = normalize_heads(p, weights, y, part);
        if (rotary != LLM_ROTARY_NONE && part.first < first_value_head(c))
            y = turn(p, rotary, y, part);
        if (part.first < c->heads && !queries_are_cached(p))
            *query = llm_rounds(p, p->count) ? tnw_cast(y, TNW_F16) : y;
        else if (!write_cache(p, p->state->caches[layer], y, part))
            return false;
    }
    return true;
}

tnw_tensor *llm_attend(llm_pass *p, int64_t layer, llm_operand x) {
    const llm_config *c = p->config;
    const llm_projections *qkv = &p->state->model->layers[layer].query_key_value;
    tnw_tensor *query = NULL;
    span s = {0};
    for (int i = 0; i < qkv->count; i++) {
        s = (span){s.end, s.end + tnw_dim(qkv->matrices[i].weight, 0) / c->depth};
        tnw_tensor *heads = llm_multiply(&qkv->matrices[i], x);
        if (!place_heads(p, layer, tnw_reshape(heads, TNW_SHAPE(p->count, -1, c->depth)), s,
                         &query))
            return NULL;
    }
    tnw_tensor *cache = tnw_value(p->state->caches[layer]);
    if (!query)
        query = tnw_cast(tnw_expand_dims(cut(cache, 0, (span){0, c->heads}), 0), TNW_F32);
    tnw_attention_options options = TNW_ATTENTION_OPTIONS_INIT;
    options.causal = options.has_scale = true;
    options.causal_offset = p->start;
    options.scale = c->attention_scale;
    options.window = c->layer[layer].window < p->state->capacity ? c->layer[layer].window : 0;
    tnw_tensor *heads = tnw_scaled_dot_product_attention(
        tnw_transpose(query, 0, 1), cached(p, cache, 0), cached(p, cache, 1), NULL, &options);
    return tnw_reshape(tnw_transpose(heads, 0, 1), TNW_SHAPE(p->count, -1));
}
