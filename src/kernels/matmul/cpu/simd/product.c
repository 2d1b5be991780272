/* The register micro-kernels of the product. */
#include "base/error.h"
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
    /* Processors with AVX-512 have at least 1 MiB of L2 cache; others may have a quarter of it. */
    BLOCK_COLS = LANES == 16 ? 256 : 192,
    BLOCK_DEPTH = LANES == 16 ? 512 : 256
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

/* `rows` and `vectors` are constants. */
VECTOR_INLINE void multiply_panel(const twi_product *p, int rows, int vectors) {
    const float *a = p->a, *b = p->b;
    float *c = p->c;
    const int64_t a_pitch = p->a_pitch, c_pitch = p->c_pitch;
    vf sums[TWI_PANEL_ROWS][PANEL_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v] = (vf){0};
            if (v * LANES % LINE_VALUES == 0)
                __builtin_prefetch(c + r * c_pitch + v * LANES, 1);
        }
    }
    const float *end = a + p->depth;
    _Pragma("GCC unroll 2") for (; a < end; a++, b += PANEL_COLS) {
        add_line(sums, a, a_pitch, b, rows, vectors);
    }
    const bool adds = p->adds;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            float *to = c + r * c_pitch + v * LANES;
            store_f(to, adds ? sums[r][v] + load_f(to) : sums[r][v]);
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
    static void panel_##rows##_##vectors(const twi_product *p) { multiply_panel(p, rows, vectors); }
#define LIST_PANEL(rows, vectors) [rows - 1][vectors - 1] = panel_##rows##_##vectors,

EACH_SHAPE(DEFINE_PANEL)

typedef void (*panel_fn)(const twi_product *);
static const panel_fn panels[TWI_PANEL_ROWS][PANEL_VECTORS] = {EACH_SHAPE(LIST_PANEL)};

/* The last vector overhangs the output, so the sums go by way of a copy. */
static void multiply_ragged(const twi_product *p, panel_fn multiply_whole) {
    _Alignas(vf) float sums[TWI_PANEL_ROWS * PANEL_COLS];
    twi_product whole = *p;
    whole.c = sums;
    whole.c_pitch = PANEL_COLS;
    whole.adds = false;
    multiply_whole(&whole);
    for (int64_t r = 0; r < p->rows; r++)
        put_values(p->c + r * p->c_pitch, sums + r * PANEL_COLS, p->cols, p->adds);
}

/* Asks for a part of the rows of A that come next, which as weights are often in no cache. They may
 * lie past its end, which does a prefetch no harm. */
static void prefetch_next_rows(const twi_product *p, int64_t from, int64_t to) {
    for (int64_t r = TWI_PANEL_ROWS; r < 2 * TWI_PANEL_ROWS; r++)
        for (int64_t k = from; k < twi_min(to, p->depth); k += LINE_VALUES)
            __builtin_prefetch(
                (const void *)((uintptr_t)p->a + (uintptr_t)(r * p->a_pitch + k) * sizeof(float)),
                0, 2);
}

/* A few rows of A stay in the L1 cache while all of B's panels pass. */
static void multiply(const twi_product *whole) {
    twi_product p = *whole;
    int64_t share =
        twi_round_up(twi_ceil_div(p.depth, twi_ceil_div(p.cols, PANEL_COLS)), LINE_VALUES);
    for (int64_t row = 0; row < whole->rows; row += p.rows) {
        p.rows = twi_min(TWI_PANEL_ROWS, whole->rows - row);
        p.a = whole->a + row * p.a_pitch;
        for (int64_t col = 0; col < whole->cols; col += PANEL_COLS) {
            p.cols = twi_min(PANEL_COLS, whole->cols - col);
            p.b = whole->b + col * p.depth;
            p.c = whole->c + row * p.c_pitch + col;
            prefetch_next_rows(&p, col / PANEL_COLS * share, (col / PANEL_COLS + 1) * share);
            int64_t vectors = (p.cols - 1) / LANES + 1;
            panel_fn panel = panels[p.rows - 1][vectors - 1];
            if (p.cols != vectors * LANES)
                multiply_ragged(&p, panel);
            else
                panel(&p);
        }
    }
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

/* Positions fit 32 bits, in which one below 0 wraps to above the size. */
static void mask_lines(float *lines, int64_t pitch, const twi_mask *m) {
    const int64_t *down = m->down, count = m->count;
    const vu size = splat_u((uint32_t)m->size), fill = splat_u(m->fill);
    for (int64_t j = 0; j < m->length; j += LANES) {
        vu across;
        for (int lane = 0; lane < LANES; lane++)
            across[lane] = (uint32_t)(m->start + m->across[twi_min(j + lane, m->length - 1)]);
        float *at = lines + j;
        for (int64_t i = 0; i < count; i++, at += pitch) {
            vu inside = (vu)(across + (uint32_t)down[i] < size);
            store_u(at, (load_u(at) & inside) | (fill & ~inside));
        }
    }
}

const twi_simd_matmul TWI_SIMD(matmul) = {.lanes = LANES,
                                          .panel_cols = PANEL_COLS,
                                          .block_cols = BLOCK_COLS,
                                          .block_depth = BLOCK_DEPTH,
                                          .multiply = multiply,
                                          .multiply_small = multiply_small,
                                          .multiply_integers = multiply_integers,
                                          .mask = mask_lines,
                                          .round_row = TWI_SIMD(round_row),
                                          .block_dots = TWI_SIMD(block_dots),
#if SPECIALISED
                                          .multiply_halves = TWI_SIMD(multiply_halves),
                                          .block_panels = TWI_SIMD(block_panels)
#endif
};
