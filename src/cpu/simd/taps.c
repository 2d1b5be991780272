/* Folds the windows of a patch, for a few rows of results at a time. */
#include "cpu/simd/loops.h"
#include "cpu/simd/math/bits.h"

enum { ROWS = 4 };

/* `stride` and `sums` are constants. Rows past the last repeat it. */
VECTOR_INLINE void fold_vectors(float *out, const twi_stencil *t, int64_t row, int64_t col,
                                int stride, bool sums) {
    const float *lines[ROWS];
    vf totals[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) {
        lines[r] = t->values + twi_min(row + r, t->rows - 1) * t->pitch + col * stride;
        totals[r] = splat_f(sums ? -0.0f : -__builtin_inff());
    }
    for (int64_t tap = 0; tap < t->count; tap++) {
        UNROLLED for (int r = 0; r < ROWS; r++) {
            const float *at = lines[r] + t->offsets[tap];
            vf x = stride == 1 ? load_f(at) : load_every_other((const uint32_t *)at);
            totals[r] = sums ? multiply_add(x, splat_f(t->weights[tap]), totals[r])
                             : maximum_f(totals[r], x);
        }
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        store_f(out + twi_min(row + r, t->rows - 1) * t->cols + col, totals[r]);
    }
}

/* A row's last vector spills into the rows below, so it goes first. */
VECTOR_INLINE void fold_rows(float *out, twi_stencil t, int stride, bool sums) {
    for (int64_t row = 0; row < t.rows; row += ROWS)
        for (int64_t col = (t.cols - 1) / LANES * LANES; col >= 0; col -= LANES)
            fold_vectors(out, &t, row, col, stride, sums);
}

void TWI_SIMD(fold_taps)(float *out, const twi_stencil *t) {
    if (t->weights)
        t->stride == 1 ? fold_rows(out, *t, 1, true) : fold_rows(out, *t, 2, true);
    else
        t->stride == 1 ? fold_rows(out, *t, 1, false) : fold_rows(out, *t, 2, false);
}
