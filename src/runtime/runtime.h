/* The context, and what the files of the runtime share. */
#ifndef TWI_RUNTIME_RUNTIME_H
#define TWI_RUNTIME_RUNTIME_H

#include "plan/plan.h"

#include <tenweft/tenweft.h>

/* Updates of variables that the device skipped if `guard` fired, which no read has yet checked. */
typedef struct twi_unchecked {
    tnw_tensor *guard; /* a reference */
    twi_updates updates;
    uint64_t since, until; /* the range of node serials of those steps; empty for an assignment */
    bool left_to_results;  /* only results of the step, such as its loss, hold the guard too */
} twi_unchecked;

/* An assignment that was taken back. All three are references. */
typedef struct twi_undone {
    tnw_variable *variable;
    tnw_tensor *value, *old;
} twi_undone;

enum { TWI_MOST_UNCHECKED = 64 };

/* The checks of a GPU, in their order; see checks/checks.h. */
typedef enum twi_checked {
    TWI_CHECKED_NOTHING,
    TWI_CHECKED_CONVERSIONS,
    TWI_CHECKED_UNITS
} twi_checked;

typedef struct twi_checks {
    twi_checked made; /* the last that has a verdict */
    int under_way;
    twi_done opened; /* waits for them, in a browser */
    twi_error note;  /* holds the text of `matrix_note`, if a check set that */
} twi_checks;

struct tnw_context {
    twi_graph graph; /* first, so that the lower layers can cast a context to its graph */
    twi_backend *backend;
    twi_error not_open; /* what graph.failure points to while there is no open back end */
    bool opened;
    size_t pending_futures;
    twi_interrupt interrupt;
    const char *preset; /* static, or NULL */
    bool int8_activations, half_precision;
    twi_checks checks;
    bool requires_watch;
    int64_t collect_at;        /* the bytes in use at which collect.c next runs */
    uint64_t collected_serial; /* the graph's next serial when it last ran */
    twi_unchecked unchecked[TWI_MOST_UNCHECKED];
    int unchecked_count;
    uint64_t update_count;
    TWI_VECTOR(twi_undone) undone;
    bool *undone_by; /* the `lost_step` of their optimiser, or NULL */
    tnw_program *recording;
    size_t program_count;
    twi_storage unbound; /* what a recording's stand-ins have for storage */
    struct twi_profile *profile;
    twi_text text; /* the latest string that a public call returned */
};

struct tnw_future {
    tnw_context *ctx; /* NULL in the static futures */
    size_t refs;
    bool complete;
    twi_error error;
    tnw_callback callback;
    void *user;
    struct twi_sized *sized; /* what its results are built from, or NULL */
    void *memory;            /* freed with it */
};

/* sized/sized.c. NULL is allowed. */
void twi_sized_free(struct twi_sized *sized);

/* An open context on a back end, which it takes over; or with `error`, one that failed to open. */
tnw_context *twi_context_on(twi_backend *backend, const twi_error *error);

static inline twi_plan twi_plan_for(const tnw_context *ctx) {
    return (twi_plan){.backend = ctx->backend,
                      .interrupt = ctx->interrupt,
                      .unfused = ctx->graph.unfused,
                      .int8_activations = ctx->int8_activations,
                      .half_precision = ctx->half_precision};
}

/* checks/checks.c: twi_plan_build, after the checks of the device that the plan needs. */
tnw_status twi_build_checked(tnw_context *ctx, twi_plan *plan, tnw_tensor *const *roots,
                             size_t count, twi_error *error);

/* A pending future, with one reference for the caller and one for twi_future_complete. If it is
 * complete instead, it holds the reason why the context can do no work. */
tnw_future *twi_future_begin(tnw_context *ctx);
tnw_future *twi_future_new(tnw_context *ctx);
void twi_future_complete(void *user /* the future */, const twi_error *error);
tnw_future *twi_future_failed(tnw_context *ctx, const twi_error *error);

/* Waits for a future, and releases it. */
tnw_status twi_future_join(tnw_future *future);

/* Waits and releases, for a future that runs plans or tuning. An interrupt makes that work fail. */
tnw_status twi_future_join_cancellable(tnw_future *future);

/* The same, but an interrupt ends the wait. Then the future is pending, and its work goes on. */
tnw_status twi_future_join_or_leave(tnw_future *future, bool *left);

/* Runs what the tensors and their guards need, but may leave it waiting in a batch. */
tnw_status twi_evaluate(tnw_context *ctx, tnw_tensor *const *tensors, int count, twi_error *error);

/* The same, but a failure undoes no assignment. */
tnw_status twi_try_evaluating(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                              twi_error *error);

static inline bool twi_remembers_since(const tnw_tensor *t, uint64_t serial) {
    return twi_remembers(t) && !t->storage && t->serial >= serial;
}

/* variable/undo.c: call it after these tensors ran out of memory together. It undoes each
 * assignment among them that does not fit alone either, and adds that to the message. */
void twi_undo_assignments(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                          twi_error *error);

/* collect.c: the graph's `collect`. It fails only if it is interrupted. */
tnw_status twi_collect(twi_graph *graph, twi_error *error);

/* variable/undo.c: frees the values of an optimiser's step that was undone. False if there was
 * none. */
bool twi_drop_undone(void *context);

/* ---- unchecked.c ---- */

/* Comes before an update that `guard` can skip. Fails if the guard is known to have fired. */
tnw_status twi_begin_update(tnw_context *ctx, const tnw_tensor *guard, twi_error *error);

/* Records an update that `guard` can skip, and returns its number for the new values to carry.
 * `since` is the serial at which an optimiser's step began, or UINT64_MAX for a plain assignment.
 */
twi_updates twi_note_update(tnw_context *ctx, tnw_tensor *guard, uint64_t since,
                            bool left_to_results);

/* Sets `*guard`, which is borrowed and evaluated, to one for the updates that a read of `t` has to
 * check; or to NULL. */
tnw_status twi_guard_of_updates(tnw_context *ctx, const tnw_tensor *t, tnw_tensor **guard,
                                twi_error *error);

/* Records that a read has found the guard to have this value. */
void twi_guard_was_read(tnw_context *ctx, tnw_tensor *guard, uint32_t value);

void twi_forget_updates(tnw_context *ctx);

/* An upload converts and writes this many elements at a time. */
enum { TWI_UPLOAD_PIECE_ELEMENTS = 1 << 20 };

/* Where to put the next whole piece so that writing it copies nothing; NULL if there is no such
 * place. */
void *twi_upload_place(const tnw_upload *upload);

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
