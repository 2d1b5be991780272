/* What vector extensions cannot say, or say slowly. Each function has a portable form. */
#ifndef TWI_CPU_SIMD_INTRINSICS_H
#define TWI_CPU_SIMD_INTRINSICS_H

#include "cpu/simd/vector.h"

#if TWI_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define X86_BITS 512
#define X86(name) _mm512_##name
#elif TWI_VECTOR_BYTES == 32 && defined(__AVX2__)
#define X86_BITS 256
#define X86(name) _mm256_##name
#elif TWI_VECTOR_BYTES == 16 && defined(__SSE2__)
#define X86_BITS 128
#define X86(name) _mm_##name
#else
#define X86_BITS 0
#endif

#if X86_BITS > 128
#include <immintrin.h>
#elif X86_BITS
#include <emmintrin.h>
#endif

typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
typedef uint16_t lane_halves __attribute__((vector_size(2 * LANES)));

/* `lesser` and `larger` give b if either is NaN. */
VECTOR_INLINE vf lesser(vf a, vf b) {
#if X86_BITS
    return X86(min_ps)(a, b);
#else
    return select_f(a < b, a, b);
#endif
}

VECTOR_INLINE vf larger(vf a, vf b) {
#if X86_BITS
    return X86(max_ps)(a, b);
#else
    return select_f(a > b, a, b);
#endif
}

/* For loops that must round alike: left to itself, a compiler may fuse in one and not in another.
 */
VECTOR_INLINE vf multiply_add(vf a, vf b, vf sum) {
#if X86_BITS > 128
    return X86(fmadd_ps)(a, b, sum);
#else
    return sum + a * b;
#endif
}

VECTOR_INLINE vf sqrt_f(vf x) {
#if X86_BITS
    return X86(sqrt_ps)(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
#endif
}

VECTOR_INLINE bool any_lane(vi mask) {
#if X86_BITS == 512
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif X86_BITS
    return X86(movemask_ps)((vf)mask) != 0;
#else
    int32_t found = 0;
    for (int lane = 0; lane < LANES; lane++)
        found |= mask[lane];
    return found != 0;
#endif
}

VECTOR_INLINE vi lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_i(numbers);
}

/* Lane i gets lane i ^ distance. */
VECTOR_INLINE vu swap_lanes(vu x, int distance) {
#ifdef __clang__
    vu swapped = x;
    for (int lane = 0; lane < LANES; lane++)
        swapped[lane] = x[lane ^ distance];
    return swapped;
#else
    return __builtin_shuffle(x, lane_numbers() ^ distance);
#endif
}

/* Each four lanes come from `stride` values behind the four before. */
VECTOR_INLINE vf load_fours(const float *from, int64_t stride) {
#if X86_BITS == 512
    vf x = _mm512_insertf32x4(_mm512_castps128_ps512(_mm_loadu_ps(from)),
                              _mm_loadu_ps(from + stride), 1);
    x = _mm512_insertf32x4(x, _mm_loadu_ps(from + 2 * stride), 2);
    return _mm512_insertf32x4(x, _mm_loadu_ps(from + 3 * stride), 3);
#elif X86_BITS == 256
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from)),
                                _mm_loadu_ps(from + stride), 1);
#else
    float lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = from[lane / 4 * stride + lane % 4];
    return load_f(lanes);
#endif
}

/* One byte for each lane. */
VECTOR_INLINE vu load_lane_bytes(const void *from) {
#if X86_BITS
    uint64_t word = 0;
    memcpy(&word, from, LANES < 8 ? LANES : 8);
    __m128i raw = LANES == 16 ? _mm_loadu_si128(from) : _mm_set_epi64x(0, (int64_t)word);
#endif
#if X86_BITS > 128
    return (vu)X86(cvtepu8_epi32)(raw);
#elif X86_BITS
    return (vu)_mm_unpacklo_epi16(_mm_unpacklo_epi8(raw, _mm_setzero_si128()), _mm_setzero_si128());
#else
    lane_bytes raw;
    memcpy(&raw, from, sizeof raw);
    return __builtin_convertvector(raw, vu);
#endif
}

VECTOR_INLINE void store_lane_bytes(void *to, vu x) {
    lane_bytes raw = __builtin_convertvector(__builtin_convertvector(x, lane_halves), lane_bytes);
    memcpy(to, &raw, sizeof raw);
}

VECTOR_INLINE lane_halves load_lane_halves(const void *from) {
    lane_halves raw;
    memcpy(&raw, from, sizeof raw);
    return raw;
}

VECTOR_INLINE void store_lane_halves(void *to, lane_halves raw) { memcpy(to, &raw, sizeof raw); }

#endif
