/* The merge family: one pass of a merge sort. Its input is rows of pairs of u32, a key and a
 * position, which are in order within each run. It merges each run with the next. */
#ifndef TWI_KERNELS_SORT_MERGE_H
#define TWI_KERNELS_SORT_MERGE_H

#include "plan/family.h"

enum { TWI_MERGE_ROW, TWI_MERGE_PAIR }; /* its dimensions */

static inline twi_attributes twi_merge_attributes(int64_t run_length) {
    return (twi_attributes){.integer = {run_length}};
}

static inline int64_t twi_run_length(const twi_kernel *kernel) {
    return kernel->attributes.integer[0];
}

extern const struct twi_gpu_family twi_merge_gpu;
extern const struct twi_cpu_family twi_merge_cpu;

#endif
