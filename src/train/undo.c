/* Undoing a step whose evaluation failed, and putting it back for a second try. */
#include "train/optimizer.h"

void twi_forget_step(tnw_optimizer *o) {
    if (o->ctx->undone_by == &o->lost_step)
        twi_drop_undone(o->ctx);
    o->lost_step = false;
}

/* Gives false if there was no memory to keep the value for a second try. */
static bool roll_back(tnw_context *ctx, tnw_variable *variable, tnw_tensor *old) {
    bool kept = TWI_PUSH(ctx->undone, ((twi_undone){variable, variable->value, old}));
    if (kept) {
        variable->refs++;
        twi_ref(variable->value);
        twi_ref(old);
    }
    twi_variable_set(variable, old);
    return kept;
}

/* Undoes the assignments of the forward pass. A running statistic, for one, would otherwise still
 * depend on the batch that did not fit. */
static bool roll_back_forward_pass(const tnw_optimizer *o) {
    bool kept = true;
    for (tnw_tensor *t = o->ctx->graph.newest; t && kept && t->serial >= o->forward_serial;) {
        tnw_tensor *old = t, *older = t->older;
        while (old->in_forward_pass && twi_remembers_since(old, o->forward_serial))
            old = old->inputs[1];
        /* `older` stays valid, as roll_back keeps `t` alive, and so all that `t` refers to. */
        if (old != t && t->rule.user)
            kept = roll_back(o->ctx, t->rule.user, old);
        t = older;
    }
    return kept;
}

void twi_undo_step(tnw_optimizer *o) {
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i) && !twi_remembers_since(o->variables[i]->value, o->step_serial))
            return;
    twi_drop_undone(o->ctx);
    o->ctx->undone_by = &o->lost_step;
    bool kept = roll_back_forward_pass(o);
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i))
            kept &= roll_back(o->ctx, o->variables[i], o->variables[i]->value->inputs[1]);
    if (!kept)
        twi_drop_undone(o->ctx);
}

tnw_status twi_redo_step(tnw_optimizer *o, twi_error *error) {
    tnw_context *ctx = o->ctx;
    bool lost = o->lost_step, unchanged = ctx->undone_by == &o->lost_step;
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
