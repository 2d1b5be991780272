#include "base/map.h"

#include "base/system/clock.h"
#include "base/system/float_mode.h"

#include <stdlib.h>
#include <string.h>

/* One round would pass a word's top bit on unmixed, for the next word to cancel under any seed. */
static uint64_t seeded_hash(const void *bytes, size_t length, int64_t seed) {
    const unsigned char *at = bytes;
    uint64_t hash = twi_mix(length, seed);
    int64_t word;
    for (; length >= sizeof word; length -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = twi_mix(twi_mix(hash, word), seed);
    }
    word = 0;
    memcpy(&word, at, length);
    return twi_mix(twi_mix(hash, word), seed);
}

uint64_t twi_hash(const void *bytes, size_t length) { return seeded_hash(bytes, length, 0); }

/* The key's slot, or the empty one where it belongs. */
static twi_map_entry *probe(const twi_map *map, const void *key, size_t length, uint64_t hash) {
    for (size_t i = (size_t)hash;; i++) {
        twi_map_entry *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key ||
            (slot->hash == hash && slot->length == length && !memcmp(slot->key, key, length)))
            return slot;
    }
}

static twi_map_entry *find(const twi_map *map, const void *key, size_t length) {
    return probe(map, key, length, seeded_hash(key, length, map->seed));
}

void *twi_map_get(const twi_map *map, const void *key, size_t length) {
    return map->count ? find(map, key, length)->value : NULL;
}

static bool grow(twi_map *map) {
    if (!map->capacity)
        TWI_IN_DEFAULT_MODE(map->seed = (int64_t)(twi_now() * 1e9) ^ (int64_t)(uintptr_t)map);
    twi_map grown = {NULL, map->count, map->capacity ? map->capacity * 2 : 16, map->seed};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const twi_map_entry *entry = &map->slots[i];
        if (entry->key)
            *probe(&grown, entry->key, entry->length, entry->hash) = *entry;
    }
    free(map->slots);
    *map = grown;
    return true;
}

bool twi_map_put(twi_map *map, const void *key, size_t length, void *value) {
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    uint64_t hash = seeded_hash(key, length, map->seed);
    twi_map_entry *slot = probe(map, key, length, hash);
    map->count += !slot->key;
    *slot = (twi_map_entry){key, length, hash, value};
    return true;
}

void twi_map_remove(twi_map *map, const void *key, size_t length) {
    twi_map_entry *slot = map->count ? find(map, key, length) : NULL;
    if (!slot || !slot->key)
        return;
    *slot = (twi_map_entry){0};
    map->count--;
    /* The entries behind the hole may have probed past it. */
    size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(slot - map->slots + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        twi_map_entry moved = map->slots[i];
        map->slots[i] = (twi_map_entry){0};
        *probe(map, moved.key, moved.length, moved.hash) = moved;
    }
}

void twi_map_free(twi_map *map) {
    free(map->slots);
    *map = (twi_map){0};
}
