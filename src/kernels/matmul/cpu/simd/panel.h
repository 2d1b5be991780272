/* The register micro-kernel of the product, and the loop over its panels. */
#ifndef TWI_KERNELS_MATMUL_CPU_SIMD_PANEL_H
#define TWI_KERNELS_MATMUL_CPU_SIMD_PANEL_H

#include "cpu/simd/math/activation.h"
#include "kernels/matmul/cpu/simd/byte_dots.h"
#include "kernels/matmul/cpu/simd/members.h"

/* A panel's sums take three quarters of the vector registers. */
#if LANES == 16 || defined(__aarch64__)
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif

enum { PANEL_COLS = PANEL_VECTORS * LANES, LINE_VALUES = 16 };

/* WebAssembly has no prefetch. There the panels of pairs, and the one in the last corner of a
 * product, share one epilogue. */
#ifdef __wasm__
enum { PREFETCHES = false, SHARES_FINISH = true };
#else
enum { PREFETCHES = true, SHARES_FINISH = false };
#endif

/* With `pairs`, the sums hold integers. */
VECTOR_INLINE void add_line(vf sums[][PANEL_VECTORS], const float *a, int64_t a_pitch,
                            const float *b, int rows, int vectors, bool pairs) {
    vf line[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) { line[v] = load_f(b + v * LANES); }
    UNROLLED for (int r = 0; r < rows; r++) {
        uint32_t word;
        memcpy(&word, a + r * a_pitch, sizeof word);
        vf factor = pairs ? (vf)splat_u(word) : splat_f(a[r * a_pitch]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v] = pairs ? (vf)((vu)sums[r][v] + (vu)dot_shorts((vs)factor, (vs)line[v]))
                               : multiply_add(factor, line[v], sums[r][v]);
        }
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

VECTOR_INLINE void add_lines(vf sums[][PANEL_VECTORS], const twi_product *p, int rows, int vectors,
                             bool pairs) {
    const float *a = p->a, *b = p->b, *end = a + p->depth;
    const int64_t a_pitch = p->a_pitch;
    int64_t left = p->depth;
    for (; PREFETCHES && left >= TWI_BURST_DEPTH && p->prefetch && p->prefetch->runs;
         left -= TWI_BURST_DEPTH) {
        prefetch_burst(p->prefetch);
        _Pragma("GCC unroll 2") for (int k = 0; k < TWI_BURST_DEPTH; k++, a++, b += PANEL_COLS) {
            add_line(sums, a, a_pitch, b, rows, vectors, pairs);
        }
    }
    _Pragma("GCC unroll 2") for (; a < end; a++, b += PANEL_COLS) {
        add_line(sums, a, a_pitch, b, rows, vectors, pairs);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (pairs && !p->integers)
                sums[r][v] = to_float((vi)sums[r][v]);
        }
    }
}

VECTOR_INLINE void store_panel(vf sums[][PANEL_VECTORS], const twi_product *p, int64_t row,
                               int64_t col, int rows, int vectors, bool pairs) {
    const bool integers = pairs && p->integers;
    const bool shared =
        SHARES_FINISH && (pairs || (rows < TWI_PANEL_ROWS && vectors < PANEL_VECTORS));
    float *c = p->c;
    const int64_t c_pitch = p->c_pitch;
    if (p->adds) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                vf old = load_f(c + r * c_pitch + v * LANES);
                sums[r][v] = integers ? (vf)((vu)sums[r][v] + (vu)old) : sums[r][v] + old;
            }
        }
    }
    for (int i = 0; !shared && p->finish && i < p->finish->count; i++)
        finish_sums(sums, &p->finish->ops[i], row, col, rows, vectors);
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            store_f(c + r * c_pitch + v * LANES, sums[r][v]);
        }
    }
    if (shared && p->finish)
        TWI_SIMD(finish_stored)(p, row, col, rows, vectors);
}

/* The last three are constants. The panel is at `row` and `col` of the finish's operands. */
VECTOR_INLINE void multiply_panel(const twi_product *p, int64_t row, int64_t col, int rows,
                                  int vectors, bool pairs) {
    vf sums[TWI_PANEL_ROWS][PANEL_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) { sums[r][v] = (vf){0}; }
    }
    prefetch_panel(p->c, p->c_pitch, rows, vectors);
    for (int i = 0; PREFETCHES && p->finish && i < p->finish->count; i++) {
        const twi_finish_op *with = &p->finish->ops[i];
        if (with->is_run && with->pitch)
            prefetch_panel(with->values + row * with->pitch + col, with->pitch, rows, vectors);
    }
    add_lines(sums, p, rows, vectors, pairs);
    store_panel(sums, p, row, col, rows, vectors, pairs);
}

#if PANEL_VECTORS == 4
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2)
#endif
#define EACH_SHAPE(X)                                                                              \
    EACH_WIDTH(X, 1)                                                                               \
    EACH_WIDTH(X, 2) EACH_WIDTH(X, 3) EACH_WIDTH(X, 4) EACH_WIDTH(X, 5) EACH_WIDTH(X, 6)

#define DEFINE_PANEL(rows, vectors, pairs)                                                         \
    static void panel_##rows##_##vectors(const twi_product *p, int64_t row, int64_t col) {         \
        multiply_panel(p, row, col, rows, vectors, pairs);                                         \
    }
#define LIST_PANEL(rows, vectors) [rows - 1][vectors - 1] = panel_##rows##_##vectors,

typedef void (*panel_fn)(const twi_product *, int64_t row, int64_t col);
typedef panel_fn panel_table[TWI_PANEL_ROWS][PANEL_VECTORS];

/* The last vector overhangs the output, so the sums go by way of a copy. */
static inline void multiply_ragged(const twi_product *p, int64_t row, int64_t col,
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

/* Asks for a part of the rows of A that come next, which as weights are often in no cache. They may
 * lie past its end, which does a prefetch no harm. */
static inline void prefetch_next_rows(const twi_product *p, int64_t from, int64_t to) {
    for (int64_t r = TWI_PANEL_ROWS; PREFETCHES && r < 2 * TWI_PANEL_ROWS; r++)
        for (int64_t k = from; k < twi_min(to, p->depth); k += LINE_VALUES)
            __builtin_prefetch(
                (const void *)((uintptr_t)p->a + (uintptr_t)(r * p->a_pitch + k) * sizeof(float)),
                0, 2);
}

/* A few rows of A stay in the L1 cache while B's panels pass, up to column `cols`. */
static inline void multiply_rows(const twi_product *whole, const panel_table panels, int64_t row,
                                 int64_t end, int64_t cols) {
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

#endif
