/* Block formats, unpacked a few runs at a time into one form that stays in the L1 cache. */
#ifndef TWI_CPU_SIMD_BLOCKS_H
#define TWI_CPU_SIMD_BLOCKS_H

#include "cpu/simd/convert.h"
#include "cpu/simd/loops.h"
#include "graph/blocks.h"

/* Where size matters more than speed, one copy of each loop serves every format. */
#if X86_BITS > 128 || defined(__aarch64__)
#define SPECIALISED 1
#else
#define SPECIALISED 0
#endif

enum {
    HALF_RUN = TWI_RUN / 2,
    VECTOR_RUNS = TWI_VECTOR_BYTES / HALF_RUN, /* a vector of codes holds one half of each */
    UNIT_RUNS = 8,                             /* which are unpacked together */
    WINDOW_VALUES = 4096,
    WINDOW_RUNS = WINDOW_VALUES / TWI_RUN + UNIT_RUNS,
    PADDED_RUNS = WINDOW_RUNS + TWI_LANE_PAD,
    CACHE_LINE = 64,
    PREFETCHED_RUNS = 192
};

typedef uint8_t vb __attribute__((vector_size(TWI_VECTOR_BYTES)));

/* Indexed by half, then by run. */
typedef struct window {
    _Alignas(vb) int8_t codes[2][PADDED_RUNS * HALF_RUN];
    float scale[2][PADDED_RUNS], bias[2][PADDED_RUNS];
} window;

/* Without `halves`, the scale and bias of a run's first half serve both. */
typedef struct scale_form {
    bool halves, biased;
} scale_form;

VECTOR_INLINE scale_form form_of(twi_block_format f) {
    return (scale_form){!SPECIALISED || f.scaling >= TWI_SCALING_HALVES, !SPECIALISED || !f.zero};
}

/* Unpacks `count` runs from run `first`, and takes `zero` from their codes. The first lands at
 * index first % UNIT_RUNS, which with `count` must not pass WINDOW_RUNS. */
void TWI_SIMD(unpack)(window *w, const void *buffer, tnw_dtype dtype, uint64_t first, size_t count,
                      uint8_t zero);

VECTOR_INLINE vf codes_at(const window *w, int half, size_t run, int element) {
    const int8_t *from = w->codes[half] + run * HALF_RUN + element;
#if X86_BITS == 512
    return to_float((vi)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)));
#elif X86_BITS == 256
    return to_float((vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from)));
#else
    return to_float((vi)(load_lane_bytes(from) << 24) >> 24);
#endif
}

VECTOR_INLINE vf weights_at(const window *w, scale_form form, int half, size_t run, int element) {
    int part = form.halves ? half : 0;
    vf scaled = codes_at(w, half, run, element) * w->scale[part][run];
    return form.biased ? scaled + w->bias[part][run] : scaled;
}

/* See twi_simd_data.widen. */
void TWI_SIMD(dequantize)(void *out, const void *buffer, tnw_dtype dtype, int64_t first,
                          size_t count);

#endif
