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

/* The pair's slot, or the empty one where it belongs. */
static struct llm_pair_slot *slot_of(const llm_pair_map *map, int32_t left, int32_t right) {
    for (size_t i = llm_hash(map->slots, (uint64_t)left << 32 | (uint64_t)right);; i++) {
        struct llm_pair_slot *slot = &map->slots[i & map->mask];
        if (!slot->value_plus_one || (slot->left == left && slot->right == right))
            return slot;
    }
}

int32_t llm_pair_map_find(const llm_pair_map *map, int32_t left, int32_t right) {
    return map->slots ? slot_of(map, left, right)->value_plus_one - 1 : LLM_NO_PAIR;
}

bool llm_pair_map_reserve(llm_pair_map *map, size_t capacity) {
    if (map->slots && capacity <= (map->mask + 1) / 3 * 2)
        return true;
    size_t slots = llm_hash_slots(capacity);
    llm_pair_map larger = {calloc(slots, sizeof *map->slots), slots - 1, map->count};
    if (!larger.slots)
        return false;
    for (size_t i = 0; map->slots && i <= map->mask; i++) {
        if (map->slots[i].value_plus_one)
            *slot_of(&larger, map->slots[i].left, map->slots[i].right) = map->slots[i];
    }
    free(map->slots);
    *map = larger;
    return true;
}

bool llm_pair_map_put(llm_pair_map *map, int32_t left, int32_t right, int32_t value) {
    if (!llm_pair_map_reserve(map, map->count + 1))
        return false;
    struct llm_pair_slot *slot = slot_of(map, left, right);
    map->count += !slot->value_plus_one;
    *slot = (struct llm_pair_slot){left, right, value + 1};
    return true;
}

bool llm_trie_put(llm_trie *trie, const char *key, size_t length, int32_t value) {
    if (length == 0)
        return true;
    if (!trie->ends.count && !TWI_PUSH(trie->ends, -1))
        return false;
    int32_t node = 0;
    for (size_t i = 0; i < length; i++) {
        int32_t next = llm_trie_next(trie, node, key[i]);
        if (next == LLM_NO_PAIR) {
            next = (int32_t)trie->ends.count;
            if (!TWI_PUSH(trie->ends, -1) ||
                !llm_pair_map_put(&trie->edges, node, (uint8_t)key[i], next))
                return false;
        }
        node = next;
    }
    trie->starts[(uint8_t)key[0]] = true;
    trie->ends.items[node] = value;
    return true;
}

int32_t llm_trie_find(const llm_trie *trie, const char *key, size_t length) {
    int32_t node = 0;
    for (size_t i = 0; i < length && node != LLM_NO_PAIR; i++)
        node = llm_trie_next(trie, node, key[i]);
    return node > 0 ? trie->ends.items[node] : -1;
}

void llm_trie_free(llm_trie *trie) {
    free(trie->edges.slots);
    free(trie->ends.items);
}
