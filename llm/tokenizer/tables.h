/* A tokenizer's tables, which open.c fills and encode.c reads. */
#ifndef LLM_TOKENIZER_TABLES_H
#define LLM_TOKENIZER_TABLES_H

#include "llm/tokenizer/pairs.h"
#include "llm/tokenizer/pretokenizer.h"
#include "llm/tokenizer/tokenizer.h"

typedef enum llm_token_kind {
    LLM_TOKEN_PLAIN,        /* made by merging bytes */
    LLM_TOKEN_CONTROL,      /* found in the text on request */
    LLM_TOKEN_USER_DEFINED, /* always found in the text */
    LLM_TOKEN_UNUSED,       /* padding */
    LLM_TOKEN_UNREACHABLE   /* text that is not spelt in the alphabet of bytes */
} llm_token_kind;

typedef struct llm_token {
    uint32_t offset, length; /* in `bytes` */
    uint8_t kind;
    bool ends_generation;
} llm_token;

typedef struct llm_plain_slot {
    uint64_t key; /* 0 in an empty slot */
    int32_t id;
} llm_plain_slot;

/* The trie of control and user-defined tokens maps a node and a byte to the next node, and a node
 * and LLM_TRIE_END to the token that ends there. */
enum { LLM_TRIE_ROOT = 0, LLM_TRIE_END = 256 };

struct tnw_tokenizer {
    const llm_pretokenizer *pretokenizer;
    int32_t count, bos, eos;
    bool adds_bos;

    llm_token *tokens;
    char *bytes;
    llm_plain_slot *plain_slots; /* a hash table of the plain tokens, by their bytes */
    size_t plain_mask;
    int32_t byte_tokens[256];

    llm_pair_map ranks; /* of merges, by their two tokens. The lowest goes first. */
    int32_t *merged;    /* the result of each, by rank */
    llm_pair_map trie;
};

void llm_add_plain(llm_tokenizer *tokenizer, int32_t id);
void llm_prefetch_plain(const llm_tokenizer *tokenizer, const char *bytes, size_t length);
int32_t llm_find_plain(const llm_tokenizer *tokenizer, const char *bytes, size_t length);

/* The longest user-defined token, or control token if asked, that the text starts with. */
int32_t llm_match_special(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool with_control);

#endif
