#include "llm/sequence.h"

#include "base/memory.h"
#include "runtime/front_end.h"

#include <stdlib.h>

int64_t llm_context_size(const llm_config *config, int64_t asked, twi_error *failure) {
    if (asked <= config->trained_context)
        return asked > 0 ? asked : twi_min(config->trained_context, LLM_DEFAULT_CONTEXT);
    twi_reject(failure, TNW_ERROR_VALUE,
               "a context of %lld is more than the %lld that the model was trained for",
               (long long)asked, (long long)config->trained_context);
    return 0;
}

/* Long chunks fill a large GPU, as far as their widest tensor fits a binding. */
static int64_t default_chunk(const llm_model *model) {
    const tnw_device_info *device = tnw_context_device(model->ctx);
    uint64_t row_bytes = 2 * sizeof(float) * (uint64_t)model->config.hidden_width;
    int64_t chunk = device->kind == TNW_DEVICE_DISCRETE_GPU ? 2048 : 512;
    while (chunk > 512 && (uint64_t)chunk * row_bytes > device->max_binding_bytes)
        chunk /= 2;
    return chunk;
}

/* Sets the precision for a pass of `count` positions, and gives the caller's. */
static tnw_precision begin_precision(const llm_sequence *s, int64_t count) {
    tnw_precision callers = twi_front_precision(s->model->ctx);
    bool half = s->state.uses_units && count > 1;
    tnw_set_precision(s->model->ctx, half ? TNW_PRECISION_HALF : TNW_PRECISION_FULL);
    return callers;
}

static tnw_tensor *predict(const llm_sequence *s, tnw_tensor *tokens, tnw_tensor *start,
                           int64_t wanted, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    if (s->tokens && !llm_check(failure, ctx, tnw_assign_rows(s->tokens, 0, start, tokens)))
        return NULL;
    return llm_forward(&s->state, tokens, start, wanted, failure);
}

/* Works out all that was assigned, and `result` with it unless it is NULL. */
static bool evaluate_state(const llm_sequence *s, tnw_tensor *result, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    tnw_tensor *roots[LLM_MOST_LAYERS + 3];
    int count = 0;
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int64_t i = 0; i < s->model->config.layers; i++)
        roots[count++] = tnw_value(s->state.caches[i]);
    roots[count++] = tnw_value(s->state.rotaries);
    if (s->tokens)
        roots[count++] = tnw_value(s->tokens);
    if (result)
        roots[count++] = result;
    bool ok = llm_check(failure, ctx, tnw_eval(roots, count));
    tnw_scope_end(scope);
    return ok;
}

/* ---- Opening ---- */

static bool allocate(llm_sequence *s, twi_error *failure) {
    const llm_config *c = &s->model->config;
    tnw_context *ctx = s->model->ctx;
    int64_t context = s->options.context, rows = llm_cache_rows(c, context);
    if (rows > INT32_MAX)
        return twi_reject(failure, TNW_ERROR_MEMORY,
                          "a context of %lld is too large for this model", (long long)context);
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int64_t i = 0; i < c->layers; i++)
        s->state.caches[i] = tnw_variable_new(tnw_zeros(ctx, TNW_F16, TNW_SHAPE(rows, c->depth)));
    s->state.rotaries = tnw_variable_new(llm_rotaries(s->model, false));
    if (c->short_context && context > c->short_context)
        s->tokens = tnw_variable_new(tnw_zeros(ctx, TNW_I32, TNW_SHAPE(context)));
    tnw_scope_end(scope);
    return evaluate_state(s, NULL, failure);
}

static bool record_step(llm_sequence *s, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    tnw_precision callers = begin_precision(s, 1);
    tnw_program_release(s->step);
    s->step = tnw_record_begin(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    /* A step that runs ahead may be given LLM_NO_TOKEN; its result is then never read. */
    tnw_tensor *token =
        tnw_record_index(s->step, TNW_SHAPE(1), LLM_NO_TOKEN, s->model->config.vocabulary);
    tnw_tensor *zero = tnw_zeros(ctx, TNW_I32, TNW_RANK_0);
    token = tnw_maximum(token, zero);
    /* An input is another buffer at each step. This copy stays, and so do the layers' bindings. */
    tnw_tensor *start =
        tnw_maximum(tnw_record_index(s->step, TNW_SHAPE(1), 0, s->options.context), zero);
    tnw_tensor *prediction = tnw_retain(predict(s, token, start, 1, failure));
    tnw_scope_end(scope);
    bool ok = prediction && llm_check(failure, ctx, tnw_record_end(s->step, &prediction, 1));
    tnw_release(prediction);
    tnw_set_precision(ctx, callers);
    s->step_mode = ok ? twi_front_mode(ctx) : -1;
    return ok;
}

/* Rounding a step's queries saves a dispatch in each layer. A processor would gain nothing. */
static llm_state first_state(const llm_model *model, int64_t context) {
    const tnw_device_info *device = tnw_context_device(model->ctx);
    bool is_processor = device->kind == TNW_DEVICE_CPU || device->kind == TNW_DEVICE_SOFTWARE_GPU;
    return (llm_state){
        model, context,
        (tnw_variable **)calloc((size_t)model->config.layers, sizeof(tnw_variable *)),
        .uses_units = device->has_matrix_units,
        .rounds_queries = device->has_matrix_units || !is_processor};
}

llm_sequence *llm_sequence_open(const llm_model *model, llm_sequence_options options,
                                twi_error *failure) {
    options.context = llm_context_size(&model->config, options.context, failure);
    options.chunk = options.chunk > 0 ? options.chunk : default_chunk(model);
    if (!options.context)
        return NULL;
    llm_sequence *s = calloc(1, sizeof *s);
    if (s)
        *s = (llm_sequence){model, options, 0, first_state(model, options.context)};
    if (!s || !s->state.caches)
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
    for (int64_t i = 0; sequence->state.caches && i < sequence->model->config.layers; i++)
        tnw_variable_release(sequence->state.caches[i]);
    tnw_variable_release(sequence->state.rotaries);
    tnw_variable_release(sequence->tokens);
    free((void *)sequence->state.caches);
    free(sequence);
}

/* ---- Running ---- */

static tnw_tensor *position_tensor(const llm_sequence *s, int64_t position) {
    return tnw_from_host(s->model->ctx, TNW_I32, TNW_SHAPE(1), &(int32_t){(int32_t)position});
}

/* Tokens from a position on: the caller's, or with NULL those that the sequence has kept. */
typedef struct text {
    const int32_t *tokens;
    int64_t start, count;
} text;

static tnw_tensor *ids_of(const llm_sequence *s, text t) {
    if (t.tokens)
        return tnw_from_host(s->model->ctx, TNW_I32, TNW_SHAPE(t.count), t.tokens);
    tnw_tensor *kept = tnw_slice(tnw_value(s->tokens), 0, t.start, t.start + t.count, 1);
    return twi_front_bounded(kept, 0, s->model->config.vocabulary - 1);
}

/* Appends the predictions for the last `wanted` tokens, if any, to `*all`. */
static bool run_chunk(const llm_sequence *s, text t, int64_t wanted, tnw_tensor **all,
                      twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    tnw_precision callers = begin_precision(s, t.count);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *result =
        predict(s, ids_of(s, t), position_tensor(s, t.start), twi_max(wanted, 1), failure);
    bool ok = result != NULL;
    result = ok && wanted > 0 ? tnw_retain(result) : NULL;
    /* The scope holds the caches' old values. End it so that they can be written in place. */
    tnw_scope_end(scope);
    ok = ok && evaluate_state(s, result, failure);
    tnw_set_precision(ctx, callers);
    if (result && *all) {
        scope = tnw_scope_begin(ctx);
        tnw_tensor *parts[] = {*all, result};
        result = tnw_retain(tnw_concat(parts, 2, 0));
        tnw_scope_end(scope);
        tnw_release(parts[0]);
        tnw_release(parts[1]);
    }
    *all = result ? result : *all;
    return ok;
}

static bool run_text(const llm_sequence *s, text t, int64_t wanted, tnw_tensor **all,
                     twi_error *failure) {
    /* The short chunk comes first, so that the last is likely to hold all that are wanted. */
    for (int64_t done = 0, size; done < t.count; done += size) {
        size = (t.count - done - 1) % s->options.chunk + 1;
        text chunk = {t.tokens ? t.tokens + done : NULL, t.start + done, size};
        if (!run_chunk(s, chunk, twi_min(wanted - (t.count - done - size), size), all, failure))
            return false;
    }
    return true;
}

/* Makes the cache ready for `count` more tokens. When a text becomes long to LongRoPE, or short
 * again, what it has so far runs anew, as in transformers. */
static bool make_ready(llm_sequence *s, int64_t count, twi_error *failure) {
    tnw_context *ctx = s->model->ctx;
    int64_t length = s->position + count;
    if (length > s->options.context)
        return twi_reject(failure, TNW_ERROR_VALUE, "%lld tokens do not fit a context of %lld",
                          (long long)length, (long long)s->options.context);
    bool is_long = s->tokens && length > s->model->config.short_context;
    if (s->turned == (is_long ? LLM_TURNED_LONG : LLM_TURNED_SHORT))
        return true;
    s->turned = LLM_TURNED_UNKNOWN;
    tnw_scope scope = tnw_scope_begin(ctx);
    bool ok =
        llm_check(failure, ctx, tnw_assign(s->state.rotaries, llm_rotaries(s->model, is_long)));
    tnw_scope_end(scope);
    if (!ok || !run_text(s, (text){NULL, 0, s->position}, 0, &(tnw_tensor *){NULL}, failure))
        return false;
    s->turned = is_long ? LLM_TURNED_LONG : LLM_TURNED_SHORT;
    return true;
}

tnw_tensor *llm_prefill(llm_sequence *sequence, const int32_t *tokens, int64_t count,
                        int64_t wanted, twi_error *failure) {
    tnw_tensor *all = NULL;
    if (wanted < 1 || wanted > count) {
        twi_reject(failure, TNW_ERROR_VALUE, "cannot predict for %lld of %lld tokens",
                   (long long)wanted, (long long)count);
    } else if (make_ready(sequence, count, failure) &&
               run_text(sequence, (text){tokens, sequence->position, count}, wanted, &all,
                        failure)) {
        sequence->position += count;
        return all;
    }
    tnw_release(all);
    return NULL;
}

tnw_tensor *llm_step(llm_sequence *sequence, tnw_tensor *token, twi_error *failure) {
    tnw_context *ctx = sequence->model->ctx;
    if (!make_ready(sequence, 1, failure) ||
        (sequence->step_mode != twi_front_mode(ctx) && !record_step(sequence, failure)))
        return NULL;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *inputs[] = {token, position_tensor(sequence, sequence->position)}, *prediction;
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
