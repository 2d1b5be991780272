/* Losses of scores [batch, classes, ...] against integer labels [batch, ...]. */
#include "onnx/ops/nn/inputs.h"

enum { SCORES, LABELS, WEIGHTS };

static bool labels_fit(onnx_call *c) {
    const onnx_value *scores = onnx_in(c, SCORES), *labels = onnx_in(c, LABELS);
    onnx_shape wanted = {scores->shape.rank - 1};
    for (int axis = 0; axis < wanted.rank; axis++)
        wanted.size[axis] = scores->shape.size[axis + (axis > 0)];
    if (wanted.rank < 1 || !onnx_same_shape(&wanted, &labels->shape))
        onnx_fail(c, "the labels %s do not fit the scores %s", ONNX_SHOW(&labels->shape),
                  ONNX_SHOW(&scores->shape));
    else if (labels->type != ONNX_INT32 && labels->type != ONNX_INT64)
        onnx_fail(c, "the labels must be int32 or int64, not %s", onnx_type_of(labels->type)->name);
    return onnx_ok(c, NULL);
}

static tnw_cross_entropy_options options_of(onnx_call *c) {
    int64_t classes = onnx_in(c, SCORES)->shape.size[1];
    return (tnw_cross_entropy_options){
        onnx_f32(onnx_shaped_input(c, WEIGHTS, "the weight", TNW_SHAPE(classes))),
        onnx_string_is(c, "reduction", "none")  ? TNW_REDUCTION_NONE
        : onnx_string_is(c, "reduction", "sum") ? TNW_REDUCTION_SUM
                                                : TNW_REDUCTION_MEAN,
        onnx_int(c, "ignore_index", INT64_MAX)};
}

static tnw_tensor *softmax_cross_entropy(onnx_call *c) {
    if (!labels_fit(c))
        return NULL;
    tnw_tensor *scores = onnx_float_input(c, SCORES);
    tnw_cross_entropy_options o = options_of(c);
    if (onnx_wants(c, 1))
        onnx_set(c, 1, c->type, tnw_log_softmax(scores, 1));
    return tnw_cross_entropy(scores, onnx_tensor(c, LABELS), &o);
}

static tnw_tensor *negative_log_likelihood(onnx_call *c) {
    if (!labels_fit(c))
        return NULL;
    tnw_tensor *scores = onnx_f32(onnx_float_input(c, SCORES)), *labels = onnx_tensor(c, LABELS);
    tnw_cross_entropy_options o = options_of(c);
    tnw_tensor *zero = onnx_integer(c, 0);
    tnw_tensor *counts = o.ignore_index >= INT32_MIN && o.ignore_index <= INT32_MAX
                             ? tnw_not_equal(labels, onnx_integer(c, o.ignore_index))
                             : tnw_ones_like(labels, TNW_BOOL);
    labels = onnx_indices_below(c, tnw_where(counts, labels, zero), tnw_dim(scores, 1));
    tnw_tensor *shares =
        o.weight ? tnw_where(counts, tnw_take(o.weight, labels, 0), zero) : onnx_f32(counts);
    tnw_tensor *picked = tnw_squeeze(tnw_gather(scores, tnw_expand_dims(labels, 1), 1), 1);
    tnw_tensor *losses = tnw_mul(tnw_where(counts, tnw_neg(picked), zero), shares);
    if (o.reduction == TNW_REDUCTION_NONE)
        return losses;
    tnw_tensor *total = tnw_sum(losses, TNW_ALL_AXES, false);
    return o.reduction == TNW_REDUCTION_SUM ? total
                                            : tnw_div(total, tnw_sum(shares, TNW_ALL_AXES, false));
}

#define LOSS_ATTRIBUTES "ignore_index:i reduction:s=none|sum|mean"

const onnx_op onnx_losses_ops[] = {
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood, 2, 3, 1, LOSS_ATTRIBUTES},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy, 2, 3, 2, LOSS_ATTRIBUTES},
    {0},
};
