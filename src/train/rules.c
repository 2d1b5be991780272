/* The arithmetic of a step. It is ordinary graph, so it replays, and what depends on the gradients
 * or on a count is decided on the device. */
#include "train/rules.h"

#include "ops/ops.h"

#include <math.h>
#include <string.h>

typedef twi_training_step step;

/* Replaces `*value` by `next`, guarded and undoable. Later ops must use the result, so that it is
 * computed after every read of the old value and can reuse its memory. A recording is gated as a
 * whole, and its runs are not undone. */
static tnw_tensor *advance(const step *s, tnw_tensor **value, tnw_tensor *next) {
    tnw_tensor *old = *value;
    if (twi_failed(old) || s->o->ctx->recording)
        return *value = twi_failed(old) ? old : next;
    return *value = twi_remembering(s->guard ? twi_unless(s->guard, next, old) : next, old);
}

/* ---- What all the parameters share ---- */

static tnw_tensor *plus_one(tnw_tensor *count) { return tnw_add(count, twi_integer(count, 1)); }

/* `next` if the condition holds or is NULL, else `old`. */
static tnw_tensor *only_if(tnw_tensor *condition, tnw_tensor *next, tnw_tensor *old) {
    return condition ? tnw_where(tnw_cast(condition, TNW_BOOL), next, old) : next;
}

/* The sum starts anew, and is not cleared, so that the update can read its new value. */
static tnw_tensor *summed_grad(const step *s, int i, tnw_tensor *starts_sum) {
    int place = s->o->infos[i].grad_sum;
    return place ? only_if(starts_sum, s->grads[i], tnw_add(s->values[place], s->grads[i]))
                 : s->grads[i];
}

/* Counts the call, and gives the number of gradients in the sum. */
static tnw_tensor *count_call(const step *s, twi_numbers shared) {
    tnw_tensor **done = &s->values[s->o->micro_step];
    tnw_tensor *calls = plus_one(*done), *zero = twi_integer(calls, 0);
    shared[STARTS_SUM] = tnw_equal(*done, zero);
    shared[APPLIES] = tnw_greater_equal(calls, twi_integer(calls, s->o->options.accumulate));
    advance(s, done, tnw_where(shared[APPLIES], zero, calls));
    return tnw_cast(calls, TNW_F32);
}

static void adjust_scale(const step *s, tnw_tensor *is_due, tnw_tensor *is_finite) {
    const tnw_step_options *options = &s->o->options;
    tnw_tensor **scale = &s->values[s->o->loss_scale], **count = &s->values[s->o->growth_step];
    tnw_tensor *streak = plus_one(*count);
    tnw_tensor *waits = tnw_less(streak, twi_integer(streak, options->growth_interval));
    tnw_tensor *grown = tnw_where(waits, *scale, twi_times(*scale, options->growth_factor));
    tnw_tensor *next = tnw_where(is_finite, grown, twi_times(*scale, options->backoff_factor));
    next = tnw_clip(next, twi_number(next, TWI_LEAST_SCALE), twi_number(next, TWI_MOST_SCALE));
    streak = tnw_where(tnw_logical_and(is_finite, waits), streak, twi_integer(streak, 0));
    advance(s, scale, only_if(is_due, next, *scale));
    advance(s, count, only_if(is_due, streak, *count));
}

/* Sets whether this call updates the parameters, and what it multiplies their gradients by. */
static void weigh_grads(const step *s, twi_numbers shared) {
    const tnw_optimizer *o = s->o;
    tnw_tensor *norm = NULL, *calls = o->micro_step ? count_call(s, shared) : NULL;
    if (o->grad_norm) {
        for (int i = 0; i < o->count; i++)
            s->spare[i] = summed_grad(s, i, shared[STARTS_SUM]);
        norm = twi_global_norm(o->ctx, s->spare, o->count);
        norm = advance(s, &s->values[o->grad_norm], calls ? tnw_div(norm, calls) : norm);
    }
    tnw_tensor *factor =
        o->options.max_grad_norm != 0 ? twi_clip_factor(norm, o->options.max_grad_norm) : NULL;
    shared[GRAD_FACTOR] = calls ? tnw_div(factor ? factor : twi_number(calls, 1), calls) : factor;
    if (o->loss_scale) {
        tnw_tensor *is_due = shared[APPLIES], *is_finite = tnw_isfinite(norm);
        adjust_scale(s, is_due, is_finite);
        shared[APPLIES] = is_due ? tnw_logical_and(is_due, is_finite) : is_finite;
    }
}

/* 1 - beta^count, without the cancellation that f32 would suffer for a beta near 1. */
static tnw_tensor *bias_correction(tnw_tensor *count, double beta) {
    return beta == 0 ? twi_number(count, 1) : tnw_neg(tnw_expm1(twi_times(count, log1p(beta - 1))));
}

/* Has one kernel store the numbers side by side, as a device may bind as few as 8 buffers. */
static void pack(tnw_context *ctx, twi_numbers n) {
    tnw_tensor *places = twi_iota(ctx, &(twi_shape){1, {NUMBER_COUNT}}), *all = n[RATE];
    for (int k = RATE + 1; k < NUMBER_COUNT; k++)
        if (n[k])
            all = tnw_where(tnw_equal(places, twi_integer(places, k)), n[k], all);
    if (all == n[RATE])
        return;
    all = twi_stored(all);
    for (int k = 0; k < NUMBER_COUNT; k++)
        if (n[k])
            n[k] = twi_viewed(all, &(twi_shape){0}, &(twi_view){.offset = k});
}

/* `count` includes this update. */
static void prepare_group(const step *s, int g, const twi_numbers shared, tnw_tensor *count) {
    const tnw_parameter_group *group = &s->o->groups[g];
    double own = group->learning_rate, first = s->o->groups->learning_rate;
    tnw_tensor **n =
        (tnw_tensor **)memcpy((void *)s->groups[g], (const void *)shared, sizeof(twi_numbers));
    if (own != first)
        n[RATE] = twi_times(n[RATE], own / first);
    if (s->o->is_adamw) {
        n[DECAY] = tnw_sub(twi_number(count, 1), twi_times(n[RATE], group->weight_decay));
        n[RATE] = tnw_div(n[RATE], bias_correction(count, group->beta1));
        n[UNBIAS] = tnw_rsqrt(bias_correction(count, group->beta2));
    }
    pack(s->o->ctx, n);
}

static void prepare(const step *s) {
    const tnw_optimizer *o = s->o;
    twi_numbers shared = {0};
    weigh_grads(s, shared);
    tnw_tensor **done = &s->values[o->step], *count = plus_one(*done);
    shared[RATE] = twi_scheduled(&o->options, s->values[o->rate], *done);
    for (int g = 0; g < o->group_count; g++)
        if (!o->groups[g].frozen)
            prepare_group(s, g, shared, count);
    advance(s, done, only_if(shared[APPLIES], count, *done));
}

/* ---- One parameter. The planner joins its assignments into one kernel. ---- */

typedef struct update {
    const step *s;
    const tnw_parameter_group *group;
    tnw_tensor *const *n; /* the group's numbers */
    int moments;          /* the place of the first */
} update;

static tnw_tensor *apply(const update *u, int place, tnw_tensor *next) {
    tnw_tensor **value = &u->s->values[place];
    return advance(u->s, value, only_if(u->n[APPLIES], next, *value));
}

static tnw_tensor *apply_sgd(const update *u, tnw_tensor *weight, tnw_tensor *change) {
    double momentum = u->group->momentum;
    if (u->group->weight_decay != 0)
        change = tnw_add(change, twi_times(weight, u->group->weight_decay));
    if (u->moments) {
        tnw_tensor *kept = twi_times(u->s->values[u->moments], momentum);
        tnw_tensor *buffer = apply(u, u->moments, tnw_add(kept, change));
        change = u->group->nesterov ? tnw_add(change, twi_times(buffer, momentum)) : buffer;
    }
    return tnw_sub(weight, tnw_mul(u->n[RATE], change));
}

static tnw_tensor *move_average(const update *u, int place, tnw_tensor *x, double beta) {
    tnw_tensor *kept = twi_times(u->s->values[place], beta);
    return apply(u, place, tnw_add(kept, twi_times(x, 1 - beta)));
}

static tnw_tensor *apply_adamw(const update *u, tnw_tensor *weight, tnw_tensor *grad) {
    tnw_tensor *mean = move_average(u, u->moments, grad, u->group->beta1);
    tnw_tensor *square = move_average(u, u->moments + 1, tnw_square(grad), u->group->beta2);
    tnw_tensor *spread =
        tnw_add(tnw_mul(tnw_sqrt(square), u->n[UNBIAS]), twi_number(grad, u->group->eps));
    tnw_tensor *change = tnw_mul(u->n[RATE], tnw_div(mean, spread));
    return tnw_sub(tnw_mul(weight, u->n[DECAY]), change);
}

/* The f32 weight to update. Where the master weight no longer rounds to the parameter, the user has
 * assigned the parameter, so its value is taken. */
static tnw_tensor *full_weight(tnw_tensor *parameter, tnw_tensor *master, tnw_dtype dtype) {
    tnw_tensor *in_step = tnw_equal(tnw_cast(master, dtype), parameter);
    return tnw_where(in_step, master, tnw_cast(parameter, TNW_F32));
}

static void update_parameter(const step *s, int i) {
    const twi_parameter_info *info = &s->o->infos[i];
    update u = {s, &s->o->groups[info->group], s->groups[info->group], info->moments};
    tnw_dtype dtype = s->o->variables[i]->value->dtype;
    tnw_tensor *weight = s->values[i], *grad = summed_grad(s, i, u.n[STARTS_SUM]);
    if (info->grad_sum)
        grad = advance(s, &s->values[info->grad_sum], grad);
    if (u.n[GRAD_FACTOR])
        grad = tnw_mul(grad, u.n[GRAD_FACTOR]);
    if (info->master)
        weight = full_weight(weight, s->values[info->master], dtype);
    weight = (s->o->is_adamw ? apply_adamw : apply_sgd)(&u, weight, grad);
    apply(&u, i, info->master ? tnw_cast(apply(&u, info->master, weight), dtype) : weight);
}

void twi_apply_rule(const step *s) {
    prepare(s);
    for (int i = 0; i < s->o->count; i++)
        if (s->grads[i])
            update_parameter(s, i);
}
