/* Many rounded rows times block-quantised columns. A panel of columns is unpacked and transposed,
 * so that each lane has a column of its own and one scaling serves a whole run. */
#include "kernels/matmul/cpu/simd/rounded.h"

#if SPECIALISED
enum {
    ROWS = 4,
    VECTORS = 2,
    PANEL_COLS = VECTORS * LANES,
    PANEL_RUNS = 24, /* which fit the L1 cache */
    HALF_WORDS = HALF_RUN / 4
};

/* A column's words: its codes, scales and biases, each for the first halves and then the second. */
enum {
    CODE_WORDS = PANEL_RUNS * HALF_WORDS,
    SCALES_AT = 2 * CODE_WORDS,
    BIASES_AT = SCALES_AT + 2 * PANEL_RUNS,
    COLUMN_WORDS = BIASES_AT + 2 * PANEL_RUNS
};

_Static_assert(TWI_BLOCK_PANEL_COLS % PANEL_COLS == 0 && PANEL_RUNS % VECTOR_RUNS == 0,
               "panels start on whole vectors");

typedef struct panel {
    vf words[COLUMN_WORDS][VECTORS];
    size_t runs;
} panel;

typedef struct strip {
    const rounded *rows[ROWS];
    vf sums[ROWS][VECTORS];
} strip;

/* ---- Packing ---- */

static void stage_column(float *line, const twi_block_dots *d, int64_t first, size_t runs) {
    const twi_block_format f = *twi_block_format_of(d->dtype);
    uint64_t run = (uint64_t)first / TWI_RUN;
    size_t at = run % UNIT_RUNS;
    window w;
    TWI_SIMD(unpack)(&w, d->weights, d->dtype, run, runs, zero_for(f, product_for(f, d->vnni)));
    for (int half = 0; half < 2; half++) {
        const float *codes = (const float *)(w.codes[half] + at * HALF_RUN);
        for (int i = 0; i < CODE_WORDS; i += LANES)
            store_f(line + half * CODE_WORDS + i, load_f(codes + i));
        memcpy(line + SCALES_AT + half * PANEL_RUNS, w.scale[half] + at, PANEL_RUNS * sizeof *line);
        memcpy(line + BIASES_AT + half * PANEL_RUNS, w.bias[half] + at, PANEL_RUNS * sizeof *line);
    }
}

/* Columns past the last repeat it. */
static void pack(panel *p, const twi_block_dots *d, int64_t col, int64_t k) {
    float lines[LANES * COLUMN_WORDS];
    int64_t starts[LANES];
    for (int v = 0; v < VECTORS; v++) {
        for (int i = 0; i < LANES; i++) {
            int64_t first = d->first + d->starts[twi_min(col + v * LANES + i, d->cols - 1)] + k;
            starts[i] = i * COLUMN_WORDS;
            stage_column(lines + starts[i], d, first, p->runs);
        }
        twi_lines staged = {lines, starts, LANES, COLUMN_WORDS};
        TWI_SIMD(transpose_lines)((float *)&p->words[0][v], PANEL_COLS, &staged);
    }
}

/* ---- Multiplying ---- */

/* Keeps the compiler from putting off an addition, which would spill every product. */
VECTOR_INLINE vi settled(vi sum) {
#if X86_BITS
    __asm__ volatile("" : "+v"(sum));
#else
    __asm__ volatile("" : "+w"(sum));
#endif
    return sum;
}

/* Adds the products of `count` words of a run, from word `first`. */
VECTOR_INLINE void add_words(vi dots[ROWS][VECTORS], const panel *p, const strip *s, size_t run,
                             int first, int count, byte_product product) {
    vi sums[ROWS][VECTORS] = {{{0}}};
    UNROLLED for (int i = first; i < first + count; i++) {
        int half = i / HALF_WORDS, word = i % HALF_WORDS;
        const vf *codes = p->words[half * CODE_WORDS + run * HALF_WORDS + word];
        UNROLLED for (int r = 0; r < ROWS; r++) {
            const vi *row = &s->rows[r][run / VECTOR_RUNS].codes[half];
            vi x = splat_i(((const int32_t *)row)[run % VECTOR_RUNS * HALF_WORDS + word]);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                sums[r][v] = add_narrow_dot(product, sums[r][v], (vi)codes[v], x);
                sums[r][v] = settled(sums[r][v]);
            }
        }
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            dots[r][v] = settled(dots[r][v] + widen_dot(product, sums[r][v]));
        }
    }
}

/* Adds the part of a run that has one scale. */
VECTOR_INLINE void add_part(strip *s, const panel *p, size_t run, int half, twi_block_format f,
                            byte_product product) {
    const scale_form form = form_of(f);
    const int words = form.halves ? HALF_WORDS : 2 * HALF_WORDS;
    /* A word adds two products to 16 bits. */
    const int fitting = product == SMALL_CODES ? 128 >> twi_code_bits(f) : words;
    const int count = fitting < words ? fitting : words;
    vi dots[ROWS][VECTORS] = {{{0}}};
    UNROLLED for (int i = 0; i < words; i += count) {
        add_words(dots, p, s, run, half * HALF_WORDS + i, count, product);
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        const rounded *x = &s->rows[r][run / VECTOR_RUNS];
        size_t lane = run % VECTOR_RUNS * HALF_WORDS, at = half * PANEL_RUNS + run;
        int32_t offset = form.biased || product == SIGNED_CODES ? 0 : x->sums[half].offset[lane];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            vf sum = s->sums[r][v];
            sum += to_float(dots[r][v] + offset) * x->step[lane] * p->words[SCALES_AT + at][v];
            if (form.biased)
                sum += p->words[BIASES_AT + at][v] * x->sums[half].total[lane];
            s->sums[r][v] = sum;
        }
    }
}

VECTOR_INLINE void multiply(strip *s, const panel *p, twi_block_format f, byte_product product) {
    for (size_t run = 0; run < p->runs; run++) {
        add_part(s, p, run, 0, f, product);
        if (form_of(f).halves)
            add_part(s, p, run, 1, f, product);
    }
}

static void multiply_strip(strip *s, const panel *p, const twi_block_dots *d) {
#define MULTIPLY(which, name, number, elements, bytes, ...)                                        \
    if (d->dtype == (which)) {                                                                     \
        const twi_block_format f = {__VA_ARGS__};                                                  \
        if (product_for(f, d->vnni) == VNNI_CODES)                                                 \
            multiply(s, p, f, VNNI_CODES);                                                         \
        else                                                                                       \
            multiply(s, p, f, product_for(f, false));                                              \
    }
    TWI_BLOCK_FORMATS(MULTIPLY)
}

/* Rows past the last repeat it. */
static void add_strip(const panel *p, const twi_block_dots *d, int64_t row, int64_t col,
                      int64_t k) {
    strip s;
    for (int r = 0; r < ROWS; r++) {
        const char *x = (const char *)d->x + (size_t)twi_min(row + r, d->rows - 1) * d->x_pitch;
        s.rows[r] = (const rounded *)x + k / TWI_RUN / VECTOR_RUNS;
        s.sums[r][0] = s.sums[r][1] = ZEROS;
    }
    multiply_strip(&s, p, d);
    for (int64_t r = 0; r < twi_min(ROWS, d->rows - row); r++)
        put_values(d->sums + (row + r) * d->sums_pitch + col, (float *)s.sums[r], PANEL_COLS, true);
}

void TWI_SIMD(block_panels)(const twi_block_dots *d) {
    panel p;
    for (int64_t col = 0; col < d->cols; col += PANEL_COLS)
        for (int64_t k = 0; k < d->depth; k += PANEL_RUNS * TWI_RUN) {
            p.runs = (size_t)twi_min(PANEL_RUNS, (d->depth - k) / TWI_RUN);
            pack(&p, d, col, k);
            for (int64_t row = 0; row < d->rows; row += ROWS)
                add_strip(&p, d, row, col, k);
        }
}
#endif
