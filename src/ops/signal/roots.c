/* Roots of unity, worked out on the device. An angle stays an integer fraction of a turn until it
 * is within a quarter turn of 0, so the error does not grow with the length. Products of i32 may
 * wrap on the way: the remainders that they lead to fit. */
#include "ops/signal/fourier.h"

#define HALF_PI 1.5707963267948966

static tnw_tensor *times(tnw_tensor *x, int64_t factor) {
    return tnw_mul(x, twi_integer(x, factor));
}

static tnw_tensor *nearest_integer(tnw_tensor *x) { return tnw_cast(tnw_round(x), TNW_I32); }

/* Counts along the first of `rank` axes; the others have size 1. */
static tnw_tensor *counting(tnw_context *ctx, int64_t count, int rank) {
    return twi_iota(ctx, &(twi_shape){rank, {count, 1, 1, 1}});
}

/* The sine of steps / period turns plus `quarters` quarter turns. */
static tnw_tensor *sine(tnw_tensor *steps, int64_t period, tnw_tensor *quarters) {
    tnw_tensor *halves =
        nearest_integer(tnw_add(twi_times(steps, 2 / (double)period), twi_times(quarters, 0.5)));
    tnw_tensor *rest = tnw_add(times(steps, 4), times(tnw_sub(quarters, times(halves, 2)), period));
    tnw_tensor *odd = tnw_bitwise_and(halves, twi_integer(halves, 1));
    rest = tnw_where(odd, tnw_neg(rest), rest);
    return tnw_sin(twi_times(rest, HALF_PI / (double)period));
}

/* `steps` has an axis of size 1 for the planes. The table is stored, as every signal reads it. */
static tnw_tensor *roots(tnw_tensor *steps, int64_t period) {
    tnw_tensor *plane = counting(twi_context_of(steps), 2, 2);
    return twi_stored(sine(steps, period, tnw_sub(twi_integer(plane, 1), plane)));
}

/* A product with a root is a rotation: cos and -sin give the real part, sin and cos the other. */
tnw_tensor *twi_dft_matrix(tnw_context *ctx, const twi_shape *shape, int64_t radix, int sign) {
    tnw_tensor *steps =
        tnw_mul(times(counting(ctx, shape->size[1], 3), sign), counting(ctx, shape->size[2], 2));
    tnw_tensor *turn = tnw_sub(counting(ctx, shape->size[3], 1), counting(ctx, shape->size[0], 4));
    return twi_stored(sine(steps, radix, tnw_add(turn, twi_integer(turn, 1))));
}

tnw_tensor *twi_twiddles(tnw_context *ctx, int64_t radix, int64_t length, int sign) {
    return roots(tnw_mul(times(counting(ctx, radix, 3), sign), counting(ctx, length, 1)),
                 radix * length);
}

/* A number of about half the modulus at most, congruent to a * b. The quotient must be below 2^18,
 * for f32 to find it. */
static tnw_tensor *product_modulo(tnw_tensor *a, tnw_tensor *b, int64_t modulus) {
    tnw_tensor *quotient = tnw_mul(twi_times(a, 1 / (double)modulus), b);
    return tnw_sub(tnw_mul(a, b), times(nearest_integer(quotient), modulus));
}

tnw_tensor *twi_chirp(tnw_tensor *positions, int64_t n, int sign) {
    enum { LOW_BITS = 15 };
    tnw_tensor *high = tnw_shift_right(positions, twi_integer(positions, LOW_BITS));
    tnw_tensor *low = tnw_bitwise_and(positions, twi_integer(positions, (1 << LOW_BITS) - 1));
    tnw_tensor *upper = product_modulo(product_modulo(high, positions, 2 * n),
                                       twi_integer(positions, 1 << LOW_BITS), 2 * n);
    tnw_tensor *square = tnw_add(upper, product_modulo(low, positions, 2 * n));
    return roots(times(square, sign), 2 * n);
}
