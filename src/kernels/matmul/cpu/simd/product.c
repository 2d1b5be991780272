/* The register micro-kernels of the product. */
#include "base/error.h"
#include "cpu/simd/math/activation.h"
#include "kernels/matmul/cpu/simd/members.h"

/* A panel's sums take three quarters of the vector registers. */
#if LANES == 16 || defined(__aarch64__)
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif

enum {
    PANEL_COLS = PANEL_VECTORS * LANES,
    LINE_VALUES = 16,
    /* Processors with AVX-512 have at least 1 MiB of L2 cache; most others have half of that. */
    BLOCK_COLS = LANES == 16 ? 256 : 224,
    BLOCK_DEPTH = LANES == 16 ? 512 : 320
};

VECTOR_INLINE void add_line(vf sums[][PANEL_VECTORS], const float *a, int64_t a_pitch,
                            const float *b, int rows, int vectors) {
    vf line[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) { line[v] = load_f(b + v * LANES); }
    UNROLLED for (int r = 0; r < rows; r++) {
        vf factor = splat_f(a[r * a_pitch]);
        UNROLLED for (int v = 0; v < vectors; v++) { sums[r][v] += factor * line[v]; }
    }
}

/* A prefetch of any address is harmless. */
VECTOR_INLINE void prefetch_burst(twi_prefetch *f) {
    for (int64_t line = 0; line < f->burst && f->runs; line++) {
        __builtin_prefetch((const void *)(f->start + (uintptr_t)f->done), 0, 2);
        f->done += TWI_CACHE_LINE;
        if (f->done >= f->bytes) {
            f->start += (uintptr_t)f->pitch;
            f->done = 0;
            f->runs--;
        }
    }
}

VECTOR_INLINE void prefetch_panel(const float *values, int64_t pitch, int rows, int vectors) {
    UNROLLED for (int r = 0; r < rows; r++, values += pitch) {
        UNROLLED for (int j = 0; j < vectors * LANES; j += LINE_VALUES) {
            __builtin_prefetch(values + j);
        }
    }
}

typedef vf (*binary_fn)(vf sum, vf operand);

VECTOR_INLINE vf plus(vf sum, vf operand) { return sum + operand; }
VECTOR_INLINE vf times(vf sum, vf operand) { return sum * operand; }

VECTOR_INLINE void apply(vf sums[][PANEL_VECTORS], binary_fn op, const twi_finish_op *with,
                         int64_t row, int64_t col, int rows, int vectors) {
    const float *values = with->values + row * with->pitch;
    if (with->is_run) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[r][v] = op(sums[r][v], load_f(values + r * with->pitch + col + v * LANES));
            }
        }
        return;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        float operand;
        memcpy(&operand, values + r * with->pitch, sizeof operand);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v] = op(sums[r][v], splat_f(operand));
        }
    }
}

VECTOR_INLINE void finish_sums(vf sums[][PANEL_VECTORS], const twi_finish_op *with, int64_t row,
                               int64_t col, int rows, int vectors) {
    if (with->op == TWI_OP_ADD) {
        apply(sums, plus, with, row, col, rows, vectors);
    } else if (with->op == TWI_OP_RELU) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) { sums[r][v] = relu_f(sums[r][v]); }
        }
    } else if (with->op == TWI_OP_MUL) {
        apply(sums, times, with, row, col, rows, vectors);
    } else if (with->op == TWI_OP_MINIMUM) {
        apply(sums, minimum_f, with, row, col, rows, vectors);
    } else {
        apply(sums, maximum_f, with, row, col, rows, vectors);
    }
}

/* `rows` and `vectors` are constants. The panel is at `row` and `col` of the finish's operands. */
VECTOR_INLINE void multiply_panel(const twi_product *p, int64_t row, int64_t col, int rows,
                                  int vectors) {
    const float *a = p->a, *b = p->b, *end = a + p->depth;
    const int64_t a_pitch = p->a_pitch;
    vf sums[TWI_PANEL_ROWS][PANEL_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) { sums[r][v] = (vf){0}; }
    }
    prefetch_panel(p->c, p->c_pitch, rows, vectors);
    for (int i = 0; p->finish && i < p->finish->count; i++) {
        const twi_finish_op *with = &p->finish->ops[i];
        if (with->is_run && with->pitch)
            prefetch_panel(with->values + row * with->pitch + col, with->pitch, rows, vectors);
    }
    int64_t left = p->depth;
    for (; left >= TWI_BURST_DEPTH && p->prefetch && p->prefetch->runs; left -= TWI_BURST_DEPTH) {
        prefetch_burst(p->prefetch);
        _Pragma("GCC unroll 2") for (int k = 0; k < TWI_BURST_DEPTH; k++, a++, b += PANEL_COLS) {
            add_line(sums, a, a_pitch, b, rows, vectors);
        }
    }
    _Pragma("GCC unroll 2") for (; a < end; a++, b += PANEL_COLS) {
        add_line(sums, a, a_pitch, b, rows, vectors);
    }
    float *c = p->c;
    const int64_t c_pitch = p->c_pitch;
    if (p->adds) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[r][v] += load_f(c + r * c_pitch + v * LANES);
            }
        }
    }
    for (int i = 0; p->finish && i < p->finish->count; i++)
        finish_sums(sums, &p->finish->ops[i], row, col, rows, vectors);
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            store_f(c + r * c_pitch + v * LANES, sums[r][v]);
        }
    }
}

#if PANEL_VECTORS == 4
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2)
#endif
#define EACH_SHAPE(X)                                                                              \
    EACH_WIDTH(X, 1)                                                                               \
    EACH_WIDTH(X, 2) EACH_WIDTH(X, 3) EACH_WIDTH(X, 4) EACH_WIDTH(X, 5) EACH_WIDTH(X, 6)

#define DEFINE_PANEL(rows, vectors)                                                                \
    static void panel_##rows##_##vectors(const twi_product *p, int64_t row, int64_t col) {         \
        multiply_panel(p, row, col, rows, vectors);                                                \
    }
#define LIST_PANEL(rows, vectors) [rows - 1][vectors - 1] = panel_##rows##_##vectors,

EACH_SHAPE(DEFINE_PANEL)

typedef void (*panel_fn)(const twi_product *, int64_t row, int64_t col);
static const panel_fn panels[TWI_PANEL_ROWS][PANEL_VECTORS] = {EACH_SHAPE(LIST_PANEL)};

/* The last vector overhangs the output, so the sums go by way of a copy. */
static void multiply_ragged(const twi_product *p, int64_t row, int64_t col,
                            panel_fn multiply_whole) {
    _Alignas(vf) float sums[TWI_PANEL_ROWS * PANEL_COLS];
    twi_product whole = *p;
    whole.c = sums;
    whole.c_pitch = PANEL_COLS;
    for (int64_t r = 0; r < p->rows && p->adds; r++) {
        store_f(sums + r * PANEL_COLS + p->cols / LANES * LANES, (vf){0});
        put_values(sums + r * PANEL_COLS, p->c + r * p->c_pitch, p->cols, false);
    }
    multiply_whole(&whole, row, col);
    for (int64_t r = 0; r < p->rows; r++)
        put_values(p->c + r * p->c_pitch, sums + r * PANEL_COLS, p->cols, false);
}

#if LANES >= 8
/* ---- The tail: a few columns behind the last whole vector ----
 *
 * A vector for them would be mostly unused, so the lanes take rows instead. Each sum still adds its
 * terms in the same order, so equal columns give equal results. */

enum { MOST_TAIL_COLS = 4, TAIL_ROWS = 48 };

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
                sums[c] += x[k] * splat_f(b[k * PANEL_COLS + c]);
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

/* For whole vectors of rows from `row` on, TAIL_ROWS at most. */
static void multiply_tail(const twi_product *p, int64_t row, int64_t rows, int64_t col) {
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

/* A last panel of one whole vector would wait on its own sums, and take as long as one of two. */
static int64_t tail_cols(const twi_product *p) {
    int64_t cols = p->cols % LANES;
    bool pays = cols <= MOST_TAIL_COLS && p->cols % PANEL_COLS / LANES != 1 && p->depth >= 128;
    return pays && p->depth % LINE_VALUES == 0 ? cols : 0;
}
#endif

/* Asks for a part of the rows of A that come next, which as weights are often in no cache. They may
 * lie past its end, which does a prefetch no harm. */
static void prefetch_next_rows(const twi_product *p, int64_t from, int64_t to) {
    for (int64_t r = TWI_PANEL_ROWS; r < 2 * TWI_PANEL_ROWS; r++)
        for (int64_t k = from; k < twi_min(to, p->depth); k += LINE_VALUES)
            __builtin_prefetch(
                (const void *)((uintptr_t)p->a + (uintptr_t)(r * p->a_pitch + k) * sizeof(float)),
                0, 2);
}

/* A few rows of A stay in the L1 cache while B's panels pass, up to column `cols`. */
static void multiply_rows(const twi_product *whole, int64_t row, int64_t end, int64_t cols) {
    twi_product p = *whole;
    int64_t share = twi_round_up(twi_ceil_div(p.depth, twi_ceil_div(twi_max(cols, 1), PANEL_COLS)),
                                 LINE_VALUES);
    for (; row < end; row += p.rows) {
        p.rows = twi_min(TWI_PANEL_ROWS, end - row);
        p.a = whole->a + row * p.a_pitch;
        for (int64_t col = 0; col < cols; col += PANEL_COLS) {
            p.cols = twi_min(PANEL_COLS, cols - col);
            p.b = whole->b + col * p.depth;
            p.c = whole->c + row * p.c_pitch + col;
            prefetch_next_rows(&p, col / PANEL_COLS * share, (col / PANEL_COLS + 1) * share);
            int64_t vectors = (p.cols - 1) / LANES + 1;
            panel_fn panel = panels[p.rows - 1][vectors - 1];
            if (p.cols != vectors * LANES)
                multiply_ragged(&p, row, col, panel);
            else
                panel(&p, row, col);
        }
    }
}

static void multiply(const twi_product *p) {
    int64_t row = 0;
#if LANES >= 8
    for (int64_t rows, tail = tail_cols(p); tail && p->rows - row >= 2 * LANES; row += rows) {
        rows = twi_min(TAIL_ROWS, (p->rows - row) / LANES * LANES);
        multiply_rows(p, row, row + rows, p->cols - tail);
        multiply_tail(p, row, rows, p->cols - tail);
    }
#endif
    multiply_rows(p, row, p->rows, p->cols);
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

/* One panel's columns of SMALL_ROWS rows, with sums that wrap. Rows past the last repeat it. */
static void integer_panel(const twi_product *p, int64_t first, int64_t col) {
    const float *b = p->b + col * p->depth;
    vu sums[SMALL_ROWS][PANEL_VECTORS] = {{{0}}};
    for (int64_t k = 0; k < p->depth; k++, b += PANEL_COLS) {
        UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {
            uint32_t factor;
            memcpy(&factor, p->a + twi_min(first + r, p->rows - 1) * p->a_pitch + k, sizeof factor);
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
                sums[r][v] += factor * load_u(b + v * LANES);
            }
        }
    }
    size_t bytes = (size_t)twi_min(PANEL_COLS, p->cols - col) * sizeof(uint32_t);
    UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {
        if (first + r >= p->rows)
            break;
        float *c = p->c + (first + r) * p->c_pitch + col;
        vu line[PANEL_VECTORS] = {{0}};
        memcpy(line, c, p->adds ? bytes : 0);
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) { line[v] += sums[r][v]; }
        memcpy(c, line, bytes);
    }
}

static void multiply_integers(const twi_product *p) {
    for (int64_t first = 0; first < p->rows; first += SMALL_ROWS)
        for (int64_t col = 0; col < p->cols; col += PANEL_COLS)
            integer_panel(p, first, col);
}

const twi_simd_matmul TWI_SIMD(matmul) = {.lanes = LANES,
                                          .panel_cols = PANEL_COLS,
                                          .block_cols = BLOCK_COLS,
                                          .block_depth = BLOCK_DEPTH,
                                          .multiply = multiply,
                                          .multiply_small = multiply_small,
                                          .multiply_integers = multiply_integers,
                                          .gather = TWI_SIMD(gather),
                                          .round_row = TWI_SIMD(round_row),
                                          .block_dots = TWI_SIMD(block_dots),
#if SPECIALISED
                                          .multiply_halves = TWI_SIMD(multiply_halves),
                                          .block_panels = TWI_SIMD(block_panels)
#endif
};
