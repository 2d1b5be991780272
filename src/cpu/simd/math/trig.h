/* Trigonometric functions and their inverses. */
#ifndef TWI_CPU_SIMD_MATH_TRIG_H
#define TWI_CPU_SIMD_MATH_TRIG_H

#include "cpu/simd/math/bits.h"

#define QUARTER_TURN 1.5707963267948966f
#define LEAST_LARGE_ANGLE 8192.0f

/* x = r + n pi/2, with |r| about pi/4 at most. Only the low two bits of n count. */
typedef struct reduced_angle {
    vf r;
    vu n;
} reduced_angle;

/* Cody and Waite: pi/2 in four parts. Short of a large angle, n times the first three is exact. */
VECTOR_INLINE reduced_angle reduce_moderate_angle(vf x) {
    vf raised = x * 0.6366197723675814f + ROUNDER, n = raised - ROUNDER;
    vf r = ((x - n * 0x1.92p0f) - n * 0x1.fb4p-12f) - n * 0x1.444p-24f;
    return (reduced_angle){r - n * 0x1.68c234p-39f, (vu)raised};
}

/* The 32 bits of 2/pi from bit `start` on, where word 0 lies before the point. */
static inline uint64_t two_over_pi_bits(int start) {
    static const uint32_t words[] = {0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                     0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    uint64_t pair = (uint64_t)words[start / 32] << 32 | words[start / 32 + 1];
    return pair << (start % 32) >> 32;
}

/* Payne and Hanek: x * 2/pi modulo 4, with 62 bits after the point. The bits of 2/pi before
 * `start` add only whole turns. */
static inline uint64_t quarter_turns(uint64_t significand, int biased_exponent) {
    int start = biased_exponent - 120;
    uint64_t leading = two_over_pi_bits(start) << 32 | two_over_pi_bits(start + 32);
    return significand * leading + (significand * two_over_pi_bits(start + 64) >> 32);
}

/* Rare, so it goes lane by lane. An infinite angle has reduced to NaN already. */
static __attribute__((noinline)) reduced_angle reduce_large_angles(vf x, reduced_angle angle) {
    vi large = (x >= LEAST_LARGE_ANGLE) & isfinite_f(x);
    vi significands = significand_of(x), exponents = biased_exponent_of(x);
    for (int lane = 0; lane < LANES; lane++) {
        if (!large[lane])
            continue;
        uint64_t turns = quarter_turns((uint64_t)significands[lane], exponents[lane]);
        angle.n[lane] = (uint32_t)((turns + (1ull << 61)) >> 62);
        angle.r[lane] = (float)(int64_t)(turns << 2) * (QUARTER_TURN * 0x1p-64f);
    }
    return angle;
}

/* Reduces |x|. */
VECTOR_INLINE reduced_angle reduce_angle(vf x) {
    vf size = abs_f(x);
    vi large = size >= LEAST_LARGE_ANGLE;
    reduced_angle angle = reduce_moderate_angle(size);
    if (__builtin_expect(any_lane(large), 0))
        angle = reduce_large_angles(size, angle);
    return angle;
}

VECTOR_INLINE vf sin_near_zero(vf r) {
    return r *
           horner(r * r, 1.0f, -0.16666667f, 0.008333379f, -0.00019853059f, splat_f(2.832392e-6f));
}

VECTOR_INLINE vf cos_near_zero(vf r) {
    return horner(r * r, 1.0f, -0.5f, 0.041666646f, -0.0013887308f, splat_f(2.4432093e-5f));
}

/* sin(r + n pi/2) */
VECTOR_INLINE vf sin_in_quadrant(vf r, vu n) {
    vf size = select_f(has_bit((vi)n, 1), cos_near_zero(r), sin_near_zero(r));
    return times_sign_of(size, (vf)(n << 30));
}

VECTOR_INLINE vf sin_f(vf x) {
    reduced_angle angle = reduce_angle(x);
    return times_sign_of(sin_in_quadrant(angle.r, angle.n), x);
}

VECTOR_INLINE vf cos_f(vf x) {
    reduced_angle angle = reduce_angle(x);
    return sin_in_quadrant(angle.r, angle.n + 1u);
}

VECTOR_INLINE vf tan_f(vf x) {
    reduced_angle angle = reduce_angle(x);
    vf sine = sin_near_zero(angle.r), cosine = cos_near_zero(angle.r);
    vi odd = has_bit((vi)angle.n, 1);
    return times_sign_of(select_f(odd, -cosine, sine) / select_f(odd, sine, cosine), x);
}

/* asin |x| up to 1/2. Beyond, asin(sqrt((1 - |x|) / 2)), which is half of acos |x|. */
VECTOR_INLINE vf asin_folded(vf x) {
    vf size = abs_f(x);
    vi outer = size > 0.5f;
    vf z = select_f(outer, (1.0f - size) * 0.5f, x * x);
    vf high = z * 0.042158306f + 0.024184778f;
    return select_f(outer, sqrt_f(z), size) *
           horner(z, 1.0f, 0.16666752f, 0.074953094f, 0.04546915f, high);
}

VECTOR_INLINE vf asin_f(vf x) {
    vf folded = asin_folded(x);
    return times_sign_of(select_f(abs_f(x) > 0.5f, QUARTER_TURN - 2.0f * folded, folded), x);
}

VECTOR_INLINE vf acos_f(vf x) {
    vf folded = asin_folded(x);
    vf outer = 2.0f * select_f(signbit_f(x), QUARTER_TURN - folded, folded);
    return select_f(abs_f(x) > 0.5f, outer, QUARTER_TURN - times_sign_of(folded, x));
}

/* atan(t) for t from 0 to 1; or where `steep`, atan(1 / t). */
VECTOR_INLINE vf atan_in_octant(vf t, vi steep) {
    vf z = t * t;
    vf high =
        horner(z, 0.10665893f, -0.075519934f, 0.043209426f, -0.01636652f, splat_f(0.0029203598f));
    vf angle = t * horner(z, 1.0f, -0.33333153f, 0.19993769f, -0.14211024f, high);
    return select_f(steep, QUARTER_TURN - angle, angle);
}

VECTOR_INLINE vf atan_f(vf x) {
    vf size = abs_f(x);
    vi steep = size > 1.0f;
    return times_sign_of(atan_in_octant(select_f(steep, 1.0f / size, size), steep), x);
}

VECTOR_INLINE vf atan2_f(vf y, vf x) {
    vf shorter = lesser(abs_f(x), abs_f(y)), longer = larger(abs_f(x), abs_f(y));
    vf t = select_f(shorter == 0.0f, ZEROS, select_f(isinf_f(shorter), ONES, shorter / longer));
    vf acute = atan_in_octant(t, abs_f(y) > abs_f(x));
    vf angle = select_f(signbit_f(x), 2.0f * QUARTER_TURN - acute, acute);
    return select_f(either_is_nan(x, y), NANS, times_sign_of(angle, y));
}

#endif
