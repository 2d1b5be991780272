/* Threefry-2x32-20, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). */
#ifndef TWI_CPU_SIMD_MATH_THREEFRY_H
#define TWI_CPU_SIMD_MATH_THREEFRY_H

#include "cpu/simd/vector.h"

VECTOR_INLINE void threefry_round(vu x[2], unsigned turn) {
    x[0] += x[1];
    x[1] = (x[1] << turn | x[1] >> (32 - turn)) ^ x[0];
}

/* Four rounds, and the key injection after them. Groups count from 1. */
VECTOR_INLINE void threefry_group(vu x[2], const vu key[3], unsigned group) {
    bool odd = group % 2;
    threefry_round(x, odd ? 13 : 17);
    threefry_round(x, odd ? 15 : 29);
    threefry_round(x, odd ? 26 : 16);
    threefry_round(x, odd ? 6 : 24);
    x[0] += key[group % 3];
    x[1] += key[(group + 1) % 3] + group;
}

static inline void threefry(uint32_t *out, const uint32_t *const in[4], int word, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        vu key[3] = {load_u(in[0] + i), load_u(in[1] + i)};
        key[2] = key[0] ^ key[1] ^ 0x1bd11bdau;
        vu x[2] = {load_u(in[2] + i) + key[0], load_u(in[3] + i) + key[1]};
        threefry_group(x, key, 1);
        threefry_group(x, key, 2);
        threefry_group(x, key, 3);
        threefry_group(x, key, 4);
        threefry_group(x, key, 5);
        store_u(out + i, word ? x[1] : x[0]);
    }
}

#endif
