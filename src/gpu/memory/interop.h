/* WebGPU buffers from and for the caller. */
#ifndef TWI_GPU_MEMORY_INTEROP_H
#define TWI_GPU_MEMORY_INTEROP_H

#include "gpu/gpu.h"

/* Copies the start of the buffer to `storage`, and submits that ahead of the caller's next write.
 */
tnw_status twi_gpu_import(twi_gpu *gpu, struct WGPUBufferImpl *buffer, int64_t bytes,
                          twi_storage *storage, twi_error *error);

/* Submits pending work, and gives the storage's buffer. */
tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, struct WGPUBufferImpl **buffer,
                          twi_error *error);

#endif
