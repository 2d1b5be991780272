/* Optimisers, with PyTorch's update rules; and checkpoints of variables. */
#ifndef TENWEFT_OPTIM_H
#define TENWEFT_OPTIM_H

#include "program.h"

/* ---- Optimisers ---- */

typedef struct tnw_optimizer tnw_optimizer;

/* Start from TNW_SGD_OPTIONS_INIT. */
typedef struct tnw_sgd_options {
    bool nesterov;
    double momentum, weight_decay;
} tnw_sgd_options;
#define TNW_SGD_OPTIONS_INIT {false, 0, 0}

/* Start from TNW_ADAMW_OPTIONS_INIT. */
typedef struct tnw_adamw_options {
    double beta1, beta2, eps, weight_decay;
} tnw_adamw_options;
#define TNW_ADAMW_OPTIONS_INIT {0.9, 0.999, 1e-8, 0.01}

/* The parameters are float variables, which the optimiser keeps alive. One that is listed twice is
 * tied: it is updated once, with the sum of its gradients. For those of f16 or bf16 the optimiser
 * keeps master weights in f32, so that small updates add up. NULL options are the defaults. Check
 * tnw_optimizer_status, and release the optimiser even if it failed. */
TNW_API tnw_optimizer *tnw_sgd_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                   double learning_rate, const tnw_sgd_options *options);
TNW_API tnw_optimizer *tnw_adamw_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                     double learning_rate, const tnw_adamw_options *options);

typedef enum tnw_update_rule { TNW_UPDATE_SGD, TNW_UPDATE_ADAMW } tnw_update_rule;

/* The settings of some parameters. There are no defaults, and those of the other rule must be 0. */
typedef struct tnw_parameter_group {
    double learning_rate, weight_decay;
    double beta1, beta2, eps; /* AdamW's */
    double momentum;          /* SGD's, as is the next */
    bool nesterov;
    bool frozen; /* they have no state and never change, and their gradients are not computed */
} tnw_parameter_group;

/* Start from TNW_STEP_OPTIONS_INIT. All of this happens on the device, so one recording serves
 * every step. */
typedef struct tnw_step_options {
    /* Each call of tnw_optimizer_step adds to a sum, and every nth updates with the mean. */
    int accumulate;
    /* The rate rises from 0 over `warmup_steps` updates. Unless `total_steps` is 0, it then falls
     * along a cosine, to `final_ratio` of itself after that many updates in all. */
    int warmup_steps, total_steps;
    double final_ratio;
    double max_grad_norm; /* an update's gradients are clipped to this; 0 for no clipping */
    /* The first scale of tnw_optimizer_grad, or 0 for none. An update whose gradients have no
     * finite norm is skipped, and multiplies the scale by `backoff_factor`. `growth_interval`
     * updates in a row multiply it by `growth_factor`. It stays from 2^-14 to 2^64. */
    double loss_scale, growth_factor, backoff_factor;
    int growth_interval;
} tnw_step_options;
#define TNW_STEP_OPTIONS_INIT {1, 0, 0, 0, 0, 0, 2, 0.5, 2000}

/* The general form of those two. Parameter i is in `groups[group_of[i]]`, or with NULL in the
 * first. The optimiser's rate is the first group's, and the other rates keep their ratio to it. */
TNW_API tnw_optimizer *tnw_optimizer_new(tnw_context *ctx, tnw_update_rule rule,
                                         tnw_variable *const *parameters, const int *group_of,
                                         int count, const tnw_parameter_group *groups,
                                         int group_count, const tnw_step_options *options);

/* Why it could not be made, with the message in tnw_last_error. Its other calls fail likewise. */
TNW_API tnw_status tnw_optimizer_status(const tnw_optimizer *optimizer);

/* NULL is allowed. */
TNW_API void tnw_optimizer_release(tnw_optimizer *optimizer);

/* tnw_grad with loss scaling, if the optimiser has that: the backward pass works on scaled numbers,
 * and `grads` are the true gradients, in f32. */
TNW_API tnw_status tnw_optimizer_grad(tnw_optimizer *optimizer, tnw_tensor *loss,
                                      tnw_tensor *const *inputs, int count, tnw_tensor **grads);

/* For a backward pass of your own: multiply the loss by this, and divide the gradients by it in
 * f32. An optimiser with loss scaling refuses to step until this or tnw_optimizer_grad has been
 * called. */
TNW_API tnw_tensor *tnw_optimizer_loss_scale(tnw_optimizer *optimizer);

/* Assigns the parameters and the state their next values, given a gradient for each parameter. That
 * may be NULL for a frozen one, and for the later places of a tied one. It may be recorded. Like
 * any assignment it is lazy. Bad gradients change nothing, even those that rest on an index which
 * only the device finds to be out of range. */
TNW_API tnw_status tnw_optimizer_step(tnw_optimizer *optimizer, tnw_tensor *const *grads,
                                      int count);

/* Queues the steps so far, as tnw_eval does. A loop that is not recorded calls this after ending
 * each step's scope, so that the updates are made in place. If it fails, the latest step is undone,
 * unless a part of it was evaluated before; calling this again takes that step after all. */
TNW_API tnw_status tnw_optimizer_eval(tnw_optimizer *optimizer);

/* Later steps use this rate, including those of programs that are already recorded. This
 * call cannot itself be recorded. */
TNW_API tnw_status tnw_optimizer_set_learning_rate(tnw_optimizer *optimizer, double learning_rate);

/* The rate of the next update, after the schedule. */
TNW_API tnw_tensor *tnw_optimizer_current_rate(tnw_optimizer *optimizer);

/* The norm of the latest step's gradients before clipping; with accumulation, of their mean so far.
 * It needs clipping or loss scaling. */
TNW_API tnw_tensor *tnw_optimizer_grad_norm(tnw_optimizer *optimizer);

/* Gives the parameters names, which it copies. They matter only where a checkpoint is saved or
 * loaded without the parameters themselves: the state then goes by these, not by position. */
TNW_API tnw_status tnw_optimizer_name_parameters(tnw_optimizer *optimizer, const char *const *names,
                                                 int count);

/* The state, which the optimiser owns: "optimizer.step" (i32), "optimizer.learning_rate", and for
 * parameter N "optimizer.N.momentum_buffer" if SGD has momentum, or AdamW's "optimizer.N.exp_avg"
 * and "optimizer.N.exp_avg_sq", and "optimizer.N.master_weight" if it is a half (all f32).
 * Accumulation adds "optimizer.micro_step" (i32) and "optimizer.N.grad_sum"; loss scaling adds
 * "optimizer.loss_scale" and "optimizer.growth_step" (i32). An index that is out of range gives
 * NULL. */
TNW_API int tnw_optimizer_state_count(const tnw_optimizer *optimizer);
TNW_API const char *tnw_optimizer_state_name(const tnw_optimizer *optimizer, int index);
TNW_API tnw_variable *tnw_optimizer_state(const tnw_optimizer *optimizer, int index);

/* Sets `*norm` to the 2-norm of all the gradients together, in f32, and `clipped` to them times
 * min(1, max_norm / (norm + 1e-6)), each in its own dtype. `clipped` may be `grads`. */
TNW_API tnw_status tnw_clip_by_global_norm(tnw_tensor *const *grads, int count, double max_norm,
                                           tnw_tensor **clipped, tnw_tensor **norm);

/* ---- Checkpoints ----
 *
 * Safetensors files of the named variables and, unless it is NULL, the optimiser's state, which
 * goes by the names of its parameters, in any order. A failure's message is in tnw_last_error. */

/* Replaces `path` only once the new file is whole and on the disk. */
TNW_API tnw_status tnw_checkpoint_save(tnw_context *ctx, const char *path, const char *const *names,
                                       tnw_variable *const *variables, int count,
                                       const tnw_optimizer *optimizer);

/* Each name must be in the file, with its variable's shape and dtype. Other tensors there are an
 * error, unless they make up a whole part, such as the optimiser. After a failure no variable has
 * changed. */
TNW_API tnw_status tnw_checkpoint_load(tnw_context *ctx, const char *path, const char *const *names,
                                       tnw_variable *const *variables, int count,
                                       tnw_optimizer *optimizer);

#endif
