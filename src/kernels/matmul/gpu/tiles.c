/* The variants of a product in tiles of ordinary arithmetic, and the rule that picks one. */
#include "kernels/matmul/gpu/gpu.h"

#include <math.h>

/* How the operands reach their slabs. One that runs along k is transposed on the way. */
typedef enum loading {
    BOTH_ALONG_K, /* or only the second */
    FIRST_ALONG_K,
    NONE_ALONG_K,
    MISALIGNED,
    MASKED,
    IMAGE, /* masked, in rows that are whole quads, which takes fewer registers */
    MASKED_HALVES,
    LOADINGS
} loading;

typedef struct tiling {
    uint16_t tile_m, tile_n, tile_k, thread_m, thread_n, buffers;
    uint8_t rates[LOADINGS]; /* in per cent of 50 TFLOP/s, on a Hopper GPU that it fills */
} tiling;

static const tiling tilings[] = {
    {128, 128, 32, 8, 8, 1, {96, 98, 98, 91, 93, 87, 87}},
    {128, 128, 16, 8, 8, 2, {89, 96, 102, 72, 81, 91, 88}},
    {128, 128, 8, 8, 8, 2, {92, 99, 92, 91, 70, 84, 90}},
    {128, 128, 8, 8, 8, 1, {87, 91, 100, 93, 88, 83, 90}},
    {128, 256, 16, 8, 16, 1, {93, 95, 102, 96, 79, 88, 83}},
    {128, 64, 16, 8, 8, 2, {94, 100, 102, 84, 87, 73, 78}},
    {128, 64, 16, 8, 8, 1, {92, 96, 98, 95, 81, 88, 75}},
    {64, 256, 16, 8, 8, 1, {90, 82, 89, 80, 86, 83, 80}},
    {64, 128, 16, 8, 8, 1, {92, 98, 99, 94, 79, 86, 76}},
    {64, 128, 16, 8, 8, 2, {95, 97, 102, 88, 82, 72, 76}},
    {64, 128, 8, 8, 8, 2, {80, 89, 99, 94, 84, 74, 77}},
    {64, 64, 16, 8, 8, 2, {91, 93, 98, 77, 75, 78, 69}},
    {64, 64, 16, 4, 4, 1, {76, 79, 80, 78, 65, 73, 70}},
    {32, 256, 8, 8, 8, 2, {73, 74, 96, 74, 57, 65, 62}},
    {32, 64, 16, 4, 4, 1, {56, 66, 78, 74, 66, 68, 59}},
    {32, 32, 16, 4, 4, 1, {54, 62, 71, 66, 59, 62, 50}},
    {16, 128, 16, 4, 4, 1, {43, 43, 43, 43, 33, 33, 33}},
    {128, 16, 16, 4, 4, 1, {43, 43, 43, 43, 38, 38, 38}},
    {16, 32, 16, 4, 4, 1, {43, 43, 43, 43, 33, 33, 33}},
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
    int64_t batch, rows, cols, depth, cores;
    bool knows_cores;
    loading loading;
} product;

static loading loading_of(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_instr *first = twi_operand_load(kernel, 0), *second = twi_operand_load(kernel, 1);
    bool has_whole_quads = space->extent[twi_last_dim(space, TWI_ROLE_COL)] % 4 == 0;
    if (second->arg_count && twi_is_half(second->dtype))
        return MASKED_HALVES;
    if (first->arg_count || second->arg_count)
        return !first->arg_count && has_whole_quads && !twi_runs_along_k(kernel, 1) ? IMAGE
                                                                                    : MASKED;
    for (int side = 0; side < 2; side++)
        if (twi_runs_along_k(kernel, side) && !twi_is_aligned(kernel, side))
            return MISALIGNED;
    if (twi_runs_along_k(kernel, 1))
        return BOTH_ALONG_K;
    return twi_runs_along_k(kernel, 0) ? FIRST_ALONG_K : NONE_ALONG_K;
}

static product product_of(const twi_kernel *kernel, const tnw_device_info *device) {
    const twi_space *space = &kernel->space;
    return (product){twi_role_size(space, TWI_ROLE_OUTER),
                     twi_role_size(space, TWI_ROLE_ROW),
                     twi_role_size(space, TWI_ROLE_COL),
                     twi_role_size(space, TWI_ROLE_INNER),
                     twi_cores(device),
                     device->cores != 0,
                     loading_of(kernel)};
}

/* The workgroups on one core. Its registers hold 384 threads with large shares, or twice as many
 * with small. */
static int64_t resident(const tiling *t, const twi_kernel *kernel, const tnw_device_info *device) {
    twi_variant v = tiled(t, 1);
    return twi_max(
        twi_min((t->thread_m > 4 ? 384 : 768) / v.threads, twi_room_on_core(&v, kernel, device)),
        1);
}

/* Costs are in multiply-adds of one core. Their constants are fitted to times on Hopper GPUs. This
 * is that of `per_core` workgroups, which run `together` at a time. */
static double core_cost(const tiling *t, const product *p, int64_t depth, int64_t per_core,
                        int64_t together) {
    const double step_latency = 20e3, busy_threads = 107;
    int threads = tiled(t, 1).threads;
    double steps = (double)twi_ceil_div(depth, t->tile_k);
    /* In inner steps. Nothing hides a large workgroup's epilogue, which odd rows slow down. */
    double epilogue = threads < 256 ? 0 : p->cols % 4 ? 80 : 16;
    double own =
        t->tile_m * t->tile_n * (steps * t->tile_k + epilogue) * 100 / t->rates[p->loading];
    /* A small workgroup that is alone leaves some of the core idle, and waits at each step. */
    double alone = own * fmax(1, busy_threads / threads) +
                   (threads < 256 ? steps * step_latency / t->buffers : 0);
    if (together * threads < 256) /* It is so throughout, for want of memory. */
        alone *= 1.2;
    int64_t rounds = per_core / together, rest = per_core % together;
    return (double)rounds * fmax((double)together * own, alone) +
           (rest ? fmax((double)rest * own, alone) : 0);
}

static double tiling_cost(const tiling *t, const product *p, int64_t splits, int64_t together) {
    const double start = 710e3, launch = 500e3, partial_result = 0.28;
    int64_t groups =
        p->batch * twi_ceil_div(p->rows, t->tile_m) * twi_ceil_div(p->cols, t->tile_n) * splits;
    int64_t per_core = twi_ceil_div(groups, p->cores);
    double cost = core_cost(t, p, twi_ceil_div(p->depth, splits), per_core, together);
    /* Images come in sizes that fill the last round on one device and just pass it on another. */
    if (!p->knows_cores && p->loading >= MASKED && per_core > 1)
        cost *= ((double)groups / (double)p->cores + 0.5) / (double)per_core;
    if (splits > 1)
        cost += launch + partial_result * (double)(p->batch * p->rows * p->cols * splits);
    return start + cost;
}

static bool has_lone_loads(const twi_kernel *kernel) {
    return twi_lone_load(kernel->instrs, twi_kernel_operand(kernel, 0)) &&
           twi_lone_load(kernel->instrs, twi_kernel_operand(kernel, 1));
}

/* Any small count of pieces may fill a device's last round. The cost is exact enough to tell only
 * where they are long. */
static int64_t more_splits(const product *p, int64_t splits) {
    return p->depth >= 4096 && splits < 16 ? splits + 1 : twi_more_splits(splits);
}

twi_variant twi_default_tile_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    product p = product_of(kernel, device);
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
        /* Deep slabs run out of registers if their operands are programs. */
        if (t->tile_k > 16 && !has_lone_loads(kernel))
            continue;
        int64_t together = resident(t, kernel, device);
        for (int64_t splits = fewest;
             splits == fewest || (!software && splits * 48 <= p.depth && splits <= 512);
             splits = more_splits(&p, splits)) {
            double cost = tiling_cost(t, &p, splits, together);
            if (cost < lowest) {
                lowest = cost;
                best = tiled(t, (int)splits);
            }
        }
    }
    best.lanes = (uint16_t)twi_column_gap(kernel);
    return best;
}

static void offer_tiling(twi_candidates *list, const tiling *t, int64_t splits) {
    twi_variant v = tiled(t, (int)splits);
    v.lanes = 1;
    twi_offer(list, v);
    v.lanes = (uint16_t)twi_column_gap(list->kernel);
    twi_offer(list, v);
}

void twi_offer_tile_variants(twi_candidates *list) {
    const twi_space *space = &list->kernel->space;
    product p = product_of(list->kernel, list->device);
    int64_t fewest = twi_fewest_splits(list->kernel, 8);
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        if (twi_is_mostly_empty(t->tile_m, t->tile_n, space))
            continue;
        offer_tiling(list, t, fewest);
        int64_t together = resident(t, list->kernel, list->device);
        for (int64_t splits = fewest * 2; splits * 32 <= p.depth && splits <= 512; splits *= 2) {
            double cost = tiling_cost(t, &p, splits, together);
            if (cost < 1.3 * tiling_cost(t, &p, splits / 2, together) &&
                cost < 1.15 * tiling_cost(t, &p, fewest, together))
                offer_tiling(list, t, splits);
        }
    }
}

twi_variant twi_plain_tiles(const twi_kernel *kernel, int tile_m, int tile_n, int unroll) {
    tiling t = {(uint16_t)tile_m, (uint16_t)tile_n, 16, 4, 4, 1};
    twi_variant v = tiled(&t, (int)twi_fewest_splits(kernel, unroll));
    v.unroll = (uint16_t)unroll;
    v.transposes = false;
    return v;
}
