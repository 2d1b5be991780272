/* Dot products of f32 rows with packed blocks. The rows share each decoded run. */
#include "cpu/simd/dequantize.h"
#include "cpu/simd/matmul_loops.h"

void TWI_SIMD(block_dots)(const twi_block_dots *d) {
    for (int64_t col = 0; col < d->cols; col++)
        for (int64_t k = 0; k < d->depth; k += TWI_RUN) {
            float weights[TWI_RUN];
            dequantize(weights, d->weights, d->dtype, d->first + d->starts[col] + k, TWI_RUN);
            for (int64_t r = 0; r < d->rows; r++)
                for (int e = 0; e < TWI_RUN; e++)
                    d->sums[r * d->sums_pitch + col] += weights[e] * d->x[r * d->depth + k + e];
        }
}
