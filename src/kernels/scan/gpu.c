/* A scan on a GPU. scan.wgsl describes its tiles. */
#include "kernels/scan/scan.h"
#include "wgsl/family.h"

enum { MULTIPLIES }; /* in a spec's `own` */
enum { THREADS = 256, UNROLL = 8, WARP = 32 };

/* In threads. */
typedef struct tile {
    int64_t across, lanes, depth;
} tile;

static tile tile_for(int64_t length, int64_t inner, int64_t threads, int64_t unroll) {
    int64_t lanes = twi_next_power_of_two(twi_ceil_div(length, unroll));
    int64_t across =
        twi_min(twi_next_power_of_two(inner), twi_clamp(threads / lanes, WARP, threads));
    lanes = twi_min(lanes, threads / across);
    return (tile){across, lanes, threads / (across * lanes)};
}

/* Whole lines are read once and pieces twice, so a line is cut only if it is long, or if there are
 * too few to fill the device. */
int64_t twi_scan_gpu_piece(const int64_t *size) {
    enum { FEW_TILES = 8, MOST_TILES = 32 };
    tile t = tile_for(size[1], size[2], THREADS, UNROLL);
    int64_t tiles = twi_ceil_div(size[1], t.lanes * UNROLL);
    int64_t groups = twi_ceil_div(size[0], t.depth) * twi_ceil_div(size[2], t.across);
    if (tiles <= (groups >= (int64_t)2 * TWI_ASSUMED_CORES ? MOST_TILES : FEW_TILES))
        return size[1];
    return t.lanes * UNROLL * twi_clamp(groups * tiles / 16 / TWI_ASSUMED_CORES, 1, MOST_TILES / 2);
}

static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    (void)kernel;
    return (twi_variant){.threads = twi_most_threads(device, THREADS, 4 * (UNROLL + 2)),
                         .unroll = UNROLL,
                         .splits = 1};
}

static void offer_variants(twi_candidates *list) {
    uint16_t most = twi_most_threads(list->device, THREADS, 0);
    for (uint16_t threads = most / 2; threads <= most; threads *= 2)
        for (uint16_t unroll = 4; unroll <= 16; unroll *= 2)
            twi_offer(list, (twi_variant){.threads = threads, .unroll = unroll, .splits = 1});
}

static int64_t workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    (void)kernel;
    return (int64_t)4 * v->threads * (v->unroll + 2);
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "threads %d unroll %d", v->threads, v->unroll);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    const int64_t *n = kernel->space.extent;
    twi_label_add(name, "scan %lldx%lldx%lld %s", twi_class_size(n[0]), twi_class_size(n[1]),
                  twi_class_size(n[2]), tnw_dtype_name(kernel->buffers[1].dtype));
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    spec->own[MULTIPLIES] = twi_scan_op(kernel) == TWI_OP_MUL;
    spec->accesses[0] = (twi_access_spec){.index = TWI_NO_INDEX}; /* the result is packed */
    for (int b = 1; b < kernel->buffer_count; b++)
        spec->buffer_reads[b] = TWI_READ;
}

static void write_shader(twi_writer *w) {
    const twi_hole holes[] = {{"is_float", {twi_is_float(w->spec->buffer_dtype[0])}},
                              {"multiplies", {w->spec->own[MULTIPLIES]}},
                              {"has_totals", {w->spec->buffer_count > 2}},
                              {"digits", {twi_log2(w->spec->variant.unroll)}}};
    twi_fill(&w->filler, "kernels/scan/scan.wgsl", holes, TWI_COUNT(holes));
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    const int64_t *n = kernel->space.extent;
    tile t = tile_for(twi_scan_piece(kernel), n[TWI_SCAN_INNER], v->threads, v->unroll);
    int64_t side_by_side = twi_ceil_div(n[TWI_SCAN_INNER], t.across);
    int64_t groups =
        twi_ceil_div(n[TWI_SCAN_OUTER], t.depth) * twi_scan_pieces(kernel) * side_by_side;
    return (twi_grid){.groups_per_piece = (uint32_t)groups,
                      .span = (uint32_t)twi_scan_piece(kernel),
                      .rows = (uint32_t)twi_scan_pieces(kernel),
                      .cols = (uint32_t)side_by_side,
                      .own = {(uint32_t)twi_log2(t.across), (uint32_t)twi_log2(t.lanes)}};
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, 4 * twi_ideal_seconds(kernel));
}

const twi_gpu_family twi_scan_gpu = {.default_variant = default_variant,
                                     .offer_variants = offer_variants,
                                     .workgroup_bytes = workgroup_bytes,
                                     .name_variant = name_variant,
                                     .name_class = name_class,
                                     .specify = specify,
                                     .write = write_shader,
                                     .grid = grid,
                                     .cost = cost};
