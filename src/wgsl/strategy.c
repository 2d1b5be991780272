/* Strategies: named rungs on the way from a naive kernel to the best, each a point in the space of
 * variants. */
#include "wgsl/variant.h"

static twi_variant map(int threads, int unroll, bool scalars) {
    return (twi_variant){TWI_SCHEME_MAP, (uint16_t)threads, (uint16_t)unroll, .splits = 1,
                         .scalars = scalars};
}

static twi_variant direct(const twi_kernel *kernel, bool coalesced) {
    return (twi_variant){TWI_SCHEME_DIRECT,
                         32,
                         1,
                         .warp_n = coalesced ? 32 : 1,
                         .splits = (uint16_t)twi_fewest_splits(kernel, 1),
                         .scalars = !coalesced};
}

static twi_variant tiles(const twi_kernel *kernel, int tile_m, int tile_n, int unroll) {
    return (twi_variant){TWI_SCHEME_TILES,
                         (uint16_t)(tile_m * tile_n / 16),
                         (uint16_t)unroll,
                         .tile_m = (uint16_t)tile_m,
                         .tile_n = (uint16_t)tile_n,
                         .tile_k = 16,
                         .thread_m = 4,
                         .thread_n = 4,
                         .warp_n = 8,
                         .buffers = 1,
                         .splits = (uint16_t)twi_fewest_splits(kernel, unroll)};
}

static int map_candidates(twi_strategy strategy, twi_variant *out) {
    int count = 0;
    if (strategy == TWI_STRATEGY_NAIVE || strategy == TWI_STRATEGY_COALESCED)
        out[count++] = map(32, 1, strategy == TWI_STRATEGY_NAIVE);
    for (int threads = 64; strategy == TWI_STRATEGY_WORKGROUP && threads <= 1024; threads *= 2)
        out[count++] = map(threads, 1, false);
    if (strategy == TWI_STRATEGY_UNROLLED)
        out[count++] = map(128, 4, false);
    return count;
}

static int matmul_candidates(twi_strategy strategy, const twi_kernel *kernel, twi_variant *out) {
    switch (strategy) {
    case TWI_STRATEGY_NAIVE:
    case TWI_STRATEGY_COALESCED:
        out[0] = direct(kernel, strategy == TWI_STRATEGY_COALESCED);
        return 1;
    case TWI_STRATEGY_TILED:
        out[0] = tiles(kernel, 16, 32, 1);
        return 1;
    case TWI_STRATEGY_WORKGROUP:
        for (int i = 0; i < 5; i++)
            out[i] = tiles(kernel, 32 << i / 2, 32 << (i + 1) / 2, 1);
        return 5;
    case TWI_STRATEGY_UNROLLED:
        out[0] = tiles(kernel, 64, 32, 16);
        return 1;
    default:
        return 0;
    }
}

int twi_strategy_variants(twi_strategy strategy, const twi_kernel *kernel,
                          const tnw_device_info *device, twi_variant *out) {
    twi_variant all[8];
    twi_scheme scheme = twi_scheme_of(kernel);
    int count = scheme == TWI_SCHEME_MAP     ? map_candidates(strategy, all)
                : scheme == TWI_SCHEME_TILES ? matmul_candidates(strategy, kernel, all)
                                             : 0;
    int fitting = 0;
    for (int i = 0; i < count; i++)
        if (twi_variant_fits(&all[i], kernel, device))
            out[fitting++] = all[i];
    return fitting;
}

bool twi_strategy_variant(twi_strategy strategy, const twi_kernel *kernel,
                          const tnw_device_info *device, twi_variant *out) {
    twi_variant all[8];
    if (!twi_strategy_variants(strategy, kernel, device, all))
        return false;
    *out = all[0];
    return true;
}
