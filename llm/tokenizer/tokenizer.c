/* Looks things up in a tokenizer, and frees it. */
#include <stdlib.h>

#include "llm/tokenizer/tables.h"

enum { LONGEST_IN_KEY = 7 };

/* A short name is its own key, so most look-ups read nothing but their slot. A key that is only a
 * hash has its top bit set. None is 0. */
static uint64_t key_of(const llm_word_model *model, llm_slice name) {
    bool is_short = llm_length(name) <= LONGEST_IN_KEY;
    uint64_t key = is_short ? 1 : llm_hash(model->slots, llm_length(name));
    for (const char *at = name.start; at != name.end; at++)
        key = (is_short ? key << 8 : twi_mix(key, 0)) ^ (uint8_t)*at;
    return is_short ? key : key | (uint64_t)1 << 63;
}

static bool has_name(const llm_tokenizer *t, int32_t id, llm_slice name) {
    return t->tokens.items[id].name_length == llm_length(name) &&
           llm_starts_with(llm_token_name(t, id), name);
}

/* The slot of the token with this name, or the empty one where it belongs. */
static llm_name_slot *slot_of(const llm_tokenizer *t, uint64_t key, llm_slice name) {
    for (size_t i = llm_hash(t->model.slots, key);; i++) {
        llm_name_slot *slot = &t->model.slots[i & t->model.mask];
        if (!slot->key || (slot->key == key &&
                           (llm_length(name) <= LONGEST_IN_KEY || has_name(t, slot->id, name))))
            return slot;
    }
}

bool llm_index_names(llm_tokenizer *t) {
    llm_word_model *model = &t->model;
    model->mask = llm_hash_slots(t->tokens.count) - 1;
    model->slots = calloc(model->mask + 1, sizeof *model->slots);
    for (int32_t id = 0; model->slots && (size_t)id < t->tokens.count; id++) {
        if (!(llm_token_flags(t, id) & LLM_IN_MODEL))
            continue;
        llm_slice name = llm_token_name(t, id);
        uint64_t key = key_of(model, name);
        *slot_of(t, key, name) = (llm_name_slot){key, id};
        if (llm_length(name) > model->longest_name)
            model->longest_name = llm_length(name);
    }
    return model->slots != NULL;
}

int32_t llm_find_in_model(const llm_tokenizer *t, llm_slice name) {
    if (llm_length(name) > t->model.longest_name)
        return LLM_NO_TOKEN;
    const llm_name_slot *slot = slot_of(t, key_of(&t->model, name), name);
    return slot->key ? slot->id : LLM_NO_TOKEN;
}

int32_t llm_find_token(const llm_tokenizer *t, llm_slice name) {
    int32_t id = llm_trie_find(&t->added, name.start, llm_length(name));
    return id != LLM_NO_TOKEN ? id : llm_find_in_model(t, name);
}

int32_t llm_tokenizer_find(const llm_tokenizer *tokenizer, const char *text) {
    return llm_find_token(tokenizer, llm_string(text));
}

const char *llm_tokenizer_bytes(const llm_tokenizer *tokenizer, int32_t id, size_t *length) {
    bool exists = id >= 0 && id < tokenizer->info.vocab_size;
    *length = exists ? tokenizer->tokens.items[id].length : 0;
    return exists ? tokenizer->pool.chars + tokenizer->tokens.items[id].bytes : "";
}

bool llm_tokenizer_is_control(const llm_tokenizer *tokenizer, int32_t id) {
    return llm_token_flags(tokenizer, id) & LLM_CONTROL;
}

bool llm_tokenizer_ends_generation(const llm_tokenizer *tokenizer, int32_t id) {
    return llm_token_flags(tokenizer, id) & LLM_ENDS_GENERATION;
}

int32_t llm_tokenizer_count(const llm_tokenizer *tokenizer) { return tokenizer->info.vocab_size; }
int32_t llm_tokenizer_bos(const llm_tokenizer *tokenizer) { return tokenizer->info.bos; }
int32_t llm_tokenizer_eos(const llm_tokenizer *tokenizer) { return tokenizer->info.eos; }

bool llm_tokenizer_adds_bos(const llm_tokenizer *tokenizer) {
    int32_t first = tokenizer->templates[0].items[0].id;
    return first >= 0 && first == tokenizer->info.bos;
}

static void free_steps(llm_steps *steps) {
    for (int i = 0; i < steps->count; i++) {
        llm_regex_free(&steps->items[i].pattern);
        twi_text_free(&steps->items[i].text);
    }
}

void llm_tokenizer_close(llm_tokenizer *t) {
    if (!t || --t->references > 0)
        return;
    free(t->tokens.items);
    twi_text_free(&t->pool);
    llm_trie_free(&t->added);
    llm_trie_free(&t->normalized_added);
    free_steps(&t->normalizer);
    free_steps(&t->pretokenizer);
    free(t->model.slots);
    free(t->model.ranks.slots);
    free(t->model.merged.items);
    llm_trie_free(&t->model.pieces);
    llm_unicode_free(&t->unicode);
    free(t);
}
