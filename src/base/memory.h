/* Growable arrays, an arena, and integer helpers. */
#ifndef TWI_BASE_MEMORY_H
#define TWI_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TWI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A growable array; zero is empty. Free `items` when done. */
#define TWI_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Both give false when out of memory, and then leave the vector as it was. */
#define TWI_RESERVE(vector, needed)                                                                \
    twi_reserve((void *)&(vector).items, &(vector).capacity, (needed), sizeof *(vector).items)
#define TWI_PUSH(vector, item)                                                                     \
    (TWI_RESERVE(vector, (vector).count + 1) && ((vector).items[(vector).count++] = (item), true))

bool twi_reserve(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/* Many small zeroed allocations that are freed together; zero is empty. */
typedef struct twi_arena {
    struct twi_arena_block *block;
    size_t used, size;
} twi_arena;

void *twi_arena_alloc(twi_arena *arena, size_t bytes);

/* A copy of the characters with a NUL after them. Like twi_arena_alloc, NULL when out of memory. */
char *twi_arena_string(twi_arena *arena, const char *chars, size_t length);

void twi_arena_free(twi_arena *arena);

static inline int64_t twi_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t twi_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t twi_clamp(int64_t a, int64_t low, int64_t high) {
    return twi_min(twi_max(a, low), high);
}
static inline int64_t twi_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t twi_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t twi_round_up(int64_t a, int64_t b) { return twi_ceil_div(a, b) * b; }

/* Of a power of two. */
static inline int twi_log2(int64_t a) { return __builtin_ctzll((unsigned long long)a); }

static inline int64_t twi_next_power_of_two(int64_t a) {
    int64_t power = 1;
    while (power < a)
        power *= 2;
    return power;
}

#endif
