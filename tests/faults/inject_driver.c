/* Faults in the driver. Each new driver gets a table whose entries count and fail calls. Where it
 * can, a fault comes from the table of wgpu-native's functions instead, as the runtime would report
 * it, so that the driver's own handling runs too. */
#include "inject.h"

#include "gpu/driver/wgpu/internal.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const twi_driver_ops *const real = &twi_wgpu_driver;
static twi_wgpu_functions real_api;

enum { MEMORY = 1 << FAULT_DEVICE_MEMORY, REFUSAL = 1 << FAULT_DEVICE_ERROR };
enum { LOSS = 1 << FAULT_DEVICE_LOST, ANY = MEMORY | REFUSAL | LOSS };

/* Each call, with the faults that it can have. */
#define CALLS(X)                                                                                   \
    X(create, REFUSAL)                                                                             \
    X(open, REFUSAL)                                                                               \
    X(create_buffer, ANY)                                                                          \
    X(create_pipelines, ANY)                                                                       \
    X(create_bindings, ANY)                                                                        \
    X(create_queries, ANY)                                                                         \
    X(validate_dispatch, ANY)                                                                      \
    X(write, ANY)                                                                                  \
    X(submit, ANY)                                                                                 \
    X(download, REFUSAL | LOSS)                                                                    \
    X(when_idle, REFUSAL | LOSS)                                                                   \
    X(dispatch, LOSS)                                                                              \
    X(copy, LOSS)                                                                                  \
    X(resolve, LOSS)                                                                               \
    X(poll, LOSS)
#define AS_ID(name, faults) CALL_##name,
#define AS_ROW(name, faults) {#name, faults, 0},

enum { CALLS(AS_ID) CALL_COUNT };

static struct {
    const char *name;
    int possible, had;
} calls[] = {CALLS(AS_ROW)};

const char *fault_spared_call(void) {
    for (int i = 0; i < CALL_COUNT; i++)
        if (calls[i].had != calls[i].possible)
            return calls[i].name;
    return NULL;
}

/* The fault that the call is to report. A loss takes effect here, as the runtime's callback may
 * come inside any call. */
static fault_kind fault_of(twi_driver *driver, int call) {
    for (fault_kind kind = FAULT_DEVICE_MEMORY; kind < FAULT_KINDS; kind++) {
        if (!(calls[call].possible >> kind & 1) || !fault_is_due(kind, calls[call].name))
            continue;
        calls[call].had |= 1 << kind;
        if (kind != FAULT_DEVICE_LOST)
            return kind;
        twi_fail(driver->failure, TNW_ERROR_DEVICE, "the device is lost: injected");
    }
    return FAULT_NONE;
}

/* ---- One device for many contexts ---- */

static const twi_gpu *shared;

static struct {
    uint64_t hash; /* of the source */
    WGPUShaderModule module;
    WGPUComputePipeline pipeline;
} compiled[512];
static size_t compiled_count;

void fault_share_device(tnw_context *ctx) {
    shared = ctx ? twi_gpu_of(ctx->backend) : NULL;
    for (; compiled_count; compiled_count--) {
        wgpuShaderModuleRelease(compiled[compiled_count - 1].module);
        wgpuComputePipelineRelease(compiled[compiled_count - 1].pipeline);
    }
}

/* Held from the creation of a module to that of its pipeline, as several threads compile. */
static pthread_mutex_t compile_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t compiling; /* its index in `compiled`, which is the count if it is new */

/* The module that was made from the same source before, or NULL. */
static WGPUShaderModule begin_compile(const WGPUShaderModuleDescriptor *descriptor) {
    const char *source = ((const WGPUShaderSourceWGSL *)descriptor->nextInChain)->code.data;
    uint64_t hash = twi_hash(source, strlen(source));
    pthread_mutex_lock(&compile_lock);
    for (compiling = 0; compiling < compiled_count && compiled[compiling].hash != hash;)
        compiling++;
    if (compiling == TWI_COUNT(compiled))
        abort();
    compiled[compiling].hash = hash;
    if (compiling == compiled_count)
        return NULL;
    wgpuShaderModuleAddRef(compiled[compiling].module);
    return compiled[compiling].module;
}

static WGPUShaderModule create_shader_module_trusted(WGPUDevice device,
                                                     const WGPUShaderModuleDescriptor *descriptor,
                                                     WGPUShaderRuntimeChecks checks) {
    WGPUShaderModule known = begin_compile(descriptor);
    return known ? known : real_api.DeviceCreateShaderModuleTrusted(device, descriptor, checks);
}

static WGPUShaderModule create_shader_module(WGPUDevice device,
                                             const WGPUShaderModuleDescriptor *descriptor) {
    WGPUShaderModule known = begin_compile(descriptor);
    return known ? known : real_api.DeviceCreateShaderModule(device, descriptor);
}

static WGPUComputePipeline
create_compute_pipeline(WGPUDevice device, const WGPUComputePipelineDescriptor *descriptor) {
    if (compiling == compiled_count)
        compiled[compiling].pipeline = real_api.DeviceCreateComputePipeline(device, descriptor);
    if (compiling == compiled_count && shared) {
        compiled[compiling].module = descriptor->compute.module;
        wgpuShaderModuleAddRef(compiled[compiled_count++].module);
    }
    WGPUComputePipeline pipeline = compiled[compiling].pipeline;
    if (shared)
        wgpuComputePipelineAddRef(pipeline);
    pthread_mutex_unlock(&compile_lock);
    return pipeline;
}

/* Makes each kernel seem slow, so that the tuner repeats it few times. */
static double tick_seconds(twi_driver *driver) { return shared ? 1 : real->tick_seconds(driver); }

/* ---- Opening ---- */

static WGPUInstance create_instance(const WGPUInstanceDescriptor *descriptor) {
    return fault_of(NULL, CALL_create) ? NULL : real_api.CreateInstance(descriptor);
}

static WGPUFuture request_device(WGPUAdapter adapter, const WGPUDeviceDescriptor *descriptor,
                                 WGPURequestDeviceCallbackInfo info) {
    if (!fault_of(NULL, CALL_open))
        return real_api.AdapterRequestDevice(adapter, descriptor, info);
    info.callback(WGPURequestDeviceStatus_Error, NULL, (WGPUStringView){"injected", 8},
                  info.userdata1, info.userdata2);
    return (WGPUFuture){0};
}

static void open_device(twi_driver *driver, const tnw_device_info *wanted, twi_done done) {
    if (shared)
        done.call(done.user, NULL);
    else
        real->open(driver, wanted, done);
}

/* ---- Calls that fail in an error scope ---- */

static int scoped_call = CALL_COUNT;
static twi_driver *scoped_driver;

static void enter(twi_driver *driver, int call) {
    scoped_driver = driver;
    scoped_call = call;
}

static WGPUFuture pop_error_scope(WGPUDevice device, WGPUPopErrorScopeCallbackInfo info) {
    WGPUFuture future = real_api.DevicePopErrorScope(device, info);
    fault_kind kind = scoped_call < CALL_COUNT ? fault_of(scoped_driver, scoped_call) : FAULT_NONE;
    scoped_call = CALL_COUNT;
    if (kind)
        info.callback(WGPUPopErrorScopeStatus_Success,
                      kind == FAULT_DEVICE_MEMORY ? WGPUErrorType_OutOfMemory
                                                  : WGPUErrorType_Validation,
                      (WGPUStringView){"injected", 8}, info.userdata1, info.userdata2);
    return future;
}

static tnw_status leave(tnw_status status, int handles_made) {
    scoped_call = CALL_COUNT;
    held.handles += status == TNW_OK ? handles_made : 0;
    return status;
}

static void count_buffer(twi_gpu_buffer *buffer, long sign) {
    held.buffers += sign;
    held.buffer_bytes += sign * (long)wgpuBufferGetSize((WGPUBuffer)buffer);
}

static tnw_status create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                twi_gpu_buffer **buffer, twi_error *error) {
    enter(driver, CALL_create_buffer);
    TWI_TRY(leave(real->create_buffer(driver, usage, bytes, buffer, error), 0));
    count_buffer(*buffer, 1);
    return TNW_OK;
}

static tnw_status create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                   twi_interrupt *interrupt, twi_error *error) {
    enter(driver, CALL_create_pipelines);
    tnw_status status = real->create_pipelines(driver, jobs, count, interrupt, error);
    for (size_t i = 0; i < count; i++)
        held.handles += jobs[i].pipeline != NULL;
    return leave(status, 0);
}

static tnw_status create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                  const twi_window *windows, int count, twi_gpu_bindings **bindings,
                                  twi_error *error) {
    enter(driver, CALL_create_bindings);
    return leave(real->create_bindings(driver, pipeline, windows, count, bindings, error), 1);
}

static tnw_status create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **queries,
                                 twi_error *error) {
    enter(driver, CALL_create_queries);
    return leave(real->create_queries(driver, count, queries, error), 1);
}

static tnw_status validate_dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                    twi_gpu_bindings *bindings, twi_error *error) {
    enter(driver, CALL_validate_dispatch);
    return leave(real->validate_dispatch(driver, pipeline, bindings, error), 0);
}

static tnw_status submit(twi_driver *driver) {
    enter(driver, CALL_submit);
    return leave(real->submit(driver), 0);
}

/* A write that fails must not take effect. */
static tnw_status write_buffer(twi_driver *driver, twi_window to, const void *data,
                               twi_error *error) {
    fault_kind kind = fault_of(driver, CALL_write);
    if (kind == FAULT_DEVICE_MEMORY)
        return twi_fail(error, TNW_ERROR_MEMORY, "out of device memory");
    return kind ? twi_fail(error, TNW_ERROR_DEVICE, "injected")
                : real->write(driver, to, data, error);
}

static void release_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    count_buffer(buffer, -1);
    real->release_buffer(driver, buffer);
}

static void release_pipeline(twi_driver *driver, twi_gpu_pipeline *pipeline) {
    held.handles--;
    real->release_pipeline(driver, pipeline);
}

static void release_bindings(twi_driver *driver, twi_gpu_bindings *bindings) {
    held.handles--;
    real->release_bindings(driver, bindings);
}

static void release_queries(twi_driver *driver, twi_gpu_queries *queries) {
    held.handles--;
    real->release_queries(driver, queries);
}

/* ---- Calls that fail late, through their callbacks ---- */

static struct {
    twi_done done;
    void *out;
    size_t bytes;
} doomed;

static void fail_late(void *user, const twi_error *error) {
    static const twi_error injected = {TNW_ERROR_DEVICE, "injected"};
    (void)user, (void)error;
    if (doomed.out)
        memset(doomed.out, 0x55, doomed.bytes);
    doomed.done.call(doomed.done.user, &injected);
}

static twi_done perhaps_failing(twi_driver *driver, int call, twi_done done, void *out,
                                size_t bytes) {
    if (!fault_of(driver, call))
        return done;
    doomed.done = done;
    doomed.out = out;
    doomed.bytes = bytes;
    return (twi_done){fail_late, NULL};
}

static void download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                     twi_done done) {
    real->download(driver, staging, out, bytes,
                   perhaps_failing(driver, CALL_download, done, out, bytes));
}

static void when_idle(twi_driver *driver, twi_done done) {
    real->when_idle(driver, perhaps_failing(driver, CALL_when_idle, done, NULL, 0));
}

/* ---- Calls that report nothing, but in which the device can be lost ---- */

static void dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline, twi_gpu_bindings *bindings,
                     uint32_t params_offset, const uint32_t groups[3]) {
    fault_of(driver, CALL_dispatch);
    real->dispatch(driver, pipeline, bindings, params_offset, groups);
}

static void copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset) {
    fault_of(driver, CALL_copy);
    real->copy(driver, from, to, to_offset);
}

static void resolve(twi_driver *driver, twi_gpu_queries *queries, uint32_t count,
                    twi_gpu_buffer *staging) {
    fault_of(driver, CALL_resolve);
    real->resolve(driver, queries, count, staging);
}

static void poll_device(twi_driver *driver, bool wait) {
    fault_of(driver, CALL_poll);
    real->poll(driver, wait);
}

/* ---- The tables ---- */

WRAP(tnw_status, twi_wgpu_load, twi_wgpu_functions *api, bool already_loaded, twi_error *error) {
    TWI_TRY(__real_twi_wgpu_load(api, already_loaded, error));
    real_api = *api;
    api->DeviceCreateShaderModuleTrusted = create_shader_module_trusted;
    api->DeviceCreateShaderModule = create_shader_module;
    api->DeviceCreateComputePipeline = create_compute_pipeline;
    api->CreateInstance = create_instance;
    api->AdapterRequestDevice = request_device;
    api->DevicePopErrorScope = pop_error_scope;
    return TNW_OK;
}

static const twi_driver_ops *faulty_ops(void) {
    static twi_driver_ops ops;
    ops = *real;
    ops.tick_seconds = tick_seconds;
    ops.open = open_device;
    ops.create_buffer = create_buffer;
    ops.create_pipelines = create_pipelines;
    ops.create_bindings = create_bindings;
    ops.create_queries = create_queries;
    ops.validate_dispatch = validate_dispatch;
    ops.submit = submit;
    ops.write = write_buffer;
    ops.release_buffer = release_buffer;
    ops.release_pipeline = release_pipeline;
    ops.release_bindings = release_bindings;
    ops.release_queries = release_queries;
    ops.download = download;
    ops.when_idle = when_idle;
    ops.dispatch = dispatch;
    ops.copy = copy;
    ops.resolve = resolve;
    ops.poll = poll_device;
    return &ops;
}

static tnw_status adopt_shared(twi_driver **out, twi_error *failure) {
    const twi_wgpu *owner = twi_wgpu_of(shared->driver);
    return twi_driver_adopt(owner->handles[shared->base.info.index], owner->device, out, failure);
}

WRAP(tnw_status, twi_driver_create, twi_driver **out, twi_error *failure) {
    TWI_TRY(shared ? adopt_shared(out, failure) : __real_twi_driver_create(out, failure));
    (*out)->ops = faulty_ops();
    return TNW_OK;
}
