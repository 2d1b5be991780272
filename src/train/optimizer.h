/* An optimiser, as its steps and checkpoints see it. */
#ifndef TWI_TRAIN_OPTIMIZER_H
#define TWI_TRAIN_OPTIMIZER_H

#include "runtime/program/program.h"

#define TWI_MASTER_ROLE "master_weight"
#define TWI_LEAST_SCALE 0x1p-14
#define TWI_MOST_SCALE 0x1p64

typedef struct twi_state {
    const tnw_optimizer *optimizer;
    int position;     /* of its parameter, or -1 */
    const char *role; /* static: "step", "exp_avg" and so on */
    char name[48];
} twi_state;

/* The last three are places among the optimiser's variables, or 0 where it has no such state. */
typedef struct twi_parameter_info {
    int group;
    int owner; /* its first position, if it is tied; else its own */
    int moments, master, grad_sum;
} twi_parameter_info;

struct tnw_optimizer {
    tnw_context *ctx; /* NULL in the static ones */
    twi_error failure;
    bool is_adamw;
    tnw_step_options options;
    int count, group_count, state_count; /* the first, of parameters */
    tnw_parameter_group *groups;         /* in `arena`, as are `infos` and `states` */
    twi_parameter_info *infos;
    /* Places among the variables, or 0. The norm comes last, and is no part of a checkpoint. */
    int step, rate, micro_step, loss_scale, growth_step, grad_norm;
    tnw_variable **variables; /* the parameters, then the state */
    twi_state *states;
    const char **keys; /* the caller's names for the parameters, in `arena`; or NULL */
    twi_arena arena;
    /* The graph's next serial when the latest step began, and when the one before it did. */
    uint64_t step_serial, forward_serial;
    bool gave_scale; /* so the loss is taken to be scaled */
    bool lost_step;  /* a step was undone, and then freed to make room */
};

static inline int twi_variable_count(const tnw_optimizer *o) { return o->count + o->state_count; }

static inline bool twi_is_frozen(const tnw_optimizer *o, int position) {
    return o->groups[o->infos[position].group].frozen;
}

static inline bool twi_is_trained(const tnw_optimizer *o, int position) {
    return o->infos[position].owner == position && !twi_is_frozen(o, position);
}

static inline bool twi_is_stepped(const tnw_optimizer *o, int index) {
    return (index < o->count ? twi_is_trained(o, index) : index != o->rate) &&
           o->variables[index]->value->numel;
}

/* ---- settings.c ---- */

/* Checks that a setting is from 0 up to `limit`. */
tnw_status twi_check_setting(const char *name, double value, double limit, twi_error *error);

/* Checks the optimiser's groups and options. */
tnw_status twi_check_settings(const tnw_optimizer *o, twi_error *error);

/* `rate` times the schedule's factor after `count` updates. */
tnw_tensor *twi_scheduled(const tnw_step_options *options, tnw_tensor *rate, tnw_tensor *count);

/* ---- gradients.c ---- */

/* Has the costly part of a gradient stored where the backward pass makes it. Fused into a later
 * kernel, it would keep its layer's activations until then. */
void twi_settle_gradient(tnw_tensor *grad);

/* The 2-norm of the tensors that are not NULL, in f32. It overwrites the list. */
tnw_tensor *twi_global_norm(tnw_context *ctx, tnw_tensor **grads, int count);
tnw_tensor *twi_clip_factor(tnw_tensor *norm, double max_norm);

/* ---- undo.c ---- */

/* Undoes the latest step, with the assignments of its forward pass. It does nothing if one of the
 * step's variables has since been evaluated or assigned. */
void twi_undo_step(tnw_optimizer *o);

/* Puts an undone step back, if there is one and its variables have not changed since. */
tnw_status twi_redo_step(tnw_optimizer *o, twi_error *error);
void twi_forget_step(tnw_optimizer *o);

#endif
