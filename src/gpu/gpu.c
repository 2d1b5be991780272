/* Opening and closing the GPU back end. */
#include "gpu/gpu.h"

#include "base/system/float_mode.h"
#include "gpu/custom/custom.h"
#include "gpu/launch.h"
#include "gpu/timing/timer.h"
#include "gpu/tuner/tuner.h"

#include <stdlib.h>
#include <string.h>

static bool is_custom(const twi_launch *launch) {
    return (*(const twi_kernel *const *)launch)->call != NULL;
}

static tnw_status prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **launch,
                          twi_error *error) {
    return (kernel->call ? twi_custom_prepare : twi_gpu_prepare)(backend, kernel, launch, error);
}

typedef TWI_VECTOR(twi_pipeline *) pipeline_list;

/* False when out of memory. */
static bool add_once(pipeline_list *list, twi_pipeline *pipeline) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == pipeline)
            return true;
    return TWI_PUSH(*list, pipeline);
}

/* A custom kernel needs nothing here, as it is compiled when it is prepared. */
static tnw_status compile(twi_backend *backend, const twi_step *steps, size_t count,
                          twi_error *error) {
    pipeline_list missing = {0};
    tnw_status status = TNW_OK;
    for (size_t s = 0; s < count && status == TNW_OK; s++) {
        const twi_launch *launch = steps[s].launch;
        if (!is_custom(launch) && !launch->pipeline->handle &&
            !add_once(&missing, launch->pipeline))
            status = twi_out_of_memory(error);
    }
    if (status == TNW_OK && missing.count)
        status = twi_compile_pipelines(twi_gpu_of(backend), missing.items, missing.count, error);
    free((void *)missing.items);
    return status;
}

static tnw_status run(twi_backend *backend, twi_launch *launch, twi_storage *const *buffers,
                      twi_error *error) {
    return (is_custom(launch) ? twi_custom_run : twi_gpu_run)(backend, launch, buffers, error);
}

static void discard(twi_backend *backend, twi_launch *launch) {
    (is_custom(launch) ? twi_custom_discard : twi_gpu_discard)(backend, launch);
}

static tnw_status describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                           twi_error *error) {
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = (kernel->call ? twi_custom_describe
                                               : twi_gpu_describe)(backend, kernel, text, error));
    return status;
}

static tnw_status allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                           twi_error *error) {
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = twi_gpu_allocate(backend, bytes, storage, error));
    return status;
}

static tnw_status write_data(twi_backend *backend, twi_storage *storage, int64_t offset,
                             const void *data, size_t bytes, twi_error *error) {
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = twi_gpu_write(backend, storage, offset, data, bytes, error));
    return status;
}

static void read_data(twi_backend *backend, twi_storage *storage, void *out, size_t bytes,
                      twi_done done) {
    TWI_IN_DEFAULT_MODE(twi_gpu_read(backend, storage, out, bytes, done));
}

static void withdraw(twi_backend *backend, const void *out, size_t bytes) {
    twi_driver *driver = twi_gpu_of(backend)->driver;
    if (driver->ops->withdraw)
        driver->ops->withdraw(driver, out, bytes);
}

static void poll_driver(twi_backend *backend, bool wait) {
    twi_driver *driver = twi_gpu_of(backend)->driver;
    if (driver)
        TWI_IN_DEFAULT_MODE(driver->ops->poll(driver, wait));
}

static void close_gpu(twi_backend *backend) {
    twi_gpu *gpu = twi_gpu_of(backend);
    twi_float_mode mode = twi_float_mode_enter();
    twi_tuner_close(gpu);
    twi_timer_close(gpu);
    twi_pool_trim(&gpu->tensors, 0);
    twi_pool_trim(&gpu->staging, 0);
    twi_cache_trim(gpu, 0);
    twi_map_free(&gpu->cache.by_key);
    if (gpu->batch.params_buffer)
        gpu->driver->ops->release_buffer(gpu->driver, gpu->batch.params_buffer);
    if (!gpu->is_twin)
        twi_driver_destroy(gpu->driver);
    free(gpu);
    twi_float_mode_leave(mode);
}

/* A plan has set the floating-point mode for `splits`, `prepare`, `compile` and `run`. The others
 * set it themselves. */
static const twi_backend_ops gpu_ops = {.allocate = allocate,
                                        .write = write_data,
                                        .read = read_data,
                                        .withdraw = withdraw,
                                        .splits = twi_gpu_splits,
                                        .prepare = prepare,
                                        .compile = compile,
                                        .run = run,
                                        .discard = discard,
                                        .describe = describe,
                                        .start = twi_gpu_start,
                                        .finish = twi_gpu_finish,
                                        .poll = poll_driver,
                                        .close = close_gpu};

static twi_gpu *new_gpu(void) {
    twi_gpu *gpu = calloc(1, sizeof *gpu);
    if (gpu) {
        gpu->base.ops = &gpu_ops;
        gpu->batch.number = 1;
        gpu->cache.capacity = 512;
        twi_gpu_init_pools(gpu);
    }
    return gpu;
}

/* For when the driver is open. A failure is left in `base.failure`. */
static void finish_opening(twi_gpu *gpu) {
    twi_error *failure = &gpu->base.failure;
    twi_float_mode mode = twi_float_mode_enter();
    twi_pace_init(&gpu->pace, gpu->base.info.kind);
    if (twi_tuner_open(gpu, failure) == TNW_OK)
        gpu->driver->ops->create_buffer(gpu->driver, TWI_USAGE_UNIFORM, TWI_PARAMS_BYTES,
                                        &gpu->batch.params_buffer, failure);
    twi_float_mode_leave(mode);
}

static void on_opened(void *user, const twi_error *error) {
    twi_gpu *gpu = user;
    twi_error *failure = &gpu->base.failure;
    if (error && error != failure)
        *failure = *error;
    if (!error)
        finish_opening(gpu);
    gpu->opened.call(gpu->opened.user, failure->code ? failure : NULL);
}

static tnw_status choose_adapter(twi_gpu *gpu, const tnw_options *options) {
    twi_error *failure = &gpu->base.failure;
    if (failure->code == TNW_ERROR_UNSUPPORTED) { /* Without a runtime there is no adapter. */
        twi_error cause = *failure;
        twi_fail(failure, TNW_ERROR_DEVICE, "no adapter matches '%s': %s", options->device,
                 cause.message);
    }
    TWI_TRY(failure->code);
    return twi_choose_adapter(gpu->driver->adapters, gpu->driver->adapter_count, options,
                              &gpu->base.info, failure);
}

bool twi_gpu_open(const tnw_options *options, twi_backend **backend, twi_done done) {
    twi_gpu *gpu = new_gpu();
    if (!gpu) {
        done.call(done.user, &twi_no_memory);
        return true;
    }
    bool has_hardware = twi_driver_create(&gpu->driver, &gpu->base.failure) == TNW_OK &&
                        twi_has_hardware(gpu->driver->adapters, gpu->driver->adapter_count);
    bool is_misset = gpu->base.failure.code == TNW_ERROR_VALUE; /* by the environment */
    if (TWI_NATIVE && !strcmp(options->device, "auto") && !has_hardware && !is_misset) {
        twi_driver_destroy(gpu->driver);
        free(gpu);
        return false;
    }
    *backend = &gpu->base;
    gpu->opened = done;
    if (choose_adapter(gpu, options) == TNW_OK)
        gpu->driver->ops->open(gpu->driver, &gpu->base.info, (twi_done){on_opened, gpu});
    else
        on_opened(gpu, &gpu->base.failure);
    return true;
}

tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error) {
    twi_gpu *gpu = new_gpu();
    if (!gpu)
        return twi_out_of_memory(error);
    *backend = &gpu->base;
    /* Choosing the only adapter checks its limits, as for a device of our own. */
    if (twi_driver_adopt(adapter, device, &gpu->driver, &gpu->base.failure) == TNW_OK &&
        choose_adapter(gpu, &(tnw_options){.device = "gpu"}) == TNW_OK)
        finish_opening(gpu);
    *error = gpu->base.failure;
    return error->code;
}

tnw_status twi_gpu_open_twin(twi_gpu *gpu, twi_gpu **out, twi_error *error) {
    TWI_TRY(twi_batch_submit(gpu, error));
    twi_gpu *twin = *out = new_gpu();
    if (!twin)
        return twi_out_of_memory(error);
    twin->is_twin = true;
    twin->driver = gpu->driver;
    twin->base.info = gpu->base.info;
    /* So all its dispatches are one batch. If that is never submitted, they run with the owner's
     * next one, and do nothing, as their parameters are still zero. */
    twi_pace_init(&twin->pace, TNW_DEVICE_DISCRETE_GPU);
    tnw_status status = gpu->driver->ops->create_buffer(
        gpu->driver, TWI_USAGE_UNIFORM, TWI_PARAMS_BYTES, &twin->batch.params_buffer, error);
    if (status != TNW_OK)
        free(twin);
    return status;
}
