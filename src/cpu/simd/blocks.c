/* Unpacks block formats into windows, and from there to f32. */
#include "cpu/simd/decoder.h"

DECODER void unpack_codes(window *w, size_t at, twi_block_format f, const uint8_t *group,
                          size_t run, uint8_t zero) {
    UNROLLED_IF_SPECIALISED for (size_t i = 0; i < UNIT_RUNS; i += VECTOR_RUNS) {
        vi low = read_codes(f, group, run + i, 0, zero),
           high = read_codes(f, group, run + i, 1, zero);
        store_i(w->codes[0] + (at + i) * HALF_RUN, low);
        store_i(w->codes[1] + (at + i) * HALF_RUN, high);
    }
}

DECODER void unpack_scales(window *w, size_t at, twi_block_format f, const uint8_t *group,
                           size_t run) {
    UNROLLED_IF_SPECIALISED for (int half = 0; half <= form_of(f).halves; half++) {
        scales s = read_scales(f, group, run, half);
        store_f(w->scale[half] + at, s.scale);
        if (form_of(f).biased)
            store_f(w->bias[half] + at, s.bias);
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
