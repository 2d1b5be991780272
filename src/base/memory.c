#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

bool twi_reserve(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return true;
    size_t grown = *capacity < 4 ? 8 : *capacity * 2;
    if (grown < needed)
        grown = needed;
    if (grown > SIZE_MAX / 2 / item_size)
        return false;
    void *items;
    memcpy((void *)&items, items_pointer, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return false;
    memcpy(items_pointer, (void *)&items, sizeof items);
    *capacity = grown;
    return true;
}

struct twi_arena_block {
    struct twi_arena_block *previous;
    int64_t data[];
};

enum { ARENA_BLOCK_BYTES = 32 * 1024 };

void *twi_arena_alloc(twi_arena *arena, size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + 7) & ~(size_t)7;
    if (!arena->block || bytes > arena->size - arena->used) {
        size_t size = bytes > ARENA_BLOCK_BYTES ? bytes : ARENA_BLOCK_BYTES;
        struct twi_arena_block *block = malloc(sizeof *block + size);
        if (!block)
            return NULL;
        block->previous = arena->block;
        *arena = (twi_arena){block, 0, size};
    }
    void *memory = (char *)arena->block->data + arena->used;
    arena->used += bytes;
    return memset(memory, 0, bytes);
}

char *twi_arena_string(twi_arena *arena, const char *chars, size_t length) {
    char *copy = twi_arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, chars, length) : NULL;
}

void twi_arena_free(twi_arena *arena) {
    while (arena->block) {
        struct twi_arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
}
