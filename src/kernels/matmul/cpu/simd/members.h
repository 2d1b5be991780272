/* The members of this copy's twi_simd_matmul. */
#ifndef TWI_KERNELS_MATMUL_CPU_SIMD_MEMBERS_H
#define TWI_KERNELS_MATMUL_CPU_SIMD_MEMBERS_H

#include "cpu/simd/blocks.h"
#include "kernels/matmul/cpu/cpu.h"

_Static_assert((int)TWI_MAX_DOT_DEPTH <= (int)WINDOW_VALUES,
               "a dot product's weights fit a window");

void TWI_SIMD(gather)(const twi_gathering *gathering);
void TWI_SIMD(round_row)(void *out, const float *x, int64_t depth, tnw_dtype weights,
                         bool for_panels);
void TWI_SIMD(block_stream)(const twi_block_dots *dots);
bool TWI_SIMD(multiply_halves)(const twi_product *whole, const uint16_t *b, int64_t pitch);
void TWI_SIMD(block_panels)(const twi_block_dots *dots);
void TWI_SIMD(block_dots)(const twi_block_dots *dots);

#endif
