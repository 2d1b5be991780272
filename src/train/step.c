/* A step of SGD or AdamW. It is ordinary graph, so it fuses with the backward pass and replays. */
#include "base/system/float_mode.h"
#include "ops/ops.h"
#include "train/optimizer.h"

#include <math.h>
#include <stdlib.h>

typedef struct step {
    const tnw_optimizer *o;
    tnw_tensor **values;                    /* of the variables; each is replaced by its next */
    tnw_tensor **state;                     /* where the state's begin among them */
    tnw_tensor *guard;                      /* of the gradients, or NULL */
    tnw_tensor *decay, *step_size, *unbias; /* AdamW's */
} step;

/* Replaces `*value` by `next`, guarded and undoable. Later ops must use the result, so that it is
 * computed after every read of the old value and can reuse its memory. A recording is gated as a
 * whole, and its runs are not undone. */
static tnw_tensor *advance(const step *s, tnw_tensor **value, tnw_tensor *next) {
    tnw_tensor *old = *value;
    if (twi_failed(old) || s->o->ctx->recording)
        return *value = twi_failed(old) ? old : next;
    return *value = twi_remembering(s->guard ? twi_unless(s->guard, next, old) : next, old);
}

static tnw_tensor *apply_sgd(const step *s, int i, tnw_tensor *weight, tnw_tensor *change) {
    const tnw_sgd_options *options = &s->o->sgd;
    if (options->weight_decay != 0)
        change = tnw_add(change, twi_times(weight, options->weight_decay));
    if (s->o->moments) {
        tnw_tensor **old = &s->state[TWI_FIRST_MOMENT + i];
        tnw_tensor *buffer = advance(s, old, tnw_add(twi_times(*old, options->momentum), change));
        change = options->nesterov ? tnw_add(change, twi_times(buffer, options->momentum)) : buffer;
    }
    return tnw_sub(weight, tnw_mul(s->state[TWI_RATE], change));
}

/* 1 - beta^count, without the cancellation that f32 would suffer for a beta near 1. */
static tnw_tensor *bias_correction(tnw_tensor *count, double beta) {
    return beta == 0 ? twi_number(count, 1) : tnw_neg(tnw_expm1(twi_times(count, log1p(beta - 1))));
}

static tnw_tensor *move_average(const step *s, tnw_tensor **average, tnw_tensor *x, double beta) {
    tnw_tensor *kept = twi_times(*average, beta);
    return advance(s, average, tnw_add(kept, twi_times(x, 1 - beta)));
}

static void prepare_adamw(step *s) {
    const tnw_adamw_options *options = &s->o->adamw;
    tnw_tensor *rate = s->state[TWI_RATE], *count = s->state[TWI_STEP];
    s->decay = tnw_sub(twi_number(rate, 1), twi_times(rate, options->weight_decay));
    s->step_size = tnw_div(rate, bias_correction(count, options->beta1));
    s->unbias = tnw_rsqrt(bias_correction(count, options->beta2));
}

static tnw_tensor *apply_adamw(const step *s, int i, tnw_tensor *weight, tnw_tensor *grad) {
    const tnw_adamw_options *options = &s->o->adamw;
    tnw_tensor **moments = &s->state[TWI_FIRST_MOMENT + 2 * i];
    tnw_tensor *mean = move_average(s, &moments[0], grad, options->beta1);
    tnw_tensor *square = move_average(s, &moments[1], tnw_square(grad), options->beta2);
    tnw_tensor *spread =
        tnw_add(tnw_mul(tnw_sqrt(square), s->unbias), twi_number(grad, options->eps));
    tnw_tensor *change = tnw_mul(s->step_size, tnw_div(mean, spread));
    return tnw_sub(tnw_mul(weight, s->decay), change);
}

/* The f32 weight to update. Where the master weight no longer rounds to the parameter, the user has
 * assigned the parameter, so its value is taken. */
static tnw_tensor *full_weight(tnw_tensor *parameter, tnw_tensor *master, tnw_dtype dtype) {
    tnw_tensor *in_step = tnw_equal(tnw_cast(master, dtype), parameter);
    return tnw_where(in_step, master, tnw_cast(parameter, TNW_F32));
}

static void apply_rule(step *s, tnw_tensor *const *grads) {
    const tnw_optimizer *o = s->o;
    tnw_tensor **count = &s->state[TWI_STEP];
    tnw_tensor **master = &s->state[TWI_FIRST_MOMENT + o->count * o->moments];
    advance(s, count, tnw_add(*count, twi_integer(*count, 1)));
    if (o->is_adamw)
        prepare_adamw(s);
    for (int i = 0; i < o->count; i++) {
        tnw_dtype dtype = o->variables[i]->value->dtype;
        bool is_half = twi_is_half(dtype);
        tnw_tensor *weight = is_half ? full_weight(s->values[i], *master, dtype) : s->values[i];
        weight = (o->is_adamw ? apply_adamw : apply_sgd)(s, i, weight, tnw_cast(grads[i], TNW_F32));
        advance(s, &s->values[i], is_half ? tnw_cast(advance(s, master++, weight), dtype) : weight);
    }
}

static tnw_status check_grads(const tnw_optimizer *o, tnw_tensor *const *grads, int count,
                              twi_error *error) {
    tnw_context *ctx;
    if (count != o->count)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %d gradients for %d parameters", count,
                        o->count);
    TWI_TRY(twi_check_tensors("optimizer", grads, count, &ctx, error));
    if (ctx != o->ctx)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: the gradients belong to a different context");
    for (int i = 0; i < count; i++) {
        const twi_shape *shape = &o->variables[i]->value->shape;
        if (!twi_shape_equal(&grads[i]->shape, shape))
            return twi_fail(error, TNW_ERROR_VALUE, "optimizer: gradient %d has shape %s, not %s",
                            i, TWI_SHOW(&grads[i]->shape), TWI_SHOW(shape));
    }
    return TNW_OK;
}

/* Results in the open scope, in an array for the caller to free; NULL when out of memory. */
static tnw_tensor **values_of(const tnw_optimizer *o) {
    size_t count = (size_t)twi_variable_count(o);
    tnw_tensor **values = (tnw_tensor **)calloc(count, sizeof(tnw_tensor *));
    for (size_t i = 0; values && i < count; i++)
        values[i] = tnw_value(o->variables[i]);
    return values;
}

static tnw_status find_guard(step *s, tnw_tensor *const *grads, twi_error *error) {
    tnw_context *ctx = s->o->ctx;
    if (ctx->recording)
        return TNW_OK;
    tnw_tensor *all = twi_node(ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, grads, s->o->count);
    TWI_TRY(twi_check_tensors("optimizer", &all, 1, &ctx, error));
    s->guard = all->guard;
    return s->guard ? twi_begin_update(ctx, s->guard, error) : TNW_OK;
}

/* A guard made during the step is held by the loss, whose read reports it. One that came with the
 * batch was made before the step began to watch, and is left to the variables' reads. */
static twi_updates note_update(const tnw_optimizer *o, tnw_tensor *guard) {
    bool own = guard->serial >= o->step_serial && (guard->watch_epoch || !o->ctx->requires_watch);
    return twi_note_update(o->ctx, guard, o->step_serial, own);
}

/* All that can fail comes before the first variable changes. */
static tnw_status take_step(tnw_optimizer *o, tnw_tensor *const *grads, tnw_tensor **values,
                            twi_error *error) {
    tnw_context *ctx = o->ctx;
    step s = {o, values, values + o->count};
    uint64_t serial = ctx->graph.next_serial;
    TWI_TRY(find_guard(&s, grads, error));
    TWI_IN_DEFAULT_MODE(apply_rule(&s, grads));
    TWI_TRY(twi_check_tensors("optimizer", values, twi_variable_count(o), &ctx, error));
    twi_updates update = s.guard ? note_update(o, s.guard) : (twi_updates){0};
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i)) {
            values[i]->assigned = true;
            twi_join_updates(&values[i]->updates, update);
            twi_variable_set(o->variables[i], values[i]);
        }
    if (!ctx->recording) {
        o->forward_serial = o->step_serial;
        o->step_serial = serial;
    }
    return TNW_OK;
}

tnw_status tnw_optimizer_step(tnw_optimizer *optimizer, tnw_tensor *const *grads, int count) {
    twi_error error;
    TWI_TRY(tnw_optimizer_status(optimizer));
    tnw_context *ctx = optimizer->ctx;
    if (check_grads(optimizer, grads, count, &error) != TNW_OK ||
        twi_collect(&ctx->graph, &error) != TNW_OK)
        return twi_report(ctx, &error);
    twi_forget_step(optimizer);
    tnw_scope scope = tnw_scope_begin(ctx);
    ctx->graph.busy++;
    tnw_tensor **values = values_of(optimizer);
    tnw_status status =
        values ? take_step(optimizer, grads, values, &error) : twi_out_of_memory(&error);
    ctx->graph.busy--;
    free((void *)values);
    tnw_scope_end(scope);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}

tnw_status tnw_optimizer_eval(tnw_optimizer *optimizer) {
    TWI_TRY(tnw_optimizer_status(optimizer));
    tnw_context *ctx = optimizer->ctx;
    twi_error error;
    if (twi_redo_step(optimizer, &error) != TNW_OK)
        return twi_report(ctx, &error);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor **values = values_of(optimizer);
    tnw_status status =
        values ? tnw_eval(values, twi_variable_count(optimizer)) : twi_report_no_memory(ctx);
    free((void *)values);
    tnw_scope_end(scope);
    if (status != TNW_OK)
        twi_undo_step(optimizer);
    return status;
}
