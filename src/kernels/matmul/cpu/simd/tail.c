/* The tail of a product: a few columns behind the last whole vector. A vector for them would be
 * mostly unused, so the lanes take rows instead. Each sum still adds its terms in the same order,
 * so equal columns give equal results. */
#include "kernels/matmul/cpu/simd/panel.h"

/* Lane r of x[k] gets a[r * pitch + k]. */
VECTOR_INLINE void load_four_columns(vf x[4], const float *a, int64_t pitch) {
    UNROLLED for (int r = 0; r < 4; r++) { x[r] = load_fours(a + r * pitch, 4 * pitch); }
    zip_four(x);
    zip_four(x);
}

/* Adds LINE_VALUES steps for LANES rows. `cols` is a constant. */
VECTOR_INLINE void add_to_tail(vf *totals, const float *a, int64_t pitch, const float *b,
                               int cols) {
    vf sums[MOST_TAIL_COLS], x[4];
    UNROLLED for (int c = 0; c < cols; c++) { sums[c] = totals[c]; }
    for (int first = 0; first < LINE_VALUES; first += 4, b += 4 * PANEL_COLS) {
        load_four_columns(x, a + first, pitch);
        UNROLLED for (int k = 0; k < 4; k++) {
            UNROLLED for (int c = 0; c < cols; c++) {
                sums[c] = multiply_add(x[k], splat_f(b[k * PANEL_COLS + c]), sums[c]);
            }
        }
    }
    UNROLLED for (int c = 0; c < cols; c++) { totals[c] = sums[c]; }
}

static void store_tail_row(const twi_product *p, vf sum, int64_t row, int64_t col) {
    float *c = p->c + row * p->c_pitch + col, values[LANES] = {0};
    vf sums[1][PANEL_VECTORS] = {{sum}};
    for (int i = 0; p->finish && i < p->finish->count; i++)
        finish_sums(sums, &p->finish->ops[i], row, col, 1, 1);
    store_f(values, sums[0][0]);
    put_values(c, values, p->cols - col, false);
}

void TWI_SIMD(multiply_tail)(const twi_product *p, int64_t row, int64_t rows, int64_t col) {
    vf totals[TAIL_ROWS / LANES][MOST_TAIL_COLS] = {{{0}}};
    const float *b = p->b + col / PANEL_COLS * PANEL_COLS * p->depth + col % PANEL_COLS;
    int64_t cols = p->cols - col;
    for (int64_t k = 0; k < p->depth; k += LINE_VALUES)
        for (int64_t r = 0; r < rows; r += LANES) {
            const float *a = p->a + (row + r) * p->a_pitch + k;
            if (cols == 1)
                add_to_tail(totals[r / LANES], a, p->a_pitch, b + k * PANEL_COLS, 1);
            else
                add_to_tail(totals[r / LANES], a, p->a_pitch, b + k * PANEL_COLS, MOST_TAIL_COLS);
        }
    for (int64_t r = 0; r < rows; r++) {
        const float *c = p->c + (row + r) * p->c_pitch + col;
        float sum[MOST_TAIL_COLS] = {0};
        UNROLLED for (int j = 0; j < MOST_TAIL_COLS; j++) {
            if (j < cols)
                sum[j] = p->adds ? totals[r / LANES][j][r % LANES] + c[j]
                                 : totals[r / LANES][j][r % LANES];
        }
        store_tail_row(p, (vf){sum[0], sum[1], sum[2], sum[3]}, row + r, col);
    }
}
