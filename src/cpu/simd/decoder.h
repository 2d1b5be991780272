/* The decoder of every block format, from the layout of graph/blocks.h into registers. A constant
 * format specialises it. */
#ifndef TWI_CPU_SIMD_DECODER_H
#define TWI_CPU_SIMD_DECODER_H

#include "cpu/simd/blocks.h"

#if defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#endif

#if SPECIALISED
#define DECODER VECTOR_INLINE
#define UNROLLED_IF_SPECIALISED UNROLLED
#else
#define DECODER static inline
#define UNROLLED_IF_SPECIALISED
#endif

/* Lane i gets word index[i] of those at `from`. */
VECTOR_INLINE vu pick_words(const uint8_t *from, vu index, bool from_two_vectors) {
#if SPECIALISED && !defined(__clang__)
    return from_two_vectors
               ? __builtin_shuffle(load_u(from), load_u(from + TWI_VECTOR_BYTES), index)
               : __builtin_shuffle(load_u(from), index);
#else
    (void)from_two_vectors;
    vu words = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        uint32_t word;
        memcpy(&word, from + sizeof word * index[lane], sizeof word);
        words[lane] = word;
    }
    return words;
#endif
}

/* One half of each of VECTOR_RUNS runs, from a plane of `bits` bits. */
VECTOR_INLINE vu plane_codes(const uint8_t *from, unsigned bits, unsigned half) {
    vu run = (vu)lane_numbers() / 4, word = (vu)lane_numbers() % 4;
    if (bits == 8)
        return VECTOR_RUNS == 1 ? load_u(from + half * HALF_RUN)
                                : pick_words(from, run * 8 + half * 4 + word, true);
    vu both = bits == 4
                  ? load_u(from)
                  : pick_words(from, run * bits + (word & (bits - 1)), false) >> (word & -bits);
    return both >> 4 * half & ((1u << bits) - 1) * 0x01010101u;
}

/* Each byte is a place in a table of 16. */
VECTOR_INLINE vu look_up(const uint8_t *table, vu places) {
#if X86_BITS == 512
    return (vu)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)),
                                   (__m512i)places);
#elif X86_BITS == 256
    return (vu)_mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)), (__m256i)places);
#elif defined(__aarch64__)
    return (vu)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)places);
#elif defined(__wasm_simd128__)
    return (vu)wasm_i8x16_swizzle(wasm_v128_load(table), (v128_t)places);
#else
    uint8_t bytes[TWI_VECTOR_BYTES];
    store_u(bytes, places);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = table[bytes[i]];
    return load_u(bytes);
#endif
}

/* One half of each of VECTOR_RUNS runs, less `zero`. */
VECTOR_INLINE vi read_codes(twi_block_format f, const uint8_t *group, size_t run, unsigned half,
                            uint8_t zero) {
    twi_group_layout at = twi_layout_of(f);
    vu codes = plane_codes(group + at.low + run * 4 * f.low_bits, f.low_bits, half);
    if (f.high_bits)
        codes |= plane_codes(group + at.high + run * 4 * f.high_bits, f.high_bits, half)
                 << f.low_bits;
    if (f.table)
        codes = look_up(twi_table_of(f), codes);
    return (vi)((vb)codes - zero);
}

DECODER vf f16_lanes(vu words) { return unpack_f16(__builtin_convertvector(words, lane_halves)); }

typedef struct scales {
    vf scale, bias;
} scales;

/* Of one half of each of LANES runs. A format with a zero gets a bias of -0, which adds nothing. */
VECTOR_INLINE scales read_scales(twi_block_format f, const uint8_t *group, size_t run, int half) {
    const uint8_t *from = group + TWI_SCALES_AT(f.scaling) + run * TWI_SCALE_BYTES(f.scaling);
    if (f.scaling == TWI_SCALING_F32)
        return (scales){load_f(from), -ZEROS};
    vi entries = TWI_SCALE_BYTES(f.scaling) == 1
                     ? (vi)load_lane_bytes(from)
                     : __builtin_convertvector(load_lane_halves(from), vi);
    if (f.scaling == TWI_SCALING_POWER) /* the two least are subnormal */
        return (scales){(vf)select_i(entries < 2, (entries + 1) << 21, (entries - 1) << 23),
                        -ZEROS};
    vu factors = pick_words(group + run / UNIT_RUNS * 4, (vu)lane_numbers() / UNIT_RUNS, false);
    vu pairs = f.scaling == TWI_SCALING_F16        ? (vu)entries
               : f.scaling == TWI_SCALING_F16_BIAS ? load_u(from)
                                                   : factors;
    scales out = {SPECIALISED && f.scaling == TWI_SCALING_F16 ? unpack_f16(load_lane_halves(from))
                                                              : f16_lanes(pairs),
                  f.zero ? -ZEROS : f16_lanes(pairs >> 16)};
    vi s = entries >> 8 * half & 255;
    if (f.scaling == TWI_SCALING_HALVES || f.scaling == TWI_SCALING_RUN) {
        out.scale *= to_float((f.scaling == TWI_SCALING_RUN ? entries : s) - f.scale_zero);
    } else if (f.scaling >= TWI_SCALING_BYTE) {
        out.scale *= to_float(f.scaling == TWI_SCALING_BYTE ? entries & 255 : s & 15);
        out.bias *= -to_float(f.scaling == TWI_SCALING_BYTE ? entries >> 8 : s >> 4);
    }
    return out;
}

#endif
