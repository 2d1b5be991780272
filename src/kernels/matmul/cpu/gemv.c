/* Products straight from block-quantised weights: of a few rows, or of any number that may be
 * rounded to int8. Rows are rounded once, and then tasks share out the results. */
#include "kernels/matmul/cpu/cpu.h"

#include <string.h>

enum {
    MAX_TASK_COLS = 256,
    MAX_TASK_SUMS = 16 * 1024,
    MAX_TASK_ROWS = 256,
    TASKS_PER_THREAD = 4,
    HELD_VALUES = 6144 /* of the rows, which stay in the L1 cache while columns pass */
};

static const double WEIGHTS_PER_SECOND = 1.5e10, ROUNDED_PER_SECOND = 2e9;

typedef struct gemv {
    const twi_job *job;
    twi_matmul m;
    int64_t task_rows, task_cols, row_tasks, col_tasks;
} gemv;

/* The epilogue's memory follows. */
typedef struct workspace {
    _Alignas(TWI_CPU_ALIGNMENT) float x[HELD_VALUES];
    float sums[MAX_TASK_SUMS + TWI_LANE_PAD];
    int64_t cols[MAX_TASK_COLS];
} workspace;

static bool uses_panels(const gemv *g) { return g->m.rows > TWI_GEMV_ROWS; }

/* Of the first `depth` elements of a rounded row. */
static size_t rounded_bytes(int64_t depth) {
    return (size_t)twi_round_up(depth, TWI_ROUNDED_SPAN) / TWI_DOT_BLOCK * TWI_ROUNDED_RUN_BYTES;
}

/* Rows count over the batches too. */
static void widen_row(const gemv *g, float *out, int64_t row, int64_t first, int64_t depth) {
    const twi_operand *a = &g->m.a;
    unsigned dims = twi_role_mask(a->space, TWI_ROLE_OUTER) | twi_role_mask(a->space, TWI_ROLE_ROW);
    first += a->access->offset + twi_offset_at(a->space, a->access, dims, row);
    g->job->simd->data->widen(out, g->job->data[a->buffer], a->dtype, first, (size_t)depth);
}

static void round_row(void *user, int64_t row, int worker) {
    const gemv *g = user;
    workspace *w = twi_worker_memory(g->job, worker);
    char *out = g->job->shared + (size_t)row * rounded_bytes(g->m.depth);
    for (int64_t k = 0; k < g->m.depth; k += HELD_VALUES) {
        int64_t depth = twi_min(HELD_VALUES, g->m.depth - k);
        widen_row(g, w->x, row, k, depth);
        g->job->simd->matmul->round_row(out + rounded_bytes(k), w->x, depth, g->m.b.dtype,
                                        uses_panels(g));
    }
}

static void sum_piece(const gemv *g, int worker, int64_t batch, const twi_sums *sums) {
    const twi_job *job = g->job;
    workspace *w = twi_worker_memory(job, worker);
    const twi_operand *b = &g->m.b;
    twi_block_dots d = {.x = w->x,
                        .rounded = job->kernel->int8_activations,
                        job->simd->vnni,
                        job->data[b->buffer],
                        b->dtype,
                        w->cols,
                        .rows = sums->rows,
                        sums->cols,
                        .sums = w->sums,
                        sums->pitch};
    int64_t held = d.rounded ? 2 * HELD_VALUES : HELD_VALUES;
    int64_t step = twi_min(held / d.rows / TWI_ROUNDED_SPAN * TWI_ROUNDED_SPAN, TWI_MAX_DOT_DEPTH);
    if (uses_panels(g))
        step = g->m.depth;
    int64_t end = twi_piece_start(job->kernel, g->m.depth, sums->piece + 1);
    int64_t steps = 0;
    for (int64_t k = twi_piece_start(job->kernel, g->m.depth, sums->piece); k < end; k += step) {
        if (twi_gives_up(job, worker, steps++, 16))
            return;
        d.first = twi_batch_start(b->space, b->access, batch) + k;
        d.depth = twi_min(step, end - k);
        d.x_pitch = d.rounded ? rounded_bytes(g->m.depth) : (size_t)d.depth * sizeof(float);
        if (d.rounded)
            d.x = job->shared + (size_t)sums->first_row * d.x_pitch + rounded_bytes(k);
        for (int64_t r = 0; r < d.rows && !d.rounded; r++)
            widen_row(g, w->x + r * d.depth, sums->first_row + r, k, d.depth);
        (uses_panels(g) ? job->simd->matmul->block_panels : job->simd->matmul->block_dots)(&d);
    }
}

static void run_task(void *user, int64_t task, int worker) {
    const gemv *g = user;
    workspace *w = twi_worker_memory(g->job, worker);
    int64_t matrix = task / g->col_tasks / g->row_tasks, batch = matrix / g->job->kernel->splits;
    int64_t row = task / g->col_tasks % g->row_tasks * g->task_rows;
    twi_sums sums = {.piece = matrix % g->job->kernel->splits,
                     .first_row = batch * g->m.rows + row,
                     .rows = twi_min(g->task_rows, g->m.rows - row),
                     .first_col = task % g->col_tasks * g->task_cols,
                     .values = w->sums,
                     .pitch = g->task_cols};
    sums.cols = twi_min(g->task_cols, g->m.cols - sums.first_col);
    twi_list_offsets(w->cols, &g->m.b, TWI_ROLE_COL, sums.first_col, sums.cols);
    memset(w->sums, 0, (size_t)(sums.rows * sums.pitch) * sizeof(float));
    sum_piece(g, worker, batch, &sums);
    twi_run_epilogue(g->job, w + 1, &sums);
}

bool twi_block_gemv_takes(const twi_kernel *kernel, const twi_simd *simd) {
    return kernel->int8_activations && simd->matmul->block_panels ? twi_multiplies_blocks(kernel)
                                                                  : twi_is_block_gemv(kernel);
}

twi_needs twi_block_gemv_needs(const twi_kernel *kernel) {
    twi_matmul m = twi_matmul_of(kernel);
    size_t rows = kernel->int8_activations ? (size_t)(m.batches * m.rows) : 0;
    return (twi_needs){rows * rounded_bytes(m.depth),
                       sizeof(workspace) + twi_epilogue_bytes(kernel)};
}

void twi_block_gemv_run(const twi_job *job) {
    gemv g = {job, twi_matmul_of(job->kernel)};
    g.task_rows = twi_min(g.m.rows, MAX_TASK_ROWS);
    g.row_tasks = twi_ceil_div(g.m.rows, g.task_rows);
    int64_t bands = g.m.batches * job->kernel->splits * g.row_tasks;
    int64_t parts = twi_ceil_div(TASKS_PER_THREAD * twi_threads_count(job->threads), bands);
    int64_t unit = uses_panels(&g) ? TWI_BLOCK_PANEL_COLS : TWI_LANE_PAD;
    int64_t most_cols = twi_min(MAX_TASK_COLS, MAX_TASK_SUMS / g.task_rows / unit * unit);
    g.task_cols = twi_min(most_cols, twi_round_up(twi_ceil_div(g.m.cols, parts), unit));
    g.col_tasks = twi_ceil_div(g.m.cols, g.task_cols);
    int64_t rows = g.m.batches * g.m.rows;
    if (job->kernel->int8_activations)
        twi_threads_run(job->threads, round_row, &g, rows,
                        (double)(rows * g.m.depth) / ROUNDED_PER_SECOND);
    double weights = (double)g.m.batches * (double)g.m.cols * (double)g.m.depth;
    twi_threads_run(job->threads, run_task, &g, bands * g.col_tasks,
                    weights * (double)(g.m.rows + 2) / 3 / WEIGHTS_PER_SECOND);
}
