/* The cache-blocked product. A task owns a tile of the output, so threads share nothing and never
 * wait. It packs a block of B for the L2 cache, and passes strips of A's rows over that.
 *
 * Tiles follow the number of threads, but start on whole panels, and the inner range is always cut
 * in the same places. So each sum is worked out in the same way. */
#include "kernels/matmul/cpu/cpu.h"

#include <string.h>

enum {
    SMALL_SIDE = 16,
    STRIP_ROWS = 8 * TWI_PANEL_ROWS,
    MAX_TILE_SUMS = 1 << 17 /* that wait for an epilogue */
};

static const double FLOPS_PER_SECOND = 8e10, LOADS_PER_SECOND = 4e9, SECONDS_PER_TILE = 2e-7;
static const double SHORTEST_TASK = 1e-5;

typedef struct gemm {
    const twi_job *job;
    const twi_kernel *kernel;
    const twi_simd_matmul *simd;
    twi_matmul m;
    bool is_float, reads_a_in_place, stores_directly;
    int64_t block_depth;
    int64_t tile_rows, tile_cols;
    int64_t tiles_per_task;
    /* Where each part of a worker's memory starts, behind its `offsets`. */
    size_t block_at, strip_at, loader_at, sums_at, epilogue_at;
} gemm;

typedef struct offsets {
    int64_t rows[STRIP_ROWS], cols[TWI_MAX_BLOCK_COLS], inner[TWI_MAX_BLOCK_DEPTH];
} offsets;

typedef struct tile {
    char *memory;
    int64_t batch, piece, first_row, rows, first_col, cols;
    int64_t a_start, b_start;
    float *sums;
    int64_t pitch;
} tile;

/* ---- Planning ---- */

/* Whether the rows, and the points of `fast`, make a matrix with contiguous rows. */
static bool is_matrix(const twi_space *space, const twi_access *access, twi_role fast) {
    return twi_even_run(space, access, TWI_ROLE_ROW) == twi_role_size(space, TWI_ROLE_ROW) &&
           twi_even_run(space, access, fast) == twi_role_size(space, fast) &&
           access->stride[twi_last_dim(space, fast)] == 1;
}

static int64_t row_stride(const twi_space *space, const twi_access *access) {
    return access->stride[twi_last_dim(space, TWI_ROLE_ROW)];
}

static bool is_read_in_place(const twi_operand *operand) {
    return twi_is_plain_load(operand->value) && twi_is_word(operand->dtype);
}

static bool can_store_directly(const twi_kernel *kernel) {
    const twi_instr *last = &kernel->instrs[kernel->instr_count - 1];
    bool can = last->kind == TWI_INSTR_MATMUL && kernel->buffers[0].dtype == last->dtype &&
               !kernel->adds && kernel->accesses[0].index == TWI_NO_INDEX &&
               is_matrix(&kernel->space, &kernel->accesses[0], TWI_ROLE_COL);
    for (const twi_instr *at = kernel->instrs; at < last; at++)
        can &= at->kind != TWI_INSTR_LOAD || at->buffer;
    return can;
}

/* The size of `parts` nearly equal parts, in whole units. */
static int64_t part_size(int64_t total, int64_t parts, int64_t unit) {
    return twi_round_up(twi_ceil_div(total, parts), unit);
}

static int64_t part_up_to(int64_t total, int64_t limit, int64_t unit) {
    return part_size(total, twi_ceil_div(total, limit / unit * unit), unit);
}

/* The odd number of cache lines keeps a strip's rows in different cache sets. */
static int64_t padded_pitch(int64_t values) {
    return twi_round_up(values, TWI_LANE_PAD) | TWI_LANE_PAD;
}

static size_t behind(size_t start, int64_t values) {
    return (size_t)twi_round_up((int64_t)start + values * (int64_t)sizeof(float),
                                TWI_CPU_ALIGNMENT);
}

/* With the largest tiles, which threads may then cut down. */
static gemm plan_gemm(const twi_kernel *kernel, const twi_simd_matmul *simd) {
    gemm g = {.kernel = kernel, .simd = simd, .m = twi_matmul_of(kernel)};
    g.reads_a_in_place =
        is_read_in_place(&g.m.a) && is_matrix(&kernel->space, g.m.a.access, TWI_ROLE_INNER);
    g.stores_directly = can_store_directly(kernel);
    g.is_float = twi_is_float(kernel->instrs[twi_kernel_anchor(kernel)].dtype);
    g.block_depth = part_up_to(twi_max(g.m.depth, 1), simd->block_depth, TWI_DOT_BLOCK);
    g.tile_cols = part_up_to(g.m.cols, simd->block_cols, simd->panel_cols);
    int64_t most_rows = g.stores_directly ? INT32_MAX : MAX_TILE_SUMS / g.tile_cols;
    g.tile_rows = part_up_to(g.m.rows, most_rows, TWI_PANEL_ROWS);
    int64_t sums = g.stores_directly ? 0 : g.tile_rows * padded_pitch(g.tile_cols) + TWI_LANE_PAD;
    g.block_at = behind(sizeof(offsets), 0);
    g.strip_at = behind(g.block_at, g.block_depth * g.tile_cols);
    g.loader_at = behind(g.strip_at, STRIP_ROWS * padded_pitch(g.block_depth));
    g.sums_at = behind(g.loader_at + twi_loader_bytes(kernel), 0);
    g.epilogue_at = behind(g.sums_at, sums);
    return g;
}

static int64_t tile_count(const gemm *g) {
    return g->m.batches * g->kernel->splits * twi_ceil_div(g->m.rows, g->tile_rows) *
           twi_ceil_div(g->m.cols, g->tile_cols);
}

static double seconds_for(const gemm *g) {
    double rows = (double)g->m.rows, cols = (double)twi_round_up(g->m.cols, g->simd->lanes);
    double per_step = 2 * rows * cols / FLOPS_PER_SECOND + (rows + cols) / LOADS_PER_SECOND;
    return (double)g->m.batches * (per_step * (double)g->m.depth + SECONDS_PER_TILE);
}

/* The next smaller size of equal parts. */
static int64_t smaller_part(int64_t total, int64_t size, int64_t unit) {
    return part_up_to(total, size - unit, unit);
}

/* Cuts tiles until the threads' shares are even. Each row of tiles packs B again, while A is mostly
 * read in place, so tall tiles are cheaper than wide ones. */
static void share_tiles(gemm *g, int64_t threads) {
    for (;;) {
        int64_t tiles = tile_count(g);
        if (tiles * 10 >= twi_round_up(tiles, threads) * 9)
            return;
        bool can_narrow = g->tile_cols > g->simd->panel_cols;
        if (can_narrow && g->tile_rows <= 2 * g->tile_cols)
            g->tile_cols = smaller_part(g->m.cols, g->tile_cols, g->simd->panel_cols);
        else if (g->tile_rows > 2 * TWI_PANEL_ROWS)
            g->tile_rows = smaller_part(g->m.rows, g->tile_rows, TWI_PANEL_ROWS);
        else
            return;
    }
}

/* ---- Running ---- */

static tile tile_at(const gemm *g, int64_t index, char *memory) {
    const twi_space *space = &g->kernel->space;
    int64_t across = twi_ceil_div(g->m.cols, g->tile_cols);
    int64_t down = twi_ceil_div(g->m.rows, g->tile_rows), matrix = index / (across * down);
    tile t = {memory, matrix / g->kernel->splits, matrix % g->kernel->splits};
    t.first_row = index / across % down * g->tile_rows;
    t.first_col = index % across * g->tile_cols;
    t.rows = twi_min(g->tile_rows, g->m.rows - t.first_row);
    t.cols = twi_min(g->tile_cols, g->m.cols - t.first_col);
    t.a_start = twi_batch_start(space, g->m.a.access, t.batch);
    t.b_start = twi_batch_start(space, g->m.b.access, t.batch);
    t.sums = (float *)(memory + g->sums_at);
    t.pitch = padded_pitch(t.cols);
    if (g->stores_directly) {
        const twi_access *store = &g->kernel->accesses[0];
        t.pitch = row_stride(space, store);
        t.sums = (float *)g->job->data[0] +
                 (twi_batch_start(space, store, t.batch) + t.piece * g->kernel->split_stride +
                  t.first_row * t.pitch + t.first_col);
    }
    return t;
}

static const float *pack_block(const gemm *g, const tile *t, int64_t first, int64_t depth) {
    offsets *at = (offsets *)t->memory;
    float *block = (float *)(t->memory + g->block_at);
    int64_t width = g->simd->panel_cols, ragged = t->cols % width;
    /* Stale values in the unused lanes could be subnormal, and slow. */
    if (t->cols % g->simd->lanes)
        memset(block + (t->cols - ragged) * depth, 0, (size_t)(width * depth) * sizeof(float));
    twi_list_offsets(at->inner, &g->m.b, TWI_ROLE_INNER, first, depth);
    twi_pack(g->job, &(twi_packing){.from = &g->m.b,
                                    .batch = t->batch,
                                    .start = t->b_start,
                                    .down = {TWI_ROLE_INNER, at->inner, first, depth},
                                    .across = {TWI_ROLE_COL, at->cols, t->first_col, t->cols},
                                    .out = block,
                                    .width = width,
                                    .memory = t->memory + g->loader_at});
    return block;
}

/* Gives the product its rows of A. */
static void fetch_strip(const gemm *g, const tile *t, int64_t row, int64_t first, twi_product *p) {
    if (g->reads_a_in_place) {
        p->a_pitch = row_stride(&g->kernel->space, g->m.a.access);
        p->a = (const float *)g->job->data[g->m.a.buffer] + (t->a_start + row * p->a_pitch + first);
        return;
    }
    offsets *at = (offsets *)t->memory;
    float *strip = (float *)(t->memory + g->strip_at);
    p->a = strip;
    p->a_pitch = padded_pitch(p->depth);
    twi_list_offsets(at->rows, &g->m.a, TWI_ROLE_ROW, row, p->rows);
    twi_pack(g->job, &(twi_packing){.from = &g->m.a,
                                    .batch = t->batch,
                                    .start = t->a_start,
                                    .down = {TWI_ROLE_ROW, at->rows, row, p->rows},
                                    .across = {TWI_ROLE_INNER, at->inner, first, p->depth},
                                    .out = strip,
                                    .width = p->a_pitch,
                                    .memory = t->memory + g->loader_at});
}

static void finish_strip(const gemm *g, const tile *t, int64_t row, const twi_product *p) {
    twi_sums sums = {t->piece, t->batch * g->m.rows + row, p->rows, t->first_col, t->cols, p->c,
                     t->pitch};
    twi_run_epilogue(g->job, t->memory + g->epilogue_at, &sums);
}

static void run_tile(const gemm *g, const tile *t, int worker) {
    int64_t strips = 0;
    offsets *at = (offsets *)t->memory;
    int64_t begin = twi_piece_start(g->kernel, g->m.depth, t->piece);
    int64_t end = twi_piece_start(g->kernel, g->m.depth, t->piece + 1);
    twi_list_offsets(at->cols, &g->m.b, TWI_ROLE_COL, t->first_col, t->cols);
    for (int64_t k = begin; k == begin || k < end; k += g->block_depth) {
        twi_product p = {.c_pitch = t->pitch, .cols = t->cols, .adds = k > begin};
        p.depth = twi_min(g->block_depth, end - k);
        p.b = pack_block(g, t, k, p.depth);
        if (!g->reads_a_in_place)
            twi_list_offsets(at->inner, &g->m.a, TWI_ROLE_INNER, k, p.depth);
        for (int64_t row = 0; row < t->rows; row += STRIP_ROWS) {
            if (twi_gives_up(g->job, worker, strips++, 8))
                return;
            p.rows = twi_min(STRIP_ROWS, t->rows - row);
            p.c = t->sums + row * t->pitch;
            fetch_strip(g, t, t->first_row + row, k, &p);
            (g->is_float ? g->simd->multiply : g->simd->multiply_integers)(&p);
            if (!g->stores_directly && k + p.depth == end)
                finish_strip(g, t, t->first_row + row, &p);
        }
    }
}

/* Packing costs more than it saves on such matrices, each of which is one tile. */
static bool is_small(const gemm *g) {
    const twi_space *space = &g->kernel->space;
    return g->is_float && g->stores_directly && g->reads_a_in_place && is_read_in_place(&g->m.b) &&
           g->m.cols >= 4 && twi_max(twi_max(g->m.rows, g->m.cols), g->m.depth) <= SMALL_SIDE &&
           g->m.b.access->stride[twi_last_dim(space, TWI_ROLE_COL)] == 1 &&
           twi_even_run(space, g->m.b.access, TWI_ROLE_COL) == g->m.cols &&
           twi_role_mask(space, TWI_ROLE_INNER) == 1u << twi_last_dim(space, TWI_ROLE_INNER);
}

static void run_small_task(void *user, int64_t task, int worker) {
    const gemm *g = user;
    const twi_space *space = &g->kernel->space;
    const twi_access *a = g->m.a.access, *b = g->m.b.access, *c = &g->kernel->accesses[0];
    int64_t b_pitch = b->stride[twi_last_dim(space, TWI_ROLE_INNER)];
    int64_t end = twi_min(g->m.batches, (task + 1) * g->tiles_per_task);
    twi_product p = {
        .a_pitch = row_stride(space, a), row_stride(space, c), g->m.rows, g->m.cols, g->m.depth};
    (void)worker;
    for (int64_t batch = task * g->tiles_per_task; batch < end; batch++) {
        p.a = (const float *)g->job->data[g->m.a.buffer] + twi_batch_start(space, a, batch);
        p.b = (const float *)g->job->data[g->m.b.buffer] + twi_batch_start(space, b, batch);
        p.c = (float *)g->job->data[0] + twi_batch_start(space, c, batch);
        g->simd->multiply_small(&p, b_pitch);
    }
}

static void run_task(void *user, int64_t task, int worker) {
    const gemm *g = user;
    int64_t end = twi_min(tile_count(g), (task + 1) * g->tiles_per_task);
    for (int64_t index = task * g->tiles_per_task; index < end; index++) {
        tile t = tile_at(g, index, twi_worker_memory(g->job, worker));
        run_tile(g, &t, worker);
    }
}

twi_needs twi_gemm_needs(const twi_kernel *kernel, const twi_simd *simd) {
    gemm g = plan_gemm(kernel, simd->matmul);
    return (twi_needs){0, g.epilogue_at + (g.stores_directly ? 0 : twi_epilogue_bytes(kernel))};
}

void twi_gemm_run(const twi_job *job) {
    gemm g = plan_gemm(job->kernel, job->simd->matmul);
    g.job = job;
    double seconds = seconds_for(&g);
    int64_t most_tasks = (int64_t)(seconds / SHORTEST_TASK) + 1;
    bool small = is_small(&g);
    if (!small)
        share_tiles(&g, twi_min(twi_threads_count(job->threads), most_tasks));
    int64_t tiles = small ? g.m.batches : tile_count(&g);
    g.tiles_per_task = twi_max(1, tiles / most_tasks);
    twi_threads_run(job->threads, small ? run_small_task : run_task, &g,
                    twi_ceil_div(tiles, g.tiles_per_task), seconds);
}
