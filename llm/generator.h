/* The loop that turns a prompt into tokens, with the waiting left to the caller:
 *
 *     while (!llm_generator_done(g)) {
 *         tnw_future *ready = llm_generator_request(g, &failure);
 *         ... wait until it completes ...
 *         llm_generator_take(g, &token, &failure);
 *     }
 */
#ifndef LLM_GENERATOR_H
#define LLM_GENERATOR_H

#include "llm/sampler.h"
#include "llm/sequence.h"

typedef struct llm_generator llm_generator;

/* Goes on from the sequence's position, for at most `limit` tokens. The prompt is borrowed until
 * the first request. A greedy sequence has no use for `sampling`. NULL on failure. */
llm_generator *llm_generator_new(llm_sequence *sequence, const int32_t *prompt, int64_t count,
                                 int64_t limit, llm_sampling sampling, twi_error *failure);

/* No request may be pending. NULL is allowed. */
void llm_generator_free(llm_generator *generator);

/* Whether the limit is reached, or the context full. */
bool llm_generator_done(const llm_generator *generator);

/* Queues the work for the next token. The generator owns the future; NULL on failure. */
tnw_future *llm_generator_request(llm_generator *generator, twi_error *failure);

/* Call it once that future is complete. */
bool llm_generator_take(llm_generator *generator, int32_t *token, twi_error *failure);

#endif
