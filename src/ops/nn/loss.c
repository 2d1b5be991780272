/* Losses, worked out in f32. */
#include "ops/ops.h"

/* A mean divides by `total`, or by the number of losses if that is NULL. */
static tnw_tensor *reduced(const char *name, tnw_tensor *losses, tnw_reduction reduction,
                           tnw_tensor *total) {
    switch (reduction) {
    case TNW_REDUCTION_MEAN:
        return total ? tnw_div(tnw_sum(losses, TNW_ALL_AXES, false), total)
                     : tnw_mean(losses, TNW_ALL_AXES, false);
    case TNW_REDUCTION_SUM:
        return tnw_sum(losses, TNW_ALL_AXES, false);
    case TNW_REDUCTION_NONE:
        return losses;
    }
    return twi_refuse(twi_context_of(losses), TNW_ERROR_VALUE, "%s: %d is not a reduction", name,
                      (int)reduction);
}

tnw_tensor *tnw_mse_loss(tnw_tensor *x, tnw_tensor *target, tnw_reduction reduction) {
    TWI_REQUIRE("mse_loss", x, target);
    twi_shape shape = x->shape;
    if (!twi_shape_broadcast(&shape, &target->shape))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "mse_loss: the target %s does not fit the input %s",
                          TWI_SHOW(&target->shape), TWI_SHOW(&x->shape));
    tnw_scope scope = twi_enter(x);
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, target}, 2);
    tnw_tensor *losses = tnw_square(tnw_sub(tnw_cast(x, TNW_F32), target));
    return tnw_scope_return(scope, tnw_cast(reduced("mse_loss", losses, reduction, NULL),
                                            twi_is_half(dtype) ? dtype : TNW_F32));
}

static tnw_tensor *class_sum(tnw_tensor *x) { return tnw_sum(x, TNW_AXES(-1), false); }

static tnw_tensor *classes_last(tnw_tensor *x) {
    int rank = x->shape.rank;
    int64_t order[TNW_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        order[axis] = axis + 1 < rank ? axis + 1 : 1;
    return tnw_permute(tnw_cast(x, TNW_F32), order, rank);
}

/* What each class would cost as the label, weighted, along the last axis. */
static tnw_tensor *class_costs(tnw_tensor *logits, tnw_tensor *weight) {
    tnw_tensor *costs = tnw_neg(tnw_log_softmax(classes_last(logits), -1));
    return weight ? tnw_mul(costs, weight) : costs;
}

static tnw_tensor *by_probabilities(tnw_tensor *costs, tnw_tensor *target,
                                    const tnw_cross_entropy_options *o) {
    tnw_tensor *shares = classes_last(target);
    if (o->label_smoothing > 0)
        shares = tnw_add(twi_times(shares, 1 - o->label_smoothing),
                         twi_number(shares, o->label_smoothing / (double)tnw_dim(costs, -1)));
    return reduced("cross_entropy", class_sum(tnw_mul(costs, shares)), o->reduction, NULL);
}

/* Where the labels count; NULL if all are known to. */
static tnw_tensor *counted_labels(tnw_tensor *labels, int64_t ignored) {
    twi_range range = labels->range;
    if (ignored > INT32_MAX || ignored < (labels->dtype == TNW_I32 ? INT32_MIN : 0) ||
        (range.known && (ignored < range.low || ignored > range.high)))
        return NULL;
    return tnw_not_equal(tnw_cast(labels, TNW_I32), twi_integer(labels, ignored));
}

static tnw_tensor *only_where(tnw_tensor *condition, tnw_tensor *x) {
    return condition ? tnw_where(condition, x, twi_integer(x, 0)) : x;
}

/* A comparison picks the label's cost: unlike a gather, it and its gradient fuse with the softmax.
 */
static tnw_tensor *by_labels(tnw_tensor *costs, tnw_tensor *labels,
                             const tnw_cross_entropy_options *o) {
    int64_t classes = tnw_dim(costs, -1);
    tnw_tensor *counted = counted_labels(labels, o->ignore_index);
    labels = only_where(counted, labels);
    TWI_REQUIRE("cross_entropy", labels);
    labels = twi_within("cross_entropy", labels, 0, twi_min(classes, INT32_MAX) - 1);
    tnw_tensor *hit = tnw_equal(tnw_expand_dims(labels, -1),
                                twi_iota(twi_context_of(costs), &(twi_shape){1, {classes}}));
    tnw_tensor *charged = only_where(hit, costs);
    if (o->label_smoothing > 0)
        charged = tnw_add(twi_times(charged, 1 - o->label_smoothing),
                          twi_times(costs, o->label_smoothing / (double)classes));
    tnw_tensor *shares = o->weight ? only_where(counted, tnw_take(o->weight, labels, 0)) : counted;
    return reduced("cross_entropy", only_where(counted, class_sum(charged)), o->reduction,
                   shares ? tnw_sum(tnw_cast(shares, TNW_F32), TNW_ALL_AXES, false) : NULL);
}

/* What is wrong with the arguments, or NULL. */
static const char *fault_of(const tnw_tensor *logits, const tnw_tensor *target,
                            const tnw_cross_entropy_options *o) {
    int axis = logits->shape.rank > 1;
    if (logits->shape.rank == 0 || logits->shape.size[axis] == 0)
        return "there are no classes";
    if (!(o->label_smoothing >= 0 && o->label_smoothing <= 1))
        return "the label smoothing is outside [0, 1]";
    if (o->weight && (o->weight->shape.rank != 1 || o->weight->numel != logits->shape.size[axis]))
        return "the weight must have one element for each class";
    twi_shape shape = logits->shape;
    if (twi_is_float(target->dtype))
        return twi_shape_equal(&shape, &target->shape)
                   ? NULL
                   : "a float target is probabilities, and must have the logits' shape";
    for (shape.rank--; axis < shape.rank; axis++)
        shape.size[axis] = shape.size[axis + 1];
    return twi_shape_equal(&shape, &target->shape)
               ? NULL
               : "labels must have the logits' shape without the class axis";
}

tnw_tensor *tnw_cross_entropy(tnw_tensor *logits, tnw_tensor *target,
                              const tnw_cross_entropy_options *options) {
    tnw_cross_entropy_options o =
        options ? *options : (tnw_cross_entropy_options)TNW_CROSS_ENTROPY_OPTIONS_INIT;
    TWI_REQUIRE("cross_entropy", logits, target, o.weight ? o.weight : logits);
    const char *fault = fault_of(logits, target, &o);
    if (fault)
        return twi_refuse(twi_context_of(logits), TNW_ERROR_VALUE,
                          "cross_entropy: logits %s, target %s: %s", TWI_SHOW(&logits->shape),
                          TWI_SHOW(&target->shape), fault);
    tnw_scope scope = twi_enter(logits);
    tnw_tensor *loss = class_costs(logits, o.weight);
    if (!twi_failed(loss))
        loss = (twi_is_float(target->dtype) ? by_probabilities : by_labels)(loss, target, &o);
    return tnw_scope_return(scope, tnw_cast(loss, twi_float_dtype(logits)));
}
