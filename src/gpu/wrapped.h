/* Storage over the caller's buffers, for either driver. */
#ifndef TWI_GPU_WRAPPED_H
#define TWI_GPU_WRAPPED_H

#include "gpu/gpu.h"

typedef struct twi_wrapped twi_wrapped;

/* What a driver found out about a buffer that the caller offers. */
typedef struct twi_offer {
    twi_gpu_buffer *buffer;
    uint64_t size, usage; /* WebGPU's flags */
    twi_gpu_buffer *(*retain)(twi_gpu_buffer *buffer);
    void (*release)(twi_gpu_buffer *buffer);
} twi_offer;

tnw_status twi_wrapped_add(twi_gpu *gpu, twi_wrapped **list, const twi_offer *offer, int64_t bytes,
                           twi_storage **storage, twi_error *error);

/* Lets go of the buffers that no tensor uses. */
void twi_wrapped_sweep(twi_wrapped **list);

/* Submits pending work, and gives the storage's only buffer. */
tnw_status twi_wrapped_export(twi_gpu *gpu, twi_wrapped **list, twi_storage *storage,
                              twi_gpu_buffer **buffer, twi_error *error);

#endif
