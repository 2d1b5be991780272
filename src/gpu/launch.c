/* Binding a launch to buffers, and dispatching it. */
#include "gpu/launch.h"

#include <stdlib.h>
#include <string.h>

void twi_unbind(twi_gpu *gpu, twi_bound *bound) {
    if (bound->bindings)
        gpu->driver->ops->release_bindings(gpu->driver, bound->bindings);
    bound->bindings = NULL;
}

bool twi_still_bound(twi_gpu *gpu, twi_bound *bound, twi_storage *const *buffers, int count) {
    for (int b = 0; b < count; b++) {
        uint64_t serial = ((const twi_gpu_storage *)buffers[b])->serial;
        if (bound->serials[b] != serial)
            twi_unbind(gpu, bound);
        bound->serials[b] = serial;
    }
    return bound->bindings != NULL;
}

static tnw_status bind(twi_gpu *gpu, twi_launch *launch, twi_storage *const *buffers,
                       twi_error *error) {
    const twi_kernel *kernel = launch->kernel;
    twi_window windows[1 + TWI_MAX_BUFFERS] = {
        {gpu->batch.params_buffer, 0, (int64_t)launch->words * 4}};
    if (twi_still_bound(gpu, &launch->bound, buffers, launch->kernel->buffer_count))
        return TNW_OK;
    for (int b = 0; b < kernel->buffer_count; b++) {
        const twi_gpu_storage *storage = (const twi_gpu_storage *)buffers[b];
        windows[1 + b] =
            twi_gpu_window(storage, kernel->buffers[b].offset, kernel->buffers[b].bytes);
    }
    return gpu->driver->ops->create_bindings(gpu->driver, launch->pipeline->handle, windows,
                                             1 + kernel->buffer_count, &launch->bound.bindings,
                                             error);
}

/* Of a front-loaded kernel, only the first slice is sure to take its share of the time. */
static twi_cost slice_cost(const twi_launch *launch, int64_t first, int64_t count) {
    twi_cost cost = {0};
    twi_add_cost(&cost, &launch->cost, (double)count / launch->groups);
    if (first && launch->cost.front_loaded)
        memset(cost.least, 0, sizeof cost.least);
    return cost;
}

tnw_status twi_gpu_run(twi_backend *backend, twi_launch *launch, twi_storage *const *buffers,
                       twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    int64_t most = twi_min(backend->info.max_workgroups, 65535);
    TWI_TRY(bind(gpu, launch, buffers, error));
    /* The workgroups are numbered in a line, which is folded to fit the limit on each axis. None
     * depends on another, so the line can be cut anywhere, with the same result. */
    for (int64_t first = 0, count; first < launch->groups; first += count) {
        if (first)
            TWI_TRY(twi_check_interrupt(backend->interrupt, error));
        count = twi_min(
            twi_pace_slice(&gpu->pace, &launch->cost, launch->groups, launch->groups - first),
            most * most);
        int64_t down = twi_ceil_div(count, most);
        uint32_t groups[3] = {(uint32_t)twi_ceil_div(count, down), (uint32_t)down, 1};
        uint32_t head[3] = {(uint32_t)first, (uint32_t)(first + count), groups[0]};
        memcpy(launch->params, head, sizeof head);
        twi_cost cost = slice_cost(launch, first, count);
        TWI_TRY(twi_batch_dispatch(gpu, launch->pipeline, launch->bound.bindings, launch->params,
                                   launch->words, groups, &cost, error));
        for (int b = 0; b < launch->kernel->buffer_count; b++)
            ((twi_gpu_storage *)buffers[b])->last_batch = gpu->batch.number;
    }
    return TNW_OK;
}

void twi_gpu_discard(twi_backend *backend, twi_launch *launch) {
    twi_gpu *gpu = twi_gpu_of(backend);
    twi_unbind(gpu, &launch->bound);
    twi_pipeline_release(gpu, launch->pipeline);
    free(launch);
}
