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
} tnw_attention_options;
#define TNW_ATTENTION_OPTIONS_INIT {false, false, 0, 0, NULL, NULL}

/* Each is [..., heads, positions, depth]; consecutive query heads share a key and value head if
 * those are fewer. The mask broadcasts to [..., heads, queries, keys]: a bool one is true where a
 * key is seen, and a float one is added. A query that sees no key gives zeros. */
TNW_API tnw_tensor *tnw_scaled_dot_product_attention(tnw_tensor *query, tnw_tensor *key,
                                                     tnw_tensor *value, tnw_tensor *mask,
                                                     const tnw_attention_options *options);

#endif
