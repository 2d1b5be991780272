/* Reductions, and row-wise kernels of several. One machine works on a block of results, and a
 * second sweeps their inner range. If one tile covers that range, its values serve every stage. */
#include "cpu/machine.h"
#include "cpu/repack.h"
#include "kernels/reduce/cpu/windows.h"

#include <string.h>

enum { LONGEST_RESIDENT_ROW = 8192, TASK_ELEMENTS = 32 * 1024 };

typedef struct layout {
    const twi_job *job;
    unsigned outer_dims, inner_dims;
    bool columns;     /* tiles run along the results, not along the inner range */
    bool per_element; /* the output has the inner dimensions too */
    int64_t results, length;
    int64_t capacity;
    int64_t block, step; /* a tile's results, and its part of the inner range */
    int64_t task_results, tasks_per_piece;
    int64_t passes; /* over the main input, which the slowest dimensions of the results repeat */
    twi_windows windows;
} layout;

static layout layout_of(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    layout l = {NULL, twi_role_mask(space, TWI_ROLE_OUTER), twi_role_mask(space, TWI_ROLE_INNER),
                twi_reduces_columns(kernel), twi_stores_per_element(kernel)};
    bool one_pass = twi_revisits_rows(kernel);
    l.results = twi_volume(space, l.outer_dims);
    l.length = twi_volume(space, l.inner_dims);
    /* Each stage runs only the part of the program that it folds. */
    l.capacity = twi_max((int64_t)twi_tile_capacity(kernel), 2048);
    /* Rows much shorter than a vector, such as pooling windows, go better side by side. */
    l.columns |= l.length <= 9 && l.results >= 64;
    l.windows = twi_windows_of(kernel, twi_min(l.results, l.capacity));
    l.columns |= l.windows.patch_bytes != 0;
    if (l.columns) {
        /* Narrow blocks give threads work, and stay in the cache from one stage to the next. */
        l.block = twi_min(l.results, one_pass ? 128 : l.capacity);
        l.step = twi_min(l.capacity / l.block, l.length);
    } else {
        if (one_pass && l.length <= LONGEST_RESIDENT_ROW)
            l.capacity = twi_max(l.capacity, twi_round_up(l.length, TWI_LANE_PAD));
        l.step = twi_min(l.length, l.capacity);
        l.block = l.capacity / l.step;
    }
    l.task_results =
        l.block * twi_max(TASK_ELEMENTS / (l.block * l.length / kernel->splits + 1), 1);
    l.tasks_per_piece = twi_ceil_div(l.results, l.task_results);
    return l;
}

static int64_t passes_over_input(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_access *main = twi_main_access(kernel);
    int64_t passes = 1;
    for (int d = 0; space->role[d] == TWI_ROLE_OUTER && !main->stride[d]; d++)
        passes *= space->extent[d];
    return passes;
}

/* The passes take turns, so that all but the first find their part of the input in the cache. */
static int64_t task_in_turn(const layout *l, int64_t task) {
    int64_t each = l->tasks_per_piece / l->passes;
    return task < each * l->passes ? task % l->passes * each + task / l->passes : task;
}

/* Pieces give threads work, and keep the chains of additions short. */
static int64_t splits(const twi_kernel *kernel) {
    layout l = layout_of(kernel);
    return twi_max(l.length / (l.columns ? 256 * l.step : 65536), 1);
}

typedef struct sweep {
    const layout *l;
    twi_machine results, elements;
    int64_t begin, end;
    int worker;
    int64_t visits;
} sweep;

/* False if the task is to give up. */
static bool visit(sweep *s, int64_t first) {
    const layout *l = s->l;
    if (twi_gives_up(l->job, s->worker, s->visits++, 64))
        return false;
    twi_points part = {l->inner_dims, first, twi_min(l->step, s->end - first)};
    twi_points block = s->results.tile.fast;
    twi_machine_move(&s->elements, l->columns ? (twi_tile){part, block} : (twi_tile){block, part});
    return true;
}

/* sums = op(sums, values), for exactly `count`. */
static void accumulate(twi_lanes_fn op, uint32_t *sums, const uint32_t *values, size_t count) {
    size_t whole = count / TWI_LANE_PAD * TWI_LANE_PAD;
    op(sums, sums, values, NULL, whole);
    if (whole == count)
        return;
    uint32_t tail[2][TWI_LANE_PAD] = {{0}};
    size_t bytes = (count - whole) * sizeof *sums;
    memcpy(tail[0], sums + whole, bytes);
    memcpy(tail[1], values + whole, bytes);
    op(tail[0], tail[0], tail[1], NULL, TWI_LANE_PAD);
    memcpy(sums + whole, tail[0], bytes);
}

static bool run_stage(sweep *s, int stage) {
    const layout *l = s->l;
    const twi_instr *reduce = &l->job->kernel->instrs[stage];
    twi_lane_type type = twi_lane_type_of(reduce->dtype);
    twi_lanes_fn op = l->job->simd->ops->op[reduce->op][type];
    uint32_t *sums = twi_register(&s->results, stage);
    size_t block = twi_tile_size(&s->results.tile);
    for (int64_t first = s->begin; first < s->end; first += l->step) {
        if (!visit(s, first))
            return false;
        const uint32_t *values = twi_machine_value(&s->elements, reduce->args[0]);
        size_t count = twi_tile_size(&s->elements.tile);
        uint32_t folded; /* a row that takes several tiles is alone in its block */
        if (!l->columns) {
            l->job->simd->data->fold(first == s->begin ? sums : &folded, values, reduce->op, type,
                                     block, count / block, count / block);
            if (first != s->begin)
                accumulate(op, sums, &folded, 1);
        } else if (first == s->begin) {
            memcpy(sums, values, count * sizeof *sums);
        } else {
            accumulate(op, sums, values, count);
        }
    }
    /* Columns have one line of sums for each line of a tile, which join as a tree. */
    for (size_t lines = l->columns ? (size_t)twi_min(l->step, s->end - s->begin) : 1; lines > 1;
         lines -= lines / 2)
        accumulate(op, sums, sums + (lines - lines / 2) * block, lines / 2 * block);
    s->results.values[stage] = sums;
    return true;
}

/* The patch takes the place of the second machine's registers. */
static void run_windows(sweep *s) {
    const layout *l = s->l;
    int stage = twi_kernel_anchor(l->job->kernel);
    uint32_t *sums = twi_register(&s->results, stage);
    twi_fold_windows(l->job, &l->windows, s->results.tile.fast, (float *)sums,
                     (float *)s->elements.registers);
    s->results.values[stage] = sums;
    twi_machine_store(&s->results, 0);
}

static bool run_block(sweep *s, int64_t piece) {
    const twi_kernel *kernel = s->l->job->kernel;
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TWI_INSTR_REDUCE && !run_stage(s, i))
            return false;
    if (!s->l->per_element)
        twi_machine_store(&s->results, piece);
    for (int64_t first = s->begin; s->l->per_element && first < s->end; first += s->l->step) {
        if (!visit(s, first))
            return false;
        twi_machine_store(&s->elements, 0);
    }
    return true;
}

static void run_task(void *user, int64_t task, int worker) {
    const layout *l = user;
    const twi_kernel *kernel = l->job->kernel;
    char *memory = twi_worker_memory(l->job, worker);
    int64_t piece = task / l->tasks_per_piece;
    sweep s;
    s.l = l;
    s.worker = worker;
    s.visits = 0;
    s.begin = l->length / kernel->splits * piece;
    s.end = piece + 1 == kernel->splits ? l->length : s.begin + l->length / kernel->splits;
    twi_machine_init(&s.results, l->job, memory, (size_t)l->capacity);
    twi_machine_init(&s.elements, l->job, memory + twi_register_bytes(kernel, (size_t)l->capacity),
                     (size_t)l->capacity);
    s.elements.results = &s.results;
    s.elements.inner_dims = l->inner_dims;
    int64_t begin = task_in_turn(l, task % l->tasks_per_piece) * l->task_results;
    int64_t end = twi_min(begin + l->task_results, l->results);
    for (int64_t first = begin; first < end; first += l->block) {
        twi_points block = {l->outer_dims, first, twi_min(l->block, end - first)};
        twi_machine_move(&s.results, (twi_tile){TWI_ONE_POINT, block});
        if (l->windows.patch_bytes)
            run_windows(&s);
        else if (!run_block(&s, piece))
            return;
    }
}

static int tile_dim(const twi_kernel *kernel, const layout *l) {
    return twi_last_dim(&kernel->space, l->columns ? TWI_ROLE_OUTER : TWI_ROLE_INNER);
}

static void run(const twi_job *job) {
    twi_repacked room;
    layout l = layout_of(job->kernel);
    l.passes = passes_over_input(job->kernel);
    l.job = l.windows.patch_bytes ? job : twi_repack(job, tile_dim(job->kernel, &l), &room);
    twi_share_tasks(job, run_task, &l, l.tasks_per_piece * job->kernel->splits);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)simd;
    layout l = layout_of(kernel);
    size_t registers = twi_register_bytes(kernel, (size_t)l.capacity);
    if (l.windows.patch_bytes)
        return (twi_needs){0, registers + l.windows.patch_bytes};
    return (twi_needs){twi_repack_bytes(kernel, tile_dim(kernel, &l)), 2 * registers};
}

const twi_cpu_family twi_reduce_cpu = {splits, needs, run};
