#include "gpu/memory/interop.h"

enum { USAGE_COPY_SRC = 0x04 };

static tnw_status check_driver(const char *name, const twi_driver *driver, twi_error *error) {
    if (driver->ops->interop)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "%s: this WebGPU runtime cannot share buffers; open the context on your own "
                    "device, or set TENWEFT_RUNTIME=wgpu-native",
                    name);
}

static tnw_status check_source(twi_driver *driver, struct WGPUBufferImpl *buffer, int64_t bytes,
                               twi_error *error) {
    TWI_TRY(check_driver("from_buffer", driver, error));
    twi_buffer_info info = driver->ops->interop->buffer_info(driver, buffer);
    if (!(info.usage & USAGE_COPY_SRC))
        return twi_fail(error, TNW_ERROR_VALUE, "from_buffer: the buffer needs the usage CopySrc");
    if (info.size < (uint64_t)bytes)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: the buffer has %llu bytes, but needs %lld",
                        (unsigned long long)info.size, (long long)bytes);
    return TNW_OK;
}

tnw_status twi_gpu_import(twi_gpu *gpu, struct WGPUBufferImpl *buffer, int64_t bytes,
                          twi_storage *storage, twi_error *error) {
    twi_gpu_storage *target = (twi_gpu_storage *)storage;
    bytes = twi_round_up(bytes, 4);
    TWI_TRY(check_source(gpu->driver, buffer, bytes, error));
    for (int64_t done = 0; done < bytes;) {
        twi_window to = twi_gpu_window(target, done, bytes - done);
        twi_window from = {(twi_gpu_buffer *)buffer, done, to.bytes};
        gpu->driver->ops->copy(gpu->driver, from, to.buffer, to.offset);
        gpu->batch.commands++;
        done += to.bytes;
    }
    target->last_batch = gpu->batch.number;
    return twi_batch_submit(gpu, error);
}

tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, struct WGPUBufferImpl **buffer,
                          twi_error *error) {
    TWI_TRY(check_driver("to_buffer", gpu->driver, error));
    if (((twi_gpu_storage *)storage)->more)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "to_buffer: the tensor is larger than one buffer");
    TWI_TRY(twi_batch_submit(gpu, error));
    *buffer = (struct WGPUBufferImpl *)((twi_gpu_storage *)storage)->buffer;
    return TNW_OK;
}
