#include "llm/sequence.h"

#include <stdlib.h>

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

int64_t llm_context_size(const llm_config *config, int64_t asked, twi_error *failure) {
    if (asked <= config->trained_context)
        return asked > 0 ? asked : smaller(config->trained_context, LLM_DEFAULT_CONTEXT);
    twi_reject(failure, TNW_ERROR_VALUE,
               "a context of %lld is more than the %lld that the model was trained for",
               (long long)asked, (long long)config->trained_context);
    return 0;
}

/* The largest of logits that hold a NaN is NaN. */
static tnw_tensor *likeliest(tnw_context *ctx, tnw_tensor *logits) {
    tnw_tensor *finite = tnw_isfinite(tnw_max(logits, TNW_AXES(1), false));
    return tnw_where(finite, tnw_argmax(logits, TNW_AXES(1), false),
                     tnw_full(ctx, TNW_I32, TNW_RANK_0, LLM_NO_TOKEN));
}

static tnw_tensor *predict(const llm_sequence *s, tnw_tensor *tokens, tnw_tensor *start,
                           int64_t wanted, twi_error *failure) {
    tnw_tensor *logits =
        llm_forward(s->model, s->caches, s->frequencies, tokens, start, wanted, failure);
    return logits && s->options.greedy ? likeliest(s->model->ctx, logits) : logits;
}

/* Works out the rows that were assigned, and `result` with them unless it is NULL. */
static bool evaluate_caches(const llm_sequence *s, tnw_tensor *result, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    int count = 0, layers = (int)s->model->config.layers;
    tnw_tensor **roots = (tnw_tensor **)malloc((2 * (size_t)layers + 1) * sizeof(tnw_tensor *));
    if (!roots)
        return twi_reject_no_memory(failure);
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int i = 0; i < layers; i++) {
        roots[count++] = tnw_value(s->caches[i].keys);
        roots[count++] = tnw_value(s->caches[i].values);
    }
    if (result)
        roots[count++] = result;
    bool ok = llm_check(failure, ctx, tnw_eval(roots, count));
    tnw_scope_end(scope);
    free((void *)roots);
    return ok;
}

static bool allocate(llm_sequence *s, twi_error *failure) {
    const llm_config *c = &s->model->config;
    tnw_context *ctx = s->model->ctx;
    const int64_t shape[] = {c->kv_heads, s->options.context, c->depth};
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int64_t i = 0; i < c->layers; i++) {
        s->caches[i].keys = tnw_variable_new(tnw_zeros(ctx, TNW_F16, shape, 3));
        s->caches[i].values = tnw_variable_new(tnw_zeros(ctx, TNW_F16, shape, 3));
    }
    s->frequencies = tnw_retain(llm_rotary_frequencies(s->model));
    tnw_scope_end(scope);
    return evaluate_caches(s, s->frequencies, failure);
}

static bool record_step(llm_sequence *s, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    s->step = tnw_record_begin(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    /* A step that runs ahead may be given LLM_NO_TOKEN; its result is then never read. */
    tnw_tensor *token =
        tnw_record_index(s->step, TNW_SHAPE(1), LLM_NO_TOKEN, s->model->config.vocabulary);
    token = tnw_maximum(token, tnw_zeros(ctx, TNW_I32, TNW_RANK_0));
    tnw_tensor *start = tnw_record_index(s->step, TNW_SHAPE(1), 0, s->options.context);
    tnw_tensor *prediction = tnw_retain(predict(s, token, start, 1, failure));
    tnw_scope_end(scope);
    bool ok = prediction && llm_check(failure, ctx, tnw_record_end(s->step, &prediction, 1));
    tnw_release(prediction);
    return ok;
}

llm_sequence *llm_sequence_open(const llm_model *model, llm_sequence_options options,
                                twi_error *failure) {
    options.context = llm_context_size(&model->config, options.context, failure);
    options.chunk = options.chunk > 0 ? options.chunk : LLM_DEFAULT_CHUNK;
    if (!options.context)
        return NULL;
    llm_sequence *s = calloc(1, sizeof *s);
    if (s) {
        *s = (llm_sequence){model, options};
        s->caches = calloc((size_t)model->config.layers, sizeof *s->caches);
    }
    if (!s || !s->caches)
        twi_reject_no_memory(failure);
    else if (allocate(s, failure) && record_step(s, failure))
        return s;
    llm_sequence_close(s);
    return NULL;
}

void llm_sequence_close(llm_sequence *sequence) {
    if (!sequence)
        return;
    tnw_program_release(sequence->step);
    for (int64_t i = 0; sequence->caches && i < sequence->model->config.layers; i++) {
        tnw_variable_release(sequence->caches[i].keys);
        tnw_variable_release(sequence->caches[i].values);
    }
    tnw_release(sequence->frequencies);
    free(sequence->caches);
    free(sequence);
}

static bool has_room(const llm_sequence *s, int64_t count, twi_error *failure) {
    return s->position + count <= s->options.context ||
           twi_reject(failure, TNW_ERROR_VALUE, "%lld tokens do not fit a context of %lld",
                      (long long)s->position + count, (long long)s->options.context);
}

static tnw_tensor *position_tensor(const llm_sequence *s) {
    return tnw_from_host(s->model->ctx, TNW_I32, TNW_SHAPE(1), &(int32_t){(int32_t)s->position});
}

/* Sets `*prediction`, unless none is wanted. */
static bool run_chunk(llm_sequence *s, const int32_t *tokens, int64_t count, int64_t wanted,
                      tnw_tensor **prediction, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *ids = tnw_from_host(ctx, TNW_I32, TNW_SHAPE(count), tokens);
    tnw_tensor *result = predict(s, ids, position_tensor(s), wanted ? wanted : 1, failure);
    bool built = result != NULL;
    *prediction = built && wanted ? tnw_retain(result) : NULL;
    /* The scope holds the caches' old values. End it so that they can be written in place. */
    tnw_scope_end(scope);
    s->position += count;
    return built && evaluate_caches(s, *prediction, failure);
}

tnw_tensor *llm_prefill(llm_sequence *sequence, const int32_t *tokens, int64_t count,
                        int64_t wanted, twi_error *failure) {
    int64_t chunk = sequence->options.chunk;
    tnw_tensor *prediction = NULL;
    bool ok = has_room(sequence, count, failure);
    if (wanted < 1 || wanted > smaller(count, chunk))
        ok = twi_reject(failure, TNW_ERROR_VALUE, "cannot predict for %lld of %lld tokens",
                        (long long)wanted, (long long)count);
    /* The short chunk comes first, so that the last holds all that are wanted. */
    for (int64_t left = count, size; ok && left > 0; left -= size) {
        size = (left - 1) % chunk + 1;
        ok = run_chunk(sequence, tokens + count - left, size, size == left ? wanted : 0,
                       &prediction, failure);
    }
    if (!ok)
        tnw_release(prediction);
    return ok ? prediction : NULL;
}

tnw_tensor *llm_step(llm_sequence *sequence, tnw_tensor *token, twi_error *failure) {
    tnw_context *ctx = sequence->model->ctx;
    if (!has_room(sequence, 1, failure))
        return NULL;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *inputs[] = {token, position_tensor(sequence)}, *prediction;
    bool ok = llm_check(failure, ctx, tnw_run(sequence->step, inputs, 2, &prediction, 1));
    prediction = ok ? tnw_retain(prediction) : NULL;
    tnw_scope_end(scope);
    sequence->position += ok;
    return prediction;
}

tnw_tensor *llm_step_with(llm_sequence *sequence, int32_t token, twi_error *failure) {
    tnw_context *ctx = sequence->model->ctx;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *prediction =
        llm_step(sequence, tnw_from_host(ctx, TNW_I32, TNW_SHAPE(1), &token), failure);
    tnw_scope_end(scope);
    return prediction;
}
