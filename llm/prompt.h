/* A prompt's tokens: plain text to continue, or a turn of a chat to answer. */
#ifndef LLM_PROMPT_H
#define LLM_PROMPT_H

#include "llm/tokenizer/tokenizer.h"

typedef struct llm_prompt {
    const char *text;
    bool chat;
    const char *system; /* of a chat; may be NULL */
} llm_prompt;

/* Plain text may spell out control tokens. A chat's messages cannot: there they stay text. */
bool llm_prompt_encode(const llm_prompt *prompt, const llm_tokenizer *tokenizer,
                       const tnw_file *file, llm_tokens *tokens, twi_error *failure);

#endif
