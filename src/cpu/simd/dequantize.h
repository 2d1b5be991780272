/* Decodes block formats, in the layout of graph/blocks.h. */
#ifndef TWI_CPU_SIMD_DEQUANTIZE_H
#define TWI_CPU_SIMD_DEQUANTIZE_H

#include "cpu/simd/convert.h"
#include "graph/blocks.h"

enum { RUN_BYTES = TWI_RUN * sizeof(float) };

static inline float f16_at(const uint8_t *from) {
    return twi_f16_to_float((uint16_t)(from[0] | from[1] << 8));
}

static inline void half_scale(twi_block_format f, const uint8_t *group, size_t run, size_t half,
                              float *scale, float *bias) {
    const uint8_t *s = group + TWI_SCALES_AT(f.scaling) + run * TWI_SCALE_BYTES(f.scaling);
    const uint8_t *factors = f.scaling >= TWI_SCALING_BYTE ? group + run / 8 * 4 : s;
    *scale = f16_at(factors);
    *bias = f.zero ? 0 : f16_at(factors + 2);
    if (f.scaling == TWI_SCALING_HALVES) {
        *scale *= (float)(s[half] - f.scale_zero);
    } else if (f.scaling >= TWI_SCALING_BYTE) {
        *scale *= (float)(f.scaling == TWI_SCALING_BYTE ? s[0] : s[half] & 15);
        *bias *= -(float)(f.scaling == TWI_SCALING_BYTE ? s[1] : s[half] >> 4);
    }
}

static inline int plane_bits(const uint8_t *plane, size_t bits, size_t run, size_t e) {
    return bits ? plane[run * 4 * bits + e % (4 * bits)] >> (e / (4 * bits) * bits) &
                      ((1 << bits) - 1)
                : 0;
}

static inline void decode_run(char *out, twi_block_format f, const uint8_t *group, size_t run) {
    twi_group_layout at = twi_layout_of(f);
    for (size_t half = 0; half < 2; half++) {
        float scale, bias;
        half_scale(f, group, run, half, &scale, &bias);
        for (size_t e = half * 16; e < half * 16 + 16; e++) {
            int code = plane_bits(group + at.low, f.low_bits, run, e) |
                       plane_bits(group + at.high, f.high_bits, run, e) << f.low_bits;
            float value = f.zero ? scale * (float)(code - f.zero) : scale * (float)code + bias;
            memcpy(out + e * sizeof value, &value, sizeof value);
        }
    }
}

static inline void dequantize(void *to, const void *buffer, tnw_dtype dtype, int64_t first,
                              size_t count) {
    const twi_dtype_info *info = twi_dtype(dtype);
    const uint8_t *group =
        (const uint8_t *)buffer + first / info->group_elements * info->group_bytes;
    size_t run = (size_t)(first % info->group_elements) / TWI_RUN;
    size_t skip = (size_t)first % TWI_RUN * sizeof(float);
    char *out = to;
    for (size_t left = count * sizeof(float); left; skip = 0) {
        char spare[RUN_BYTES];
        size_t take = left < RUN_BYTES - skip ? left : RUN_BYTES - skip;
        decode_run(take == RUN_BYTES ? out : spare, *twi_block_format_of(dtype), group, run);
        if (take != RUN_BYTES)
            memcpy(out, spare + skip, take);
        out += take;
        left -= take;
        if (++run == TWI_GROUP_RUNS) {
            run = 0;
            group += info->group_bytes;
        }
    }
}

#endif
