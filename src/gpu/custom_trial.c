/* Trying a user's kernel on scratch buffers: whether it binds, and which workgroup size is best. */
#include "gpu/custom.h"
#include "gpu/tuner.h"

#include <math.h>
#include <stdio.h>

typedef struct scratch {
    twi_gpu *gpu;
    const twi_custom_call *call;
    int64_t most_bytes; /* of each buffer */
    twi_window windows[TWI_MAX_CALL_TENSORS + 1];
    int count;
} scratch;

static int tensor_count(const twi_custom_call *call) {
    return call->base.output_count + call->base.read_count;
}

/* The buffers are new rather than pooled, so that they hold zeros and not stale indices. */
static tnw_status bind_scratch(scratch *s, twi_pipeline *pipeline, twi_gpu_bindings **bindings,
                               twi_error *error) {
    for (; s->count < tensor_count(s->call); s->count++) {
        twi_window *window = &s->windows[s->count];
        window->bytes = twi_min(s->call->bytes[s->count], s->most_bytes);
        TWI_TRY(twi_driver_create_buffer(s->gpu->driver, TWI_USAGE_STORAGE, window->bytes,
                                         &window->buffer, error));
    }
    return twi_custom_bind(s->gpu, s->call, pipeline, s->windows, bindings, error);
}

static void free_scratch(scratch *s) {
    for (int i = 0; i < s->count; i++)
        twi_driver_release_buffer(s->gpu->driver, s->windows[i].buffer);
}

static tnw_status rehearse(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                           int64_t most_bytes, twi_error *error) {
    scratch s = {.gpu = gpu, .call = call, .most_bytes = most_bytes};
    twi_gpu_bindings *bindings = NULL;
    tnw_status status = bind_scratch(&s, pipeline, &bindings, error);
    if (status == TNW_OK) {
        status = twi_driver_rehearse(gpu->driver, pipeline->handle, bindings, error);
        twi_driver_release_bindings(gpu->driver, bindings);
    }
    for (int i = 0; i < s.count && status == TNW_OK; i++)
        call->custom->enough[i] = s.windows[i].bytes;
    free_scratch(&s);
    return status;
}

/* A binding smaller than the shader's type for it would spoil a whole submit, and so the device. */
tnw_status twi_custom_check(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                            twi_error *error) {
    const twi_custom *custom = call->custom;
    bool known = true;
    for (int i = 0; i < tensor_count(call); i++)
        known &= custom->enough[i] && call->bytes[i] >= custom->enough[i];
    /* A body's arrays are of words, and most shaders need no more than one vector. */
    if (known || custom->shader.is_body || rehearse(gpu, call, pipeline, 16, error) == TNW_OK)
        return TNW_OK;
    tnw_status status = rehearse(gpu, call, pipeline, INT64_MAX, error);
    if (status != TNW_ERROR_DEVICE || gpu->base.failure.code)
        return status;
    twi_error cause = *error;
    return twi_fail(error, TNW_ERROR_VALUE,
                    "kernel: a tensor, or the list of scalars, is smaller than its type in the "
                    "shader: %s",
                    cause.message);
}

static tnw_status record(void *user, int size, twi_error *error) {
    scratch *s = user;
    twi_pipeline *pipeline;
    twi_gpu_bindings *bindings;
    uint32_t groups[3];
    twi_custom_groups(s->gpu, s->call, size, groups);
    TWI_TRY(twi_custom_pipeline(s->gpu, s->call->custom, size, &pipeline, error));
    TWI_TRY(twi_custom_check(s->gpu, s->call, pipeline, error));
    TWI_TRY(bind_scratch(s, pipeline, &bindings, error));
    tnw_status status = twi_batch_dispatch(s->gpu, pipeline, bindings, s->call->params,
                                           s->call->words, groups, error);
    twi_driver_release_bindings(s->gpu->driver, bindings);
    return status;
}

/* Calls of one shader share a result if their grids are within a factor of 4. */
static tnw_status name_choice(twi_gpu *gpu, const twi_custom_call *call, char *key, size_t room,
                              twi_error *error) {
    twi_pipeline *usual;
    TWI_TRY(twi_custom_pipeline(gpu, call->custom, twi_custom_default_size(gpu), &usual, error));
    double points = (double)call->grid[0] * (double)call->grid[1] * (double)call->grid[2];
    snprintf(key, room, "shader=%016llx,points=4^%d",
             (unsigned long long)twi_hash(usual->key, usual->key_length), ilogb(points) / 2);
    return TNW_OK;
}

tnw_status twi_custom_choose_size(twi_gpu *gpu, const twi_custom_call *call, int *size,
                                  twi_error *error) {
    int sizes[TWI_WORKGROUP_SIZES], count = 0;
    int most = (int)twi_min(gpu->base.info.max_invocations, 1 << (TWI_WORKGROUP_SIZES - 1));
    uint32_t groups[3];
    *size = twi_custom_default_size(gpu);
    for (int s = 32; s <= most && call->custom->shader.tuned; s *= 2)
        if (twi_custom_groups(gpu, call, s, groups))
            sizes[count++] = s;
    if (!count || !(call->grid[0] && call->grid[1] && call->grid[2]))
        return TNW_OK;
    *size = (int)twi_max(*size, sizes[0]);
    char key[64];
    TWI_TRY(name_choice(gpu, call, key, sizeof key, error));
    scratch s = {.gpu = gpu, .call = call, .most_bytes = INT64_MAX};
    int winner = *size;
    tnw_status status = twi_tuner_choose(
        gpu, &(twi_choice){key, sizes, count, *size, record, NULL, &s}, &winner, error);
    free_scratch(&s);
    /* A stored winner may come from a smaller grid, or from wider limits. */
    for (int i = 0; i < count; i++)
        if (sizes[i] == winner)
            *size = winner;
    return status;
}
