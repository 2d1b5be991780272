/* The space of variants, and the rules that pick one by default. */
#include "wgsl/variant.h"

#include <string.h>

enum {
    /* WebGPU does not tell a device's size. This suits large GPUs, and costs small ones little. */
    ASSUMED_CORES = 128,
    /* Some drivers end all loops after 65,535 iterations in all; no thread may come near that. */
    MOST_STEPS = 8192
};

int64_t twi_role_quads(const twi_space *space, twi_role role) {
    int64_t fastest = space->extent[twi_last_dim(space, role)];
    return twi_role_size(space, role) / fastest * twi_ceil_div(fastest, 4);
}

twi_scheme twi_scheme_of(const twi_kernel *kernel) {
    if (kernel->family == TWI_FAMILY_MERGE)
        return TWI_SCHEME_MERGE;
    if (kernel->family == TWI_FAMILY_ATTENTION || kernel->family == TWI_FAMILY_JOIN)
        return TWI_SCHEME_ATTENTION;
    if (kernel->family == TWI_FAMILY_MAP)
        return TWI_SCHEME_MAP;
    if (kernel->family == TWI_FAMILY_REDUCE)
        return twi_reduces_columns(kernel) ? TWI_SCHEME_COLUMNS : TWI_SCHEME_ROWS;
    return twi_kernel_is_block_gemv(kernel) ? TWI_SCHEME_BLOCKS : TWI_SCHEME_TILES;
}

static int64_t workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    switch (v->scheme) {
    case TWI_SCHEME_DIRECT:
    case TWI_SCHEME_MERGE:
    case TWI_SCHEME_MAP:
        return 0;
    case TWI_SCHEME_TILES:
        return (int64_t)16 * v->buffers *
               (twi_tile_vectors(v->tile_m, v->tile_k) + twi_tile_vectors(v->tile_n, v->tile_k));
    case TWI_SCHEME_BLOCKS:
        return (int64_t)16 * twi_staged_vectors(v, kernel->int8_activations);
    default:
        return (int64_t)16 * v->threads;
    }
}

static int64_t inner_steps(const twi_kernel *kernel, twi_scheme scheme) {
    return scheme == TWI_SCHEME_ROWS ? twi_role_quads(&kernel->space, TWI_ROLE_INNER)
                                     : twi_role_size(&kernel->space, TWI_ROLE_INNER);
}

bool twi_variant_fits(const twi_variant *v, const twi_kernel *kernel,
                      const tnw_device_info *device) {
    twi_scheme scheme = v->scheme == TWI_SCHEME_DIRECT ? TWI_SCHEME_TILES : v->scheme;
    return scheme == twi_scheme_of(kernel) && v->threads <= device->max_invocations &&
           workgroup_bytes(v, kernel) <= device->max_workgroup_bytes && v->lanes <= v->threads &&
           (!v->resident || inner_steps(kernel, v->scheme) <= (int64_t)v->lanes * v->unroll);
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return twi_min(twi_max(value, low), high);
}

/* The largest power of two, up to `wanted`, for which each thread can have `bytes` to share. */
static uint16_t most_threads(const tnw_device_info *device, int wanted, int bytes) {
    while (wanted > 1 && (wanted > (int64_t)device->max_invocations ||
                          (int64_t)wanted * bytes > device->max_workgroup_bytes))
        wanted /= 2;
    return (uint16_t)wanted;
}

/* ---- Reductions ---- */

static twi_variant reduction(const twi_kernel *kernel, int threads, int unroll, int groups_wanted) {
    const twi_space *space = &kernel->space;
    twi_scheme scheme = twi_scheme_of(kernel);
    bool one_pass = twi_revisits_rows(kernel);
    int64_t steps = inner_steps(kernel, scheme);
    int64_t results = twi_role_size(space, TWI_ROLE_OUTER);
    int64_t lanes = clamp(twi_next_power_of_two(steps) / unroll, 1, threads);
    if (scheme == TWI_SCHEME_COLUMNS) {
        results = twi_role_quads(space, TWI_ROLE_OUTER);
        int64_t across = twi_min(twi_next_power_of_two(results), one_pass ? 4 : 32);
        lanes = clamp(threads / across, 1, lanes);
    }
    int64_t groups = twi_ceil_div(results, threads / lanes);
    int64_t each = twi_ceil_div(steps, lanes * unroll);
    int64_t splits = each <= 4 ? 1 : twi_min(groups_wanted / groups, each / 2);
    splits = clamp(splits, twi_ceil_div(each, MOST_STEPS), UINT16_MAX);
    return (twi_variant){(uint16_t)scheme,
                         (uint16_t)threads,
                         (uint16_t)unroll,
                         (uint16_t)lanes,
                         .resident = one_pass && scheme == TWI_SCHEME_ROWS && each == 1,
                         .splits = (uint16_t)(one_pass ? 1 : splits)};
}

static twi_variant default_reduction(const twi_kernel *kernel, const tnw_device_info *device) {
    for (int threads = 256; threads <= 1024; threads *= 2)
        for (int unroll = 4; unroll <= 8; unroll *= 2) {
            twi_variant v = reduction(kernel, most_threads(device, threads, 16), unroll, 1);
            if (v.resident)
                return v;
        }
    return reduction(kernel, most_threads(device, 256, 16), 4, 32 * ASSUMED_CORES);
}

/* ---- Matmul ---- */

typedef struct tiling {
    uint16_t tile_m, tile_n, tile_k, thread_m, thread_n, buffers;
    float rate; /* its share of the best rate, on a device that it fills */
} tiling;

/* Rates are as measured on Hopper GPUs. The oblong tiles with two buffers run out of registers for
 * some layouts, so their rates leave them to the tuner. */
static const tiling tilings[] = {
    {128, 128, 32, 8, 8, 1, 1.00f}, {128, 128, 16, 8, 8, 2, 0.95f},  {128, 128, 8, 8, 8, 2, 0.96f},
    {128, 128, 8, 8, 8, 1, 0.78f},  {128, 256, 16, 8, 16, 1, 0.85f}, {128, 64, 16, 8, 8, 2, 0.6f},
    {128, 64, 16, 8, 8, 1, 0.80f},  {64, 128, 16, 8, 8, 2, 0.55f},   {64, 64, 16, 8, 8, 2, 0.83f},
    {64, 64, 16, 4, 4, 1, 0.62f},   {32, 64, 16, 4, 4, 1, 0.66f},    {32, 32, 16, 4, 4, 1, 0.55f},
    {16, 128, 16, 4, 4, 1, 0.45f},  {128, 16, 16, 4, 4, 1, 0.45f},   {16, 32, 16, 4, 4, 1, 0.45f},
};

static twi_variant tiled(const tiling *t, int splits) {
    int across = t->tile_n / t->thread_n;
    int down = t->tile_m / t->thread_m;
    return (twi_variant){
        TWI_SCHEME_TILES, (uint16_t)(across * down), t->tile_k, .tile_m = t->tile_m,
        .tile_n = t->tile_n, .tile_k = t->tile_k, .thread_m = t->thread_m, .thread_n = t->thread_n,
        .warp_n = (uint16_t)twi_min(across, 8), .buffers = t->buffers,
        /* Blocks cost registers, which pays only if every thread loads one. */
        .transposes = across * down < 256 || t->tile_m * t->tile_k >= 16 * across * down,
        .splits = (uint16_t)splits};
}

/* In multiply-adds of one core. */
static double tiling_cost(const tiling *t, const twi_space *space, int64_t splits) {
    const double tile_overhead = 48;   /* in inner steps: the first loads and the epilogue */
    const double launch = 800e3;       /* one more dispatch */
    const double partial_result = 0.5; /* writing one and reading it back */
    int64_t batch = twi_role_size(space, TWI_ROLE_OUTER);
    int64_t rows = twi_role_size(space, TWI_ROLE_ROW);
    int64_t cols = twi_role_size(space, TWI_ROLE_COL);
    int64_t groups = batch * twi_ceil_div(rows, t->tile_m) * twi_ceil_div(cols, t->tile_n) * splits;
    double per_core = (double)twi_ceil_div(groups, ASSUMED_CORES);
    double threads = per_core * tiled(t, 1).threads;
    double busy = threads >= 512   ? 1
                  : threads >= 256 ? 0.88
                                   : threads / 155 - threads * threads / 85000;
    double depth = (double)twi_ceil_div(twi_role_size(space, TWI_ROLE_INNER), splits);
    double cost = per_core * t->tile_m * t->tile_n * (depth + tile_overhead) / (t->rate * busy);
    if (splits > 1)
        cost += launch + partial_result * (double)(batch * rows * cols * splits);
    return cost;
}

int64_t twi_fewest_splits(const twi_kernel *kernel, int64_t step) {
    int64_t steps = twi_ceil_div(twi_role_size(&kernel->space, TWI_ROLE_INNER), step);
    return twi_next_power_of_two(twi_ceil_div(steps, MOST_STEPS));
}

static bool has_aligned_operands(const twi_kernel *kernel) {
    bool aligned = twi_role_size(&kernel->space, TWI_ROLE_INNER) % 32 == 0;
    for (int side = 0; side < 2; side++) {
        const twi_instr *load = twi_kernel_operand(kernel, side);
        const twi_access *access = &kernel->accesses[load->access];
        aligned &=
            access->offset % 4 == 0 && (load->dtype == TNW_F32 || twi_is_quantized(load->dtype));
        for (int d = 0; d < kernel->space.count; d++)
            aligned &= access->stride[d] == 1 || access->stride[d] % 4 == 0;
    }
    return aligned;
}

static twi_variant default_tiles(const twi_kernel *kernel, const tnw_device_info *device) {
    int64_t depth = twi_role_size(&kernel->space, TWI_ROLE_INNER);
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
             splits == fewest || (!software && splits * 64 <= depth && splits <= 512);
             splits *= 2) {
            double cost = tiling_cost(t, &kernel->space, splits);
            if (cost < lowest) {
                lowest = cost;
                best = tiled(t, (int)splits);
            }
        }
    }
    return best;
}

/* ---- Products of blocks ---- */

static twi_variant blocks(const twi_kernel *kernel, const tnw_device_info *device, int threads,
                          int lanes, int thread_n) {
    int64_t runs = twi_role_size(&kernel->space, TWI_ROLE_INNER) / 32;
    uint16_t staged = kernel->int8_activations ? 256 : 128;
    while (staged * (kernel->int8_activations ? 48u : 128u) > device->max_workgroup_bytes)
        staged /= 2;
    lanes = (int)clamp(twi_next_power_of_two(runs), 8,
                       twi_min(twi_min(lanes, threads), twi_min(staged, 128)));
    return (twi_variant){TWI_SCHEME_BLOCKS,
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
           most_threads(device, 512, 32) == 512 &&
           results * 6 > twi_round_up(results, (int64_t)128 * ASSUMED_CORES) * 5;
}

/* Few results get more lanes each, so that there are threads enough to fill a device. */
static twi_variant default_blocks(const twi_kernel *kernel, const tnw_device_info *device) {
    int64_t results = twi_result_count(&kernel->space);
    int lanes = 32;
    if (suits_wide_groups(kernel, device, results))
        return blocks(kernel, device, 512, lanes, 8);
    while (lanes < 256 && results / 4 * lanes < (int64_t)512 * ASSUMED_CORES)
        lanes *= 2;
    return blocks(kernel, device, most_threads(device, 256, 16), lanes, 4);
}

twi_variant twi_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    switch (twi_scheme_of(kernel)) {
    case TWI_SCHEME_MERGE:
    case TWI_SCHEME_MAP:
        return (twi_variant){(uint16_t)twi_scheme_of(kernel), most_threads(device, 256, 0), 1,
                             .splits = 1};
    case TWI_SCHEME_ATTENTION:
        return twi_attention_variant(kernel, device);
    case TWI_SCHEME_TILES:
        return default_tiles(kernel, device);
    case TWI_SCHEME_BLOCKS:
        return default_blocks(kernel, device);
    default:
        return default_reduction(kernel, device);
    }
}

/* ---- All of them ---- */

typedef struct listing {
    const twi_kernel *kernel;
    const tnw_device_info *device;
    twi_variant *out;
    int count;
} listing;

static void offer(listing *list, twi_variant v) {
    for (int i = 0; i < list->count; i++)
        if (!memcmp(&list->out[i], &v, sizeof v))
            return;
    if (list->count < TWI_MAX_VARIANTS && twi_variant_fits(&v, list->kernel, list->device))
        list->out[list->count++] = v;
}

static void offer_tilings(listing *list) {
    const twi_space *space = &list->kernel->space;
    int64_t fewest = twi_fewest_splits(list->kernel, 8);
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        offer(list, tiled(t, (int)fewest));
        for (int64_t splits = fewest * 2; splits * 32 <= twi_role_size(space, TWI_ROLE_INNER);
             splits *= 2)
            if (splits <= 512 &&
                tiling_cost(t, space, splits) < 1.3 * tiling_cost(t, space, splits / 2) &&
                tiling_cost(t, space, splits) < 1.15 * tiling_cost(t, space, fewest))
                offer(list, tiled(t, (int)splits));
    }
}

int twi_list_variants(const twi_kernel *kernel, const tnw_device_info *device, twi_variant *out) {
    listing list = {kernel, device, out, 0};
    twi_scheme scheme = twi_scheme_of(kernel);
    offer(&list, twi_default_variant(kernel, device));
    if (twi_is_opaque(kernel))
        return list.count;
    if (scheme == TWI_SCHEME_TILES) {
        offer_tilings(&list);
        return list.count;
    }
    for (int threads = 64; threads <= 1024; threads *= 2)
        for (int size = 1; size <= 4; size *= 2) {
            if (scheme == TWI_SCHEME_MAP) {
                offer(&list, (twi_variant){TWI_SCHEME_MAP, (uint16_t)threads, (uint16_t)size,
                                           .splits = 1});
            } else if (scheme == TWI_SCHEME_BLOCKS) {
                for (int lanes = 32; lanes <= threads && threads <= 512 && size <= 2; lanes *= 2)
                    offer(&list, blocks(kernel, device, threads, lanes, 4 * size));
            } else {
                offer(&list, reduction(kernel, threads, 2 * size, 8 * ASSUMED_CORES));
                offer(&list, reduction(kernel, threads, 2 * size, 32 * ASSUMED_CORES));
            }
        }
    return list.count;
}
