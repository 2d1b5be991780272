/* The native driver: the caller's device and buffers. */
#include "gpu/driver_native.h"
#include "gpu/interop.h"

#include <stdlib.h>

/* The driver's list holds a reference, so no tensor is ever the only owner, which is what lets the
 * planner overwrite an input. */
struct twi_wrapped {
    twi_gpu_storage storage;
    struct twi_wrapped *next;
};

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

static void free_wrapped(twi_storage *storage) {
    wgpuBufferRelease((WGPUBuffer)((twi_gpu_storage *)storage)->buffer);
    free(storage);
}

void twi_release_wrapped(twi_driver *driver) {
    for (struct twi_wrapped **link = &driver->wrapped; *link;) {
        struct twi_wrapped *wrapped = *link;
        if (wrapped->storage.base.storage.refs > 1) {
            link = &wrapped->next;
        } else {
            *link = wrapped->next;
            twi_storage_release(&wrapped->storage.base.storage);
        }
    }
}

static tnw_status check_buffer(WGPUBuffer buffer, int64_t bytes, twi_error *error) {
    WGPUBufferUsage needed = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    if ((wgpuBufferGetUsage(buffer) & needed) != needed)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: the buffer needs the usages Storage and CopySrc");
    if (wgpuBufferGetSize(buffer) < (uint64_t)bytes)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: the buffer has %llu bytes, but needs %lld with padding",
                        (unsigned long long)wgpuBufferGetSize(buffer), (long long)bytes);
    return TNW_OK;
}

tnw_status twi_gpu_wrap(twi_gpu *gpu, WGPUBuffer buffer, int64_t bytes, twi_storage **storage,
                        twi_error *error) {
    twi_release_wrapped(gpu->driver);
    TWI_TRY(check_buffer(buffer, bytes, error));
    struct twi_wrapped *wrapped = calloc(1, sizeof *wrapped);
    if (!wrapped)
        return twi_out_of_memory(error);
    wgpuBufferAddRef(buffer);
    wrapped->storage.base.storage =
        (twi_storage){.refs = 2, .capacity = bytes, .recycle = free_wrapped};
    wrapped->storage.base.pool = &gpu->tensors; /* only as the way to its back end */
    wrapped->storage.buffer = (twi_gpu_buffer *)buffer;
    wrapped->storage.serial = ++gpu->storage_count;
    wrapped->next = gpu->driver->wrapped;
    gpu->driver->wrapped = wrapped;
    *storage = &wrapped->storage.base.storage;
    return TNW_OK;
}

tnw_status twi_gpu_export(twi_gpu *gpu, twi_storage *storage, WGPUBuffer *buffer,
                          twi_error *error) {
    twi_release_wrapped(gpu->driver);
    if (((twi_gpu_storage *)storage)->more)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "to_buffer: the tensor is larger than one buffer");
    TWI_TRY(twi_batch_submit(gpu, error));
    *buffer = (WGPUBuffer)((twi_gpu_storage *)storage)->buffer;
    return TNW_OK;
}
