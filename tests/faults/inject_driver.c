/* Faults in the driver. Each new driver gets a table whose entries count and fail calls. Where it
 * can, a fault comes from the table of the runtime's functions instead, as the runtime would report
 * it, so that the driver's own handling runs too. */
#include "inject.h"

#include "gpu/driver/native/native.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const twi_driver_ops *const real = &twi_native_driver;
static twi_runtime_ops real_api;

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

static twi_runtime *shared;
static uint32_t shared_index; /* of its adapter, which is the only one that later contexts see */

static struct {
    uint64_t hash; /* of the source */
    void *pipeline;
} compiled[512];
static size_t compiled_count;
static pthread_mutex_t compile_lock = PTHREAD_MUTEX_INITIALIZER; /* several threads compile */

void fault_share_device(tnw_context *ctx) {
    for (; compiled_count; compiled_count--)
        real_api.release(shared, TWI_OBJECT_PIPELINE, compiled[compiled_count - 1].pipeline);
    shared = ctx ? twi_native_of(twi_gpu_of(ctx->backend)->driver)->runtime : NULL;
    shared_index = ctx ? (uint32_t)tnw_context_device(ctx)->index : 0;
}

static void *create_pipeline(twi_runtime *runtime, void *layout, const char *source,
                             const char *entry, bool trusted) {
    if (runtime != shared)
        return real_api.create_pipeline(runtime, layout, source, entry, trusted);
    uint64_t hash = twi_hash(source, strlen(source));
    pthread_mutex_lock(&compile_lock);
    size_t i = 0;
    while (i < compiled_count && compiled[i].hash != hash)
        i++;
    if (i == TWI_COUNT(compiled))
        abort();
    if (i == compiled_count) {
        compiled[compiled_count++].hash = hash;
        compiled[i].pipeline = real_api.create_pipeline(runtime, layout, source, entry, trusted);
    }
    pthread_mutex_unlock(&compile_lock);
    return compiled[i].pipeline;
}

static void release(twi_runtime *runtime, twi_object_kind kind, void *object) {
    if (runtime != shared || kind != TWI_OBJECT_PIPELINE)
        real_api.release(runtime, kind, object);
}

/* Makes each kernel seem slow, so that the tuner repeats it few times. */
static double tick_seconds(twi_driver *driver) { return shared ? 1 : real->tick_seconds(driver); }

/* ---- Opening ---- */

static twi_runtime *create_runtime(twi_listener on_loss) {
    if (shared)
        return shared;
    return fault_of(NULL, CALL_create) ? NULL : real_api.create(on_loss);
}

/* A cache on disk would make one run differ from the next. */
static bool describe(twi_runtime *runtime, uint32_t index, twi_adapter_facts *facts) {
    bool exists = runtime == shared ? !index && real_api.describe(runtime, shared_index, facts)
                                    : real_api.describe(runtime, index, facts);
    facts->abilities.features &= ~(uint32_t)TWI_FEATURE_CACHE;
    return exists;
}

static void open_device(twi_runtime *runtime, uint32_t index, const twi_abilities *wanted,
                        twi_listener refusal) {
    if (runtime == shared)
        return;
    if (fault_of(NULL, CALL_open))
        refusal.hear(refusal.user, TWI_FAULT_REFUSAL, "injected", 8);
    else
        real_api.open(runtime, index, wanted, refusal);
}

static void destroy_runtime(twi_runtime *runtime) {
    if (runtime != shared)
        real_api.destroy(runtime);
}

/* ---- Calls that fail in an error scope ---- */

static int scoped_call = CALL_COUNT;
static twi_driver *scoped_driver;

static void enter(twi_driver *driver, int call) {
    scoped_driver = driver;
    scoped_call = call;
}

static void caught_errors(twi_runtime *runtime, twi_listener listener) {
    real_api.caught_errors(runtime, listener);
    fault_kind kind = scoped_call < CALL_COUNT ? fault_of(scoped_driver, scoped_call) : FAULT_NONE;
    scoped_call = CALL_COUNT;
    if (kind)
        listener.hear(listener.user,
                      kind == FAULT_DEVICE_MEMORY ? TWI_FAULT_MEMORY : TWI_FAULT_REFUSAL,
                      "injected", 8);
}

static tnw_status leave(tnw_status status, int handles_made) {
    scoped_call = CALL_COUNT;
    held.handles += status == TNW_OK ? handles_made : 0;
    return status;
}

/* The first `held.buffers` are alive. */
static struct {
    twi_gpu_buffer *buffer;
    long bytes;
} buffers[1 << 16];

static void count_buffer(twi_gpu_buffer *buffer, int64_t bytes) {
    if (held.buffers == TWI_COUNT(buffers))
        abort();
    buffers[held.buffers].buffer = buffer;
    held.buffer_bytes += buffers[held.buffers++].bytes = (long)bytes;
}

static void forget_buffer(const twi_gpu_buffer *buffer) {
    long i = held.buffers - 1;
    while (i >= 0 && buffers[i].buffer != buffer)
        i--;
    if (i < 0)
        abort();
    held.buffer_bytes -= buffers[i].bytes;
    buffers[i] = buffers[--held.buffers];
}

static tnw_status create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                twi_gpu_buffer **buffer, twi_error *error) {
    enter(driver, CALL_create_buffer);
    TWI_TRY(leave(real->create_buffer(driver, usage, bytes, buffer, error), 0));
    count_buffer(*buffer, bytes);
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
    forget_buffer(buffer);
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

WRAP(tnw_status, twi_load_runtime, twi_runtime_kind *kind, twi_runtime_ops *api, twi_error *error) {
    TWI_TRY(__real_twi_load_runtime(kind, api, error));
    real_api = *api;
    api->create = create_runtime;
    api->describe = describe;
    api->open = open_device;
    api->destroy = destroy_runtime;
    api->caught_errors = caught_errors;
    api->create_pipeline = create_pipeline;
    api->release = release;
    return TNW_OK;
}

static void add_faults(twi_driver_ops *ops) {
    ops->tick_seconds = tick_seconds;
    ops->create_buffer = create_buffer;
    ops->create_pipelines = create_pipelines;
    ops->create_bindings = create_bindings;
    ops->create_queries = create_queries;
    ops->validate_dispatch = validate_dispatch;
    ops->submit = submit;
    ops->write = write_buffer;
    ops->release_buffer = release_buffer;
    ops->release_pipeline = release_pipeline;
    ops->release_bindings = release_bindings;
    ops->release_queries = release_queries;
    ops->download = download;
    ops->when_idle = when_idle;
    ops->dispatch = dispatch;
    ops->copy = copy;
    ops->resolve = resolve;
    ops->poll = poll_device;
}

WRAP(tnw_status, twi_driver_create, twi_driver **out, twi_error *failure) {
    TWI_TRY(__real_twi_driver_create(out, failure));
    add_faults(&twi_native_of(*out)->ops);
    return TNW_OK;
}
