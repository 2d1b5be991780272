/* The transformer, as a lazy graph. Results belong to the caller's scope. */
#ifndef LLM_MODELS_FORWARD_H
#define LLM_MODELS_FORWARD_H

#include "llm/models/model.h"

/* What a layer remembers of earlier positions: f16 [kv_heads, capacity, depth] each. */
typedef struct llm_cache {
    tnw_variable *keys, *values;
} llm_cache;

/* The angle by which each pair of a head turns from one position to the next. */
tnw_tensor *llm_rotary_frequencies(const llm_model *model);

/* Runs `tokens` [count] from the position `start` [1], and assigns their rows of each layer's
 * cache. Gives the logits [wanted, vocabulary] of the last `wanted` of them; or NULL if an
 * assignment fails. */
tnw_tensor *llm_forward(const llm_model *model, const llm_cache *caches, tnw_tensor *frequencies,
                        tnw_tensor *tokens, tnw_tensor *start, int64_t wanted, twi_error *failure);

#endif
