/* Conversions of a vector between dtypes. */
#ifndef TWI_CPU_SIMD_CONVERT_H
#define TWI_CPU_SIMD_CONVERT_H

#include "cpu/simd/math/bits.h"

#if X86_BITS == 512
#define X86_HALVES __m256i
#elif X86_BITS == 256 && defined(__F16C__)
#define X86_HALVES __m128i
#endif

VECTOR_INLINE vf unpack_f16(lane_halves halves) {
#ifdef X86_HALVES
    return X86(cvtph_ps)((X86_HALVES)halves);
#else
    vi raw = __builtin_convertvector(halves, vi), size = raw & 0x7fff;
    vi normal = (size << 13) + 0x38000000 + ((size >= 0x7c00) & 0x38000000);
    vf magnitude = select_f(size < 0x400, to_float(size) * 0x1p-24f, (vf)normal);
    return times_sign_of(magnitude, (vf)((vu)raw << 16));
#endif
}

/* Every NaN becomes the plain quiet one, with its sign. */
VECTOR_INLINE lane_halves pack_f16(vf x) {
#ifdef X86_HALVES
    vf plain = select_f(isnan_f(x), times_sign_of(NANS, x), x);
    return (lane_halves)X86(cvtps_ph)(plain, _MM_FROUND_TO_NEAREST_INT);
#else
    vf size = abs_f(x);
    vu normal = ((vu)size - 0x38000000u + 0xfffu + (((vu)size >> 13) & 1u)) >> 13;
    /* The last place of 1/2 is that of a subnormal f16. */
    vu tiny = (vu)(size + 0.5f) - (vu)splat_f(0.5f);
    vu huge = 0x7c00u | ((vu)isnan_f(x) & 0x200u);
    vu raw = select_u(size < 0x1p16f, select_u(size < 0x1p-14f, tiny, normal), huge);
    return __builtin_convertvector(raw | (((vu)x >> 16) & 0x8000u), lane_halves);
#endif
}

VECTOR_INLINE vf unpack_bf16(lane_halves halves) {
    return (vf)(__builtin_convertvector(halves, vu) << 16);
}

VECTOR_INLINE lane_halves pack_bf16(vf x) {
    vu bits = (vu)x, rounded = bits + 0x7fffu + ((bits >> 16) & 1u);
    return __builtin_convertvector(select_u(isnan_f(x), bits | 0x400000u, rounded) >> 16,
                                   lane_halves);
}

/* Both truncate and saturate, and give 0 for NaN. */
VECTOR_INLINE vi saturate_to_i32(vf x) {
    vi inside = to_int(clamp(x, -0x1p31f, 0x1.fffffep30f));
    return select_i(x >= 0x1p31f, splat_i(INT32_MAX), inside) & ~isnan_f(x);
}

VECTOR_INLINE vu saturate_to_u32(vf x) {
    vf inside = clamp(x, 0.0f, 0x1.fffffep31f);
    vi upper = inside >= 0x1p31f;
    vu low = (vu)to_int(inside - select_f(upper, splat_f(0x1p31f), ZEROS));
    return low | ((vu)upper & SIGN_BIT) | (vu)(x >= 0x1p32f);
}

#endif
