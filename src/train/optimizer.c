/* Making SGD and AdamW, and their state. */
#include "train/optimizer.h"

#include "base/system/float_mode.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These read-only objects are returned when no optimiser can be made. */
static tnw_optimizer no_memory = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_optimizer no_context = {NULL, {TNW_ERROR_VALUE, "the context is NULL"}};

static tnw_status check_setting(const char *name, double value, double limit, twi_error *error) {
    if (value >= 0 && value < limit && value <= FLT_MAX)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %s is %g, outside [0, %g)", name, value,
                    fmin(limit, FLT_MAX));
}

static tnw_status read_sgd(tnw_optimizer *o, const tnw_sgd_options *given, twi_error *error) {
    o->sgd = given ? *given : (tnw_sgd_options)TNW_SGD_OPTIONS_INIT;
    o->moments = o->sgd.momentum != 0;
    if (o->sgd.nesterov && !o->moments)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: nesterov needs momentum");
    TWI_TRY(check_setting("momentum", o->sgd.momentum, INFINITY, error));
    return check_setting("weight_decay", o->sgd.weight_decay, INFINITY, error);
}

static tnw_status read_adamw(tnw_optimizer *o, const tnw_adamw_options *given, twi_error *error) {
    o->adamw = given ? *given : (tnw_adamw_options)TNW_ADAMW_OPTIONS_INIT;
    o->is_adamw = true;
    o->moments = 2;
    TWI_TRY(check_setting("beta1", o->adamw.beta1, 1, error));
    TWI_TRY(check_setting("beta2", o->adamw.beta2, 1, error));
    TWI_TRY(check_setting("eps", o->adamw.eps, INFINITY, error));
    return check_setting("weight_decay", o->adamw.weight_decay, INFINITY, error);
}

static tnw_status check_parameters(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                   twi_error *error) {
    if (!parameters || count < 1 || count > INT32_MAX / 8)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: it needs a list of parameters");
    for (int i = 0; i < count; i++) {
        tnw_tensor *value = parameters[i] ? parameters[i]->value : NULL;
        tnw_context *own;
        TWI_TRY(twi_check_tensors("optimizer", &value, 1, &own, error));
        if (!value || own != ctx)
            return twi_fail(error, TNW_ERROR_VALUE,
                            "optimizer: parameter %d belongs to a different context", i);
        if (!twi_is_float(value->dtype))
            return twi_fail(error, TNW_ERROR_TYPE, "optimizer: parameter %d is %s, not a float", i,
                            tnw_dtype_name(value->dtype));
        for (int j = 0; j < i; j++)
            if (parameters[j] == parameters[i])
                return twi_fail(error, TNW_ERROR_VALUE,
                                "optimizer: parameters %d and %d are the same variable", j, i);
    }
    return TNW_OK;
}

static tnw_tensor *rate_tensor(tnw_context *ctx, double learning_rate) {
    return tnw_from_host(ctx, TNW_F64, TNW_RANK_0, &learning_rate);
}

static tnw_status add_state(tnw_optimizer *o, tnw_tensor *value, int position, const char *role,
                            twi_error *error) {
    tnw_context *ctx;
    twi_state *state = &o->states[o->state_count];
    tnw_variable *variable = o->variables[o->count + o->state_count++] = tnw_variable_new(value);
    TWI_TRY(twi_check_tensors("optimizer", &variable->value, 1, &ctx, error));
    *state = (twi_state){o, position, role};
    if (position < 0) {
        snprintf(state->name, sizeof state->name, "optimizer.%s", role);
        return TNW_OK;
    }
    snprintf(state->name, sizeof state->name, "optimizer.%d.%s", position, role);
    variable->state = state;
    return TNW_OK;
}

static tnw_status add_moments(tnw_optimizer *o, int position, twi_error *error) {
    const twi_shape *shape = &o->variables[position]->value->shape;
    for (int m = 0; m < o->moments; m++) {
        const char *role = !o->is_adamw ? "momentum_buffer" : m ? "exp_avg_sq" : "exp_avg";
        TWI_TRY(add_state(o, twi_const(o->ctx, TNW_F32, shape, 0), position, role, error));
    }
    return TNW_OK;
}

/* Any first value is safe: a step ignores a master that does not round to its parameter. */
static tnw_status add_master(tnw_optimizer *o, int position, twi_error *error) {
    tnw_tensor *value = o->variables[position]->value;
    if (!twi_is_half(value->dtype))
        return TNW_OK;
    tnw_tensor *master =
        value->symbolic ? twi_const(o->ctx, TNW_F32, &value->shape, 0) : tnw_cast(value, TNW_F32);
    return add_state(o, master, position, TWI_MASTER_ROLE, error);
}

static tnw_status add_variables(tnw_optimizer *o, tnw_variable *const *parameters, int count,
                                double learning_rate, twi_error *error) {
    TWI_TRY(check_setting("the learning rate", learning_rate, INFINITY, error));
    TWI_TRY(check_parameters(o->ctx, parameters, count, error));
    size_t most_states = TWI_FIRST_MOMENT + (size_t)count * ((size_t)o->moments + 1);
    o->variables = (tnw_variable **)calloc(most_states + (size_t)count, sizeof(tnw_variable *));
    o->states = calloc(most_states, sizeof *o->states);
    if (!o->variables || !o->states)
        return twi_out_of_memory(error);
    for (; o->count < count; o->count++)
        (o->variables[o->count] = parameters[o->count])->refs++;
    TWI_TRY(add_state(o, tnw_zeros(o->ctx, TNW_I32, TNW_RANK_0), -1, "step", error));
    TWI_TRY(add_state(o, rate_tensor(o->ctx, learning_rate), -1, "learning_rate", error));
    for (int i = 0; i < count; i++)
        TWI_TRY(add_moments(o, i, error));
    for (int i = 0; i < count; i++)
        TWI_TRY(add_master(o, i, error));
    return TNW_OK;
}

static tnw_optimizer *allocate(tnw_context *ctx) {
    tnw_optimizer *o = ctx && ctx->graph.destroy ? calloc(1, sizeof *o) : NULL;
    if (!o) {
        twi_report_no_memory(ctx);
        return ctx ? &no_memory : &no_context;
    }
    o->ctx = ctx;
    o->step_serial = ctx->graph.next_serial;
    ctx->graph.refs++;
    return o;
}

static void set_up(tnw_optimizer *o, tnw_variable *const *parameters, int count,
                   double learning_rate) {
    tnw_scope scope = tnw_scope_begin(o->ctx);
    if (o->failure.code ||
        add_variables(o, parameters, count, learning_rate, &o->failure) != TNW_OK)
        twi_report(o->ctx, &o->failure);
    tnw_scope_end(scope);
}

tnw_optimizer *tnw_sgd_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                           double learning_rate, const tnw_sgd_options *options) {
    tnw_optimizer *o = allocate(ctx);
    if (o->ctx) {
        twi_float_mode mode = twi_float_mode_enter();
        read_sgd(o, options, &o->failure);
        set_up(o, parameters, count, learning_rate);
        twi_float_mode_leave(mode);
    }
    return o;
}

tnw_optimizer *tnw_adamw_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                             double learning_rate, const tnw_adamw_options *options) {
    tnw_optimizer *o = allocate(ctx);
    if (o->ctx) {
        twi_float_mode mode = twi_float_mode_enter();
        read_adamw(o, options, &o->failure);
        set_up(o, parameters, count, learning_rate);
        twi_float_mode_leave(mode);
    }
    return o;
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
    free(optimizer->states);
    free((void *)optimizer->keys);
    twi_arena_free(&optimizer->arena);
    free(optimizer);
}

static tnw_status check_new_rate(const tnw_context *ctx, double learning_rate, twi_error *error) {
    if (ctx->recording)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "optimizer: set the learning rate between runs, not while recording");
    return check_setting("the learning rate", learning_rate, INFINITY, error);
}

tnw_status tnw_optimizer_set_learning_rate(tnw_optimizer *optimizer, double learning_rate) {
    twi_error error;
    TWI_TRY(tnw_optimizer_status(optimizer));
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = check_new_rate(optimizer->ctx, learning_rate, &error));
    if (status != TNW_OK)
        return twi_report(optimizer->ctx, &error);
    tnw_scope scope = tnw_scope_begin(optimizer->ctx);
    status = tnw_assign(optimizer->variables[optimizer->count + TWI_RATE],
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
    return optimizer && !optimizer->failure.code ? optimizer->state_count : 0;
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
