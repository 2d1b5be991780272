/* The native driver: the caller's device and buffers. */
#include "gpu/driver_native.h"
#include "gpu/interop.h"
#include "gpu/wrapped.h"

tnw_status twi_gpu_adopt(WGPUAdapter adapter, WGPUDevice device, twi_backend **backend,
                         twi_error *error) {
    twi_gpu *gpu = twi_gpu_new();
    if (!gpu)
        return twi_out_of_memory(error);
    *backend = &gpu->base;
    twi_error *failure = &gpu->base.failure;
    /* Choosing the only adapter checks its limits, as for a device of our own. */
    tnw_options options = {.size = sizeof options, .device = "gpu"};
    if (twi_driver_adopt(adapter, device, &gpu->driver, failure) == TNW_OK &&
        twi_choose_adapter(gpu->driver->adapters, 1, &options, &gpu->base.info, failure) == TNW_OK)
        twi_gpu_ready(gpu);
    *error = *failure;
    return error->code;
}

static twi_gpu_buffer *retain(twi_gpu_buffer *buffer) {
    wgpuBufferAddRef((WGPUBuffer)buffer);
    return buffer;
}

static void release(twi_gpu_buffer *buffer) { wgpuBufferRelease((WGPUBuffer)buffer); }

tnw_status twi_gpu_wrap(twi_gpu *gpu, WGPUBuffer buffer, int64_t bytes, twi_storage **storage,
                        twi_error *error) {
    twi_offer offer = {(twi_gpu_buffer *)buffer, wgpuBufferGetSize(buffer),
                       wgpuBufferGetUsage(buffer), retain, release};
    return twi_wrap(gpu, &offer, bytes, storage, error);
}

tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, WGPUBuffer *buffer,
                          twi_error *error) {
    twi_gpu_buffer *found;
    TWI_TRY(twi_wrapped_export(gpu, storage, &found, error));
    *buffer = (WGPUBuffer)found;
    return TNW_OK;
}
