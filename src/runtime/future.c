#include "base/system/clock.h"
#include "base/system/float_mode.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>

/* These read-only objects are returned when no future can be made. */
static tnw_future no_memory = {.complete = true, .error = {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_future no_context = {.complete = true,
                                .error = {TNW_ERROR_VALUE, "a context or tensor argument is NULL"}};

tnw_future *twi_future_new(tnw_context *ctx) {
    tnw_future *future = ctx->graph.destroy ? calloc(1, sizeof *future) : NULL;
    if (!future) {
        twi_report_no_memory(ctx);
        return &no_memory;
    }
    future->ctx = ctx;
    future->refs = 2;
    ctx->graph.refs++;
    ctx->pending_futures++;
    return future;
}

tnw_future *twi_future_failed(tnw_context *ctx, const twi_error *error) {
    if (!ctx)
        return error->code == TNW_ERROR_MEMORY ? &no_memory : &no_context;
    tnw_future *future = twi_future_new(ctx);
    if (!future->complete)
        twi_future_complete(future, error);
    return future;
}

tnw_future *twi_future_begin(tnw_context *ctx) {
    twi_error error;
    return twi_check_open(ctx, &error) == TNW_OK ? twi_future_new(ctx)
                                                 : twi_future_failed(ctx, &error);
}

void twi_future_complete(void *user, const twi_error *error) {
    tnw_future *future = user;
    if (error) {
        future->error = *error;
        twi_report(future->ctx, error);
    }
    future->complete = true;
    future->ctx->pending_futures--;
    if (future->callback)
        TWI_IN_CALLERS_MODE(future->callback(future, future->user));
    tnw_future_release(future);
}

tnw_status tnw_future_then(tnw_future *future, tnw_callback callback, void *user) {
    if (!future || !callback || future->callback)
        return TNW_ERROR_VALUE;
    if (future->ctx) {
        future->callback = callback;
        future->user = user;
    }
    if (future->complete)
        callback(future, user);
    return TNW_OK;
}

/* Polls until the future is complete, the deadline is past or `interrupt` says to stop. With a
 * negative deadline it blocks. */
static bool poll_until(tnw_future *future, double deadline, twi_interrupt *interrupt) {
    const double spin_seconds = 500e-6;
    twi_backend *backend = future->ctx->backend;
    double start = twi_now();
    for (;;) {
        backend->ops->poll(backend, deadline < 0);
        double now = twi_now();
        if (future->complete || (deadline >= 0 && now >= deadline) || twi_should_stop(interrupt))
            return future->complete;
        /* Sleep for a fraction of the time waited so far, which keeps both the added latency and
         * the CPU use low. */
        if (deadline >= 0 && now - start > spin_seconds)
            twi_sleep(now - start > 0.05 ? 1e-3 : (now - start) / 50);
    }
}

static bool poll_for(tnw_future *future, double seconds) {
    return poll_until(future, twi_now() + (seconds > 0 ? seconds : 0), NULL);
}

bool tnw_future_poll(tnw_future *future, double seconds) {
    if (!future || future->complete)
        return true;
    future->refs++; /* its callback may release it */
    bool complete;
    TWI_IN_DEFAULT_MODE(complete = poll_for(future, seconds));
    tnw_future_release(future);
    return complete;
}

tnw_status tnw_future_wait(tnw_future *future) {
    if (!future || future->complete)
        return tnw_future_status(future);
    future->refs++;
    TWI_IN_DEFAULT_MODE(poll_until(future, -1, NULL));
    tnw_status status = future->error.code;
    tnw_future_release(future);
    return status;
}

tnw_status twi_future_join(tnw_future *future) {
    if (!future->complete)
        TWI_IN_DEFAULT_MODE(poll_until(future, -1, NULL));
    tnw_status status = future->error.code;
    tnw_future_release(future);
    return status;
}

tnw_status twi_future_join_cancellable(tnw_future *future) {
    if (future->complete)
        return twi_future_join(future);
    twi_backend *backend = future->ctx->backend;
    twi_interrupt interrupt = future->ctx->interrupt, *outer = backend->interrupt;
    backend->interrupt = &interrupt;
    TWI_IN_DEFAULT_MODE(poll_until(future, -1, NULL));
    backend->interrupt = outer;
    return twi_future_join(future);
}

tnw_status twi_future_join_or_leave(tnw_future *future, bool *left) {
    *left = false;
    if (!TWI_NATIVE || future->complete || !future->ctx->interrupt.should_stop)
        return twi_future_join(future);
    tnw_context *ctx = future->ctx;
    twi_interrupt interrupt = ctx->interrupt;
    TWI_IN_DEFAULT_MODE(poll_until(future, INFINITY, &interrupt));
    if (!interrupt.stopped)
        return twi_future_join(future);
    *left = true;
    tnw_future_release(future);
    return twi_report(ctx, &twi_interrupted);
}

tnw_status tnw_future_status(const tnw_future *future) {
    return future ? future->error.code : TNW_ERROR_VALUE;
}

const char *tnw_future_error(const tnw_future *future) {
    if (!future)
        return "the future is NULL";
    return future->error.code ? future->error.message : NULL;
}

void tnw_future_release(tnw_future *future) {
    if (!future || !future->ctx || --future->refs)
        return;
    tnw_context *ctx = future->ctx;
    twi_sized_free(future->sized);
    free(future->memory);
    free(future);
    twi_graph_release(&ctx->graph);
}
