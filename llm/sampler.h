/* Draws a token from logits on the host. */
#ifndef LLM_SAMPLER_H
#define LLM_SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

/* The three apply in this order, each to what the one before it left. */
typedef struct llm_sampling {
    double temperature; /* above 0 */
    int64_t top_k;      /* keeps so many of the likeliest tokens; 0 keeps all */
    double top_p;       /* keeps the fewest of the likeliest that have this share; 1 keeps all */
    uint64_t seed;
} llm_sampling;

typedef struct llm_sampler llm_sampler;

/* NULL if there is no memory. */
llm_sampler *llm_sampler_new(llm_sampling sampling, int32_t vocabulary);
void llm_sampler_free(llm_sampler *sampler);

/* Never draws a token whose logit is NaN or -inf; -1 if that leaves none, or if one is +inf. */
int32_t llm_sample(llm_sampler *sampler, const float *logits);

#endif
