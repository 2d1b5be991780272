/* Recording a program: ops build a graph on stand-ins for its inputs and variables. */
#include "ops/ops.h"
#include "runtime/program/program.h"

#include <stdlib.h>

/* These read-only objects are returned when no program can be made. */
static tnw_program no_memory = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_program no_context = {NULL, {TNW_ERROR_VALUE, "the context is NULL"}};

tnw_program *tnw_record_begin(tnw_context *ctx) {
    tnw_program *program = ctx && ctx->graph.destroy ? calloc(1, sizeof *program) : NULL;
    if (!program) {
        twi_report_no_memory(ctx);
        return ctx ? &no_memory : &no_context;
    }
    program->ctx = ctx;
    ctx->graph.refs++;
    ctx->program_count++;
    if (ctx->recording)
        twi_fail(&program->failure, TNW_ERROR_VALUE, "record: another program is being recorded");
    else if (twi_check_open(ctx, &program->failure) == TNW_OK)
        ctx->recording = program;
    return program;
}

static tnw_status check_recording(const tnw_program *program, twi_error *error) {
    if (program && program->failure.code) {
        *error = program->failure;
        return error->code;
    }
    if (!program || program->ctx->recording != program)
        return twi_fail(error, TNW_ERROR_VALUE, "record: the program is not being recorded");
    return twi_check_open(program->ctx, error);
}

static tnw_tensor *declare(tnw_program *program, tnw_dtype dtype, const int64_t *sizes, int rank,
                           twi_range range) {
    tnw_context *ctx = program ? program->ctx : NULL;
    twi_shape shape;
    twi_error error;
    if (check_recording(program, &error) != TNW_OK ||
        twi_shape_read(&shape, sizes, rank, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    if (!twi_dtype(dtype) || twi_dtype(dtype)->on_device != dtype)
        return twi_refuse(ctx, TNW_ERROR_TYPE, "record: no tensor has dtype %s",
                          tnw_dtype_name(dtype));
    if (range.low > range.high || range.low < INT32_MIN || range.high > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "record: %lld up to %lld is no range of i32",
                          (long long)range.low, (long long)range.high + 1);
    if (!TWI_RESERVE(program->inputs, program->inputs.count + 1))
        return twi_error_tensor(ctx, &twi_no_memory);
    tnw_tensor *t = twi_stand_in(ctx, dtype, &shape);
    if (!twi_failed(t)) {
        t->range = range;
        program->inputs.items[program->inputs.count++] = twi_port_for(t);
    }
    return t;
}

tnw_tensor *tnw_record_input(tnw_program *program, tnw_dtype dtype, const int64_t *shape,
                             int rank) {
    return declare(program, dtype, shape, rank, (twi_range){0});
}

tnw_tensor *tnw_record_index(tnw_program *program, const int64_t *shape, int rank, int64_t low,
                             int64_t high) {
    int64_t last = high - (high > INT64_MIN);
    return declare(program, TNW_I32, shape, rank, (twi_range){low, last, true, false});
}

tnw_status twi_record_variable(tnw_variable *variable, twi_error *error) {
    tnw_tensor *value = variable->value;
    tnw_context *ctx = twi_context_of(value);
    tnw_program *program = twi_failed(value) ? NULL : ctx->recording;
    if (!program || variable->recorded_by)
        return TNW_OK;
    if (!TWI_RESERVE(program->variables, program->variables.count + 1))
        return twi_out_of_memory(error);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t = twi_stand_in(ctx, value->dtype, &value->shape);
    tnw_status status = twi_check_tensors("value", &t, 1, &ctx, error);
    if (status == TNW_OK) {
        program->variables.items[program->variables.count++] = (twi_variable_use){
            variable, twi_ref(value), twi_port_for(t), .after.slot = TWI_NO_SLOT};
        variable->refs++;
        variable->recorded_by = program;
        twi_variable_set(variable, t);
    }
    tnw_scope_end(scope);
    return status;
}

static void stop_recording(tnw_program *program) {
    program->ctx->recording = NULL;
    for (size_t i = 0; i < program->variables.count; i++) {
        twi_variable_use *use = &program->variables.items[i];
        twi_variable_set(use->variable, use->saved);
        twi_unref(use->saved);
        use->variable->recorded_by = NULL;
    }
}

/* Gives the result a node of its own, so that it gets a slot even if it is an input or repeats. */
static tnw_status add_root(tnw_tensor *t, twi_port *port, twi_error *error) {
    tnw_context *ctx;
    tnw_tensor *root = t->storage ? twi_node(twi_context_of(t), TWI_NODE_CAST, twi_value_dtype(t),
                                             &t->shape, &t, 1)
                                  : t;
    TWI_TRY(twi_check_tensors("record", &root, 1, &ctx, error));
    *port = twi_port_for(root);
    return TNW_OK;
}

/* `all` gathers the guards of the results as one. */
static tnw_status add_result(tnw_tensor *t, twi_port *port, tnw_tensor *all, twi_error *error) {
    return twi_add_guard(all, t->guard) ? add_root(t, port, error) : twi_out_of_memory(error);
}

static tnw_status gather_results(tnw_program *program, tnw_tensor *const *outputs, int count,
                                 twi_error *error) {
    tnw_tensor *all = twi_node(program->ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, NULL, 0);
    if (twi_failed(all) || !TWI_RESERVE(program->outputs, (size_t)count))
        return twi_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        twi_port *port = &program->outputs.items[program->outputs.count++];
        *port = (twi_port){0};
        TWI_TRY(add_result(outputs[i], port, all, error));
    }
    for (size_t i = 0; i < program->variables.count; i++) {
        twi_variable_use *use = &program->variables.items[i];
        use->assigned = use->variable->value != use->before.tensor;
        use->before.tensor->replaced = use->assigned;
        program->assigns |= use->assigned;
        if (use->assigned)
            TWI_TRY(add_result(use->variable->value, &use->after, all, error));
    }
    return all->guard ? add_root(all->guard, &program->guard, error) : TNW_OK;
}

static tnw_status compile(tnw_program *program, tnw_tensor *const *outputs, int count,
                          twi_error *error) {
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("record", outputs, count, &ctx, error));
    if (count && ctx != program->ctx)
        return twi_fail(error, TNW_ERROR_VALUE, "record: an output belongs to a different context");
    TWI_TRY(gather_results(program, outputs, count, error));
    return twi_compile_program(program, error);
}

tnw_status tnw_record_end(tnw_program *program, tnw_tensor *const *outputs, int count) {
    twi_error error;
    if (check_recording(program, &error) != TNW_OK)
        return twi_report(program ? program->ctx : NULL, &error);
    tnw_scope scope = tnw_scope_begin(program->ctx);
    tnw_status status = compile(program, outputs, count, &error);
    stop_recording(program);
    tnw_scope_end(scope);
    if (status == TNW_OK)
        return TNW_OK;
    twi_release_graph(program);
    twi_plan_free(&program->plan);
    program->failure = error;
    return twi_report(program->ctx, &error);
}

void tnw_program_release(tnw_program *program) {
    if (!program || !program->ctx)
        return;
    tnw_context *ctx = program->ctx;
    if (ctx->recording == program)
        stop_recording(program);
    for (size_t i = 0; i < program->variables.count; i++)
        tnw_variable_release(program->variables.items[i].variable);
    twi_release_graph(program);
    twi_unref(program->no_fault);
    program->plan.backend = ctx->backend;
    ctx->program_count--;
    if (ctx->opened)
        twi_leave_workspace(&program->plan, !ctx->program_count);
    twi_plan_free(&program->plan);
    free(program->inputs.items);
    free(program->outputs.items);
    free(program->variables.items);
    free(program);
    twi_graph_release(&ctx->graph);
}
