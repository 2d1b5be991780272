#include "kernels/resample/resample.h"

static int64_t taps_along(const tnw_tensor *node, int axis) {
    int buffer = twi_table_buffer(&node->kernel.attributes, axis);
    return twi_tap_count(buffer ? node->inputs[buffer - 1] : NULL);
}

static twi_space space(const tnw_tensor *node) {
    const int64_t *to = node->shape.size, *from = node->inputs[0]->shape.size;
    twi_space s = {
        TWI_RESAMPLE_DIMS,
        {to[0], to[1], to[2], to[3], from[2], from[3], taps_along(node, 0), taps_along(node, 1)}};
    for (int d = TWI_RESAMPLE_FROM_Y; d < TWI_RESAMPLE_DIMS; d++)
        s.role[d] = TWI_ROLE_INNER;
    return s;
}

/* That of a table reaches its weights. */
static twi_access access(const tnw_tensor *node, int buffer) {
    const tnw_tensor *t = buffer ? node->inputs[buffer - 1] : node;
    twi_view dense = twi_dense_view(&t->shape);
    twi_access a = {.index = TWI_NO_INDEX};
    if (buffer < 2) {
        for (int d = 0; d < 4; d++)
            a.stride[d < 2 ? d : d + 2 * buffer] = dense.stride[d];
        return a;
    }
    int axis = buffer == twi_table_buffer(&node->kernel.attributes, 1);
    a.offset = a.stride[TWI_RESAMPLE_TAP_Y + axis] = dense.stride[0];
    a.stride[TWI_RESAMPLE_Y + axis] = 1;
    return a;
}

/* A row must be one run of memory: of one channel, or of a few that are interleaved. */
static bool can_read(const twi_access *packed, const twi_access *viewed) {
    int64_t pitch = viewed->stride[TWI_RESAMPLE_FROM_X];
    (void)packed;
    return pitch == 1 || (pitch > 1 && pitch <= TWI_RESAMPLE_MOST_PITCH);
}

static twi_work work(const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    double results = (double)twi_result_count(&kernel->space);
    double taps = (double)(n[TWI_RESAMPLE_TAP_Y] * n[TWI_RESAMPLE_TAP_X]);
    int64_t rows = twi_min(n[TWI_RESAMPLE_FROM_Y], n[TWI_RESAMPLE_Y] * n[TWI_RESAMPLE_TAP_Y]);
    double read = (double)(n[TWI_RESAMPLE_BATCH] * n[TWI_RESAMPLE_CHANNEL]) *
                  (double)(rows * n[TWI_RESAMPLE_FROM_X]);
    return (twi_work){2 * results * taps,
                      results * twi_dtype(kernel->buffers[0].dtype)->block_bytes +
                          read * twi_dtype(kernel->buffers[1].dtype)->block_bytes};
}

const twi_family twi_resample_family = {.name = "resample",
                                        .noun = "a resize",
                                        .unfused = twi_unfused_resample,
                                        .space = space,
                                        .access = access,
                                        .can_read = can_read,
                                        .work = work,
                                        .gpu = &twi_resample_gpu,
                                        .cpu = &twi_resample_cpu};
