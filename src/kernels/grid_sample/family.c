#include "kernels/grid_sample/grid_sample.h"

static tnw_tensor *unfused(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_grid_sample_options o = twi_grid_options(&node->kernel.attributes);
    return twi_composite_grid_sample(inputs[0], inputs[1], &o);
}

static twi_space space(const tnw_tensor *node) {
    const int64_t *image = node->inputs[0]->shape.size;
    return (twi_space){5,
                       {image[0], image[1], node->shape.size[2], image[2], image[3]},
                       {[TWI_GRID_Y] = TWI_ROLE_INNER, [TWI_GRID_X] = TWI_ROLE_INNER}};
}

static twi_access access(const tnw_tensor *node, int buffer) {
    const int64_t *image = node->inputs[0]->shape.size;
    int64_t points = node->shape.size[2], plane = image[2] * image[3];
    const twi_access accesses[] = {
        {.stride = {image[1] * points, points, 1}, .index = TWI_NO_INDEX},
        {.stride = {image[1] * plane, plane, 0, image[3], 1}, .index = TWI_NO_INDEX},
        {.stride = {2 * points, 0, 2}, .index = TWI_NO_INDEX}};
    return accesses[buffer];
}

static twi_work work(const twi_kernel *kernel) {
    tnw_grid_sample_options o = twi_grid_options(&kernel->attributes);
    double terms = (double)twi_result_count(&kernel->space) * twi_grid_taps(&o) * twi_grid_taps(&o);
    int64_t read = twi_min(kernel->buffers[1].bytes, (int64_t)(4 * terms));
    return (twi_work){2 * terms,
                      (double)(kernel->buffers[0].bytes + read + kernel->buffers[2].bytes)};
}

const twi_family twi_grid_sample_family = {.name = "grid_sample",
                                           .noun = "grid_sample",
                                           .unfused = unfused,
                                           .space = space,
                                           .access = access,
                                           .work = work,
                                           .gpu = &twi_grid_sample_gpu,
                                           .cpu = &twi_grid_sample_cpu};
