/* The loop that turns a prompt into tokens, with the waiting left to the caller:
 *
 *     while (!llm_generator_done(g)) {
 *         for (tnw_future *pause; (pause = llm_generator_step(g, &failure));)
 *             ... wait until it completes ...
 *         if (!failure.code)
 *             llm_generator_take(g, &choice);
 *     }
 *
 * On a GPU, later steps are queued before a token is read, so the device never waits for the host.
 */
#ifndef LLM_GENERATE_GENERATOR_H
#define LLM_GENERATE_GENERATOR_H

#include "llm/generate/engine.h"

typedef struct llm_generator llm_generator;

typedef struct llm_generator_options {
    tnw_llm_sampling sampling;
    uint64_t seed;
    int64_t limit; /* of new tokens */
    bool logprobs;
    int top_count;
} llm_generator_options;

typedef struct llm_choice {
    int32_t token;
    float logprob;
    int32_t top_tokens[TNW_LLM_MOST_LOGPROBS];
    float top_logprobs[TNW_LLM_MOST_LOGPROBS];
} llm_choice;

/* It copies the prompt, and runs nothing yet. NULL on failure. */
llm_generator *llm_generator_new(llm_engine *engine, const int32_t *prompt, int64_t count,
                                 const llm_generator_options *options, twi_error *failure);

/* At any point. NULL is allowed. */
void llm_generator_free(llm_generator *generator);

/* Whether the limit is reached, or the context full. */
bool llm_generator_done(const llm_generator *generator);

/* The prompt, and the tokens that were taken. They never move. */
const int32_t *llm_generator_tokens(const llm_generator *generator);

/* Limits the next token to those that are true, of the whole vocabulary. */
bool llm_generator_allow(llm_generator *generator, const bool *allowed, twi_error *failure);

/* A future of the generator's to wait for; or NULL once a token is ready, or on failure. */
tnw_future *llm_generator_step(llm_generator *generator, twi_error *failure);

void llm_generator_take(llm_generator *generator, llm_choice *choice);

#endif
