/* The inner loops of resampling. They read whole vectors, past the ends of their inputs. */
#ifndef TWI_KERNELS_RESAMPLE_CPU_CPU_H
#define TWI_KERNELS_RESAMPLE_CPU_CPU_H

#include "cpu/simd.h"

/* Some columns of a table: tap t of column i has the weight weights[t * pitch + i]. */
typedef struct twi_taps {
    const uint32_t *starts;
    const float *weights;
    int64_t pitch, taps, columns;
} twi_taps;

struct twi_simd_resample {
    /* Padded. The sum of the runs of `count` elements from `first`, `first + stride` and so on, by
     * the weights of one column. */
    void (*blend)(float *out, const void *buffer, tnw_dtype dtype, int64_t first, int64_t stride,
                  const twi_taps *column, int64_t count);
    /* A result for each column. `row` begins with the element that a start of `from` names. */
    void (*take)(float *out, const float *row, int64_t from, const twi_taps *taps);
    /* The same for the first `channels`, at most 4, of pixels that lie `pitch` apart. */
    void (*take_pixels)(float *const *out, int channels, const float *row, int64_t pitch,
                        int64_t from, const twi_taps *taps);
};

#endif
