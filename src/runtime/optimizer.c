/* SGD and AdamW. A step is ordinary graph, so it fuses with the backward pass and replays. */
#include "base/float_mode.h"
#include "ops/ops.h"
#include "runtime/program.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenweft/optim.h>

/* The variables are these two, then each parameter's moments, then the parameters. */
enum { STEP, RATE, FIRST_MOMENT };

typedef struct state_name {
    char chars[48];
} state_name;

struct tnw_optimizer {
    tnw_context *ctx; /* NULL in the static ones */
    twi_error failure;
    bool is_adamw;
    tnw_sgd_options sgd;
    tnw_adamw_options adamw;
    int count, moments,
        state_count; /* of parameters; of moments for each; of variables before them */
    tnw_variable **variables;
    state_name *names;
};

/* Nothing writes to them. */
static tnw_optimizer no_memory = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_optimizer no_context = {NULL, {TNW_ERROR_VALUE, "the context is NULL"}};

static int variable_count(const tnw_optimizer *o) { return o->state_count + o->count; }

/* ---- Making one ---- */

static tnw_status check_setting(const char *name, double value, double limit, twi_error *error) {
    if (value >= 0 && value < limit && value <= FLT_MAX)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_VALUE, "optimizer: %s is %g, outside [0, %g)", name, value,
                    fmin(limit, FLT_MAX));
}

static tnw_status read_sgd(tnw_optimizer *o, const tnw_sgd_options *given, twi_error *error) {
    o->sgd = (tnw_sgd_options)TNW_SGD_OPTIONS_INIT;
    if (!twi_read_options(&o->sgd, given))
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: start from TNW_SGD_OPTIONS_INIT");
    o->moments = o->sgd.momentum != 0;
    if (o->sgd.nesterov && !o->moments)
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: nesterov needs momentum");
    TWI_TRY(check_setting("momentum", o->sgd.momentum, INFINITY, error));
    return check_setting("weight_decay", o->sgd.weight_decay, INFINITY, error);
}

static tnw_status read_adamw(tnw_optimizer *o, const tnw_adamw_options *given, twi_error *error) {
    o->adamw = (tnw_adamw_options)TNW_ADAMW_OPTIONS_INIT;
    if (!twi_read_options(&o->adamw, given))
        return twi_fail(error, TNW_ERROR_VALUE, "optimizer: start from TNW_ADAMW_OPTIONS_INIT");
    o->is_adamw = true;
    o->moments = 2;
    TWI_TRY(check_setting("beta1", o->adamw.beta1, 1, error));
    TWI_TRY(check_setting("beta2", o->adamw.beta2, 1, error));
    TWI_TRY(check_setting("eps", o->adamw.eps, INFINITY, error));
    return check_setting("weight_decay", o->adamw.weight_decay, INFINITY, error);
}

static tnw_status check_parameters(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                   twi_error *error) {
    if (!parameters || count < 1 || count > INT32_MAX / 4)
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

static tnw_tensor *first_value(const tnw_optimizer *o, int index, double learning_rate) {
    if (index < FIRST_MOMENT)
        return index == STEP ? tnw_zeros(o->ctx, TNW_I32, TNW_RANK_0)
                             : rate_tensor(o->ctx, learning_rate);
    const tnw_variable *parameter =
        o->variables[o->state_count + (index - FIRST_MOMENT) / o->moments];
    return twi_const(o->ctx, TNW_F32, &parameter->value->shape, 0);
}

static state_name name_of(const tnw_optimizer *o, int index) {
    if (index < FIRST_MOMENT)
        return index == STEP ? (state_name){"optimizer.step"}
                             : (state_name){"optimizer.learning_rate"};
    state_name name;
    int moment = index - FIRST_MOMENT;
    snprintf(name.chars, sizeof name.chars, "optimizer.%d.%s", moment / o->moments,
             !o->is_adamw ? "momentum_buffer"
             : moment % 2 ? "exp_avg_sq"
                          : "exp_avg");
    return name;
}

static tnw_status add_variables(tnw_optimizer *o, tnw_variable *const *parameters, int count,
                                double learning_rate, twi_error *error) {
    TWI_TRY(check_setting("the learning rate", learning_rate, INFINITY, error));
    TWI_TRY(check_parameters(o->ctx, parameters, count, error));
    int state_count = FIRST_MOMENT + count * o->moments;
    o->variables =
        (tnw_variable **)calloc((size_t)state_count + (size_t)count, sizeof(tnw_variable *));
    o->names = calloc((size_t)state_count, sizeof *o->names);
    if (!o->variables || !o->names)
        return twi_out_of_memory(error);
    o->count = count;
    o->state_count = state_count;
    for (int i = 0; i < count; i++) {
        o->variables[state_count + i] = parameters[i];
        parameters[i]->refs++;
    }
    for (int i = 0; i < state_count; i++) {
        tnw_context *ctx;
        o->names[i] = name_of(o, i);
        o->variables[i] = tnw_variable_new(first_value(o, i, learning_rate));
        TWI_TRY(twi_check_tensors("optimizer", &o->variables[i]->value, 1, &ctx, error));
    }
    return TNW_OK;
}

static tnw_optimizer *allocate(tnw_context *ctx) {
    tnw_optimizer *o = ctx && ctx->graph.destroy ? calloc(1, sizeof *o) : NULL;
    if (!o) {
        twi_report_no_memory(ctx);
        return ctx ? &no_memory : &no_context;
    }
    o->ctx = ctx;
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
    for (int i = 0; i < variable_count(optimizer); i++)
        tnw_variable_release(optimizer->variables[i]);
    twi_graph_release(&optimizer->ctx->graph);
    free((void *)optimizer->variables);
    free(optimizer->names);
    free(optimizer);
}

/* ---- The rules. Each replaces the variables' values by their next ones. A new value is made after
 * every read of the old one, so that it can take its memory. ---- */

static void step_sgd(const tnw_optimizer *o, tnw_tensor *const *grads, tnw_tensor **values) {
    for (int i = 0; i < o->count; i++) {
        tnw_tensor *parameter = tnw_cast(values[o->state_count + i], TNW_F32);
        tnw_tensor *change = tnw_cast(grads[i], TNW_F32);
        if (o->sgd.weight_decay != 0)
            change = tnw_add(change, twi_times(parameter, o->sgd.weight_decay));
        if (o->moments) {
            tnw_tensor *buffer =
                tnw_add(twi_times(values[FIRST_MOMENT + i], o->sgd.momentum), change);
            values[FIRST_MOMENT + i] = buffer;
            change = o->sgd.nesterov ? tnw_add(change, twi_times(buffer, o->sgd.momentum)) : buffer;
        }
        values[o->state_count + i] = tnw_sub(parameter, tnw_mul(values[RATE], change));
    }
}

/* 1 - beta^step, without the cancellation that f32 would suffer for a beta near 1. */
static tnw_tensor *bias_correction(tnw_tensor *step, double beta) {
    return beta == 0 ? twi_number(step, 1) : tnw_neg(tnw_expm1(twi_times(step, log(beta))));
}

static tnw_tensor *moving_average(tnw_tensor *average, tnw_tensor *x, double beta) {
    return tnw_add(twi_times(average, beta), twi_times(x, 1 - beta));
}

static void step_adamw(const tnw_optimizer *o, tnw_tensor *const *grads, tnw_tensor **values) {
    const tnw_adamw_options *options = &o->adamw;
    tnw_tensor *rate = values[RATE];
    tnw_tensor *decay = tnw_sub(twi_number(rate, 1), twi_times(rate, options->weight_decay));
    tnw_tensor *step_size = tnw_div(rate, bias_correction(values[STEP], options->beta1));
    tnw_tensor *unbias = tnw_rsqrt(bias_correction(values[STEP], options->beta2));
    for (int i = 0; i < o->count; i++) {
        tnw_tensor **moments = &values[FIRST_MOMENT + 2 * i];
        tnw_tensor **parameter = &values[o->state_count + i];
        tnw_tensor *grad = tnw_cast(grads[i], TNW_F32);
        moments[0] = moving_average(moments[0], grad, options->beta1);
        moments[1] = moving_average(moments[1], tnw_square(grad), options->beta2);
        tnw_tensor *spread =
            tnw_add(tnw_mul(tnw_sqrt(moments[1]), unbias), twi_number(rate, options->eps));
        tnw_tensor *change = tnw_mul(step_size, tnw_div(moments[0], spread));
        *parameter = tnw_sub(tnw_mul(*parameter, decay), change);
    }
}

/* ---- Using one ---- */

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
        const twi_shape *shape = &o->variables[o->state_count + i]->value->shape;
        if (!twi_shape_equal(&grads[i]->shape, shape))
            return twi_fail(error, TNW_ERROR_VALUE, "optimizer: gradient %d has shape %s, not %s",
                            i, TWI_SHOW(&grads[i]->shape), TWI_SHOW(shape));
    }
    return TNW_OK;
}

/* Results in the open scope, in an array for the caller to free; NULL when out of memory. */
static tnw_tensor **values_of(const tnw_optimizer *o) {
    tnw_tensor **values = (tnw_tensor **)calloc((size_t)variable_count(o), sizeof(tnw_tensor *));
    for (int i = 0; values && i < variable_count(o); i++)
        values[i] = tnw_value(o->variables[i]);
    return values;
}

/* All that can fail comes before the first variable changes. */
static tnw_status step(const tnw_optimizer *o, tnw_tensor *const *grads, tnw_tensor **values) {
    tnw_context *ctx;
    twi_error error;
    values[STEP] = tnw_add(values[STEP], twi_integer(values[STEP], 1));
    TWI_IN_DEFAULT_MODE((o->is_adamw ? step_adamw : step_sgd)(o, grads, values));
    for (int i = o->state_count; i < variable_count(o); i++)
        values[i] = tnw_cast(values[i], o->variables[i]->value->dtype);
    if (twi_check_tensors("optimizer", values, variable_count(o), &ctx, &error) != TNW_OK)
        return twi_report(o->ctx, &error);
    for (int i = 0; i < variable_count(o); i++)
        if (i != RATE) {
            values[i]->assigned = true;
            twi_variable_set(o->variables[i], values[i]);
        }
    return TNW_OK;
}

tnw_status tnw_optimizer_step(tnw_optimizer *optimizer, tnw_tensor *const *grads, int count) {
    twi_error error;
    TWI_TRY(tnw_optimizer_status(optimizer));
    if (check_grads(optimizer, grads, count, &error) != TNW_OK)
        return twi_report(optimizer->ctx, &error);
    tnw_scope scope = tnw_scope_begin(optimizer->ctx);
    tnw_tensor **values = values_of(optimizer);
    tnw_status status =
        values ? step(optimizer, grads, values) : twi_report_no_memory(optimizer->ctx);
    free((void *)values);
    tnw_scope_end(scope);
    return status;
}

tnw_status tnw_optimizer_eval(tnw_optimizer *optimizer) {
    TWI_TRY(tnw_optimizer_status(optimizer));
    tnw_scope scope = tnw_scope_begin(optimizer->ctx);
    tnw_tensor **values = values_of(optimizer);
    tnw_status status =
        values ? tnw_eval(values, variable_count(optimizer)) : twi_report_no_memory(optimizer->ctx);
    free((void *)values);
    tnw_scope_end(scope);
    return status;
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
    status = tnw_assign(optimizer->variables[RATE], rate_tensor(optimizer->ctx, learning_rate));
    tnw_scope_end(scope);
    return status;
}

int tnw_optimizer_state_count(const tnw_optimizer *optimizer) {
    return optimizer && !optimizer->failure.code ? optimizer->state_count : 0;
}

static bool has_state(const tnw_optimizer *o, int index) {
    return index >= 0 && index < tnw_optimizer_state_count(o);
}

const char *tnw_optimizer_state_name(const tnw_optimizer *optimizer, int index) {
    return has_state(optimizer, index) ? optimizer->names[index].chars : NULL;
}

tnw_variable *tnw_optimizer_state(const tnw_optimizer *optimizer, int index) {
    return has_state(optimizer, index) ? optimizer->variables[index] : NULL;
}
