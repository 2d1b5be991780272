/* From a recorded graph to a plan, whose slots each run points at its own tensors. */
#include "runtime/program/program.h"

#include <stdlib.h>

twi_port twi_port_for(tnw_tensor *t) {
    return (twi_port){twi_ref(t), t->dtype, t->shape, t->range, TWI_NO_SLOT};
}

tnw_tensor *twi_stand_in(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape) {
    tnw_tensor *t = twi_node(ctx, TWI_NODE_DATA, dtype, shape, NULL, 0);
    if (!twi_has_no_values(t)) {
        t->symbolic = true;
        t->storage = twi_storage_retain(&ctx->unbound);
    }
    return t;
}

static void visit_ports(tnw_program *program, void (*visit)(twi_port *port)) {
    for (size_t i = 0; i < program->inputs.count; i++)
        visit(&program->inputs.items[i]);
    for (size_t i = 0; i < program->variables.count; i++) {
        visit(&program->variables.items[i].before);
        visit(&program->variables.items[i].after);
    }
    for (size_t i = 0; i < program->outputs.count; i++)
        visit(&program->outputs.items[i]);
    visit(&program->guard);
    visit(&program->input_guard);
}

static void let_go(twi_port *port) {
    twi_unref(port->tensor);
    port->tensor = NULL;
}

void twi_release_graph(tnw_program *program) { visit_ports(program, let_go); }

static void note_slot(twi_port *port) {
    twi_result_slot *found = port->tensor ? port->tensor->scratch : NULL;
    port->slot = found ? found->slot : TWI_NO_SLOT;
}

/* Points each tensor that has a slot at its entry, or with `set` false clears that again. */
static void mark_slots(twi_plan *plan, bool set) {
    for (size_t i = 0; i < plan->kept.count; i++)
        plan->kept.items[i].tensor->scratch = set ? &plan->kept.items[i] : NULL;
    for (size_t i = 0; i < plan->stand_ins.count; i++)
        plan->stand_ins.items[i].tensor->scratch = set ? &plan->stand_ins.items[i] : NULL;
}

static tnw_status find_slots(tnw_program *program, twi_error *error) {
    mark_slots(&program->plan, true);
    visit_ports(program, note_slot);
    mark_slots(&program->plan, false);
    size_t found = program->input_guard.slot != TWI_NO_SLOT;
    for (size_t i = 0; i < program->inputs.count; i++)
        found += program->inputs.items[i].slot != TWI_NO_SLOT;
    for (size_t i = 0; i < program->variables.count; i++)
        found += program->variables.items[i].before.slot != TWI_NO_SLOT;
    if (found != program->plan.stand_ins.count)
        return twi_fail(error, TNW_ERROR_VALUE, "record: a tensor comes from another recording");
    return TNW_OK;
}

static tnw_status build(const tnw_program *program, twi_plan *plan, twi_error *error) {
    size_t count = 0;
    tnw_tensor **roots = (tnw_tensor **)calloc(
        program->outputs.count + program->variables.count + 1, sizeof(tnw_tensor *));
    if (!roots)
        return twi_out_of_memory(error);
    for (size_t i = 0; i < program->outputs.count; i++)
        roots[count++] = program->outputs.items[i].tensor;
    for (size_t i = 0; i < program->variables.count; i++)
        if (program->variables.items[i].assigned)
            roots[count++] = program->variables.items[i].after.tensor;
    if (program->guard.tensor)
        roots[count++] = program->guard.tensor;
    tnw_status status = twi_build_checked(program->ctx, plan, roots, count, error);
    free((void *)roots);
    return status;
}

/* Takes over `plan`, which is empty, and makes it the program's if it can be built. */
static tnw_status install(tnw_program *program, twi_plan plan, twi_error *error) {
    plan.recorded = true;
    tnw_status status = build(program, &plan, error);
    if (status == TNW_OK)
        status = twi_plan_prepare(&plan, error);
    twi_plan_free(status == TNW_OK ? &program->plan : &plan);
    TWI_TRY(status);
    program->plan = plan;
    return find_slots(program, error);
}

static tnw_status add_input_guard(tnw_program *program, twi_error *error) {
    tnw_context *ctx = program->ctx;
    tnw_tensor *made[] = {twi_stand_in(ctx, TNW_U32, &(twi_shape){0}),
                          tnw_from_host(ctx, TNW_U32, TNW_RANK_0, &(uint32_t){0})};
    TWI_TRY(twi_check_tensors("record", made, 2, &ctx, error));
    program->input_guard = twi_port_for(made[0]);
    program->no_fault = twi_ref(made[1]);
    return TNW_OK;
}

static tnw_status install_gated(tnw_program *program, twi_plan plan, twi_error *error) {
    twi_gating gating = {0};
    tnw_scope scope = tnw_scope_begin(program->ctx);
    tnw_status status = program->no_fault ? TNW_OK : add_input_guard(program, error);
    if (status == TNW_OK)
        status = twi_gate(program, &gating, error);
    if (status == TNW_OK)
        status = install(program, plan, error);
    twi_ungate(&gating);
    tnw_scope_end(scope);
    TWI_TRY(status);
    program->gated = true;
    return TNW_OK;
}

tnw_status twi_gate_program(tnw_program *program, twi_error *error) {
    twi_plan plan = twi_plan_for(program->ctx);
    plan.unfused = program->plan.unfused;
    plan.half_precision = program->plan.half_precision;
    plan.int8_activations = program->plan.int8_activations;
    TWI_TRY(install_gated(program, plan, error));
    twi_release_graph(program);
    return TNW_OK;
}

tnw_status twi_compile_program(tnw_program *program, twi_error *error) {
    bool gates = program->assigns && program->guard.tensor;
    TWI_TRY((gates ? install_gated : install)(program, twi_plan_for(program->ctx), error));
    if (gates || !program->assigns)
        twi_release_graph(program);
    else
        TWI_TRY(twi_drop_rules(program, error));
    /* Allocate now, so that a program that cannot fit fails here, and its first run is no slower
     * than the rest. */
    TWI_TRY(twi_borrow_workspace(&program->plan, error));
    twi_plan_unbind(&program->plan);
    return TNW_OK;
}
