/* Buffers, bindings and commands, and the driver's table. */
#include "gpu/driver/native/native.h"
#include "gpu/driver/wgpu/wgpu_native.h"

/* Ends the catching of errors around the making of an object, and releases it if that failed. */
static tnw_status check_made(twi_native *native, twi_object_kind kind, void *made,
                             twi_error *error) {
    tnw_status status = twi_caught_errors(native, error);
    if (status != TNW_OK)
        twi_release_object(native, kind, made);
    return status;
}

static tnw_status create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                twi_gpu_buffer **buffer, twi_error *error) {
    static const uint32_t purposes[] = {[TWI_USAGE_STORAGE] =
                                            TWI_BUFFER_STORAGE | TWI_BUFFER_COPY_SRC,
                                        [TWI_USAGE_UNIFORM] = TWI_BUFFER_UNIFORM,
                                        [TWI_USAGE_STAGING] = TWI_BUFFER_MAP_READ};
    twi_native *native = twi_native_of(driver);
    TWI_TRY(twi_catch_errors(native, error));
    twi_gpu_buffer *made = native->api.create_buffer(
        native->runtime, purposes[usage] | TWI_BUFFER_COPY_DST, (uint64_t)bytes);
    TWI_TRY(check_made(native, TWI_OBJECT_BUFFER, made, error));
    *buffer = made;
    return TNW_OK;
}

static void release_buffer(twi_driver *driver, twi_gpu_buffer *buffer) {
    twi_release_object(twi_native_of(driver), TWI_OBJECT_BUFFER, buffer);
}

static tnw_status create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                  const twi_window *windows, int count, twi_gpu_bindings **bindings,
                                  twi_error *error) {
    twi_native *native = twi_native_of(driver);
    TWI_TRY(twi_catch_errors(native, error));
    twi_gpu_bindings *made = native->api.create_bindings(
        native->runtime, ((twi_native_pipeline *)pipeline)->layout, windows, (size_t)count);
    TWI_TRY(check_made(native, TWI_OBJECT_BINDINGS, made, error));
    *bindings = made;
    return TNW_OK;
}

static void release_bindings(twi_driver *driver, twi_gpu_bindings *bindings) {
    twi_release_object(twi_native_of(driver), TWI_OBJECT_BINDINGS, bindings);
}

static tnw_status write_buffer(twi_driver *driver, twi_window to, const void *data,
                               twi_error *error) {
    twi_native *native = twi_native_of(driver);
    TWI_TRY(twi_catch_errors(native, error));
    native->api.write(native->runtime, &to, data);
    return twi_caught_errors(native, error);
}

/* ---- Recording. Its errors show when the encoder is finished. ---- */

void *twi_encoder_outside_pass(twi_native *native) {
    if (native->inherited)
        return NULL;
    if (native->pass)
        native->api.end_pass(native->runtime, native->pass);
    native->pass = NULL;
    if (!native->encoder)
        native->encoder = native->api.create_encoder(native->runtime);
    return native->encoder;
}

static void *finish_recording(twi_native *native) {
    void *commands = native->api.finish(native->runtime, twi_encoder_outside_pass(native));
    native->encoder = NULL;
    return commands;
}

void twi_discard_recording(twi_native *native) {
    twi_release_object(native, TWI_OBJECT_COMMANDS, finish_recording(native));
}

static void dispatch(twi_driver *driver, twi_gpu_pipeline *handle, twi_gpu_bindings *bindings,
                     uint32_t params_offset, const uint32_t groups[3]) {
    twi_native *native = twi_native_of(driver);
    const twi_native_pipeline *pipeline = (twi_native_pipeline *)handle;
    if (native->inherited)
        return;
    if (!native->pass)
        native->pass = twi_begin_pass(native);
    native->api.dispatch(native->runtime, native->pass, pipeline->pipeline, bindings,
                         pipeline->has_params ? &params_offset : NULL, groups);
}

/* Records on an encoder of its own, and leaves the work that is being recorded as it is. */
static tnw_status validate_dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                    twi_gpu_bindings *bindings, twi_error *error) {
    twi_native *native = twi_native_of(driver);
    twi_native aside = {.api = native->api, .runtime = native->runtime};
    TWI_TRY(twi_catch_errors(native, error));
    dispatch(&aside.base, pipeline, bindings, 0, (const uint32_t[]){1, 1, 1});
    twi_discard_recording(&aside);
    return twi_caught_errors(native, error);
}

static void copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset) {
    twi_native *native = twi_native_of(driver);
    if (!native->inherited)
        native->api.copy(native->runtime, twi_encoder_outside_pass(native), &from, to,
                         (uint64_t)to_offset);
}

static tnw_status submit(twi_driver *driver) {
    twi_native *native = twi_native_of(driver);
    twi_error error;
    TWI_TRY(twi_catch_errors(native, &error));
    void *commands = finish_recording(native);
    if (check_made(native, TWI_OBJECT_COMMANDS, commands, &error) == TNW_OK) {
        uint64_t *oldest = &native->recent[native->submit_count++ % TWI_SUBMITS_IN_FLIGHT];
        if (*oldest)
            native->api.poll(native->runtime, true, *oldest);
        *oldest = native->api.submit(native->runtime, commands);
    } else if (!driver->failure->code) {
        twi_fail(driver->failure, TNW_ERROR_DEVICE, "the device refused work: %s", error.message);
    }
    return driver->failure->code;
}

/* ---- The table ---- */

static twi_buffer_info buffer_info(twi_driver *driver, struct WGPUBufferImpl *buffer) {
    return twi_wgpu_buffer_info(twi_native_of(driver)->runtime, buffer);
}

static const twi_interop_ops interop = {.adopt = twi_native_adopt, .buffer_info = buffer_info};

const twi_driver_ops twi_native_driver = {
    .create = twi_native_create,
    .open = twi_native_open,
    .destroy = twi_native_destroy,
    .create_buffer = create_buffer,
    .release_buffer = release_buffer,
    .create_pipelines = twi_native_create_pipelines,
    .release_pipeline = twi_native_release_pipeline,
    .create_bindings = create_bindings,
    .release_bindings = release_bindings,
    .write = write_buffer,
    .dispatch = dispatch,
    .validate_dispatch = validate_dispatch,
    .copy = copy,
    .submit = submit,
    .create_queries = twi_native_create_queries,
    .release_queries = twi_native_release_queries,
    .begin_stamps = twi_native_begin_stamps,
    .end_stamps = twi_native_end_stamps,
    .resolve = twi_native_resolve,
    .tick_seconds = twi_native_tick_seconds,
    .download = twi_native_download,
    .when_idle = twi_native_when_idle,
    .poll = twi_native_poll,
    .await = twi_native_await,
    .withdraw = twi_native_withdraw,
    .interop = &interop,
};
