/* The bits of f32: tests, signs, comparisons and rounding.
 *
 * These files follow their namesakes in wgsl/library/math. Tests and comparisons give masks. */
#ifndef TWI_CPU_SIMD_MATH_BITS_H
#define TWI_CPU_SIMD_MATH_BITS_H

#include "cpu/simd/intrinsics.h"

#define SIGN_BIT 0x80000000u
#define INFINITY_BITS 0x7f800000
#define LEAST_NORMAL_BITS 0x00800000
#define ZEROS splat_f(0.0f)
#define ONES splat_f(1.0f)
#define INFINITIES splat_f(__builtin_inff())
#define NANS splat_f(__builtin_nanf(""))

/* Adding this to a small number rounds it, and leaves the integer in the low bits. */
#define ROUNDER 0x1.8p23f

VECTOR_INLINE vi magnitude_bits(vf x) { return (vi)x & INT32_MAX; }
VECTOR_INLINE vi biased_exponent_of(vf x) { return magnitude_bits(x) >> 23; }
VECTOR_INLINE vi significand_of(vf x) { return ((vi)x & 0x007fffff) | LEAST_NORMAL_BITS; }

VECTOR_INLINE vi isnan_f(vf x) { return x != x; }
VECTOR_INLINE vi isinf_f(vf x) { return magnitude_bits(x) == INFINITY_BITS; }
VECTOR_INLINE vi isfinite_f(vf x) { return magnitude_bits(x) < INFINITY_BITS; }
VECTOR_INLINE vi signbit_f(vf x) { return (vi)x < 0; }
VECTOR_INLINE vi either_is_nan(vf a, vf b) { return isnan_f(a) | isnan_f(b); }
VECTOR_INLINE vi is_zero_or_subnormal(vf x) { return magnitude_bits(x) < LEAST_NORMAL_BITS; }
VECTOR_INLINE vi has_bit(vi x, int32_t bit) { return (x & bit) == bit; }

/* x, negated where `source` has its sign bit set. */
VECTOR_INLINE vf times_sign_of(vf x, vf source) { return (vf)((vu)x ^ ((vu)source & SIGN_BIT)); }

VECTOR_INLINE vf neg_f(vf x) { return -x; }
VECTOR_INLINE vf abs_f(vf x) { return (vf)magnitude_bits(x); }
VECTOR_INLINE vf copysign_f(vf a, vf b) { return times_sign_of(abs_f(a), b); }

/* x where it is NaN, else y. */
VECTOR_INLINE vf keep_nan(vf x, vf y) { return select_f(isnan_f(x), x, y); }

VECTOR_INLINE vf sign_f(vf x) {
    return keep_nan(x, select_f(x == 0.0f, ZEROS, times_sign_of(ONES, x)));
}

VECTOR_INLINE vf minimum_f(vf a, vf b) { return keep_nan(a, lesser(a, b)); }
VECTOR_INLINE vf maximum_f(vf a, vf b) { return keep_nan(a, larger(a, b)); }

/* A NaN gives `low`. */
VECTOR_INLINE vf clamp(vf x, float low, float high) {
    return lesser(larger(x, splat_f(low)), splat_f(high));
}

/* x * 2^n for a normal x > 0, overflowing to infinity and underflowing to zero. */
VECTOR_INLINE vf times_power_of_two(vf x, vi n) {
    vi exponent = biased_exponent_of(x) + n;
    vf scaled = (vf)((vu)x + ((vu)n << 23));
    return select_f(exponent >= 255, INFINITIES, select_f(exponent <= 0, ZEROS, scaled));
}

/* c0 + c1 x + c2 x^2 + c3 x^3 + rest x^4. Unless a comment says otherwise, coefficients are
 * minimax fits of the relative error on the interval that the caller uses. */
VECTOR_INLINE vf horner(vf x, float c0, float c1, float c2, float c3, vf rest) {
    return (((rest * x + c3) * x + c2) * x + c1) * x + c0;
}

/* An integer that orders as x does, with both zeros at 0. */
VECTOR_INLINE vi ordinal_of(vf x) {
    return select_i(signbit_f(x), -magnitude_bits(x), magnitude_bits(x));
}

VECTOR_INLINE vf nextafter_f(vf a, vf b) {
    vi here = ordinal_of(a), there = ordinal_of(b);
    vi outwards = (there > here) ^ signbit_f(a);
    vu moved = select_u(here == 0, ((vu)b & SIGN_BIT) | 1u, (vu)a - (vu)(outwards | 1));
    return select_f(either_is_nan(a, b), NANS, select_f(here == there, b, (vf)moved));
}

/* From 2^23 on, x is whole, infinite or NaN. */
VECTOR_INLINE vf round_f(vf x) {
    vf size = abs_f(x);
    return select_f(size < 0x1p23f, times_sign_of((size + 0x1p23f) - 0x1p23f, x), x);
}

VECTOR_INLINE vf floor_f(vf x) {
    vf nearest = round_f(x);
    return nearest - select_f(nearest > x, ONES, ZEROS);
}

VECTOR_INLINE vf ceil_f(vf x) { return copysign_f(floor_f(-x), x); }
VECTOR_INLINE vf trunc_f(vf x) { return times_sign_of(floor_f(abs_f(x)), x); }

#endif
