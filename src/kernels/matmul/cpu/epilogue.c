/* Runs the rest of a product's program on its sums. */
#include "cpu/machine.h"
#include "kernels/matmul/cpu/cpu.h"

#include <string.h>

size_t twi_epilogue_bytes(const twi_kernel *kernel) {
    return twi_register_bytes(kernel, twi_tile_capacity(kernel));
}

/* For any program. */
static void run_by_tiles(const twi_job *job, void *memory, const twi_sums *sums) {
    const twi_space *space = &job->kernel->space;
    unsigned row_dims = twi_role_mask(space, TWI_ROLE_OUTER) | twi_role_mask(space, TWI_ROLE_ROW);
    unsigned col_dims = twi_role_mask(space, TWI_ROLE_COL);
    int anchor = twi_kernel_anchor(job->kernel);
    int64_t capacity = (int64_t)twi_tile_capacity(job->kernel);
    int64_t across = twi_min(sums->cols, capacity);
    twi_machine m;
    twi_machine_init(&m, job, memory, (size_t)capacity);
    uint32_t *packed = twi_register(&m, anchor);
    for (int64_t row = 0; row < sums->rows; row += capacity / across)
        for (int64_t col = 0; col < sums->cols; col += across) {
            twi_tile tile = {
                {row_dims, sums->first_row + row, twi_min(capacity / across, sums->rows - row)},
                {col_dims, sums->first_col + col, twi_min(across, sums->cols - col)}};
            twi_machine_move(&m, tile);
            for (int64_t line = 0; line < tile.slow.count; line++)
                memcpy(packed + line * tile.fast.count,
                       sums->values + (row + line) * sums->pitch + col,
                       (size_t)tile.fast.count * sizeof *packed);
            m.values[anchor] = packed;
            twi_machine_store(&m, sums->piece);
        }
}

/* ---- Row by row, with the sums and the other inputs read where they lie ---- */

enum { SHORTEST_RUN = 32, MOST_LOADS = 8, MOST_ROWS = 48, ROWS_AHEAD = 3 };

typedef struct row_plan {
    int anchor, load_count;
    int loads[MOST_LOADS];
    int64_t run; /* the columns along which every access is contiguous, or stays the same */
} row_plan;

/* False if the epilogue does not suit. */
static bool plan_rows(const twi_kernel *kernel, row_plan *plan) {
    const twi_space *space = &kernel->space;
    int last = twi_last_dim(space, TWI_ROLE_COL);
    int first = twi_first_merged_column(kernel, INT64_MAX);
    *plan = (row_plan){twi_kernel_anchor(kernel),
                       .run = twi_volume(space, (2u << last) - (1u << first))};
    bool in_operand[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, plan->anchor, in_operand);
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *instr = &kernel->instrs[i];
        if (in_operand[i] || !twi_is_plain_load(instr) || plan->load_count == MOST_LOADS)
            continue;
        const twi_access *access = &kernel->accesses[instr->access];
        if (instr->buffer && access->index == TWI_NO_INDEX && (uint64_t)access->stride[last] <= 1)
            plan->loads[plan->load_count++] = i;
    }
    return plan->run >= SHORTEST_RUN && kernel->accesses[0].stride[last] == 1 && !kernel->adds &&
           kernel->accesses[0].index == TWI_NO_INDEX;
}

/* Where each row of the sums starts in a load's buffer, or in the output. */
typedef struct row_starts {
    int64_t at[MOST_ROWS];
    const char *data;
    tnw_dtype dtype;
    bool is_run; /* else one element serves a whole row */
} row_starts;

static void list_rows(row_starts *to, const twi_machine *m, int a, int buffer, int64_t rows) {
    const twi_kernel *kernel = m->job->kernel;
    const twi_space *space = &kernel->space;
    const twi_access *access = &kernel->accesses[a];
    twi_points slow = m->tile.slow, fast = m->tile.fast;
    int64_t start = access->offset + twi_offset_at(space, access, fast.dims, fast.first);
    int last = twi_last_dim(space, TWI_ROLE_ROW);
    for (int64_t i = 0, left = 0; i < rows; i++, left--) {
        to->at[i] = left ? to->at[i - 1] + access->stride[last]
                         : start + twi_offset_at(space, access, slow.dims, slow.first + i);
        left = left ? left : space->extent[last] - (slow.first + i) % space->extent[last];
    }
    to->data = m->job->data[buffer];
    to->dtype = kernel->buffers[buffer].dtype;
    to->is_run = access->stride[twi_last_dim(space, TWI_ROLE_COL)] == 1;
}

/* Rows lie too far apart for the processor to foresee the next. */
static void prefetch_row(const row_starts *rows, int64_t row, int64_t count) {
    int64_t size = twi_dtype(rows->dtype)->block_bytes;
    for (int64_t at = 0; rows->is_run && twi_is_plain(rows->dtype) && at < count * size; at += 64)
        __builtin_prefetch(rows->data + rows->at[row] * size + at);
}

static const uint32_t *load_row(const twi_machine *m, int i, const row_starts *rows, int64_t row) {
    if (rows->is_run && twi_is_word(rows->dtype))
        return (const uint32_t *)rows->data + rows->at[row];
    int64_t count = m->tile.fast.count;
    uint32_t *values = twi_register(m, i);
    m->job->simd->data->widen(values, rows->data, rows->dtype, rows->at[row],
                              rows->is_run ? (size_t)count : 1);
    if (!rows->is_run)
        m->job->simd->data->fill(values, values[0], (size_t)twi_round_up(count, TWI_LANE_PAD));
    return values;
}

/* From the machine's line on. */
static void run_rows(twi_machine *m, const row_plan *plan, const twi_sums *sums) {
    const twi_kernel *kernel = m->job->kernel;
    row_starts starts[1 + MOST_LOADS];
    list_rows(starts, m, 0, 0, sums->rows);
    for (int n = 0; n < plan->load_count; n++) {
        const twi_instr *load = &kernel->instrs[plan->loads[n]];
        list_rows(starts + 1 + n, m, load->access, load->buffer, sums->rows);
    }
    for (int64_t row = 0; row < sums->rows; row++, twi_machine_next_line(m)) {
        for (int n = 0; n <= plan->load_count && row + ROWS_AHEAD < sums->rows; n++)
            prefetch_row(starts + n, row + ROWS_AHEAD, m->tile.fast.count);
        m->values[plan->anchor] = (const uint32_t *)sums->values + row * sums->pitch;
        for (int n = 0; n < plan->load_count; n++)
            m->values[plan->loads[n]] = load_row(m, plan->loads[n], starts + 1 + n, row);
        m->job->simd->data->narrow(
            m->job->data[0], starts->dtype, starts->at[row] + sums->piece * kernel->split_stride,
            twi_machine_value(m, kernel->instr_count - 1), (size_t)m->tile.fast.count);
    }
}

static void run_by_rows(const twi_job *job, void *memory, const twi_sums *sums,
                        const row_plan *plan) {
    const twi_space *space = &job->kernel->space;
    unsigned row_dims = twi_role_mask(space, TWI_ROLE_OUTER) | twi_role_mask(space, TWI_ROLE_ROW);
    twi_points cols = {twi_role_mask(space, TWI_ROLE_COL)};
    twi_machine m;
    twi_machine_init(&m, job, memory, twi_tile_capacity(job->kernel));
    for (int64_t col = 0; col < sums->cols; col += cols.count) {
        cols.first = sums->first_col + col;
        cols.count = twi_min(twi_min(sums->cols - col, (int64_t)m.capacity),
                             plan->run - cols.first % plan->run);
        for (int64_t row = 0; row < sums->rows; row += MOST_ROWS) {
            twi_sums part = *sums;
            part.rows = twi_min(MOST_ROWS, sums->rows - row);
            part.values += row * sums->pitch + col;
            twi_machine_move(&m, (twi_tile){{row_dims, sums->first_row + row, 1}, cols});
            run_rows(&m, plan, &part);
        }
    }
}

void twi_run_epilogue(const twi_job *job, void *memory, const twi_sums *sums) {
    row_plan plan;
    if (sums->cols >= SHORTEST_RUN && plan_rows(job->kernel, &plan))
        run_by_rows(job, memory, sums, &plan);
    else
        run_by_tiles(job, memory, sums);
}
