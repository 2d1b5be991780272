/* Helpers for loops that keep arrays of vectors in registers. */
#ifndef TWI_CPU_SIMD_LOOPS_H
#define TWI_CPU_SIMD_LOOPS_H

#include "base/memory.h"
#include "cpu/simd.h"
#include "cpu/simd/intrinsics.h"

/* Arrays of vectors stay in registers only if every loop over them is unrolled. */
#define UNROLLED _Pragma("GCC unroll 16")

#define FOUR_LANES(f, i) f(i), f(i + 1), f(i + 2), f(i + 3)
#if LANES == 4
#define EACH_LANE(f) FOUR_LANES(f, 0)
#elif LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#endif

/* Lane i of the result is lane f(i) of a followed by b. */
#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (vi){EACH_LANE(f)})
#endif

/* Zips work within each four lanes, in a single instruction. */
#define ZIP_LOW(i) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + 2)

/* Twice over, it transposes each square of four lanes. */
VECTOR_INLINE void zip_four(vf *x) {
    vf a = x[0], b = x[1], c = x[2], d = x[3];
    x[0] = SHUFFLE(a, c, ZIP_LOW);
    x[1] = SHUFFLE(a, c, ZIP_HIGH);
    x[2] = SHUFFLE(b, d, ZIP_LOW);
    x[3] = SHUFFLE(b, d, ZIP_HIGH);
}

/* Reads nothing behind the last word that it gives. */
#define EVEN_WORD(i) (2 * (i) + (2 * (i) >= LANES))
VECTOR_INLINE vf load_every_other(const uint32_t *words) {
    return SHUFFLE(load_f(words), load_f(words + LANES - 1), EVEN_WORD);
}

VECTOR_INLINE float total_of(vf sum) {
    typedef float four __attribute__((vector_size(16)));
    four parts[LANES / 4];
    memcpy(parts, &sum, sizeof sum);
    UNROLLED for (int i = 1; i < LANES / 4; i++) { parts[0] += parts[i]; }
    parts[0] += (four){parts[0][2], parts[0][3], parts[0][2], parts[0][3]};
    return parts[0][0] + parts[0][1];
}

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
void TWI_SIMD(copy_lattice)(uint32_t *out, int64_t pitch, const twi_lattice *lattice);
void TWI_SIMD(fold_taps)(float *out, const twi_stencil *taps);
void TWI_SIMD(transpose_lines)(float *out, int64_t pitch, const twi_lines *lines);

#endif
