/* Running a recorded program: its slots are pointed at this run's tensors, and its steps run. */
#include "ops/ops.h"
#include "runtime/program/program.h"

#include <stdlib.h>

/* One run. `results` lists the outputs, then the variables' new values, then the guard. */
typedef struct run {
    tnw_program *program;
    tnw_tensor *const *inputs;
    tnw_tensor *guarded; /* carries the guards and updates of all that goes in */
    tnw_tensor **results;
    twi_error error;
} run;

static tnw_status passed_on(run *r, const tnw_tensor *t) {
    if (twi_failed(t))
        r->error = *t->error;
    return tnw_tensor_status(t);
}

static tnw_status add_guard(run *r, tnw_tensor *t, tnw_tensor *guard) {
    return twi_add_guard(t, guard) ? TNW_OK : twi_out_of_memory(&r->error);
}

static tnw_status check_input(run *r, int i) {
    const twi_port *port = &r->program->inputs.items[i];
    tnw_tensor *t = r->inputs[i];
    if (t->dtype != port->dtype || !twi_shape_equal(&t->shape, &port->shape))
        return twi_fail(&r->error, t->dtype != port->dtype ? TNW_ERROR_TYPE : TNW_ERROR_VALUE,
                        "run: input %d was recorded as %s %s, not %s %s", i,
                        tnw_dtype_name(port->dtype), TWI_SHOW(&port->shape),
                        tnw_dtype_name(t->dtype), TWI_SHOW(&t->shape));
    twi_join_updates(&r->guarded->updates, t->updates);
    if (!port->range.known)
        return add_guard(r, r->guarded, t->guard);
    tnw_tensor *checked = twi_within_declared(i, t, port->range.low, port->range.high);
    TWI_TRY(passed_on(r, checked));
    return add_guard(r, r->guarded, checked->guard);
}

static tnw_status check_run(run *r, int input_count, tnw_tensor *const *outputs, int output_count) {
    tnw_program *program = r->program;
    tnw_context *ctx;
    if (program->ctx->recording)
        return twi_fail(&r->error, TNW_ERROR_VALUE, "run: a program is being recorded");
    if (input_count != (int)program->inputs.count || output_count != (int)program->outputs.count ||
        (output_count && !outputs))
        return twi_fail(&r->error, TNW_ERROR_VALUE,
                        "run: the program has %zu inputs and %zu outputs, not %d and %d",
                        program->inputs.count, program->outputs.count, input_count,
                        outputs ? output_count : 0);
    TWI_TRY(twi_check_tensors("run", r->inputs, input_count, &ctx, &r->error));
    if (input_count && ctx != program->ctx)
        return twi_fail(&r->error, TNW_ERROR_VALUE,
                        "run: the inputs belong to a different context");
    r->guarded = twi_node(program->ctx, TWI_NODE_UNSET, TNW_U32, &(twi_shape){0}, NULL, 0);
    TWI_TRY(passed_on(r, r->guarded));
    for (int i = 0; i < input_count; i++)
        TWI_TRY(check_input(r, i));
    return TNW_OK;
}

static tnw_status stored(run *r, tnw_tensor *t) {
    bool ready = t->storage && !t->symbolic;
    return ready || !t->numel ? TNW_OK : twi_evaluate(r->program->ctx, &t, 1, &r->error);
}

/* A variable that the program overwrites must share its memory with no one. */
static tnw_status ready_variable(run *r, const twi_variable_use *use) {
    tnw_variable *variable = use->variable;
    if (use->before.slot == TWI_NO_SLOT)
        return TNW_OK;
    TWI_TRY(stored(r, variable->value));
    tnw_tensor *value = variable->value;
    if (!r->program->plan.slots.items[use->before.slot].overwritten ||
        (value->refs == 1 && twi_storage_is_private(value->storage)))
        return TNW_OK;
    tnw_scope scope = twi_enter(value);
    tnw_tensor *copy = tnw_concat((tnw_tensor *[]){tnw_reshape(value, TNW_SHAPE(-1))}, 1, 0);
    copy = twi_reshaped(copy, &value->shape);
    tnw_status status = passed_on(r, copy);
    if (status == TNW_OK && (status = stored(r, copy)) == TNW_OK)
        twi_variable_set(variable, copy);
    tnw_scope_end(scope);
    return status;
}

/* A variable that was made from a guarded tensor has that guard until a read clears it. */
static tnw_status note_variables(run *r) {
    for (size_t i = 0; i < r->program->variables.count; i++) {
        const twi_variable_use *use = &r->program->variables.items[i];
        const tnw_tensor *value = use->variable->value;
        if (use->before.slot == TWI_NO_SLOT)
            continue;
        twi_join_updates(&r->guarded->updates, value->updates);
        TWI_TRY(add_guard(r, r->guarded, value->guard));
    }
    return TNW_OK;
}

/* Sets `*fault` to what goes into the port `input_guard`, if the program is gated. */
static tnw_status ready_gate(run *r, tnw_tensor **fault) {
    tnw_program *program = r->program;
    tnw_tensor *guard = r->guarded->guard;
    if (guard && program->assigns && !program->gated)
        TWI_TRY(twi_gate_program(program, &r->error));
    *fault = guard ? guard : program->no_fault;
    if (!program->gated || (!guard && !program->guard.dtype))
        return TNW_OK;
    TWI_TRY(stored(r, *fault));
    return twi_begin_update(program->ctx, *fault, &r->error);
}

static void bind(twi_plan *plan, const twi_port *port, const tnw_tensor *t) {
    if (port->slot != TWI_NO_SLOT)
        plan->slots.items[port->slot].storage = twi_storage_retain(t->storage);
}

static tnw_status bind_inputs(run *r) {
    tnw_program *program = r->program;
    tnw_tensor *fault;
    for (size_t i = 0; i < program->inputs.count; i++)
        TWI_TRY(stored(r, r->inputs[i]));
    TWI_TRY(note_variables(r));
    TWI_TRY(ready_gate(r, &fault));
    for (size_t i = 0; i < program->variables.count; i++)
        TWI_TRY(ready_variable(r, &program->variables.items[i]));
    for (size_t i = 0; i < program->inputs.count; i++)
        bind(&program->plan, &program->inputs.items[i], r->inputs[i]);
    for (size_t i = 0; i < program->variables.count; i++)
        bind(&program->plan, &program->variables.items[i].before,
             program->variables.items[i].variable->value);
    bind(&program->plan, &program->input_guard, fault);
    return TNW_OK;
}

/* Makes the tensor that a slot will hold once the program has run. */
static tnw_status make_result(run *r, const twi_port *port, tnw_tensor **result) {
    twi_plan *plan = &r->program->plan;
    tnw_tensor *t = *result =
        twi_node(r->program->ctx, TWI_NODE_DATA, port->dtype, &port->shape, NULL, 0);
    if (twi_has_no_values(t))
        return passed_on(r, t);
    twi_slot *slot = &plan->slots.items[port->slot];
    if (!slot->storage)
        TWI_TRY(
            plan->backend->ops->allocate(plan->backend, slot->bytes, &slot->storage, &r->error));
    t->storage = twi_storage_retain(slot->storage);
    return TNW_OK;
}

static tnw_status make_results(run *r, tnw_tensor **values) {
    tnw_program *program = r->program;
    if (program->guard.dtype) {
        TWI_TRY(make_result(r, &program->guard, &values[program->variables.count]));
        TWI_TRY(add_guard(r, r->guarded, values[program->variables.count]));
    }
    for (size_t i = 0; i < program->outputs.count; i++) {
        TWI_TRY(make_result(r, &program->outputs.items[i], &r->results[i]));
        TWI_TRY(add_guard(r, r->results[i], r->guarded->guard));
        r->results[i]->updates = r->guarded->updates;
        /* The range of its values is kept, so that an argmax can index the next run with no check
         * on the device. */
        r->results[i]->range = program->outputs.items[i].range;
    }
    for (size_t i = 0; i < program->variables.count; i++) {
        const twi_variable_use *use = &program->variables.items[i];
        if (use->assigned)
            TWI_TRY(make_result(r, &use->after, &values[i]));
        if (use->assigned && use->before.slot != TWI_NO_SLOT)
            TWI_TRY(add_guard(r, values[i], use->variable->value->guard));
    }
    return TNW_OK;
}

static void set_variables(run *r, tnw_tensor **values) {
    tnw_program *program = r->program;
    twi_updates updates = r->guarded->updates;
    tnw_tensor *guard = r->guarded->guard;
    /* A guard older than this run came with an input, which may never be read, so its error cannot
     * be left to the results. */
    if (program->gated && guard)
        twi_join_updates(&updates, twi_note_update(program->ctx, guard, r->guarded->serial,
                                                   guard->serial > r->guarded->serial));
    for (size_t i = 0; i < program->variables.count; i++)
        if (values[i]) {
            values[i]->updates = updates;
            twi_variable_set(program->variables.items[i].variable, values[i]);
        }
}

/* All that can fail comes before the first kernel, so that a failed run changes no variable. */
static tnw_status execute(run *r) {
    tnw_program *program = r->program;
    size_t outputs = program->outputs.count;
    r->results =
        (tnw_tensor **)calloc(outputs + program->variables.count + 1, sizeof(tnw_tensor *));
    if (!r->results)
        return twi_out_of_memory(&r->error);
    tnw_tensor **values = r->results + outputs;
    TWI_TRY(bind_inputs(r));
    TWI_TRY(make_results(r, values));
    TWI_TRY(twi_borrow_workspace(&program->plan, &r->error));
    program->plan.interrupt = program->ctx->interrupt;
    TWI_TRY(twi_plan_run(&program->plan, &r->error));
    set_variables(r, values);
    /* If outputs come back as inputs and nobody reads them, their guards form a chain that grows
     * with each run. Evaluating now and then cuts it. A failure only lets it grow, so all but an
     * interrupt are ignored. */
    if (r->guarded->guard && ++program->runs % 64 == 0) {
        program->ctx->interrupt.should_stop = NULL;
        stored(r, r->guarded->guard);
        program->ctx->interrupt.should_stop = program->plan.interrupt.should_stop;
    }
    return program->plan.backend->ops->start(program->plan.backend, &r->error);
}

static tnw_status try_run(run *r, int input_count, tnw_tensor *const *outputs, int output_count) {
    if (!r->program)
        return twi_fail(&r->error, TNW_ERROR_VALUE, "run: the program is NULL");
    if (r->program->failure.code) {
        r->error = r->program->failure;
        return r->error.code;
    }
    TWI_TRY(check_run(r, input_count, outputs, output_count));
    r->program->ctx->graph.busy++;
    tnw_status status = execute(r);
    r->program->ctx->graph.busy--;
    twi_plan_unbind(&r->program->plan);
    return status;
}

tnw_status tnw_run(tnw_program *program, tnw_tensor *const *inputs, int input_count,
                   tnw_tensor **outputs, int output_count) {
    tnw_context *ctx = program ? program->ctx : NULL;
    run r = {program, inputs};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_status status = try_run(&r, input_count, outputs, output_count);
    twi_scope_return_all(scope, r.results, outputs, output_count,
                         status == TNW_OK ? NULL : &r.error);
    free((void *)r.results);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &r.error);
}
