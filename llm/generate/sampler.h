/* Draws tokens from logits, on the device, so that the next step need not wait for the host.
 *
 * Each method is a small recorded program, whose input holds the options and the random key:
 *
 *   greedy     an argmax
 *   sorted     for top-k: finds the likeliest few in order, cuts them, and draws
 *   direct     draws a row of the vocabulary by its total weight, and then a token in that row
 *   rejecting  for top-p: draws several tokens so, and takes the first that top-p would keep
 *
 * All are exact. The last may reject all its tokens, and is then tried again with others; in the
 * end the whole vocabulary is sorted. Of tokens with equal logits, the lower id counts as likelier.
 */
#ifndef LLM_GENERATE_SAMPLER_H
#define LLM_GENERATE_SAMPLER_H

#include "base/error.h"
#include "base/memory.h"

#include <tenweft/tenweft.h>

/* Set the first two fields, and leave the rest zero. */
typedef struct llm_sampler {
    tnw_context *ctx;
    int64_t vocabulary;
    TWI_VECTOR(struct llm_draw_program) programs;
} llm_sampler;

void llm_sampler_free(llm_sampler *sampler);

/* Refuses numbers that are out of range, by name. */
bool llm_sampling_check(const tnw_llm_sampling *sampling, twi_error *failure);

typedef struct llm_draw {
    tnw_llm_sampling sampling;
    uint64_t seed;
    int64_t number; /* each of a seed's draws has its own random numbers */
    int attempt;
    tnw_tensor *seen; /* with a repetition penalty, bool [vocabulary]; else NULL */
} llm_draw;

/* Uploads what the draw needs, if anything, into the scope. Do so before the step that gives its
 * logits: later it would reuse a buffer of that step's, and so force a submit. */
tnw_tensor *llm_draw_options(const llm_sampler *sampler, const llm_draw *draw);

/* Queues a draw from f32 logits [1, vocabulary]. `*token` is i32 [1]: -1 if the attempt found none,
 * or if a logit is NaN or the largest is infinite. `*seen` is the draw's with that token added.
 * They belong to the scope. */
bool llm_sample(llm_sampler *sampler, const llm_draw *draw, tnw_tensor *options, tnw_tensor *logits,
                tnw_tensor **token, tnw_tensor **seen, twi_error *failure);

/* Whether the next attempt may find a token where this one did not. */
bool llm_may_retry(const llm_sampler *sampler, const llm_draw *draw);

#endif
