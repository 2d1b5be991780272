/* Keeps idle buffers for reuse, since making one can take milliseconds.
 *
 * Work runs in order, so a buffer can be reused as soon as its last use has been recorded. */
#include "gpu/gpu.h"

#include <stdlib.h>

/* 16 classes to each doubling, so that at most a sixteenth of a buffer is wasted. */
static int size_class(int64_t bytes, int64_t *rounded) {
    int shift = 8;
    while (bytes > (int64_t)32 << shift)
        shift++;
    int64_t units = twi_ceil_div(bytes, (int64_t)1 << shift);
    *rounded = units << shift;
    return (shift - 8) * 16 + (int)units;
}

static twi_gpu_storage **idle_list(twi_pool *pool, twi_usage usage, int64_t bytes) {
    return &pool->idle[usage == TWI_USAGE_STAGING][size_class(bytes, &bytes)];
}

static void remove_idle(twi_gpu *gpu, twi_gpu_storage *storage) {
    twi_pool *pool = &gpu->pool;
    twi_gpu_storage **link = idle_list(pool, storage->usage, storage->base.capacity);
    while (*link != storage)
        link = &(*link)->next_alike;
    *link = storage->next_alike;
    *(storage->older ? &storage->older->newer : &pool->oldest) = storage->newer;
    *(storage->newer ? &storage->newer->older : &pool->newest) = storage->older;
    pool->idle_bytes -= storage->base.capacity;
    gpu->base.stats.pooled_buffers--;
}

void twi_pool_trim(twi_gpu *gpu, int64_t most_idle_bytes) {
    twi_pool *pool = &gpu->pool;
    while (pool->idle_bytes > most_idle_bytes) {
        /* From the size class that has been idle longest; its head is the cheapest to unlink. */
        twi_gpu_storage *storage =
            *idle_list(pool, pool->oldest->usage, pool->oldest->base.capacity);
        remove_idle(gpu, storage);
        twi_driver_release_buffer(gpu->driver, storage->buffer);
        free(storage);
    }
}

static void recycle(twi_storage *base) {
    twi_gpu_storage *storage = (twi_gpu_storage *)base;
    twi_gpu *gpu = storage->gpu;
    twi_pool *pool = &gpu->pool;
    twi_gpu_storage **alike = idle_list(pool, storage->usage, base->capacity);
    storage->next_alike = *alike;
    *alike = storage;
    storage->older = pool->newest;
    storage->newer = NULL;
    *(pool->newest ? &pool->newest->newer : &pool->oldest) = storage;
    pool->newest = storage;
    pool->idle_bytes += base->capacity;
    gpu->base.stats.pooled_buffers++;
    if (storage->usage == TWI_USAGE_STORAGE)
        twi_count_live_bytes(&gpu->base.stats, -base->capacity);
    twi_pool_trim(gpu, pool->most_idle_bytes);
}

static tnw_status create(twi_gpu *gpu, twi_usage usage, int64_t bytes, twi_gpu_storage **out,
                         twi_error *error) {
    twi_gpu_storage *storage = calloc(1, sizeof *storage);
    if (!storage)
        return twi_out_of_memory(error);
    tnw_status status =
        twi_driver_create_buffer(gpu->driver, usage, bytes, &storage->buffer, error);
    if (status == TNW_ERROR_MEMORY && gpu->pool.idle_bytes) {
        twi_pool_trim(gpu, 0);
        status = twi_driver_create_buffer(gpu->driver, usage, bytes, &storage->buffer, error);
    }
    if (status != TNW_OK) {
        free(storage);
        return status;
    }
    storage->base = (twi_storage){0, bytes, recycle};
    storage->gpu = gpu;
    storage->usage = usage;
    storage->serial = ++gpu->pool.next_serial;
    gpu->base.stats.allocations++;
    *out = storage;
    return TNW_OK;
}

tnw_status twi_pool_take(twi_gpu *gpu, twi_usage usage, int64_t bytes, twi_gpu_storage **storage,
                         twi_error *error) {
    size_class(bytes, &bytes);
    if ((uint64_t)bytes > gpu->base.info.max_buffer_bytes)
        bytes = (int64_t)gpu->base.info.max_buffer_bytes;
    twi_gpu_storage *taken = *idle_list(&gpu->pool, usage, bytes);
    if (taken) {
        remove_idle(gpu, taken);
        gpu->base.stats.pool_reuses++;
    } else {
        TWI_TRY(create(gpu, usage, bytes, &taken, error));
    }
    taken->base.refs = 1;
    if (usage == TWI_USAGE_STORAGE)
        twi_count_live_bytes(&gpu->base.stats, taken->base.capacity);
    *storage = taken;
    return TNW_OK;
}
