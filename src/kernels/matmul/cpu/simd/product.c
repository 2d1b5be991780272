/* Products of f32. */
#include "kernels/matmul/cpu/simd/panel.h"

/* Processors with AVX-512 have at least 1 MiB of L2 cache; most others have half of that. */
enum { BLOCK_COLS = LANES == 16 ? 256 : 224, BLOCK_DEPTH = LANES == 16 ? 512 : 320 };

__attribute__((noinline)) void TWI_SIMD(finish_stored)(const twi_product *p, int64_t row,
                                                       int64_t col, int rows, int vectors) {
    const int64_t c_pitch = p->c_pitch;
    for (int i = 0; i < p->finish->count; i++) {
        const twi_finish_op with = p->finish->ops[i];
        for (int v = 0; v < vectors; v++) {
            float *c = p->c + v * LANES;
            for (int r = 0; r < rows; r++, c += c_pitch) {
                vf sums[1][PANEL_VECTORS] = {{load_f(c)}};
                finish_sums(sums, &with, row + r, col + v * LANES, 1, 1);
                store_f(c, sums[0][0]);
            }
        }
    }
}

#define DEFINE_FLOAT_PANEL(rows, vectors) DEFINE_PANEL(rows, vectors, false)
EACH_SHAPE(DEFINE_FLOAT_PANEL)

/* A last panel of one whole vector would wait on its own sums, and take as long as one of two. */
static int64_t tail_cols(const twi_product *p) {
    int64_t cols = p->cols % LANES;
    bool pays = LANES > MOST_TAIL_COLS && cols <= MOST_TAIL_COLS &&
                p->cols % PANEL_COLS / LANES != 1 && p->depth >= 128;
    return pays && p->depth % LINE_VALUES == 0 ? cols : 0;
}

static void multiply(const twi_product *p) {
    static const panel_table panels = {EACH_SHAPE(LIST_PANEL)};
    int64_t row = 0;
    for (int64_t rows, tail = tail_cols(p); tail && p->rows - row >= 2 * LANES; row += rows) {
        rows = twi_min(TAIL_ROWS, (p->rows - row) / LANES * LANES);
        multiply_rows(p, panels, row, row + rows, p->cols - tail);
        TWI_SIMD(multiply_tail)(p, row, rows, p->cols - tail);
    }
    multiply_rows(p, panels, row, p->rows, p->cols);
}

enum { SMALL_ROWS = 4 };

/* Defines a function that works out `width` columns, for SMALL_ROWS rows at a time. Rows past the
 * last repeat it. */
#define DEFINE_STRIPE(width)                                                                       \
    static void stripe_##width(const twi_product *p, int64_t b_pitch, int64_t col) {               \
        typedef float part __attribute__((vector_size((width) * sizeof(float))));                  \
        for (int64_t first = 0; first < p->rows; first += SMALL_ROWS) {                            \
            part sums[SMALL_ROWS] = {{0}}, line;                                                   \
            int64_t row[SMALL_ROWS];                                                               \
            UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {                                        \
                row[r] = twi_min(first + r, p->rows - 1);                                          \
            }                                                                                      \
            for (int64_t k = 0; k < p->depth; k++) {                                               \
                memcpy(&line, p->b + k * b_pitch + col, sizeof line);                              \
                UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {                                    \
                    sums[r] += p->a[row[r] * p->a_pitch + k] * line;                               \
                }                                                                                  \
            }                                                                                      \
            UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {                                        \
                memcpy(p->c + row[r] * p->c_pitch + col, &sums[r], sizeof line);                   \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_STRIPE(4)
DEFINE_STRIPE(8)

/* The last stripe overlaps the one before. */
static void multiply_small(const twi_product *p, int64_t b_pitch) {
    int64_t width = LANES >= 8 && p->cols >= 8 ? 8 : 4;
    for (int64_t col = 0; col < p->cols; col += width)
        (width == 8 ? stripe_8 : stripe_4)(p, b_pitch, twi_min(col, p->cols - width));
}

const twi_simd_matmul TWI_SIMD(matmul) = {.lanes = LANES,
                                          .panel_cols = PANEL_COLS,
                                          .block_cols = BLOCK_COLS,
                                          .block_depth = BLOCK_DEPTH,
                                          .multiply = multiply,
                                          .multiply_small = multiply_small,
                                          .multiply_integers = TWI_SIMD(multiply_integers),
                                          .gather = TWI_SIMD(gather),
                                          .round_row = TWI_SIMD(round_row),
                                          .block_dots = TWI_SIMD(block_dots),
#if HAS_PAIRS
                                          .pair_rows = TWI_SIMD(pair_rows),
                                          .pair_panels = TWI_SIMD(pair_panels),
                                          .pair_codes = TWI_SIMD(pair_codes),
                                          .multiply_pairs = TWI_SIMD(multiply_pairs),
#endif
#if SPECIALISED
                                          .multiply_halves = TWI_SIMD(multiply_halves),
                                          .block_panels = TWI_SIMD(block_panels)
#endif
};
