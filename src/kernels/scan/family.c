#include "kernels/scan/scan.h"

static twi_space space(const tnw_tensor *node) {
    const int64_t *size = node->shape.size;
    return (twi_space){3, {size[0], size[1], size[2]}};
}

/* The totals are always packed, and the kernel finds its own way in them. */
static twi_access access(const tnw_tensor *node, int buffer) {
    const int64_t *size = node->shape.size;
    return buffer == 2
               ? (twi_access){.index = TWI_NO_INDEX}
               : (twi_access){.stride = {size[1] * size[2], size[2], 1}, .index = TWI_NO_INDEX};
}

/* Neighbours must stay neighbours, in either direction. */
static bool can_read(const twi_access *packed, const twi_access *viewed) {
    bool can = true;
    for (int d = 0; d <= TWI_SCAN_INNER; d++)
        can &= twi_abs(packed->stride[d]) != 1 || twi_abs(viewed->stride[d]) <= 1;
    return can;
}

/* A view may show only a part of its buffer. */
static twi_work work(const twi_kernel *kernel) {
    double count = (double)twi_result_count(&kernel->space);
    return (twi_work){count, count * (4 + twi_dtype(kernel->buffers[1].dtype)->block_bytes)};
}

const twi_family twi_scan_family = {.name = "scan",
                                    .noun = "a running total",
                                    .space = space,
                                    .access = access,
                                    .can_read = can_read,
                                    .work = work,
                                    .gpu = &twi_scan_gpu,
                                    .cpu = &twi_scan_cpu};
