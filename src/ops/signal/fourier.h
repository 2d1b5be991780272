/* What the Fourier transforms share.
 *
 * Complex numbers lie in planes here: the axis before the last has the real parts and then the
 * imaginary ones, so that kernels run along whole rows. Real numbers have one plane. All is f32. */
#ifndef TWI_OPS_SIGNAL_FOURIER_H
#define TWI_OPS_SIGNAL_FOURIER_H

#include "ops/ops.h"

/* Up to this length, the integers that stand for angles fit in i32. */
enum { TWI_MAX_FFT_LENGTH = 1 << 28 };

/* ---- roots.c: tables of roots of unity. With a `sign` of -1 they turn clockwise. ---- */

/* [outputs, inputs] of a DFT of `radix` points, as one real matrix of this shape:
 * [output planes, outputs, inputs, input planes]. */
tnw_tensor *twi_dft_matrix(tnw_context *ctx, const twi_shape *shape, int64_t radix, int sign);

/* [radix, 2, length]: the root of order radix * length, to the power row * column. */
tnw_tensor *twi_twiddles(tnw_context *ctx, int64_t radix, int64_t length, int sign);

/* [2, count]: the root of order 2 n, to the square of each of `count` i32 positions. */
tnw_tensor *twi_chirp(tnw_tensor *positions, int64_t n, int sign);

/* ---- transform.c ---- */

typedef struct twi_transform {
    int64_t n;
    int sign;
    int planes;      /* of the result: 1 for its real part alone */
    int64_t outputs; /* how many of the n are wanted, from the first */
} twi_transform;

/* The unscaled DFT of [signals, planes, inputs], padded with zeros to n. */
tnw_tensor *twi_transformed(tnw_tensor *x, twi_transform t);

#endif
