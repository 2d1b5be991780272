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

/* The parameters are distinct float variables, which the optimiser keeps alive. For those of f16 or
 * bf16 it keeps master weights in f32, so that small updates add up. NULL options are
 * the defaults. Check tnw_optimizer_status, and release the optimiser even if it failed. */
TNW_API tnw_optimizer *tnw_sgd_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                   double learning_rate, const tnw_sgd_options *options);
TNW_API tnw_optimizer *tnw_adamw_new(tnw_context *ctx, tnw_variable *const *parameters, int count,
                                     double learning_rate, const tnw_adamw_options *options);

/* Why it could not be made, with the message in tnw_last_error. Its other calls fail likewise. */
TNW_API tnw_status tnw_optimizer_status(const tnw_optimizer *optimizer);

/* NULL is allowed. */
TNW_API void tnw_optimizer_release(tnw_optimizer *optimizer);

/* Assigns the parameters and the state their next values, given a gradient for each parameter. It
 * may be recorded. Like any assignment it is lazy. Bad gradients change nothing, even those that
 * rest on an index which only the device finds to be out of range. */
TNW_API tnw_status tnw_optimizer_step(tnw_optimizer *optimizer, tnw_tensor *const *grads,
                                      int count);

/* Queues the steps so far, as tnw_eval does. A loop that is not recorded calls this after ending
 * each step's scope, so that the updates are made in place. If it fails, the latest step is undone,
 * unless a part of it was evaluated before; calling this again takes that step after all. */
TNW_API tnw_status tnw_optimizer_eval(tnw_optimizer *optimizer);

/* Later steps use this rate, including those of programs that are already recorded. This
 * call cannot itself be recorded. */
TNW_API tnw_status tnw_optimizer_set_learning_rate(tnw_optimizer *optimizer, double learning_rate);

/* Gives the parameters names, which it copies. They matter only where a checkpoint is saved or
 * loaded without the parameters themselves: the state then goes by these, not by position. */
TNW_API tnw_status tnw_optimizer_name_parameters(tnw_optimizer *optimizer, const char *const *names,
                                                 int count);

/* The state, which the optimiser owns: "optimizer.step" (i32), "optimizer.learning_rate", and for
 * parameter N "optimizer.N.momentum_buffer" if SGD has momentum, or AdamW's "optimizer.N.exp_avg"
 * and "optimizer.N.exp_avg_sq", and "optimizer.N.master_weight" if it is a half (all f32). An index
 * that is out of range gives NULL. */
TNW_API int tnw_optimizer_state_count(const tnw_optimizer *optimizer);
TNW_API const char *tnw_optimizer_state_name(const tnw_optimizer *optimizer, int index);
TNW_API tnw_variable *tnw_optimizer_state(const tnw_optimizer *optimizer, int index);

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
