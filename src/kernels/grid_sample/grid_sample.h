/* The grid_sample family: reads [batch, channels, height, width] at the points of an f32 grid, and
 * gives f32.
 *
 * Each back end, and the composite, places a point along an axis in the same steps:
 * 1. The coordinate, with a NaN as -1 and no further out than TWI_FARTHEST, is moved on by 1.
 * 2. Reflection folds that to between 0 and 2.
 * 3. It is scaled to pixels, and clipped: to the image, unless taps outside it count.
 * 4. The taps that lie outside are left out, clipped or reflected. */
#ifndef TWI_KERNELS_GRID_SAMPLE_GRID_SAMPLE_H
#define TWI_KERNELS_GRID_SAMPLE_GRID_SAMPLE_H

#include "plan/family.h"

#include <tenweft/image.h>

enum {
    TWI_GRID_BATCH,
    TWI_GRID_CHANNEL,
    TWI_GRID_POINT,
    TWI_GRID_Y,
    TWI_GRID_X
}; /* its dimensions */

enum {
    TWI_FARTHEST = 1 << 24,
    TWI_GRID_MARGIN = 3 /* this many pixels outside, no tap reaches the image */
};
#define TWI_GRID_CUBIC (-0.75f)

static inline twi_attributes twi_grid_attributes(const tnw_grid_sample_options *o) {
    return (twi_attributes){.integer = {o->mode, o->padding_mode, o->align_corners}};
}

static inline tnw_grid_sample_options twi_grid_options(const twi_attributes *a) {
    return (tnw_grid_sample_options){(tnw_sampling)a->integer[0], (tnw_grid_padding)a->integer[1],
                                     a->integer[2] != 0};
}

/* Along one axis. */
static inline int twi_grid_taps(const tnw_grid_sample_options *o) {
    return o->mode == TNW_SAMPLING_NEAREST ? 1 : o->mode == TNW_SAMPLING_BILINEAR ? 2 : 4;
}

/* How far outside the image a position may lie. */
static inline int twi_grid_margin(const tnw_grid_sample_options *o) {
    bool free = o->padding_mode == TNW_GRID_PADDING_ZEROS || o->mode == TNW_SAMPLING_BICUBIC;
    return free ? TWI_GRID_MARGIN : 0;
}

/* composite.c: in ordinary ops and in f32, for images and volumes. Gives [batch, channels, points].
 */
tnw_tensor *twi_composite_grid_sample(tnw_tensor *x, tnw_tensor *grid,
                                      const tnw_grid_sample_options *o);

extern const struct twi_gpu_family twi_grid_sample_gpu;
extern const struct twi_cpu_family twi_grid_sample_cpu;

#endif
