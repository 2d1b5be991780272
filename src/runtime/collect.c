/* Bounds the memory of a loop that never reads. A lazy tensor keeps alive, or pins, all that it is
 * computed from. If that is much more than the tensor itself, evaluate it early to free it. */
#include "plan/pool.h"
#include "runtime/runtime.h"

#include <limits.h>
#include <stdlib.h>

enum {
    NODE_BYTES = 512,       /* on the host, with its inputs and the allocator's share */
    USUAL_SLACK = 16 << 20, /* growth in bytes between two collections */
    LEAST_SLACK = 256 << 10,
    USUAL_GAIN = 4 << 10 /* the least bytes that an early evaluation must free */
};

static int64_t bytes_in_use(const tnw_context *ctx) {
    return (int64_t)ctx->backend->stats.bytes_live + (int64_t)ctx->graph.refs * NODE_BYTES;
}

static int64_t slack(const tnw_context *ctx, int64_t in_use) {
    int64_t usual = twi_max(USUAL_SLACK, in_use / 8), budget = ctx->backend->pool->budget;
    return budget ? twi_max(twi_min(usual, (budget - in_use) / 8), LEAST_SLACK) : usual;
}

static bool is_held(const tnw_tensor *t) { return t->handles || t->variables; }

/* The bytes of `t` that count against each node that uses it: an equal share, or none if the caller
 * holds `t` too. Nodes made since the last collection do not count, as they are most often part of
 * an expression that is about to be read, and evaluating them would break its fusion. */
static int64_t share_of(const tnw_context *ctx, const tnw_tensor *t) {
    if (!t || is_held(t) || t->scoped)
        return 0;
    int64_t bytes = t->listed ? t->pinned_bytes : 0;
    if (t->serial < ctx->collected_serial)
        bytes += NODE_BYTES + (t->storage ? t->storage->capacity / (int64_t)t->storage->refs : 0);
    return bytes / (int64_t)t->refs;
}

/* Whether the caller could still ask for a gradient with respect to `t`. A variable's replaced
 * value does not count, though an outer scope often still holds it. */
static bool may_be_input(const tnw_tensor *t) {
    return twi_carries_gradient(t) &&
           (t->variables || (!t->superseded && (t->handles || t->scoped)));
}

static void weigh(const tnw_context *ctx, tnw_tensor *t) {
    t->pinned_bytes = share_of(ctx, t->guard);
    t->pins_input = false;
    for (int i = 0; i < t->input_count + t->hidden_count; i++) {
        const tnw_tensor *input = t->inputs[i];
        t->pinned_bytes += share_of(ctx, input);
        t->pins_input |= may_be_input(input) || (input->listed && input->pins_input);
    }
    t->pins_input &= twi_carries_gradient(t) && !twi_stops_gradient(t);
}

static bool is_worth_evaluating(const tnw_context *ctx, const tnw_tensor *t, int64_t gain) {
    return is_held(t) && !t->storage && !t->symbolic && (ctx->requires_watch || !t->pins_input) &&
           t->pinned_bytes >= gain + 2 * twi_device_bytes(t->dtype, t->numel);
}

static tnw_status evaluate_pinning(tnw_context *ctx, int64_t step, twi_error *error) {
    TWI_VECTOR(tnw_tensor *) chosen = {0};
    int64_t bytes = 0, gain = step < USUAL_SLACK ? NODE_BYTES : USUAL_GAIN;
    tnw_tensor *t = ctx->graph.newest;
    while (t && t->older)
        t = t->older;
    for (; t; t = t->newer) {
        weigh(ctx, t);
        if (is_worth_evaluating(ctx, t, gain) && chosen.count < INT_MAX && TWI_PUSH(chosen, t))
            bytes += t->pinned_bytes;
    }
    tnw_status status = bytes >= step / 2
                            ? twi_try_evaluating(ctx, chosen.items, (int)chosen.count, error)
                            : TNW_OK;
    free((void *)chosen.items);
    return status;
}

tnw_status twi_collect(twi_graph *graph, twi_error *error) {
    tnw_context *ctx = (tnw_context *)graph;
    if (graph->failure->code || graph->busy || graph->watching || ctx->recording ||
        ctx->backend->interrupt) /* long work has only paused */
        return TNW_OK;
    int64_t in_use = bytes_in_use(ctx), step = slack(ctx, in_use);
    if (in_use < ctx->collect_at) {
        ctx->collect_at = twi_min(ctx->collect_at, in_use + step);
        return TNW_OK;
    }
    /* Any other failure leaves the tensors lazy, and is met again if they are read. */
    if (evaluate_pinning(ctx, step, error) == TNW_ERROR_INTERRUPTED)
        return TNW_ERROR_INTERRUPTED;
    ctx->collected_serial = graph->next_serial;
    ctx->collect_at = bytes_in_use(ctx) + step;
    return TNW_OK;
}
