/* Variables and recorded programs. */
#ifndef TWI_RUNTIME_PROGRAM_PROGRAM_H
#define TWI_RUNTIME_PROGRAM_PROGRAM_H

#include "runtime/runtime.h"

struct tnw_variable {
    size_t refs; /* the caller's, and those of programs; 0 in the static one */
    tnw_tensor *value;
    tnw_program *recorded_by;      /* set while `value` is that recording's */
    const struct twi_state *state; /* set if an optimiser keeps it for one of its parameters */
};

#define TWI_NO_SLOT UINT32_MAX

/* A tensor that goes into or out of each run. */
typedef struct twi_port {
    tnw_tensor *tensor; /* its node in the recorded graph, while that is kept */
    tnw_dtype dtype;
    twi_shape shape;
    twi_range range;
    uint32_t slot;
} twi_port;

typedef struct twi_variable_use {
    tnw_variable *variable;
    tnw_tensor *saved; /* the real value, while recording */
    twi_port before, after;
    bool assigned;
} twi_variable_use;

struct tnw_program {
    tnw_context *ctx; /* NULL in the static ones */
    twi_error failure;
    TWI_VECTOR(twi_port) inputs;
    TWI_VECTOR(twi_port) outputs;
    TWI_VECTOR(twi_variable_use) variables;
    twi_port guard; /* of dtype TNW_NO_DTYPE if there is none */
    /* A gated program skips its assignments if its guard fires, or that of its inputs, which comes
     * in through this port. Gating costs a little, so it waits until there is a guard. */
    twi_port input_guard;
    tnw_tensor *no_fault; /* what stands for that guard in a run that has none */
    bool assigns, gated;
    twi_plan plan;
    uint64_t runs;
};

/* Called before a variable is read or assigned: a recording swaps its value for a stand-in. */
tnw_status twi_record_variable(tnw_variable *variable, twi_error *error);

/* ---- compile.c ---- */

twi_port twi_port_for(tnw_tensor *t);

/* A tensor with no data that stands for an input or a variable while recording. The planner takes
 * it for a stored one. */
tnw_tensor *twi_stand_in(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape);

/* Plans the recorded graph. Then it lets that go, unless it may yet have to be gated. */
tnw_status twi_compile_program(tnw_program *program, twi_error *error);

/* Replaces the plan by one that is gated. After a failure the program is as it was. */
tnw_status twi_gate_program(tnw_program *program, twi_error *error);

void twi_release_graph(tnw_program *program);

/* ---- gate.c ---- */

/* Changes to a recorded graph, which last only while it is planned. Zero is none. */
typedef struct twi_gating {
    TWI_VECTOR(struct twi_gated_node) nodes;
    TWI_VECTOR(struct twi_swap) swaps;
} twi_gating;

/* Rewrites each assignment to keep the old value if a guard of the program fires. It needs an open
 * scope. Call twi_ungate afterwards, even if it fails. */
tnw_status twi_gate(tnw_program *program, twi_gating *gating, twi_error *error);
void twi_ungate(twi_gating *gating);

/* Lets go of what the graph holds for gradients, such as a binding's callbacks. */
tnw_status twi_drop_rules(tnw_program *program, twi_error *error);

/* ---- workspace.c ---- */

/* Gives a recorded plan its working memory, until twi_plan_unbind. */
tnw_status twi_borrow_workspace(twi_plan *plan, twi_error *error);

/* Call it for a plan that will not run again. `last` is set if its context has no other program. */
void twi_leave_workspace(const twi_plan *plan, bool last);

/* ---- variable.c ---- */

/* Takes a reference to `value`, and drops that to the old one. */
void twi_variable_set(tnw_variable *variable, tnw_tensor *value);

#endif
