/* Powers of f32.
 *
 * An error in log2(a) is multiplied by b, so the logarithm is carried as the sum of two floats.
 * Products are made exact by cutting their factors to 12 bits, as there may be no fused fma. */
#ifndef TWI_CPU_SIMD_MATH_POW_H
#define TWI_CPU_SIMD_MATH_POW_H

#include "cpu/simd/math/exp.h"

/* The head has 12 bits. */
typedef struct split_float {
    vf head, tail;
} split_float;

VECTOR_INLINE vf leading_12_bits(vf x) { return (vf)((vu)x & 0xfffff000u); }

/* f / (2 + f) */
VECTOR_INLINE split_float split_atanh_argument(vf f) {
    vf divisor = 2.0f + f;
    vf divisor_head = leading_12_bits(divisor), divisor_tail = f - (divisor_head - 2.0f);
    vf head = leading_12_bits(f / divisor);
    return (split_float){head, ((f - head * divisor_head) - head * divisor_tail) / divisor};
}

/* log2(x) for a normal x > 0, from log(1 + f) = 2 atanh(f / (2 + f)). */
VECTOR_INLINE split_float split_log2(vf x) {
    vi k = log_exponent(x);
    split_float parts = split_atanh_argument(log_offset(x, k));
    vf s = parts.head + parts.tail, z = s * s;
    vf series = ((z * 0.32837468f + 0.41227913f) * z + 0.5770753f) * z + 0.9617967f;
    /* 2 / log(2) in two parts. */
    vf major = parts.head * 0x1.716p1f;
    vf minor = parts.head * -0x1.7135a8p-12f + parts.tail * (2.0f * LOG2_OF_E) + z * s * series;
    vf head = leading_12_bits(to_float(k) + major + minor);
    return (split_float){head, ((to_float(k) - head) + major) + minor};
}

/* a^b for a normal a > 0. */
VECTOR_INLINE vf pow_of_positive(vf a, vf b) {
    /* By 2^40, every base but 1 has overflowed or underflowed. */
    vf y = clamp(b, -0x1p40f, 0x1p40f), y_head = leading_12_bits(y);
    split_float logarithm = split_log2(a);
    vf major = y_head * logarithm.head;
    vf minor = (y - y_head) * logarithm.head + y * logarithm.tail;
    vf n = (clamp(major + minor, -200.0f, 200.0f) + ROUNDER) - ROUNDER;
    vf rest = clamp((major - n) + minor, -1.0f, 1.0f);
    return times_power_of_two(1.0f + exp2m1_near_zero(rest), to_int(n));
}

VECTOR_INLINE vf pow_in_general(vf a, vf b) {
    vi extreme = is_zero_or_subnormal(a) | isinf_f(a);
    vf limit = select_f(isinf_f(a) ^ signbit_f(b), INFINITIES, ZEROS);
    vf size = select_f(extreme, limit, pow_of_positive(abs_f(a), b));
    vi whole = round_f(b) == b;
    vi odd = whole & (round_f(b * 0.5f) != b * 0.5f);
    vi no_answer = either_is_nan(a, b) | (signbit_f(a) & ~extreme & ~whole);
    vf power = select_f(no_answer, NANS, select_f(odd, times_sign_of(size, a), size));
    return select_f(a == 1.0f, a, power);
}

/* a^n for n below 16. */
VECTOR_INLINE vf pow_by_squaring(vf a, vi n) {
    vf a2 = a * a, a4 = a2 * a2;
    vf low = select_f(has_bit(n, 1), a, ONES) * select_f(has_bit(n, 2), a2, ONES);
    return low * select_f(has_bit(n, 4), a4, ONES) * select_f(has_bit(n, 8), a4 * a4, ONES);
}

/* Multiplying is cheaper, and exact where the result fits: 3^15 is the last such power of 3. */
VECTOR_INLINE vf pow_f(vf a, vf b) {
    vi n = to_int(clamp(b, 0.0f, 15.0f));
    vi general = to_float(n) != b;
    vf product = pow_by_squaring(a, n);
    return any_lane(general) ? select_f(general, pow_in_general(a, b), product) : product;
}

#endif
