/* The GPU back end on the caller's device, and storage over the caller's buffers. */
#ifndef TWI_GPU_INTEROP_H
#define TWI_GPU_INTEROP_H

#include "gpu/gpu.h"

#include <tenweft/webgpu.h>

/* Sets `*backend` if there is one to close, even on failure. */
tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error);

/* Storage that is never pooled or written. */
tnw_status twi_gpu_wrap(twi_gpu *gpu, struct WGPUBufferImpl *buffer, int64_t bytes,
                        twi_storage **storage, twi_error *error);

/* Submits pending work, and gives the storage's buffer. */
tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, struct WGPUBufferImpl **buffer,
                          twi_error *error);

#endif
