/* When a device is checked, and what follows from it. */
#include "runtime/checks/checks.h"

#include "base/system/float_mode.h"
#include "gpu/tuner/tuning.h"

#include <stdlib.h>

/* The next check of a context, under way. */
typedef struct check {
    tnw_context *ctx, *twin;
    twi_checked kind;
    twi_done done;
    twi_error error;
    int pending;           /* reads in flight, and 1 while they are being started */
    bool met_plain_kernel; /* for a product */
    int count;
    twi_probe probes[TWI_MOST_PROBES];
} check;

static void turn_off_units(tnw_context *ctx, const char *why, const char *detail) {
    twi_fail(&ctx->checks.note, TNW_ERROR_DEVICE, "%s%s", why, detail);
    twi_turn_off_matrix_units(&ctx->backend->info, ctx->checks.note.message);
    twi_gpu_of(ctx->backend)->tuner->changes++;
}

static bool all_hold(const check *c) {
    for (int i = 0; i < c->count; i++)
        if (!twi_probe_holds(&c->probes[i]))
            return false;
    return true;
}

static void give_verdict(const check *c) {
    tnw_context *ctx = c->ctx;
    if (c->kind == TWI_CHECKED_CONVERSIONS)
        ctx->backend->info.converts_halves = !c->error.code && all_hold(c);
    else if (c->error.code)
        turn_off_units(ctx, "a trial product failed: ", c->error.message);
    else if (c->met_plain_kernel)
        turn_off_units(ctx, "no kernel for them fits the device's limits", "");
    else if (!all_hold(c))
        turn_off_units(ctx, "a trial product came out wrong", "");
    ctx->checks.made = c->kind;
}

static void on_read(void *user, const twi_error *error) {
    check *c = user;
    if (error && !c->error.code)
        c->error = *error;
    if (--c->pending)
        return;
    /* Only a refusal by a working device says something about it. */
    const twi_error *failure = &c->ctx->backend->failure;
    twi_error cause = failure->code ? *failure : c->error;
    bool decides = !failure->code && (!cause.code || cause.code == TNW_ERROR_DEVICE);
    if (decides && c->ctx->checks.made < c->kind)
        TWI_IN_DEFAULT_MODE(give_verdict(c));
    twi_done done = c->done;
    c->ctx->checks.under_way--;
    tnw_close(c->twin);
    free(c);
    done.call(done.user, decides ? NULL : &cause);
}

static void note_variant(void *user, const twi_kernel *kernel, twi_variant *variant) {
    ((check *)user)->met_plain_kernel |= kernel->family == TWI_FAMILY_MATMUL && !variant->subgroups;
}

static tnw_status open_twin(check *c, twi_error *error) {
    twi_gpu *gpu;
    TWI_TRY(twi_gpu_open_twin(twi_gpu_of(c->ctx->backend), &gpu, error));
    gpu->base.info.converts_halves |= c->kind == TWI_CHECKED_CONVERSIONS;
    gpu->choose = note_variant;
    gpu->choose_user = c;
    c->twin = twi_context_on(&gpu->base, NULL);
    TWI_TRY(twi_check_open(c->twin, error));
    c->twin->checks.made = TWI_CHECKED_UNITS;
    c->twin->interrupt = c->ctx->interrupt;
    c->twin->graph.unfused = false;
    tnw_scope_begin(c->twin); /* The close ends it. */
    return TNW_OK;
}

static tnw_status run_probes(check *c, twi_error *error) {
    tnw_tensor *results[TWI_MOST_PROBES];
    TWI_TRY(open_twin(c, error));
    c->count = (c->kind == TWI_CHECKED_UNITS ? twi_probe_units : twi_probe_conversions)(c->twin,
                                                                                        c->probes);
    for (int i = 0; i < c->count; i++)
        results[i] = c->probes[i].result;
    TWI_TRY(twi_check_tensors("check", results, c->count, &(tnw_context *){NULL}, error));
    TWI_TRY(twi_evaluate(c->twin, results, c->count, error));
    twi_backend *backend = c->twin->backend;
    for (int i = 0; i < c->count; i++) {
        c->pending++;
        backend->ops->read(backend, results[i]->storage, &c->probes[i].data, tnw_nbytes(results[i]),
                           (twi_done){on_read, c});
    }
    return TNW_OK;
}

/* `done` gets an error if there is no verdict. */
static void start_next_check(tnw_context *ctx, twi_done done) {
    check *c = calloc(1, sizeof *c);
    if (!c) {
        done.call(done.user, &twi_no_memory);
        return;
    }
    c->ctx = ctx;
    c->kind = ctx->checks.made ? TWI_CHECKED_UNITS : TWI_CHECKED_CONVERSIONS;
    c->done = done;
    c->pending = 1;
    ctx->checks.under_way++;
    twi_error error;
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = run_probes(c, &error));
    on_read(c, status == TNW_OK ? NULL : &error);
}

/* ---- When ---- */

/* The preset for devices that promise the least keeps to the portable conversions. */
static twi_checked last_check(const tnw_context *ctx) {
    const tnw_device_info *device = &ctx->backend->info;
    if (device->kind == TNW_DEVICE_CPU || (ctx->preset && !strcmp(ctx->preset, "portable")))
        return TWI_CHECKED_NOTHING;
    return device->has_matrix_units ? TWI_CHECKED_UNITS : TWI_CHECKED_CONVERSIONS;
}

static void on_checked_for_opening(void *user, const twi_error *error) {
    tnw_context *ctx = user;
    if (error || ctx->checks.made >= last_check(ctx))
        ctx->checks.opened.call(ctx->checks.opened.user, error);
    else
        start_next_check(ctx, (twi_done){on_checked_for_opening, ctx});
}

/* Units change results, which must not depend on how soon a check in the background ends. */
void twi_check_on_opening(tnw_context *ctx, twi_done done) {
    ctx->checks.opened = done;
    if (!TWI_NATIVE && ctx->backend->info.has_matrix_units)
        on_checked_for_opening(ctx, NULL);
    else
        done.call(done.user, NULL);
}

static twi_checked needs_of(const twi_plan *plan) {
    twi_checked needs = TWI_CHECKED_NOTHING;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const twi_kernel *kernel = plan->steps.items[s].kernel;
        bool has_halves = !kernel->call && twi_touches_f16(kernel);
        if (has_halves)
            needs = TWI_CHECKED_CONVERSIONS;
        if ((has_halves || (plan->half_precision && !kernel->call)) &&
            twi_tuner_variant(twi_gpu_of(plan->backend), kernel).subgroups)
            return TWI_CHECKED_UNITS;
    }
    return needs;
}

typedef struct waiter {
    bool done;
    twi_error error;
} waiter;

static void wake(void *user, const twi_error *error) {
    *(waiter *)user = (waiter){true, error ? *error : (twi_error){0}};
}

static tnw_status check_up_to(tnw_context *ctx, twi_checked last, twi_error *error) {
    while (ctx->checks.made < last) {
        waiter w = {0};
        start_next_check(ctx, (twi_done){wake, &w});
        while (!w.done)
            ctx->backend->ops->poll(ctx->backend, true);
        *error = w.error;
        TWI_TRY(error->code);
    }
    return TNW_OK;
}

/* Without a verdict, a later plan tries again. */
static void carry_on(void *user, const twi_error *error) { (void)user, (void)error; }

tnw_status twi_build_checked(tnw_context *ctx, twi_plan *plan, tnw_tensor *const *roots,
                             size_t count, twi_error *error) {
    if (ctx->checks.made >= last_check(ctx))
        return twi_plan_build(plan, roots, count, error);
    /* Tuning on first use runs kernels while the plan is built. */
    const twi_tuner *tuner = twi_gpu_of(ctx->backend)->tuner;
    if (TWI_NATIVE && tuner && tuner->active)
        TWI_TRY(check_up_to(ctx, last_check(ctx), error));
    twi_plan empty = *plan;
    TWI_TRY(twi_plan_build(plan, roots, count, error));
    twi_checked needs = needs_of(plan);
    if (ctx->checks.made >= needs)
        return TNW_OK;
    if (!TWI_NATIVE) { /* Until this ends, the portable conversions give the same values. */
        if (!ctx->checks.under_way)
            start_next_check(ctx, (twi_done){carry_on});
        return TNW_OK;
    }
    /* The verdict may change the plan, and so may the callbacks that run during the wait. */
    twi_plan_free(plan);
    *plan = empty;
    TWI_TRY(check_up_to(ctx, needs, error));
    return twi_plan_build(plan, roots, count, error);
}
