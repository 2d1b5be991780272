/* Rotary frequencies, and the ways to stretch them over a longer context. */
#ifndef LLM_MODELS_CONFIG_ROTARY_H
#define LLM_MODELS_CONFIG_ROTARY_H

#include "llm/models/config/config.h"

#define LLM_LEAST_FACTOR 1e-3
#define LLM_MOST_FACTOR 1e6
#define LLM_MOST_BASE 1e15

/* Frequencies past the `pairs` are 0. */
void llm_rotary_init(llm_rotary *rotary, int64_t pairs, double base);

void llm_rotary_stretch(llm_rotary *rotary, double factor);

/* A pair that turns fewer than `slow` times over the original context is stretched, and one that
 * turns more than `fast` times is not. Those between are blended. */
typedef struct llm_blend {
    double factor, original_context, slow, fast;
} llm_blend;

/* Llama 3 blends by the number of turns. */
void llm_rotary_blend_llama3(llm_rotary *rotary, llm_blend blend);

/* YaRN blends by the pair's number. */
void llm_rotary_blend_yarn(llm_rotary *rotary, int64_t pairs, double base, llm_blend blend,
                           bool whole_pairs);
double llm_yarn_amplitude(double factor, double weight);

#endif
