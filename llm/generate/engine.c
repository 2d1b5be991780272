#include "llm/generate/engine.h"

#include <stdlib.h>
#include <string.h>

bool llm_engine_init(llm_engine *engine, const llm_model *model, llm_sequence_options options,
                     twi_error *failure) {
    *engine = (llm_engine){llm_sequence_open(model, options, failure),
                           {model->ctx, model->config.vocabulary}};
    if (!engine->sequence)
        return false;
    engine->cached = calloc((size_t)engine->sequence->options.context, sizeof *engine->cached);
    return engine->cached || twi_reject_no_memory(failure);
}

void llm_engine_free(llm_engine *engine) {
    llm_sampler_free(&engine->sampler);
    llm_sequence_close(engine->sequence);
    free(engine->cached);
    *engine = (llm_engine){0};
}

bool llm_engine_check(const llm_engine *engine, const int32_t *tokens, int64_t count,
                      twi_error *failure) {
    const llm_config *config = &engine->sequence->model->config;
    int64_t context = engine->sequence->options.context;
    if (count < 1 || !tokens)
        return twi_reject(failure, TNW_ERROR_VALUE, "the prompt is empty");
    if (count > context)
        return twi_reject(failure, TNW_ERROR_VALUE,
                          "the prompt has %lld tokens, but the context holds %lld (it may be up to "
                          "%lld for this model)",
                          (long long)count, (long long)context, (long long)config->trained_context);
    for (int64_t i = 0; i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= config->vocabulary)
            return twi_reject(failure, TNW_ERROR_INDEX,
                              "the token %d is not among the model's %lld", tokens[i],
                              (long long)config->vocabulary);
    return true;
}

int64_t llm_engine_shared(const llm_engine *engine, const int32_t *tokens, int64_t count,
                          int64_t wanted) {
    int64_t most = twi_min(engine->cached_count, count - wanted), shared = 0;
    while (shared < most && engine->cached[shared] == tokens[shared])
        shared++;
    return shared;
}

tnw_tensor *llm_engine_run(llm_engine *engine, const void *user, const int32_t *tokens,
                           int64_t count, int64_t wanted, twi_error *failure) {
    llm_sequence *sequence = engine->sequence;
    int64_t shared = llm_engine_shared(engine, tokens, count, wanted), rest = count - shared;
    engine->user = user;
    sequence->position = engine->cached_count = shared;
    tnw_tensor *logits = rest == 1 ? llm_step_with(sequence, tokens[shared], failure)
                                   : llm_prefill(sequence, tokens + shared, rest, wanted, failure);
    if (logits) {
        memcpy(engine->cached + shared, tokens + shared, (size_t)rest * sizeof *tokens);
        engine->cached_count = count;
    }
    return logits;
}
