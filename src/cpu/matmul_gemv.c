/* A few rows times block-quantised weights, which are read once and never unpacked to memory. */
#include "cpu/matmul.h"

#include <string.h>

enum {
    MAX_TASK_COLS = 256,
    MIN_TASK_COLS = 16,
    TASKS_PER_THREAD = 4,
    HELD_VALUES = 6144 /* of the rows, which stay in the L1 cache while columns pass */
};

static const double WEIGHTS_PER_SECOND = 2e10;

typedef struct gemv {
    const twi_job *job;
    twi_matmul m;
    int64_t task_cols, col_tasks;
} gemv;

/* The epilogue's memory follows. */
typedef struct workspace {
    _Alignas(TWI_CPU_ALIGNMENT) float x[HELD_VALUES];
    float sums[TWI_GEMV_ROWS * MAX_TASK_COLS + TWI_LANE_PAD];
    int64_t rows[TWI_GEMV_ROWS], cols[MAX_TASK_COLS];
} workspace;

static void sum_piece(const gemv *g, workspace *w, int64_t batch, const twi_sums *sums) {
    const twi_job *job = g->job;
    const twi_operand *a = &g->m.a, *b = &g->m.b;
    int64_t a_start = twi_batch_start(a->space, a->access, batch);
    int64_t b_start = twi_batch_start(b->space, b->access, batch);
    int64_t step = HELD_VALUES / sums->rows / TWI_DOT_BLOCK * TWI_DOT_BLOCK;
    int64_t end = twi_piece_start(job->kernel, g->m.depth, sums->piece + 1);
    for (int64_t k = twi_piece_start(job->kernel, g->m.depth, sums->piece); k < end; k += step) {
        int64_t depth = twi_min(step, end - k);
        for (int64_t r = 0; r < sums->rows; r++)
            job->simd->data->widen(w->x + r * depth, job->data[a->buffer], a->dtype,
                                   a_start + w->rows[r] + k, (size_t)depth);
        job->simd->matmul->block_dots(&(twi_block_dots){w->x, job->data[b->buffer], b->dtype,
                                                        w->cols, b_start + k, sums->rows,
                                                        sums->cols, depth, w->sums, sums->pitch});
    }
}

static void run_task(void *user, int64_t task, int worker) {
    const gemv *g = user;
    workspace *w = twi_worker_memory(g->job, worker);
    int64_t matrix = task / g->col_tasks, batch = matrix / g->job->kernel->splits;
    twi_sums sums = {.piece = matrix % g->job->kernel->splits,
                     .first_row = batch * g->m.rows,
                     .rows = g->m.rows,
                     .first_col = task % g->col_tasks * g->task_cols,
                     .values = w->sums,
                     .pitch = g->task_cols};
    sums.cols = twi_min(g->task_cols, g->m.cols - sums.first_col);
    twi_list_offsets(w->rows, &g->m.a, TWI_ROLE_ROW, 0, sums.rows);
    twi_list_offsets(w->cols, &g->m.b, TWI_ROLE_COL, sums.first_col, sums.cols);
    memset(w->sums, 0, (size_t)(sums.rows * sums.pitch) * sizeof(float));
    sum_piece(g, w, batch, &sums);
    twi_run_epilogue(g->job, w + 1, &sums);
}

twi_needs twi_block_gemv_needs(const twi_kernel *kernel) {
    return (twi_needs){0, sizeof(workspace) + twi_epilogue_bytes(kernel)};
}

void twi_block_gemv_run(const twi_job *job) {
    gemv g = {job, twi_matmul_of(job->kernel)};
    int64_t matrices = g.m.batches * job->kernel->splits;
    int64_t parts = twi_ceil_div(TASKS_PER_THREAD * twi_threads_count(job->threads), matrices);
    g.task_cols =
        twi_min(MAX_TASK_COLS, twi_round_up(twi_ceil_div(g.m.cols, parts), MIN_TASK_COLS));
    g.col_tasks = twi_ceil_div(g.m.cols, g.task_cols);
    double weights = (double)g.m.batches * (double)g.m.cols * (double)g.m.depth;
    twi_threads_run(job->threads, run_task, &g, matrices * g.col_tasks,
                    weights * (double)(g.m.rows + 2) / 3 / WEIGHTS_PER_SECOND);
}
