/* Exponentials, logarithms and hyperbolic functions. */
#ifndef TWI_CPU_SIMD_MATH_EXP_H
#define TWI_CPU_SIMD_MATH_EXP_H

#include "cpu/simd/math/bits.h"

#define LOG2_OF_E 1.4426950408889634f
#define LOG_OF_2 0.6931471805599453f

/* Between these, e^x is a normal number. Below, it counts as zero, as subnormals are slow. */
#define LEAST_EXP_ARGUMENT (-87.33654f)
#define GREATEST_EXP_ARGUMENT 88.72283f

/* 2^r - 1, for |r| up to 1/2. */
VECTOR_INLINE vf exp2m1_near_zero(vf r) {
    vf high = r * 0.00015403512f + 0.0013390735f;
    return r * horner(r, 0.6931472f, 0.24022649f, 0.055503573f, 0.009618238f, high);
}

/* e^x / 2^n, for the whole n nearest to x / log(2). */
VECTOR_INLINE vf exp_significand(vf x, vf n) {
    /* log(2) in two parts, the first so short that its product with n is exact. */
    vf r = (x - n * 0x1.62e4p-1f) - n * 0x1.7f7d1cp-20f;
    return horner(r, 1.0f, 0.9999997f, 0.49999148f, 0.16667637f, r * 0.008290283f + 0.041898098f);
}

/* e^x * 2^shift, where that is a normal number. */
VECTOR_INLINE vf exp_in_range(vf x, float shift) {
    vf raised = x * LOG2_OF_E + (ROUNDER + shift);
    return (vf)((vu)exp_significand(x, raised - (ROUNDER + shift)) + ((vu)raised << 23));
}

VECTOR_INLINE vf exp_f(vf x) {
#if X86_BITS == 512
    /* One instruction scales, overflows and passes NaN on. */
    vf capped = lesser(splat_f(89.0f), x);
    vf n = (capped * LOG2_OF_E + ROUNDER) - ROUNDER;
    __mmask16 wanted = _mm512_cmp_ps_mask(x, splat_f(LEAST_EXP_ARGUMENT), _CMP_NLT_UQ);
    return _mm512_maskz_scalef_ps(wanted, exp_significand(capped, n), n);
#else
    vf finite = select_f(x >= LEAST_EXP_ARGUMENT, exp_in_range(x, 0.0f), ZEROS);
    return select_f(x <= GREATEST_EXP_ARGUMENT, finite, larger(INFINITIES, x));
#endif
}

VECTOR_INLINE vf exp_of_minus_size(vf x) { return exp_f(-abs_f(x)); }

VECTOR_INLINE vf expm1_f(vf x) {
    vf high = x * 0.0013872194f + 0.0083668735f;
    vf near_zero = x * horner(x, 1.0f, 0.49999997f, 0.16666542f, 0.041667428f, high);
    return select_f(abs_f(x) < 0.35f, near_zero, exp_f(x) - 1.0f);
}

/* The k in x = 2^k m, with m between sqrt(1/2) and sqrt(2). */
VECTOR_INLINE vi log_exponent(vf x) { return (vi)((vu)x - 0x3f3504f3u) >> 23; }

/* The m - 1 that goes with it, exactly. */
VECTOR_INLINE vf log_offset(vf x, vi k) { return (vf)((vu)x - ((vu)k << 23)) - 1.0f; }

/* log(1 + f), for the f that log_offset gives. */
VECTOR_INLINE vf log_near_one(vf f) {
    vf high =
        horner(f, 0.19962054f, -0.16569693f, 0.14917445f, -0.14312837f, splat_f(0.087425716f));
    return f * horner(f, 1.0f, -0.4999999f, 0.3333395f, -0.25001794f, high);
}

/* `value` where x is positive and normal, and elsewhere what any logarithm of x is. */
VECTOR_INLINE vf finish_log(vf x, vf value) {
    vf edge = select_f(is_zero_or_subnormal(x), -INFINITIES, NANS);
    return select_f(x >= 0x1p-126f, select_f(x == INFINITIES, x, value), edge);
}

/* The logarithm in the base in which those of 2 and e are as given. */
VECTOR_INLINE vf log_in_base(vf x, float of_two, float of_e) {
    vi k = log_exponent(x);
    return finish_log(x, to_float(k) * of_two + log_near_one(log_offset(x, k)) * of_e);
}

VECTOR_INLINE vf log_f(vf x) { return log_in_base(x, LOG_OF_2, 1.0f); }
VECTOR_INLINE vf log2_f(vf x) { return log_in_base(x, 1.0f, LOG2_OF_E); }
VECTOR_INLINE vf log10_f(vf x) { return log_in_base(x, 0.3010299956639812f, 0.4342944819032518f); }

/* log(1 + x), where 1 + x is positive and finite. Near zero, x is the offset before rounding. */
VECTOR_INLINE vf log1p_in_range(vf x) {
    vi k = log_exponent(1.0f + x);
    vf rest = log_near_one(select_f(k == 0, x, log_offset(1.0f + x, k)));
    return select_f(k == 0, rest, to_float(k) * LOG_OF_2 + rest);
}

VECTOR_INLINE vf log1p_f(vf x) { return finish_log(1.0f + x, log1p_in_range(x)); }

VECTOR_INLINE vf logaddexp_f(vf a, vf b) {
    /* Equal infinities have no difference. */
    vf gap = select_f(a == b, ZEROS, a - b);
    return maximum_f(a, b) + log1p_in_range(exp_of_minus_size(gap));
}

/* e^|x| / 2, which stays finite a little longer than e^|x|. */
VECTOR_INLINE vf half_exp_of_size(vf x) {
    vf size = abs_f(x);
    return select_f(size <= 89.415985f, exp_in_range(size, -1.0f), larger(INFINITIES, size));
}

VECTOR_INLINE vf sinh_f(vf x) {
    vf rising = half_exp_of_size(x);
    vf series =
        horner(x * x, 1.0f, 0.16666667f, 0.0083333105f, 0.00019842896f, splat_f(2.7822132e-6f));
    return select_f(abs_f(x) < 1.0f, x * series, times_sign_of(rising - 0.25f / rising, x));
}

VECTOR_INLINE vf cosh_f(vf x) {
    vf rising = half_exp_of_size(x);
    return rising + 0.25f / rising;
}

/* m / (m + 2) with m = e^2|x| - 1, which does not cancel near zero, so one formula serves. The
 * error of the scaled argument grows with it, but counts for ever less in the result. */
VECTOR_INLINE vf tanh_f(vf x) {
    vf exponent = lesser(splat_f(10.0f), abs_f(x)) * (2.0f * LOG2_OF_E);
    vf raised = exponent + (ROUNDER + 127.0f);
    vf power = (vf)((vu)raised << 23);
    vf m = power * exp2m1_near_zero(exponent - (raised - (ROUNDER + 127.0f))) + (power - 1.0f);
    return times_sign_of(m / (m + 2.0f), x);
}

/* log(1 + excess); but log(2 size) where size is so large that `excess` might have overflowed. */
VECTOR_INLINE vf inverse_hyperbolic(vf size, vf excess) {
    vi huge = size > 0x1p30f;
    return log1p_f(select_f(huge, size, excess)) + select_f(huge, splat_f(LOG_OF_2), ZEROS);
}

VECTOR_INLINE vf asinh_f(vf x) {
    vf size = abs_f(x);
    return copysign_f(inverse_hyperbolic(size, size + x * x / (1.0f + sqrt_f(x * x + 1.0f))), x);
}

VECTOR_INLINE vf acosh_f(vf x) {
    vf t = x - 1.0f;
    return select_f(x < 1.0f, NANS, inverse_hyperbolic(x, t + sqrt_f(t * (x + 1.0f))));
}

VECTOR_INLINE vf atanh_f(vf x) {
    vf size = abs_f(x);
    return select_f(size > 1.0f, NANS, copysign_f(0.5f * log1p_f(2.0f * size / (1.0f - size)), x));
}

#endif
