#include "llm/models/forward.h"

#include <math.h>

typedef struct pass {
    tnw_context *ctx;
    const llm_config *config;
    tnw_tensor *frequencies, *start, *positions;
    int64_t count;
    twi_error *failure;
} pass;

tnw_tensor *llm_rotary_frequencies(const llm_model *model) {
    const llm_config *c = &model->config;
    double values[LLM_MOST_DEPTH / 2];
    int64_t pairs = c->rotary_depth / 2;
    for (int64_t j = 0; j < pairs; j++)
        values[j] = pow(c->rotary_base, -(double)j / (double)pairs) / c->rotary_stretch;
    tnw_tensor *frequencies = tnw_from_host(model->ctx, TNW_F64, TNW_SHAPE(pairs), values);
    return model->rotary_divisors ? tnw_div(frequencies, model->rotary_divisors) : frequencies;
}

static void project(const llm_projections *p, tnw_tensor *x, tnw_tensor **results) {
    tnw_tensor *product = NULL;
    for (int i = 0; i < p->part_count; i++) {
        const llm_linear *matrix = &p->matrices[p->parts[i].matrix];
        if (p->parts[i].start == 0)
            product = tnw_linear(x, matrix->weight, matrix->bias);
        results[i] = tnw_slice(product, 1, p->parts[i].start, p->parts[i].stop, 1);
    }
}

static tnw_tensor *add_projection(tnw_tensor *residual, const llm_projections *p, tnw_tensor *x) {
    return tnw_add(residual, tnw_linear(x, p->matrices[0].weight, p->matrices[0].bias));
}

static tnw_tensor *normalize(const pass *p, tnw_tensor *x, tnw_tensor *weight) {
    return tnw_rms_norm(x, 1, weight, p->config->norm_epsilon);
}

/* [positions, heads * depth] to [heads, positions, depth]. */
static tnw_tensor *split_heads(const pass *p, tnw_tensor *x) {
    return tnw_transpose(tnw_reshape(x, TNW_SHAPE(p->count, -1, p->config->depth)), 0, 1);
}

static tnw_tensor *rotate(const pass *p, tnw_tensor *x) {
    return tnw_rotary_embedding(x, p->positions, p->frequencies, false);
}

/* Returns the whole cache with the new rows in it, or NULL on failure. */
static tnw_tensor *write_cache(const pass *p, tnw_variable *cache, tnw_tensor *rows) {
    if (llm_check(p->failure, p->ctx, tnw_assign_rows(cache, 1, p->start, rows)))
        return tnw_value(cache);
    return NULL;
}

static tnw_tensor *attend(const pass *p, const llm_layer *layer, const llm_cache *cache,
                          tnw_tensor *x) {
    tnw_tensor *qkv[LLM_MOST_PARTS] = {0};
    project(&layer->query_key_value, normalize(p, x, layer->attention_norm), qkv);
    tnw_tensor *query = rotate(p, split_heads(p, qkv[0]));
    tnw_tensor *keys = write_cache(p, cache->keys, rotate(p, split_heads(p, qkv[1])));
    tnw_tensor *values = keys ? write_cache(p, cache->values, split_heads(p, qkv[2])) : NULL;
    if (!values)
        return NULL;
    tnw_attention_options options = TNW_ATTENTION_OPTIONS_INIT;
    options.causal = true;
    options.causal_offset = p->start;
    tnw_tensor *heads = tnw_scaled_dot_product_attention(query, keys, values, NULL, &options);
    return tnw_reshape(tnw_transpose(heads, 0, 1), TNW_SHAPE(p->count, -1));
}

static tnw_tensor *feed_forward(const pass *p, const llm_layer *layer, tnw_tensor *x) {
    tnw_tensor *gate_up[LLM_MOST_PARTS] = {0};
    project(&layer->gate_up, normalize(p, x, layer->feed_forward_norm), gate_up);
    return add_projection(x, &layer->down, tnw_mul(tnw_silu(gate_up[0]), gate_up[1]));
}

static tnw_tensor *last_rows(const pass *p, tnw_tensor *x, int64_t rows) {
    return rows == p->count ? x : tnw_slice(x, 0, p->count - rows, p->count, 1);
}

tnw_tensor *llm_forward(const llm_model *model, const llm_cache *caches, tnw_tensor *frequencies,
                        tnw_tensor *tokens, tnw_tensor *start, int64_t wanted, twi_error *failure) {
    pass p = {model->ctx, &model->config, frequencies, start, start, tnw_numel(tokens), failure};
    if (p.count > 1)
        p.positions = tnw_add(start, tnw_arange(model->ctx, TNW_I32, 0, (double)p.count, 1));
    tnw_tensor *x = tnw_cast(tnw_embedding(tokens, model->embedding), TNW_F32);
    for (int64_t i = 0; i < p.config->layers; i++) {
        const llm_layer *layer = &model->layers[i];
        tnw_tensor *attended = attend(&p, layer, &caches[i], x);
        if (!attended)
            return NULL;
        /* Once the last cache is written, only the wanted positions matter. */
        int64_t rows = i + 1 < p.config->layers ? p.count : wanted;
        x = add_projection(last_rows(&p, x, rows), &layer->attention_output,
                           last_rows(&p, attended, rows));
        x = feed_forward(&p, layer, x);
    }
    return tnw_linear(normalize(&p, x, model->output_norm),
                      model->output ? model->output : model->embedding, NULL);
}
