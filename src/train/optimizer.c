/* Making SGD and AdamW, and their state. */
#include "train/optimizer.h"

#include "base/system/float_mode.h"
#include "ops/ops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These read-only objects are returned when no optimiser can be made. */
static tnw_optimizer no_memory = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_optimizer no_context = {NULL, {TNW_ERROR_VALUE, "the context is NULL"}};

static tnw_status add_parameter(tnw_optimizer *o, tnw_variable *variable, int group,
                                twi_error *error) {
    int i = o->count, owner = 0;
    tnw_tensor *value = variable ? variable->value : NULL;
    tnw_context *own;
    TWI_TRY(twi_check_tensors("optimizer", &value, 1, &own, error));
    if (!value || own != o->ctx)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: parameter %d belongs to a different context", i);
    if (group < 0 || group >= o->group_count)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: there is no group %d", group);
    if (!twi_is_float(value->dtype) && !o->groups[group].frozen)
        return twi_fail(error, TNW_ERROR_TYPE, "optimizer: parameter %d is %s, not a float", i,
                        tnw_dtype_name(value->dtype));
    while (owner < i && o->variables[owner] != variable)
        owner++;
    if (owner < i && o->infos[owner].group != group)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: parameters %d and %d are the same variable, in two groups",
                        owner, i);
    o->infos[i] = (twi_parameter_info){group, owner};
    (o->variables[o->count++] = variable)->refs++;
    return TNW_OK;
}

static tnw_tensor *rate_tensor(tnw_context *ctx, double learning_rate) {
    return tnw_from_host(ctx, TNW_F64, TNW_RANK_0, &learning_rate);
}

/* Gives its place among the variables. If it fails, it holds an error tensor. */
static int add_state(tnw_optimizer *o, tnw_tensor *value, int position, const char *role) {
    int place = twi_variable_count(o);
    twi_state *state = &o->states[o->state_count++];
    tnw_variable *variable = o->variables[place] = tnw_variable_new(value);
    *state = (twi_state){o, position, role};
    if (position < 0)
        snprintf(state->name, sizeof state->name, "optimizer.%s", role);
    else
        snprintf(state->name, sizeof state->name, "optimizer.%d.%s", position, role);
    if (position >= 0 && !twi_failed(variable->value))
        variable->state = state;
    return place;
}

static tnw_tensor *zeros_for(const tnw_optimizer *o, int position) {
    return twi_const(o->ctx, TNW_F32, &o->variables[position]->value->shape, 0);
}

static void add_moments(tnw_optimizer *o, int i) {
    twi_parameter_info *info = &o->infos[i];
    if (o->is_adamw) {
        info->moments = add_state(o, zeros_for(o, i), i, "exp_avg");
        add_state(o, zeros_for(o, i), i, "exp_avg_sq");
    } else if (o->groups[info->group].momentum != 0) {
        info->moments = add_state(o, zeros_for(o, i), i, "momentum_buffer");
    }
    if (o->options.accumulate > 1)
        info->grad_sum = add_state(o, zeros_for(o, i), i, "grad_sum");
}

/* Any first value is safe: a step ignores a master that does not round to its parameter. */
static void add_master(tnw_optimizer *o, int i) {
    tnw_tensor *value = o->variables[i]->value;
    if (twi_is_half(value->dtype))
        o->infos[i].master = add_state(
            o, value->symbolic ? zeros_for(o, i) : tnw_cast(value, TNW_F32), i, TWI_MASTER_ROLE);
}

static int add_scalar(tnw_optimizer *o, tnw_dtype dtype, double value, const char *role) {
    return add_state(o, twi_const(o->ctx, dtype, &(twi_shape){0}, value), -1, role);
}

static tnw_status add_states(tnw_optimizer *o, twi_error *error) {
    o->step = add_scalar(o, TNW_I32, 0, "step");
    o->rate = add_state(o, rate_tensor(o->ctx, o->groups->learning_rate), -1, "learning_rate");
    for (int i = 0; i < o->count; i++)
        if (twi_is_trained(o, i))
            add_moments(o, i);
    for (int i = 0; i < o->count; i++)
        if (twi_is_trained(o, i))
            add_master(o, i);
    if (o->options.accumulate > 1)
        o->micro_step = add_scalar(o, TNW_I32, 0, "micro_step");
    if (o->options.loss_scale != 0) {
        o->loss_scale = add_scalar(o, TNW_F32, o->options.loss_scale, "loss_scale");
        o->growth_step = add_scalar(o, TNW_I32, 0, "growth_step");
    }
    if (o->loss_scale || o->options.max_grad_norm != 0)
        o->grad_norm = add_scalar(o, TNW_F32, 0, "grad_norm");
    tnw_context *ctx;
    for (int i = o->count; i < twi_variable_count(o); i++)
        TWI_TRY(twi_check_tensors("optimizer", &o->variables[i]->value, 1, &ctx, error));
    return TNW_OK;
}

static tnw_status set_up(tnw_optimizer *o, tnw_update_rule rule, tnw_variable *const *parameters,
                         const int *group_of, int count, const tnw_parameter_group *groups) {
    enum { MOST_SCALARS = 6, MOST_EACH = 4, MOST_PARAMETERS = 1 << 20 };
    twi_error *error = &o->failure;
    if (!parameters || count < 1 || count > MOST_PARAMETERS)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: it needs a list of parameters");
    if (!groups || o->group_count < 1 || o->group_count > MOST_PARAMETERS ||
        (rule != TNW_UPDATE_SGD && rule != TNW_UPDATE_ADAMW))
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: it needs a rule and a list of groups");
    o->is_adamw = rule == TNW_UPDATE_ADAMW;
    size_t states = MOST_SCALARS + (size_t)count * MOST_EACH;
    size_t group_bytes = (size_t)o->group_count * sizeof *groups;
    o->variables = (tnw_variable **)calloc(states + (size_t)count, sizeof(tnw_variable *));
    o->states = twi_arena_alloc(&o->arena, states * sizeof *o->states);
    o->infos = twi_arena_alloc(&o->arena, (size_t)count * sizeof *o->infos);
    o->groups = twi_arena_alloc(&o->arena, group_bytes);
    if (!o->variables || !o->states || !o->infos || !o->groups)
        return twi_out_of_memory(error);
    memcpy(o->groups, groups, group_bytes);
    TWI_TRY(twi_check_settings(o, error));
    for (int i = 0; i < count; i++)
        TWI_TRY(add_parameter(o, parameters[i], group_of ? group_of[i] : 0, error));
    return add_states(o, error);
}

tnw_optimizer *tnw_optimizer_new(tnw_context *ctx, tnw_update_rule rule,
                                 tnw_variable *const *parameters, const int *group_of, int count,
                                 const tnw_parameter_group *groups, int group_count,
                                 const tnw_step_options *options) {
    tnw_optimizer *o = ctx && ctx->graph.destroy ? calloc(1, sizeof *o) : NULL;
    if (!o) {
        twi_report_no_memory(ctx);
        return ctx ? &no_memory : &no_context;
    }
    o->ctx = ctx;
    o->options = options ? *options : (tnw_step_options)TNW_STEP_OPTIONS_INIT;
    o->group_count = group_count;
    o->step_serial = ctx->graph.next_serial;
    ctx->graph.refs++;
    tnw_scope scope = tnw_scope_begin(ctx);
    TWI_IN_DEFAULT_MODE(set_up(o, rule, parameters, group_of, count, groups));
    tnw_scope_end(scope);
    tnw_optimizer_status(o); /* It reports a failure. */
    return o;
}

tnw_optimizer *tnw_sgd_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                           double learning_rate, const tnw_sgd_options *options) {
    tnw_sgd_options given = options ? *options : (tnw_sgd_options)TNW_SGD_OPTIONS_INIT;
    tnw_parameter_group all = {learning_rate, given.weight_decay, .momentum = given.momentum,
                               .nesterov = given.nesterov};
    return tnw_optimizer_new(ctx, TNW_UPDATE_SGD, parameters, NULL, count, &all, 1, NULL);
}

tnw_optimizer *tnw_adamw_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                             double learning_rate, const tnw_adamw_options *options) {
    tnw_adamw_options given = options ? *options : (tnw_adamw_options)TNW_ADAMW_OPTIONS_INIT;
    tnw_parameter_group all = {learning_rate, given.weight_decay, given.beta1, given.beta2,
                               given.eps};
    return tnw_optimizer_new(ctx, TNW_UPDATE_ADAMW, parameters, NULL, count, &all, 1, NULL);
}

tnw_status tnw_optimizer_status(const tnw_optimizer *optimizer) {
    if (!optimizer)
        return TNW_ERROR_VALUE;
    return optimizer->failure.code ? twi_report(optimizer->ctx, &optimizer->failure) : TNW_OK;
}

void tnw_optimizer_release(tnw_optimizer *optimizer) {
    if (!optimizer || !optimizer->ctx)
        return;
    twi_forget_step(optimizer);
    for (int i = 0; i < twi_variable_count(optimizer); i++) {
        tnw_variable *variable = optimizer->variables[i];
        if (variable->state && variable->state->optimizer == optimizer)
            variable->state = NULL;
        tnw_variable_release(variable);
    }
    twi_graph_release(&optimizer->ctx->graph);
    free((void *)optimizer->variables);
    free((void *)optimizer->keys);
    twi_arena_free(&optimizer->arena);
    free(optimizer);
}

static tnw_status check_new_rate(const tnw_context *ctx, double learning_rate, twi_error *error) {
    if (ctx->recording)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: set the learning rate between runs, not while recording");
    return twi_check_setting("the learning rate", learning_rate, INFINITY, error);
}

tnw_status tnw_optimizer_set_learning_rate(tnw_optimizer *optimizer, double learning_rate) {
    twi_error error;
    TWI_TRY(tnw_optimizer_status(optimizer));
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = check_new_rate(optimizer->ctx, learning_rate, &error));
    if (status != TNW_OK)
        return twi_report(optimizer->ctx, &error);
    tnw_scope scope = tnw_scope_begin(optimizer->ctx);
    status = tnw_assign(optimizer->variables[optimizer->rate],
                        rate_tensor(optimizer->ctx, learning_rate));
    tnw_scope_end(scope);
    return status;
}

static tnw_status copy_keys(tnw_optimizer *o, const char *const *names, int count,
                            const char **keys, twi_error *error) {
    if (!names || count != o->count)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %d names for %d parameters",
                        names ? count : 0, o->count);
    for (int i = 0; i < count; i++) {
        if (!names[i])
            return twi_fail(error, TNW_ERROR_VALUE, "optimizer: name %d is NULL", i);
        if (!keys || !(keys[i] = twi_arena_string(&o->arena, names[i], strlen(names[i]))))
            return twi_out_of_memory(error);
        /* A tied parameter goes by its alphabetically first name, as in a checkpoint. */
        if (strcmp(keys[i], keys[o->infos[i].owner]) < 0)
            keys[o->infos[i].owner] = keys[i];
    }
    return TNW_OK;
}

tnw_status tnw_optimizer_name_parameters(tnw_optimizer *optimizer, const char *const *names,
                                         int count) {
    twi_error error;
    TWI_TRY(tnw_optimizer_status(optimizer));
    const char **keys = (const char **)calloc((size_t)optimizer->count, sizeof(const char *));
    if (copy_keys(optimizer, names, count, keys, &error) != TNW_OK) {
        free((void *)keys);
        return twi_report(optimizer->ctx, &error);
    }
    free((void *)optimizer->keys);
    optimizer->keys = keys;
    return TNW_OK;
}

int tnw_optimizer_state_count(const tnw_optimizer *optimizer) {
    if (!optimizer || optimizer->failure.code)
        return 0;
    return optimizer->state_count - (optimizer->grad_norm != 0);
}

static bool has_state(const tnw_optimizer *o, int index) {
    return index >= 0 && index < tnw_optimizer_state_count(o);
}

const char *tnw_optimizer_state_name(const tnw_optimizer *optimizer, int index) {
    return has_state(optimizer, index) ? optimizer->states[index].name : NULL;
}

tnw_variable *tnw_optimizer_state(const tnw_optimizer *optimizer, int index) {
    return has_state(optimizer, index) ? optimizer->variables[optimizer->count + index] : NULL;
}

/* The value of the variable at `place`, which the optimiser has only with the option `needed`. */
static tnw_tensor *optional_value(tnw_optimizer *o, int place, const char *needed) {
    if (o && o->failure.code)
        return twi_error_tensor(o->ctx, &o->failure);
    if (!o || !place)
        return twi_refuse(o ? o->ctx : NULL, TNW_ERROR_VALUE, "optimizer: it has no %s", needed);
    return tnw_value(o->variables[place]);
}

tnw_tensor *tnw_optimizer_loss_scale(tnw_optimizer *optimizer) {
    int place = optimizer ? optimizer->loss_scale : 0;
    if (place)
        optimizer->gave_scale = true;
    return optional_value(optimizer, place, "loss scaling");
}

tnw_tensor *tnw_optimizer_grad_norm(tnw_optimizer *optimizer) {
    return optional_value(optimizer, optimizer ? optimizer->grad_norm : 0,
                          "clipping or loss scaling, so it works out no norm");
}

tnw_tensor *tnw_optimizer_current_rate(tnw_optimizer *optimizer) {
    if (tnw_optimizer_status(optimizer) != TNW_OK)
        return optional_value(optimizer, 0, "rate");
    tnw_scope scope = tnw_scope_begin(optimizer->ctx);
    tnw_tensor *rate = tnw_value(optimizer->variables[optimizer->rate]);
    tnw_tensor *count = tnw_value(optimizer->variables[optimizer->step]);
    TWI_IN_DEFAULT_MODE(rate = twi_scheduled(&optimizer->options, rate, count));
    return tnw_scope_return(scope, rate);
}
