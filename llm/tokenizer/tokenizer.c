/* Looks things up in a tokenizer. */
#include <string.h>

#include "llm/tokenizer/tables.h"

enum { LONGEST_IN_KEY = 7 };

/* Short bytes are their own key, so most look-ups read nothing but their slot. A key that is only a
 * hash has its top bit set. None is 0. */
static uint64_t key_of(const llm_tokenizer *tokenizer, const char *bytes, size_t length) {
    bool is_short = length <= LONGEST_IN_KEY;
    uint64_t key = is_short ? 1 : llm_hash(tokenizer->plain_slots, length);
    for (size_t i = 0; i < length; i++)
        key = (is_short ? key << 8 : twi_mix(key, 0)) ^ (uint8_t)bytes[i];
    return is_short ? key : key | (uint64_t)1 << 63;
}

static bool has_bytes(const llm_tokenizer *tokenizer, int32_t id, const char *bytes,
                      size_t length) {
    const llm_token *token = &tokenizer->tokens[id];
    return token->length == length && !memcmp(tokenizer->bytes + token->offset, bytes, length);
}

/* The slot of the plain token with these bytes, or the empty one where it belongs. */
static llm_plain_slot *slot_of(const llm_tokenizer *tokenizer, uint64_t key, const char *bytes,
                               size_t length) {
    for (size_t i = llm_hash(tokenizer->plain_slots, key);; i++) {
        llm_plain_slot *slot = &tokenizer->plain_slots[i & tokenizer->plain_mask];
        if (!slot->key || (slot->key == key && (length <= LONGEST_IN_KEY ||
                                                has_bytes(tokenizer, slot->id, bytes, length))))
            return slot;
    }
}

void llm_add_plain(llm_tokenizer *tokenizer, int32_t id) {
    size_t length;
    const char *bytes = llm_tokenizer_bytes(tokenizer, id, &length);
    uint64_t key = key_of(tokenizer, bytes, length);
    llm_plain_slot *slot = slot_of(tokenizer, key, bytes, length);
    if (!slot->key)
        *slot = (llm_plain_slot){key, id};
}

void llm_prefetch_plain(const llm_tokenizer *tokenizer, const char *bytes, size_t length) {
    size_t hash = llm_hash(tokenizer->plain_slots, key_of(tokenizer, bytes, length));
    LLM_PREFETCH(&tokenizer->plain_slots[hash & tokenizer->plain_mask]);
}

int32_t llm_find_plain(const llm_tokenizer *tokenizer, const char *bytes, size_t length) {
    const llm_plain_slot *slot =
        slot_of(tokenizer, key_of(tokenizer, bytes, length), bytes, length);
    return slot->key ? slot->id : LLM_NO_TOKEN;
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
    return llm_find_plain(tokenizer, text, length);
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
