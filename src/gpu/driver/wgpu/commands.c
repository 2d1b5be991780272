/* Buffers, bindings, commands and waits, and the driver's table. */
#include "gpu/driver/wgpu/internal.h"

#include "base/copy.h"
#include "base/system/clock.h"

#include <stdlib.h>

static tnw_status create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                twi_gpu_buffer **buffer, twi_error *error) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return twi_refuse_inherited(error);
    WGPUBufferUsage purpose = usage == TWI_USAGE_UNIFORM ? WGPUBufferUsage_Uniform
                              : usage == TWI_USAGE_STAGING
                                  ? WGPUBufferUsage_MapRead
                                  : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    WGPUBufferDescriptor descriptor = {.usage = purpose | WGPUBufferUsage_CopyDst,
                                       .size = (uint64_t)bytes};
    twi_catch_errors(wgpu);
    WGPUBuffer made = wgpu->api.DeviceCreateBuffer(wgpu->device, &descriptor);
    tnw_status status = twi_caught_errors(wgpu, error);
    if (status == TNW_OK)
        *buffer = (twi_gpu_buffer *)made;
    else if (made)
        wgpu->api.BufferRelease(made);
    return status;
}

static void release_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (!wgpu->inherited)
        wgpu->api.BufferRelease((WGPUBuffer)buffer);
}

static tnw_status create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                  const twi_window *windows, int count, twi_gpu_bindings **bindings,
                                  twi_error *error) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return twi_refuse_inherited(error);
    WGPUBindGroupEntry entries[TWI_MAX_BINDINGS];
    for (int i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupEntry){.binding = (uint32_t)i,
                                          .buffer = (WGPUBuffer)windows[i].buffer,
                                          .offset = (uint64_t)windows[i].offset,
                                          .size = (uint64_t)windows[i].bytes};
    WGPUBindGroupDescriptor descriptor = {.layout = ((twi_wgpu_pipeline *)pipeline)->layout,
                                          .entryCount = (size_t)count,
                                          .entries = entries};
    twi_catch_errors(wgpu);
    WGPUBindGroup made = wgpu->api.DeviceCreateBindGroup(wgpu->device, &descriptor);
    tnw_status status = twi_caught_errors(wgpu, error);
    if (status == TNW_OK)
        *bindings = (twi_gpu_bindings *)made;
    else if (made)
        wgpu->api.BindGroupRelease(made);
    return status;
}

static void release_bindings(twi_driver *driver, twi_gpu_bindings *bindings) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (!wgpu->inherited)
        wgpu->api.BindGroupRelease((WGPUBindGroup)bindings);
}

static tnw_status write_buffer(twi_driver *driver, twi_window to, const void *data,
                               twi_error *error) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return twi_refuse_inherited(error);
    twi_catch_errors(wgpu);
    wgpu->api.QueueWriteBuffer(wgpu->queue, (WGPUBuffer)to.buffer, (uint64_t)to.offset, data,
                               (size_t)to.bytes);
    return twi_caught_errors(wgpu, error);
}

/* ---- Recording. Its errors show when the encoder is finished. ---- */

WGPUCommandEncoder twi_encoder_outside_pass(twi_wgpu *wgpu) {
    if (wgpu->inherited)
        return NULL;
    if (wgpu->pass) {
        wgpu->api.ComputePassEncoderEnd(wgpu->pass);
        wgpu->api.ComputePassEncoderRelease(wgpu->pass);
        wgpu->pass = NULL;
    }
    if (!wgpu->encoder)
        wgpu->encoder = wgpu->api.DeviceCreateCommandEncoder(wgpu->device, NULL);
    return wgpu->encoder;
}

static void dispatch(twi_driver *driver, twi_gpu_pipeline *handle, twi_gpu_bindings *bindings,
                     uint32_t params_offset, const uint32_t groups[3]) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    const twi_wgpu_pipeline *pipeline = (twi_wgpu_pipeline *)handle;
    if (wgpu->inherited)
        return;
    if (!wgpu->pass)
        wgpu->pass = twi_begin_pass(wgpu);
    wgpu->api.ComputePassEncoderSetPipeline(wgpu->pass, pipeline->pipeline);
    wgpu->api.ComputePassEncoderSetBindGroup(wgpu->pass, 0, (WGPUBindGroup)bindings,
                                             pipeline->has_params, &params_offset);
    wgpu->api.ComputePassEncoderDispatchWorkgroups(wgpu->pass, groups[0], groups[1], groups[2]);
}

/* Records on an encoder of its own, and leaves the work that is being recorded as it is. */
static tnw_status validate_dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                    twi_gpu_bindings *bindings, twi_error *error) {
    const twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_wgpu aside = {.base = *driver, .api = wgpu->api, .device = wgpu->device};
    twi_catch_errors(&aside);
    dispatch(&aside.base, pipeline, bindings, 0, (const uint32_t[]){1, 1, 1});
    wgpu->api.CommandBufferRelease(
        wgpu->api.CommandEncoderFinish(twi_encoder_outside_pass(&aside), NULL));
    wgpu->api.CommandEncoderRelease(aside.encoder);
    return twi_caught_errors(&aside, error);
}

static void copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return;
    wgpu->api.CommandEncoderCopyBufferToBuffer(
        twi_encoder_outside_pass(wgpu), (WGPUBuffer)from.buffer, (uint64_t)from.offset,
        (WGPUBuffer)to, (uint64_t)to_offset, (uint64_t)from.bytes);
}

static tnw_status submit(twi_driver *driver) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return wgpu->base.failure->code;
    twi_error error;
    twi_catch_errors(wgpu);
    WGPUCommandBuffer commands =
        wgpu->api.CommandEncoderFinish(twi_encoder_outside_pass(wgpu), NULL);
    wgpu->api.CommandEncoderRelease(wgpu->encoder);
    wgpu->encoder = NULL;
    /* wgpu-native aborts the process if it is given an invalid command buffer. */
    if (twi_caught_errors(wgpu, &error) == TNW_OK) {
        WGPUSubmissionIndex *oldest = &wgpu->recent[wgpu->submit_count++ % TWI_SUBMITS_IN_FLIGHT];
        if (*oldest)
            wgpu->api.DevicePoll(wgpu->device, true, oldest);
        *oldest = wgpu->api.QueueSubmitForIndex(wgpu->queue, 1, &commands);
    } else if (!wgpu->base.failure->code) {
        twi_fail(wgpu->base.failure, TNW_ERROR_DEVICE, "the device refused work: %s",
                 error.message);
    }
    wgpu->api.CommandBufferRelease(commands);
    return wgpu->base.failure->code;
}

/* ---- Waiting ---- */

/* A pending download or wait. The runtime may call back inside any of its functions, so its
 * callback only sets `ready`, and `done` is called from a poll. */
typedef struct twi_waiter {
    twi_done done;
    WGPUSubmissionIndex submission;
    WGPUBuffer staging; /* or NULL */
    void *out;
    size_t bytes;
    bool ready, failed, withdrawn;
    struct twi_waiter *next;
} twi_waiter;

static twi_waiter *add_waiter(twi_wgpu *wgpu, twi_done done) {
    twi_waiter *waiter = wgpu->inherited ? NULL : calloc(1, sizeof *waiter);
    if (!waiter) {
        done.call(done.user, wgpu->inherited ? &twi_inherited_gpu : &twi_no_memory);
        return NULL;
    }
    waiter->done = done;
    waiter->submission = wgpu->recent[(wgpu->submit_count - 1) % TWI_SUBMITS_IN_FLIGHT];
    twi_waiter **end = &wgpu->waiters;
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

static void download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                     twi_done done) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_waiter *waiter = add_waiter(wgpu, done);
    if (!waiter)
        return;
    waiter->staging = (WGPUBuffer)staging;
    waiter->out = out;
    waiter->bytes = bytes;
    WGPUBufferMapCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_mapped,
                                          waiter, NULL};
    wgpu->api.BufferMapAsync(waiter->staging, WGPUMapMode_Read, 0,
                             (size_t)twi_round_up((int64_t)bytes, 4), callback);
}

static void on_idle(WGPUQueueWorkDoneStatus status, WGPUStringView message, void *user,
                    void *unused) {
    (void)message, (void)unused;
    twi_waiter *waiter = user;
    waiter->ready = true;
    waiter->failed = status != WGPUQueueWorkDoneStatus_Success;
}

static void when_idle(twi_driver *driver, twi_done done) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_waiter *waiter = add_waiter(wgpu, done);
    if (waiter)
        wgpu->api.QueueOnSubmittedWorkDone(
            wgpu->queue, (WGPUQueueWorkDoneCallbackInfo){NULL, WGPUCallbackMode_AllowSpontaneous,
                                                         on_idle, waiter, NULL});
}

static void complete(twi_wgpu *wgpu, twi_waiter *waiter) {
    static const twi_error failed = {TNW_ERROR_DEVICE, "the device failed while work was pending"};
    twi_done done = waiter->done;
    const twi_error *error = wgpu->base.failure->code ? wgpu->base.failure
                             : waiter->failed         ? &failed
                             : waiter->withdrawn      ? &twi_interrupted
                                                      : NULL;
    if (waiter->staging && !waiter->failed && !wgpu->inherited) {
        size_t mapped = (size_t)twi_round_up((int64_t)waiter->bytes, 4);
        if (!error)
            twi_copy_uncached(waiter->out,
                              wgpu->api.BufferGetConstMappedRange(waiter->staging, 0, mapped),
                              waiter->bytes);
        wgpu->api.BufferUnmap(waiter->staging);
    }
    free(waiter);
    done.call(done.user, error);
}

static void await_submits(twi_driver *driver, uint64_t behind) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (behind < TWI_SUBMITS_IN_FLIGHT && !wgpu->base.failure->code)
        wgpu->api.DevicePoll(
            wgpu->device, true,
            &wgpu->recent[(wgpu->submit_count - 1 - behind) % TWI_SUBMITS_IN_FLIGHT]);
}

static void withdraw(twi_driver *driver, const void *out, size_t bytes) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    for (twi_waiter *waiter = wgpu->waiters; waiter; waiter = waiter->next)
        waiter->withdrawn |= (uintptr_t)waiter->out - (uintptr_t)out < bytes;
}

static void poll_device(twi_driver *driver, bool wait) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    for (twi_waiter *each = wgpu->inherited ? wgpu->waiters : NULL; each; each = each->next)
        each->ready = true;
    twi_waiter *first = wgpu->waiters;
    /* Spin at first, as waking from a sleep takes longer than a small read does. */
    if (wait && first)
        for (double until = twi_now() + 150e-6; !first->ready && twi_now() < until;)
            wgpu->api.DevicePoll(wgpu->device, false, NULL);
    if (first && !first->ready)
        wgpu->api.DevicePoll(wgpu->device, wait,
                             wait && first->submission ? &first->submission : NULL);
    while ((first = wgpu->waiters) != NULL && first->ready) {
        wgpu->waiters = first->next;
        complete(wgpu, first);
    }
}

/* ---- The table ---- */

static twi_buffer_info buffer_info(twi_driver *driver, WGPUBuffer buffer) {
    const twi_wgpu *wgpu = twi_wgpu_of(driver);
    return (twi_buffer_info){wgpu->api.BufferGetSize(buffer), wgpu->api.BufferGetUsage(buffer)};
}

static const twi_interop_ops interop = {.adopt = twi_wgpu_adopt, .buffer_info = buffer_info};

const twi_driver_ops twi_wgpu_driver = {
    .create = twi_wgpu_create,
    .open = twi_wgpu_open,
    .destroy = twi_wgpu_destroy,
    .create_buffer = create_buffer,
    .release_buffer = release_buffer,
    .create_pipelines = twi_wgpu_create_pipelines,
    .release_pipeline = twi_wgpu_release_pipeline,
    .create_bindings = create_bindings,
    .release_bindings = release_bindings,
    .write = write_buffer,
    .dispatch = dispatch,
    .validate_dispatch = validate_dispatch,
    .copy = copy,
    .submit = submit,
    .create_queries = twi_wgpu_create_queries,
    .release_queries = twi_wgpu_release_queries,
    .begin_stamps = twi_wgpu_begin_stamps,
    .end_stamps = twi_wgpu_end_stamps,
    .resolve = twi_wgpu_resolve,
    .tick_seconds = twi_wgpu_tick_seconds,
    .download = download,
    .when_idle = when_idle,
    .poll = poll_device,
    .await = await_submits,
    .withdraw = withdraw,
    .interop = &interop,
};
