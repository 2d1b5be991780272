/* Attention on the CPU. A task takes some rows of one key head through their keys, a block at a
 * time, and scales what it has so far whenever a row meets a greater score. */
#include "kernels/attention/cpu/cpu.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { TILE_ROWS = TWI_OWN_LINES, FEW_ROWS = 12, BLOCK_KEYS = TWI_BLOCK_LINES, TASKS_WANTED = 12 };

typedef struct key_range {
    int64_t begin, end;
} key_range;

typedef struct row_state {
    float peak, sum; /* first, as a piece stores them */
    key_range seen;
    int64_t out, mask_at; /* its first elements */
} row_state;

typedef struct tile {
    const twi_job *job;
    int64_t head, first_row, count;
    int64_t depth, value_depth;
    _Alignas(TWI_CPU_ALIGNMENT) float scores[TILE_ROWS * BLOCK_KEYS];
    float folded[TILE_ROWS];
    float queries[TILE_ROWS * TWI_ATTENTION_DEPTH], totals[TILE_ROWS * TWI_ATTENTION_DEPTH];
    twi_attention_block block;
    row_state rows[TILE_ROWS];
} tile;

static int64_t start_of(const tile *t, int b, int64_t row) {
    const twi_kernel *kernel = t->job->kernel;
    int64_t sharers = kernel->space.extent[TWI_DIM_SHARER];
    return twi_head_start(kernel, b, t->head * sharers + row % sharers) +
           row / sharers * kernel->accesses[b].stride[TWI_DIM_QUERY];
}

static void scale(float *values, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++)
        values[i] *= factor;
}

static key_range keys_seen(const twi_job *job, int64_t row) {
    const twi_kernel *kernel = job->kernel;
    const int64_t *n = kernel->space.extent;
    int64_t end = row / n[TWI_DIM_SHARER] + twi_causal_offset(job) + 1;
    int64_t window = twi_attention_window(&kernel->attributes);
    return (key_range){window ? twi_clamp(end - window, 0, n[TWI_DIM_KEY]) : 0,
                       twi_clamp(end, 0, n[TWI_DIM_KEY])};
}

static void start_rows(tile *t) {
    const twi_job *job = t->job;
    for (int64_t r = 0; r < t->count; r++) {
        int64_t row = t->first_row + r;
        t->rows[r] = (row_state){-FLT_MAX, 0, keys_seen(job, row), start_of(t, 0, row),
                                 twi_has_mask(job->kernel) ? start_of(t, TWI_MASK, row) : 0};
        twi_widen_line(job, t->queries + r * t->depth, TWI_QUERIES, start_of(t, TWI_QUERIES, row),
                       t->depth);
    }
    scale(t->queries, t->count * t->depth, (float)twi_attention_scale(&job->kernel->attributes));
    memset(t->totals, 0, (size_t)(t->count * t->value_depth) * sizeof(float));
}

/* With the keys or the values from `key` on. Packing them pays only for many rows. */
static void multiply(tile *t, const twi_product *product, int b, int64_t key) {
    const twi_job *job = t->job;
    const twi_simd_matmul *loops = job->simd->matmul;
    twi_strided lines = twi_lines_from(job, b, start_of(t, b, 0), TWI_DIM_KEY, key);
    if (t->count <= FEW_ROWS && job->kernel->buffers[b].dtype == TNW_F16 &&
        loops->multiply_halves &&
        loops->multiply_halves(product, (const uint16_t *)job->data[b] + lines.first, lines.stride))
        return;
    twi_pack_lines(job, &t->block, product, lines);
    loops->multiply(product);
}

static void mask_row(tile *t, int64_t r, int64_t key, int64_t keys) {
    const row_state *row = &t->rows[r];
    float *scores = t->scores + r * BLOCK_KEYS;
    if (twi_has_mask(t->job->kernel))
        twi_mask_scores(t->job, scores,
                        twi_lines_from(t->job, TWI_MASK, row->mask_at, TWI_DIM_KEY, key), keys);
    twi_hide_scores(scores, row->seen.begin - key, twi_min(row->seen.end - key, keys));
}

/* Turns the scores into weights, relative to each row's greatest score so far. */
static void weigh(tile *t) {
    const twi_simd *simd = t->job->simd;
    twi_lanes_fn exponential = simd->ops->op[TWI_OP_EXP][TWI_LANE_F32];
    size_t rows = (size_t)t->count;
    float kept[TILE_ROWS] = {0};
    simd->data->fold(t->folded, t->scores, TWI_OP_MAXIMUM, TWI_LANE_F32, rows, BLOCK_KEYS,
                     BLOCK_KEYS);
    for (size_t r = 0; r < rows; r++) {
        float peak = t->folded[r] > t->rows[r].peak ? t->folded[r] : t->rows[r].peak;
        kept[r] = t->rows[r].peak - peak;
        t->rows[r].peak = peak;
        float *scores = t->scores + r * BLOCK_KEYS;
        simd->ops->with_scalar[TWI_OP_SUB][1](scores, scores, &peak, BLOCK_KEYS);
    }
    exponential(kept, kept, NULL, NULL, rows);
    exponential(t->scores, t->scores, NULL, NULL, rows * BLOCK_KEYS);
    simd->data->fold(t->folded, t->scores, TWI_OP_ADD, TWI_LANE_F32, rows, BLOCK_KEYS, BLOCK_KEYS);
    for (int64_t r = 0; r < t->count; r++) {
        t->rows[r].sum = t->rows[r].sum * kept[r] + t->folded[r];
        if (kept[r] != 1)
            scale(t->totals + r * t->value_depth, t->value_depth, kept[r]);
    }
}

/* After the weights are summed, as dropout follows the softmax. */
static void drop_weights(tile *t, int64_t key) {
    int64_t sharers = t->job->kernel->space.extent[TWI_DIM_SHARER];
    for (int64_t row = t->first_row; row < t->first_row + t->count; row++) {
        float factors[BLOCK_KEYS], *weights = t->scores + (row - t->first_row) * BLOCK_KEYS;
        twi_dropout_factors(t->job, factors, t->head * sharers + row % sharers, row / sharers, key,
                            TWI_DIM_KEY);
        t->job->simd->ops->op[TWI_OP_MUL][TWI_LANE_F32](weights, weights, factors, NULL,
                                                        BLOCK_KEYS);
    }
}

static void take_block(tile *t, int64_t key, int64_t keys) {
    twi_product scores = {t->queries, t->block.packed, t->scores, t->depth, BLOCK_KEYS, t->count,
                          keys,       t->depth,        false};
    twi_product totals = {t->scores, t->block.packed, t->totals, BLOCK_KEYS, t->value_depth,
                          t->count,  t->value_depth,  keys,      true};
    multiply(t, &scores, TWI_KEYS, key);
    for (int64_t r = 0; r < t->count; r++)
        mask_row(t, r, key, keys);
    weigh(t);
    if (twi_has_dropout(t->job->kernel))
        drop_weights(t, key);
    multiply(t, &totals, TWI_VALUES, key);
}

/* It spoils `total`. */
static void store_mean(const twi_job *job, int64_t at, float *total, int64_t count, float sum) {
    float factor = 1 / sum;
    for (int64_t i = 0; i < count; i++)
        total[i] = sum == 0 ? 0 : total[i] * factor;
    job->simd->data->narrow(job->data[0], job->kernel->buffers[0].dtype, at, total, (size_t)count);
}

static void store_rows(tile *t, int64_t piece) {
    const twi_kernel *kernel = t->job->kernel;
    int64_t start = piece * kernel->split_stride;
    int64_t states = start + twi_role_size(&kernel->space, TWI_ROLE_OUTER);
    for (int64_t r = 0; r < t->count; r++) {
        const row_state *row = &t->rows[r];
        store_mean(t->job, start + row->out, t->totals + r * t->value_depth, t->value_depth,
                   kernel->splits > 1 ? 1 : row->sum);
        if (kernel->splits > 1 || kernel->attributes.integer[TWI_KEEPS_SUMS])
            memcpy((float *)t->job->data[0] + states + row->out / t->value_depth * 4, row,
                   2 * sizeof(float));
    }
}

/* The last rows see the most keys, so they start first. */
static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_space *space = &job->kernel->space;
    int64_t pieces = job->kernel->splits;
    int64_t heads = space->extent[TWI_DIM_BATCH] * space->extent[TWI_DIM_KEY_HEAD];
    int64_t number = twi_attention_tiles(space, TILE_ROWS) - 1 - task / pieces;
    tile *t = twi_worker_memory(job, worker);
    t->job = job;
    t->head = number % heads;
    t->first_row = number / heads * TILE_ROWS;
    t->count = twi_min(TILE_ROWS, twi_attention_rows(space) - t->first_row);
    t->depth = space->extent[TWI_DIM_DEPTH];
    t->value_depth = space->extent[TWI_DIM_VALUE_DEPTH];
    start_rows(t);
    key_range seen = {t->rows[0].seen.begin, t->rows[t->count - 1].seen.end};
    int64_t span = twi_round_up(twi_ceil_div(seen.end - seen.begin, pieces), BLOCK_KEYS);
    int64_t begin = seen.begin + task % pieces * span, end = twi_min(begin + span, seen.end);
    for (int64_t key = begin; key < end; key += BLOCK_KEYS) {
        if (twi_gives_up(job, worker, key / BLOCK_KEYS, 16))
            return;
        take_block(t, key, twi_min(BLOCK_KEYS, end - key));
    }
    store_rows(t, task % pieces);
}

static void run(const twi_job *job) {
    const twi_kernel *kernel = job->kernel;
    const twi_space *space = &kernel->space;
    key_range seen = keys_seen(job, twi_attention_rows(space) - 1);
    int64_t window = twi_attention_window(&kernel->attributes), keys = space->extent[TWI_DIM_KEY];
    double share =
        (double)(seen.end - seen.begin) / (double)(window ? twi_min(window, keys) : keys);
    twi_threads_run(job->threads, run_task, (void *)job,
                    twi_attention_tiles(space, TILE_ROWS) * kernel->splits,
                    share * twi_kernel_work(kernel).flops / 8e9);
}

static int64_t splits(const twi_kernel *kernel) {
    return twi_min(TASKS_WANTED / twi_attention_tiles(&kernel->space, TILE_ROWS),
                   kernel->space.extent[TWI_DIM_KEY] / BLOCK_KEYS / 2);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(tile)};
}

/* Only a kernel with few rows is split, so one thread will do. */
static void run_join(const twi_job *job) {
    const int64_t *n = job->kernel->space.extent;
    int64_t depth = n[TWI_JOIN_DEPTH], stride = job->kernel->split_stride;
    for (int64_t r = 0; r < n[TWI_JOIN_ROW]; r++) {
        const float *totals = (const float *)job->data[1] + r * depth;
        const float *states = (const float *)job->data[1] + n[TWI_JOIN_ROW] * depth + r * 4;
        float out[TWI_ATTENTION_DEPTH];
        float peak = -FLT_MAX, sum = 0, shares[TWI_LANE_PAD] = {0};
        for (int64_t p = 0; p < n[TWI_JOIN_PIECE]; p++)
            peak = states[p * stride] > peak ? states[p * stride] : peak;
        for (int64_t p = 0; p < n[TWI_JOIN_PIECE]; p++)
            shares[p] = states[p * stride] - peak;
        job->simd->ops->op[TWI_OP_EXP][TWI_LANE_F32](shares, shares, NULL, NULL, TWI_LANE_PAD);
        memset(out, 0, (size_t)depth * sizeof *out);
        for (int64_t p = 0; p < n[TWI_JOIN_PIECE]; p++) {
            sum += shares[p] * states[p * stride + 1];
            for (int64_t i = 0; i < depth; i++)
                out[i] += shares[p] * totals[p * stride + i];
        }
        store_mean(job, r * depth, out, depth, sum);
        if (job->kernel->attributes.integer[TWI_KEEPS_SUMS])
            memcpy((float *)job->data[0] + n[TWI_JOIN_ROW] * depth + r * 4, (float[]){peak, sum},
                   2 * sizeof(float));
    }
}

_Static_assert((int)TASKS_WANTED <= (int)TWI_LANE_PAD, "a join has a share for each piece");

const twi_cpu_family twi_attention_cpu = {splits, needs, run};
const twi_cpu_family twi_attention_join_cpu = {.run = run_join};
