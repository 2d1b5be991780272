/* The members of this copy's twi_simd_matmul. */
#ifndef TWI_KERNELS_MATMUL_CPU_SIMD_MEMBERS_H
#define TWI_KERNELS_MATMUL_CPU_SIMD_MEMBERS_H

#include "cpu/simd/blocks.h"
#include "kernels/matmul/cpu/cpu.h"

_Static_assert((int)TWI_MAX_DOT_DEPTH <= (int)WINDOW_VALUES,
               "a dot product's weights fit a window");

/* Elsewhere two products of 16 bits take longer than two of 32. */
#if X86_BITS || defined(__wasm_simd128__)
#define HAS_PAIRS 1
#else
#define HAS_PAIRS 0
#endif

/* The columns from `col` on, of whole vectors of rows. The depth is whole cache lines. */
enum { MOST_TAIL_COLS = 4, TAIL_ROWS = 48 };
void TWI_SIMD(multiply_tail)(const twi_product *p, int64_t row, int64_t rows, int64_t col);

/* Runs the finish on a panel that is in `p->c`. */
void TWI_SIMD(finish_stored)(const twi_product *p, int64_t row, int64_t col, int rows, int vectors);

void TWI_SIMD(multiply_integers)(const twi_product *p);
int64_t TWI_SIMD(pair_rows)(float *out, int64_t pitch, const twi_product *p);
int64_t TWI_SIMD(pair_panels)(float *out, const twi_product *p);
int64_t TWI_SIMD(pair_codes)(float *out, const twi_codes *codes);
void TWI_SIMD(multiply_pairs)(const twi_product *p);
void TWI_SIMD(gather)(const twi_gathering *gathering);
void TWI_SIMD(round_row)(void *out, const float *x, int64_t depth, tnw_dtype weights,
                         bool for_panels);
void TWI_SIMD(block_stream)(const twi_block_dots *dots);
bool TWI_SIMD(multiply_halves)(const twi_product *whole, const uint16_t *b, int64_t pitch);
void TWI_SIMD(block_panels)(const twi_block_dots *dots);
void TWI_SIMD(block_dots)(const twi_block_dots *dots);

#endif
