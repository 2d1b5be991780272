/* A generated kernel, ready to run. */
#ifndef TWI_GPU_LAUNCH_H
#define TWI_GPU_LAUNCH_H

#include "gpu/gpu.h"

/* A bind group, kept for as long as a launch runs on the same buffers. */
typedef struct twi_bound {
    twi_gpu_bindings *bindings;
    uint64_t serials[TWI_MAX_BUFFERS];
} twi_bound;

/* Whether it serves these buffers. If not, it is released, and the caller makes the next. */
bool twi_still_bound(twi_gpu *gpu, twi_bound *bound, twi_storage *const *buffers, int count);
void twi_unbind(twi_gpu *gpu, twi_bound *bound);

struct twi_launch {
    const twi_kernel *kernel; /* first in every kind of launch */
    twi_pipeline *pipeline;
    twi_bound bound;
    twi_cost cost;
    uint32_t groups;
    size_t words;
    uint32_t params[];
};

#endif
