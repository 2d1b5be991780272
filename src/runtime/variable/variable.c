#include "ops/ops.h"
#include "runtime/program/program.h"

#include <stdlib.h>

/* This read-only object is returned when no variable can be allocated. */
static tnw_variable no_memory = {.value = &twi_no_memory_tensor};

tnw_variable *tnw_variable_new(tnw_tensor *initial) {
    tnw_variable *variable = calloc(1, sizeof *variable);
    if (!variable) {
        twi_report_no_memory(twi_context_of(initial));
        return &no_memory;
    }
    tnw_scope scope = twi_enter(initial);
    tnw_tensor *value = twi_bad_inputs("variable", &initial, 1);
    if (!value && initial->symbolic)
        value = twi_refuse(
            scope.ctx, TNW_ERROR_VALUE,
            "variable: its first value must not depend on a recording's inputs or variables");
    if (!value)
        value = initial->weak || twi_is_quantized(initial->dtype)
                    ? tnw_cast(initial, twi_value_dtype(initial))
                    : initial;
    variable->refs = 1;
    twi_variable_set(variable, value);
    tnw_scope_end(scope);
    return variable;
}

void tnw_variable_release(tnw_variable *variable) {
    if (variable && variable->refs && --variable->refs == 0) {
        twi_variable_set(variable, NULL);
        free(variable);
    }
}

void twi_variable_set(tnw_variable *variable, tnw_tensor *value) {
    tnw_tensor *old = variable->value;
    variable->value = twi_ref(value);
    if (old && twi_remembers(old) && old->rule.user == variable)
        old->rule.user = NULL;
    if (value && twi_remembers(value) && !value->rule.user)
        value->rule.user = variable;
    if (value && value->graph)
        value->variables++;
    if (old && old->graph) {
        old->variables--;
        old->superseded |= value && !value->symbolic;
    }
    twi_unref(old);
}

tnw_tensor *tnw_value(tnw_variable *variable) {
    twi_error error;
    if (!variable)
        return twi_refuse(NULL, TNW_ERROR_VALUE, "there is no variable");
    if (twi_record_variable(variable, &error) != TNW_OK)
        return twi_error_tensor(twi_context_of(variable->value), &error);
    return twi_result(variable->value);
}

static tnw_scope enter(const tnw_variable *variable) {
    return twi_enter(variable ? variable->value : NULL);
}

/* The value, or the old one if the device finds a fault. A recording gates its assignments all
 * together, at its end. */
static tnw_tensor *gated(tnw_tensor *value, tnw_tensor *old) {
    tnw_context *ctx = twi_context_of(value);
    tnw_tensor *guard = value->guard;
    if (!guard || twi_guard_is_clear(guard) || guard == old->guard || ctx->recording)
        return value;
    twi_error error;
    if (twi_begin_update(ctx, guard, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    tnw_tensor *t = twi_unless(guard, value, old);
    if (!twi_has_no_values(t))
        twi_join_updates(&t->updates, twi_note_update(ctx, guard, UINT64_MAX, false));
    return t;
}

/* Wraps a lazy value so that it keeps the old one until it is evaluated, for undo.c. */
static tnw_tensor *undoable(tnw_tensor *value, tnw_tensor *old) {
    if (twi_has_no_values(value) || value->storage || twi_context_of(value)->recording)
        return value;
    value->assigned = true;
    tnw_tensor *t = twi_remembering(value, old);
    if (!twi_failed(t)) {
        t->by_assign = true;
        t->in_forward_pass = t->graph->watching || t->graph->in_layer;
    }
    return t;
}

static tnw_status finish(tnw_scope scope, tnw_variable *variable, tnw_tensor *value) {
    if (!twi_failed(value))
        value = undoable(gated(value, variable->value), variable->value);
    tnw_status status = twi_failed(value) ? twi_report(scope.ctx, value->error) : TNW_OK;
    if (status == TNW_OK) {
        value->assigned = true;
        twi_variable_set(variable, value);
    }
    tnw_scope_end(scope);
    return status;
}

tnw_status tnw_assign(tnw_variable *variable, tnw_tensor *value) {
    tnw_scope scope = enter(variable);
    tnw_tensor *old = tnw_value(variable);
    tnw_tensor *bad = twi_bad_inputs("assign", (tnw_tensor *[]){old, value}, 2);
    return finish(scope, variable, bad ? bad : twi_assignable(old, value, &old->shape));
}

tnw_status tnw_assign_rows(tnw_variable *variable, int axis, tnw_tensor *start, tnw_tensor *rows) {
    tnw_scope scope = enter(variable);
    return finish(scope, variable, twi_set_rows(tnw_value(variable), axis, start, rows));
}
