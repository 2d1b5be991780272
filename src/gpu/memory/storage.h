/* A tensor's memory on the GPU. */
#ifndef TWI_GPU_MEMORY_STORAGE_H
#define TWI_GPU_MEMORY_STORAGE_H

#include "gpu/driver/driver.h"
#include "plan/pool.h"

typedef struct twi_gpu_storage {
    twi_pooled base;
    twi_gpu_buffer *buffer; /* the first, and most often the only one */
    uint64_t serial;        /* never used twice, unlike an address */
    uint64_t last_batch;    /* the latest that uses it */
    /* A storage past the device's limit goes on in more buffers, all but the last of one size. */
    twi_gpu_buffer **more;
    int64_t more_count, buffer_bytes;
} twi_gpu_storage;

/* As much of a range as lies in the buffer where it starts. */
static inline twi_window twi_gpu_window(const twi_gpu_storage *storage, int64_t offset,
                                        int64_t bytes) {
    if (!storage->more)
        return (twi_window){storage->buffer, offset, bytes};
    int64_t number = offset / storage->buffer_bytes;
    offset %= storage->buffer_bytes;
    return (twi_window){number ? storage->more[number - 1] : storage->buffer, offset,
                        twi_min(bytes, storage->buffer_bytes - offset)};
}

tnw_status twi_gpu_allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                            twi_error *error);

#endif
