#include "kernels/summary/summary.h"

static twi_space space(const tnw_tensor *node) {
    int64_t rows = node->shape.size[0];
    return (twi_space){2, {rows, node->inputs[0]->numel / rows}, {TWI_ROLE_OUTER, TWI_ROLE_INNER}};
}

static twi_access access(const tnw_tensor *node, int buffer) {
    int64_t pitch =
        buffer ? space(node).extent[TWI_SUMMARY_ELEMENT] : node->numel / node->shape.size[0];
    return (twi_access){.stride = {pitch, buffer}, .index = TWI_NO_INDEX};
}

static bool can_read(const twi_access *packed, const twi_access *viewed) {
    (void)packed;
    return viewed->stride[TWI_SUMMARY_ELEMENT] == 1;
}

static twi_work work(const twi_kernel *kernel) {
    double elements = (double)twi_volume(&kernel->space, 3);
    return (twi_work){4 * elements, elements * twi_dtype(kernel->buffers[1].dtype)->block_bytes};
}

const twi_family twi_moments_family = {.name = "moments",
                                       .noun = "a norm",
                                       .unfused = twi_unfused_moments,
                                       .space = space,
                                       .access = access,
                                       .can_read = can_read,
                                       .work = work,
                                       .gpu = &twi_summary_gpu,
                                       .cpu = &twi_moments_cpu};

const twi_family twi_argmax_family = {.name = "argmax",
                                      .noun = "an argmax",
                                      .space = space,
                                      .access = access,
                                      .can_read = can_read,
                                      .work = work,
                                      .gpu = &twi_summary_gpu};

const twi_family twi_softmax_sum_family = {.name = "softmax_sum",
                                           .noun = "a softmax",
                                           .unfused = twi_unfused_softmax_sum,
                                           .space = space,
                                           .access = access,
                                           .can_read = can_read,
                                           .work = work,
                                           .gpu = &twi_summary_gpu};
