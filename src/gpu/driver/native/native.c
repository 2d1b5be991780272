/* The native driver: resources and commands, through webgpu.h. */
#include "gpu/driver/native/native.h"

#include "base/copy.h"
#include "base/system/clock.h"

#include <stdlib.h>

tnw_status twi_driver_create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                    twi_gpu_buffer **buffer, twi_error *error) {
    if (driver->inherited)
        return twi_refuse_inherited(error);
    WGPUBufferUsage purpose = usage == TWI_USAGE_UNIFORM ? WGPUBufferUsage_Uniform
                              : usage == TWI_USAGE_STAGING
                                  ? WGPUBufferUsage_MapRead
                                  : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    WGPUBufferDescriptor descriptor = {.usage = purpose | WGPUBufferUsage_CopyDst,
                                       .size = (uint64_t)bytes};
    twi_catch_errors(driver);
    WGPUBuffer made = wgpuDeviceCreateBuffer(driver->device, &descriptor);
    tnw_status status = twi_caught_errors(driver, error);
    if (status == TNW_OK)
        *buffer = (twi_gpu_buffer *)made;
    else if (made)
        wgpuBufferRelease(made);
    return status;
}

void twi_driver_release_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    if (!driver->inherited)
        wgpuBufferRelease((WGPUBuffer)buffer);
}

tnw_status twi_driver_create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                      const twi_window *windows, int count,
                                      twi_gpu_bindings **bindings, twi_error *error) {
    if (driver->inherited)
        return twi_refuse_inherited(error);
    WGPUBindGroupEntry entries[TWI_MAX_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupEntry){.binding = (uint32_t)i,
                                          .buffer = (WGPUBuffer)windows[i].buffer,
                                          .offset = (uint64_t)windows[i].offset,
                                          .size = (uint64_t)windows[i].bytes};
    WGPUBindGroupDescriptor descriptor = {
        .layout = pipeline->layout, .entryCount = (size_t)count, .entries = entries};
    twi_catch_errors(driver);
    WGPUBindGroup made = wgpuDeviceCreateBindGroup(driver->device, &descriptor);
    tnw_status status = twi_caught_errors(driver, error);
    if (status == TNW_OK)
        *bindings = (twi_gpu_bindings *)made;
    else if (made)
        wgpuBindGroupRelease(made);
    return status;
}

void twi_driver_release_bindings(twi_driver *driver, twi_gpu_bindings *bindings) {
    if (!driver->inherited)
        wgpuBindGroupRelease((WGPUBindGroup)bindings);
}

tnw_status twi_driver_write(twi_driver *driver, twi_window to, const void *data, twi_error *error) {
    if (driver->inherited)
        return twi_refuse_inherited(error);
    twi_catch_errors(driver);
    wgpuQueueWriteBuffer(driver->queue, (WGPUBuffer)to.buffer, (uint64_t)to.offset, data,
                         (size_t)to.bytes);
    return twi_caught_errors(driver, error);
}

/* ---- Recording. Its errors show when the encoder is finished. ---- */

WGPUCommandEncoder twi_encoder_outside_pass(twi_driver *driver) {
    if (driver->inherited)
        return NULL;
    if (driver->pass) {
        wgpuComputePassEncoderEnd(driver->pass);
        wgpuComputePassEncoderRelease(driver->pass);
        driver->pass = NULL;
    }
    if (!driver->encoder)
        driver->encoder = wgpuDeviceCreateCommandEncoder(driver->device, NULL);
    return driver->encoder;
}

void twi_driver_dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline, twi_gpu_bindings *bindings,
                         uint32_t params_offset, const uint32_t groups[3]) {
    if (driver->inherited)
        return;
    if (!driver->pass)
        driver->pass = twi_begin_pass(driver);
    wgpuComputePassEncoderSetPipeline(driver->pass, pipeline->pipeline);
    wgpuComputePassEncoderSetBindGroup(driver->pass, 0, (WGPUBindGroup)bindings,
                                       pipeline->has_params, &params_offset);
    wgpuComputePassEncoderDispatchWorkgroups(driver->pass, groups[0], groups[1], groups[2]);
}

void twi_driver_copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset) {
    if (driver->inherited)
        return;
    wgpuCommandEncoderCopyBufferToBuffer(twi_encoder_outside_pass(driver), (WGPUBuffer)from.buffer,
                                         (uint64_t)from.offset, (WGPUBuffer)to, (uint64_t)to_offset,
                                         (uint64_t)from.bytes);
}

tnw_status twi_driver_submit(twi_driver *driver) {
    if (driver->inherited)
        return driver->failure->code;
    twi_error error;
    twi_catch_errors(driver);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(twi_encoder_outside_pass(driver), NULL);
    wgpuCommandEncoderRelease(driver->encoder);
    driver->encoder = NULL;
    /* wgpu-native aborts the process if it is given an invalid command buffer. */
    if (twi_caught_errors(driver, &error) == TNW_OK) {
        WGPUSubmissionIndex *oldest =
            &driver->recent[driver->submit_count++ % TWI_SUBMITS_IN_FLIGHT];
        if (*oldest)
            wgpuDevicePoll(driver->device, true, oldest);
        *oldest = wgpuQueueSubmitForIndex(driver->queue, 1, &commands);
    } else if (!driver->failure->code) {
        twi_fail(driver->failure, TNW_ERROR_DEVICE, "the device refused work: %s", error.message);
    }
    wgpuCommandBufferRelease(commands);
    return driver->failure->code;
}

/* ---- Waiting ---- */

static twi_waiter *add_waiter(twi_driver *driver, twi_done done) {
    twi_waiter *waiter = driver->inherited ? NULL : calloc(1, sizeof *waiter);
    if (!waiter) {
        done.call(done.user, driver->inherited ? &twi_inherited_gpu : &twi_no_memory);
        return NULL;
    }
    waiter->done = done;
    waiter->submission = driver->recent[(driver->submit_count - 1) % TWI_SUBMITS_IN_FLIGHT];
    twi_waiter **end = &driver->waiters;
    while (*end)
        end = &(*end)->next;
    return *end = waiter;
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *user, void *unused) {
    (void)message, (void)unused;
    twi_waiter *waiter = user;
    waiter->ready = true;
    waiter->failed = status != WGPUMapAsyncStatus_Success;
}

void twi_driver_download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                         twi_done done) {
    twi_waiter *waiter = add_waiter(driver, done);
    if (!waiter)
        return;
    waiter->staging = (WGPUBuffer)staging;
    waiter->out = out;
    waiter->bytes = bytes;
    WGPUBufferMapCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_mapped,
                                          waiter, NULL};
    wgpuBufferMapAsync(waiter->staging, WGPUMapMode_Read, 0,
                       (size_t)twi_round_up((int64_t)bytes, 4), callback);
}

static void on_idle(WGPUQueueWorkDoneStatus status, WGPUStringView message, void *user,
                    void *unused) {
    (void)message, (void)unused;
    twi_waiter *waiter = user;
    waiter->ready = true;
    waiter->failed = status != WGPUQueueWorkDoneStatus_Success;
}

void twi_driver_when_idle(twi_driver *driver, twi_done done) {
    twi_waiter *waiter = add_waiter(driver, done);
    if (waiter)
        wgpuQueueOnSubmittedWorkDone(
            driver->queue, (WGPUQueueWorkDoneCallbackInfo){NULL, WGPUCallbackMode_AllowSpontaneous,
                                                           on_idle, waiter, NULL});
}

static void complete(twi_driver *driver, twi_waiter *waiter) {
    static const twi_error failed = {TNW_ERROR_DEVICE, "the device failed while work was pending"};
    twi_done done = waiter->done;
    const twi_error *error = driver->failure->code ? driver->failure
                             : waiter->failed      ? &failed
                             : waiter->withdrawn   ? &twi_interrupted
                                                   : NULL;
    if (waiter->staging && !waiter->failed && !driver->inherited) {
        size_t mapped = (size_t)twi_round_up((int64_t)waiter->bytes, 4);
        if (!error)
            twi_copy_uncached(waiter->out,
                              wgpuBufferGetConstMappedRange(waiter->staging, 0, mapped),
                              waiter->bytes);
        wgpuBufferUnmap(waiter->staging);
    }
    free(waiter);
    done.call(done.user, error);
}

void twi_driver_await(twi_driver *driver, uint64_t behind) {
    if (behind < TWI_SUBMITS_IN_FLIGHT && !driver->failure->code)
        wgpuDevicePoll(
            driver->device, true,
            &driver->recent[(driver->submit_count - 1 - behind) % TWI_SUBMITS_IN_FLIGHT]);
}

void twi_driver_withdraw(twi_driver *driver, const void *out, size_t bytes) {
    for (twi_waiter *waiter = driver->waiters; waiter; waiter = waiter->next)
        waiter->withdrawn |= (uintptr_t)waiter->out - (uintptr_t)out < bytes;
}

void twi_driver_poll(twi_driver *driver, bool wait) {
    for (twi_waiter *each = driver->inherited ? driver->waiters : NULL; each; each = each->next)
        each->ready = true;
    twi_waiter *first = driver->waiters;
    /* Waking from a sleep takes longer than a small read does. */
    if (wait && first)
        for (double until = twi_now() + 150e-6; !first->ready && twi_now() < until;)
            wgpuDevicePoll(driver->device, false, NULL);
    if (first && !first->ready)
        wgpuDevicePoll(driver->device, wait, wait && first->submission ? &first->submission : NULL);
    while ((first = driver->waiters) != NULL && first->ready) {
        driver->waiters = first->next;
        complete(driver, first);
    }
}
