/* From the states of a text's tokens to its vector. */
#include "runtime/front_end.h"
#include "tasks/embed/embedder.h"

#include <math.h>
#include <stdlib.h>

/* A token's share of its text's vector. */
static double weight_of(embed_pooling mode, int token, int first, int end) {
    if (mode == EMBED_CLS)
        return token == (first < end ? first : 0);
    if (token < first || token >= end)
        return 0;
    double count = end - first;
    switch (mode) {
    case EMBED_MEAN:
        return 1 / count;
    case EMBED_MEAN_SQRT:
        return 1 / sqrt(count);
    case EMBED_WEIGHTED_MEAN:
        return (token + 1) / (count * (first + 1 + end) / 2);
    default:
        return mode == EMBED_MAX || token == end - 1;
    }
}

/* Padding is left out, not multiplied by 0, as it may hold anything. */
static tnw_tensor *pool_by(embed_pooling mode, tnw_tensor *tokens, tnw_tensor *weights) {
    tnw_context *ctx = tnw_tensor_context(tokens);
    tnw_tensor *counts = tnw_greater(weights, tnw_scalar(ctx, 0));
    tnw_tensor *nothing = tnw_scalar(ctx, mode == EMBED_MAX ? -INFINITY : 0);
    tnw_tensor *terms = tnw_where(counts, tnw_mul(tokens, weights), nothing);
    return (mode == EMBED_MAX ? tnw_max : tnw_sum)(terms, TNW_AXES(1), false);
}

tnw_tensor *embed_pool(const embedder *e, tnw_tensor *tokens, int first, const int32_t *ends) {
    if (!e->pooling_count)
        return tokens;
    int64_t rows = tnw_dim(tokens, 0), length = tnw_dim(tokens, 1);
    float *weights = malloc((size_t)(rows * length) * sizeof *weights);
    if (!weights)
        return twi_front_error(e->base.ctx, &twi_no_memory);
    tnw_tensor *parts[EMBED_POOLINGS];
    for (int i = 0; i < e->pooling_count; i++) {
        for (int64_t row = 0; row < rows; row++)
            for (int token = 0; token < length; token++)
                weights[row * length + token] =
                    (float)weight_of(e->poolings[i], token, first, ends[row]);
        parts[i] =
            pool_by(e->poolings[i], tokens,
                    tnw_from_host(e->base.ctx, TNW_F32, TNW_SHAPE(rows, length, 1), weights));
    }
    free(weights);
    return tnw_concat(parts, e->pooling_count, 1);
}

static tnw_tensor *normalized(tnw_tensor *x) { return tnw_normalize(x, 2, TNW_AXES(1), 1e-12); }

static tnw_tensor *dense(const embed_module *module, tnw_tensor *x) {
    x = tnw_linear(x, module->weight, module->bias);
    return module->activation ? module->activation(x) : x;
}

tnw_tensor *embed_apply_modules(const embedder *e, tnw_tensor *x, int dimensions) {
    for (const embed_module *module = e->modules; module < e->modules + e->module_count; module++)
        x = module->weight ? dense(module, x) : normalized(x);
    if (dimensions || e->kept_width)
        x = tnw_slice(x, 1, 0, dimensions ? dimensions : e->kept_width, 1);
    return dimensions && e->info.normalizes ? normalized(x) : x;
}
