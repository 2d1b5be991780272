/* A merge on a GPU, with a thread for each pair. */
#include "kernels/sort/merge.h"
#include "wgsl/family.h"

static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    (void)kernel;
    return (twi_variant){.threads = twi_most_threads(device, 256, 0), .splits = 1};
}

static void offer_variants(twi_candidates *list) {
    for (uint16_t threads = 64; threads <= 1024; threads *= 2)
        twi_offer(list, (twi_variant){.threads = threads, .splits = 1});
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "merge threads %d", v->threads);
}

/* All the passes of a sort share a class. */
static void name_class(const twi_kernel *kernel, twi_label *name) {
    twi_label_add(name, "merge %lldx%lld", twi_class_size(kernel->space.extent[TWI_MERGE_ROW]),
                  twi_class_size(kernel->space.extent[TWI_MERGE_PAIR]));
}

/* Were the runs not in order, pairs would compete for a place. */
static uint32_t trial_word(const twi_kernel *kernel, int buffer, int64_t index, uint32_t random) {
    (void)buffer;
    int64_t position = index / 2 % kernel->space.extent[TWI_MERGE_PAIR];
    return (uint32_t)(index % 2 ? position : position % twi_run_length(kernel) * 2 + random % 2);
}

static void write_shader(twi_writer *w) {
    twi_fill(&w->filler, "kernels/sort/merge.wgsl", NULL, 0);
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    int64_t pairs = twi_result_count(&kernel->space);
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(pairs, v->threads),
                      .results = (uint32_t)pairs,
                      .inner = (uint32_t)twi_run_length(kernel),
                      .cols = (uint32_t)kernel->space.extent[TWI_MERGE_PAIR]};
}

/* Each pair searches the other run. */
static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, 16 * twi_ideal_seconds(kernel));
}

const twi_gpu_family twi_merge_gpu = {.default_variant = default_variant,
                                      .offer_variants = offer_variants,
                                      .name_variant = name_variant,
                                      .name_class = name_class,
                                      .trial_word = trial_word,
                                      .write = write_shader,
                                      .grid = grid,
                                      .cost = cost};
