/* The cache-blocked product. A task owns a tile of the output, so threads share nothing and never
 * wait. It packs a block of B for the L2 cache, and passes strips of A's rows over that.
 *
 * Tiles follow the number of threads, but start on whole panels, and the inner range is always cut
 * in the same places. So each sum is worked out in the same way. */
#include "kernels/matmul/cpu/cpu.h"

enum {
    SMALL_SIDE = 16,
    STRIP_ROWS = 8 * TWI_PANEL_ROWS,
    MAX_TILE_SUMS = 1 << 17, /* that wait for an epilogue */
    SHORTEST_SEGMENT = 128,
    SLICE_PRODUCTS = 1 << 26
};

static const double FLOPS_PER_SECOND = 8e10, LOADS_PER_SECOND = 4e9, SECONDS_PER_TILE = 2e-7;
static const double SHORTEST_TASK = 1e-5;

/* A length in nearly equal parts, which start on whole units. */
typedef struct cut {
    int64_t total, unit, parts;
} cut;

typedef struct gemm {
    const twi_job *job;
    const twi_kernel *kernel;
    const twi_simd_matmul *simd;
    twi_matmul m;
    bool is_float, reads_a_in_place, stores_directly, tries_pairs;
    int64_t block_depth;
    /* No tile crosses from one segment of the columns to the next, as from image to image of a
     * convolution's batch. `cols` cuts each segment. */
    int64_t segments;
    cut rows, cols;
    int64_t tiles_per_task, threads;
    /* Where each part of a worker's memory starts, behind its `offsets`. */
    size_t block_at, strip_at, paired_block_at, paired_strip_at, loader_at, sums_at, epilogue_at;
} gemm;

typedef struct offsets {
    int64_t rows[STRIP_ROWS], cols[TWI_MAX_BLOCK_COLS], a_inner[TWI_MAX_BLOCK_DEPTH],
        b_inner[TWI_MAX_BLOCK_DEPTH];
} offsets;

typedef struct tile {
    char *memory;
    int64_t batch, piece, first_row, rows, first_col, cols;
    int64_t begin, end; /* of the inner range */
    int64_t a_start, b_start;
    float *sums;
    int64_t pitch;
} tile;

/* ---- Planning ---- */

static bool is_even(const twi_operand *operand, twi_role role) {
    return twi_even_run(operand->space, operand->access, role) ==
           twi_role_size(operand->space, role);
}

static int64_t stride_of(const twi_operand *operand, twi_role role) {
    return operand->access->stride[twi_last_dim(operand->space, role)];
}

static int64_t row_stride(const twi_space *space, const twi_access *access) {
    return access->stride[twi_last_dim(space, TWI_ROLE_ROW)];
}

static bool is_read_in_place(const twi_operand *operand) {
    return twi_is_plain_load(operand->value) && twi_is_word(operand->dtype);
}

static int64_t units_of(cut c) { return twi_ceil_div(c.total, c.unit); }

static cut cut_up_to(int64_t total, int64_t limit, int64_t unit) {
    return (cut){total, unit, twi_ceil_div(total, limit / unit * unit)};
}

static int64_t part_start(cut c, int64_t part) {
    return twi_min(units_of(c) * part / c.parts * c.unit, c.total);
}

/* No part is longer, in whole units. */
static int64_t part_room(cut c) { return twi_ceil_div(units_of(c), c.parts) * c.unit; }

/* The last part has the most units, but may not fill its last. */
static int64_t longest_part(cut c) {
    bool only_last_is_long = c.parts == 1 || units_of(c) % c.parts == 1;
    return only_last_is_long ? c.total - part_start(c, c.parts - 1) : part_room(c);
}

/* The odd number of cache lines keeps a strip's rows in different cache sets. */
static int64_t padded_pitch(int64_t values) {
    return twi_round_up(values, TWI_LANE_PAD) | TWI_LANE_PAD;
}

static size_t behind(size_t start, int64_t values) {
    return (size_t)twi_round_up((int64_t)start + values * (int64_t)sizeof(float),
                                TWI_CPU_ALIGNMENT);
}

/* With few rows, fetching B takes as long as using it. Its blocks are then long in the direction of
 * its memory, and thin across it, so that the next fits the cache too and the first is soon there.
 */
static void size_blocks(gemm *g) {
    int64_t cols = g->simd->block_cols, depth = g->simd->block_depth;
    if (g->m.rows <= 4 * STRIP_ROWS && g->m.rows < g->m.cols && is_even(&g->m.b, TWI_ROLE_INNER)) {
        int64_t thinning = g->m.rows <= STRIP_ROWS ? 4 : 2;
        bool along_k = twi_runs_along_k(g->kernel, 1);
        cols = along_k ? cols / thinning : twi_min(2 * cols, TWI_MAX_BLOCK_COLS);
        depth = along_k ? TWI_MAX_BLOCK_DEPTH : depth / thinning;
    } else if (g->m.cols <= cols / 2) {
        depth = TWI_MAX_BLOCK_DEPTH;
    }
    g->block_depth = part_room(cut_up_to(twi_max(g->m.depth, 1), depth, TWI_DOT_BLOCK));
    g->cols = cut_up_to(g->m.cols / g->segments, cols, g->simd->panel_cols);
}

/* With the largest tiles, which threads may then cut down. */
static gemm plan_gemm(const twi_kernel *kernel, const twi_simd_matmul *simd) {
    gemm g = {.kernel = kernel, .simd = simd, .m = twi_matmul_of(kernel)};
    g.reads_a_in_place = is_read_in_place(&g.m.a) && is_even(&g.m.a, TWI_ROLE_ROW) &&
                         is_even(&g.m.a, TWI_ROLE_INNER) && stride_of(&g.m.a, TWI_ROLE_INNER) == 1;
    int64_t run = twi_direct_run(kernel);
    g.stores_directly = run >= twi_min(g.m.cols, SHORTEST_SEGMENT);
    g.segments = g.stores_directly ? g.m.cols / run : 1;
    g.is_float = twi_is_float(kernel->instrs[twi_kernel_anchor(kernel)].dtype);
    g.tries_pairs =
        simd->multiply_pairs && (!g.is_float || g.m.a.dtype == TNW_U8 || g.m.b.dtype == TNW_U8);
    size_blocks(&g);
    int64_t tile_cols = part_room(g.cols);
    int64_t most_rows = g.stores_directly ? INT32_MAX : MAX_TILE_SUMS / tile_cols;
    if (!TWI_NATIVE) /* A page waits for each tile. */
        most_rows = twi_min(
            most_rows, twi_max(4 * STRIP_ROWS, SLICE_PRODUCTS / tile_cols / twi_max(g.m.depth, 1)));
    g.rows = cut_up_to(g.m.rows, most_rows, TWI_PANEL_ROWS);
    int64_t sums =
        g.stores_directly ? 0 : part_room(g.rows) * padded_pitch(tile_cols) + TWI_LANE_PAD;
    g.block_at = behind(sizeof(offsets), 0);
    g.strip_at = behind(g.block_at, g.block_depth * tile_cols);
    int64_t paired_depth = g.tries_pairs ? g.block_depth / 2 : 0;
    g.paired_block_at = behind(g.strip_at, STRIP_ROWS * padded_pitch(g.block_depth));
    g.paired_strip_at = behind(g.paired_block_at, paired_depth * tile_cols);
    g.loader_at = behind(g.paired_strip_at, STRIP_ROWS * padded_pitch(paired_depth));
    g.sums_at = behind(g.loader_at + twi_loader_bytes(kernel), 0);
    g.epilogue_at = behind(g.sums_at, sums);
    return g;
}

static int64_t tile_count(const gemm *g) {
    return g->m.batches * g->kernel->splits * g->rows.parts * g->segments * g->cols.parts;
}

/* For each step of the inner range. B is always packed, while A is mostly read in place. */
static double step_seconds(const gemm *g, int64_t rows, int64_t cols) {
    double flops = 2 * (double)rows * (double)twi_round_up(cols, g->simd->lanes);
    double loads = (double)rows * (g->reads_a_in_place ? 0.5 : 1) + (double)cols;
    return flops / FLOPS_PER_SECOND + loads / LOADS_PER_SECOND;
}

static double seconds_for(const gemm *g) {
    return (double)g->m.batches *
           (step_seconds(g, g->m.rows, g->m.cols) * (double)g->m.depth + SECONDS_PER_TILE);
}

/* What the busiest thread takes for each step. */
static double share_seconds(const gemm *g) {
    return (double)twi_ceil_div(tile_count(g), g->threads) *
           step_seconds(g, longest_part(g->rows), longest_part(g->cols));
}

/* Cuts the tiles further if that evens out the threads' shares. For each cut of the columns, it
 * tries those of the rows that fill the threads' last round, and the next. */
static void share_tiles(gemm *g) {
    if (g->threads == 1 || tile_count(g) >= 16 * g->threads)
        return;
    gemm trial = *g;
    int64_t fewest = g->rows.parts,
            most_cols = twi_min(units_of(g->cols), g->cols.parts + g->threads);
    double least = share_seconds(g);
    for (; trial.cols.parts <= most_cols; trial.cols.parts++) {
        int64_t across = tile_count(&trial) / trial.rows.parts;
        for (int64_t more = 0; more <= 1; more++) {
            int64_t places = twi_round_up(across * fewest, g->threads) + more * g->threads;
            trial.rows.parts = twi_min(places / across, units_of(g->rows));
            if (share_seconds(&trial) < least) {
                least = share_seconds(&trial);
                g->rows = trial.rows;
                g->cols = trial.cols;
            }
        }
    }
}

/* ---- Running ---- */

static tile tile_at(const gemm *g, int64_t index, char *memory) {
    const twi_space *space = &g->kernel->space;
    int64_t across = g->segments * g->cols.parts, matrix = index / (across * g->rows.parts);
    int64_t row = index / across % g->rows.parts, col = index % g->cols.parts;
    tile t = {memory, matrix / g->kernel->splits, matrix % g->kernel->splits};
    t.first_row = part_start(g->rows, row);
    t.rows = part_start(g->rows, row + 1) - t.first_row;
    t.first_col = part_start(g->cols, col);
    t.cols = part_start(g->cols, col + 1) - t.first_col;
    t.first_col += index % across / g->cols.parts * g->cols.total;
    t.begin = twi_piece_start(g->kernel, g->m.depth, t.piece);
    t.end = twi_piece_start(g->kernel, g->m.depth, t.piece + 1);
    t.a_start = twi_batch_start(space, g->m.a.access, t.batch);
    t.b_start = twi_batch_start(space, g->m.b.access, t.batch);
    t.sums = (float *)(memory + g->sums_at);
    t.pitch = padded_pitch(t.cols);
    if (g->stores_directly) {
        const twi_access *store = &g->kernel->accesses[0];
        t.pitch = row_stride(space, store);
        t.sums = (float *)g->job->data[0] +
                 (twi_element_at(space, store, t.batch, t.first_row, t.first_col) +
                  t.piece * g->kernel->split_stride);
    }
    return t;
}

/* The memory of the tile's block of B at `first`, if that is a matrix. It is spread over the work
 * on `now`, a block of the same depth. */
static twi_prefetch prefetch_of(const gemm *g, const tile *t, int64_t first, const tile *now) {
    const twi_operand *b = &g->m.b;
    if (!t || !twi_is_plain(b->dtype) || !is_even(b, TWI_ROLE_INNER) ||
        twi_even_run(b->space, b->access, TWI_ROLE_COL) < g->cols.total)
        return (twi_prefetch){0};
    int64_t size = twi_dtype(b->dtype)->block_bytes;
    int64_t down = stride_of(b, TWI_ROLE_INNER), across = stride_of(b, TWI_ROLE_COL);
    int64_t depth = twi_min(g->block_depth, t->end - first);
    int64_t start = twi_element_at(b->space, b->access, t->batch, 0, t->first_col) + first * down;
    twi_prefetch f = {(uintptr_t)g->job->data[b->buffer] + (uintptr_t)(start * size)};
    f.runs = across == 1 ? depth : down == 1 ? t->cols : 0;
    f.bytes = (across == 1 ? t->cols : depth) * size;
    f.pitch = (across == 1 ? down : across) * size;
    if (f.pitch % TWI_CACHE_LINE || f.start % TWI_CACHE_LINE)
        f.bytes += TWI_CACHE_LINE - 1;
    int64_t bursts = twi_ceil_div(now->rows, TWI_PANEL_ROWS) *
                     twi_ceil_div(now->cols, g->simd->panel_cols) *
                     twi_ceil_div(g->block_depth, TWI_BURST_DEPTH);
    f.burst = twi_max(twi_ceil_div(f.runs * twi_ceil_div(f.bytes, TWI_CACHE_LINE), bursts), 4);
    return f;
}

/* A block of B, in the forms that strips have needed so far. */
typedef struct block {
    int64_t first, depth;
    bool is_packed;
    int64_t size; /* of its values as pairs; TWI_PAIR_LIMIT if it has none */
} block;

static twi_packing packing_of(const gemm *g, const tile *t, const block *b, size_t place) {
    offsets *at = (offsets *)t->memory;
    twi_list_offsets(at->b_inner, &g->m.b, TWI_ROLE_INNER, b->first, b->depth);
    return (twi_packing){.from = &g->m.b,
                         .batch = t->batch,
                         .start = t->b_start,
                         .down = {TWI_ROLE_INNER, at->b_inner, b->first, b->depth},
                         .across = {TWI_ROLE_COL, at->cols, t->first_col, t->cols},
                         .out = (float *)(t->memory + place),
                         .width = g->simd->panel_cols,
                         .memory = t->memory + g->loader_at};
}

static const float *packed_block(const gemm *g, const tile *t, block *b) {
    if (!b->is_packed) {
        twi_packing packing = packing_of(g, t, b, g->block_at);
        twi_pack(g->job, &packing);
        b->is_packed = true;
    }
    return (const float *)(t->memory + g->block_at);
}

static void pair_block(const gemm *g, const tile *t, block *b, twi_product p) {
    twi_packing packing = packing_of(g, t, b, g->paired_block_at);
    b->size = twi_pack_codes(g->job, &packing);
    if (b->size < TWI_PAIR_LIMIT)
        return;
    p.b = packed_block(g, t, b);
    b->size = g->simd->pair_panels(packing.out, &p);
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
                                    .across = {TWI_ROLE_INNER, at->a_inner, first, p->depth},
                                    .out = strip,
                                    .width = p->a_pitch,
                                    .memory = t->memory + g->loader_at});
}

static void finish_strip(const gemm *g, const tile *t, int64_t row, const twi_product *p) {
    twi_sums sums = {t->piece, t->batch * g->m.rows + row, p->rows, t->first_col, t->cols, p->c,
                     t->pitch};
    twi_run_epilogue(g->job, t->memory + g->epilogue_at, &sums);
}

/* Quantised operands are small whole numbers, even as f32. While every partial sum of those is
 * exact, the result is the same in either loop. */
static void multiply_strip(const gemm *g, const tile *t, block *b, twi_product p) {
    float *strip = (float *)(t->memory + g->paired_strip_at);
    int64_t depth = twi_ceil_div(p.depth, 2), pitch = padded_pitch(depth);
    int64_t a_size =
        b->size < TWI_PAIR_LIMIT ? g->simd->pair_rows(strip, pitch, &p) : TWI_PAIR_LIMIT;
    if (a_size == TWI_PAIR_LIMIT || (g->is_float && a_size * b->size * p.depth > 1 << 24)) {
        p.b = packed_block(g, t, b);
        (g->is_float ? g->simd->multiply : g->simd->multiply_integers)(&p);
        return;
    }
    p.a = strip;
    p.b = (const float *)(t->memory + g->paired_block_at);
    p.a_pitch = pitch;
    p.depth = depth;
    g->simd->multiply_pairs(&p);
}

/* Multiplies a strip, and runs the epilogue if that was its last block. */
static void run_strip(const gemm *g, const tile *t, int64_t row, block *b, twi_product p) {
    bool is_last = b->first + p.depth == t->end;
    twi_finish finish;
    if (is_last && g->stores_directly) {
        finish = twi_finish_at(g->job, t->batch, t->first_row + row, t->first_col);
        p.finish = &finish;
    }
    p.rows = twi_min(STRIP_ROWS, t->rows - row);
    p.c = t->sums + row * t->pitch;
    fetch_strip(g, t, t->first_row + row, b->first, &p);
    multiply_strip(g, t, b, p);
    if (is_last && !g->stores_directly)
        finish_strip(g, t, t->first_row + row, &p);
}

/* `next` is the tile that this thread is likely to take next, or NULL. */
static void run_tile(const gemm *g, const tile *t, const tile *next, int worker) {
    int64_t strips = 0;
    offsets *at = (offsets *)t->memory;
    twi_list_offsets(at->cols, &g->m.b, TWI_ROLE_COL, t->first_col, t->cols);
    for (int64_t k = t->begin; k == t->begin || k < t->end; k += g->block_depth) {
        twi_product p = {.c_pitch = t->pitch, .cols = t->cols, .adds = k > t->begin, !g->is_float};
        p.depth = twi_min(g->block_depth, t->end - k);
        block b = {k, p.depth, false, TWI_PAIR_LIMIT};
        twi_prefetch prefetch = k + p.depth < t->end
                                    ? prefetch_of(g, t, k + p.depth, t)
                                    : prefetch_of(g, next, next ? next->begin : 0, t);
        p.prefetch = &prefetch;
        if (g->tries_pairs)
            pair_block(g, t, &b, p);
        if (!g->reads_a_in_place)
            twi_list_offsets(at->a_inner, &g->m.a, TWI_ROLE_INNER, k, p.depth);
        for (int64_t row = 0; row < t->rows; row += STRIP_ROWS) {
            if (twi_gives_up(g->job, worker, strips++, 8))
                return;
            run_strip(g, t, row, &b, p);
        }
    }
}

/* Packing costs more than it saves on such matrices, each of which is one tile. */
static bool is_small(const gemm *g) {
    const twi_space *space = &g->kernel->space;
    bool has_epilogue = twi_kernel_anchor(g->kernel) < g->kernel->instr_count - 1;
    return g->is_float && g->stores_directly && !has_epilogue && g->reads_a_in_place &&
           is_read_in_place(&g->m.b) && g->m.cols >= 4 &&
           twi_max(twi_max(g->m.rows, g->m.cols), g->m.depth) <= SMALL_SIDE &&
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
    char *memory = twi_worker_memory(g->job, worker);
    int64_t tiles = tile_count(g), end = twi_min(tiles, (task + 1) * g->tiles_per_task);
    tile next = tile_at(g, task * g->tiles_per_task, memory);
    for (int64_t index = task * g->tiles_per_task + 1; index <= end; index++) {
        tile t = next;
        /* Threads tend to take tasks in turn. */
        int64_t likely = index < end ? index : (task + g->threads) * g->tiles_per_task;
        if (likely < tiles)
            next = tile_at(g, likely, memory);
        run_tile(g, &t, likely < tiles ? &next : NULL, worker);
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
    g.threads = twi_min(twi_threads_count(job->threads), most_tasks);
    if (!small)
        share_tiles(&g);
    int64_t tiles = small ? g.m.batches : tile_count(&g);
    g.tiles_per_task = twi_max(1, tiles / most_tasks);
    twi_threads_run(job->threads, small ? run_small_task : run_task, &g,
                    twi_ceil_div(tiles, g.tiles_per_task), seconds);
}
