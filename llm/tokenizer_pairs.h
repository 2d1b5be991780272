/* A hash map of a fixed capacity, from pairs of numbers to numbers. None may be negative. */
#ifndef LLM_TOKENIZER_PAIRS_H
#define LLM_TOKENIZER_PAIRS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LLM_NO_PAIR (-1)

typedef struct llm_pair_map {
    struct llm_pair_slot *slots; /* to free */
    size_t mask;
} llm_pair_map;

/* A power of two that leaves a hash table of `capacity` entries half empty. */
size_t llm_hash_slots(size_t capacity);

bool llm_pair_map_init(llm_pair_map *map, size_t capacity); /* false if out of memory */
int32_t llm_pair_map_find(const llm_pair_map *map, int32_t left, int32_t right);

/* Returns the pair's value, which is `value` only if it had none. */
int32_t llm_pair_map_add(llm_pair_map *map, int32_t left, int32_t right, int32_t value);

#endif
