/* Activations that are rounded to int8, laid out to meet a window's codes. */
#ifndef TWI_KERNELS_MATMUL_CPU_SIMD_ROUNDED_H
#define TWI_KERNELS_MATMUL_CPU_SIMD_ROUNDED_H

#include "kernels/matmul/cpu/simd/byte_dots.h"
#include "kernels/matmul/cpu/simd/members.h"

/* VECTOR_RUNS runs of a row. Each run has four lanes. */
typedef struct rounded {
    vi codes[2];
    vf step;
    /* For each half, or the first for both: what a bias multiplies, or what a zero takes away. A
     * lane has that of its own codes, or for panels that of its whole run. */
    union {
        vf total;
        vi offset;
    } sums[2];
} rounded;

_Static_assert(sizeof(rounded) == VECTOR_RUNS * TWI_ROUNDED_RUN_BYTES, "the driver allots these");

VECTOR_INLINE byte_product product_for(twi_block_format f, bool vnni) {
    if (X86_BITS == 512 && vnni)
        return VNNI_CODES;
    return X86_BITS > 128 && twi_code_bits(f) < 8 ? SMALL_CODES : SIGNED_CODES;
}

/* What to take from the codes as they are unpacked. Unsigned ones leave that to `offset`. */
VECTOR_INLINE uint8_t zero_for(twi_block_format f, byte_product product) {
    return product == SIGNED_CODES ? f.zero : 0;
}

#endif
