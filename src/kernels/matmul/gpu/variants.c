/* The ways to run a product on a GPU, and the rules that pick one. */
#include "kernels/matmul/gpu/gpu.h"

int64_t twi_fewest_splits(const twi_kernel *kernel, int64_t step) {
    int64_t steps = twi_ceil_div(twi_role_size(&kernel->space, TWI_ROLE_INNER), step);
    return twi_next_power_of_two(twi_ceil_div(steps, TWI_MOST_STEPS));
}

bool twi_is_mostly_empty(int tile_m, int tile_n, const twi_space *space) {
    return (tile_m > 32 && tile_m >= 4 * twi_role_size(space, TWI_ROLE_ROW)) ||
           (tile_n > 32 && tile_n >= 4 * twi_role_size(space, TWI_ROLE_COL));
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

void twi_matmul_offer_strategy(twi_candidates *list, twi_strategy strategy) {
    const twi_kernel *kernel = list->kernel;
    if (twi_is_block_gemv(kernel))
        return;
    if (strategy == TWI_STRATEGY_NAIVE || strategy == TWI_STRATEGY_COALESCED)
        twi_offer(list, direct(kernel, strategy == TWI_STRATEGY_COALESCED));
    if (strategy == TWI_STRATEGY_TILED)
        twi_offer(list, twi_plain_tiles(kernel, 16, 32, 1));
    for (int i = 0; i < 5 && strategy == TWI_STRATEGY_WORKGROUP; i++)
        twi_offer(list, twi_plain_tiles(kernel, 32 << i / 2, 32 << (i + 1) / 2, 1));
    if (strategy == TWI_STRATEGY_UNROLLED)
        twi_offer(list, twi_plain_tiles(kernel, 64, 32, 16));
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
    return (twi_is_block_gemv(kernel) ? default_blocks : twi_default_tile_variant)(kernel, device);
}

/* All the variants of a kernel round its operands alike, so that tuning cannot change the answer.
 */
void twi_matmul_offer_variants(twi_candidates *list) {
    if (twi_is_skinny(list->kernel))
        twi_offer_stream_variants(list);
    if (runs_on_units(list->kernel, list->device, &(twi_variant){0}))
        twi_offer_unit_variants(list);
    else
        (twi_is_block_gemv(list->kernel) ? offer_blocks : twi_offer_tile_variants)(list);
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
