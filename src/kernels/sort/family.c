#include "kernels/sort/merge.h"

static twi_space space(const tnw_tensor *node) {
    return (twi_space){2, {node->shape.size[0], node->shape.size[1]}};
}

static twi_access access(const tnw_tensor *node, int buffer) {
    (void)buffer;
    return (twi_access){.stride = {2 * node->shape.size[1], 2}, .index = TWI_NO_INDEX};
}

const twi_family twi_merge_family = {.name = "merge",
                                     .noun = "a sort",
                                     .space = space,
                                     .access = access,
                                     .gpu = &twi_merge_gpu,
                                     .cpu = &twi_merge_cpu};
