/* Elementwise kernels on a GPU. */
#include "wgsl/family.h"

enum { CROSS_DIM }; /* of twi_spec.own: see map.wgsl; or -1 */

static twi_variant variant(int threads, int unroll, bool scalars) {
    return (twi_variant){
        .threads = (uint16_t)threads, (uint16_t)unroll, .splits = 1, .scalars = scalars};
}

static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    (void)kernel;
    return variant(twi_most_threads(device, 256, 0), 1, false);
}

static void offer_variants(twi_candidates *list) {
    for (int threads = 64; threads <= 1024; threads *= 2)
        for (int unroll = 1; unroll <= 4; unroll *= 2)
            twi_offer(list, variant(threads, unroll, false));
}

static void offer_strategy(twi_candidates *list, twi_strategy strategy) {
    if (strategy == TWI_STRATEGY_NAIVE || strategy == TWI_STRATEGY_COALESCED)
        twi_offer(list, variant(32, 1, strategy == TWI_STRATEGY_NAIVE));
    for (int threads = 64; strategy == TWI_STRATEGY_WORKGROUP && threads <= 1024; threads *= 2)
        twi_offer(list, variant(threads, 1, false));
    if (strategy == TWI_STRATEGY_UNROLLED)
        twi_offer(list, variant(128, 4, false));
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "map threads %d unroll %d%s", v->threads, v->unroll,
                  v->scalars ? " scalars" : "");
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    int last = kernel->instr_count - 1;
    twi_label_add(name, "map %lld", twi_class_of_role(kernel, TWI_ROLE_OUTER));
    twi_label_main_load(name, kernel, last);
    if (twi_abs(twi_main_access(kernel)->stride[kernel->space.count - 1]) > 1)
        twi_label_add(name, " strided");
    twi_label_length(name, kernel, last);
    twi_label_add(name, " to");
    twi_label_layout(name, &kernel->space, kernel->buffers[0].dtype, kernel->accesses);
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    const twi_access *main = twi_main_access(kernel);
    int lane = kernel->space.count - 1;
    spec->own[CROSS_DIM] = -1;
    for (int d = lane - 1; d >= 0 && twi_abs(main->stride[lane]) > 1; d--)
        if (twi_abs(main->stride[d]) == 1 && kernel->space.extent[d] >= 8)
            spec->own[CROSS_DIM] = (int16_t)d;
    twi_spec_lanes(spec, kernel, lane, spec->own[CROSS_DIM] < 0 ? twi_lane_gap(kernel, lane) : 1);
}

static void write_shader(twi_writer *w) {
    const twi_hole holes[] = {{"cross_dim", {w->spec->own[CROSS_DIM]}}};
    w->copy_dims = ~0u;
    twi_fill(&w->filler, "kernels/map/map.wgsl", holes, TWI_COUNT(holes));
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    int64_t quads = twi_role_quads(&kernel->space, TWI_ROLE_OUTER, spec->lane_gap);
    if (spec->own[CROSS_DIM] >= 0) {
        int64_t extent = kernel->space.extent[spec->own[CROSS_DIM]];
        quads = quads / extent * twi_round_up(extent, 8);
    }
    return (twi_grid){.groups_per_piece =
                          (uint32_t)twi_ceil_div(quads, (int64_t)v->threads * v->unroll),
                      .results = (uint32_t)quads};
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, twi_program_seconds(kernel, false));
}

const twi_gpu_family twi_map_gpu = {.default_variant = default_variant,
                                    .offer_variants = offer_variants,
                                    .offer_strategy = offer_strategy,
                                    .name_variant = name_variant,
                                    .name_class = name_class,
                                    .specify = specify,
                                    .write = write_shader,
                                    .grid = grid,
                                    .cost = cost};
