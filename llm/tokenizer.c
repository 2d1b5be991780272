/* Looks things up in a tokenizer. */
#include <string.h>

#include "tokenizer_tables.h"

static uint32_t hash_bytes(const char *bytes, size_t length) {
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * 16777619u;
    return hash ^ hash >> 16;
}

int32_t *llm_plain_slot(const llm_tokenizer *tokenizer, const char *bytes, size_t length) {
    for (size_t i = hash_bytes(bytes, length);; i++) {
        int32_t *slot = &tokenizer->plain_slots[i & tokenizer->plain_mask];
        if (*slot == LLM_NO_TOKEN)
            return slot;
        const llm_token *token = &tokenizer->tokens[*slot];
        if (token->length == length && !memcmp(tokenizer->bytes + token->offset, bytes, length))
            return slot;
    }
}

int32_t llm_match_special(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool with_control) {
    int32_t longest = LLM_NO_TOKEN, node = LLM_TRIE_ROOT;
    for (size_t i = 0; i < length; i++) {
        node = llm_pair_map_find(&tokenizer->trie, node, (uint8_t)text[i]);
        if (node == LLM_NO_PAIR)
            break;
        int32_t id = llm_pair_map_find(&tokenizer->trie, node, LLM_TRIE_END);
        if (id != LLM_NO_PAIR && (with_control || !llm_tokenizer_is_control(tokenizer, id)))
            longest = id;
    }
    return longest;
}

int32_t llm_tokenizer_find(const llm_tokenizer *tokenizer, const char *text) {
    size_t length = strlen(text);
    int32_t id = llm_match_special(tokenizer, text, length, true);
    if (id != LLM_NO_TOKEN && tokenizer->tokens[id].length == length)
        return id;
    return *llm_plain_slot(tokenizer, text, length);
}

static const llm_token *token_at(const llm_tokenizer *tokenizer, int32_t id) {
    static const llm_token none = {0, 0, LLM_TOKEN_UNREACHABLE, false};
    return id >= 0 && id < tokenizer->count ? &tokenizer->tokens[id] : &none;
}

const char *llm_tokenizer_bytes(const llm_tokenizer *tokenizer, int32_t id, size_t *length) {
    const llm_token *token = token_at(tokenizer, id);
    *length = token->length;
    return tokenizer->bytes + token->offset;
}

bool llm_tokenizer_is_control(const llm_tokenizer *tokenizer, int32_t id) {
    uint8_t kind = token_at(tokenizer, id)->kind;
    return kind == LLM_TOKEN_CONTROL || kind == LLM_TOKEN_UNUSED;
}

bool llm_tokenizer_ends_generation(const llm_tokenizer *tokenizer, int32_t id) {
    return token_at(tokenizer, id)->ends_generation;
}

int32_t llm_tokenizer_count(const llm_tokenizer *tokenizer) { return tokenizer->count; }
int32_t llm_tokenizer_bos(const llm_tokenizer *tokenizer) { return tokenizer->bos; }
int32_t llm_tokenizer_eos(const llm_tokenizer *tokenizer) { return tokenizer->eos; }
bool llm_tokenizer_adds_bos(const llm_tokenizer *tokenizer) { return tokenizer->adds_bos; }
