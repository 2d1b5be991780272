/* The ways to run a product on a GPU, and the rules that pick one. */
#include "kernels/matmul/gpu/gpu.h"

/* ---- Tiles ---- */

typedef struct tiling {
    uint16_t tile_m, tile_n, tile_k, thread_m, thread_n, buffers;
    /* Its share of the best rate, on a device that it fills; the same with a masked operand; and
     * with a masked image whose rows are whole quads, which takes fewer registers. */
    float rate, masked_rate, image_rate;
} tiling;

/* Rates are as measured on Hopper GPUs. The oblong tiles with two buffers run out of registers for
 * some layouts, so their rates leave them to the tuner. */
static const tiling tilings[] = {
    {128, 128, 32, 8, 8, 1, 1.00f, 0.80f, 0.94f},  {128, 128, 16, 8, 8, 2, 0.95f, 0.78f, 1.00f},
    {128, 128, 8, 8, 8, 2, 0.96f, 0.88f, 0.94f},   {128, 128, 8, 8, 8, 1, 0.78f, 0.92f, 0.94f},
    {128, 256, 16, 8, 16, 1, 0.85f, 0.85f, 0.85f}, {128, 64, 16, 8, 8, 2, 0.60f, 0.60f, 0.80f},
    {128, 64, 16, 8, 8, 1, 0.80f, 0.88f, 1.04f},   {64, 256, 16, 8, 8, 1, 0.84f, 0.70f, 0.89f},

    {64, 128, 16, 8, 8, 1, 0.74f, 0.66f, 0.98f},   {64, 128, 16, 8, 8, 2, 0.55f, 0.70f, 0.56f},
    {64, 128, 8, 8, 8, 2, 0.55f, 0.72f, 0.75f},    {64, 64, 16, 8, 8, 2, 0.83f, 0.66f, 0.73f},
    {64, 64, 16, 4, 4, 1, 0.62f, 0.56f, 0.76f},    {32, 256, 8, 8, 8, 2, 0.40f, 0.50f, 0.55f},
    {32, 64, 16, 4, 4, 1, 0.66f, 0.52f, 0.70f},    {32, 32, 16, 4, 4, 1, 0.55f, 0.48f, 0.64f},
    {16, 128, 16, 4, 4, 1, 0.45f, 0.35f, 0.35f},   {128, 16, 16, 4, 4, 1, 0.45f, 0.40f, 0.40f},
    {16, 32, 16, 4, 4, 1, 0.45f, 0.35f, 0.35f},
};

static twi_variant tiled(const tiling *t, int splits) {
    int across = t->tile_n / t->thread_n;
    int down = t->tile_m / t->thread_m;
    return (twi_variant){
        TWI_MATMUL_TILES, (uint16_t)(across * down), t->tile_k, .tile_m = t->tile_m,
        .tile_n = t->tile_n, .tile_k = t->tile_k, .thread_m = t->thread_m, .thread_n = t->thread_n,
        .warp_n = (uint16_t)twi_min(across, 8), .buffers = t->buffers,
        /* Blocks cost registers, which pays only if every thread loads one. */
        .transposes = across * down < 256 || t->tile_m * t->tile_k >= 16 * across * down,
        .splits = (uint16_t)splits};
}

/* What a tiling's cost depends on. */
typedef struct product {
    int64_t batch, rows, cols, depth;
    bool masked, is_image;
} product;

static product product_of(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    bool masks_first = twi_operand_load(kernel, 0)->arg_count,
         masks_second = twi_operand_load(kernel, 1)->arg_count;
    bool has_whole_quads = space->extent[twi_last_dim(space, TWI_ROLE_COL)] % 4 == 0;
    return (product){twi_role_size(space, TWI_ROLE_OUTER),
                     twi_role_size(space, TWI_ROLE_ROW),
                     twi_role_size(space, TWI_ROLE_COL),
                     twi_role_size(space, TWI_ROLE_INNER),
                     masks_first || masks_second,
                     masks_second && !masks_first && has_whole_quads &&
                         !twi_runs_along_k(kernel, 1)};
}

/* In multiply-adds of one core. */
static double tiling_cost(const tiling *t, const product *p, int64_t splits) {
    const double tile_overhead = 48;   /* in inner steps: the first loads and the epilogue */
    const double launch = 800e3;       /* one more dispatch */
    const double partial_result = 0.5; /* writing one and reading it back */
    int64_t groups =
        p->batch * twi_ceil_div(p->rows, t->tile_m) * twi_ceil_div(p->cols, t->tile_n) * splits;
    double per_core = (double)twi_ceil_div(groups, TWI_ASSUMED_CORES);
    /* Images come in sizes that fill the last round on one device and just pass it on another. */
    if (p->masked && per_core > 1)
        per_core = (double)groups / TWI_ASSUMED_CORES + 0.5;
    double threads = per_core * tiled(t, 1).threads;
    double busy = threads >= 512   ? 1
                  : threads >= 384 ? 0.96
                  : threads >= 256 ? 0.88
                                   : threads / 155 - threads * threads / 85000;
    double depth = (double)twi_ceil_div(p->depth, splits);
    double rate = p->is_image ? t->image_rate : p->masked ? t->masked_rate : t->rate;
    double cost = per_core * t->tile_m * t->tile_n * (depth + tile_overhead) / (rate * busy);
    if (splits > 1)
        cost += launch + partial_result * (double)(p->batch * p->rows * p->cols * splits);
    return cost;
}

int64_t twi_fewest_splits(const twi_kernel *kernel, int64_t step) {
    int64_t steps = twi_ceil_div(twi_role_size(&kernel->space, TWI_ROLE_INNER), step);
    return twi_next_power_of_two(twi_ceil_div(steps, TWI_MOST_STEPS));
}

static bool has_aligned_operands(const twi_kernel *kernel) {
    bool aligned = twi_role_size(&kernel->space, TWI_ROLE_INNER) % 32 == 0;
    for (int side = 0; side < 2; side++) {
        const twi_instr *load = twi_lone_load(kernel->instrs, twi_kernel_operand(kernel, side));
        if (!load)
            return false;
        const twi_access *access = &kernel->accesses[load->access];
        aligned &= twi_is_plain_load(load) && access->offset % 4 == 0 &&
                   (twi_is_float(load->dtype) || twi_is_quantized(load->dtype));
        for (int d = 0; d < kernel->space.count; d++)
            aligned &= access->stride[d] == 1 || access->stride[d] % 4 == 0;
    }
    return aligned;
}

/* Any small count of pieces may fill a device's last round. The cost is exact enough to tell only
 * where they are long, and their loads plain. */
static int64_t more_splits(const product *p, int64_t splits) {
    return p->depth >= 4096 && !p->masked && splits < 16 ? splits + 1 : 2 * splits;
}

static twi_variant default_tiles(const twi_kernel *kernel, const tnw_device_info *device) {
    product p = product_of(kernel);
    int64_t fewest = twi_fewest_splits(kernel, 8);
    /* A processor has few cores, and compiles large tiles slowly. */
    bool software = device->kind == TNW_DEVICE_SOFTWARE_GPU;
    twi_variant best = tiled(&tilings[TWI_COUNT(tilings) - 1], (int)fewest);
    double lowest = 1e300;
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        twi_variant v = tiled(t, 1);
        if (!twi_variant_fits(&v, kernel, device) ||
            (software && (t->tile_m != 32 || t->tile_n != 32)))
            continue;
        /* Deep slabs run out of registers unless they load as plain vectors. */
        if (t->tile_k > 16 && !has_aligned_operands(kernel))
            continue;
        for (int64_t splits = fewest;
             splits == fewest || (!software && splits * 64 <= p.depth && splits <= 512);
             splits = more_splits(&p, splits)) {
            double cost = tiling_cost(t, &p, splits);
            if (cost < lowest) {
                lowest = cost;
                best = tiled(t, (int)splits);
            }
        }
    }
    best.lanes = (uint16_t)twi_column_gap(kernel);
    return best;
}

bool twi_is_mostly_empty(int tile_m, int tile_n, const twi_space *space) {
    return (tile_m > 32 && tile_m >= 4 * twi_role_size(space, TWI_ROLE_ROW)) ||
           (tile_n > 32 && tile_n >= 4 * twi_role_size(space, TWI_ROLE_COL));
}

static void offer_tiling(twi_candidates *list, const tiling *t, int64_t splits) {
    twi_variant v = tiled(t, (int)splits);
    v.lanes = 1;
    twi_offer(list, v);
    v.lanes = (uint16_t)twi_column_gap(list->kernel);
    twi_offer(list, v);
}

static void offer_tilings(twi_candidates *list) {
    const twi_space *space = &list->kernel->space;
    product p = product_of(list->kernel);
    int64_t fewest = twi_fewest_splits(list->kernel, 8);
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        if (twi_is_mostly_empty(t->tile_m, t->tile_n, space))
            continue;
        offer_tiling(list, t, fewest);
        for (int64_t splits = fewest * 2; splits * 32 <= p.depth; splits *= 2)
            if (splits <= 512 &&
                tiling_cost(t, &p, splits) < 1.3 * tiling_cost(t, &p, splits / 2) &&
                tiling_cost(t, &p, splits) < 1.15 * tiling_cost(t, &p, fewest))
                offer_tiling(list, t, splits);
    }
}

/* ---- Products of blocks ---- */

static twi_variant blocks(const twi_kernel *kernel, const tnw_device_info *device, int threads,
                          int lanes, int thread_n) {
    int64_t runs = twi_role_size(&kernel->space, TWI_ROLE_INNER) / 32;
    uint16_t staged = kernel->int8_activations ? 256 : 128;
    while (staged * (kernel->int8_activations ? 48u : 128u) > device->max_workgroup_bytes)
        staged /= 2;
    lanes = (int)twi_clamp(twi_next_power_of_two(runs), 8,
                           twi_min(twi_min(lanes, threads), twi_min(staged, 128)));
    return (twi_variant){TWI_MATMUL_BLOCKS,
                         (uint16_t)threads,
                         1,
                         (uint16_t)lanes,
                         .tile_k = staged,
                         .thread_n = (uint16_t)thread_n,
                         .splits = (uint16_t)twi_fewest_splits(kernel, (int64_t)8 * lanes)};
}

/* Activations in f32 cost the most to stage and to read, so it pays to share them among 128
 * results. A core holds only one such workgroup, so they must come close to filling their last
 * round. */
static bool suits_wide_groups(const twi_kernel *kernel, const tnw_device_info *device,
                              int64_t results) {
    return !kernel->int8_activations && device->kind == TNW_DEVICE_DISCRETE_GPU &&
           twi_most_threads(device, 512, 32) == 512 &&
           results * 6 > twi_round_up(results, (int64_t)128 * TWI_ASSUMED_CORES) * 5;
}

/* Few results get more lanes each, so that there are threads enough to fill a device. */
static twi_variant default_blocks(const twi_kernel *kernel, const tnw_device_info *device) {
    int64_t results = twi_result_count(&kernel->space);
    int lanes = 32;
    if (suits_wide_groups(kernel, device, results))
        return blocks(kernel, device, 512, lanes, 8);
    while (lanes < 256 && results / 4 * lanes < (int64_t)512 * TWI_ASSUMED_CORES)
        lanes *= 2;
    return blocks(kernel, device, twi_most_threads(device, 256, 16), lanes, 4);
}

static void offer_blocks(twi_candidates *list) {
    for (int threads = 64; threads <= 512; threads *= 2)
        for (int thread_n = 4; thread_n <= 8; thread_n *= 2)
            for (int lanes = 32; lanes <= threads; lanes *= 2)
                twi_offer(list, blocks(list->kernel, list->device, threads, lanes, thread_n));
}

/* ---- Strategies ---- */

static twi_variant direct(const twi_kernel *kernel, bool coalesced) {
    return (twi_variant){TWI_MATMUL_DIRECT, 32, 1, .splits = (uint16_t)twi_fewest_splits(kernel, 1),
                         .scalars = !coalesced};
}

static twi_variant plain_tiles(const twi_kernel *kernel, int tile_m, int tile_n, int unroll) {
    tiling t = {(uint16_t)tile_m, (uint16_t)tile_n, 16, 4, 4, 1};
    twi_variant v = tiled(&t, (int)twi_fewest_splits(kernel, unroll));
    v.unroll = (uint16_t)unroll;
    v.transposes = false;
    return v;
}

void twi_matmul_offer_strategy(twi_candidates *list, twi_strategy strategy) {
    const twi_kernel *kernel = list->kernel;
    if (twi_is_block_gemv(kernel))
        return;
    if (strategy == TWI_STRATEGY_NAIVE || strategy == TWI_STRATEGY_COALESCED)
        twi_offer(list, direct(kernel, strategy == TWI_STRATEGY_COALESCED));
    if (strategy == TWI_STRATEGY_TILED)
        twi_offer(list, plain_tiles(kernel, 16, 32, 1));
    for (int i = 0; i < 5 && strategy == TWI_STRATEGY_WORKGROUP; i++)
        twi_offer(list, plain_tiles(kernel, 32 << i / 2, 32 << (i + 1) / 2, 1));
    if (strategy == TWI_STRATEGY_UNROLLED)
        twi_offer(list, plain_tiles(kernel, 64, 32, 16));
}

/* ---- Any product ---- */

static bool runs_on_units(const twi_kernel *kernel, const tnw_device_info *device,
                          twi_variant *smallest) {
    return device->has_matrix_units && twi_may_use_units(kernel) &&
           twi_smallest_unit_variant(kernel, device, smallest);
}

twi_variant twi_matmul_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    twi_variant smallest;
    /* A processor has few cores, and compiles large tiles slowly. */
    if (runs_on_units(kernel, device, &smallest))
        return device->kind == TNW_DEVICE_SOFTWARE_GPU ? smallest
                                                       : twi_cheapest_unit_variant(kernel, device);
    if (twi_is_skinny(kernel))
        return twi_default_stream_variant(kernel, device);
    return (twi_is_block_gemv(kernel) ? default_blocks : default_tiles)(kernel, device);
}

/* All the variants of a kernel round its operands alike, so that tuning cannot change the answer.
 */
void twi_matmul_offer_variants(twi_candidates *list) {
    if (twi_is_skinny(list->kernel))
        twi_offer_stream_variants(list);
    if (runs_on_units(list->kernel, list->device, &(twi_variant){0}))
        twi_offer_unit_variants(list);
    else
        (twi_is_block_gemv(list->kernel) ? offer_blocks : offer_tilings)(list);
}

int64_t twi_matmul_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    if (v->scheme == TWI_MATMUL_UNITS)
        return twi_unit_workgroup_bytes(v, kernel);
    if (v->scheme == TWI_MATMUL_STREAM)
        return 16 * twi_min(v->thread_m, 4) * v->threads;
    if (v->scheme == TWI_MATMUL_BLOCKS)
        return (int64_t)16 * twi_staged_vectors(v, kernel->int8_activations);
    return (int64_t)16 * v->buffers *
           (twi_tile_vectors(v->tile_m, v->tile_k) + twi_tile_vectors(v->tile_n, v->tile_k));
}
