/* Errors of updates that the device skipped. An update that meets a bad index leaves its variables
 * as they were, and the step's results report the error. If nobody reads those, the next read of
 * anything computed from the variables reports it, once. */
#include "ops/ops.h"
#include "runtime/runtime.h"

static void remove_entries(tnw_context *ctx, const bool *chosen) {
    int kept = 0;
    for (int i = 0; i < ctx->unchecked_count; i++)
        if (chosen[i])
            twi_unref(ctx->unchecked[i].guard);
        else
            ctx->unchecked[kept++] = ctx->unchecked[i];
    ctx->unchecked_count = kept;
}

static void widen(twi_unchecked *entry, const twi_unchecked *more) {
    twi_join_updates(&entry->updates, more->updates);
    entry->since = more->since < entry->since ? more->since : entry->since;
    entry->until = more->until > entry->until ? more->until : entry->until;
    entry->left_to_results = false;
}

/* Combines the chosen guards into one, by adding them all to a dummy node, and evaluates it. */
static tnw_status join_guards(tnw_context *ctx, const bool *chosen, twi_unchecked *all,
                              twi_error *error) {
    tnw_tensor *t = twi_node(ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, NULL, 0);
    TWI_TRY(twi_check_tensors("read", &t, 1, &ctx, error));
    for (int i = 0; i < ctx->unchecked_count; i++) {
        if (!chosen[i])
            continue;
        if (!twi_add_guard(t, ctx->unchecked[i].guard))
            return twi_out_of_memory(error);
        widen(all, &ctx->unchecked[i]);
    }
    all->guard = t->guard;
    return t->guard ? twi_evaluate(ctx, &t->guard, 1, error) : TNW_OK;
}

/* Replaces the chosen entries by one, whose guard is evaluated. */
static tnw_status fold(tnw_context *ctx, const bool *chosen, tnw_tensor **guard, twi_error *error) {
    twi_unchecked all = {.since = UINT64_MAX};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_status status = join_guards(ctx, chosen, &all, error);
    if (status == TNW_OK) {
        remove_entries(ctx, chosen);
        if ((*guard = twi_ref(all.guard)))
            ctx->unchecked[ctx->unchecked_count++] = all;
    }
    tnw_scope_end(scope);
    return status;
}

/* Whether the error can still reach the caller through a result of the step. */
static bool is_left_to_results(const twi_unchecked *entry) {
    return entry->left_to_results && entry->guard->refs > 1;
}

tnw_status twi_begin_update(tnw_context *ctx, const tnw_tensor *guard, twi_error *error) {
    enum { NEWEST_SPARED = 8 };
    if (twi_guard_has_fired(guard))
        return twi_guard_error((uint32_t)guard->range.high, error);
    if (ctx->unchecked_count < TWI_MOST_UNCHECKED)
        return TNW_OK;
    bool chosen[TWI_MOST_UNCHECKED];
    for (int i = 0; i < TWI_MOST_UNCHECKED; i++)
        chosen[i] = i < TWI_MOST_UNCHECKED - NEWEST_SPARED;
    tnw_tensor *folded;
    return fold(ctx, chosen, &folded, error);
}

twi_updates twi_note_update(tnw_context *ctx, tnw_tensor *guard, uint64_t since,
                            bool left_to_results) {
    uint64_t number = ++ctx->update_count, until = since == UINT64_MAX ? 0 : ctx->graph.next_serial;
    twi_unchecked noted = {guard, {number, number}, since, until, left_to_results};
    for (int i = 0; i < ctx->unchecked_count; i++)
        if (ctx->unchecked[i].guard == guard) {
            widen(&ctx->unchecked[i], &noted);
            return noted.updates;
        }
    twi_ref(guard);
    ctx->unchecked[ctx->unchecked_count++] = noted;
    return noted.updates;
}

tnw_status twi_guard_of_updates(tnw_context *ctx, const tnw_tensor *t, tnw_tensor **guard,
                                twi_error *error) {
    bool chosen[TWI_MOST_UNCHECKED], any = false;
    for (int i = 0; i < ctx->unchecked_count; i++) {
        const twi_unchecked *entry = &ctx->unchecked[i];
        chosen[i] = entry->updates.first <= t->updates.last &&
                    entry->updates.last >= t->updates.first && !is_left_to_results(entry);
        any |= chosen[i];
    }
    *guard = NULL;
    return any ? fold(ctx, chosen, guard, error) : TNW_OK;
}

void twi_guard_was_read(tnw_context *ctx, tnw_tensor *guard, uint32_t value) {
    guard->range = (twi_range){value, value, true, true};
    bool chosen[TWI_MOST_UNCHECKED], listed = false;
    for (int i = 0; i < ctx->unchecked_count; i++)
        listed |= chosen[i] = ctx->unchecked[i].guard == guard;
    /* A step's loss may combine the same checks into another guard than its gradients do. So a
     * guard that fired and is not listed clears the entries of the step that made it. */
    for (int i = 0; i < ctx->unchecked_count && value && !listed; i++)
        chosen[i] =
            guard->serial >= ctx->unchecked[i].since && guard->serial < ctx->unchecked[i].until;
    remove_entries(ctx, chosen);
}

void twi_forget_updates(tnw_context *ctx) {
    while (ctx->unchecked_count)
        twi_unref(ctx->unchecked[--ctx->unchecked_count].guard);
}
