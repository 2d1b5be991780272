/* One rounded row times block-quantised columns, straight from the blocks. Each step gives the
 * products of LANES runs, one to a lane. Steps follow the groups, not the columns: the row repeats,
 * and a step's lanes may be shared between two columns. */
#include "cpu/simd/decoder.h"
#include "kernels/matmul/cpu/simd/rounded.h"

#if SPECIALISED
enum { RING_RUNS = TWI_MAX_DOT_DEPTH / TWI_RUN + LANES, RUN_LANES = LANES / VECTOR_RUNS };

/* A row, followed by its first LANES runs again. The members are those of `rounded`, by run. */
typedef struct ring {
    _Alignas(vi) int8_t codes[2][RING_RUNS * HALF_RUN];
    float step[RING_RUNS], total[2][RING_RUNS];
    int32_t offset[2][RING_RUNS];
} ring;

static void fill_ring(ring *to, const rounded *row, size_t runs, scale_form form) {
    for (size_t at = 0; at < runs + LANES; at++) {
        size_t run = at < runs ? at : at - runs, lane = run % VECTOR_RUNS * RUN_LANES;
        const rounded *x = row + run / VECTOR_RUNS;
        to->step[at] = x->step[lane];
        UNROLLED for (int half = 0; half < 2; half++) {
            memcpy(to->codes[half] + at * HALF_RUN, (const int32_t *)&x->codes[half] + lane,
                   HALF_RUN);
            const float *t = (const float *)&x->sums[half].total + lane;
            const int32_t *o = (const int32_t *)&x->sums[half].offset + lane;
            if (form.biased)
                to->total[half][at] = t[0] + t[1] + t[2] + t[3];
            else
                to->offset[half][at] = o[0] + o[1] + o[2] + o[3];
        }
    }
}

#define PAIRS_LOW(i) ((i) / 4 * 4 + (i) % 2 + (i) % 4 / 2 * LANES)
#define PAIRS_HIGH(i) (PAIRS_LOW(i) + 2)
#define RUN_ORDER(i) ((i) % VECTOR_RUNS * RUN_LANES + (i) / VECTOR_RUNS)

/* Adds up each run's four lanes. */
VECTOR_INLINE vi join_lanes(const vi *dots) {
    vi a = SHUFFLE(dots[0], dots[1], ZIP_LOW) + SHUFFLE(dots[0], dots[1], ZIP_HIGH);
    vi b = SHUFFLE(dots[2], dots[3], ZIP_LOW) + SHUFFLE(dots[2], dots[3], ZIP_HIGH);
    vi sums = SHUFFLE(a, b, PAIRS_LOW) + SHUFFLE(a, b, PAIRS_HIGH);
    return SHUFFLE(sums, sums, RUN_ORDER);
}

/* Of the runs from `run` in a group, with those from `at` in the ring. */
VECTOR_INLINE vf run_products(twi_block_format f, byte_product product, const uint8_t *group,
                              size_t run, const ring *x, size_t at) {
    const scale_form form = form_of(f);
    vi dots[2][RUN_LANES];
    UNROLLED for (size_t v = 0; v < RUN_LANES; v++) {
        vi dot = {0};
        UNROLLED for (unsigned half = 0; half < 2; half++) {
            vi codes = read_codes(f, group, run + v * VECTOR_RUNS, half, zero_for(f, product));
            vi values = load_i(x->codes[half] + at * HALF_RUN + v * sizeof(vi));
            dot = add_narrow_dot(product, form.halves ? (vi){0} : dot, codes, values);
            dots[form.halves ? half : 0][v] = widen_dot(product, dot);
        }
    }
    vf terms[2];
    UNROLLED for (int half = 0; half <= form.halves; half++) {
        scales s = read_scales(f, group, run, half);
        vi dot = join_lanes(dots[half]);
        if (!form.biased && product != SIGNED_CODES)
            dot += load_i(x->offset[half] + at);
        terms[half] = to_float(dot) * load_f(x->step + at) * s.scale;
        if (form.biased)
            terms[half] += s.bias * load_f(x->total[half] + at);
    }
    return form.halves ? terms[0] + terms[1] : terms[0];
}

/* Columns that follow each other in memory, from run `first`. */
typedef struct stretch {
    const ring *x;
    const uint8_t *weights;
    uint64_t first;
    size_t runs, cols;
    float *sums;
    uint64_t lead; /* how many runs ahead to prefetch */
} stretch;

VECTOR_INLINE void run_stretch(stretch s, twi_block_format f, byte_product product) {
    const size_t group_bytes = (size_t)twi_layout_of(f).end, skipped = s.first % LANES;
    const size_t step_bytes = group_bytes * LANES / TWI_GROUP_RUNS;
    const uint8_t *group = s.weights + s.first / TWI_GROUP_RUNS * group_bytes;
    size_t run = s.first % TWI_GROUP_RUNS - skipped;
    uintptr_t ahead = (uintptr_t)group + (uintptr_t)(s.lead * group_bytes / TWI_GROUP_RUNS);
    /* A first step that starts early gives the end of another column. */
    bool drops = skipped;
    size_t at = drops ? s.runs - skipped : 0;
    for (vf sum = ZEROS;; ahead += step_bytes) {
        UNROLLED for (size_t i = 0; i < step_bytes; i += CACHE_LINE) {
            __builtin_prefetch((const void *)(ahead + i));
        }
        vf terms = run_products(f, product, group, run, s.x, at);
        run = (run + LANES) % TWI_GROUP_RUNS;
        group += run ? 0 : group_bytes;
        vi inside = lane_numbers() < (int)(s.runs - at);
        at += LANES;
        sum += (vf)((vi)terms & inside);
        if (at < s.runs)
            continue;
        if (!drops) {
            *s.sums++ += total_of(sum);
            if (!--s.cols)
                return;
        }
        drops = false;
        sum = (vf)((vi)terms & ~inside);
        at -= s.runs;
    }
}

static void run_format(const stretch *s, const twi_block_dots *d) {
#define RUN(which, name, number, elements, bytes, ...)                                             \
    if (d->dtype == (which)) {                                                                     \
        const twi_block_format f = {__VA_ARGS__};                                                  \
        if (product_for(f, d->vnni) == VNNI_CODES)                                                 \
            run_stretch(*s, f, VNNI_CODES);                                                        \
        else                                                                                       \
            run_stretch(*s, f, product_for(f, false));                                             \
    }
    TWI_BLOCK_FORMATS(RUN)
}

void TWI_SIMD(block_stream)(const twi_block_dots *d) {
    ring x;
    stretch s = {&x, d->weights, .runs = (size_t)d->depth / TWI_RUN};
    for (int64_t row = 0; row < d->rows; row++) {
        const rounded *from = (const rounded *)((const char *)d->x + (size_t)row * d->x_pitch);
        fill_ring(&x, from, s.runs, form_of(*twi_block_format_of(d->dtype)));
        for (int64_t col = 0, end; col < d->cols; col = end) {
            end = col + 1;
            while (end < d->cols && d->starts[end] == d->starts[end - 1] + d->depth)
                end++;
            s.first = (uint64_t)(d->first + d->starts[col]) / TWI_RUN;
            s.cols = (size_t)(end - col);
            bool jumps = s.cols == 1 && end < d->cols;
            s.lead =
                jumps ? (uint64_t)(d->starts[end] - d->starts[col]) / TWI_RUN : PREFETCHED_RUNS;
            s.sums = d->sums + row * d->sums_pitch + col;
            run_format(&s, d);
        }
    }
}
#endif
