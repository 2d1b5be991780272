/* Choosing the workgroup size of a user's kernel, by a race on copies of its tensors. */
#include "gpu/custom/custom.h"
#include "gpu/tuner/tuning.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct sizing {
    twi_gpu *gpu;
    const twi_custom_call *call;
    twi_choice choice; /* with no values if there is nothing to choose */
    int sizes[TWI_WORKGROUP_SIZES];
    char key[64];
    twi_storage *real[TWI_MAX_CALL_TENSORS], *copies[TWI_MAX_CALL_TENSORS];
    void *want[TWI_MAX_CALL_TENSORS], *got; /* the fallback's outputs, and one of another size's */
    int size, output;                       /* under check */
    twi_done checked, done;
} sizing;

static twi_gpu_buffer *use(const sizing *s, twi_storage *storage) {
    ((twi_gpu_storage *)storage)->last_batch = s->gpu->batch.number;
    return ((twi_gpu_storage *)storage)->buffer;
}

/* An output with no starting values gets noise, so that an element left unwritten shows. */
static tnw_status refresh_copy(sizing *s, int i, twi_error *error) {
    const twi_call *call = &s->call->base;
    twi_backend *backend = &s->gpu->base;
    int64_t bytes = s->call->bytes[i];
    if (!s->copies[i])
        TWI_TRY(backend->ops->allocate(backend, bytes, &s->copies[i], error));
    if (i < call->output_count && call->outputs[i].seed < 0)
        return twi_fill_random(s->gpu, s->copies[i], (twi_noise){call->outputs[i].dtype, bytes, i},
                               error);
    s->gpu->driver->ops->copy(s->gpu->driver, (twi_window){use(s, s->real[i]), 0, bytes},
                              use(s, s->copies[i]), 0);
    s->gpu->batch.commands++;
    return TNW_OK;
}

static tnw_status record(void *user, int size, twi_error *error) {
    sizing *s = user;
    twi_window windows[TWI_MAX_CALL_TENSORS + 1];
    twi_pipeline *pipeline;
    twi_gpu_bindings *bindings;
    uint32_t groups[3];
    twi_custom_groups(s->gpu, s->call, size, groups);
    TWI_TRY(twi_custom_pipeline(s->gpu, s->call->custom, size, &pipeline, error));
    TWI_TRY(twi_custom_check(s->gpu, s->call, pipeline, error));
    for (int i = 0; i < twi_tensor_count(s->call); i++)
        windows[i] = (twi_window){use(s, s->copies[i]), 0, s->call->bytes[i]};
    TWI_TRY(twi_custom_bind(s->gpu, s->call, pipeline, windows, &bindings, error));
    twi_cost cost = twi_custom_cost(s->call);
    tnw_status status = twi_batch_dispatch(s->gpu, pipeline, bindings, s->call->params,
                                           s->call->words, groups, &cost, error);
    for (int i = 0; i < twi_tensor_count(s->call); i++)
        use(s, s->copies[i]); /* the dispatch may have opened a new batch */
    s->gpu->driver->ops->release_bindings(s->gpu->driver, bindings);
    return status;
}

/* Compares the output that was just read, if any, and reads the next. */
static void check_outputs(void *user, const twi_error *error) {
    sizing *s = user;
    const twi_call *call = &s->call->base;
    bool is_reference = s->size == s->choice.fallback;
    int i = s->output++;
    twi_error mismatch;
    if (!error && i >= 0 && !is_reference &&
        !twi_results_agree(call->outputs[i].dtype, s->got, s->want[i], call->outputs[i].numel, 0)) {
        twi_fail(&mismatch, TNW_ERROR_VALUE, "tune: two workgroup sizes disagree");
        error = &mismatch;
    }
    if (error || ++i == call->output_count) {
        s->checked.call(s->checked.user, error);
        return;
    }
    void **out = is_reference ? &s->want[i] : &s->got;
    size_t bytes = (size_t)s->call->bytes[i];
    free(*out);
    *out = malloc(bytes);
    if (*out)
        twi_gpu_read(&s->gpu->base, s->copies[i], *out, bytes, (twi_done){check_outputs, s});
    else
        s->checked.call(s->checked.user, &twi_no_memory);
}

static tnw_status run_afresh(sizing *s, twi_error *error) {
    for (int i = 0; i < twi_tensor_count(s->call); i++)
        TWI_TRY(refresh_copy(s, i, error));
    return record(s, s->size, error);
}

static void verify(void *user, int size, twi_done done) {
    sizing *s = user;
    twi_error error;
    s->size = size;
    s->output = -1;
    s->checked = done;
    check_outputs(s, run_afresh(s, &error) == TNW_OK ? NULL : &error);
}

/* Calls of one shader share a result if their grids are within a factor of 4. */
static tnw_status name_choice(sizing *s, twi_error *error) {
    const twi_custom_call *call = s->call;
    twi_pipeline *usual;
    TWI_TRY(
        twi_custom_pipeline(s->gpu, call->custom, twi_custom_default_size(s->gpu), &usual, error));
    double points = (double)call->grid[0] * (double)call->grid[1] * (double)call->grid[2];
    snprintf(s->key, sizeof s->key, "shader=%016llx,points=4^%d",
             (unsigned long long)twi_hash(usual->key, usual->key_length), ilogb(points) / 2);
    return TNW_OK;
}

/* Without `buffers` the choice cannot be raced. */
static tnw_status list_sizes(twi_gpu *gpu, const twi_custom_call *call, twi_storage *const *buffers,
                             sizing *s, twi_error *error) {
    int most = (int)twi_min(gpu->base.info.max_invocations, 1 << (TWI_WORKGROUP_SIZES - 1));
    bool tuned = call->custom->shader.tuned && call->grid[0] && call->grid[1] && call->grid[2];
    uint32_t groups[3];
    *s = (sizing){gpu, call};
    s->choice = (twi_choice){
        s->key, s->sizes, 0, twi_custom_default_size(gpu), buffers ? record : NULL, verify, s};
    for (int i = 0; buffers && i < twi_tensor_count(call); i++)
        s->real[i] = buffers[i];
    for (int size = 32; size <= most && tuned; size *= 2)
        if (twi_custom_groups(gpu, call, size, groups))
            s->sizes[s->choice.count++] = size;
    if (!s->choice.count)
        return TNW_OK;
    s->choice.fallback = (int)twi_max(s->choice.fallback, s->sizes[0]);
    return name_choice(s, error);
}

static void free_copies(sizing *s) {
    for (int i = 0; i < twi_tensor_count(s->call); i++) {
        twi_storage_release(s->copies[i]);
        free(s->want[i]);
    }
    free(s->got);
}

tnw_status twi_custom_choose_size(twi_gpu *gpu, const twi_custom_call *call,
                                  twi_storage *const *buffers, int *size, twi_error *error) {
    sizing s;
    tnw_status status = list_sizes(gpu, call, buffers, &s, error);
    *size = s.choice.fallback;
    if (status == TNW_OK && s.choice.count)
        status = twi_tuner_choose(gpu, &s.choice, size, error);
    free_copies(&s);
    return status;
}

bool twi_custom_is_untuned(twi_gpu *gpu, const twi_kernel *kernel) {
    sizing s;
    twi_error ignored;
    return list_sizes(gpu, (const twi_custom_call *)kernel->call, NULL, &s, &ignored) == TNW_OK &&
           s.choice.count && !twi_tuner_recall(gpu, &s.choice);
}

static void end_sizing(void *user, const twi_error *error) {
    sizing *s = user;
    twi_done done = s->done;
    free_copies(s);
    free(s);
    done.call(done.user, error);
}

void twi_custom_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_storage *const *buffers,
                     twi_done done) {
    sizing *s = malloc(sizeof *s);
    twi_error error;
    if (!s) {
        done.call(done.user, &twi_no_memory);
        return;
    }
    tnw_status status = list_sizes(gpu, (const twi_custom_call *)kernel->call, buffers, s, &error);
    s->done = done;
    if (status == TNW_OK)
        twi_tuner_race_choice(gpu, &s->choice, (twi_done){end_sizing, s});
    else
        end_sizing(s, &error);
}
