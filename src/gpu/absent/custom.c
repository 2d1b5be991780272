/* Custom kernels and interop in a build with no WebGPU runtime. */
#include "gpu/custom/custom.h"
#include "gpu/memory/interop.h"

static tnw_status refuse(twi_error *error) {
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "this build has no WebGPU runtime");
}

tnw_status twi_custom_open(twi_gpu *gpu, twi_custom *custom, twi_error *error) {
    (void)gpu, (void)custom;
    return refuse(error);
}

void twi_custom_close(twi_gpu *gpu, twi_custom *custom) { (void)gpu, (void)custom; }

tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error) {
    (void)adapter, (void)device, (void)backend;
    return refuse(error);
}

tnw_status twi_gpu_import(twi_gpu *gpu, struct WGPUBufferImpl *buffer, int64_t bytes,
                          twi_storage *storage, twi_error *error) {
    (void)gpu, (void)buffer, (void)bytes, (void)storage;
    return refuse(error);
}

tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, struct WGPUBufferImpl **buffer,
                          twi_error *error) {
    (void)gpu, (void)storage, (void)buffer;
    return refuse(error);
}
