/* A hash map of a fixed capacity, from pairs of numbers to numbers. None may be negative. */
#ifndef LLM_TOKENIZER_PAIRS_H
#define LLM_TOKENIZER_PAIRS_H

#include "base/map.h"

#define LLM_NO_PAIR (-1)

#ifdef __GNUC__
#define LLM_PREFETCH(address) __builtin_prefetch(address)
#else
#define LLM_PREFETCH(address) ((void)(address))
#endif

typedef struct llm_pair_map {
    struct llm_pair_slot *slots; /* to free */
    size_t mask;
} llm_pair_map;

/* The seed is the table's address, which differs from run to run, so that a file cannot hold keys
 * that were chosen to collide. */
static inline size_t llm_hash(const void *table, uint64_t key) {
    return (size_t)twi_mix(twi_mix(key, (intptr_t)table), 0);
}

/* A power of two that leaves a hash table of `capacity` entries a third empty. */
size_t llm_hash_slots(size_t capacity);

bool llm_pair_map_init(llm_pair_map *map, size_t capacity); /* false if out of memory */
void llm_pair_map_prefetch(const llm_pair_map *map, int32_t left, int32_t right);
int32_t llm_pair_map_find(const llm_pair_map *map, int32_t left, int32_t right);

/* Returns the pair's value, which is `value` only if it had none. */
int32_t llm_pair_map_add(llm_pair_map *map, int32_t left, int32_t right, int32_t value);

#endif
