/* Recording a program: ops build a graph on stand-ins, which is planned once and then let go. */
#include "ops/ops.h"
#include "runtime/program.h"

#include <stdlib.h>

/* Nothing writes to them. */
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

static twi_port port_for(tnw_tensor *t) {
    return (twi_port){twi_ref(t), t->dtype, t->shape, t->range, TWI_NO_SLOT};
}

/* To the planner it looks like stored data. */
static tnw_tensor *stand_in(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape) {
    tnw_tensor *t = twi_node(ctx, TWI_NODE_DATA, dtype, shape, NULL, 0);
    if (!twi_is_settled(t)) {
        t->symbolic = true;
        t->storage = twi_storage_retain(&ctx->unbound);
    }
    return t;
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
    tnw_tensor *t = stand_in(ctx, dtype, &shape);
    if (!twi_failed(t)) {
        t->range = range;
        program->inputs.items[program->inputs.count++] = port_for(t);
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
    tnw_tensor *t = stand_in(ctx, value->dtype, &value->shape);
    tnw_status status = twi_check_tensors("value", &t, 1, &ctx, error);
    if (status == TNW_OK) {
        program->variables.items[program->variables.count++] =
            (twi_variable_use){variable, twi_ref(value), port_for(t), .after.slot = TWI_NO_SLOT};
        variable->refs++;
        variable->recorded_by = program;
        twi_variable_set(variable, t);
    }
    tnw_scope_end(scope);
    return status;
}

static void let_go(twi_port *port) {
    twi_unref(port->tensor);
    port->tensor = NULL;
}

static void stop_recording(tnw_program *program) {
    program->ctx->recording = NULL;
    for (size_t i = 0; i < program->variables.count; i++) {
        twi_variable_use *use = &program->variables.items[i];
        twi_variable_set(use->variable, use->saved);
        twi_unref(use->saved);
        use->variable->recorded_by = NULL;
        let_go(&use->before);
        let_go(&use->after);
    }
    for (size_t i = 0; i < program->inputs.count; i++)
        let_go(&program->inputs.items[i]);
    for (size_t i = 0; i < program->outputs.count; i++)
        let_go(&program->outputs.items[i]);
    let_go(&program->guard);
}

/* ---- Planning ---- */

typedef TWI_VECTOR(tnw_tensor *) root_list;

/* Gives the result a node of its own, so that it gets a slot even if it is an input or repeats. */
static tnw_status add_root(root_list *roots, tnw_tensor *t, twi_port *port, twi_error *error) {
    tnw_context *ctx;
    tnw_tensor *root = t->storage ? twi_node(twi_context_of(t), TWI_NODE_CAST, twi_value_dtype(t),
                                             &t->shape, &t, 1)
                                  : t;
    TWI_TRY(twi_check_tensors("record", &root, 1, &ctx, error));
    *port = port_for(root);
    return TWI_PUSH(*roots, root) ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status gather_roots(tnw_program *program, tnw_tensor *const *outputs, int count,
                               root_list *roots, twi_error *error) {
    if (!TWI_RESERVE(program->outputs, (size_t)count))
        return twi_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        twi_port *port = &program->outputs.items[program->outputs.count++];
        *port = (twi_port){0};
        TWI_TRY(add_root(roots, outputs[i], port, error));
    }
    for (size_t i = 0; i < program->variables.count; i++) {
        twi_variable_use *use = &program->variables.items[i];
        use->assigned = use->variable->value != use->before.tensor;
        use->before.tensor->replaced = use->assigned;
        if (use->assigned)
            TWI_TRY(add_root(roots, use->variable->value, &use->after, error));
    }
    /* A node over all the roots has all their guards as one. */
    tnw_tensor *all = twi_node(program->ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, roots->items,
                               (int)roots->count);
    if (twi_failed(all))
        return twi_out_of_memory(error);
    return all->guard ? add_root(roots, all->guard, &program->guard, error) : TNW_OK;
}

static void note_port(twi_port *port) {
    if (port->tensor)
        port->slot =
            port->tensor->scratch ? ((twi_result_slot *)port->tensor->scratch)->slot : TWI_NO_SLOT;
}

/* Points each tensor that has a slot at its entry, or with `set` false clears that again. */
static void mark_slots(twi_plan *plan, bool set) {
    for (size_t i = 0; i < plan->kept.count; i++)
        plan->kept.items[i].tensor->scratch = set ? &plan->kept.items[i] : NULL;
    for (size_t i = 0; i < plan->stand_ins.count; i++)
        plan->stand_ins.items[i].tensor->scratch = set ? &plan->stand_ins.items[i] : NULL;
}

static tnw_status find_slots(tnw_program *program, twi_error *error) {
    size_t found = 0;
    mark_slots(&program->plan, true);
    for (size_t i = 0; i < program->inputs.count; i++) {
        note_port(&program->inputs.items[i]);
        found += program->inputs.items[i].slot != TWI_NO_SLOT;
    }
    for (size_t i = 0; i < program->variables.count; i++) {
        note_port(&program->variables.items[i].before);
        note_port(&program->variables.items[i].after);
        found += program->variables.items[i].before.slot != TWI_NO_SLOT;
    }
    for (size_t i = 0; i < program->outputs.count; i++)
        note_port(&program->outputs.items[i]);
    note_port(&program->guard);
    mark_slots(&program->plan, false);
    if (found != program->plan.stand_ins.count)
        return twi_fail(error, TNW_ERROR_VALUE, "record: a tensor comes from another recording");
    return TNW_OK;
}

static tnw_status compile(tnw_program *program, tnw_tensor *const *outputs, int count,
                          twi_error *error) {
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("record", outputs, count, &ctx, error));
    if (count && ctx != program->ctx)
        return twi_fail(error, TNW_ERROR_VALUE, "record: an output belongs to a different context");
    root_list roots = {0};
    program->plan = twi_plan_for(program->ctx);
    program->plan.recorded = true;
    tnw_status status = gather_roots(program, outputs, count, &roots, error);
    if (status == TNW_OK)
        status = twi_plan_build(&program->plan, roots.items, roots.count, error);
    free((void *)roots.items);
    TWI_TRY(status);
    TWI_TRY(find_slots(program, error));
    return twi_plan_prepare(&program->plan, error);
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
    twi_plan_free(&program->plan);
    free(program->inputs.items);
    free(program->outputs.items);
    free(program->variables.items);
    free(program);
    twi_graph_release(&ctx->graph);
}
