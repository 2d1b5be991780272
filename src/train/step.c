/* Taking a step: all of its assignments are made, or none. */
#include "base/system/float_mode.h"
#include "ops/ops.h"
#include "train/rules.h"

#include <stdlib.h>

static tnw_status check_grad(const tnw_optimizer *o, int i, tnw_tensor *grad, twi_error *error) {
    tnw_context *ctx;
    const twi_shape *shape = &o->variables[i]->value->shape;
    TWI_TRY(twi_check_tensors("optimizer", &grad, 1, &ctx, error));
    if (ctx != o->ctx)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: the gradients belong to a different context");
    if (!twi_shape_equal(&grad->shape, shape))
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: gradient %d has shape %s, not %s", i,
                        TWI_SHOW(&grad->shape), TWI_SHOW(shape));
    return TNW_OK;
}

static bool is_used(const tnw_optimizer *o, tnw_tensor *const *grads, int i) {
    return twi_is_trained(o, i) || (grads[i] && !twi_is_frozen(o, i));
}

static tnw_status check_grads(const tnw_optimizer *o, tnw_tensor *const *grads, int count,
                              twi_error *error) {
    if (!grads || count != o->count)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %d gradients for %d parameters",
                        grads ? count : 0, o->count);
    if (o->loss_scale && !o->gave_scale)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: with loss scaling, take the gradients by the optimizer's own "
                        "value_and_grad, valueAndGrad or tnw_optimizer_grad");
    for (int i = 0; i < count; i++)
        if (is_used(o, grads, i))
            TWI_TRY(check_grad(o, i, grads[i], error));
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

/* The gradient in f32, with the guard of them all. If each kept its own, the norm would have every
 * update join the two in kernels of their own. */
static tnw_tensor *under_guard(tnw_tensor *grad, tnw_tensor *guard) {
    if (guard && grad->guard != guard) {
        twi_view dense = twi_dense_view(&grad->shape);
        grad = twi_node(twi_context_of(grad), TWI_NODE_VIEW, grad->dtype, &grad->shape, &grad, 1);
        if (twi_has_no_values(grad))
            return grad;
        grad->view = dense;
        grad->symbolic |= guard->symbolic;
        twi_unref(grad->guard);
        grad->guard = twi_ref(guard);
    }
    return tnw_cast(grad, TNW_F32);
}

/* Sets the step's gradients, with those of a tied parameter summed, and their guard. */
static tnw_status gather_grads(twi_training_step *s, tnw_tensor *const *grads, twi_error *error) {
    tnw_context *ctx = s->o->ctx;
    int used = 0;
    for (int i = 0; i < s->o->count; i++)
        if (is_used(s->o, grads, i))
            twi_settle_gradient(s->spare[used++] = grads[i]);
    tnw_tensor *all = twi_node(ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, s->spare, used);
    TWI_TRY(twi_check_tensors("optimizer", &all, 1, &ctx, error));
    for (int i = 0; i < s->o->count; i++) {
        if (!is_used(s->o, grads, i))
            continue;
        tnw_tensor **sum = &s->grads[s->o->infos[i].owner];
        tnw_tensor *grad = under_guard(grads[i], all->guard);
        *sum = *sum ? tnw_add(*sum, grad) : grad;
    }
    s->guard = ctx->recording ? NULL : all->guard;
    return s->guard ? twi_begin_update(ctx, s->guard, error) : TNW_OK;
}

/* A guard made during the step is held by the loss, whose read reports it. One that came with the
 * batch was made before the step began to watch, and is left to the variables' reads. */
static twi_updates note_update(const tnw_optimizer *o, tnw_tensor *guard) {
    bool own = guard->serial >= o->step_serial && (guard->watch_epoch || !o->ctx->requires_watch);
    return twi_note_update(o->ctx, guard, o->step_serial, own);
}

/* All that can fail comes before the first variable changes. */
static tnw_status take_step(tnw_optimizer *o, tnw_tensor *const *grads, twi_training_step s,
                            twi_error *error) {
    tnw_context *ctx = o->ctx;
    tnw_tensor **values = s.values;
    uint64_t serial = ctx->graph.next_serial;
    TWI_TRY(gather_grads(&s, grads, error));
    TWI_IN_DEFAULT_MODE(twi_apply_rule(&s));
    TWI_TRY(twi_check_tensors("optimizer", values, twi_variable_count(o), &ctx, error));
    twi_updates noted = s.guard ? note_update(o, s.guard) : (twi_updates){0};
    for (int i = 0; i < twi_variable_count(o); i++)
        if (twi_is_stepped(o, i)) {
            values[i]->assigned = true;
            twi_join_updates(&values[i]->updates, noted);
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
    tnw_tensor **lists = (tnw_tensor **)calloc(2 * (size_t)count, sizeof(tnw_tensor *));
    twi_training_step s = {
        optimizer, values_of(optimizer), lists, lists ? lists + count : NULL,
        (twi_numbers *)calloc((size_t)optimizer->group_count, sizeof(twi_numbers))};
    tnw_status status = s.values && lists && s.groups ? take_step(optimizer, grads, s, &error)
                                                      : twi_out_of_memory(&error);
    ctx->graph.busy--;
    free((void *)s.values);
    free((void *)s.groups);
    free((void *)lists);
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
