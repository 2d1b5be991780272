/* Layers and losses, as in torch.nn.functional. Any weight or bias of a norm, and any bias or mask,
 * may be NULL. Half inputs are normalised in f32. */
#ifndef TENWEFT_NN_H
#define TENWEFT_NN_H

#include "core.h"
#include "program.h"

/* x is [..., in], and the weight [out, in]. */
TNW_API tnw_tensor *tnw_linear(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias);

/* Rows of a matrix. A negative index is an index error. */
TNW_API tnw_tensor *tnw_embedding(tnw_tensor *indices, tnw_tensor *weight);

/* The same, but the row `padding_idx` gets no gradient. A negative one counts from the end. */
TNW_API tnw_tensor *tnw_padded_embedding(tnw_tensor *indices, tnw_tensor *weight,
                                         int64_t padding_idx);

/* i32, with a new last axis that is 1 at each index. An index that is no class is an index error.
 */
TNW_API tnw_tensor *tnw_one_hot(tnw_tensor *indices, int64_t num_classes);

typedef enum tnw_pad_mode {
    TNW_PAD_MODE_CONSTANT = 0,
    TNW_PAD_MODE_REFLECT = 1, /* without repeating the edge */
    TNW_PAD_MODE_REPLICATE = 2,
    TNW_PAD_MODE_CIRCULAR = 3
} tnw_pad_mode;

/* PyTorch's pad. `widths` holds a before and an after for the last axis, then for the one before
 * it, and so on. A negative width crops. Only the constant mode takes a value other than 0. */
TNW_API tnw_tensor *tnw_pad_last_axes(tnw_tensor *x, const int64_t *widths, int count,
                                      tnw_pad_mode mode, double value);

/* Over the last `axes` axes, whose shape the weight and the bias have. */
TNW_API tnw_tensor *tnw_layer_norm(tnw_tensor *x, int axes, tnw_tensor *weight, tnw_tensor *bias,
                                   double eps);
TNW_API tnw_tensor *tnw_rms_norm(tnw_tensor *x, int axes, tnw_tensor *weight, double eps);

/* x is [batch, channels, ...], and the rest [channels]. This form is for inference. */
TNW_API tnw_tensor *tnw_batch_norm(tnw_tensor *x, tnw_tensor *mean, tnw_tensor *variance,
                                   tnw_tensor *weight, tnw_tensor *bias, double eps);

/* Normalises by the batch's own statistics, and moves the running ones, which may be NULL, towards
 * them by the fraction `momentum`. */
TNW_API tnw_tensor *tnw_batch_norm_training(tnw_tensor *x, tnw_variable *running_mean,
                                            tnw_variable *running_variance, tnw_tensor *weight,
                                            tnw_tensor *bias, double momentum, double eps);

/* Normalises each sample in that many groups of channels. The weight and the bias are [channels].
 */
TNW_API tnw_tensor *tnw_group_norm(tnw_tensor *x, int64_t num_groups, tnw_tensor *weight,
                                   tnw_tensor *bias, double eps);

/* Normalises each channel of each sample. The running statistics, which may be NULL, move towards
 * the batch's means of those; tnw_batch_norm normalises by them. */
TNW_API tnw_tensor *tnw_instance_norm(tnw_tensor *x, tnw_variable *running_mean,
                                      tnw_variable *running_variance, tnw_tensor *weight,
                                      tnw_tensor *bias, double momentum, double eps);

/* Divides by the p-norm over the axes, or by `eps` if that is greater. */
TNW_API tnw_tensor *tnw_normalize(tnw_tensor *x, double p, const int64_t *axes, int count,
                                  double eps);

typedef enum tnw_reduction {
    TNW_REDUCTION_MEAN = 0,
    TNW_REDUCTION_SUM = 1,
    TNW_REDUCTION_NONE = 2
} tnw_reduction;

/* Start from TNW_CROSS_ENTROPY_OPTIONS_INIT. */
typedef struct tnw_cross_entropy_options {
    tnw_tensor *weight; /* one for each class, or NULL */
    tnw_reduction reduction;
    int64_t ignore_index;
    double label_smoothing;
} tnw_cross_entropy_options;
#define TNW_CROSS_ENTROPY_OPTIONS_INIT {NULL, TNW_REDUCTION_MEAN, -100, 0}

/* The logits are [classes] or [batch, classes, ...]. The target is probabilities of that shape, or
 * integer labels without the class axis; one that is not a class, nor ignored, is an index error.
 */
TNW_API tnw_tensor *tnw_cross_entropy(tnw_tensor *logits, tnw_tensor *target,
                                      const tnw_cross_entropy_options *options);

TNW_API tnw_tensor *tnw_mse_loss(tnw_tensor *x, tnw_tensor *target, tnw_reduction reduction);

/* Half the squared difference over `beta` where the difference is below that; else its size, less
 * half of `beta`. */
TNW_API tnw_tensor *tnw_smooth_l1_loss(tnw_tensor *x, tnw_tensor *target, tnw_reduction reduction,
                                       double beta);

/* The target is probabilities, of the logits' shape. The weights may be NULL, and broadcast to that
 * shape; `pos_weight` weighs only the term for a target of 1. */
TNW_API tnw_tensor *tnw_binary_cross_entropy_with_logits(tnw_tensor *x, tnw_tensor *target,
                                                         tnw_tensor *weight,
                                                         tnw_reduction reduction,
                                                         tnw_tensor *pos_weight);

typedef enum tnw_kl_reduction {
    TNW_KL_REDUCTION_MEAN = 0,
    TNW_KL_REDUCTION_SUM = 1,
    TNW_KL_REDUCTION_NONE = 2,
    TNW_KL_REDUCTION_BATCHMEAN = 3 /* the sum, over the size of x's first axis */
} tnw_kl_reduction;

/* target * (log(target) - x), which is 0 where the target is. x holds logarithms of probabilities,
 * and with `log_target` so does the target. */
TNW_API tnw_tensor *tnw_kl_div(tnw_tensor *x, tnw_tensor *target, tnw_kl_reduction reduction,
                               bool log_target);

/* Turns pair j of the last axis by the angle position * frequencies[j]. The positions broadcast to
 * the other axes. Pair j is elements j and j + pairs, or 2j and 2j + 1 if interleaved; elements
 * past the pairs pass through. */
TNW_API tnw_tensor *tnw_rotary_embedding(tnw_tensor *x, tnw_tensor *positions,
                                         tnw_tensor *frequencies, bool interleaved);

/* Start from TNW_ATTENTION_OPTIONS_INIT. */
typedef struct tnw_attention_options {
    bool causal; /* query i sees keys 0 to i + causal_offset */
    bool has_scale;
    double scale;            /* without one, 1 / sqrt(depth) */
    double dropout_p;        /* tnw_dropout's p, on the weights after the softmax */
    tnw_variable *generator; /* needed unless that is 0 */
    /* NULL for 0, or one integer: with a cache, the position of the first query. Keys and values
     * past the last one seen may hold anything. */
    tnw_tensor *causal_offset;
    int64_t
        window; /* unless 0, a causal query sees only that many keys, of which its own is last */
} tnw_attention_options;
#define TNW_ATTENTION_OPTIONS_INIT {false, false, 0, 0, NULL, NULL, 0}

/* Each is [..., heads, positions, depth]; consecutive query heads share a key and value head if
 * those are fewer. The mask broadcasts to [..., heads, queries, keys]: a bool one is true where a
 * key is seen, and a float one is added. A query that sees no key gives zeros. */
TNW_API tnw_tensor *tnw_scaled_dot_product_attention(tnw_tensor *query, tnw_tensor *key,
                                                     tnw_tensor *value, tnw_tensor *mask,
                                                     const tnw_attention_options *options);

#endif
