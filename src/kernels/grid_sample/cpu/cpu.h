/* The inner loops of grid_sample. */
#ifndef TWI_KERNELS_GRID_SAMPLE_CPU_CPU_H
#define TWI_KERNELS_GRID_SAMPLE_CPU_CPU_H

#include "cpu/simd.h"
#include "kernels/grid_sample/grid_sample.h"

enum { TWI_GRID_BLOCK = 256, TWI_GRID_MOST_TAPS = 16 };

/* The taps of a block of points. An index below 0 lies among the zeros. */
typedef struct twi_grid_block {
    int points, taps;
    int32_t index[TWI_GRID_MOST_TAPS][TWI_GRID_BLOCK + TWI_LANE_PAD];
    float weight[TWI_GRID_MOST_TAPS][TWI_GRID_BLOCK + TWI_LANE_PAD];
} twi_grid_block;

struct twi_simd_grid_sample {
    /* Fills in a block that has its number of points. */
    void (*find_taps)(twi_grid_block *block, const float *grid, int32_t height, int32_t width,
                      const tnw_grid_sample_options *o);
    /* A result for each point, from one channel. */
    void (*sample)(float *out, const float *plane, const twi_grid_block *block);
};

#endif
