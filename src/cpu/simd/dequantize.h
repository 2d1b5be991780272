/* Decoders of block formats, in the layout of graph/blocks.h. */
#ifndef TWI_CPU_SIMD_DEQUANTIZE_H
#define TWI_CPU_SIMD_DEQUANTIZE_H

#include "cpu/simd/convert.h"
#include "graph/dtype.h"

/* Every format is decoded in runs of this many elements. */
enum { RUN_ELEMENTS = 32, RUN_BYTES = RUN_ELEMENTS * sizeof(float) };

/* Decodes the run with that number in a group. */
typedef void (*run_decoder)(char *out, const uint8_t *group, size_t run);

VECTOR_INLINE vf splat_f16(const uint8_t *from) {
    uint16_t raw;
    memcpy(&raw, from, sizeof raw);
    return unpack_f16(raw + (lane_halves){0});
}

static inline void decode_q4_0(char *out, const uint8_t *group, size_t run) {
    vf scale = splat_f16(group + 2 * run);
    for (size_t i = 0; i < 16; i += LANES) {
        vi codes = (vi)load_lane_bytes(group + 16 + 16 * run + i);
        store_f(out + i * sizeof(float), to_float((codes & 15) - 8) * scale);
        store_f(out + (i + 16) * sizeof(float), to_float((codes >> 4) - 8) * scale);
    }
}

VECTOR_INLINE void decode_runs(char *out, const uint8_t *buffer, tnw_dtype dtype, int64_t first,
                               size_t count, run_decoder decode) {
    const twi_dtype_info *info = twi_dtype(dtype);
    const uint8_t *group = buffer + first / info->group_elements * info->group_bytes;
    size_t runs = (size_t)info->group_elements / RUN_ELEMENTS;
    size_t run = (size_t)(first % info->group_elements) / RUN_ELEMENTS;
    size_t skip = (size_t)first % RUN_ELEMENTS * sizeof(float);
    for (size_t left = count * sizeof(float); left; skip = 0) {
        char spare[RUN_BYTES];
        size_t take = left < RUN_BYTES - skip ? left : RUN_BYTES - skip;
        decode(take == RUN_BYTES ? out : spare, group, run);
        if (take != RUN_BYTES)
            memcpy(out, spare + skip, take);
        out += take;
        left -= take;
        if (++run == runs) {
            run = 0;
            group += info->group_bytes;
        }
    }
}

static inline void dequantize(void *out, const void *buffer, tnw_dtype dtype, int64_t first,
                              size_t count) {
    switch (dtype) {
    case TNW_Q4_0:
        decode_runs(out, buffer, dtype, first, count, decode_q4_0);
        break;
    default:
        __builtin_trap(); /* a format without a decoder must not pass for data */
    }
}

#endif
