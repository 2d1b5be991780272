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

/* ---- Losses of each element ---- */

/* NULL if the two broadcast together, else an error tensor. */
static tnw_tensor *bad_target(const char *name, tnw_tensor *x, tnw_tensor *target) {
    TWI_REQUIRE(name, x, target);
    twi_shape shape = x->shape;
    if (twi_shape_broadcast(&shape, &target->shape))
        return NULL;
    return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                      "%s: the target %s does not fit the input %s", name, TWI_SHOW(&target->shape),
                      TWI_SHOW(&x->shape));
}

static tnw_tensor *rounded_like(tnw_tensor *loss, tnw_tensor *x, tnw_tensor *target) {
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, target}, 2);
    return tnw_cast(loss, twi_is_half(dtype) ? dtype : TNW_F32);
}

tnw_tensor *tnw_mse_loss(tnw_tensor *x, tnw_tensor *target, tnw_reduction reduction) {
    tnw_tensor *bad = bad_target("mse_loss", x, target);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *losses = tnw_square(tnw_sub(tnw_cast(x, TNW_F32), target));
    return tnw_scope_return(scope,
                            rounded_like(reduced("mse_loss", losses, reduction, NULL), x, target));
}

tnw_tensor *tnw_smooth_l1_loss(tnw_tensor *x, tnw_tensor *target, tnw_reduction reduction,
                               double beta) {
    tnw_tensor *bad = bad_target("smooth_l1_loss", x, target);
    if (bad)
        return bad;
    if (!(beta >= 0))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "smooth_l1_loss: beta is %g, not 0 or more", beta);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *losses = tnw_abs(tnw_sub(tnw_cast(x, TNW_F32), target));
    if (beta > 0) {
        /* A large difference is kept from the square, whose slope might not be finite. */
        tnw_tensor *is_small = tnw_less(losses, twi_number(x, beta));
        tnw_tensor *small = tnw_where(is_small, losses, twi_number(x, 0));
        losses =
            tnw_where(is_small, tnw_mul(twi_times(small, 0.5), tnw_div(small, twi_number(x, beta))),
                      tnw_sub(losses, twi_number(x, beta / 2)));
    }
    losses = reduced("smooth_l1_loss", losses, reduction, NULL);
    return tnw_scope_return(scope, rounded_like(losses, x, target));
}

tnw_tensor *tnw_binary_cross_entropy_with_logits(tnw_tensor *x, tnw_tensor *target,
                                                 tnw_tensor *weight, tnw_reduction reduction,
                                                 tnw_tensor *pos_weight) {
    const char *name = "binary_cross_entropy_with_logits";
    TWI_REQUIRE(name, x, target, weight ? weight : x, pos_weight ? pos_weight : x);
    if (!twi_shape_equal(&x->shape, &target->shape))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: the target %s must have the input's shape, %s", name,
                          TWI_SHOW(&target->shape), TWI_SHOW(&x->shape));
    for (int i = 0; i < 2; i++) {
        const tnw_tensor *given = i ? pos_weight : weight;
        twi_view view;
        if (given && !twi_broadcast_view(&given->shape, &x->shape, &view))
            return twi_refuse(
                twi_context_of(x), TNW_ERROR_VALUE, "%s: %s %s does not fit the input %s", name,
                i ? "pos_weight" : "weight", TWI_SHOW(&given->shape), TWI_SHOW(&x->shape));
    }
    tnw_scope scope = twi_enter(x);
    tnw_tensor *logits = tnw_cast(x, TNW_F32), *share = tnw_cast(target, TNW_F32);
    tnw_tensor *if_one = tnw_mul(share, tnw_softplus(tnw_neg(logits)));
    tnw_tensor *if_zero = tnw_mul(tnw_sub(twi_number(x, 1), share), tnw_softplus(logits));
    tnw_tensor *losses = tnw_add(pos_weight ? tnw_mul(if_one, pos_weight) : if_one, if_zero);
    losses = reduced(name, weight ? tnw_mul(losses, weight) : losses, reduction, NULL);
    return tnw_scope_return(scope, rounded_like(losses, x, target));
}

tnw_tensor *tnw_kl_div(tnw_tensor *x, tnw_tensor *target, tnw_kl_reduction reduction,
                       bool log_target) {
    tnw_tensor *bad = bad_target("kl_div", x, target);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *given = tnw_cast(target, TNW_F32), *zero = twi_number(x, 0);
    tnw_tensor *share = log_target ? tnw_exp(given) : given;
    tnw_tensor *absent = tnw_equal(share, zero);
    tnw_tensor *logarithm =
        log_target ? given : tnw_log(tnw_where(absent, twi_number(x, 1), given));
    tnw_tensor *losses = tnw_mul(share, tnw_where(absent, zero, tnw_sub(logarithm, x)));
    losses = reduction == TNW_KL_REDUCTION_BATCHMEAN
                 ? reduced("kl_div", losses, TNW_REDUCTION_MEAN,
                           twi_integer(x, x->shape.rank ? x->shape.size[0] : 1))
                 : reduced("kl_div", losses, (tnw_reduction)reduction, NULL);
    return tnw_scope_return(scope, rounded_like(losses, x, target));
}

/* ---- Cross entropy ---- */

static tnw_tensor *class_sum(tnw_tensor *x) { return tnw_sum(x, TNW_AXES(-1), false); }

static tnw_tensor *classes_last(tnw_tensor *x) {
    int rank = x->shape.rank;
    int64_t order[TNW_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        order[axis] = axis + 1 < rank ? axis + 1 : 1;
    return tnw_permute(tnw_cast(x, TNW_F32), order, rank);
}

/* What each class would cost as the label, weighted, along the last axis. The rest is set only for
 * rows too long for one kernel to hold: a cost is then log_total - (logits - peak). */
typedef struct class_costs {
    tnw_tensor *all;
    tnw_tensor *logits, *peak, *log_total;
} class_costs;

enum { LOGITS, PEAK, TOTAL };

/* One pass, which can be written over the logits. The total keeps its own history, through which
 * this can be differentiated again. */
static void log_total_backward(void *user, tnw_tensor *g, tnw_tensor *const *saved, int count,
                               tnw_tensor **grads) {
    (void)user, (void)count;
    tnw_tensor *share = twi_stored(tnw_div(g, saved[TOTAL])); /* not once for each class */
    grads[LOGITS] = tnw_mul(tnw_exp(tnw_sub(saved[LOGITS], saved[PEAK])), share);
}

static class_costs costs_of_long_rows(tnw_tensor *x) {
    bool is_strided = x->kind == TWI_NODE_VIEW && x->view.stride[x->shape.rank - 1] != 1;
    tnw_tensor *known = is_strided ? NULL : twi_softmax_sum(x);
    tnw_tensor *peak = known ? tnw_stop_gradient(tnw_slice(known, -1, 0, 1, 1))
                             : tnw_max(tnw_stop_gradient(x), TNW_AXES(-1), true);
    tnw_tensor *total = known ? tnw_slice(known, -1, 1, 2, 1)
                              : tnw_sum(tnw_exp(tnw_sub(x, peak)), TNW_AXES(-1), true);
    tnw_tensor *log_total = tnw_custom_gradient(tnw_log(total), (tnw_tensor *[]){x, peak, total}, 3,
                                                log_total_backward, NULL, NULL);
    return (class_costs){tnw_sub(log_total, tnw_sub(x, peak)), x, peak, log_total};
}

static class_costs costs_of(tnw_tensor *logits, tnw_tensor *weight) {
    enum { LONGEST_HELD = 8192 };
    tnw_tensor *x = classes_last(logits);
    bool is_long = !twi_has_no_values(x) && tnw_dim(x, -1) > LONGEST_HELD;
    class_costs c =
        is_long ? costs_of_long_rows(x) : (class_costs){tnw_neg(tnw_log_softmax(x, -1))};
    c.all = weight ? tnw_mul(c.all, weight) : c.all;
    return c;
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

/* `values` at the labels' places in rows like those of `x`, else 0. Unlike a gather or a scatter,
 * this fuses with a pass over the rows. */
static tnw_tensor *at_labels(tnw_tensor *values, tnw_tensor *labels, const tnw_tensor *x) {
    tnw_tensor *classes = twi_iota(twi_context_of(x), &(twi_shape){1, {tnw_dim(x, -1)}});
    return only_where(tnw_equal(labels, classes), values);
}

static void pick_backward(void *user, tnw_tensor *g, tnw_tensor *const *saved, int count,
                          tnw_tensor **grads) {
    (void)user, (void)count;
    grads[0] = at_labels(g, saved[1], saved[0]);
}

/* The unweighted cost of each label, with no pass over the rows. */
static tnw_tensor *picked_costs(const class_costs *c, tnw_tensor *labels) {
    tnw_tensor *x = c->logits, *index = tnw_expand_dims(labels, -1);
    TWI_REQUIRE("cross_entropy", index);
    twi_view rows = twi_dense_view(&x->shape);
    rows.index_stride = 1;
    rows.index_size = tnw_dim(x, -1);
    tnw_tensor *picked = tnw_custom_gradient(
        twi_gather(x, index, &rows), (tnw_tensor *[]){x, index}, 2, pick_backward, NULL, NULL);
    return twi_reshaped(tnw_sub(c->log_total, tnw_sub(picked, c->peak)), &labels->shape);
}

static tnw_tensor *smoothed(tnw_tensor *own, tnw_tensor *all, int64_t classes, double smoothing) {
    return tnw_add(twi_times(own, 1 - smoothing), twi_times(all, smoothing / (double)classes));
}

static tnw_tensor *by_labels(const class_costs *c, tnw_tensor *labels,
                             const tnw_cross_entropy_options *o) {
    int64_t classes = tnw_dim(c->all, -1);
    double smoothing = o->label_smoothing;
    tnw_tensor *counted = counted_labels(labels, o->ignore_index), *losses;
    labels = only_where(counted, labels);
    TWI_REQUIRE("cross_entropy", labels);
    labels = twi_within("cross_entropy", labels, 0, twi_min(classes, INT32_MAX) - 1);
    tnw_tensor *weights = o->weight ? tnw_take(o->weight, labels, 0) : NULL;
    if (c->logits) {
        losses = weights ? tnw_mul(picked_costs(c, labels), weights) : picked_costs(c, labels);
        losses = smoothing > 0 ? smoothed(losses, class_sum(c->all), classes, smoothing) : losses;
    } else {
        losses = at_labels(c->all, tnw_expand_dims(labels, -1), c->all);
        losses = class_sum(smoothing > 0 ? smoothed(losses, c->all, classes, smoothing) : losses);
    }
    tnw_tensor *shares = weights ? only_where(counted, weights) : counted;
    return reduced("cross_entropy", only_where(counted, losses), o->reduction,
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
    class_costs costs = costs_of(logits, o.weight);
    tnw_tensor *loss = costs.all;
    if (!twi_failed(loss))
        loss = twi_is_float(target->dtype) ? by_probabilities(loss, target, &o)
                                           : by_labels(&costs, target, &o);
    return tnw_scope_return(scope, tnw_cast(loss, twi_float_dtype(logits)));
}
