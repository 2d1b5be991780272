/* Trying a user's kernel on scratch buffers: whether it binds, and which workgroup size is best. */
#include "gpu/custom.h"
#include "gpu/tuning.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

typedef struct sizing {
    twi_choice choice; /* with no values if there is nothing to choose */
    scratch scratch;
    int sizes[TWI_WORKGROUP_SIZES];
    char key[64];
    twi_done done;
} sizing;

static tnw_status list_sizes(twi_gpu *gpu, const twi_custom_call *call, sizing *s,
                             twi_error *error) {
    int most = (int)twi_min(gpu->base.info.max_invocations, 1 << (TWI_WORKGROUP_SIZES - 1));
    bool tuned = call->custom->shader.tuned && call->grid[0] && call->grid[1] && call->grid[2];
    uint32_t groups[3];
    s->scratch = (scratch){.gpu = gpu, .call = call, .most_bytes = INT64_MAX};
    s->choice =
        (twi_choice){s->key, s->sizes, 0, twi_custom_default_size(gpu), record, NULL, &s->scratch};
    for (int size = 32; size <= most && tuned; size *= 2)
        if (twi_custom_groups(gpu, call, size, groups))
            s->sizes[s->choice.count++] = size;
    if (!s->choice.count)
        return TNW_OK;
    s->choice.fallback = (int)twi_max(s->choice.fallback, s->sizes[0]);
    return name_choice(gpu, call, s->key, sizeof s->key, error);
}

tnw_status twi_custom_choose_size(twi_gpu *gpu, const twi_custom_call *call, int *size,
                                  twi_error *error) {
    sizing s;
    tnw_status status = list_sizes(gpu, call, &s, error);
    *size = s.choice.fallback;
    if (status == TNW_OK && s.choice.count)
        status = twi_tuner_choose(gpu, &s.choice, size, error);
    free_scratch(&s.scratch);
    return status;
}

static void end_sizing(void *user, const twi_error *error) {
    sizing *s = user;
    twi_done done = s->done;
    free_scratch(&s->scratch);
    free(s);
    done.call(done.user, error);
}

void twi_custom_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_done done) {
    sizing *s = malloc(sizeof *s);
    twi_error error;
    if (!s) {
        twi_done_out_of_memory(done);
        return;
    }
    s->done = done;
    if (list_sizes(gpu, (const twi_custom_call *)kernel->call, s, &error) != TNW_OK)
        end_sizing(s, &error);
    else if (s->choice.count)
        twi_tuner_race_choice(gpu, &s->choice, (twi_done){end_sizing, s});
    else
        end_sizing(s, NULL);
}
