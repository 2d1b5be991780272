/* A tokenizer's tables, which load/ fills. A text passes through them in this order: the added
 * tokens, the normaliser, the added tokens that are normalised, the pre-tokenizer, and the model.
 */
#ifndef LLM_TOKENIZER_TABLES_H
#define LLM_TOKENIZER_TABLES_H

#include "llm/tokenizer/text/steps.h"
#include "llm/tokenizer/tokenizer.h"

enum { LLM_LONGEST_TOKEN = 1024, LLM_LONGEST_TEMPLATE = 32, LLM_LONGEST_AFFIX = 16 };

enum llm_token_flags {
    LLM_IN_MODEL = 1 << 0,
    LLM_ADDED = 1 << 1,   /* found in the text before the model sees it */
    LLM_CONTROL = 1 << 2, /* no part of the text */
    LLM_FORMAT = 1 << 3,  /* only trusted text becomes it */
    LLM_LSTRIP = 1 << 4,  /* it takes the white space before it */
    LLM_RSTRIP = 1 << 5,
    LLM_SINGLE_WORD = 1 << 6,
    LLM_NORMALIZED = 1 << 7,
    LLM_ENDS_WORD = 1 << 8, /* a space follows, if anything does */
    LLM_ENDS_GENERATION = 1 << 9
};

/* Its spelling in the vocabulary and its decoded bytes both lie in the pool. */
typedef struct llm_token {
    uint32_t name, bytes;
    uint16_t name_length, length;
    uint16_t flags;
    double score;
} llm_token;

typedef struct llm_name_slot {
    uint64_t key; /* 0 in an empty slot */
    int32_t id;
} llm_name_slot;

typedef enum llm_model_kind {
    LLM_BPE,        /* merges in the order of a list */
    LLM_SCORED_BPE, /* merges into the token of the highest score */
    LLM_UNIGRAM,
    LLM_WORDPIECE
} llm_model_kind;

typedef struct llm_affix {
    char text[LLM_LONGEST_AFFIX + 1];
} llm_affix;

enum { LLM_QUICK_CHARACTERS = 0x144 }; /* those that spell bytes */

typedef struct llm_word_model {
    llm_model_kind kind;
    int32_t unknown;
    bool fuses_unknown, byte_fallback;
    bool takes_whole_words; /* a word that is a token needs no merges */
    llm_affix prefix;       /* of a piece inside a word */
    llm_affix suffix;       /* of a word's last piece */
    size_t longest_word;    /* in characters, for WordPiece */
    size_t longest_name;

    llm_name_slot *slots; /* a hash table of the model's tokens */
    size_t mask;
    int32_t character_tokens[LLM_QUICK_CHARACTERS];
    int32_t byte_tokens[256]; /* <0x00> and so on */

    llm_pair_map ranks;         /* of merges, by their two tokens. The lowest goes first. */
    TWI_VECTOR(int32_t) merged; /* the result of each, by rank */

    llm_trie pieces; /* of Unigram */
    double unknown_score;
} llm_word_model;

/* How a token's spelling becomes bytes. */
typedef struct llm_decoding {
    bool spelt_bytes, byte_fallback;
    llm_affix space;   /* what stands for one */
    bool spaces_words; /* a space comes before each token that lacks the prefix */
    llm_affix prefix, suffix;
    bool joins_punctuation; /* but not before a full stop or the like */
    bool strips_first_space;
    bool cleans_up; /* such spaces go wherever they are in the text */
} llm_decoding;

enum { LLM_FIRST_TEXT = -1, LLM_SECOND_TEXT = -2 };

/* The special tokens around a text, or around a pair. */
typedef struct llm_framing {
    struct {
        int32_t id, type;
    } items[LLM_LONGEST_TEMPLATE];
    int count;
} llm_framing;

struct tnw_tokenizer {
    twi_error failure; /* if its code is not TNW_OK, there is nothing else */
    _Atomic int references;
    tnw_tokenizer_info info;

    TWI_VECTOR(llm_token) tokens;
    twi_text pool;
    llm_trie added, normalized_added;
    llm_steps normalizer, pretokenizer;
    llm_word_model model;
    llm_decoding decoding;

    llm_framing templates[2];
    int32_t pad_type;
    bool pads_left, cuts_left;

    llm_unicode unicode;
};

static inline llm_slice llm_token_name(const llm_tokenizer *t, int32_t id) {
    const llm_token *token = &t->tokens.items[id];
    return (llm_slice){t->pool.chars + token->name,
                       t->pool.chars + token->name + token->name_length};
}

/* 0 for an id out of range. */
static inline int llm_token_flags(const llm_tokenizer *t, int32_t id) {
    return id >= 0 && (size_t)id < t->tokens.count ? t->tokens.items[id].flags : 0;
}

/* Makes the hash table of the model's tokens. False if out of memory. */
bool llm_index_names(llm_tokenizer *tokenizer);

int32_t llm_find_in_model(const llm_tokenizer *tokenizer, llm_slice name);
int32_t llm_find_token(const llm_tokenizer *tokenizer, llm_slice name); /* the added ones first */

/* llm_tokenizer_encode_pieces, with the reason for a failure. */
bool llm_encode(const llm_tokenizer *tokenizer, const llm_piece *pieces, size_t count,
                llm_tokens *tokens, twi_error *error);

#endif
