/* The native driver: the caller's device and buffers. */
#include "gpu/memory/interop.h"
#include "gpu/driver/native/native.h"

tnw_status twi_gpu_adopt(WGPUAdapter adapter, WGPUDevice device, twi_backend **backend,
                         twi_error *error) {
    twi_gpu *gpu = twi_gpu_new();
    if (!gpu)
        return twi_out_of_memory(error);
    *backend = &gpu->base;
    twi_error *failure = &gpu->base.failure;
    /* Choosing the only adapter checks its limits, as for a device of our own. */
    tnw_options options = {.device = "gpu"};
    if (twi_driver_adopt(adapter, device, &gpu->driver, failure) == TNW_OK &&
        twi_choose_adapter(gpu->driver->adapters, 1, &options, &gpu->base.info, failure) == TNW_OK)
        twi_gpu_ready(gpu);
    *error = *failure;
    return error->code;
}

twi_buffer_info twi_driver_buffer_info(WGPUBuffer buffer) {
    return (twi_buffer_info){wgpuBufferGetSize(buffer), wgpuBufferGetUsage(buffer)};
}
