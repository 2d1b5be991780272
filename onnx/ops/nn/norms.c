/* Normalising layers. */
#include "onnx/ops/nn/inputs.h"
#include "onnx/ops/nn/window.h"

static const int64_t every_axis[TNW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
static const int64_t all_but_channels[TNW_MAX_RANK] = {0, 2, 3, 4, 5, 6, 7};

static double epsilon(const onnx_call *c) { return onnx_real(c, "epsilon", 1e-5f); }

/* The first input, which must be [batch, channels, ...]. */
static tnw_tensor *batch_input(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, 0);
    if (tnw_rank(x) < 2)
        return onnx_fail(c, "the input %s needs a batch and a channel axis", ONNX_SHOW_TENSOR(x));
    return x;
}

/* ---- Over the last axes ---- */

static bool has_last_axes_of(const tnw_tensor *parameter, const tnw_tensor *x, int axes) {
    bool has = !parameter || tnw_rank(parameter) == axes;
    for (int axis = -axes; has && parameter && axis < 0; axis++)
        has = tnw_dim(parameter, axis) == tnw_dim(x, axis);
    return has;
}

static tnw_tensor *spread_over(tnw_tensor *parameter, const tnw_tensor *x) {
    return tnw_broadcast_to(parameter, tnw_shape(x), tnw_rank(x));
}

static tnw_tensor *row_norm(onnx_call *c, tnw_tensor *x, int axes, bool centres) {
    tnw_tensor *scale = onnx_float_input(c, 1), *bias = onnx_float_input(c, 2);
    if (has_last_axes_of(scale, x, axes) && has_last_axes_of(bias, x, axes))
        return centres ? tnw_layer_norm(x, axes, scale, bias, epsilon(c))
                       : tnw_rms_norm(x, axes, scale, epsilon(c));
    tnw_tensor *y = centres ? tnw_layer_norm(onnx_f32(x), axes, NULL, NULL, epsilon(c))
                            : tnw_rms_norm(onnx_f32(x), axes, NULL, epsilon(c));
    y = tnw_mul(y, spread_over(scale, x));
    return bias ? tnw_add(y, spread_over(bias, x)) : y;
}

static void set_statistic(onnx_call *c, int output, tnw_tensor *t) {
    onnx_set(c, output, (onnx_type)onnx_int(c, "stash_type", ONNX_FLOAT), t);
}

static tnw_tensor *inverse_deviation(onnx_call *c, tnw_tensor *variance) {
    return tnw_rsqrt(tnw_add(variance, onnx_scalar(c, epsilon(c))));
}

static tnw_tensor *layer_norm(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, 0);
    int first = onnx_axis(c, onnx_int(c, "axis", -1), tnw_rank(x)), axes = tnw_rank(x) - first;
    if (onnx_wants(c, 1))
        set_statistic(c, 1, tnw_mean(onnx_f32(x), every_axis + first, axes, true));
    if (onnx_wants(c, 2))
        set_statistic(
            c, 2, inverse_deviation(c, tnw_var(onnx_f32(x), every_axis + first, axes, true, 0)));
    return row_norm(c, x, axes, true);
}

static tnw_tensor *rms_norm(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, 0);
    int first = onnx_axis(c, onnx_int(c, "axis", -1), tnw_rank(x)), axes = tnw_rank(x) - first;
    if (onnx_wants(c, 1)) {
        tnw_tensor *power = tnw_mean(tnw_square(onnx_f32(x)), every_axis + first, axes, true);
        set_statistic(c, 1, inverse_deviation(c, power));
    }
    onnx_type given = c->type;
    c->type = onnx_in(c, 1)->type;
    return row_norm(c, given == c->type ? x : onnx_f32(x), axes, false);
}

/* ---- By channels ---- */

enum { BATCH_SCALE = 1, BATCH_BIAS, BATCH_MEAN, BATCH_VARIANCE, BATCH_INPUTS };

/* Gives the batch's own statistic, and moves the running one towards it. */
static tnw_tensor *tracked(onnx_call *c, int input, tnw_tensor *running, tnw_tensor *own) {
    double momentum = onnx_real(c, "momentum", 0.9f);
    tnw_tensor *moved = tnw_add(tnw_mul(onnx_f32(running), onnx_scalar(c, momentum)),
                                tnw_mul(own, onnx_scalar(c, 1 - momentum)));
    const onnx_value *old = onnx_in(c, input);
    onnx_set(c, 1 + input - BATCH_MEAN, old->type, onnx_reshape(moved, &old->shape));
    return own;
}

static tnw_tensor *batch_norm(onnx_call *c) {
    static const char *const names[] = {"X", "scale", "B", "the mean", "the variance"};
    onnx_shape shape = onnx_in(c, 0)->shape;
    if (shape.rank == 0)
        return onnx_fail(c, "the input needs a batch axis");
    /* A vector has one channel. Without `spatial`, each element of a sample is a channel. */
    onnx_shape each = {1, {shape.rank > 1 ? shape.size[1] : 1}};
    for (; !onnx_int(c, "spatial", 1) && each.rank < shape.rank - 1; each.rank++)
        each.size[each.rank] = shape.size[each.rank + 1];
    tnw_tensor *x = onnx_float_input(c, 0), *p[BATCH_INPUTS];
    if (shape.rank == 1 || each.rank > 1)
        x = tnw_reshape(x, TNW_SHAPE(shape.size[0], onnx_count(&each)));
    for (int i = BATCH_SCALE; i < BATCH_INPUTS; i++)
        p[i] = tnw_reshape(onnx_shaped_input(c, i, names[i], each.size, each.rank), TNW_SHAPE(-1));
    bool tracks = onnx_wants(c, 1) || onnx_wants(c, 2);
    bool trains = c->opset < 14 ? tracks : onnx_int(c, "training_mode", 0) != 0;
    if (tracks && !trains)
        return onnx_fail(c, "it gives running statistics only in training_mode");
    if (trains && onnx_ok(c, x)) {
        int axes = tnw_rank(x) - 1;
        p[BATCH_MEAN] = tracked(c, BATCH_MEAN, p[BATCH_MEAN],
                                tnw_mean(onnx_f32(x), all_but_channels, axes, false));
        p[BATCH_VARIANCE] = tracked(c, BATCH_VARIANCE, p[BATCH_VARIANCE],
                                    tnw_var(onnx_f32(x), all_but_channels, axes, false, 0));
    }
    return onnx_reshape(tnw_batch_norm(x, p[BATCH_MEAN], p[BATCH_VARIANCE], p[BATCH_SCALE],
                                       p[BATCH_BIAS], epsilon(c)),
                        &shape);
}

static tnw_tensor *instance_norm(onnx_call *c) {
    tnw_tensor *x = batch_input(c);
    return tnw_group_norm(x, twi_max(tnw_dim(x, 1), 1), onnx_float_input(c, 1),
                          onnx_float_input(c, 2), epsilon(c));
}

/* Before opset 21, a scale or a bias has an element for each group. */
static tnw_tensor *group_parameter(onnx_call *c, int input, int64_t groups, int64_t channels) {
    const char *name = input == 1 ? "scale" : "bias";
    if (c->opset >= 21)
        return onnx_shaped_input(c, input, name, TNW_SHAPE(channels));
    return tnw_repeat(onnx_shaped_input(c, input, name, TNW_SHAPE(groups)), channels / groups,
                      TNW_AXES(0));
}

static tnw_tensor *group_norm(onnx_call *c) {
    tnw_tensor *x = batch_input(c);
    int64_t groups = onnx_int(c, "num_groups", 0), channels = tnw_dim(x, 1);
    if (groups < 1 || channels % groups)
        return onnx_fail(c, "%lld channels do not make %lld equal groups", (long long)channels,
                         (long long)groups);
    return tnw_group_norm(x, groups, group_parameter(c, 1, groups, channels),
                          group_parameter(c, 2, groups, channels), epsilon(c));
}

/* Each element is divided by a power of the sum of squares of the channels around it. */
static tnw_tensor *local_response_norm(onnx_call *c) {
    tnw_tensor *x = onnx_f32(batch_input(c));
    int64_t size = onnx_int(c, "size", 0), channels = tnw_dim(x, 1);
    if (size < 1)
        return onnx_fail(c, "size must be 1 or more, not %lld", (long long)size);
    if (!tnw_numel(x))
        return x;
    tnw_tensor *planes = tnw_reshape(x, TNW_SHAPE(tnw_dim(x, 0), 1, channels, -1));
    int64_t before = twi_min((size - 1) / 2, channels), after = twi_min(size / 2, channels);
    int64_t rest = tnw_dim(planes, 3);
    onnx_window w = {2, .along = {{channels, channels, before + 1 + after, 1, 1, before, after},
                                  {rest, rest, 1, 1, 1}}};
    tnw_tensor *sums = tnw_sum(tnw_square(onnx_windows_of(planes, &w, 0)), TNW_AXES(-2, -1), false);
    tnw_tensor *base =
        tnw_add(tnw_mul(sums, onnx_scalar(c, onnx_real(c, "alpha", 1e-4f) / (double)size)),
                onnx_scalar(c, onnx_real(c, "bias", 1)));
    tnw_tensor *y = tnw_div(planes, tnw_pow(base, onnx_scalar(c, onnx_real(c, "beta", 0.75))));
    return onnx_reshape(y, &onnx_in(c, 0)->shape);
}

/* ---- Over any axes ---- */

static tnw_tensor *lp_normalization(onnx_call *c) {
    tnw_tensor *x = onnx_f32(onnx_float_input(c, 0));
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), tnw_rank(x));
    tnw_tensor *norm = tnw_vector_norm(x, (double)onnx_int(c, "p", 2), TNW_AXES(axis), true);
    return tnw_div(x, tnw_where(norm, norm, onnx_scalar(c, 1)));
}

static tnw_tensor *mean_variance_norm(onnx_call *c) {
    tnw_tensor *x = onnx_f32(onnx_float_input(c, 0));
    onnx_ints list = onnx_int_list(c, "axes", -1);
    list = list.given ? list : (onnx_ints){3, all_but_channels};
    list.given = list.count > 0;
    int64_t axes[TNW_MAX_RANK];
    int count = onnx_distinct_axes(c, list, tnw_rank(x), axes);
    tnw_tensor *centred = tnw_sub(x, tnw_mean(x, axes, count, true));
    tnw_tensor *deviation = tnw_sqrt(tnw_mean(tnw_square(centred), axes, count, true));
    return tnw_div(centred, tnw_add(deviation, onnx_scalar(c, onnx_real(c, "epsilon", 1e-9f))));
}

/* The statistics are worked out in f32, whichever float type is named. */
#define STASH_TYPE " stash_type:i=1|10|11|16"

const onnx_op onnx_norms_ops[] = {
    {"BatchNormalization", 7, batch_norm, 5, 5, 3, "epsilon:f momentum:f spatial:i"},
    {"BatchNormalization", 14, batch_norm, 5, 5, 3, "epsilon:f momentum:f training_mode:i"},
    {"GroupNormalization", 18, group_norm, 3, 3, 1, "epsilon:f num_groups:i!" STASH_TYPE},
    {"InstanceNormalization", 6, instance_norm, 3, 3, 1, "epsilon:f"},
    /* ONNX Runtime writes these two into the default domain, at any opset. */
    {"LayerNormalization", 1, layer_norm, 2, 3, 3, "axis:i epsilon:f" STASH_TYPE},
    {"SimplifiedLayerNormalization", 1, rms_norm, 2, 2, 2, "axis:i epsilon:f" STASH_TYPE},
    {"RMSNormalization", 23, rms_norm, 2, 2, 1, "axis:i epsilon:f" STASH_TYPE},
    {"LpNormalization", 1, lp_normalization, 1, 1, 1, "axis:i p:i=1|2"},
    {"LRN", 1, local_response_norm, 1, 1, 1, "alpha:f beta:f bias:f size:i!"},
    {"MeanVarianceNormalization", 9, mean_variance_norm, 1, 1, 1, "axes:I epsilon:f"},
    {0},
};
