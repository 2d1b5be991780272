/* Runs the variants of a kernel on scratch memory, as the steps that a real plan would have. */
#include "gpu/tuner/tuning.h"
#include "plan/oversize/oversize.h"

#include <stdlib.h>

typedef struct trial {
    twi_gpu *gpu;
    const twi_variant *variants;
    twi_kernel kernel; /* the caller's, on the scratch memory */
    twi_binding buffers[TWI_MAX_BUFFERS];
    twi_storage *scratch[TWI_MAX_BUFFERS];
    twi_plan plan;
    int planned; /* the candidate that the plan runs, or -1 */
    void *want, *got;
    const char *shape_class;
    twi_done checked, done;
} trial;

static tnw_status fill(trial *t, int b, twi_error *error) {
    twi_noise noise = {t->buffers[b].dtype, t->buffers[b].bytes, b, &t->kernel};
    return twi_fill_random(t->gpu, t->scratch[b], noise, error);
}

static tnw_status make_scratch(trial *t, const twi_kernel *kernel, twi_error *error) {
    twi_backend *backend = &t->gpu->base;
    t->kernel = *kernel;
    t->kernel.buffers = t->buffers;
    for (int b = 0; b < kernel->buffer_count; b++) {
        const twi_binding *real = &kernel->buffers[b];
        t->buffers[b] = (twi_binding){.slot = (uint32_t)b, real->dtype, .bytes = real->bytes};
        TWI_TRY(backend->ops->allocate(backend, real->bytes, &t->scratch[b], error));
        TWI_TRY(fill(t, b, error));
    }
    t->want = malloc((size_t)kernel->buffers[0].bytes);
    t->got = malloc((size_t)kernel->buffers[0].bytes);
    return t->want && t->got ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status plan_candidate(trial *t, int candidate, twi_error *error) {
    twi_plan_free(&t->plan);
    t->planned = -1;
    t->plan.backend = &t->gpu->base;
    t->plan.is_trial = true;
    t->gpu->tuner->trial = t->variants[candidate];
    for (int b = 0; b < t->kernel.buffer_count; b++) {
        uint32_t slot;
        TWI_TRY(twi_plan_add_slot(&t->plan, t->buffers[b].bytes, &slot, error));
        t->plan.slots.items[slot].storage = twi_storage_retain(t->scratch[b]);
        t->plan.slots.items[slot].is_input = true;
    }
    TWI_TRY(twi_add_steps(&t->plan, &t->kernel, error));
    TWI_TRY(twi_plan_prepare(&t->plan, error));
    t->planned = candidate;
    return TNW_OK;
}

static tnw_status record(void *user, int candidate, twi_error *error) {
    trial *t = user;
    /* Trials are no part of a profile, whose spans could not lie inside theirs. */
    twi_observer observer = t->gpu->base.observer;
    t->gpu->base.observer = (twi_observer){0};
    t->gpu->tuner->trial_class = t->shape_class;
    tnw_status status = t->planned == candidate ? TNW_OK : plan_candidate(t, candidate, error);
    t->gpu->tuner->trial_class = NULL;
    if (status == TNW_OK)
        status = twi_plan_run(&t->plan, error);
    t->gpu->base.observer = observer;
    return status;
}

/* Up to the last element that is stored; variants may differ in the padding behind it. */
static int64_t stored_span(const twi_kernel *kernel) {
    twi_span span = twi_box_span(&kernel->space, &kernel->accesses[0]);
    return span.first + span.count;
}

static void compare(void *user, const twi_error *error) {
    trial *t = user;
    twi_error mismatch;
    const twi_gpu_family *family = twi_gpu_family_of(&t->kernel);
    float slack = family->trial_slack ? family->trial_slack(t->variants) : 0;
    if (!error && t->planned &&
        !twi_results_agree(t->buffers[0].dtype, t->got, t->want, stored_span(&t->kernel), slack)) {
        twi_fail(&mismatch, TNW_ERROR_DEVICE, "tune: two variants of '%s' disagree",
                 t->shape_class);
        error = &mismatch;
    }
    t->checked.call(t->checked.user, error);
}

/* The kernel may read its outputs, and must not pass on what another left there. */
static tnw_status refill_outputs(trial *t, twi_error *error) {
    unsigned written = twi_written_buffers(t->kernel.instrs, t->kernel.instr_count);
    for (; written; written &= written - 1)
        TWI_TRY(fill(t, __builtin_ctz(written), error));
    return TNW_OK;
}

static void verify(void *user, int candidate, twi_done done) {
    trial *t = user;
    twi_backend *backend = &t->gpu->base;
    twi_error error;
    t->checked = done;
    if (refill_outputs(t, &error) != TNW_OK || record(t, candidate, &error) != TNW_OK)
        done.call(done.user, &error);
    else
        backend->ops->read(backend, t->scratch[0], candidate ? t->got : t->want,
                           (size_t)t->buffers[0].bytes, (twi_done){compare, t});
}

static void end_trial(void *user, const twi_error *error) {
    trial *t = user;
    twi_done done = t->done;
    twi_plan_free(&t->plan);
    for (int b = 0; b < t->kernel.buffer_count; b++)
        twi_storage_release(t->scratch[b]);
    free(t->want);
    free(t->got);
    free(t);
    done.call(done.user, error);
}

void twi_race_variants(twi_gpu *gpu, const twi_kernel *kernel, const char *shape_class,
                       const twi_variant *variants, twi_race *race, twi_done done) {
    trial *t = malloc(sizeof *t);
    twi_error error;
    if (!t) {
        done.call(done.user, &twi_no_memory);
        return;
    }
    *t = (trial){gpu, variants, .planned = -1, .shape_class = shape_class, .done = done};
    *race = (twi_race){race->count, race->incumbent, record, verify, t};
    if (make_scratch(t, kernel, &error) == TNW_OK)
        twi_run_race(gpu, race, (twi_done){end_trial, t});
    else
        end_trial(t, &error);
}
