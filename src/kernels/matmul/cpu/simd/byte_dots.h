/* Dot products of bytes. Each lane of a result is the sum of its own four products.
 */
#ifndef TWI_KERNELS_MATMUL_CPU_SIMD_BYTE_DOTS_H
#define TWI_KERNELS_MATMUL_CPU_SIMD_BYTE_DOTS_H

#include "cpu/simd/intrinsics.h"

#if defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#endif

typedef int16_t vs __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef uint16_t vus __attribute__((vector_size(TWI_VECTOR_BYTES)));

#if X86_BITS == 512
typedef __m512i x86_integers;
#elif X86_BITS == 256
typedef __m256i x86_integers;
#elif X86_BITS
typedef __m128i x86_integers;
#endif

/* The ways to multiply weights' codes by activations, which are signed and never -128. Only x86
 * has the last two. */
typedef enum byte_product {
    SIGNED_CODES,
    SMALL_CODES, /* from 0 to 63, so that four products fit 16 bits */
    VNNI_CODES   /* from 0 to 255 */
} byte_product;

VECTOR_INLINE vi dot_shorts(vs a, vs b) {
#if X86_BITS
    return (vi)X86(madd_epi16)((x86_integers)a, (x86_integers)b);
#elif defined(__wasm_simd128__)
    return (vi)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)b);
#else
    return ((vi)((vu)a << 16) >> 16) * ((vi)((vu)b << 16) >> 16) + ((vi)a >> 16) * ((vi)b >> 16);
#endif
}

#if X86_BITS > 128
/* Sums of two products, of unsigned and signed bytes. They saturate at 16 bits. */
VECTOR_INLINE vs dot_pairs(vi codes, vi x) {
    return (vs)X86(maddubs_epi16)((x86_integers)codes, (x86_integers)x);
}

VECTOR_INLINE vi add_pairs(vs pairs) { return dot_shorts(pairs, (vs){0} + 1); }
#endif

VECTOR_INLINE vi dot_signed(vi codes, vi x) {
#if X86_BITS == 512
    __m512i moved = _mm512_mask_sub_epi8((__m512i)x, _mm512_movepi8_mask((__m512i)codes),
                                         _mm512_setzero_si512(), (__m512i)x);
    return add_pairs(dot_pairs((vi)_mm512_abs_epi8((__m512i)codes), (vi)moved));
#elif X86_BITS == 256
    /* With the sign moved to x, a pair is at most 2 * 128 * 127. */
    return add_pairs(dot_pairs((vi)_mm256_abs_epi8((__m256i)codes),
                               (vi)_mm256_sign_epi8((__m256i)x, (__m256i)codes)));
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    return (vi)vdotq_s32(vdupq_n_s32(0), (int8x16_t)codes, (int8x16_t)x);
#elif defined(__aarch64__)
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)codes), vget_low_s8((int8x16_t)x));
    return (vi)vpaddlq_s16(vpaddq_s16(low, vmull_high_s8((int8x16_t)codes, (int8x16_t)x)));
#else
    return dot_shorts((vs)((vus)codes << 8) >> 8, (vs)((vus)x << 8) >> 8) +
           dot_shorts((vs)codes >> 8, (vs)x >> 8);
#endif
}

/* With SMALL_CODES, `sums` are of 16 bits, two to a lane, until widen_dot. */
VECTOR_INLINE vi add_narrow_dot(byte_product product, vi sums, vi codes, vi x) {
#if X86_BITS == 512
    /* As assembly, because the rest of this copy must run without VNNI. */
    if (product == VNNI_CODES) {
        __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(x));
        return sums;
    }
#endif
#if X86_BITS > 128
    if (product == SMALL_CODES)
        return (vi)((vs)sums + dot_pairs(codes, x));
#endif
    (void)product;
    return sums + dot_signed(codes, x);
}

VECTOR_INLINE vi widen_dot(byte_product product, vi sums) {
    return product == SMALL_CODES ? dot_shorts((vs)sums, (vs){0} + 1) : sums;
}

#endif
