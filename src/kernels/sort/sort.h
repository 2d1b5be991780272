/* The families that order rows. They work on pairs of u32: a position, then a key that is in the
 * order of the value there. Pairs compare by key and then by position, so no two are equal and any
 * way to order them is stable.
 *
 *   sort         orders each block of a row, and keeps the first pairs of each. They form a run
 *   merge        merges each run with the next, and keeps the first pairs
 *   radix_count  counts the values of one byte of the keys in each tile, as [row, value, tile]
 *   radix        orders a row stably by that byte. Input 1 is the running sums of those counts
 *   topk         deals a row out to groups, element i to group i % groups, and finds each one's
 * first
 *
 * Input 0, the source, is rows of values or of pairs. A sort may have an input 1, with `keep`
 * positions for each row: it then orders only the groups that those are in. A result in u32 is
 * pairs, and one in i32 only their positions. */
#ifndef TWI_KERNELS_SORT_SORT_H
#define TWI_KERNELS_SORT_SORT_H

#include "plan/family.h"

/* The dimensions: rows, the words in a row of the result, the elements in a row of the source. */
enum { TWI_SORT_ROW, TWI_SORT_WORD, TWI_SORT_SOURCE };

typedef enum twi_source {
    TWI_SOURCE_ASCENDING,
    TWI_SOURCE_DESCENDING,
    TWI_SOURCE_PAIRS
} twi_source;

typedef struct twi_ordering {
    twi_source source;
    int64_t width; /* of a sort's blocks, a power of two; or of the runs that a merge reads */
    int64_t keep;
    int64_t groups; /* a power of two, or 0 */
    int byte;       /* of a radix pass */
} twi_ordering;

static inline twi_attributes twi_ordering_attributes(twi_ordering o) {
    return (twi_attributes){.integer = {o.source + 4 * o.byte, o.width, o.keep, o.groups}};
}

static inline twi_ordering twi_ordering_of(const twi_attributes *attributes) {
    const int64_t *n = attributes->integer;
    return (twi_ordering){(twi_source)(n[0] % 4), n[1], n[2], n[3], (int)(n[0] / 4)};
}

/* How many elements a sort orders, of a row of that length. A group that is short of one is filled
 * up with a pair that comes after all others. */
static inline int64_t twi_candidate_count(twi_ordering o, int64_t length) {
    return o.groups ? o.keep * twi_ceil_div(length, o.groups) : length;
}

/* How a sort or a merge cuts a row into parts, each of which becomes one run. */
typedef struct twi_parts {
    int64_t total;   /* the elements in all */
    int64_t count;   /* of parts */
    int64_t size;    /* of each but the last */
    int64_t run;     /* the pairs kept of each but the last */
    int64_t results; /* the pairs kept in all */
} twi_parts;

static inline twi_parts twi_parts_for(twi_family_id family, twi_ordering o, int64_t length) {
    twi_parts p = {twi_candidate_count(o, length)};
    p.size = family == TWI_FAMILY_MERGE ? 2 * o.width : o.width;
    p.count = twi_ceil_div(p.total, p.size);
    p.run = twi_min(p.size, o.keep);
    p.results = (p.count - 1) * p.run + twi_min(p.total - (p.count - 1) * p.size, p.run);
    return p;
}

static inline twi_parts twi_parts_of(const twi_kernel *kernel) {
    return twi_parts_for(kernel->family, twi_ordering_of(&kernel->attributes),
                         kernel->space.extent[TWI_SORT_SOURCE]);
}

static inline bool twi_stores_pairs(const twi_kernel *kernel) {
    return kernel->buffers[0].dtype == TNW_U32;
}

/* A tile of a radix pass, with a word for each digit behind it, must fit 16 KiB. */
enum { TWI_RADIX_DIGITS = 256, TWI_RADIX_TILE = 14 * TWI_RADIX_DIGITS };

static inline bool twi_runs_radix(const tnw_device_info *device) {
    return device->kind != TNW_DEVICE_CPU && device->max_invocations >= TWI_RADIX_DIGITS &&
           device->max_workgroup_bytes >= 16384;
}

/* The widest block that the device sorts at once. */
int64_t twi_widest_block(const tnw_device_info *device);

extern const struct twi_gpu_family twi_sort_gpu, twi_merge_gpu, twi_radix_count_gpu, twi_radix_gpu,
    twi_topk_gpu;
extern const struct twi_cpu_family twi_sort_cpu, twi_merge_cpu, twi_topk_cpu;

#endif
