/* Convolutions, plain and transposed. */
#include "onnx/ops/nn/activation.h"
#include "onnx/ops/nn/inputs.h"
#include "onnx/ops/nn/window.h"
#include "runtime/front_end.h"

tnw_tensor *onnx_add_bias(onnx_call *c, tnw_tensor *y, tnw_tensor *bias) {
    if (!bias || !onnx_ok(c, y))
        return y;
    if (tnw_rank(bias) != 1 || tnw_numel(bias) != tnw_dim(y, 1))
        return onnx_fail(c, "the bias %s does not fit %lld channels", ONNX_SHOW_TENSOR(bias),
                         (long long)tnw_dim(y, 1));
    return tnw_add(y, tnw_reshape(bias, (int64_t[]){tnw_numel(bias), 1, 1, 1}, tnw_rank(y) - 1));
}

/* The result's channels, if the input's agree with the weight and the groups. Else a failure. */
static int64_t output_channels(onnx_call *c, tnw_tensor *x, tnw_tensor *weight, bool transposed) {
    int64_t groups = onnx_int(c, "group", 1), inputs = tnw_dim(x, 1);
    int64_t whole = tnw_dim(weight, 0), share = tnw_dim(weight, 1);
    bool divides = groups >= 1 && groups <= twi_max(whole, 1) && whole % groups == 0;
    if (divides && inputs == (transposed ? whole : share * groups))
        return transposed ? share * groups : whole;
    onnx_fail(c, "the input %s does not fit the weight %s with group %lld", ONNX_SHOW_TENSOR(x),
              ONNX_SHOW_TENSOR(weight), (long long)groups);
    return 0;
}

static bool sums_nothing(tnw_tensor *x, tnw_tensor *weight, const onnx_shape *result) {
    return !tnw_numel(x) || !tnw_numel(weight) || onnx_count(result) <= 0;
}

static tnw_tensor *only_bias(onnx_call *c, tnw_tensor *x, tnw_tensor *bias,
                             const onnx_shape *shape) {
    return onnx_add_bias(c, tnw_zeros(c->ctx, tnw_tensor_dtype(x), shape->size, shape->rank), bias);
}

/* With no padding. */
static tnw_conv3d_options options_of(const onnx_call *c, const onnx_window *w) {
    tnw_conv3d_options o = TNW_CONV3D_OPTIONS_INIT;
    o.groups = onnx_int(c, "group", 1);
    for (int d = 0; d < w->axes; d++) {
        o.stride[d] = w->along[d].stride;
        o.dilation[d] = w->along[d].dilation;
    }
    return o;
}

static tnw_tensor *layer(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                         const tnw_conv3d_options *o, bool transposed) {
    tnw_conv_options planar = {{o->stride[0], o->stride[1]},
                               {o->padding[0], o->padding[1]},
                               {o->dilation[0], o->dilation[1]},
                               {o->output_padding[0], o->output_padding[1]},
                               o->groups};
    if (tnw_rank(weight) == 3)
        return (transposed ? tnw_conv_transpose1d : tnw_conv1d)(x, weight, bias, &planar);
    if (tnw_rank(weight) == 4)
        return (transposed ? tnw_conv_transpose2d : tnw_conv2d)(x, weight, bias, &planar);
    return (transposed ? tnw_conv_transpose3d : tnw_conv3d)(x, weight, bias, o);
}

tnw_tensor *onnx_convolve(onnx_call *c, tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias) {
    onnx_window w;
    if (!onnx_read_kernel(c, &w, x, weight) || !onnx_count_windows(c, &w))
        return twi_front_error(c->ctx, &c->error);
    onnx_shape shape = onnx_window_result(&w, output_channels(c, x, weight, false));
    if (!onnx_ok(c, bias))
        return twi_front_error(c->ctx, &c->error);
    if (sums_nothing(x, weight, &shape))
        return only_bias(c, x, bias, &shape);
    tnw_conv3d_options o = options_of(c, &w);
    int64_t widths[2 * (2 + ONNX_WINDOW_AXES)] = {0};
    bool is_even = true;
    for (int d = 0; d < w.axes; d++) {
        widths[4 + 2 * d] = w.along[d].before;
        widths[5 + 2 * d] = w.along[d].after;
        is_even &= w.along[d].before == w.along[d].after;
    }
    /* Only one of the two pads, since padding that is padded again is stored. */
    for (int d = 0; d < w.axes && is_even; d++)
        o.padding[d] = w.along[d].before;
    return layer(is_even ? x : tnw_pad(x, widths, 2 * shape.rank, 0), weight, bias, &o, false);
}

static tnw_tensor *conv(onnx_call *c) {
    return onnx_convolve(c, onnx_float_input(c, 0), onnx_float_input(c, 1), onnx_float_input(c, 2));
}

static tnw_tensor *fused_conv(onnx_call *c) {
    tnw_tensor *y = onnx_convolve(c, onnx_float_input(c, 0), onnx_f32(onnx_float_input(c, 1)),
                                  onnx_float_input(c, 2));
    if (!onnx_ok(c, y))
        return y;
    if (onnx_has(c, 3))
        y = tnw_add(y, onnx_shaped_input(c, 3, "Z", tnw_shape(y), tnw_rank(y)));
    if (!onnx_has_attribute(c, "activation"))
        return y;
    onnx_activation f = onnx_activation_named(onnx_string(c, "activation", ""));
    onnx_reals given = onnx_real_list(c, "activation_params", -1);
    if (given.count && given.count != f.parameters)
        return onnx_fail(c, "%s takes %d activation_params", f.name, f.parameters);
    f.alpha = given.count > 0 ? given.items[0] : f.alpha;
    f.beta = given.count > 1 ? given.items[1] : f.beta;
    return onnx_activate(c, &f, y);
}

/* ---- Transposed. Here `to` is the result's size, and `before` what is cut from its start. ---- */

static int64_t uncut_size(const onnx_window_axis *a) {
    return (a->from - 1) * a->stride + onnx_window_span(a);
}

static void size_transposed_axis(onnx_call *c, onnx_window_axis *a, int64_t extra,
                                 const int64_t *wanted) {
    bool upper = onnx_string_is(c, "auto_pad", "SAME_UPPER");
    if (extra < 0 || extra >= twi_max(a->stride, a->dilation)) {
        onnx_fail(c, "output_padding must be from 0, and less than the stride or the dilation");
        return;
    }
    int64_t full = uncut_size(a) + extra;
    if (wanted)
        a->to = *wanted;
    else if (upper || onnx_string_is(c, "auto_pad", "SAME_LOWER"))
        a->to = twi_min(a->from * a->stride, full);
    else
        a->to = full - a->before - a->after;
    if (a->to < 0 || a->to > INT32_MAX) {
        onnx_fail(c, "an axis of the result would have size %lld", (long long)a->to);
    } else if (wanted || !(a->before || a->after)) {
        int64_t total = twi_max(full - a->to, 0);
        a->before = upper ? total / 2 : total - total / 2;
    }
}

static void size_transposed(onnx_call *c, onnx_window *w) {
    onnx_ints extra = onnx_int_list(c, "output_padding", -1);
    onnx_ints wanted = onnx_int_list(c, "output_shape", -1);
    /* Some exporters write the batch and the channels too. */
    if (wanted.count == 2 + w->axes)
        wanted = (onnx_ints){w->axes, wanted.items + 2, true};
    if ((extra.count && extra.count != w->axes) || (wanted.count && wanted.count != w->axes))
        onnx_fail(c, "output_padding and output_shape need %d numbers", w->axes);
    for (int d = 0; d < w->axes && onnx_ok(c, NULL); d++)
        size_transposed_axis(c, &w->along[d], extra.count ? extra.items[d] : 0,
                             wanted.count ? &wanted.items[d] : NULL);
}

/* Sets the padding, if the core's kind can give this result. */
static bool cuts_evenly(const onnx_window *w, tnw_conv3d_options *o) {
    tnw_conv3d_options even = *o;
    for (int d = 0; d < w->axes; d++) {
        const onnx_window_axis *a = &w->along[d];
        int64_t extra = a->to - (uncut_size(a) - 2 * a->before);
        if (extra < 0 || extra >= twi_max(a->stride, a->dilation))
            return false;
        even.padding[d] = a->before;
        even.output_padding[d] = extra;
    }
    *o = even;
    return true;
}

static tnw_tensor *cut(tnw_tensor *y, const onnx_window *w) {
    int64_t widths[2 * (2 + ONNX_WINDOW_AXES)] = {0};
    for (int d = 0; d < w->axes; d++) {
        const onnx_window_axis *a = &w->along[d];
        y = tnw_slice(y, 2 + d, a->before, a->before + a->to, 1);
        widths[5 + 2 * d] = a->to - tnw_dim(y, 2 + d);
    }
    return tnw_pad(y, widths, 2 * (2 + w->axes), 0);
}

static tnw_tensor *conv_transpose(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, 0), *weight = onnx_float_input(c, 1);
    tnw_tensor *bias = onnx_float_input(c, 2);
    onnx_window w;
    if (!onnx_read_kernel(c, &w, x, weight))
        return NULL;
    size_transposed(c, &w);
    onnx_shape shape = onnx_window_result(&w, output_channels(c, x, weight, true));
    if (!onnx_ok(c, bias))
        return NULL;
    if (sums_nothing(x, weight, &shape))
        return only_bias(c, x, bias, &shape);
    tnw_conv3d_options o = options_of(c, &w);
    if (cuts_evenly(&w, &o))
        return layer(x, weight, bias, &o, true);
    return onnx_add_bias(c, cut(layer(x, onnx_f32(weight), NULL, &o, true), &w), bias);
}

const onnx_op onnx_conv_ops[] = {
    {"Conv", 1, conv, 2, 3, 1, ONNX_CONV_ATTRIBUTES},
    {"ConvTranspose", 1, conv_transpose, 2, 3, 1,
     ONNX_CONV_ATTRIBUTES " output_padding:I output_shape:I"},
    {"com.microsoft.FusedConv", 1, fused_conv, 2, 4, 1,
     ONNX_CONV_ATTRIBUTES " activation_params:F"
                          " activation:s=Relu|Tanh|Sigmoid|LeakyRelu|HardSigmoid|HardSwish|Clip"},
    {0},
};
