#include "kernels/sort/sort.h"

#include <math.h>

static int64_t row_length(const tnw_tensor *x) { return x->shape.size[x->shape.rank - 1]; }

static twi_space space(const tnw_tensor *node) {
    bool pairs = twi_ordering_of(&node->kernel.attributes).source == TWI_SOURCE_PAIRS;
    int64_t words = row_length(node);
    return (twi_space){3,
                       {node->numel / words, words, row_length(node->inputs[0]) / (pairs ? 2 : 1)},
                       {[TWI_SORT_SOURCE] = TWI_ROLE_INNER}};
}

/* Inputs are packed, and the kernels find their own way in them. */
static twi_access access(const tnw_tensor *node, int buffer) {
    return buffer ? (twi_access){.index = TWI_NO_INDEX}
                  : (twi_access){.stride = {row_length(node), 1}, .index = TWI_NO_INDEX};
}

/* A sort of some groups reads only those. */
static twi_work sort_work(const twi_kernel *kernel) {
    twi_parts parts = twi_parts_of(kernel);
    const int64_t *n = kernel->space.extent;
    double elements = (double)n[TWI_SORT_ROW] * (double)parts.total;
    double share = (double)parts.total / (double)n[TWI_SORT_SOURCE];
    return (twi_work){4 * elements * logf((float)parts.size) / logf(2),
                      (double)kernel->buffers[0].bytes + share * (double)kernel->buffers[1].bytes};
}

int64_t twi_widest_block(const tnw_device_info *device) {
    if (device->kind == TNW_DEVICE_CPU)
        return 1 << 16; /* its pairs, and as many spare, fit the second-level cache */
    int64_t width = 2048;
    while (width > 8 * (int64_t)device->max_invocations || 8 * width > device->max_workgroup_bytes)
        width /= 2;
    return width;
}

const twi_family twi_sort_family = {.name = "sort",
                                    .noun = "a sort",
                                    .space = space,
                                    .access = access,
                                    .work = sort_work,
                                    .gpu = &twi_sort_gpu,
                                    .cpu = &twi_sort_cpu};

const twi_family twi_merge_family = {.name = "merge",
                                     .noun = "a sort",
                                     .space = space,
                                     .access = access,
                                     .gpu = &twi_merge_gpu,
                                     .cpu = &twi_merge_cpu};

const twi_family twi_radix_count_family = {.name = "radix_count",
                                           .noun = "a sort",
                                           .space = space,
                                           .access = access,
                                           .gpu = &twi_radix_count_gpu};

const twi_family twi_radix_family = {
    .name = "radix", .noun = "a sort", .space = space, .access = access, .gpu = &twi_radix_gpu};

const twi_family twi_topk_family = {.name = "topk",
                                    .noun = "a sort",
                                    .space = space,
                                    .access = access,
                                    .gpu = &twi_topk_gpu,
                                    .cpu = &twi_topk_cpu};
