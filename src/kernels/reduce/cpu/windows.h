/* Pooling and depthwise convolution. Their windows overlap, so a patch of the input is loaded once,
 * with its padding, and each result is then folded in a register. */
#ifndef TWI_KERNELS_REDUCE_CPU_WINDOWS_H
#define TWI_KERNELS_REDUCE_CPU_WINDOWS_H

#include "cpu/tile.h"

/* In the patch, tap t of result r is at r * stride + t * dilation. A dimension may be -1. */
typedef struct twi_window_axis {
    int dim, tap_dim;
    int64_t results, taps, stride, dilation;
} twi_window_axis;

typedef struct twi_windows {
    const twi_instr *reduce, *input, *weights; /* the last may be NULL */
    twi_window_axis down, across;
    size_t patch_bytes; /* 0 if the kernel is no such fold */
} twi_windows;

/* For up to `block` results at a time. */
twi_windows twi_windows_of(const twi_kernel *kernel, int64_t block);

/* `sums` has room for TWI_LANE_PAD values more. */
void twi_fold_windows(const twi_job *job, const twi_windows *windows, twi_points results,
                      float *sums, float *patch);

#endif
