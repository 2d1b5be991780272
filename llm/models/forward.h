/* The transformer, as a lazy graph. Results belong to the caller's scope. */
#ifndef LLM_MODELS_FORWARD_H
#define LLM_MODELS_FORWARD_H

#include "llm/models/model.h"

/* What a pass needs of its sequence. */
typedef struct llm_state {
    const llm_model *model;
    int64_t capacity; /* in positions */
    /* For each layer, f16 rows of one head's depth: a step's queries, then `capacity` rows for each
     * head of keys, and for each of values. So one kernel can write all three. */
    tnw_variable **caches;
    tnw_variable *rotaries; /* see llm_rotaries */
    bool uses_units;        /* products of several rows run in half precision */
    bool rounds_queries;    /* a step's queries go through the cache */
} llm_state;

static inline int64_t llm_cache_rows(const llm_config *config, int64_t capacity) {
    return config->heads + 2 * config->kv_heads * capacity;
}

/* Each pair's frequency and amplitude, for the global layers and the local ones: f32
 * [2, 2, depth / 2]. */
tnw_tensor *llm_rotaries(const llm_model *model, bool is_long);

/* Runs `tokens` [count] from the position `start` [1], and assigns their rows of each layer's
 * cache, in which they must fit. Gives the logits [wanted, vocabulary] of the last `wanted` of
 * them; or NULL if an assignment fails. */
tnw_tensor *llm_forward(const llm_state *state, tnw_tensor *tokens, tnw_tensor *start,
                        int64_t wanted, twi_error *failure);

#endif
