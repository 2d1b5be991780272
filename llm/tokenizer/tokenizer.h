/* What the rest of llm/ uses of a tokenizer, beside the public calls. */
#ifndef LLM_TOKENIZER_TOKENIZER_H
#define LLM_TOKENIZER_TOKENIZER_H

#include "base/memory.h"
#include "base/text.h"

#include <tenweft/tokenizer.h>

#define LLM_NO_TOKEN (-1)

typedef tnw_tokenizer llm_tokenizer;

/* Both give NULL on failure. */
llm_tokenizer *llm_tokenizer_open(const tnw_file *file, twi_error *error);
llm_tokenizer *llm_tokenizer_open_json(const tnw_tokenizer_json *json, twi_error *error);
void llm_tokenizer_close(llm_tokenizer *tokenizer); /* NULL is allowed */

/* ---- Text to tokens. These append, and add no BOS or EOS. They give false if out of memory, or
 * if the text has 1 GiB. ---- */

typedef TWI_VECTOR(int32_t) llm_tokens;

typedef struct llm_piece {
    const char *text;
    size_t length;
    bool trusted; /* it may spell the tokens of a format, such as <|im_end|> or <think> */
} llm_piece;

/* The tokens of the joined text, except that no byte of a piece that is not trusted becomes part of
 * a format's token, however the file marks that. */
bool llm_tokenizer_encode_pieces(const llm_tokenizer *tokenizer, const llm_piece *pieces,
                                 size_t count, llm_tokens *tokens);

/* The same for one piece. */
bool llm_tokenizer_encode(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool trusted, llm_tokens *tokens);

/* The token that the vocabulary spells so, or LLM_NO_TOKEN. */
int32_t llm_tokenizer_find(const llm_tokenizer *tokenizer, const char *text);

/* ---- Tokens to text ---- */

/* Set the first three fields, and leave the rest zero. It owns nothing. */
typedef struct llm_decoder {
    const llm_tokenizer *tokenizer;
    bool skip_special; /* control tokens give no text */
    bool started;      /* the tokens continue a text, so the first keeps its leading space */
    bool owes_space;
    uint8_t held_count;
    char held[3];
} llm_decoder;

/* Appends whole characters, with U+FFFD for bytes that are none. An id out of range adds nothing.
 */
void llm_decoder_push(llm_decoder *decoder, int32_t id, twi_text *out);

/* Appends U+FFFD if the text ended inside a character. */
void llm_decoder_finish(llm_decoder *decoder, twi_text *out);

/* ---- Facts about tokens. An id out of range has no bytes, and is of no kind. ---- */

int32_t llm_tokenizer_count(const llm_tokenizer *tokenizer);

/* What the token adds in the middle of a text. Never NULL, and not terminated. The bytes may start
 * or end inside a character. */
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
