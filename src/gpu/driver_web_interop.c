/* The web driver: the caller's buffers. */
#include "gpu/driver_web.h"
#include "gpu/interop.h"
#include "gpu/wrapped.h"

static twi_gpu_buffer *retain(twi_gpu_buffer *buffer) { return twi_js_retain(buffer); }
static void release(twi_gpu_buffer *buffer) { twi_js_release(buffer); }

tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error) {
    (void)adapter, (void)device, (void)backend;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "open_on_device: here the device is adapter 0");
}

tnw_status twi_gpu_wrap(twi_gpu *gpu, struct WGPUBufferImpl *buffer, int64_t bytes,
                        twi_storage **storage, twi_error *error) {
    twi_offer offer = {(twi_gpu_buffer *)buffer, (uint64_t)twi_js_buffer_size(buffer),
                       twi_js_buffer_usage(buffer), retain, release};
    return twi_wrap(gpu, &offer, bytes, storage, error);
}

tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, struct WGPUBufferImpl **buffer,
                          twi_error *error) {
    twi_gpu_buffer *found;
    TWI_TRY(twi_wrapped_export(gpu, storage, &found, error));
    *buffer = (struct WGPUBufferImpl *)found;
    return TNW_OK;
}
