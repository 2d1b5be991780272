/* The public calls of the tuner. */
#include "gpu/tuning.h"
#include "runtime/runtime.h"

/* NULL on the CPU. */
static twi_tuner *tuner_of(const tnw_context *ctx) {
    bool on_gpu = ctx && ctx->opened && ctx->backend->info.kind != TNW_DEVICE_CPU;
    return on_gpu ? twi_gpu_of(ctx->backend)->tuner : NULL;
}

/* A custom kernel asks the tuner itself, as it is prepared. */
static tnw_status tune_kernel(twi_backend *backend, const twi_kernel *kernel, twi_error *error) {
    if (kernel->family != TWI_FAMILY_CUSTOM)
        return twi_tuner_tune(twi_gpu_of(backend), kernel, error);
    twi_launch *launch = NULL;
    tnw_status status = backend->ops->prepare(backend, kernel, &launch, error);
    if (launch)
        backend->ops->discard(backend, launch);
    return status;
}

static tnw_status tune_steps(tnw_context *ctx, const twi_plan *plan, tnw_tune_progress progress,
                             void *user, twi_error *error) {
    twi_tuner *tuner = tuner_of(ctx);
    const twi_interrupt *interrupt = &ctx->interrupt;
    int total = (int)plan->steps.count;
    for (int s = 0; s < total; s++) {
        tuner->latest = NULL;
        TWI_TRY(tune_kernel(ctx->backend, plan->steps.items[s].kernel, error));
        if ((progress && tuner->latest && !progress(user, s + 1, total, &tuner->latest->report)) ||
            (interrupt->should_stop && interrupt->should_stop(interrupt->user)))
            return twi_fail(error, TNW_ERROR_INTERRUPTED, "tuning was interrupted");
    }
    return TNW_OK;
}

static tnw_status tune_tensors(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                               tnw_tune_progress progress, void *user, twi_error *error) {
    twi_tuner *tuner = tuner_of(ctx);
    twi_plan whole = twi_plan_for(ctx);
    twi_plan split = twi_plan_for(ctx);
    tuner->keeps_whole = true;
    tnw_status status = twi_plan_build(&whole, tensors, (size_t)count, error);
    tuner->keeps_whole = false;
    if (status == TNW_OK)
        status = tune_steps(ctx, &whole, progress, user, error);
    twi_plan_free(&whole);
    /* Planning as an evaluation would also tunes the second passes that the winners need. */
    if (status == TNW_OK)
        status = twi_plan_build(&split, tensors, (size_t)count, error);
    twi_plan_free(&split);
    return status;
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

tnw_status tnw_tune(tnw_tensor *const *tensors, int count, tnw_tune_progress progress, void *user) {
    tnw_context *ctx = NULL;
    twi_error error;
    if (check_tunable(tensors, count, &ctx, &error) != TNW_OK)
        return twi_report(ctx, &error);
    twi_tuner *tuner = count ? tuner_of(ctx) : NULL;
    if (!tuner)
        return TNW_OK;
    bool was_active = tuner->active;
    tuner->active = true;
    tuner->unsaved.code = TNW_OK;
    tnw_status status = tune_tensors(ctx, tensors, count, progress, user, &error);
    tuner->active = was_active;
    if (status != TNW_OK)
        return twi_report(ctx, &error);
    return tuner->unsaved.code ? twi_report(ctx, &tuner->unsaved) : TNW_OK;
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
        twi_tuned_format(tuner_of(ctx), true, &ctx->text);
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
    return import(ctx, text, &error) == TNW_OK ? TNW_OK : twi_report(ctx, &error);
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
