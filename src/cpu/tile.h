/* Tiles: the small parts of a kernel's space that the CPU works on at a time, and how their values
 * move to and from buffers. */
#ifndef TWI_CPU_TILE_H
#define TWI_CPU_TILE_H

#include "cpu/job.h"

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

#endif
