/* Trying whether a user's kernel binds, on scratch buffers. */
#include "gpu/custom/custom.h"

typedef struct scratch {
    twi_gpu *gpu;
    const twi_custom_call *call;
    int64_t most_bytes; /* of each buffer */
    twi_window windows[TWI_MAX_CALL_TENSORS + 1];
    int count;
} scratch;

static tnw_status bind_scratch(scratch *s, twi_pipeline *pipeline, twi_gpu_bindings **bindings,
                               twi_error *error) {
    for (; s->count < twi_tensor_count(s->call); s->count++) {
        twi_window *window = &s->windows[s->count];
        window->bytes = twi_min(s->call->bytes[s->count], s->most_bytes);
        TWI_TRY(s->gpu->driver->ops->create_buffer(s->gpu->driver, TWI_USAGE_STORAGE, window->bytes,
                                                   &window->buffer, error));
    }
    return twi_custom_bind(s->gpu, s->call, pipeline, s->windows, bindings, error);
}

static void free_scratch(scratch *s) {
    for (int i = 0; i < s->count; i++)
        s->gpu->driver->ops->release_buffer(s->gpu->driver, s->windows[i].buffer);
}

static tnw_status try_dispatch(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                               int64_t most_bytes, twi_error *error) {
    scratch s = {.gpu = gpu, .call = call, .most_bytes = most_bytes};
    twi_gpu_bindings *bindings = NULL;
    tnw_status status = bind_scratch(&s, pipeline, &bindings, error);
    if (status == TNW_OK) {
        status =
            gpu->driver->ops->validate_dispatch(gpu->driver, pipeline->handle, bindings, error);
        gpu->driver->ops->release_bindings(gpu->driver, bindings);
    }
    for (int i = 0; i < s.count && status == TNW_OK; i++)
        call->custom->enough[i] = s.windows[i].bytes;
    free_scratch(&s);
    return status;
}

/* A binding smaller than the shader's type for it would spoil a whole submit, and so the device. */
tnw_status twi_custom_check(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                            twi_error *error) {
    if (!gpu->driver->ops->validate_dispatch)
        return TNW_OK;
    const twi_custom *custom = call->custom;
    bool known = true;
    for (int i = 0; i < twi_tensor_count(call); i++)
        known &= custom->enough[i] && call->bytes[i] >= custom->enough[i];
    /* A body's arrays are of words, and most shaders need no more than one vector. */
    if (known || custom->shader.is_body || try_dispatch(gpu, call, pipeline, 16, error) == TNW_OK)
        return TNW_OK;
    tnw_status status = try_dispatch(gpu, call, pipeline, INT64_MAX, error);
    if (status != TNW_ERROR_DEVICE || gpu->base.failure.code)
        return status;
    twi_error cause = *error;
    return twi_fail(error, TNW_ERROR_VALUE,
                    "kernel: a tensor, or the list of scalars, is smaller than its type in the "
                    "shader: %s",
                    cause.message);
}
