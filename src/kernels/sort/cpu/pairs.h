/* Pairs on the CPU, where one is a u64 with its key above its position. */
#ifndef TWI_KERNELS_SORT_CPU_PAIRS_H
#define TWI_KERNELS_SORT_CPU_PAIRS_H

#include "cpu/machine.h"
#include "kernels/sort/sort.h"

typedef uint64_t twi_pair;

enum { TWI_SORT_TASK_SIZE = 16 * 1024 }; /* in elements, roughly */

/* Until they are part of a pair, keys are signed, which every instruction set can compare. */
static inline twi_pair twi_pair_of(int32_t key, int64_t position) {
    return (twi_pair)((uint32_t)key ^ 0x80000000u) << 32 | (uint32_t)position;
}

/* The keys of values from the source, and of its elements from `first` on. Both are padded, as
 * cpu/simd.h explains. `values` may be `keys`. */
void twi_make_keys(const twi_job *job, const int32_t *values, int64_t count, int32_t *keys);
void twi_read_keys(const twi_job *job, int64_t first, int64_t count, int32_t *keys);

/* Stores pairs or their positions, from element `first` of the result. */
void twi_store_pairs(const twi_job *job, int64_t first, const twi_pair *pairs, int64_t count);

/* ---- order.c. No two pairs may be equal. ---- */

typedef struct twi_run {
    const twi_pair *pairs;
    int64_t count;
} twi_run;

void twi_merge_runs(twi_run a, twi_run b, twi_pair *out);

/* Puts the first `keep` of `count` pairs in order, at the start of the array that it returns:
 * `pairs` or `spare`. It is faster if they come `by_position`. */
twi_pair *twi_sort_pairs(twi_pair *pairs, twi_pair *spare, int64_t count, int64_t keep,
                         bool by_position);

#endif
