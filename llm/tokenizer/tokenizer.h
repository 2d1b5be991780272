/* The byte-level BPE tokenizer that a GGUF file's metadata describes. */
#ifndef LLM_TOKENIZER_TOKENIZER_H
#define LLM_TOKENIZER_TOKENIZER_H

#include "base/error.h"
#include "base/memory.h"

#include <tenweft/file.h>

#define LLM_NO_TOKEN (-1)

/* It never changes, so threads may share it. It keeps nothing of the file. */
typedef struct llm_tokenizer llm_tokenizer;

/* NULL on failure. */
llm_tokenizer *llm_tokenizer_open(const tnw_file *file, twi_error *error);
void llm_tokenizer_close(llm_tokenizer *tokenizer); /* NULL is allowed */

/* ---- Text to tokens ---- */

typedef TWI_VECTOR(int32_t) llm_tokens;

/* Appends the tokens of any bytes, with no BOS. The text of a control token, such as <|im_end|>,
 * becomes that token only with `parse_special`; that of a user-defined token always does. A byte
 * that the vocabulary lacks is left out. False if out of memory, or if the text has 2 GiB. */
bool llm_tokenizer_encode(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool parse_special, llm_tokens *tokens);

/* The token with exactly this text, or LLM_NO_TOKEN. */
int32_t llm_tokenizer_find(const llm_tokenizer *tokenizer, const char *text);

/* ---- Facts about tokens. An id out of range has no bytes, and is of no kind. ---- */

int32_t llm_tokenizer_count(const llm_tokenizer *tokenizer);

/* Never NULL, and not terminated. They may end inside a character: see twi_utf8_unfinished. */
const char *llm_tokenizer_bytes(const llm_tokenizer *tokenizer, int32_t id, size_t *length);

/* LLM_NO_TOKEN if the file names none. */
int32_t llm_tokenizer_bos(const llm_tokenizer *tokenizer);
int32_t llm_tokenizer_eos(const llm_tokenizer *tokenizer);

/* Whether a prompt starts with BOS. If so, there is one. */
bool llm_tokenizer_adds_bos(const llm_tokenizer *tokenizer);

/* A token that is markup or padding, and no part of the text. */
bool llm_tokenizer_is_control(const llm_tokenizer *tokenizer, int32_t id);

/* EOS, or the end of a turn or message. */
bool llm_tokenizer_ends_generation(const llm_tokenizer *tokenizer, int32_t id);

#endif
