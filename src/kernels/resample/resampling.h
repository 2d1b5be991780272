/* Resampling: each element along an axis of the result is a weighted sum of neighbouring elements
 * of the input, its taps. Every kind of resizing is a choice of positions and a filter. */
#ifndef TWI_KERNELS_RESAMPLE_RESAMPLING_H
#define TWI_KERNELS_RESAMPLE_RESAMPLING_H

#include "graph/graph.h"

typedef enum twi_filter {
    /* These copy the element at or next to the position. Shift by a half for the nearest. */
    TWI_FILTER_FLOOR,
    TWI_FILTER_CEIL,
    TWI_FILTER_FLOOR_OF_F32, /* these two round the position to f32 before its shift */
    TWI_FILTER_CEIL_OF_F32,

    TWI_FILTER_LINEAR,
    TWI_FILTER_CUBIC,
    TWI_FILTER_AREA /* the mean of all that an even share of the axis touches; takes no positions */
} twi_filter;

enum { TWI_LONGEST_RESAMPLED_AXIS = 1 << 28 };

/* How one axis is resampled. */
typedef struct twi_resampling {
    int64_t from, to; /* its sizes, from 1 to the longest */
    twi_filter filter;
    /* Element i of the result lies at (start + i * step) / divisor, where the input's lie at 0, 1,
     * 2 and so on. Whole numbers make that exact. */
    double start, step, divisor;
    double stretch;        /* above 1, it widens a linear or cubic filter, against aliasing */
    double cubic;          /* the slope of that filter at 1: -0.75 or -0.5, as a rule */
    bool excludes_outside; /* taps past an end are left out, rather than given that end's value */
    double shift;          /* added to every position */
} twi_resampling;

static inline bool twi_filter_copies(twi_filter filter) { return filter < TWI_FILTER_LINEAR; }

/* ---- op.c ---- */

/* `x` with its last `count` axes resampled, in its own dtype. That is a float or u8, unless all the
 * filters copy. A builder, as those of ops/ops.h are. */
tnw_tensor *twi_resample(tnw_tensor *x, const twi_resampling *axes, int count);

/* ---- taps.c ---- */

/* A table of u32, [1 + taps, to]. Row 0 has the position of each element's first tap, and the
 * others the bits of f32 weights. All taps are in range, and one whose weight is 0 is to be
 * skipped. The `adjoint` table leads back from `to` elements to `from`. */
tnw_tensor *twi_tap_table(tnw_context *ctx, const twi_resampling *axis, bool adjoint);

/* 1 for NULL, which stands for the table that changes nothing. */
static inline int64_t twi_tap_count(const tnw_tensor *table) {
    return table ? table->shape.size[0] - 1 : 1;
}

#endif
