/* One text's passage through a model: its KV cache, and its position. Calls only queue work. */
#ifndef LLM_SEQUENCE_H
#define LLM_SEQUENCE_H

#include "llm/models/forward.h"
#include "llm/tokenizer/tokenizer.h"

enum { LLM_DEFAULT_CONTEXT = 4096 };

typedef struct llm_sequence_options {
    int64_t context; /* 0 is the default, or what the model was trained for if that is less */
    int64_t chunk;   /* the most positions in one pass of a prefill; 0 is the default */
} llm_sequence_options;

typedef struct llm_sequence {
    const llm_model *model;
    llm_sequence_options options; /* with the defaults filled in */
    int64_t position;             /* of the next token; lower it to go back */
    llm_state state;
    tnw_program *step;
    int step_mode; /* the context's settings when the step was recorded */
    /* For LongRoPE, which turns all of a text otherwise once that is long. */
    tnw_variable *tokens; /* i32 [context]; NULL if no text can be long */
    enum { LLM_TURNED_SHORT, LLM_TURNED_LONG, LLM_TURNED_UNKNOWN } turned;
} llm_sequence;

/* The context that `options.context` stands for; 0 if the model was not trained for so many. */
int64_t llm_context_size(const llm_config *config, int64_t asked, twi_error *failure);

/* Allocates the cache, and records the step. The model must be loaded. NULL on failure. */
llm_sequence *llm_sequence_open(const llm_model *model, llm_sequence_options options,
                                twi_error *failure);
void llm_sequence_close(llm_sequence *sequence);

/* These give what the model predicts to follow: f32 logits [positions, vocabulary].
 * Release the result. NULL on failure, which leaves the position as it was. */

/* Runs many tokens, and predicts for the last `wanted` of them, at least 1. */
tnw_tensor *llm_prefill(llm_sequence *sequence, const int32_t *tokens, int64_t count,
                        int64_t wanted, twi_error *failure);

/* Runs one token, i32 [1], which may be a prediction that has not been read yet. */
tnw_tensor *llm_step(llm_sequence *sequence, tnw_tensor *token, twi_error *failure);

/* The same for a token on the host. */
tnw_tensor *llm_step_with(llm_sequence *sequence, int32_t token, twi_error *failure);

#endif
