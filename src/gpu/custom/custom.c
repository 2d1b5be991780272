/* Launching a user's kernel. */
#include "gpu/custom/custom.h"

#include "gpu/launch.h"
#include "gpu/tuner/tuning.h"

#include <stdlib.h>

typedef struct custom_launch {
    const twi_kernel *kernel;
    twi_pipeline *pipeline; /* the call keeps it alive */
    twi_bound bound;
    uint32_t groups[3];
    twi_cost cost;
    bool offered_to_tuner;
} custom_launch;

static const twi_custom_call *call_of(const twi_kernel *kernel) {
    return (const twi_custom_call *)kernel->call;
}

/* Spreads a line of workgroups over the axes, with few to spare. */
static void fold(int64_t count, int64_t most, int64_t axes[3]) {
    axes[2] = twi_max(twi_ceil_div(count, most * most), 1);
    axes[1] = twi_max(twi_ceil_div(count, most * axes[2]), 1);
    axes[0] = twi_ceil_div(count, axes[1] * axes[2]);
}

bool twi_custom_groups(const twi_gpu *gpu, const twi_custom_call *call, int size,
                       uint32_t groups[3]) {
    const twi_user_shader *shader = &call->custom->shader;
    int64_t most = gpu->base.info.max_workgroups;
    int64_t axes[3] = {call->grid[0], call->grid[1], call->grid[2]};
    if (shader->is_body)
        fold(twi_ceil_div(call->params[3], size), twi_min(most, 65535), axes);
    else if (shader->tuned)
        axes[0] = twi_ceil_div(axes[0], size);
    for (int i = 0; i < 3; i++)
        groups[i] = (uint32_t)axes[i];
    return axes[0] <= most && axes[1] <= most && axes[2] <= most;
}

twi_cost twi_custom_cost(const twi_custom_call *call) {
    double seconds = 0;
    for (int b = 0; b < twi_tensor_count(call); b++)
        seconds += (double)call->bytes[b] / 5e11;
    return (twi_cost){seconds, .most[TWI_LOAD_STREAMING] = seconds};
}

tnw_status twi_custom_bind(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                           twi_window *windows, twi_gpu_bindings **bindings, twi_error *error) {
    int count = twi_tensor_count(call);
    windows[count] = (twi_window){gpu->batch.params_buffer, 0, (int64_t)call->words * 4};
    return gpu->driver->ops->create_bindings(gpu->driver, pipeline->handle, windows, count + 1,
                                             bindings, error);
}

static tnw_status lay_out(twi_gpu *gpu, const twi_custom_call *call, int *size, uint32_t groups[3],
                          twi_error *error) {
    TWI_TRY(twi_custom_choose_size(gpu, call, NULL, size, error));
    if (twi_custom_groups(gpu, call, *size, groups))
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "kernel: a grid of %u x %u x %u workgroups is past the device's limit of %u "
                    "on each axis",
                    (unsigned)groups[0], (unsigned)groups[1], (unsigned)groups[2],
                    (unsigned)gpu->base.info.max_workgroups);
}

tnw_status twi_custom_prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **out,
                              twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    const twi_custom_call *call = call_of(kernel);
    custom_launch made = {.kernel = kernel};
    int size;
    *out = NULL;
    TWI_TRY(lay_out(gpu, call, &size, made.groups, error));
    TWI_TRY(twi_custom_pipeline(gpu, call->custom, size, &made.pipeline, error));
    TWI_TRY(twi_custom_check(gpu, call, made.pipeline, error));
    made.cost = twi_custom_cost(call);
    custom_launch *launch = malloc(sizeof *launch);
    if (!launch)
        return twi_out_of_memory(error);
    *launch = made;
    *out = (twi_launch *)launch;
    return TNW_OK;
}

static tnw_status rebind(twi_gpu *gpu, custom_launch *launch, twi_storage *const *buffers,
                         twi_error *error) {
    const twi_custom_call *call = call_of(launch->kernel);
    twi_window windows[TWI_MAX_CALL_TENSORS + 1];
    if (twi_still_bound(gpu, &launch->bound, buffers, launch->kernel->buffer_count))
        return TNW_OK;
    for (int b = 0; b < launch->kernel->buffer_count; b++) {
        const twi_gpu_storage *storage = (const twi_gpu_storage *)buffers[b];
        windows[b] = (twi_window){storage->buffer, 0, call->bytes[b]};
    }
    return twi_custom_bind(gpu, call, launch->pipeline, windows, &launch->bound.bindings, error);
}

/* This waits for a run, as only then do the inputs exist. If it fails, the launch stays untuned. */
static void tune_on_first_use(twi_gpu *gpu, custom_launch *launch, twi_storage *const *buffers) {
    const twi_custom_call *call = call_of(launch->kernel);
    twi_pipeline *pipeline;
    twi_error ignored;
    int size;
    launch->offered_to_tuner = true;
    if (twi_custom_choose_size(gpu, call, buffers, &size, &ignored) != TNW_OK ||
        twi_custom_pipeline(gpu, call->custom, size, &pipeline, &ignored) != TNW_OK ||
        twi_custom_check(gpu, call, pipeline, &ignored) != TNW_OK)
        return;
    twi_unbind(gpu, &launch->bound);
    launch->pipeline = pipeline;
    twi_custom_groups(gpu, call, size, launch->groups);
}

tnw_status twi_custom_run(twi_backend *backend, twi_launch *base, twi_storage *const *buffers,
                          twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    custom_launch *launch = (custom_launch *)base;
    const twi_custom_call *call = call_of(launch->kernel);
    /* The spans of trials cannot lie inside those of a profile. */
    if (TWI_NATIVE && gpu->tuner && gpu->tuner->active && !launch->offered_to_tuner &&
        !backend->observer.run)
        tune_on_first_use(gpu, launch, buffers);
    TWI_TRY(rebind(gpu, launch, buffers, error));
    TWI_TRY(twi_batch_dispatch(gpu, launch->pipeline, launch->bound.bindings, call->params,
                               call->words, launch->groups, &launch->cost, error));
    for (int b = 0; b < launch->kernel->buffer_count; b++)
        ((twi_gpu_storage *)buffers[b])->last_batch = gpu->batch.number;
    return TNW_OK;
}

void twi_custom_discard(twi_backend *backend, twi_launch *base) {
    custom_launch *launch = (custom_launch *)base;
    twi_unbind(twi_gpu_of(backend), &launch->bound);
    free(launch);
}

tnw_status twi_custom_describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                               twi_error *error) {
    const twi_user_shader *shader = &call_of(kernel)->custom->shader;
    uint32_t groups[3];
    int size;
    TWI_TRY(lay_out(twi_gpu_of(backend), call_of(kernel), &size, groups, error));
    twi_text_printf(text, "// kernel: %.0f workgroups of ",
                    1.0 * groups[0] * groups[1] * groups[2]);
    if (shader->tuned)
        twi_text_printf(text, "%d invocations\n", size);
    else
        twi_text_add(text, "the shader's own size\n");
    twi_user_shader_write(shader, size, text);
    return text->failed ? twi_out_of_memory(error) : TNW_OK;
}
