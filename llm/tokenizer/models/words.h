/* The models, which turn one word into tokens. */
#ifndef LLM_TOKENIZER_MODELS_WORDS_H
#define LLM_TOKENIZER_MODELS_WORDS_H

#include "llm/tokenizer/tables.h"

/* The vectors are working memory, which lasts from word to word. */
typedef struct llm_word_encoder {
    const llm_tokenizer *tokenizer;
    llm_tokens *tokens;
    int barred; /* the flags of tokens that must not come out */
    TWI_VECTOR(struct llm_symbol) symbols;
    TWI_VECTOR(uint64_t) heap;
    TWI_VECTOR(struct llm_path) paths;
} llm_word_encoder;

/* Each appends the tokens of a word that is not empty. False if out of memory. */
bool llm_encode_bpe(llm_word_encoder *encoder, llm_slice word);
bool llm_encode_unigram(llm_word_encoder *encoder, llm_slice word);
bool llm_encode_wordpiece(llm_word_encoder *encoder, llm_slice word);

/* The id, or LLM_NO_TOKEN if it is barred. */
static inline int32_t llm_allow(const llm_word_encoder *e, int32_t id) {
    return e->barred && (llm_token_flags(e->tokenizer, id) & e->barred) ? LLM_NO_TOKEN : id;
}

/* The token of a part of a word, with the prefix and the suffix that its place there calls for. */
int32_t llm_find_part(const llm_word_encoder *encoder, llm_slice word, llm_slice part);

/* Whether the model falls back on bytes, and has a token for each of these. */
bool llm_has_bytes(const llm_word_encoder *encoder, llm_slice text);

/* Appends the bytes of a text that has no token, or else the unknown token if there is one. */
bool llm_push_unknown(llm_word_encoder *encoder, llm_slice text);

#endif
