/* grid_sample on a GPU. */
#include "kernels/grid_sample/grid_sample.h"
#include "wgsl/family.h"

enum { MODE, PADDING, ALIGN_CORNERS, ONE_CHANNEL }; /* of twi_spec.own */
enum { ENOUGH_THREADS = 1 << 18 };

static twi_variant variant(const tnw_device_info *device, int unroll) {
    return (twi_variant){
        .threads = twi_most_threads(device, 256, 0), (uint16_t)unroll, .splits = 1};
}

/* More channels for a thread spread the cost of finding its taps. */
static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    bool unrolls = kernel->space.extent[TWI_GRID_CHANNEL] > 4 &&
                   twi_result_count(&kernel->space) / 16 >= ENOUGH_THREADS;
    return variant(device, unrolls ? 4 : 1);
}

static void offer_variants(twi_candidates *list) {
    for (int unroll = 1; unroll <= 16; unroll *= 2)
        twi_offer(list, variant(list->device, unroll));
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "grid_sample threads %d unroll %d", v->threads, v->unroll);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    const int64_t *n = kernel->space.extent;
    tnw_grid_sample_options o = twi_grid_options(&kernel->attributes);
    twi_label_add(name, "grid_sample %lldx%lldx%lld from %lld taps %d %s",
                  twi_class_size(n[TWI_GRID_BATCH]), twi_class_size(n[TWI_GRID_CHANNEL]),
                  twi_class_size(n[TWI_GRID_POINT]), twi_class_size(n[TWI_GRID_Y] * n[TWI_GRID_X]),
                  twi_grid_taps(&o), tnw_dtype_name(kernel->buffers[1].dtype));
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    tnw_grid_sample_options o = twi_grid_options(&kernel->attributes);
    spec->accesses[0].reach = TWI_REACH_EACH;
    spec->buffer_reads[1] = spec->buffer_reads[2] = TWI_READ;
    spec->own[MODE] = (int16_t)o.mode;
    spec->own[PADDING] = (int16_t)o.padding_mode;
    spec->own[ALIGN_CORNERS] = o.align_corners;
    spec->own[ONE_CHANNEL] = kernel->space.extent[TWI_GRID_CHANNEL] == 1;
}

static void write_shader(twi_writer *w) {
    const int16_t *own = w->spec->own;
    tnw_grid_sample_options o = {(tnw_sampling)own[MODE], (tnw_grid_padding)own[PADDING],
                                 own[ALIGN_CORNERS] != 0};
    const twi_hole holes[] = {{"taps", {twi_grid_taps(&o)}},
                              {"margin", {twi_grid_margin(&o)}},
                              {"one_channel", {own[ONE_CHANNEL]}},
                              {"farthest", {TWI_FARTHEST}},
                              {"align_corners", {o.align_corners}},
                              {"has_zeros", {o.padding_mode == TNW_GRID_PADDING_ZEROS}},
                              {"reflects", {o.padding_mode == TNW_GRID_PADDING_REFLECTION}}};
    twi_fill(&w->filler, "kernels/grid_sample/grid_sample.wgsl", holes, TWI_COUNT(holes));
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    const int64_t *n = kernel->space.extent;
    int64_t rows = twi_ceil_div(n[TWI_GRID_CHANNEL], (int64_t)4 * v->unroll);
    int64_t items = n[TWI_GRID_BATCH] * rows * n[TWI_GRID_POINT];
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(items, v->threads),
                      .results = (uint32_t)items,
                      .rows = (uint32_t)rows};
}

/* With scattered points each tap, which counts as two operations, may move 16 bytes. */
static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING,
                          8 * twi_kernel_work(kernel).flops / TWI_REFERENCE_BYTES_PER_SECOND);
}

const twi_gpu_family twi_grid_sample_gpu = {.default_variant = default_variant,
                                            .offer_variants = offer_variants,
                                            .name_variant = name_variant,
                                            .name_class = name_class,
                                            .specify = specify,
                                            .write = write_shader,
                                            .grid = grid,
                                            .cost = cost};
