/* The context, and what the files of the runtime share. */
#ifndef TWI_RUNTIME_RUNTIME_H
#define TWI_RUNTIME_RUNTIME_H

#include "plan/plan.h"

#include <tenweft/tenweft.h>

struct tnw_context {
    twi_graph graph; /* first, so that the lower layers can take one for the other */
    twi_backend *backend;
    twi_error not_open; /* what graph.failure points to while there is no open back end */
    bool opened;
    size_t pending_futures;
    twi_interrupt interrupt;
    const char *preset; /* static, or NULL */
    bool int8_activations;
    tnw_program *recording;
    twi_storage unbound; /* what a recording's stand-ins have for storage */
    struct twi_profile *profile;
    twi_text text; /* the latest that a call returned */
};

struct tnw_future {
    tnw_context *ctx; /* NULL in the static futures */
    size_t refs;
    bool complete;
    twi_error error;
    tnw_callback callback;
    void *user;
};

/* An open context on a back end, which it takes over; or with `error`, one that failed to open. */
tnw_context *twi_context_on(twi_backend *backend, const twi_error *error);

static inline twi_plan twi_plan_for(const tnw_context *ctx) {
    return (twi_plan){.backend = ctx->backend,
                      .interrupt = ctx->interrupt,
                      .unfused = ctx->graph.unfused,
                      .int8_activations = ctx->int8_activations};
}

/* A pending future, with one reference for the caller and one for twi_future_complete. If it is
 * complete instead, it holds the reason why the context can do no work. */
tnw_future *twi_future_begin(tnw_context *ctx);
tnw_future *twi_future_new(tnw_context *ctx);
void twi_future_complete(void *user /* the future */, const twi_error *error);
tnw_future *twi_future_failed(tnw_context *ctx, const twi_error *error);

/* Waits for a future, and releases it. */
tnw_status twi_future_join(tnw_future *future);

/* Runs what the tensors and their guards need, but may leave it waiting in a batch. */
tnw_status twi_evaluate(tnw_context *ctx, tnw_tensor *const *tensors, int count, twi_error *error);

/* Checks that there is such a dtype, and that the rows of `shape` are whole blocks of it. */
tnw_status twi_check_rows(tnw_dtype dtype, const twi_shape *shape, twi_error *error);

static inline tnw_status twi_check_open(const tnw_context *ctx, twi_error *error) {
    if (!ctx)
        return twi_fail(error, TNW_ERROR_VALUE, "the context is NULL");
    if (ctx->graph.failure->code)
        *error = *ctx->graph.failure;
    return ctx->graph.failure->code;
}

#endif
