/* A hash map from pairs of numbers to numbers, none negative, and a trie over it. Zero is empty. */
#ifndef LLM_TOKENIZER_PAIRS_H
#define LLM_TOKENIZER_PAIRS_H

#include "base/map.h"
#include "base/memory.h"

#define LLM_NO_PAIR (-1)

typedef struct llm_pair_map {
    struct llm_pair_slot *slots; /* to free */
    size_t mask, count;
} llm_pair_map;

/* The seed is the table's address, which differs from run to run, so that a file cannot hold keys
 * that were chosen to collide. */
static inline size_t llm_hash(const void *table, uint64_t key) {
    return (size_t)twi_mix(twi_mix(key, (intptr_t)table), 0);
}

/* A power of two that leaves a hash table of `capacity` entries a third empty. */
size_t llm_hash_slots(size_t capacity);

int32_t llm_pair_map_find(const llm_pair_map *map, int32_t left, int32_t right);

/* Here and below, false means out of memory. */
bool llm_pair_map_reserve(llm_pair_map *map, size_t capacity);
bool llm_pair_map_put(llm_pair_map *map, int32_t left, int32_t right, int32_t value);

/* A walk starts at node 0. */
typedef struct llm_trie {
    llm_pair_map edges;       /* from a node and a byte to the next node */
    TWI_VECTOR(int32_t) ends; /* for each node, the value of the key that ends there, or -1 */
    bool starts[256];         /* whether some key starts with this byte */
} llm_trie;

bool llm_trie_put(llm_trie *trie, const char *key, size_t length, int32_t value);
int32_t llm_trie_find(const llm_trie *trie, const char *key, size_t length);
void llm_trie_free(llm_trie *trie);

static inline int32_t llm_trie_next(const llm_trie *trie, int32_t node, char byte) {
    return llm_pair_map_find(&trie->edges, node, (uint8_t)byte);
}

#endif
