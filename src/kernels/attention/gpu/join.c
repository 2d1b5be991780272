/* The join of a split attention on a GPU, with a thread for each vector of the result. */
#include "kernels/attention/gpu/gpu.h"

static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    (void)kernel, (void)device;
    return (twi_variant){.threads = 64, .splits = 1};
}

static void offer_variants(twi_candidates *list) {
    for (uint16_t threads = 32; threads <= 256; threads *= 2)
        twi_offer(list, (twi_variant){.threads = threads, .splits = 1});
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "join threads %d", v->threads);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    twi_label_add(name, "attention_join %lldx%lld", twi_class_of_role(kernel, TWI_ROLE_OUTER),
                  twi_class_of_role(kernel, TWI_ROLE_INNER));
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    (void)kernel;
    spec->accesses[0].reach = TWI_REACH_VECTOR;
    spec->buffer_reads[1] = TWI_READ_VECTORS;
}

static void write_shader(twi_writer *w) {
    twi_fill(&w->filler, "kernels/attention/gpu/join.wgsl", NULL, 0);
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    int64_t results = twi_result_count(&kernel->space);
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(results / 4, v->threads),
                      .results = (uint32_t)results,
                      .lanes = (uint32_t)kernel->attributes.integer[TWI_KEEPS_SUMS]};
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, 0);
}

const twi_gpu_family twi_attention_join_gpu = {.default_variant = default_variant,
                                               .offer_variants = offer_variants,
                                               .name_variant = name_variant,
                                               .name_class = name_class,
                                               .specify = specify,
                                               .write = write_shader,
                                               .grid = grid,
                                               .cost = cost};
