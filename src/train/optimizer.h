/* An optimiser, as its steps and checkpoints see it. */
#ifndef TWI_TRAIN_OPTIMIZER_H
#define TWI_TRAIN_OPTIMIZER_H

#include "runtime/program/program.h"

/* The state is these two, then each parameter's moments, then the master weights of the parameters
 * that are f16 or bf16. */
enum { TWI_STEP, TWI_RATE, TWI_FIRST_MOMENT };

#define TWI_MASTER_ROLE "master_weight"

typedef struct twi_state {
    const tnw_optimizer *optimizer;
    int position;     /* of its parameter, or -1 */
    const char *role; /* static: "step", "exp_avg" and so on */
    char name[48];
} twi_state;

struct tnw_optimizer {
    tnw_context *ctx; /* NULL in the static ones */
    twi_error failure;
    bool is_adamw;
    tnw_sgd_options sgd;
    tnw_adamw_options adamw;
    int count, moments; /* of parameters; of moments for each */
    int state_count;
    tnw_variable **variables; /* the parameters, then the state */
    twi_state *states;
    const char **keys; /* the caller's names for the parameters, in `arena`; or NULL */
    twi_arena arena;
    /* The graph's next serial when the latest step began, and when the one before it did. */
    uint64_t step_serial, forward_serial;
    bool lost_step; /* a step was undone, and then freed to make room */
};

static inline int twi_variable_count(const tnw_optimizer *o) { return o->count + o->state_count; }

static inline bool twi_is_stepped(const tnw_optimizer *o, int index) {
    return index != o->count + TWI_RATE && o->variables[index]->value->numel;
}

/* ---- undo.c ---- */

/* Undoes the latest step, with the assignments of its forward pass. It does nothing if one of the
 * step's variables has since been evaluated or assigned. */
void twi_undo_step(tnw_optimizer *o);

/* Puts an undone step back, if there is one and its variables have not changed since. */
tnw_status twi_redo_step(tnw_optimizer *o, twi_error *error);
void twi_forget_step(tnw_optimizer *o);

#endif
