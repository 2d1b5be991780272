/* The driver over a browser's WebGPU, which it reaches through JavaScript. A browser reports errors
 * later, so calls here succeed until the context has failed. */
#include "gpu/driver/web/web.h"

#include "gpu/gpu.h"

#include <stdlib.h>

typedef struct web_driver {
    twi_driver base;
    twi_error wait_error; /* of the wait that is about to complete */
    twi_adapter adapter;
} web_driver;

static web_driver *web_of(twi_driver *driver) { return (web_driver *)driver; }

static tnw_status health(const twi_driver *driver, twi_error *error) {
    if (driver->failure->code)
        *error = *driver->failure;
    return driver->failure->code;
}

/* ---- The device ---- */

/* Gives the note. */
static const char *find_matrix_units(const twi_js_facts *facts, tnw_device_info *info) {
    if (facts->matrices == 0)
        return "the device lacks the feature chromium-experimental-subgroup-matrix";
    if (!info->has_f16)
        return "the device lacks shader-f16";
    if (!info->has_subgroups || !info->max_subgroup_size)
        return "the device lacks subgroups";
    if (facts->unit_size == 0)
        return "the device lists neither 16x16x16 nor 8x8x8 tiles of f16 with f32 sums";
    info->has_matrix_units = true;
    info->matrix_dialect = TNW_MATRIX_DIALECT_DAWN;
    info->matrix_m = info->matrix_n = info->matrix_k = (uint32_t)facts->unit_size;
    return info->matrix_m == 16 ? "16x16x16 tiles of f16, with f32 sums"
                                : "8x8x8 tiles of f16, with f32 sums";
}

static tnw_status create(twi_driver **out, twi_error *failure) {
    web_driver *web = calloc(1, sizeof *web);
    if (!web)
        return twi_out_of_memory(failure);
    twi_adapter *adapter = &web->adapter;
    twi_js_facts facts = {0};
    int count = twi_js_describe(adapter->name, adapter->driver, &facts);
    web->base = (twi_driver){&twi_web_driver, failure, adapter, count};
    *out = &web->base;
    adapter->info = (tnw_device_info){.name = adapter->name,
                                      .driver = adapter->driver,
                                      .api = "WebGPU",
                                      .runtime = "",
                                      .kind = facts.software != 0 ? TNW_DEVICE_SOFTWARE_GPU
                                                                  : TNW_DEVICE_OTHER_GPU,
                                      .max_buffer_bytes = (uint64_t)facts.buffer_bytes,
                                      .max_binding_bytes = (uint64_t)facts.binding_bytes,
                                      .max_workgroups = (uint32_t)facts.workgroups,
                                      .max_invocations = (uint32_t)facts.invocations,
                                      .max_workgroup_bytes = (uint32_t)facts.workgroup_bytes,
                                      .max_storage_buffers = (uint32_t)facts.storage_buffers,
                                      .has_f16 = facts.f16 != 0,
                                      .has_subgroups = facts.subgroups != 0,
                                      .has_timestamps = facts.timestamps != 0,
                                      .min_subgroup_size = (uint32_t)facts.min_subgroup_size,
                                      .max_subgroup_size = (uint32_t)facts.max_subgroup_size};
    adapter->info.matrix_note = find_matrix_units(&facts, &adapter->info);
    return TNW_OK;
}

/* The device is open already, with at least the limits wanted. */
static void open_device(twi_driver *driver, const tnw_device_info *wanted, twi_done done) {
    (void)wanted;
    twi_js_open(driver);
    done.call(done.user, NULL);
}

static void destroy(twi_driver *driver) {
    twi_js_close(driver);
    free(driver);
}

char *twi_web_failure(twi_driver *driver, tnw_status code, bool lasting) {
    twi_error *error = lasting ? driver->failure : &web_of(driver)->wait_error;
    error->code = code;
    return error->message;
}

static twi_gpu *gpu_of(const twi_driver *driver) {
    return (void *)((char *)driver->failure - offsetof(twi_gpu, base.failure));
}

/* ---- Objects ---- */

static tnw_status create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                twi_gpu_buffer **buffer, twi_error *error) {
    TWI_TRY(health(driver, error));
    *buffer = twi_js_create_buffer(driver, usage, (double)bytes);
    return TNW_OK;
}

static bool renew_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    return twi_js_renew_buffer(driver, buffer);
}

/* After an allocation was refused, frees the idle buffers, so that the next try may succeed. */
void twi_web_forget_buffers(twi_driver *driver) { twi_pool_trim(&gpu_of(driver)->tensors, 0); }

static void release_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    twi_js_destroy_buffer(driver, buffer);
}

/* Each call starts an asynchronous compile and returns, so the compiles overlap. */
static tnw_status create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                   twi_interrupt *interrupt, twi_error *error) {
    (void)interrupt;
    TWI_TRY(health(driver, error));
    for (size_t i = 0; i < count; i++) {
        const twi_shader *shader = jobs[i].shader;
        jobs[i].pipeline =
            twi_js_create_pipeline(driver, shader->source, shader->entry, shader->kinds,
                                   shader->binding_count, shader->trusted);
    }
    return TNW_OK;
}

/* After a compile has failed, empties the cache, which holds the bad pipeline. */
void twi_web_forget_pipelines(twi_driver *driver) { twi_cache_trim(gpu_of(driver), 0); }

static void release_pipeline(twi_driver *driver, twi_gpu_pipeline *pipeline) {
    (void)driver;
    twi_js_release(pipeline);
}

static tnw_status create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                  const twi_window *windows, int count, twi_gpu_bindings **bindings,
                                  twi_error *error) {
    (void)pipeline;
    TWI_TRY(health(driver, error));
    *bindings = twi_js_create_bindings(windows, count);
    return TNW_OK;
}

static void release_bindings(twi_driver *driver, twi_gpu_bindings *bindings) {
    (void)driver;
    twi_js_release(bindings);
}

/* ---- Work ---- */

static tnw_status write_buffer(twi_driver *driver, twi_window to, const void *data,
                               twi_error *error) {
    TWI_TRY(health(driver, error));
    twi_js_write(driver, to.buffer, (double)to.offset, data, (double)to.bytes);
    return TNW_OK;
}

static void dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline, twi_gpu_bindings *bindings,
                     uint32_t params_offset, const uint32_t groups[3]) {
    twi_js_dispatch(driver, pipeline, bindings, params_offset, groups[0], groups[1], groups[2]);
}

static void copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset) {
    twi_js_copy(driver, from.buffer, (double)from.offset, to, (double)to_offset,
                (double)from.bytes);
}

static tnw_status submit(twi_driver *driver) {
    twi_js_submit(driver);
    return driver->failure->code;
}

/* ---- Timestamps ---- */

static tnw_status create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **queries,
                                 twi_error *error) {
    TWI_TRY(health(driver, error));
    *queries = twi_js_create_queries(driver, count);
    return TNW_OK;
}

static void release_queries(twi_driver *driver, twi_gpu_queries *queries) {
    twi_js_destroy_queries(driver, queries);
}

static void begin_stamps(twi_driver *driver, twi_gpu_queries *queries, uint32_t first) {
    twi_js_begin_stamps(driver, queries, first);
}

static uint32_t end_stamps(twi_driver *driver) { return twi_js_end_stamps(driver); }

static void resolve(twi_driver *driver, twi_gpu_queries *queries, uint32_t count,
                    twi_gpu_buffer *staging) {
    twi_js_resolve(driver, queries, count, staging);
}

static double tick_seconds(twi_driver *driver) {
    (void)driver;
    return 1e-9;
}

/* ---- Waiting ---- */

static void download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                     twi_done done) {
    twi_js_download(driver, staging, out, bytes, done.call, done.user);
}

static void when_idle(twi_driver *driver, twi_done done) {
    twi_js_when_idle(driver, done.call, done.user);
}

void twi_web_complete(twi_driver *driver, twi_js_call call, void *user, bool ok) {
    twi_error error = web_of(driver)->wait_error;
    web_of(driver)->wait_error.code = TNW_OK;
    if (!ok && health(driver, &error) == TNW_OK)
        twi_fail(&error, TNW_ERROR_UNSUPPORTED,
                 "JavaScript cannot block for the GPU: use the asynchronous form of the call, and "
                 "await it before closing the context");
    call(user, error.code ? &error : NULL);
}

/* Results come from the event loop, which cannot turn while C waits. */
static void poll_device(twi_driver *driver, bool wait) {
    if (wait)
        twi_js_abandon(driver);
}

/* ---- The table ---- */

static twi_buffer_info buffer_info(twi_driver *driver, struct WGPUBufferImpl *buffer) {
    (void)driver;
    return (twi_buffer_info){(uint64_t)twi_js_buffer_size(buffer), twi_js_buffer_usage(buffer)};
}

static const twi_interop_ops interop = {.buffer_info = buffer_info};

const twi_driver_ops twi_web_driver = {
    .create = create,
    .open = open_device,
    .destroy = destroy,
    .create_buffer = create_buffer,
    .release_buffer = release_buffer,
    .renew_buffer = renew_buffer,
    .create_pipelines = create_pipelines,
    .release_pipeline = release_pipeline,
    .create_bindings = create_bindings,
    .release_bindings = release_bindings,
    .write = write_buffer,
    .dispatch = dispatch,
    .copy = copy,
    .submit = submit,
    .create_queries = create_queries,
    .release_queries = release_queries,
    .begin_stamps = begin_stamps,
    .end_stamps = end_stamps,
    .resolve = resolve,
    .tick_seconds = tick_seconds,
    .download = download,
    .when_idle = when_idle,
    .poll = poll_device,
    .interop = &interop,
};
