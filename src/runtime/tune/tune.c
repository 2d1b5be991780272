/* The public calls of the tuner. */
#include "base/system/float_mode.h"
#include "gpu/tuner/tuning.h"
#include "runtime/runtime.h"

#include <stdlib.h>

/* NULL on the CPU. */
static twi_tuner *tuner_of(const tnw_context *ctx) {
    bool on_gpu = ctx && ctx->opened && ctx->backend->info.kind != TNW_DEVICE_CPU;
    return on_gpu ? twi_gpu_of(ctx->backend)->tuner : NULL;
}

/* Two plans are tuned: first one in which no kernel is split, then the one that an evaluation would
 * make, which adds the second passes that the best variants need. */
typedef struct job {
    tnw_future *future;
    tnw_tune_progress progress;
    void *user;
    twi_plan plan;
    twi_plan input_plan; /* computes the inputs of the custom kernel being tuned */
    bool whole;
    size_t step;          /* the next */
    bool walking, timing; /* these keep a synchronous callback from recursing into walk */
    twi_error error;
    int count;
    tnw_tensor *tensors[];
} job;

static void make_plan(job *j, bool whole) {
    twi_tuner *tuner = tuner_of(j->future->ctx);
    bool was_active = tuner->active;
    twi_error error;
    twi_plan_free(&j->plan);
    j->plan = twi_plan_for(j->future->ctx);
    j->step = 0;
    tuner->keeps_whole = j->whole = whole;
    tuner->active = false;
    if (twi_build_checked(j->future->ctx, &j->plan, j->tensors, (size_t)j->count, &error) != TNW_OK)
        j->error = error;
    tuner->keeps_whole = false;
    tuner->active = was_active;
}

static void end_job(job *j) {
    tnw_future *future = j->future;
    twi_error error = j->error.code ? j->error : tuner_of(future->ctx)->unsaved;
    twi_plan_free(&j->plan);
    for (int i = 0; i < j->count; i++)
        twi_unref(j->tensors[i]);
    free(j);
    twi_future_complete(future, error.code ? &error : NULL);
}

static bool caller_stops(const job *j) {
    const tnw_context *ctx = j->future->ctx;
    const twi_tuned *latest = tuner_of(ctx)->latest;
    return (j->whole && j->progress && latest &&
            !j->progress(j->user, (int)j->step, (int)j->plan.steps.count, &latest->report)) ||
           (ctx->interrupt.should_stop && ctx->interrupt.should_stop(ctx->interrupt.user));
}

static bool is_stopped(const job *j) {
    bool stops;
    TWI_IN_CALLERS_MODE(stops = caller_stops(j));
    return stops;
}

/* Runs the steps before a call, for its buffers. Like a recorded plan, this one overwrites no input
 * and is never committed. `*kernel` becomes NULL if the call has been evaluated meanwhile. */
static tnw_status run_up_to(job *j, const twi_kernel **kernel, twi_storage **buffers,
                            twi_error *error) {
    twi_plan *plan = &j->input_plan;
    const twi_call *call = (*kernel)->call;
    *kernel = NULL;
    *plan = twi_plan_for(j->future->ctx);
    plan->recorded = true;
    TWI_TRY(twi_build_checked(j->future->ctx, plan, j->tensors, (size_t)j->count, error));
    plan->recorded = false; /* It runs once, in memory of its own. */
    for (size_t i = 0; i < plan->slots.count; i++)
        plan->slots.items[i].per_run = false;
    TWI_TRY(twi_plan_prepare(plan, error));
    for (size_t s = 0; s < plan->steps.count && !*kernel; s++) {
        const twi_step *step = &plan->steps.items[s];
        for (int b = 0; b < step->kernel->buffer_count; b++)
            buffers[b] = plan->slots.items[step->kernel->buffers[b].slot].storage;
        if (step->kernel->call == call)
            *kernel = step->kernel;
        else
            TWI_TRY(plan->backend->ops->run(plan->backend, step->launch, buffers, error));
    }
    return TNW_OK;
}

static void tune_custom(job *j, twi_gpu *gpu, const twi_kernel *kernel, twi_done done) {
    twi_storage *buffers[TWI_MAX_BUFFERS];
    twi_error error;
    if (!twi_custom_is_untuned(gpu, kernel)) {
        done.call(done.user, NULL);
        return;
    }
    bool was_active = gpu->tuner->active;
    gpu->tuner->active = false;
    tnw_status status = run_up_to(j, &kernel, buffers, &error);
    gpu->tuner->active = was_active;
    if (kernel)
        twi_custom_tune(gpu, kernel, buffers, done);
    else
        done.call(done.user, status == TNW_OK ? NULL : &error);
}

static void walk(job *j);

static void on_tuned(void *user, const twi_error *error) {
    job *j = user;
    j->timing = false;
    twi_plan_free(&j->input_plan);
    if (error)
        j->error = *error;
    else if (is_stopped(j))
        twi_fail(&j->error, TNW_ERROR_INTERRUPTED, "tuning was interrupted");
    if (!j->walking)
        walk(j);
}

static void walk(job *j) {
    twi_gpu *gpu = twi_gpu_of(j->future->ctx->backend);
    j->walking = true;
    while (!j->timing && !j->error.code && (j->whole || j->step < j->plan.steps.count)) {
        if (j->step == j->plan.steps.count) {
            make_plan(j, false);
            continue;
        }
        const twi_kernel *kernel = j->plan.steps.items[j->step++].kernel;
        gpu->tuner->latest = NULL;
        j->timing = true;
        if (kernel->call)
            tune_custom(j, gpu, kernel, (twi_done){on_tuned, j});
        else
            twi_tuner_tune_async(gpu, kernel, (twi_done){on_tuned, j});
    }
    j->walking = false;
    if (!j->timing)
        end_job(j);
}

static void start_job(tnw_future *future, tnw_tensor *const *tensors, int count,
                      tnw_tune_progress progress, void *user) {
    job *j = malloc(sizeof *j + (size_t)count * sizeof(tnw_tensor *));
    if (!j) {
        twi_future_complete(future, &twi_no_memory);
        return;
    }
    *j = (job){future, progress, user, .count = count};
    for (int i = 0; i < count; i++)
        j->tensors[i] = twi_ref(tensors[i]);
    tuner_of(future->ctx)->unsaved.code = TNW_OK;
    make_plan(j, true);
    walk(j);
}

static tnw_status check_tunable(tnw_tensor *const *tensors, int count, tnw_context **ctx,
                                twi_error *error) {
    TWI_TRY(twi_check_tensors("tune", tensors, count, ctx, error));
    for (int i = 0; i < count; i++)
        if (tensors[i]->symbolic)
            return twi_fail(error, TNW_ERROR_VALUE,
                            "tune: the tensor depends on a recording's inputs or variables");
    return count ? twi_check_open(*ctx, error) : TNW_OK;
}

tnw_future *tnw_tune_async(tnw_tensor *const *tensors, int count, tnw_tune_progress progress,
                           void *user) {
    static tnw_future nothing_to_do = {.complete = true};
    tnw_context *ctx = NULL;
    twi_error error;
    if (check_tunable(tensors, count, &ctx, &error) != TNW_OK)
        return twi_future_failed(ctx, &error);
    if (!count || !tuner_of(ctx))
        return &nothing_to_do;
    tnw_future *future = twi_future_new(ctx);
    if (!future->complete)
        TWI_IN_DEFAULT_MODE(start_job(future, tensors, count, progress, user));
    return future;
}

tnw_status tnw_tune(tnw_tensor *const *tensors, int count, tnw_tune_progress progress, void *user) {
    return twi_future_join_cancellable(tnw_tune_async(tensors, count, progress, user));
}

void tnw_set_tune_on_first_use(tnw_context *ctx, bool on) {
    if (tuner_of(ctx))
        tuner_of(ctx)->active = on;
}

int tnw_tuned_count(const tnw_context *ctx) {
    return tuner_of(ctx) ? (int)tuner_of(ctx)->results.count : 0;
}

const tnw_tuned *tnw_tuned_at(const tnw_context *ctx, int index) {
    const twi_tuner *tuner = tuner_of(ctx);
    return tuner && (size_t)index < tuner->results.count ? &tuner->results.items[index]->report
                                                         : NULL;
}

tnw_status tnw_tuned_clear(tnw_context *ctx) {
    twi_error error;
    if (twi_check_open(ctx, &error) != TNW_OK ||
        (tuner_of(ctx) && twi_tuned_clear(twi_gpu_of(ctx->backend), &error) != TNW_OK))
        return twi_report(ctx, &error);
    return TNW_OK;
}

const char *tnw_tuned_export(tnw_context *ctx) {
    twi_error error;
    if (twi_check_open(ctx, &error) == TNW_OK) {
        if (!tuner_of(ctx))
            return "";
        twi_text_free(&ctx->text);
        TWI_IN_DEFAULT_MODE(twi_tuned_format(tuner_of(ctx), true, &ctx->text));
        if (!ctx->text.failed)
            return ctx->text.chars;
        twi_out_of_memory(&error);
    }
    twi_report(ctx, &error);
    return NULL;
}

static tnw_status import(tnw_context *ctx, const char *text, twi_error *error) {
    TWI_TRY(twi_check_open(ctx, error));
    if (!text)
        return twi_fail(error, TNW_ERROR_VALUE, "tuned_import: the text is NULL");
    return tuner_of(ctx)
               ? twi_tuned_parse(twi_gpu_of(ctx->backend), text, strlen(text), true, error)
               : TNW_OK;
}

tnw_status tnw_tuned_import(tnw_context *ctx, const char *text) {
    twi_error error;
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = import(ctx, text, &error));
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}

tnw_status tnw_set_strategy(tnw_context *ctx, const char *name) {
    twi_error error;
    twi_strategy strategy = TWI_STRATEGY_BEST;
    if (twi_check_open(ctx, &error) != TNW_OK ||
        twi_strategy_from(name, &strategy, &error) != TNW_OK)
        return twi_report(ctx, &error);
    twi_tuner *tuner = tuner_of(ctx);
    if (tuner) {
        tuner->strategy = strategy;
        tuner->strategy_serial++;
    }
    return TNW_OK;
}
