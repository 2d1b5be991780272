/* Reverse-mode gradients. They are ordinary tensors: they fuse, replay, and can be differentiated
 * again. There is no mode to turn on; any tensor's history serves.
 *
 * Evaluation drops history. To differentiate through something that was evaluated or read on the
 * way, watch the inputs. Differentiating through dropped history is an error, never zeros. */
#ifndef TENWEFT_GRAD_H
#define TENWEFT_GRAD_H

#include "core.h"

/* Sets grads[i] to the gradient of `loss`, which has one element, by inputs[i]: a result of the
 * same shape and dtype, zero if the loss does not depend on it. After a failure all are error
 * tensors. */
TNW_API tnw_status tnw_grad(tnw_tensor *loss, tnw_tensor *const *inputs, int count,
                            tnw_tensor **grads);

/* The same for the sum over j of sum(outputs[j] * cotangents[j]). In both, inputs that are
 * watched may be of another context than the outputs: gradients flow through tnw_to_device. */
TNW_API tnw_status tnw_vjp(tnw_tensor *const *outputs, tnw_tensor *const *cotangents,
                           int output_count, tnw_tensor *const *inputs, int input_count,
                           tnw_tensor **grads);

/* `x`, as a constant. */
TNW_API tnw_tensor *tnw_stop_gradient(tnw_tensor *x);

/* `x` as a new tensor, downstream of which evaluation keeps history. Pair each call with a
 * tnw_unwatch on its context; history is dropped again once all are paired. */
TNW_API tnw_tensor *tnw_watch(tnw_tensor *x);
TNW_API void tnw_unwatch(tnw_context *ctx);

/* Promises that gradients are taken only by tensors that are being watched. Otherwise a history
 * that leads to a float tensor which the caller holds is never evaluated early to save memory. */
TNW_API void tnw_require_watch(tnw_context *ctx, bool on);

/* Whether a gradient can flow from `t` to a tensor that is being watched. */
TNW_API bool tnw_is_watched(const tnw_tensor *t);

/* Sets grads[i], which start as NULL for zero, from the gradient by the output. It runs inside a
 * scope, and fails by giving an error tensor. */
typedef void (*tnw_backward)(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs,
                             int count, tnw_tensor **grads);

/* `output`, whose gradient goes to `inputs` by `backward` instead of through its own history. This
 * gives a custom kernel a gradient. It is an error to differentiate by a tensor that `output`
 * depends on other than through `inputs`. `release`, if not NULL, gets `user` once it is no longer
 * needed, even if this call fails; it must not use the context. */
TNW_API tnw_tensor *tnw_custom_gradient(tnw_tensor *output, tnw_tensor *const *inputs, int count,
                                        tnw_backward backward, void *user,
                                        void (*release)(void *user));

/* Trades time for memory. Take a mark, compute, and pass each result through tnw_remat with that
 * mark. Gradients then compute the tensors in between again, rather than keep them, with the same
 * random draws and no second assignment. Such stretches may nest. It is an error to differentiate
 * by a tensor inside one. */
TNW_API tnw_tensor *tnw_remat_begin(tnw_context *ctx);
TNW_API tnw_tensor *tnw_remat(tnw_tensor *output, tnw_tensor *mark);

#endif
