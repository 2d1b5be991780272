/* The residual stream and all sums are f32. Matrix units round a product's operands to f16, so
 * where they run, the kernel that makes an operand stores it so, scaled down as far as its range
 * needs. */
#include "llm/models/pass.h"

#include <math.h>

/* The residual stream, and its norm for the next block. */
typedef struct stream {
    tnw_tensor *residual;
    llm_operand normalized;
} stream;

static tnw_tensor *rms_norm(const llm_pass *p, tnw_tensor *x, const llm_norm *norm) {
    return tnw_rms_norm(x, 1, norm->weight, p->config->norm_epsilon);
}

static llm_operand rounded(tnw_tensor *x, tnw_tensor *excess) {
    return (llm_operand){tnw_cast(excess ? tnw_div(x, excess) : x, TNW_F16), excess};
}

/* The scale is applied after the product, so that a GPU's kernel for blocks does all this. */
static llm_operand normalized_vector(const llm_pass *p, tnw_tensor *x, const llm_norm *norm) {
    tnw_tensor *squares = tnw_sum(tnw_square(x), TNW_AXES(1), true);
    tnw_tensor *mean = tnw_div(squares, tnw_scalar(p->ctx, (double)p->config->width));
    tnw_tensor *scale = tnw_rsqrt(tnw_add(mean, tnw_scalar(p->ctx, p->config->norm_epsilon)));
    return (llm_operand){tnw_mul(x, norm->weight), scale};
}

static stream normalize(const llm_pass *p, tnw_tensor *x, const llm_norm *norm) {
    tnw_dtype weights = tnw_tensor_dtype(p->state->model->layers[0].gate_up.matrices[0].weight);
    if (tnw_dim(x, 0) == 1 && weights >= TNW_Q4_0 &&
        tnw_context_device(p->ctx)->kind != TNW_DEVICE_CPU)
        return (stream){x, normalized_vector(p, x, norm)};
    tnw_tensor *y = rms_norm(p, x, norm);
    if (!llm_rounds(p, tnw_dim(x, 0)))
        return (stream){x, {y}};
    return (stream){x, rounded(y, norm->excess > 1 ? tnw_scalar(p->ctx, norm->excess) : NULL)};
}

/* A kernel has one result. So for one position, a sum and its norm are two rows of one tensor. */
static stream add_between_norms(const llm_pass *p, tnw_tensor *x, tnw_tensor *y,
                                const llm_norm *after, const llm_norm *next) {
    x = tnw_add(x, rms_norm(p, tnw_broadcast_to(y, TNW_SHAPE(2, p->config->width)), after));
    tnw_tensor *row = tnw_expand_dims(tnw_arange(p->ctx, TNW_I32, 0, 2, 1), 1);
    tnw_tensor *both = tnw_where(tnw_cast(row, TNW_BOOL), rms_norm(p, x, next), x);
    return (stream){tnw_slice(both, 0, 0, 1, 1), {tnw_slice(both, 0, 1, 2, 1)}};
}

/* Adds a block's result `y` to the residual stream `x`. */
static stream add_block(const llm_pass *p, tnw_tensor *x, tnw_tensor *y, const llm_norm *after,
                        const llm_norm *next) {
    if (after->weight && tnw_dim(x, 0) == 1)
        return add_between_norms(p, x, y, after, next);
    return normalize(p, tnw_add(x, after->weight ? rms_norm(p, y, after) : y), next);
}

static tnw_tensor *largest_size(tnw_tensor *x) { return tnw_max(tnw_abs(x), TNW_AXES(1), true); }

static tnw_tensor *feed_forward(const llm_pass *p, const llm_layer *layer, llm_operand x) {
    const llm_projections *both = &layer->gate_up;
    int64_t hidden = p->config->hidden_width;
    tnw_tensor *gate = llm_multiply(&both->matrices[0], x);
    tnw_tensor *up = both->count > 1 ? llm_multiply(&both->matrices[1], x)
                                     : tnw_slice(gate, 1, hidden, 2 * hidden, 1);
    gate = tnw_slice(gate, 1, 0, hidden, 1);
    llm_operand gated = {tnw_mul(p->config->activation(gate), up)};
    if (llm_rounds(p, tnw_dim(gate, 0))) {
        /* No activation makes its input larger. */
        tnw_tensor *bound = tnw_mul(largest_size(gate), largest_size(up));
        gated = rounded(gated.values, tnw_maximum(tnw_mul(bound, tnw_scalar(p->ctx, 0x1p-15)),
                                                  tnw_scalar(p->ctx, 1)));
    }
    return llm_multiply(&layer->down.matrices[0], gated);
}

static tnw_tensor *last_rows(const llm_pass *p, tnw_tensor *x, int64_t rows) {
    return rows == p->count ? x : tnw_slice(x, 0, p->count - rows, p->count, 1);
}

static stream embed(const llm_pass *p, const llm_model *model, tnw_tensor *tokens) {
    tnw_tensor *x = tnw_cast(tnw_embedding(tokens, model->embedding), TNW_F32);
    if (p->config->family->is_gemma)
        x = tnw_mul(x, tnw_scalar(p->ctx, sqrt((double)p->config->width)));
    return normalize(p, x, &model->layers[0].before_attention);
}

static tnw_tensor *logits_of(const llm_model *model, llm_operand x) {
    llm_linear output = model->output;
    output.weight = output.weight ? output.weight : model->embedding;
    tnw_tensor *logits = llm_multiply(&output, x);
    if (model->config.logit_cap == 0)
        return logits;
    tnw_tensor *cap = tnw_scalar(model->ctx, model->config.logit_cap);
    return tnw_mul(tnw_tanh(tnw_div(logits, cap)), cap);
}

tnw_tensor *llm_forward(const llm_state *state, tnw_tensor *tokens, tnw_tensor *start,
                        int64_t wanted, twi_error *failure) {
    const llm_model *model = state->model;
    llm_pass p = {model->ctx, &model->config, state, start, tnw_numel(tokens), failure};
    stream s = embed(&p, model, tokens);
    for (int64_t i = 0; i < p.config->layers; i++) {
        const llm_layer *layer = &model->layers[i];
        bool is_last = i + 1 == p.config->layers;
        tnw_tensor *heads = llm_attend(&p, i, s.normalized);
        if (!heads)
            return NULL;
        /* Once the last cache is written, only the wanted positions matter. */
        int64_t rows = is_last ? wanted : p.count;
        tnw_tensor *y = llm_multiply(&layer->attention_output.matrices[0],
                                     (llm_operand){last_rows(&p, heads, rows)});
        s = add_block(&p, last_rows(&p, s.residual, rows), y, &layer->after_attention,
                      &layer->before_feed_forward);
        s = add_block(&p, s.residual, feed_forward(&p, layer, s.normalized),
                      &layer->after_feed_forward,
                      is_last ? &model->output_norm : &layer[1].before_attention);
    }
    return logits_of(model, s.normalized);
}
