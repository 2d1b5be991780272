/* Division, remainders and roots of f32. */
#ifndef TWI_CPU_SIMD_MATH_DIVIDE_H
#define TWI_CPU_SIMD_MATH_DIVIDE_H

#include "cpu/simd/math/bits.h"

VECTOR_INLINE vf div_f(vf a, vf b) { return a / b; }
VECTOR_INLINE vf reciprocal_f(vf x) { return 1.0f / x; }
VECTOR_INLINE vf rsqrt_f(vf x) { return 1.0f / sqrt_f(x); }

VECTOR_INLINE vf hypot_f(vf a, vf b) {
    /* Powers of two keep the squares in range. */
    vf longer = larger(abs_f(a), abs_f(b));
    vi shift = ((longer < 0x1p-40f) & 80) | ((longer > 0x1p40f) & -80);
    vf scale = (vf)((127 + shift) << 23), x = a * scale, y = b * scale;
    vf size = sqrt_f(x * x + y * y) * (vf)((127 - shift) << 23);
    return select_f(isinf_f(a) | isinf_f(b), INFINITIES, size);
}

/* |a| modulo |b| exactly, in units of b's last place, for |a| >= |b|. */
static inline vi remainder_in_ulps(vf a, vf b) {
    vi rests = significand_of(a), divisors = significand_of(b);
    vi gaps = biased_exponent_of(a) - biased_exponent_of(b);
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t rest = (uint64_t)rests[lane];
        /* Long division, by as many bits as fit above a significand. */
        for (int gap = gaps[lane]; gap >= 0; gap -= 40)
            rest = (rest << (gap < 40 ? gap : 40)) % (uint64_t)divisors[lane];
        rests[lane] = (int32_t)rest;
    }
    return rests;
}

VECTOR_INLINE vf remainder_f(vf a, vf b) {
    vi opposed = signbit_f(times_sign_of(a, b));
    vi rest = remainder_in_ulps(a, b);
    vi ulps = select_i(opposed, significand_of(b) - rest, rest);
    vf reduced = times_power_of_two(to_float(ulps), biased_exponent_of(b) - 150);
    vf unreduced = select_f(opposed & ~is_zero_or_subnormal(a), a + b, a);
    vf size = select_f(abs_f(a) < abs_f(b), unreduced, select_f(rest == 0, ZEROS, reduced));
    vi no_answer = ~isfinite_f(a) | isnan_f(b) | is_zero_or_subnormal(b);
    return select_f(no_answer, NANS, copysign_f(size, b));
}

/* Taking the exact remainder off first keeps 1 // 0.1 at 9, though 1 / 0.1 rounds to 10. */
VECTOR_INLINE vf floor_divide_f(vf a, vf b) {
    vi rest = remainder_in_ulps(a, b), below_one = abs_f(a) < abs_f(b);
    vf fraction = to_float(rest) / to_float(significand_of(b));
    vf whole = select_f(below_one, ZEROS, round_f(abs_f(a / b) - fraction));
    vi inexact = select_i(below_one, ~is_zero_or_subnormal(a), rest != 0);
    vf sign = times_sign_of(a, b);
    vf floored = copysign_f(whole + select_f(inexact & signbit_f(sign), ONES, ZEROS), sign);
    vf defined = select_f(isfinite_f(a) & ~isnan_f(b), floored, NANS);
    return select_f(is_zero_or_subnormal(b), sign * INFINITIES, defined);
}

#endif
