/* The decoder of every block format, in the layout of graph/blocks.h. */
#include "cpu/simd/blocks.h"

#if SPECIALISED
#define DECODER VECTOR_INLINE
#define UNROLLED_IF_SPECIALISED UNROLLED
#else
#define DECODER static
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

DECODER void unpack_codes(window *w, size_t at, twi_block_format f, const uint8_t *group,
                          size_t run, uint8_t zero) {
    twi_group_layout layout = twi_layout_of(f);
    UNROLLED_IF_SPECIALISED for (size_t i = 0; i < UNIT_RUNS; i += VECTOR_RUNS) {
        const uint8_t *low = group + layout.low + (run + i) * 4 * f.low_bits;
        const uint8_t *high = group + layout.high + (run + i) * 4 * f.high_bits;
        vu codes[2];
        UNROLLED for (unsigned half = 0; half < 2; half++) {
            codes[half] = plane_codes(low, f.low_bits, half);
            if (f.high_bits)
                codes[half] |= plane_codes(high, f.high_bits, half) << f.low_bits;
        }
        store_u(w->codes[0] + (at + i) * HALF_RUN, (vu)((vb)codes[0] - zero));
        store_u(w->codes[1] + (at + i) * HALF_RUN, (vu)((vb)codes[1] - zero));
    }
}

DECODER vf f16_lanes(vu words) { return unpack_f16(__builtin_convertvector(words, lane_halves)); }

/* The scales of LANES runs. Adding a bias of -0 changes no value. */
DECODER void unpack_scales(window *w, size_t at, twi_block_format f, const uint8_t *group,
                           size_t run) {
    const uint8_t *from = group + TWI_SCALES_AT(f.scaling) + run * TWI_SCALE_BYTES(f.scaling);
    vu entries = __builtin_convertvector(load_lane_halves(from), vu);
    uint32_t factors;
    memcpy(&factors, group + run / UNIT_RUNS * sizeof factors, sizeof factors);
    vu pairs = f.scaling == TWI_SCALING_F16        ? entries
               : f.scaling == TWI_SCALING_F16_BIAS ? load_u(from)
                                                   : splat_u(factors);
    vf d = SPECIALISED && f.scaling == TWI_SCALING_F16 ? unpack_f16(load_lane_halves(from))
                                                       : f16_lanes(pairs);
    vf m = f.zero ? -ZEROS : f16_lanes(pairs >> 16);
    UNROLLED_IF_SPECIALISED for (int half = 0; half <= form_of(f).halves; half++) {
        vi s = (vi)entries >> 8 * half & 255;
        vf scale = d, bias = m;
        if (f.scaling == TWI_SCALING_HALVES) {
            scale *= to_float(s - f.scale_zero);
        } else if (f.scaling >= TWI_SCALING_BYTE) {
            scale *= to_float(f.scaling == TWI_SCALING_BYTE ? (vi)entries & 255 : s & 15);
            bias *= -to_float(f.scaling == TWI_SCALING_BYTE ? (vi)entries >> 8 : s >> 4);
        }
        store_f(w->scale[half] + at, scale);
        if (form_of(f).biased)
            store_f(w->bias[half] + at, bias);
    }
}

DECODER void unpack_runs(window *w, twi_block_format f, const uint8_t *buffer, uint64_t first,
                         size_t count, uint8_t zero) {
    size_t group_bytes = (size_t)twi_layout_of(f).end, skipped = first % UNIT_RUNS;
    const uint8_t *group = buffer + first / TWI_GROUP_RUNS * group_bytes;
    size_t run = first % TWI_GROUP_RUNS - skipped;
    for (size_t at = 0; at < skipped + count; at += UNIT_RUNS) {
        for (size_t i = 0; i < UNIT_RUNS; i += LANES)
            unpack_scales(w, at + i, f, group, run + i);
        unpack_codes(w, at, f, group, run, zero);
        run = (run + UNIT_RUNS) % TWI_GROUP_RUNS;
        group += run ? 0 : group_bytes;
    }
}

void TWI_SIMD(unpack)(window *w, const void *buffer, tnw_dtype dtype, uint64_t first, size_t count,
                      uint8_t zero) {
#if SPECIALISED
#define UNPACK(which, name, number, elements, bytes, ...)                                          \
    if (dtype == (which))                                                                          \
        unpack_runs(w, (twi_block_format){__VA_ARGS__}, buffer, first, count, zero);
    TWI_BLOCK_FORMATS(UNPACK)
#else
    unpack_runs(w, *twi_block_format_of(dtype), buffer, first, count, zero);
#endif
}

VECTOR_INLINE void decode_run(char *out, const window *w, scale_form form, size_t run) {
    UNROLLED_IF_SPECIALISED for (int e = 0; e < TWI_RUN; e += LANES) {
        store_f(out + e * sizeof(float), weights_at(w, form, e / HALF_RUN, run, e % HALF_RUN));
    }
}

void TWI_SIMD(dequantize)(void *out, const void *buffer, tnw_dtype dtype, int64_t first,
                          size_t count) {
    const twi_block_format f = *twi_block_format_of(dtype);
    window w;
    char *to = out;
    uint64_t run = (uint64_t)first / TWI_RUN;
    size_t skip = (size_t)first % TWI_RUN, at = WINDOW_RUNS;
    for (; count; run++, at++, skip = 0) {
        if (at == WINDOW_RUNS) {
            at = run % UNIT_RUNS;
            size_t runs = (skip + count + TWI_RUN - 1) / TWI_RUN, room = WINDOW_RUNS - at;
            TWI_SIMD(unpack)(&w, buffer, dtype, run, runs < room ? runs : room, f.zero);
        }
        float spare[TWI_RUN];
        size_t take = count < TWI_RUN - skip ? count : TWI_RUN - skip;
        decode_run(take == TWI_RUN ? to : (char *)spare, &w, form_of(f), at);
        if (take != TWI_RUN)
            memcpy(to, spare + skip, take * sizeof *spare);
        to += take * sizeof *spare;
        count -= take;
    }
}
