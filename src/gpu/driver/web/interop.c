/* The web driver: the caller's buffers. */
#include "gpu/memory/interop.h"
#include "gpu/driver/web/web.h"

tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error) {
    (void)adapter, (void)device, (void)backend;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "open_on_device: here the device is adapter 0");
}

twi_buffer_info twi_driver_buffer_info(struct WGPUBufferImpl *buffer) {
    return (twi_buffer_info){(uint64_t)twi_js_buffer_size(buffer), twi_js_buffer_usage(buffer)};
}
