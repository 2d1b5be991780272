/* What a model's generators share: the KV cache, the tokens that it holds, and the sampler. */
#ifndef LLM_GENERATE_ENGINE_H
#define LLM_GENERATE_ENGINE_H

#include "llm/generate/sampler.h"
#include "llm/sequence.h"

typedef struct llm_engine {
    llm_sequence *sequence;
    llm_sampler sampler;
    int32_t *cached; /* room for the context */
    int64_t cached_count;
    const void *user; /* who ran last. Steps of its own may follow the cached tokens. */
} llm_engine;

/* Free the engine even if this fails. */
bool llm_engine_init(llm_engine *engine, const llm_model *model, llm_sequence_options options,
                     twi_error *failure);
void llm_engine_free(llm_engine *engine);

/* Whether the tokens are in the vocabulary, and fit the context. */
bool llm_engine_check(const llm_engine *engine, const int32_t *tokens, int64_t count,
                      twi_error *failure);

/* How many leading tokens need not run again, if the last `wanted` must. */
int64_t llm_engine_shared(const llm_engine *engine, const int32_t *tokens, int64_t count,
                          int64_t wanted);

/* Runs the others, and gives the logits of the last `wanted`, to release. NULL on failure. */
tnw_tensor *llm_engine_run(llm_engine *engine, const void *user, const int32_t *tokens,
                           int64_t count, int64_t wanted, twi_error *failure);

#endif
