/* An optimiser, as its steps and checkpoints see it. */
#ifndef TWI_RUNTIME_OPTIMIZER_H
#define TWI_RUNTIME_OPTIMIZER_H

#include "runtime/program.h"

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
    uint64_t step_serial; /* the graph's next, when the latest step began */
    tnw_tensor **undone;  /* for each variable, its value in a step that was undone, or NULL */
};

static inline int twi_variable_count(const tnw_optimizer *o) { return o->count + o->state_count; }

void twi_forget_undone(tnw_optimizer *o);

#endif
