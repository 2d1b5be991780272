#include "cpu/repack.h"

#include "cpu/tile.h"

#include <string.h>

enum { MOST_VALUES = 1 << 16, LEAST_USES = 8, SHORTEST_RUN = 16 };

/* 0 if the load is to stay as it is. */
static size_t copy_bytes(const twi_kernel *kernel, const twi_instr *load, int dim) {
    const twi_access *access = &kernel->accesses[load->access];
    if (!twi_is_plain_load(load) || !load->buffer || access->index != TWI_NO_INDEX ||
        (uint64_t)access->stride[dim] <= 1 || kernel->space.extent[dim] < SHORTEST_RUN)
        return 0;
    int64_t values = twi_volume(&kernel->space, load->dims);
    bool pays = values <= MOST_VALUES && twi_volume(&kernel->space, ~load->dims) >= LEAST_USES;
    return pays ? (size_t)twi_round_up(values + TWI_LANE_PAD, TWI_LANE_PAD) * sizeof(uint32_t) : 0;
}

size_t twi_repack_bytes(const twi_kernel *kernel, int dim) {
    size_t bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        bytes += copy_bytes(kernel, &kernel->instrs[i], dim);
    return bytes;
}

static void copy_load(twi_repacked *r, twi_instr *load, int dim, char *to) {
    const twi_space *space = &r->kernel.space;
    twi_access *access = &r->accesses[load->access];
    unsigned slow = load->dims & ~(1u << dim);
    twi_tile whole = {{slow, 0, twi_volume(space, slow)}, {1u << dim, 0, space->extent[dim]}};
    twi_region_load(&(twi_region){&r->job, &whole, access, load->buffer}, (uint32_t *)to);
    *access = (twi_access){.index = TWI_NO_INDEX};
    access->stride[dim] = 1;
    for (int64_t d = space->count - 1, stride = space->extent[dim]; d >= 0; d--)
        if (slow >> d & 1) {
            access->stride[d] = stride;
            stride *= space->extent[d];
        }
    load->buffer = (uint8_t)r->kernel.buffer_count++;
    r->buffers[load->buffer] = (twi_binding){.dtype = TNW_U32};
    r->job.data[load->buffer] = to;
}

const twi_job *twi_repack(const twi_job *job, int dim, twi_repacked *room) {
    const twi_kernel *kernel = job->kernel;
    if (!twi_repack_bytes(kernel, dim))
        return job;
    room->job = *job;
    room->job.kernel = &room->kernel;
    room->kernel = *kernel;
    room->kernel.instrs =
        memcpy(room->instrs, kernel->instrs, (size_t)kernel->instr_count * sizeof(twi_instr));
    room->kernel.accesses =
        memcpy(room->accesses, kernel->accesses, (size_t)kernel->access_count * sizeof(twi_access));
    room->kernel.buffers =
        memcpy(room->buffers, kernel->buffers, (size_t)kernel->buffer_count * sizeof(twi_binding));
    char *to = job->shared;
    for (int i = 0; i < kernel->instr_count && room->kernel.buffer_count < TWI_MAX_BUFFERS; i++) {
        size_t bytes = copy_bytes(kernel, &kernel->instrs[i], dim);
        if (bytes)
            copy_load(room, &room->instrs[i], dim, to);
        to += bytes;
    }
    return &room->job;
}
