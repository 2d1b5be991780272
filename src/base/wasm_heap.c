/* malloc for WebAssembly, a fraction of the size of the C library's. Free chunks merge with their
 * neighbours, and wait in bins by size. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __wasm__

/* A region of memory is a row of chunks, ended by a header of size 0 that is in use. */
typedef struct chunk {
    uint32_t size_before;       /* 0 for a region's first */
    uint32_t size;              /* with the header, plus IN_USE */
    struct chunk *next, **link; /* in a bin; otherwise the caller's bytes start here */
} chunk;

enum { IN_USE = 1, HEADER = 8, ALIGNMENT = 16, PAGE = 65536, BINS = 256, MOST_TRIES = 16 };

static chunk *bins[BINS];
static uint32_t maybe_filled[BINS / 32];
static chunk *last_header;

static chunk *chunk_at(void *from, intptr_t offset) { return (chunk *)((char *)from + offset); }

/* Eight bins to each power of two. */
static unsigned bin_of(uint32_t size) {
    unsigned shift = 28 - (unsigned)__builtin_clz(size);
    return 8 * shift + (size >> shift);
}

static void set_size(chunk *c, uint32_t size, uint32_t in_use) {
    c->size = size + in_use;
    chunk_at(c, (intptr_t)size)->size_before = size;
}

static void leave_bin(chunk *c) {
    *c->link = c->next;
    if (c->next)
        c->next->link = c->link;
}

static uint32_t free_bytes_before(chunk *c) {
    bool is_free = c->size_before && !(chunk_at(c, -(intptr_t)c->size_before)->size & IN_USE);
    return is_free ? c->size_before : 0;
}

static chunk *release(chunk *c, uint32_t size) {
    chunk *after = chunk_at(c, (intptr_t)size);
    if (!(after->size & IN_USE)) {
        leave_bin(after);
        size += after->size;
    }
    uint32_t before = free_bytes_before(c);
    if (before) {
        c = chunk_at(c, -(intptr_t)before);
        leave_bin(c);
        size += before;
    }
    set_size(c, size, 0);
    unsigned bin = bin_of(size);
    maybe_filled[bin / 32] |= 1u << bin % 32;
    c->link = &bins[bin];
    c->next = bins[bin];
    if (c->next)
        c->next->link = &c->next;
    return bins[bin] = c;
}

static chunk *find(uint32_t size) {
    for (unsigned bin = bin_of(size); bin < BINS;) {
        uint32_t ahead = maybe_filled[bin / 32] >> bin % 32;
        if (!ahead) {
            bin = bin / 32 * 32 + 32;
            continue;
        }
        bin += (unsigned)__builtin_ctz(ahead);
        if (!bins[bin])
            maybe_filled[bin / 32] ^= 1u << bin % 32;
        chunk *c = bins[bin++];
        for (int tries = 0; c && tries < MOST_TRIES; tries++, c = c->next)
            if (c->size >= size)
                return c;
    }
    return NULL;
}

/* New pages extend the last region, unless JavaScript has grown the memory too. */
static chunk *grow(uint32_t size) {
    char *end = (char *)(__builtin_wasm_memory_size(0) * PAGE); // NOLINT(performance-no-int-to-ptr)
    bool extends = last_header == chunk_at(end, -HEADER);
    uint32_t held = extends ? free_bytes_before(last_header) : 0;
    uint32_t pages = (size > held ? size - held : 0) / PAGE + 1;
    if (__builtin_wasm_memory_grow(0, pages) == SIZE_MAX)
        return NULL;
    chunk *c = extends ? last_header : chunk_at(end, ALIGNMENT - HEADER);
    last_header = chunk_at(end, (intptr_t)(pages * PAGE - HEADER));
    last_header->size = IN_USE;
    return release(c, (uint32_t)((char *)last_header - (char *)c));
}

void *malloc(size_t size) {
    if (size > INT32_MAX - PAGE)
        return NULL;
    uint32_t whole = (size + HEADER + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    chunk *c = find(whole);
    if (!c)
        c = grow(whole);
    if (!c)
        return NULL;
    leave_bin(c);
    uint32_t spare = c->size - whole;
    set_size(c, whole, IN_USE);
    if (spare)
        release(chunk_at(c, (intptr_t)whole), spare);
    return (void *)&c->next;
}

void free(void *ptr) {
    if (!ptr)
        return;
    chunk *c = chunk_at(ptr, -HEADER);
    release(c, c->size - IN_USE);
}

void *calloc(size_t nmemb, size_t size) {
    size_t bytes;
    void *ptr = __builtin_mul_overflow(nmemb, size, &bytes) ? NULL : malloc(bytes);
    return ptr ? __builtin_memset(ptr, 0, bytes) : NULL;
}

void *realloc(void *ptr, size_t size) {
    size_t held = ptr ? chunk_at(ptr, -HEADER)->size - IN_USE - HEADER : 0;
    void *moved = malloc(size);
    if (moved && ptr) {
        __builtin_memcpy(moved, ptr, held < size ? held : size);
        free(ptr);
    }
    return moved;
}

#endif
