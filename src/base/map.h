/* A hash map from byte strings to pointers. It borrows its keys. Zero is empty. */
#ifndef TWI_BASE_MAP_H
#define TWI_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct twi_map_entry {
    const void *key; /* NULL in an empty slot */
    size_t length;
    uint64_t hash;
    void *value;
} twi_map_entry;

typedef struct twi_map {
    twi_map_entry *slots;
    size_t count, capacity;
    int64_t seed; /* from the clock, so that no file can hold names that were chosen to collide */
} twi_map;

/* The same in every run. */
uint64_t twi_hash(const void *bytes, size_t length);

/* A hash with one more word in it. */
static inline uint64_t twi_mix(uint64_t hash, int64_t word) {
    hash = (hash ^ (uint64_t)word) * 0x9E3779B97F4A7C15u;
    return hash ^ (hash >> 32);
}

void *twi_map_get(const twi_map *map, const void *key, size_t length);

/* Adds or replaces. False when out of memory. */
bool twi_map_put(twi_map *map, const void *key, size_t length, void *value);

void twi_map_remove(twi_map *map, const void *key, size_t length);
void twi_map_free(twi_map *map);

#endif
