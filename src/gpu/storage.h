/* A tensor's memory on the GPU. */
#ifndef TWI_GPU_STORAGE_H
#define TWI_GPU_STORAGE_H

#include "gpu/driver.h"
#include "plan/pool.h"

typedef struct twi_gpu_storage {
    twi_pooled base;
    twi_gpu_buffer *buffer;
    uint64_t serial;     /* never used twice, unlike an address */
    uint64_t last_batch; /* the latest that uses it */
} twi_gpu_storage;

tnw_status twi_gpu_allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                            twi_error *error);

#endif
