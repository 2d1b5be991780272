#include "llm/tokenizer/pairs.h"

#include <stdlib.h>

struct llm_pair_slot {
    int32_t left, right;
    int32_t value_plus_one; /* 0 in an empty slot */
};

size_t llm_hash_slots(size_t capacity) {
    size_t slots = 2;
    while (slots / 3 * 2 < capacity)
        slots *= 2;
    return slots;
}

bool llm_pair_map_init(llm_pair_map *map, size_t capacity) {
    map->mask = llm_hash_slots(capacity) - 1;
    map->slots = calloc(map->mask + 1, sizeof *map->slots);
    return map->slots != NULL;
}

static size_t hash_pair(const llm_pair_map *map, int32_t left, int32_t right) {
    return llm_hash(map->slots, (uint64_t)left << 32 | (uint64_t)right);
}

void llm_pair_map_prefetch(const llm_pair_map *map, int32_t left, int32_t right) {
    LLM_PREFETCH(&map->slots[hash_pair(map, left, right) & map->mask]);
}

/* The pair's slot, or the empty one where it belongs. */
static struct llm_pair_slot *slot_of(const llm_pair_map *map, int32_t left, int32_t right) {
    for (size_t i = hash_pair(map, left, right);; i++) {
        struct llm_pair_slot *slot = &map->slots[i & map->mask];
        if (!slot->value_plus_one || (slot->left == left && slot->right == right))
            return slot;
    }
}

int32_t llm_pair_map_find(const llm_pair_map *map, int32_t left, int32_t right) {
    return slot_of(map, left, right)->value_plus_one - 1;
}

int32_t llm_pair_map_add(llm_pair_map *map, int32_t left, int32_t right, int32_t value) {
    struct llm_pair_slot *slot = slot_of(map, left, right);
    if (!slot->value_plus_one)
        *slot = (struct llm_pair_slot){left, right, value + 1};
    return slot->value_plus_one - 1;
}
