/* GPU buffers, as the pools make and destroy them. */
#include "gpu/gpu.h"

#include <stdlib.h>

static tnw_status create(twi_pool *pool, int64_t bytes, twi_pooled **made, twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(pool->backend);
    twi_gpu_storage *storage = calloc(1, sizeof *storage);
    if (!storage)
        return twi_out_of_memory(error);
    twi_usage usage = pool->holds_tensors ? TWI_USAGE_STORAGE : TWI_USAGE_STAGING;
    bytes = twi_min(bytes, (int64_t)gpu->base.info.max_buffer_bytes);
    tnw_status status =
        twi_driver_create_buffer(gpu->driver, usage, bytes, &storage->buffer, error);
    if (status != TNW_OK) {
        free(storage);
        return status;
    }
    storage->serial = ++gpu->storage_count;
    *made = &storage->base;
    return TNW_OK;
}

static void destroy(twi_pooled *pooled) {
    twi_gpu_storage *storage = (twi_gpu_storage *)pooled;
    twi_driver_release_buffer(twi_gpu_of(pooled->pool->backend)->driver, storage->buffer);
    free(storage);
}

void twi_gpu_init_pools(twi_gpu *gpu) {
    gpu->tensors = (twi_pool){&gpu->base, create, destroy, true, (int64_t)1 << 30};
    gpu->base.pool = &gpu->tensors;
    gpu->staging = (twi_pool){&gpu->base, create, destroy, false, (int64_t)64 << 20};
}

tnw_status twi_gpu_allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                            twi_error *error) {
    if ((uint64_t)bytes > backend->info.max_binding_bytes)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "a tensor of %lld bytes is past the device's limit of %llu bytes",
                        (long long)bytes, (unsigned long long)backend->info.max_binding_bytes);
    return twi_pool_take(&twi_gpu_of(backend)->tensors, bytes, storage, error);
}
