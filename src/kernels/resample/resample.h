/* The resample family: applies tables of taps to the rows of [batch, channels, height, width], to
 * its columns, or to both. Its inputs are that image, and then the tables in that order. */
#ifndef TWI_KERNELS_RESAMPLE_RESAMPLE_H
#define TWI_KERNELS_RESAMPLE_RESAMPLE_H

#include "kernels/resample/resampling.h"
#include "plan/family.h"

enum { /* its dimensions: the result's, then the image's own, then the taps */
       TWI_RESAMPLE_BATCH,
       TWI_RESAMPLE_CHANNEL,
       TWI_RESAMPLE_Y,
       TWI_RESAMPLE_X,
       TWI_RESAMPLE_FROM_Y,
       TWI_RESAMPLE_FROM_X,
       TWI_RESAMPLE_TAP_Y,
       TWI_RESAMPLE_TAP_X,
       TWI_RESAMPLE_DIMS
};

enum {
    TWI_RESAMPLE_MOST_TAPS = 4096, /* along one axis */
    TWI_RESAMPLE_MOST_PITCH = 4    /* from pixel to pixel, where channels are interleaved */
};

static inline twi_attributes twi_resample_attributes(bool along_y, bool along_x) {
    return (twi_attributes){.integer = {along_y ? 2 : 0, along_x ? 2 + along_y : 0}};
}

/* The buffer that has the table for y, which is axis 0, or for x; or 0 if there is none. */
static inline int twi_table_buffer(const twi_attributes *attributes, int axis) {
    return (int)attributes->integer[axis];
}

tnw_tensor *twi_unfused_resample(const tnw_tensor *node, tnw_tensor *const *inputs);

extern const struct twi_gpu_family twi_resample_gpu;
extern const struct twi_cpu_family twi_resample_cpu;

#endif
