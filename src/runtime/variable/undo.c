/* Undoes an assignment whose evaluation ran out of memory. Until it is evaluated, each new value of
 * a variable keeps the old one as its second input. */
#include "runtime/program/program.h"

#include <stdlib.h>

static bool is_pending_assignment(const tnw_tensor *t) {
    return t->by_assign && twi_remembers_since(t, 0) && t->rule.user;
}

/* Whether the tensor is too large to evaluate. Running out of memory for its plan does not show
 * that. */
static bool cannot_fit(tnw_context *ctx, tnw_tensor *t) {
    twi_error error = {0};
    return twi_try_evaluating(ctx, &t, 1, &error) == TNW_ERROR_MEMORY && !error.in_bookkeeping;
}

/* Goes back to the variable's latest value that fits in memory, so that it can still be read and
 * saved. */
static bool roll_back(tnw_context *ctx, tnw_variable *variable) {
    bool undone = false;
    while (is_pending_assignment(variable->value) && cannot_fit(ctx, variable->value)) {
        twi_variable_set(variable, variable->value->inputs[1]);
        undone = true;
    }
    return undone;
}

void twi_undo_assignments(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                          twi_error *error) {
    bool undone = false;
    for (int i = 0; i < count; i++)
        twi_ref(tensors[i]); /* The variable may be all that holds one. */
    for (int i = 0; i < count; i++)
        if (is_pending_assignment(tensors[i]))
            undone |= roll_back(ctx, tensors[i]->rule.user);
    for (int i = 0; i < count; i++)
        twi_unref(tensors[i]);
    twi_error cause = *error;
    if (undone)
        twi_fail(error, cause.code, "%s; the assignment is undone, so make it again",
                 cause.message);
}

bool twi_drop_undone(void *context) {
    tnw_context *ctx = context;
    if (!ctx->undone_by)
        return false;
    *ctx->undone_by = true;
    ctx->undone_by = NULL;
    while (ctx->undone.count) {
        twi_undone *entry = &ctx->undone.items[--ctx->undone.count];
        twi_unref(entry->value);
        twi_unref(entry->old);
        tnw_variable_release(entry->variable);
    }
    free(ctx->undone.items);
    ctx->undone.items = NULL;
    ctx->undone.capacity = 0;
    return true;
}
