/* GPU buffers, as the pools make and destroy them. */
#include "base/system/float_mode.h"
#include "gpu/gpu.h"

#include <stdlib.h>

static void free_storage(twi_gpu *gpu, twi_gpu_storage *storage) {
    if (storage->buffer)
        gpu->driver->ops->release_buffer(gpu->driver, storage->buffer);
    for (int64_t i = 0; i < storage->more_count; i++)
        gpu->driver->ops->release_buffer(gpu->driver, storage->more[i]);
    free((void *)storage->more);
    free(storage);
}

static tnw_status create_buffers(twi_gpu *gpu, twi_gpu_storage *storage, twi_usage usage,
                                 int64_t bytes, twi_error *error) {
    int64_t most = twi_aligned_limit(gpu->base.info.max_buffer_bytes);
    TWI_TRY(gpu->driver->ops->create_buffer(gpu->driver, usage, twi_min(bytes, most),
                                            &storage->buffer, error));
    if (bytes <= most || usage == TWI_USAGE_STAGING)
        return TNW_OK;
    storage->buffer_bytes = most;
    storage->more = (twi_gpu_buffer **)calloc((size_t)(bytes / most), sizeof *storage->more);
    if (!storage->more)
        return twi_out_of_memory(error);
    for (int64_t left = bytes - most; left > 0; left -= most) {
        TWI_TRY(gpu->driver->ops->create_buffer(gpu->driver, usage, twi_min(left, most),
                                                &storage->more[storage->more_count], error));
        storage->more_count++;
    }
    return TNW_OK;
}

static tnw_status create(twi_pool *pool, int64_t bytes, twi_pooled **made, twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(pool->backend);
    twi_gpu_storage *storage = calloc(1, sizeof *storage);
    if (!storage)
        return twi_out_of_memory(error);
    twi_usage usage = pool->holds_tensors ? TWI_USAGE_STORAGE : TWI_USAGE_STAGING;
    tnw_status status = create_buffers(gpu, storage, usage, bytes, error);
    if (status != TNW_OK) {
        free_storage(gpu, storage);
        return status;
    }
    storage->serial = ++gpu->storage_count;
    *made = &storage->base;
    return TNW_OK;
}

static void destroy(twi_pooled *pooled) {
    TWI_IN_DEFAULT_MODE(free_storage(twi_gpu_of(pooled->pool->backend), (twi_gpu_storage *)pooled));
}

/* In a browser, a buffer keeps the error of any work on it that was dropped, until it is reused. */
static void renew(twi_pooled *pooled) {
    twi_gpu *gpu = twi_gpu_of(pooled->pool->backend);
    twi_gpu_storage *storage = (twi_gpu_storage *)pooled;
    if (!gpu->driver->ops->renew_buffer)
        return;
    for (int64_t i = -1; i < storage->more_count; i++)
        if (gpu->driver->ops->renew_buffer(gpu->driver, i < 0 ? storage->buffer : storage->more[i]))
            storage->serial = ++gpu->storage_count;
}

void twi_gpu_init_pools(twi_gpu *gpu) {
    gpu->tensors = (twi_pool){&gpu->base, create, destroy, true, (int64_t)1 << 30};
    gpu->tensors.renew = renew;
    gpu->base.pool = &gpu->tensors;
    gpu->staging = (twi_pool){&gpu->base, create, destroy, false, (int64_t)64 << 20};
}

tnw_status twi_gpu_allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                            twi_error *error) {
    if (bytes > twi_most_slot_bytes(&backend->info))
        return twi_fail(error, TNW_ERROR_MEMORY, "out of memory for a tensor of %lld bytes",
                        (long long)bytes);
    return twi_pool_take(&twi_gpu_of(backend)->tensors, bytes, storage, error);
}
