/* A generated kernel, ready to run. */
#ifndef TWI_GPU_LAUNCH_H
#define TWI_GPU_LAUNCH_H

#include "gpu/gpu.h"

struct twi_launch {
    const twi_kernel *kernel; /* first in every kind of launch */
    twi_pipeline *pipeline;
    /* Kept for as long as the launch runs on the same buffers. */
    twi_gpu_bindings *bindings;
    uint64_t bound[TWI_MAX_BUFFERS];
    double seconds;
    uint32_t groups;
    size_t words;
    uint32_t params[];
};

#endif
