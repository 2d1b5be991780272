/* What stands behind a tnw_llm. */
#ifndef LLM_HANDLE_H
#define LLM_HANDLE_H

#include "llm/chat/chat.h"
#include "llm/generate/engine.h"

struct tnw_llm {
    int refs; /* the caller's, and one for each job; 0 in the handle that stands for no memory */
    tnw_context *ctx;
    tnw_llm_options options;
    twi_error error;
    struct llm_reader *reader; /* NULL once the model is whole, or has failed */

    llm_model *weights;
    llm_engine engine;
    llm_tokenizer *tokenizer;
    llm_tokens end_tokens;
    llm_chat_format *format; /* if NULL, `format_error` says why */
    twi_error format_error;
    tnw_llm_info info;
};

/* Whether the model is whole, and its context free to run it. */
bool llm_can_run(const tnw_llm *model, twi_error *failure);

/* Ends a load that is under way, for a cause outside the model. */
void llm_load_fail(tnw_llm *model, const twi_error *error);

#endif
