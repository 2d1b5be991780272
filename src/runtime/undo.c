/* Undoing a step or an assignment whose evaluation failed. Until it is evaluated, each new value of
 * a variable remembers the one before. */
#include "runtime/optimizer.h"

#include <stdlib.h>
#include <string.h>

static bool remembers_since(const tnw_tensor *t, uint64_t serial) {
    return twi_remembers(t) && !t->storage && t->serial >= serial;
}

static bool is_pending_assignment(const tnw_tensor *t) {
    return t->by_assign && remembers_since(t, 0) && t->rule.user;
}

/* A lack of room for the plan itself says nothing about the value. */
static bool cannot_fit(tnw_context *ctx, tnw_tensor *t) {
    twi_error error;
    return twi_try_evaluating(ctx, &t, 1, &error) == TNW_ERROR_MEMORY &&
           strcmp(error.message, twi_no_memory.message);
}

/* Else the variable could never be read or saved again. */
static bool back_to_what_fits(tnw_context *ctx, tnw_variable *variable) {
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
            undone |= back_to_what_fits(ctx, tensors[i]->rule.user);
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
    ctx->undone_by->lost_step = true;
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

void twi_forget_step(tnw_optimizer *o) {
    if (o->ctx->undone_by == o)
        twi_drop_undone(o->ctx);
    o->lost_step = false;
}

/* Gives false if there was no memory to keep the value for a second try. */
static bool take_back(tnw_context *ctx, tnw_variable *variable, tnw_tensor *old) {
    bool kept = TWI_PUSH(ctx->undone, ((twi_undone){variable, variable->value, old}));
    if (kept) {
        variable->refs++;
        twi_ref(variable->value);
        twi_ref(old);
    }
    twi_variable_set(variable, old);
    return kept;
}

/* Such as of running statistics, which would otherwise keep the batch that did not fit. */
static bool take_back_forward_pass(const tnw_optimizer *o) {
    bool kept = true;
    for (tnw_tensor *t = o->ctx->graph.newest; t && kept && t->serial >= o->forward_serial;) {
        tnw_tensor *old = t, *older = t->older;
        while (old->in_forward_pass && remembers_since(old, o->forward_serial))
            old = old->inputs[1];
        /* A value that is kept holds all that is older than it and would else be freed. */
        if (old != t && t->rule.user)
            kept = take_back(o->ctx, t->rule.user, old);
        t = older;
    }
    return kept;
}

void twi_undo_step(tnw_optimizer *o) {
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i) && !remembers_since(o->variables[i]->value, o->step_serial))
            return;
    twi_drop_undone(o->ctx);
    o->ctx->undone_by = o;
    bool kept = take_back_forward_pass(o);
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i))
            kept &= take_back(o->ctx, o->variables[i], o->variables[i]->value->inputs[1]);
    if (!kept)
        twi_drop_undone(o->ctx);
}

tnw_status twi_redo_step(tnw_optimizer *o, twi_error *error) {
    tnw_context *ctx = o->ctx;
    bool lost = o->lost_step, unchanged = ctx->undone_by == o;
    for (size_t i = 0; unchanged && i < ctx->undone.count; i++)
        unchanged = ctx->undone.items[i].variable->value == ctx->undone.items[i].old;
    for (size_t i = 0; unchanged && i < ctx->undone.count; i++)
        twi_variable_set(ctx->undone.items[i].variable, ctx->undone.items[i].value);
    twi_forget_step(o);
    if (!lost)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_MEMORY,
                    "optimizer: the step that failed has given up its memory; take it again");
}
