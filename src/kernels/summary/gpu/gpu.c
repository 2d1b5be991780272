/* The summaries of rows on a GPU. */
#include "kernels/summary/summary.h"
#include "wgsl/family.h"

#include <string.h>

enum { THREAD_BYTES = 16 };

static twi_variant variant(const tnw_device_info *device, int threads, int unroll) {
    return (twi_variant){
        .threads = twi_most_threads(device, threads, THREAD_BYTES), (uint16_t)unroll, .splits = 1};
}

/* Few rows must each keep many loads in flight. */
static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    const int64_t *n = kernel->space.extent;
    int64_t rows = n[TWI_SUMMARY_ROW], length = twi_next_power_of_two(n[TWI_SUMMARY_ELEMENT]);
    if (rows <= TWI_ASSUMED_CORES && length >= 32768)
        return variant(device, 1024, 8);
    return variant(
        device,
        (int)twi_clamp(length / (rows < (int64_t)4 * TWI_ASSUMED_CORES ? 16 : 128), 64, 512), 4);
}

static void offer_variants(twi_candidates *list) {
    for (int threads = 64; threads <= 1024; threads *= 2)
        for (int unroll = 4; unroll <= 8; unroll *= 2)
            twi_offer(list, variant(list->device, threads, unroll));
}

static int64_t workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    (void)kernel;
    return (int64_t)v->threads * THREAD_BYTES;
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "threads %d unroll %d", v->threads, v->unroll);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    twi_label_add(name, "%s %lldx%lld", twi_family_of(kernel)->name,
                  twi_class_of_role(kernel, TWI_ROLE_OUTER),
                  twi_class_of_role(kernel, TWI_ROLE_INNER));
    twi_label_layout(name, &kernel->space, kernel->buffers[1].dtype, &kernel->accesses[1]);
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    const twi_access *rows = &kernel->accesses[1];
    bool aligned = rows->offset % 4 == 0 && rows->stride[TWI_SUMMARY_ROW] % 4 == 0 &&
                   kernel->space.extent[TWI_SUMMARY_ELEMENT] % 4 == 0;
    spec->accesses[0].reach =
        kernel->family == TWI_FAMILY_MOMENTS ? TWI_REACH_VECTOR : TWI_REACH_EACH;
    spec->buffer_reads[1] = TWI_READ | (aligned ? TWI_READ_VECTORS : 0);
}

static void write_shader(twi_writer *w) {
    const twi_hole holes[] = {{"in_vectors", {(w->spec->buffer_reads[1] & TWI_READ_VECTORS) != 0}}};
    const char *path =
        TWI_FORMAT(w, "kernels/summary/gpu/%s.wgsl", twi_families[w->spec->family]->name);
    twi_fill(&w->filler, path, holes, TWI_COUNT(holes));
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)v, (void)spec;
    twi_grid g = {.groups_per_piece = (uint32_t)kernel->space.extent[TWI_SUMMARY_ROW]};
    if (kernel->family == TWI_FAMILY_MOMENTS) {
        float eps = (float)twi_moments_eps(&kernel->attributes);
        memcpy(g.own, &eps, sizeof eps);
    } else if (kernel->family == TWI_FAMILY_ARGMAX) {
        g.own[0] = (uint32_t)twi_finds_least(&kernel->attributes) << 31;
    }
    return g;
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, 4 * twi_ideal_seconds(kernel));
}

const twi_gpu_family twi_summary_gpu = {.default_variant = default_variant,
                                        .offer_variants = offer_variants,
                                        .workgroup_bytes = workgroup_bytes,
                                        .name_variant = name_variant,
                                        .name_class = name_class,
                                        .specify = specify,
                                        .write = write_shader,
                                        .grid = grid,
                                        .cost = cost};
