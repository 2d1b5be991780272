/* Starting a runtime, opening a device, and catching its errors. */
#include "base/system/float_mode.h"
#include "gpu/driver/native/native.h"
#include "gpu/driver/wgpu/wgpu_native.h"

#include <stdlib.h>

static void lose(void *user, twi_fault fault, const char *text, size_t length) {
    twi_error *failure = user;
    if (fault == TWI_FAULT_HOST_MEMORY)
        twi_out_of_memory(failure);
    else if (!failure->code)
        twi_fail(failure, TNW_ERROR_DEVICE, "the device is lost: %.*s", (int)length, text);
}

static tnw_status new_driver(twi_runtime_kind kind, const twi_runtime_ops *api, twi_driver **out,
                             twi_error *failure) {
    twi_native *native = calloc(1, sizeof *native);
    if (!native)
        return twi_out_of_memory(failure);
    native->base = (twi_driver){&native->ops, failure, native->adapters};
    native->ops = twi_native_driver;
    if (kind != TWI_RUNTIME_WGPU_NATIVE)
        native->ops.interop = NULL;
    native->api = *api;
    twi_native_watch_forks(native);
    *out = &native->base;
    return TNW_OK;
}

tnw_status twi_native_create(twi_driver **out, twi_error *failure) {
    twi_runtime_kind kind;
    twi_runtime_ops api;
    TWI_TRY(twi_claim_runtime(failure));
    TWI_TRY(twi_load_runtime(&kind, &api, failure));
    TWI_TRY(new_driver(kind, &api, out, failure));
    twi_native *native = twi_native_of(*out);
    TWI_TRY(twi_read_switch("TENWEFT_PIPELINE_CACHE", &native->disk_cache.is_wanted, failure));
    native->runtime = api.create((twi_listener){lose, failure});
    if (native->runtime)
        twi_describe_adapters(native, kind);
    else if (!failure->code)
        twi_fail(failure, TNW_ERROR_DEVICE, "the WebGPU runtime did not start");
    return failure->code;
}

tnw_status twi_native_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                            twi_driver **out, twi_error *failure) {
    twi_runtime_ops api;
    TWI_TRY(twi_claim_runtime(failure));
    TWI_TRY(twi_wgpu_load(&api, true, failure));
    TWI_TRY(new_driver(TWI_RUNTIME_WGPU_NATIVE, &api, out, failure));
    twi_native *native = twi_native_of(*out);
    native->runtime = twi_wgpu_adopt(adapter, device, failure);
    if (native->runtime)
        TWI_IN_DEFAULT_MODE(twi_describe_adapters(native, TWI_RUNTIME_WGPU_NATIVE));
    return failure->code;
}

static void refuse_to_open(void *failure, twi_fault fault, const char *text, size_t length) {
    (void)fault;
    twi_fail(failure, TNW_ERROR_DEVICE, "the device did not open: %.*s", (int)length, text);
}

void twi_native_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done) {
    twi_native *native = twi_native_of(driver);
    twi_abilities abilities = twi_abilities_of(wanted);
    bool caches = native->disk_cache.is_wanted && native->can_cache[wanted->index];
    abilities.features |= caches ? TWI_FEATURE_CACHE : 0u;
    native->api.open(native->runtime, (uint32_t)wanted->index, &abilities,
                     (twi_listener){refuse_to_open, driver->failure});
    if (caches && !driver->failure->code)
        twi_open_disk_cache(native, wanted);
    done.call(done.user, driver->failure->code ? driver->failure : NULL);
}

void twi_native_destroy(twi_driver *driver) {
    twi_native *native = twi_native_of(driver);
    twi_unwatch_forks(&native->fork_watcher);
    twi_close_disk_cache(native);
    if (native->runtime && !native->inherited) {
        if (native->encoder) {
            native->api.catch_errors(native->runtime);
            twi_discard_recording(native);
            twi_caught_errors(native, &(twi_error){0});
        }
        native->api.destroy(native->runtime);
    }
    twi_free_abandoned(native);
    free(native);
}

void twi_release_object(twi_native *native, twi_object_kind kind, void *object) {
    if (object && !native->inherited)
        native->api.release(native->runtime, kind, object);
}

static tnw_status check_not_inherited(const twi_native *native, twi_error *error) {
    if (!native->inherited)
        return TNW_OK;
    *error = twi_inherited_gpu;
    return TNW_ERROR_DEVICE;
}

tnw_status twi_catch_errors(twi_native *native, twi_error *error) {
    TWI_TRY(check_not_inherited(native, error));
    native->api.catch_errors(native->runtime);
    return TNW_OK;
}

typedef struct outcome {
    tnw_status status;
    twi_error *error;
} outcome;

static void keep_first(void *user, twi_fault fault, const char *text, size_t length) {
    outcome *o = user;
    if (o->status == TNW_OK)
        o->status = fault == TWI_FAULT_MEMORY
                        ? twi_fail(o->error, TNW_ERROR_MEMORY, "out of device memory")
                        : twi_fail(o->error, TNW_ERROR_DEVICE, "%.*s", (int)length, text);
}

tnw_status twi_caught_errors(twi_native *native, twi_error *error) {
    TWI_TRY(check_not_inherited(native, error)); /* The caller's interrupt function may fork. */
    outcome o = {TNW_OK, error};
    native->api.caught_errors(native->runtime, (twi_listener){keep_first, &o});
    if (o.status == TNW_OK && native->base.failure->code) {
        *error = *native->base.failure;
        return error->code;
    }
    return o.status;
}
