/* Integer signs, extremes, division, powers and shifts. Arithmetic that may overflow is unsigned.
 */
#ifndef TWI_CPU_SIMD_MATH_INTEGER_H
#define TWI_CPU_SIMD_MATH_INTEGER_H

#include "cpu/simd/intrinsics.h"

VECTOR_INLINE vi minimum_i(vi a, vi b) { return select_i(a < b, a, b); }
VECTOR_INLINE vi maximum_i(vi a, vi b) { return select_i(a > b, a, b); }
static inline vu minimum_u(vu a, vu b) { return select_u(a < b, a, b); }
static inline vu maximum_u(vu a, vu b) { return select_u(a > b, a, b); }

VECTOR_INLINE vu negate_where(vi mask, vu x) { return (x ^ (vu)mask) - (vu)mask; }
VECTOR_INLINE vu integer_magnitude(vi x) { return negate_where(x < 0, (vu)x); }

VECTOR_INLINE vi abs_i(vi x) { return (vi)integer_magnitude(x); }
VECTOR_INLINE vi sign_i(vi x) { return (x < 0) - (x > 0); }
VECTOR_INLINE vu sign_u(vu x) { return (vu)(x != 0) & 1u; }
VECTOR_INLINE vi relu_i(vi x) { return x & (x > 0); }

/* Not inlined, as no instruction set divides vectors of integers. */
static __attribute__((noinline, unused)) vu floor_divide_u(vu a, vu b) {
    vu by_zero = (vu)(b == 0);
    return (a / (b | by_zero)) & ~by_zero;
}

VECTOR_INLINE vu remainder_u(vu a, vu b) { return (a - floor_divide_u(a, b) * b) & (vu)(b != 0); }

VECTOR_INLINE vi floor_divide_i(vi a, vi b) {
    vi opposed = (a ^ b) < 0;
    vu divisor = integer_magnitude(b);
    /* Rounding a negative quotient down rounds its magnitude up. */
    vu dividend = integer_magnitude(a) + ((divisor - 1u) & (vu)opposed);
    return (vi)negate_where(opposed, floor_divide_u(dividend, divisor));
}

VECTOR_INLINE vi remainder_i(vi a, vi b) {
    return (vi)((vu)a - (vu)floor_divide_i(a, b) * (vu)b) & (b != 0);
}

VECTOR_INLINE vu pow_u(vu a, vu b) {
    vu power = splat_u(1);
    for (; any_lane(b != 0); a *= a, b >>= 1)
        power = select_u((b & 1u) != 0, power * a, power);
    return power;
}

/* A negative power truncates to 0, but for the bases 1 and -1, where only its parity counts. */
VECTOR_INLINE vi pow_i(vi a, vi b) {
    return (vi)pow_u((vu)a, (vu)b) & ((b >= 0) | (integer_magnitude(a) == 1));
}

VECTOR_INLINE vu shift_left_u(vu a, vu b) { return (a << (b & 31u)) & (vu)(b < 32); }
VECTOR_INLINE vu shift_right_u(vu a, vu b) { return (a >> (b & 31u)) & (vu)(b < 32); }
VECTOR_INLINE vi shift_left_i(vi a, vi b) { return (vi)shift_left_u((vu)a, (vu)b); }
VECTOR_INLINE vi shift_right_i(vi a, vi b) { return a >> (vi)minimum_u((vu)b, splat_u(31)); }

#endif
