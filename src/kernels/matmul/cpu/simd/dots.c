/* Dot products of a few rows, of f32 or rounded to int8, with block-quantised columns. The rows
 * share each unpacked window. */
#include "kernels/matmul/cpu/simd/rounded.h"

enum { MOST_ROWS = 4, MOST_STREAMED_ROWS = 2 };

/* Neighbouring columns that lie in a window, from its run `at`. */
typedef struct pass {
    const window *w;
    size_t at, runs, cols;
    const char *x;
    size_t x_pitch;
    float *sums;
    int64_t sums_pitch;
    uintptr_t ahead; /* weights to prefetch, as the work goes on */
    size_t run_bytes;
} pass;

/* What a loop is specialised for. */
typedef struct shape {
    bool rounded;
    byte_product product;
    scale_form form;
    int rows;
} shape;

/* ---- Products ---- */

/* Each of VECTOR_RUNS values fills four lanes. */
VECTOR_INLINE vf spread_runs(const float *values) {
#if X86_BITS == 512
    return _mm512_permutexvar_ps((__m512i)(lane_numbers() / 4),
                                 _mm512_castps128_ps512(_mm_loadu_ps(values)));
#elif X86_BITS == 256
    double pair;
    memcpy(&pair, values, sizeof pair);
    return _mm256_permutevar_ps((vf)_mm256_set1_pd(pair), (__m256i)(lane_numbers() / 4));
#else
    return splat_f(*values);
#endif
}

/* Lanes outside `inside` belong to the next column, whose scales need not be finite. */
VECTOR_INLINE void add_rounded(vf *sums, shape s, const window *w, size_t run, const char *row,
                               size_t pitch, vi inside) {
    vi codes[2] = {load_i(w->codes[0] + run * HALF_RUN), load_i(w->codes[1] + run * HALF_RUN)};
    UNROLLED for (int half = 0; half <= s.form.halves; half++) {
        vf scale = (vf)((vi)spread_runs(w->scale[half] + run) & inside);
        vf bias = s.form.biased ? (vf)((vi)spread_runs(w->bias[half] + run) & inside) : ZEROS;
        UNROLLED for (int r = 0; r < s.rows; r++) {
            const rounded *x = (const rounded *)(row + r * pitch);
            vi dot = add_narrow_dot(s.product, (vi){0}, codes[half], x->codes[half]);
            if (!s.form.halves)
                dot = add_narrow_dot(s.product, dot, codes[1], x->codes[1]);
            dot = widen_dot(s.product, dot);
            if (!s.form.biased && s.product != SIGNED_CODES)
                dot += x->sums[half].offset;
            vf term = to_float(dot) * x->step * scale;
            sums[r] += s.form.biased ? term + bias * x->sums[half].total : term;
        }
    }
}

/* Scaling a sum costs less than scaling its weights, but could lose much to a bias. */
VECTOR_INLINE void add_floats(vf *sums, shape s, const window *w, size_t run, const char *row,
                              size_t pitch) {
    const int length = s.form.halves ? HALF_RUN : TWI_RUN;
    UNROLLED for (int first = 0; first < TWI_RUN; first += length) {
        vf parts[MOST_ROWS];
        UNROLLED for (int e = first; e < first + length; e += LANES) {
            vf weights = s.form.biased ? weights_at(w, s.form, e / HALF_RUN, run, e % HALF_RUN)
                                       : codes_at(w, e / HALF_RUN, run, e % HALF_RUN);
            UNROLLED for (int r = 0; r < s.rows; r++) {
                vf term = weights * load_f(row + r * pitch + e * sizeof(float));
                parts[r] = e == first ? term : parts[r] + term;
            }
        }
        UNROLLED for (int r = 0; r < s.rows; r++) {
            sums[r] += s.form.biased ? parts[r] : parts[r] * w->scale[first / HALF_RUN][run];
        }
    }
}

VECTOR_INLINE void run_pass(const pass *given, shape s) {
    pass p = *given;
    const size_t step = s.rounded ? VECTOR_RUNS : 1, rest = p.runs % step;
    for (size_t col = 0; col < p.cols; col++, p.at += p.runs) {
        vf sums[MOST_ROWS] = {{0}};
        const char *x = p.x;
        size_t run = p.at;
        for (; run < p.at + p.runs - rest; run += step, p.ahead += step * p.run_bytes) {
            UNROLLED for (size_t i = 0; i < step * TWI_RUN; i += CACHE_LINE) {
                __builtin_prefetch((const void *)(p.ahead + i));
            }
            if (s.rounded)
                add_rounded(sums, s, p.w, run, x, p.x_pitch, splat_i(-1));
            else
                add_floats(sums, s, p.w, run, x, p.x_pitch);
            x += s.rounded ? sizeof(rounded) : TWI_RUN * sizeof(float);
        }
        if (rest)
            add_rounded(sums, s, p.w, run, x, p.x_pitch, lane_numbers() < 4 * (int)rest);
        UNROLLED for (int r = 0; r < s.rows; r++) {
            p.sums[r * p.sums_pitch + (int64_t)col] += total_of(sums[r]);
        }
    }
}

/* ---- Choosing a loop ---- */

/* Takes some of the rows, and gives their number. */
VECTOR_INLINE int run_rows(const pass *p, shape s) {
    if (SPECIALISED && s.rows >= MOST_ROWS)
        return run_pass(p, (shape){s.rounded, s.product, s.form, MOST_ROWS}), MOST_ROWS;
    if (SPECIALISED && s.rows >= 2)
        return run_pass(p, (shape){s.rounded, s.product, s.form, 2}), 2;
    return run_pass(p, (shape){s.rounded, s.product, s.form, 1}), 1;
}

VECTOR_INLINE int run_form(const pass *p, bool rounds, byte_product product, scale_form form,
                           int rows) {
    if (form.halves)
        return form.biased ? run_rows(p, (shape){rounds, product, {true, true}, rows})
                           : run_rows(p, (shape){rounds, product, {true, false}, rows});
    return form.biased ? run_rows(p, (shape){rounds, product, {false, true}, rows})
                       : run_rows(p, (shape){rounds, product, {false, false}, rows});
}

static int run_shape(const pass *p, twi_block_format f, const twi_block_dots *d, int rows) {
    byte_product product = product_for(f, d->vnni);
    if (!d->rounded)
        return run_form(p, false, SIGNED_CODES, form_of(f), rows);
    if (X86_BITS == 512 && product == VNNI_CODES)
        return run_form(p, true, VNNI_CODES, form_of(f), rows);
    if (X86_BITS > 128 && product == SMALL_CODES)
        return run_form(p, true, SMALL_CODES, form_of(f), rows);
    /* That leaves x86 only Q8_0 and IQ4, with one scale to a run and no bias. */
    return run_form(p, true, SIGNED_CODES, X86_BITS > 128 ? (scale_form){0} : form_of(f), rows);
}

void TWI_SIMD(block_dots)(const twi_block_dots *d) {
#if SPECIALISED
    if (d->rounded && d->rows <= MOST_STREAMED_ROWS && d->depth >= LANES * TWI_RUN) {
        TWI_SIMD(block_stream)(d);
        return;
    }
#endif
    const twi_block_format f = *twi_block_format_of(d->dtype);
    const uint8_t zero = d->rounded ? zero_for(f, product_for(f, d->vnni)) : f.zero;
    const size_t group_bytes = (size_t)twi_layout_of(f).end;
    window w;
    pass p = {&w, .runs = (size_t)d->depth / TWI_RUN, .x_pitch = d->x_pitch,
              .sums_pitch = d->sums_pitch, .run_bytes = group_bytes / TWI_GROUP_RUNS};
    for (int64_t col = 0, end; col < d->cols; col = end) {
        uint64_t first = (uint64_t)(d->first + d->starts[col]) / TWI_RUN;
        size_t count = p.runs;
        p.at = first % UNIT_RUNS;
        for (end = col + 1; end < d->cols && d->starts[end] == d->starts[end - 1] + d->depth &&
                            p.at + count + p.runs <= WINDOW_RUNS;
             end++)
            count += p.runs;
        p.cols = (size_t)(end - col);
        TWI_SIMD(unpack)(&w, d->weights, d->dtype, first, count, zero);
        bool jumps = end < d->cols && d->starts[end] != d->starts[end - 1] + d->depth;
        uint64_t next = jumps ? (uint64_t)(d->first + d->starts[end]) / TWI_RUN
                              : first + count + PREFETCHED_RUNS;
        p.ahead = (uintptr_t)d->weights + (uintptr_t)(next * group_bytes / TWI_GROUP_RUNS);
        for (int row = 0; row < d->rows;) {
            p.x = (const char *)d->x + (size_t)row * d->x_pitch;
            p.sums = d->sums + row * d->sums_pitch + col;
            row += run_shape(&p, f, d, (int)d->rows - row);
        }
    }
}
