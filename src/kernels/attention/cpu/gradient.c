/* Attention's gradient on the CPU. gpu/gradient/common.wgsl has the formulas. Side 0 of a task is
 * that of the queries and the keys, and side 1 that of the cotangent and the values. */
#include "kernels/attention/cpu/cpu.h"

#include <string.h>

enum { OWN = TWI_OWN_LINES, BLOCK = TWI_BLOCK_LINES };

typedef struct tile {
    const twi_job *job;
    bool owns_keys;
    int64_t head, first, count;
    int64_t low, band; /* own line i meets `band` others from i + low on */
    int64_t depth[2];
    _Alignas(TWI_CPU_ALIGNMENT) float products[2][OWN * BLOCK];
    float dropout[OWN * BLOCK];           /* its factors */
    float notes[TWI_NOTE_DELTA + 1][OWN]; /* of the queries at hand */
    float own[2][OWN * TWI_ATTENTION_DEPTH], totals[2][OWN * TWI_ATTENTION_DEPTH];
    twi_attention_block block;
} tile;

_Static_assert(OWN >= BLOCK, "the notes of a block of queries fit");

/* The queries or the cotangent, or else the keys or the values, from `line` on. */
static twi_strided lines_of(const tile *t, bool keys, int side, int64_t line) {
    int b = keys ? TWI_KEYS + side : side ? TWI_COTANGENT : TWI_QUERIES;
    return twi_lines_from(t->job, b, twi_head_start(t->job->kernel, b, t->head),
                          keys ? TWI_DIM_KEY : TWI_DIM_QUERY, line);
}

static void take_notes(tile *t, int64_t query, int64_t count) {
    const twi_job *job = t->job;
    twi_strided notes = twi_lines_from(
        job, TWI_NOTES, twi_head_start(job->kernel, TWI_NOTES, t->head), TWI_DIM_QUERY, query);
    const float *note = (const float *)job->data[TWI_NOTES] + notes.first;
    for (int64_t i = 0; i < OWN; i++)
        for (int n = 0; n <= TWI_NOTE_DELTA; n++)
            t->notes[n][i] = i < count ? note[i * notes.stride + n] : 0;
}

static void scale(const tile *t, float *values, int64_t count) {
    float factor = (float)twi_attention_scale(&t->job->kernel->attributes);
    t->job->simd->ops->with_scalar[TWI_OP_MUL][1](values, values, &factor, (size_t)count);
}

/* Lines past `last` repeat it, so that keys that are not seen are not read. */
static void take_own(tile *t, int64_t last) {
    for (int side = 0; side < 2; side++)
        for (int64_t r = 0; r < t->count; r++) {
            twi_strided line = lines_of(t, t->owns_keys, side, twi_min(t->first + r, last));
            twi_widen_line(t->job, t->own[side] + r * t->depth[side], line.buffer, line.first,
                           t->depth[side]);
        }
    if (t->owns_keys)
        return;
    scale(t, t->own[0], t->count * t->depth[0]);
    take_notes(t, t->first, t->count);
}

/* Applies the op to each product and its query's note. */
static void apply_note(tile *t, int side, twi_op op, int note) {
    const twi_simd_ops *ops = t->job->simd->ops;
    for (int64_t r = 0; r < t->count; r++) {
        float *row = t->products[side] + r * BLOCK;
        if (t->owns_keys)
            ops->op[op][TWI_LANE_F32](row, row, t->notes[note], NULL, BLOCK);
        else
            ops->with_scalar[op][1](row, row, &t->notes[note][r], BLOCK);
    }
}

static void mask_scores(tile *t, int64_t other, int64_t count) {
    const twi_kernel *kernel = t->job->kernel;
    bool has_mask = twi_has_mask(kernel);
    int b = TWI_GRADIENT_MASK;
    int64_t start = has_mask ? twi_head_start(kernel, b, t->head) : 0;
    for (int64_t own = t->first; own < t->first + t->count; own++) {
        float *scores = t->products[0] + (own - t->first) * BLOCK;
        if (has_mask) {
            int64_t at = twi_lines_from(t->job, b, start, twi_own_dim(kernel), own).first;
            twi_mask_scores(t->job, scores,
                            twi_lines_from(t->job, b, at, twi_other_dim(kernel), other), count);
        }
        int64_t begin = own + t->low - other;
        twi_hide_scores(scores, begin, twi_min(begin + t->band, count));
    }
}

/* Queries take the scale before the product, so that a score is rounded as in the forward pass. */
static void multiply_depths(tile *t, int side, int64_t other, int64_t count) {
    int64_t depth = t->depth[side];
    twi_product product = {t->own[side], t->block.packed, t->products[side],
                           depth,        BLOCK,           t->count,
                           count,        depth,           false};
    twi_pack_lines(t->job, &t->block, &product, lines_of(t, !t->owns_keys, side, other));
    if (t->owns_keys && !side)
        scale(t, t->block.packed, twi_round_up(count, t->job->simd->matmul->panel_cols) * depth);
    t->job->simd->matmul->multiply(&product);
}

static void draw_dropout(tile *t, int64_t other) {
    for (int64_t own = t->first; own < t->first + t->count; own++)
        twi_dropout_factors(t->job, t->dropout + (own - t->first) * BLOCK, t->head,
                            t->owns_keys ? other : own, t->owns_keys ? own : other,
                            twi_other_dim(t->job->kernel));
}

/* Turns the scores into the weights of the values, and G V^T into S'. */
static void weigh(tile *t, int64_t other) {
    const twi_simd_ops *ops = t->job->simd->ops;
    twi_lanes_fn multiply = ops->op[TWI_OP_MUL][TWI_LANE_F32];
    float *weights = t->products[0], *slopes = t->products[1];
    size_t size = (size_t)t->count * BLOCK;
    bool drops = twi_has_dropout(t->job->kernel);
    apply_note(t, 0, TWI_OP_SUB, TWI_NOTE_PEAK);
    ops->op[TWI_OP_EXP][TWI_LANE_F32](weights, weights, NULL, NULL, size);
    apply_note(t, 0, TWI_OP_MUL, TWI_NOTE_SHARE);
    if (drops) {
        draw_dropout(t, other);
        multiply(slopes, slopes, t->dropout, NULL, size);
    }
    apply_note(t, 1, TWI_OP_SUB, TWI_NOTE_DELTA);
    multiply(slopes, slopes, weights, NULL, size);
    if (drops && t->owns_keys)
        multiply(weights, weights, t->dropout, NULL, size);
}

static void take_block(tile *t, int64_t other, int64_t count) {
    for (int side = 0; side < 2; side++)
        multiply_depths(t, side, other, count);
    if (t->owns_keys)
        take_notes(t, other, count);
    mask_scores(t, other, count);
    weigh(t, other);
    for (int side = 0; side <= t->owns_keys; side++) {
        int64_t depth = t->depth[side];
        twi_product product = {t->products[!side], t->block.packed, t->totals[side], BLOCK, depth,
                               t->count,           depth,           count,           true};
        twi_pack_lines(t->job, &t->block, &product, lines_of(t, !t->owns_keys, side, other));
        t->job->simd->matmul->multiply(&product);
    }
}

static void store_totals(tile *t, int64_t heads) {
    const twi_kernel *kernel = t->job->kernel;
    int64_t head = t->head % heads, to_values = (heads - head) * t->depth[0] + head * t->depth[1];
    twi_strided out = twi_lines_from(t->job, 0, twi_head_start(kernel, 0, t->head),
                                     twi_own_dim(kernel), t->first);
    scale(t, t->totals[0], t->count * t->depth[0]);
    for (int side = 0; side <= t->owns_keys; side++)
        for (int64_t r = 0; r < t->count; r++)
            memcpy((float *)t->job->data[0] + out.first + r * out.stride + side * to_values,
                   t->totals[side] + r * t->depth[side], (size_t)t->depth[side] * sizeof(float));
}

/* The last queries and the first keys meet the most other lines, so they start first. */
static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    const int64_t *n = kernel->space.extent;
    int64_t heads = n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER], others = n[twi_other_dim(kernel)];
    int64_t lead = twi_causal_offset(job) + 1, window = twi_attention_window(&kernel->attributes);
    tile *t = twi_worker_memory(job, worker);
    t->job = job;
    t->owns_keys = twi_owns_keys(kernel);
    task = t->owns_keys ? task : twi_gradient_tiles(kernel, OWN) - 1 - task;
    t->head = task % (n[TWI_DIM_BATCH] * heads);
    t->first = task / (n[TWI_DIM_BATCH] * heads) * OWN;
    t->count = twi_min(OWN, n[twi_own_dim(kernel)] - t->first);
    t->band = window ? window : (int64_t)1 << 40;
    t->low = t->owns_keys ? 1 - lead : lead - t->band;
    for (int side = 0; side < 2; side++) {
        t->depth[side] = n[side ? TWI_DIM_VALUE_DEPTH : TWI_DIM_DEPTH];
        memset(t->totals[side], 0, (size_t)(t->count * t->depth[side]) * sizeof(float));
    }
    int64_t begin = twi_clamp(t->first + t->low, 0, others);
    int64_t end = twi_clamp(t->first + t->count - 1 + t->low + t->band, 0, others);
    if (begin < end)
        take_own(t, t->owns_keys ? end - 1 - t->low : INT64_MAX);
    for (int64_t other = begin; other < end; other += BLOCK) {
        if (twi_gives_up(job, worker, other / BLOCK, 8))
            return;
        take_block(t, other, twi_min(BLOCK, end - other));
    }
    store_totals(t, heads);
}

static void run(const twi_job *job) {
    twi_threads_run(job->threads, run_task, (void *)job, twi_gradient_tiles(job->kernel, OWN),
                    twi_kernel_work(job->kernel).flops / 8e9);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(tile)};
}

const twi_cpu_family twi_attention_gradient_cpu = {.needs = needs, .run = run};
