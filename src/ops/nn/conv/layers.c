/* The public convolutions: their checks, and their biases. */
#include "ops/nn/conv/conv.h"

typedef struct layer {
    const char *name;
    bool transposed;
    twi_conv c;
    int64_t output_padding[TWI_CONV_AXES];
    int64_t size[TWI_CONV_AXES]; /* of the result */
} layer;

/* These give what is wrong with the arguments, or NULL. */
static const char *size_axis(layer *l, const tnw_tensor *x, const tnw_tensor *weight, int d) {
    const int64_t most = 1 << 20;
    int64_t stride = l->c.stride[d], dilation = l->c.dilation[d], padding = l->c.before[d];
    int64_t size = x->shape.size[2 + d];
    if (weight->numel == 0 || size == 0)
        return "the weight or the image is empty";
    if (stride < 1 || dilation < 1 || padding < 0 || stride > most || dilation > most ||
        padding > most || weight->shape.size[2 + d] > most)
        return "stride and dilation must be from 1, and padding from 0, up to 2^20";
    if (l->output_padding[d] < 0 ||
        l->output_padding[d] >= (l->transposed ? twi_max(stride, dilation) : 1))
        return "output padding must be less than the stride or the dilation, and is only for "
               "transposed convolution";
    int64_t reach = twi_conv_reach(&l->c, weight, d);
    if (!l->transposed) {
        l->size[d] = (size + 2 * padding - reach - 1) / stride + 1;
        return reach >= size + 2 * padding ? "the kernel is larger than the padded input" : NULL;
    }
    if (size > INT32_MAX)
        return "the image is longer than 2^31";
    l->size[d] = (size - 1) * stride - 2 * padding + reach + l->output_padding[d] + 1;
    return l->size[d] < 1 ? "the padding leaves no output" : NULL;
}

static const char *size_result(layer *l, const tnw_tensor *x, const tnw_tensor *weight) {
    const int64_t *w = weight->shape.size;
    if (weight->shape.rank != l->c.axes + 2 || x->shape.rank != l->c.axes + 2)
        return "a rank is wrong";
    const char *fault = NULL;
    for (int d = 0; d < l->c.axes && !fault; d++)
        fault = size_axis(l, x, weight, d);
    if (fault)
        return fault;
    if (l->c.groups < 1 || w[0] % l->c.groups)
        return "the groups do not divide the channels";
    if (x->shape.size[1] != (l->transposed ? w[0] : w[1] * l->c.groups))
        return "the input's channels do not match the weight's and the groups";
    return NULL;
}

static tnw_tensor *with_bias(const char *name, tnw_tensor *y, tnw_tensor *x, tnw_tensor *weight,
                             tnw_tensor *bias) {
    if (!bias || twi_failed(y))
        return y;
    if (bias->shape.rank != 1 || bias->numel != y->shape.size[1])
        return twi_refuse(twi_context_of(y), TNW_ERROR_VALUE,
                          "%s: the bias %s does not fit %lld channels", name,
                          TWI_SHOW(&bias->shape), (long long)y->shape.size[1]);
    bias = tnw_reshape(bias, (const int64_t[]){-1, 1, 1, 1}, y->shape.rank - 1);
    return twi_biased(y, x, weight, bias);
}

static tnw_tensor *apply(layer l, tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias) {
    TWI_REQUIRE(l.name, x, weight, bias ? bias : x);
    tnw_context *ctx = twi_context_of(x);
    tnw_scope scope = tnw_scope_begin(ctx);
    bool batched = x->shape.rank != l.c.axes + 1;
    tnw_tensor *image = batched ? x : tnw_expand_dims(x, 0);
    const char *fault = twi_failed(image) ? NULL : size_result(&l, image, weight);
    if (fault)
        return tnw_scope_return(
            scope, twi_refuse(ctx, TNW_ERROR_VALUE, "%s: input %s, weight %s: %s", l.name,
                              TWI_SHOW(&x->shape), TWI_SHOW(&weight->shape), fault));
    if (!twi_is_float(x->dtype))
        image = tnw_cast(image, twi_common_dtype((tnw_tensor *[]){x, weight}, 2));
    tnw_tensor *y = (l.transposed ? twi_convolve_back : twi_convolve)(
        image, twi_before_bias(weight, bias), &l.c, l.size);
    y = with_bias(l.name, y, x, weight, bias);
    return tnw_scope_return(scope, batched ? y : tnw_squeeze(y, 0));
}

static layer planar(const char *name, int axes, bool transposed, const tnw_conv_options *given) {
    tnw_conv_options o = given ? *given : (tnw_conv_options)TNW_CONV_OPTIONS_INIT;
    return (layer){name,
                   transposed,
                   {axes,
                    o.groups,
                    {o.stride[0], o.stride[1]},
                    {o.dilation[0], o.dilation[1]},
                    {o.padding[0], o.padding[1]}},
                   {o.output_padding[0], o.output_padding[1]}};
}

static layer spatial(const char *name, bool transposed, const tnw_conv3d_options *given) {
    tnw_conv3d_options o = given ? *given : (tnw_conv3d_options)TNW_CONV3D_OPTIONS_INIT;
    layer l = {name, transposed, {3, o.groups}};
    for (int d = 0; d < 3; d++) {
        l.c.stride[d] = o.stride[d];
        l.c.dilation[d] = o.dilation[d];
        l.c.before[d] = o.padding[d];
        l.output_padding[d] = o.output_padding[d];
    }
    return l;
}

tnw_tensor *tnw_conv1d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                       const tnw_conv_options *options) {
    return apply(planar("conv1d", 1, false, options), x, weight, bias);
}

tnw_tensor *tnw_conv2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                       const tnw_conv_options *options) {
    return apply(planar("conv2d", 2, false, options), x, weight, bias);
}

tnw_tensor *tnw_conv3d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                       const tnw_conv3d_options *options) {
    return apply(spatial("conv3d", false, options), x, weight, bias);
}

tnw_tensor *tnw_conv_transpose1d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                 const tnw_conv_options *options) {
    return apply(planar("conv_transpose1d", 1, true, options), x, weight, bias);
}

tnw_tensor *tnw_conv_transpose2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                 const tnw_conv_options *options) {
    return apply(planar("conv_transpose2d", 2, true, options), x, weight, bias);
}

tnw_tensor *tnw_conv_transpose3d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                 const tnw_conv3d_options *options) {
    return apply(spatial("conv_transpose3d", true, options), x, weight, bias);
}
