/* Decodes block formats into registers, for dot products. See graph/blocks.h for the layout.
 *
 * A format gives two functions. One reads a group's scales; the other gives the weights of one run
 * of TWI_DOT_BLOCK elements in that group. */
#ifndef TWI_CPU_SIMD_MATMUL_DECODERS_H
#define TWI_CPU_SIMD_MATMUL_DECODERS_H

#include "cpu/simd/convert.h"
#include "cpu/simd/matmul_loops.h"

enum { GROUP_BLOCKS = 8, BLOCK_VECTORS = TWI_DOT_BLOCK / LANES };

typedef struct group_scales {
    float scale[TWI_LANE_PAD];
} group_scales;

typedef struct decoder {
    int group_bytes;
    void (*read_scales)(group_scales *scales, const uint8_t *group);
    void (*read_block)(vf *weights, const uint8_t *group, const group_scales *scales, int block);
} decoder;

/* ---- Q4_0 ---- */

static inline void q4_0_scales(group_scales *scales, const uint8_t *group) {
    UNROLLED for (int i = 0; i < GROUP_BLOCKS; i += LANES) {
        store_f(scales->scale + i, unpack_f16(load_lane_halves(group + 2 * i)));
    }
}

static inline void q4_0_block(vf *weights, const uint8_t *group, const group_scales *scales,
                              int block) {
    const uint8_t *bytes = group + 16 + 16 * block;
    vf scale = splat_f(scales->scale[block]);
#if X86_BITS == 512
    vi codes = (vi)load_lane_bytes(bytes);
    /* One register holds all sixteen weights, and a look-up ignores the other nibble. */
    vf table = (vf){-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7} * scale;
    weights[0] = _mm512_permutexvar_ps((__m512i)codes, table);
    weights[1] = _mm512_permutexvar_ps((__m512i)(codes >> 4), table);
#else
    UNROLLED for (int v = 0; v < BLOCK_VECTORS / 2; v++) {
        vi codes = (vi)load_lane_bytes(bytes + v * LANES);
        weights[v] = to_float((codes & 15) - 8) * scale;
        weights[v + BLOCK_VECTORS / 2] = to_float((codes >> 4) - 8) * scale;
    }
#endif
}

/* X(dtype, name, the bytes of a group of GROUP_BLOCKS * TWI_DOT_BLOCK elements) */
#define EACH_BLOCK_FORMAT(X) X(TNW_Q4_0, q4_0, 144)

#endif
