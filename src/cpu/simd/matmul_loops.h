/* The members of this copy's twi_simd_matmul. */
#ifndef TWI_CPU_SIMD_MATMUL_LOOPS_H
#define TWI_CPU_SIMD_MATMUL_LOOPS_H

#include "cpu/matmul.h"
#include "cpu/simd/intrinsics.h"

/* Arrays of vectors stay in registers only if every loop over them is unrolled. */
#define UNROLLED _Pragma("GCC unroll 16")

/* Copies exactly `count` values, or adds them to what is there. */
VECTOR_INLINE void put_values(float *to, const float *from, int64_t count, bool adds) {
    int64_t j = 0;
    for (; j + LANES <= count; j += LANES)
        store_f(to + j, adds ? load_f(from + j) + load_f(to + j) : load_f(from + j));
#if X86_BITS == 512
    if (j < count) {
        __mmask16 mask = (__mmask16)((1u << (count - j)) - 1);
        vf rest = _mm512_maskz_loadu_ps(mask, from + j);
        _mm512_mask_storeu_ps(to + j, mask,
                              adds ? rest + _mm512_maskz_loadu_ps(mask, to + j) : rest);
    }
#else
    for (; j < count; j++)
        to[j] = adds ? from[j] + to[j] : from[j];
#endif
}

void TWI_SIMD(copy_lines)(float *out, int64_t pitch, const twi_lines *lines);
void TWI_SIMD(transpose_lines)(float *out, int64_t pitch, const twi_lines *lines);
void TWI_SIMD(round_row)(void *out, const float *x, int64_t depth, tnw_dtype weights,
                         bool for_panels);
void TWI_SIMD(block_panels)(const twi_block_dots *dots);
void TWI_SIMD(block_dots)(const twi_block_dots *dots);

#endif
