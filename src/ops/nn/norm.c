/* Normalising layers. A variance is taken about the mean, so a large mean does not cancel it. */
#include "ops/ops.h"

/* NULL if each parameter is absent or has that shape, and eps is valid; else an error tensor. */
static tnw_tensor *bad_parameters(const char *name, tnw_tensor *x, const twi_shape *shape,
                                  tnw_tensor *const *parameters, int count, double eps) {
    if (!(eps >= 0))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: eps is %g, not 0 or more", name,
                          eps);
    for (int i = 0; i < count; i++) {
        if (!parameters[i])
            continue;
        TWI_REQUIRE(name, x, parameters[i]);
        if (!twi_shape_equal(&parameters[i]->shape, shape))
            return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                              "%s: the input %s needs parameters of shape %s, not %s", name,
                              TWI_SHOW(&x->shape), TWI_SHOW(shape),
                              TWI_SHOW(&parameters[i]->shape));
    }
    return NULL;
}

static tnw_tensor *inverse_deviation(tnw_tensor *variance, double eps) {
    return tnw_rsqrt(tnw_add(variance, twi_number(variance, eps)));
}

static tnw_tensor *row_norm(const char *name, bool centres, tnw_tensor *x, int count,
                            tnw_tensor *weight, tnw_tensor *bias, double eps) {
    TWI_REQUIRE(name, x);
    if (count < 1 || count > x->shape.rank)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: cannot normalise the last %d axes of %s", name, count,
                          TWI_SHOW(&x->shape));
    twi_shape row = {.rank = count};
    int64_t axes[TNW_MAX_RANK];
    for (int i = 0; i < count; i++) {
        axes[i] = x->shape.rank - count + i;
        row.size[i] = x->shape.size[axes[i]];
    }
    tnw_tensor *y = bad_parameters(name, x, &row, (tnw_tensor *[]){weight, bias}, 2, eps);
    if (y)
        return y;
    tnw_scope scope = twi_enter(x);
    y = tnw_cast(x, TNW_F32);
    if (centres) {
        y = tnw_sub(y, twi_pivot(x, ~0u << axes[0]));
        y = tnw_sub(y, tnw_mean(y, axes, count, true));
    }
    y = tnw_mul(y, inverse_deviation(tnw_mean(tnw_square(y), axes, count, true), eps));
    y = weight ? tnw_mul(y, weight) : y;
    y = bias ? tnw_add(y, bias) : y;
    return tnw_scope_return(scope, tnw_cast(y, twi_float_dtype(x)));
}

tnw_tensor *tnw_layer_norm(tnw_tensor *x, int axes, tnw_tensor *weight, tnw_tensor *bias,
                           double eps) {
    return row_norm("layer_norm", true, x, axes, weight, bias, eps);
}

tnw_tensor *tnw_rms_norm(tnw_tensor *x, int axes, tnw_tensor *weight, double eps) {
    return row_norm("rms_norm", false, x, axes, weight, NULL, eps);
}

/* ---- Batch norm. Statistics and parameters are vectors, with an element for each channel. ---- */

static tnw_tensor *bad_batch(const char *name, tnw_tensor *x, tnw_tensor *const parameters[4],
                             double eps) {
    TWI_REQUIRE(name, x);
    if (x->shape.rank < 2)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: the input %s needs a batch and a channel axis", name,
                          TWI_SHOW(&x->shape));
    return bad_parameters(name, x, &(twi_shape){1, {x->shape.size[1]}}, parameters, 4, eps);
}

/* A vector, shaped to broadcast along the channels of `x`. */
static tnw_tensor *per_channel(tnw_tensor *vector, const tnw_tensor *x) {
    twi_shape shape = {x->shape.rank - 1, {x->shape.size[1], 1, 1, 1, 1, 1, 1}};
    return twi_reshaped(tnw_cast(vector, TNW_F32), &shape);
}

static tnw_tensor *channel_sum(tnw_tensor *x) {
    return tnw_sum(x, (int64_t[]){0, 2, 3, 4, 5, 6, 7}, twi_failed(x) ? 0 : x->shape.rank - 1,
                   false);
}

/* A mean, as the sum of two vectors; the second may be NULL. */
typedef struct centre {
    tnw_tensor *near, *rest;
} centre;

/* Each use builds its own, so that none is stored for the next. */
static tnw_tensor *centred(tnw_tensor *x, centre mean) {
    tnw_tensor *y = tnw_sub(tnw_cast(x, TNW_F32), per_channel(mean.near, x));
    return mean.rest ? tnw_sub(y, per_channel(mean.rest, x)) : y;
}

static tnw_tensor *averaged(tnw_tensor *sums, const tnw_tensor *x) {
    return tnw_div(sums, twi_number(sums, (double)x->numel / (double)x->shape.size[1]));
}

static tnw_tensor *normalised(tnw_tensor *x, centre mean, tnw_tensor *inverse, tnw_tensor *weight,
                              tnw_tensor *bias) {
    tnw_tensor *scale = weight ? tnw_mul(inverse, weight) : inverse;
    tnw_tensor *y = tnw_mul(centred(x, mean), per_channel(scale, x));
    return tnw_cast(bias ? tnw_add(y, per_channel(bias, x)) : y, twi_float_dtype(x));
}

tnw_tensor *tnw_batch_norm(tnw_tensor *x, tnw_tensor *mean, tnw_tensor *variance,
                           tnw_tensor *weight, tnw_tensor *bias, double eps) {
    TWI_REQUIRE("batch_norm", x, mean, variance);
    tnw_tensor *bad =
        bad_batch("batch_norm", x, (tnw_tensor *[]){mean, variance, weight, bias}, eps);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *inverse = inverse_deviation(tnw_cast(variance, TNW_F32), eps);
    return tnw_scope_return(scope, normalised(x, (centre){mean}, inverse, weight, bias));
}

enum { INPUT, WEIGHT, BIAS, NEAR_MEAN, REST_OF_MEAN, INVERSE, SAVED_COUNT };

/* Two sums and one pass, which need nothing of full size but x and g. The statistics keep their
 * own history, through which this can be differentiated again. */
static void training_backward(void *user, tnw_tensor *g, tnw_tensor *const *saved, int count,
                              tnw_tensor **grads) {
    tnw_tensor *x = saved[INPUT];
    tnw_tensor *inverse = saved[INVERSE];
    centre mean = {saved[NEAR_MEAN], saved[REST_OF_MEAN]};
    (void)user;
    (void)count;
    grads[BIAS] = channel_sum(g);
    grads[WEIGHT] = tnw_mul(channel_sum(tnw_mul(g, centred(x, mean))), inverse);
    /* The vectors come first, so that where a kernel runs out of buffers it is they that are
     * stored. */
    tnw_tensor *slope = per_channel(averaged(tnw_mul(grads[WEIGHT], inverse), x), x);
    tnw_tensor *offset = per_channel(averaged(grads[BIAS], x), x);
    tnw_tensor *scale = per_channel(tnw_mul(inverse, saved[WEIGHT]), x);
    tnw_tensor *fitted = tnw_add(tnw_mul(centred(x, mean), slope), offset);
    grads[INPUT] = tnw_mul(tnw_sub(g, fitted), scale);
}

static tnw_status move_towards(tnw_variable *running, tnw_tensor *target, double momentum) {
    if (!running)
        return TNW_OK;
    tnw_tensor *old = tnw_cast(tnw_value(running), TNW_F32);
    tnw_tensor *next = tnw_add(twi_times(old, 1 - momentum),
                               tnw_mul(tnw_stop_gradient(target), twi_number(old, momentum)));
    if (twi_failed(next))
        return tnw_assign(running, next);
    next->graph->in_layer = true;
    tnw_status status = tnw_assign(running, next);
    next->graph->in_layer = false;
    return status;
}

/* `y`, once the running mean and variance have moved; or else an error tensor. */
static tnw_tensor *after_update(tnw_tensor *y, tnw_variable *const running[2], tnw_tensor *mean,
                                tnw_tensor *variance, double momentum) {
    if (twi_failed(y) || (move_towards(running[0], mean, momentum) == TNW_OK &&
                          move_towards(running[1], variance, momentum) == TNW_OK))
        return y;
    twi_error error = y->graph->last_error;
    return twi_error_tensor(twi_context_of(y), &error);
}

static tnw_tensor *training(tnw_tensor *x, tnw_variable *const running[2], tnw_tensor *weight,
                            tnw_tensor *bias, double momentum, double eps) {
    tnw_context *ctx = twi_context_of(x);
    twi_shape channels = {1, {x->shape.size[1]}};
    int64_t count = x->numel / twi_max(channels.size[0], 1);
    if (count < 2)
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "batch_norm: training needs more than one value for each channel of %s",
                          TWI_SHOW(&x->shape));
    if (!(momentum >= 0 && momentum <= 1))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "batch_norm: the momentum %g is outside [0, 1]",
                          momentum);
    centre mean = {twi_reshaped(twi_pivot(x, ~2u), &channels)};
    mean.rest = averaged(channel_sum(centred(x, mean)), x);
    tnw_tensor *squares = channel_sum(tnw_square(centred(x, mean)));
    tnw_tensor *inverse = inverse_deviation(averaged(squares, x), eps);
    tnw_tensor *saved[] = {x,
                           weight ? weight : twi_const(ctx, TNW_F32, &channels, 1),
                           bias ? bias : twi_const(ctx, TNW_F32, &channels, 0),
                           mean.near,
                           mean.rest,
                           inverse};
    tnw_tensor *y = tnw_custom_gradient(normalised(x, mean, inverse, weight, bias), saved,
                                        SAVED_COUNT, training_backward, NULL, NULL);
    tnw_tensor *unbiased = tnw_div(squares, twi_number(x, (double)(count - 1)));
    return after_update(y, running, tnw_add(mean.near, mean.rest), unbiased, momentum);
}

tnw_tensor *tnw_batch_norm_training(tnw_tensor *x, tnw_variable *running_mean,
                                    tnw_variable *running_variance, tnw_tensor *weight,
                                    tnw_tensor *bias, double momentum, double eps) {
    TWI_REQUIRE("batch_norm", x);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *parameters[] = {running_mean ? tnw_value(running_mean) : NULL,
                                running_variance ? tnw_value(running_variance) : NULL, weight,
                                bias};
    tnw_tensor *bad = bad_batch("batch_norm", x, parameters, eps);
    tnw_variable *running[] = {running_mean, running_variance};
    return tnw_scope_return(scope, bad ? bad : training(x, running, weight, bias, momentum, eps));
}

/* ---- Group norm and instance norm ---- */

/* `y` is [batch, groups, channels of a group, the rest], and the statistics [batch, groups, 1, 1].
 * The mean is the sum of two. */
typedef struct grouped {
    tnw_tensor *y, *pivot, *rest, *variance;
} grouped;

static grouped standardised_by_ops(tnw_tensor *parts, double eps) {
    grouped g = {.pivot = twi_pivot(parts, ~3u)};
    g.y = tnw_sub(tnw_cast(parts, TNW_F32), g.pivot);
    g.rest = tnw_mean(g.y, TNW_AXES(2, 3), true);
    g.y = tnw_sub(g.y, g.rest);
    g.variance = tnw_mean(tnw_square(g.y), TNW_AXES(2, 3), true);
    g.y = tnw_mul(g.y, inverse_deviation(g.variance, eps));
    return g;
}

static tnw_tensor *column(tnw_tensor *moments, twi_moment which, const twi_shape *shape) {
    twi_view view = {which, {shape->size[1] * TWI_MOMENT_COUNT, TWI_MOMENT_COUNT}};
    return twi_viewed(moments, shape, &view);
}

static grouped standardised(tnw_tensor *x, const twi_shape *shape, double eps) {
    tnw_tensor *moments = twi_row_moments(x, shape->size[0] * shape->size[1], eps);
    tnw_tensor *y = twi_reshaped(x, shape);
    if (!moments)
        return standardised_by_ops(y, eps);
    y = tnw_sub(tnw_cast(y, TNW_F32), column(moments, TWI_MOMENT_PIVOT, shape));
    y = tnw_sub(y, column(moments, TWI_MOMENT_REST_OF_MEAN, shape));
    twi_shape each = {4, {shape->size[0], shape->size[1], 1, 1}};
    return (grouped){tnw_mul(y, column(moments, TWI_MOMENT_INVERSE_DEVIATION, shape)),
                     column(moments, TWI_MOMENT_PIVOT, &each),
                     column(moments, TWI_MOMENT_REST_OF_MEAN, &each),
                     column(moments, TWI_MOMENT_VARIANCE, &each)};
}

/* Here `y` has the shape of `x`, which is not empty. */
static grouped group_norm(tnw_tensor *x, int64_t groups, tnw_tensor *weight, tnw_tensor *bias,
                          double eps) {
    const int64_t *size = x->shape.size;
    twi_shape shape = {4, {size[0], groups, size[1] / groups, x->numel / (size[0] * size[1])}};
    twi_view by_channel = {.stride = {0, size[1] / groups, 1, 0}};
    grouped g = standardised(x, &shape, eps);
    g.y = weight ? tnw_mul(g.y, twi_viewed(weight, &shape, &by_channel)) : g.y;
    g.y = bias ? tnw_add(g.y, twi_viewed(bias, &shape, &by_channel)) : g.y;
    g.y = twi_reshaped(tnw_cast(g.y, twi_float_dtype(x)), &x->shape);
    return g;
}

tnw_tensor *tnw_group_norm(tnw_tensor *x, int64_t num_groups, tnw_tensor *weight, tnw_tensor *bias,
                           double eps) {
    tnw_tensor *bad = bad_batch("group_norm", x, (tnw_tensor *[4]){weight, bias}, eps);
    if (bad)
        return bad;
    if (num_groups < 1 || x->shape.size[1] % num_groups)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "group_norm: the channels of %s do not make %lld equal groups",
                          TWI_SHOW(&x->shape), (long long)num_groups);
    if (!x->numel)
        return tnw_cast(x, twi_float_dtype(x));
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, group_norm(x, num_groups, weight, bias, eps).y);
}

static tnw_tensor *instance_norm(tnw_tensor *x, tnw_variable *const running[2], tnw_tensor *weight,
                                 tnw_tensor *bias, double momentum, double eps) {
    tnw_context *ctx = twi_context_of(x);
    if (!x->numel)
        return tnw_cast(x, twi_float_dtype(x));
    int64_t count = twi_dense_view(&x->shape).stride[1];
    if (count < 2)
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "instance_norm: each channel of a sample of %s needs more than one value",
                          TWI_SHOW(&x->shape));
    if (!(momentum >= 0 && momentum <= 1))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "instance_norm: the momentum %g is outside [0, 1]",
                          momentum);
    grouped g = group_norm(x, x->shape.size[1], weight, bias, eps);
    if (!running[0] && !running[1])
        return g.y;
    tnw_tensor *unbiased = twi_times(g.variance, (double)count / (double)(count - 1));
    return after_update(g.y, running, tnw_mean(tnw_add(g.pivot, g.rest), TNW_AXES(0, 2, 3), false),
                        tnw_mean(unbiased, TNW_AXES(0, 2, 3), false), momentum);
}

tnw_tensor *tnw_instance_norm(tnw_tensor *x, tnw_variable *running_mean,
                              tnw_variable *running_variance, tnw_tensor *weight, tnw_tensor *bias,
                              double momentum, double eps) {
    TWI_REQUIRE("instance_norm", x);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *parameters[] = {running_mean ? tnw_value(running_mean) : NULL,
                                running_variance ? tnw_value(running_variance) : NULL, weight,
                                bias};
    tnw_tensor *bad = bad_batch("instance_norm", x, parameters, eps);
    tnw_variable *running[] = {running_mean, running_variance};
    return tnw_scope_return(scope,
                            bad ? bad : instance_norm(x, running, weight, bias, momentum, eps));
}

/* ---- To unit length ---- */

tnw_tensor *tnw_normalize(tnw_tensor *x, double p, const int64_t *axes, int count, double eps) {
    TWI_REQUIRE("normalize", x);
    tnw_tensor *bad = bad_parameters("normalize", x, NULL, NULL, 0, eps);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *wide = tnw_cast(x, TNW_F32), *least = twi_number(x, eps);
    tnw_tensor *norm = tnw_vector_norm(wide, p, axes, count, true);
    tnw_tensor *y = tnw_div(wide, tnw_where(tnw_less(norm, least), least, norm));
    return tnw_scope_return(scope, tnw_cast(y, twi_float_dtype(x)));
}
