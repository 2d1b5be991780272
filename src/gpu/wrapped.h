/* Storage over the caller's buffers, for either driver. */
#ifndef TWI_GPU_WRAPPED_H
#define TWI_GPU_WRAPPED_H

#include "gpu/gpu.h"

/* What a driver found out about a buffer that the caller offers. */
typedef struct twi_offer {
    twi_gpu_buffer *buffer;
    uint64_t size, usage; /* WebGPU's flags */
    twi_gpu_buffer *(*retain)(twi_gpu_buffer *buffer);
    void (*release)(twi_gpu_buffer *buffer);
} twi_offer;

tnw_status twi_wrap(twi_gpu *gpu, const twi_offer *offer, int64_t bytes, twi_storage **storage,
                    twi_error *error);

/* Submits pending work, and gives the storage's only buffer. */
tnw_status twi_wrapped_export(twi_gpu *gpu, twi_storage *storage, twi_gpu_buffer **buffer,
                              twi_error *error);

#endif
