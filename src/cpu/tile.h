/* Tiles: the small parts of a kernel's space that the CPU works on at a time, and how their values
 * move to and from buffers. */
#ifndef TWI_CPU_TILE_H
#define TWI_CPU_TILE_H

#include "cpu/job.h"

#include <string.h>

/* Consecutive points of some dimensions, counted row-major. */
typedef struct twi_points {
    unsigned dims;
    int64_t first, count;
} twi_points;

#define TWI_ONE_POINT ((twi_points){0, 0, 1})

/* Its values lie packed, as [slow][fast]. */
typedef struct twi_tile {
    twi_points slow, fast;
} twi_tile;

static inline size_t twi_tile_size(const twi_tile *tile) {
    return (size_t)(tile->slow.count * tile->fast.count);
}

/* A tile, and where an access puts it in a buffer. */
typedef struct twi_region {
    const twi_job *job;
    const twi_tile *tile;
    const twi_access *access;
    int buffer;
    int64_t shift;         /* added to every element number */
    const uint32_t *index; /* the tile's values of the access's index, or NULL */
} twi_region;

/* The buffer's own memory, if the region is one run of 32-bit values there; else NULL. */
uint32_t *twi_region_in_place(const twi_region *region);

void twi_region_load(const twi_region *region, uint32_t *values);
/* masked.c: the same for a masked load, whose region has no index. */
void twi_region_load_masked(const twi_region *region, const twi_instr *load, uint32_t *values);
void twi_region_number(const twi_region *region, uint32_t *element_numbers);
void twi_region_store(const twi_region *region, const uint32_t *values);

/* `total` elements of a dtype that is not a word, `stride` apart, as words. */
void twi_widen_strided(const twi_simd_data *simd, uint32_t *out, const void *buffer,
                       tnw_dtype dtype, int64_t first, int64_t stride, int64_t total);

/* `count` elements of one of the job's buffers, `stride` apart, as words. */
static inline void twi_load_strided(const twi_job *job, int buffer, uint32_t *out, int64_t at,
                                    int64_t stride, int64_t count) {
    const uint32_t *words = (const uint32_t *)job->data[buffer];
    tnw_dtype dtype = job->kernel->buffers[buffer].dtype;
    if (stride == 1 && (count >= TWI_LANE_PAD || !twi_is_word(dtype)))
        job->simd->data->widen(out, words, dtype, at, (size_t)count);
    else if (twi_is_word(dtype) && stride == 2) /* A constant stride lets the loop be vectorised. */
        for (int64_t i = 0; i < count; i++)
            memcpy(out + i, words + at + 2 * i, sizeof *out);
    else if (twi_is_word(dtype))
        for (int64_t i = 0; i < count; i++)
            memcpy(out + i, words + at + i * stride, sizeof *out);
    else
        twi_widen_strided(job->simd->data, out, words, dtype, at, stride, count);
}

#endif
