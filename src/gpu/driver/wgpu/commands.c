/* Objects, work and waits: each function is the entry of that name in twi_runtime_ops. */
#include "gpu/driver/wgpu/internal.h"

static twi_gpu_buffer *create_buffer(twi_runtime *wgpu, uint32_t usage, uint64_t bytes) {
    WGPUBufferDescriptor descriptor = {.usage = usage, .size = bytes};
    return (twi_gpu_buffer *)wgpu->api.DeviceCreateBuffer(wgpu->device, &descriptor);
}

twi_buffer_info twi_wgpu_buffer_info(twi_runtime *wgpu, WGPUBuffer buffer) {
    return (twi_buffer_info){wgpu->api.BufferGetSize(buffer), wgpu->api.BufferGetUsage(buffer)};
}

static void *create_layout(twi_runtime *wgpu, const uint8_t *kinds, size_t count) {
    static const WGPUBufferBindingType types[] = {[TWI_BIND_PARAMS] = WGPUBufferBindingType_Uniform,
                                                  [TWI_BIND_READ] =
                                                      WGPUBufferBindingType_ReadOnlyStorage,
                                                  [TWI_BIND_WRITE] = WGPUBufferBindingType_Storage};
    WGPUBindGroupLayoutEntry entries[TWI_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){
            .binding = i,
            .visibility = WGPUShaderStage_Compute,
            .buffer = {.type = types[kinds[i]], .hasDynamicOffset = kinds[i] == TWI_BIND_PARAMS}};
    WGPUBindGroupLayoutDescriptor descriptor = {.entryCount = count, .entries = entries};
    return wgpu->api.DeviceCreateBindGroupLayout(wgpu->device, &descriptor);
}

static WGPUShaderModule create_module(twi_runtime *wgpu, const char *text, bool trusted) {
    WGPUShaderSourceWGSL source = {{NULL, WGPUSType_ShaderSourceWGSL}, {text, WGPU_STRLEN}};
    WGPUShaderModuleDescriptor descriptor = {.nextInChain = &source.chain};
    if (trusted)
        return wgpu->api.DeviceCreateShaderModuleTrusted(wgpu->device, &descriptor,
                                                         WGPUShaderRuntimeChecks_None);
    return wgpu->api.DeviceCreateShaderModule(wgpu->device, &descriptor);
}

static void *create_pipeline(twi_runtime *wgpu, void *bindings_layout, const char *source,
                             const char *entry, bool trusted) {
    WGPUShaderModule module = create_module(wgpu, source, trusted);
    WGPUBindGroupLayout layouts[] = {bindings_layout};
    WGPUPipelineLayout layout = wgpu->api.DeviceCreatePipelineLayout(
        wgpu->device,
        &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = layouts});
    WGPUComputePipelineDescriptor descriptor = {
        .layout = layout, .compute = {.module = module, .entryPoint = {entry, WGPU_STRLEN}}};
    WGPUComputePipeline pipeline = wgpu->api.DeviceCreateComputePipeline(wgpu->device, &descriptor);
    wgpu->api.PipelineLayoutRelease(layout);
    wgpu->api.ShaderModuleRelease(module);
    return pipeline;
}

static twi_gpu_bindings *create_bindings(twi_runtime *wgpu, void *layout, const twi_window *windows,
                                         size_t count) {
    WGPUBindGroupEntry entries[TWI_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (WGPUBindGroupEntry){.binding = i,
                                          .buffer = (WGPUBuffer)windows[i].buffer,
                                          .offset = (uint64_t)windows[i].offset,
                                          .size = (uint64_t)windows[i].bytes};
    WGPUBindGroupDescriptor descriptor = {
        .layout = layout, .entryCount = count, .entries = entries};
    return (twi_gpu_bindings *)wgpu->api.DeviceCreateBindGroup(wgpu->device, &descriptor);
}

static void *create_query_set(twi_runtime *wgpu, uint32_t count) {
    WGPUQuerySetDescriptor descriptor = {.type = WGPUQueryType_Timestamp, .count = count};
    return wgpu->api.DeviceCreateQuerySet(wgpu->device, &descriptor);
}

static void release(twi_runtime *wgpu, twi_object_kind kind, void *object) {
    switch (kind) {
    case TWI_OBJECT_BUFFER:
        wgpu->api.BufferRelease(object);
        break;
    case TWI_OBJECT_LAYOUT:
        wgpu->api.BindGroupLayoutRelease(object);
        break;
    case TWI_OBJECT_PIPELINE:
        wgpu->api.ComputePipelineRelease(object);
        break;
    case TWI_OBJECT_BINDINGS:
        wgpu->api.BindGroupRelease(object);
        break;
    case TWI_OBJECT_QUERY_SET:
        wgpu->api.QuerySetRelease(object);
        break;
    case TWI_OBJECT_COMMANDS:
        wgpu->api.CommandBufferRelease(object);
        break;
    }
}

/* ---- Work ---- */

static void write_buffer(twi_runtime *wgpu, const twi_window *to, const void *data) {
    wgpu->api.QueueWriteBuffer(wgpu->queue, (WGPUBuffer)to->buffer, (uint64_t)to->offset, data,
                               (size_t)to->bytes);
}

static void *create_encoder(twi_runtime *wgpu) {
    return wgpu->api.DeviceCreateCommandEncoder(wgpu->device, NULL);
}

static void *begin_pass(twi_runtime *wgpu, void *encoder, void *query_set, uint32_t first) {
    WGPUPassTimestampWrites writes = {NULL, query_set, first, first + 1};
    WGPUComputePassDescriptor descriptor = {.timestampWrites = query_set ? &writes : NULL};
    return wgpu->api.CommandEncoderBeginComputePass(encoder, &descriptor);
}

static void dispatch(twi_runtime *wgpu, void *pass, void *pipeline, twi_gpu_bindings *bindings,
                     const uint32_t *params_offset, const uint32_t groups[3]) {
    wgpu->api.ComputePassEncoderSetPipeline(pass, pipeline);
    wgpu->api.ComputePassEncoderSetBindGroup(pass, 0, (WGPUBindGroup)bindings,
                                             params_offset != NULL, params_offset);
    wgpu->api.ComputePassEncoderDispatchWorkgroups(pass, groups[0], groups[1], groups[2]);
}

static void end_pass(twi_runtime *wgpu, void *pass) {
    wgpu->api.ComputePassEncoderEnd(pass);
    wgpu->api.ComputePassEncoderRelease(pass);
}

static void copy(twi_runtime *wgpu, void *encoder, const twi_window *from, twi_gpu_buffer *to,
                 uint64_t to_offset) {
    wgpu->api.CommandEncoderCopyBufferToBuffer(encoder, (WGPUBuffer)from->buffer,
                                               (uint64_t)from->offset, (WGPUBuffer)to, to_offset,
                                               (uint64_t)from->bytes);
}

static void resolve(twi_runtime *wgpu, void *encoder, void *query_set, uint32_t count,
                    twi_gpu_buffer *to) {
    wgpu->api.CommandEncoderResolveQuerySet(encoder, query_set, 0, count, (WGPUBuffer)to, 0);
}

static void *finish(twi_runtime *wgpu, void *encoder) {
    WGPUCommandBuffer commands = wgpu->api.CommandEncoderFinish(encoder, NULL);
    wgpu->api.CommandEncoderRelease(encoder);
    return commands;
}

static uint64_t submit(twi_runtime *wgpu, void *commands) {
    WGPUCommandBuffer list[] = {commands};
    WGPUSubmissionIndex index = wgpu->api.QueueSubmitForIndex(wgpu->queue, 1, list);
    wgpu->api.CommandBufferRelease(commands);
    return index;
}

static float tick_nanoseconds(twi_runtime *wgpu) {
    return wgpu->api.QueueGetTimestampPeriod(wgpu->queue);
}

/* ---- Waiting ---- */

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *signal,
                      void *unused) {
    (void)message, (void)unused;
    *(twi_signal *)signal = (twi_signal){true, status != WGPUMapAsyncStatus_Success};
}

static void map(twi_runtime *wgpu, twi_gpu_buffer *buffer, uint64_t bytes, twi_signal *signal) {
    WGPUBufferMapCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_mapped,
                                          signal, NULL};
    wgpu->api.BufferMapAsync((WGPUBuffer)buffer, WGPUMapMode_Read, 0, (size_t)bytes, callback);
}

static void unmap(twi_runtime *wgpu, twi_gpu_buffer *buffer, uint64_t bytes, twi_sink sink,
                  void *user) {
    sink(user, wgpu->api.BufferGetConstMappedRange((WGPUBuffer)buffer, 0, (size_t)bytes),
         (size_t)bytes);
    wgpu->api.BufferUnmap((WGPUBuffer)buffer);
}

static void on_idle(WGPUQueueWorkDoneStatus status, WGPUStringView message, void *signal,
                    void *unused) {
    (void)message, (void)unused;
    *(twi_signal *)signal = (twi_signal){true, status != WGPUQueueWorkDoneStatus_Success};
}

static void when_idle(twi_runtime *wgpu, twi_signal *signal) {
    WGPUQueueWorkDoneCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_idle,
                                              signal, NULL};
    wgpu->api.QueueOnSubmittedWorkDone(wgpu->queue, callback);
}

static void poll_device(twi_runtime *wgpu, bool wait, uint64_t number) {
    wgpu->api.DevicePoll(wgpu->device, wait, wait && number ? &number : NULL);
}

const twi_runtime_ops twi_wgpu_commands = {
    .create_buffer = create_buffer,
    .create_layout = create_layout,
    .create_pipeline = create_pipeline,
    .create_bindings = create_bindings,
    .create_query_set = create_query_set,
    .release = release,
    .write = write_buffer,
    .create_encoder = create_encoder,
    .begin_pass = begin_pass,
    .dispatch = dispatch,
    .end_pass = end_pass,
    .copy = copy,
    .resolve = resolve,
    .finish = finish,
    .submit = submit,
    .tick_nanoseconds = tick_nanoseconds,
    .map = map,
    .unmap = unmap,
    .when_idle = when_idle,
    .poll = poll_device,
};
