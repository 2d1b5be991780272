/* Convolution as a matmul whose second operand is a view of the input's windows, so that neither
 * they nor the padding are ever stored. With one output channel to a group, the planner makes it a
 * reduction. */
#include "ops/ops.h"

#include <stdlib.h>

/* The tensors here are [batch, channels, height, width]. */
static int64_t reach(const tnw_tensor *weight, const tnw_conv_options *o, int d) {
    return o->dilation[d] * (weight->shape.size[2 + d] - 1);
}

/* Of a padded input: [groups, channels in a group, kernel height and width, batch, output height
 * and width]. */
static tnw_tensor *windows(tnw_tensor *x, const tnw_tensor *weight, const tnw_conv_options *o) {
    const int64_t *kernel = weight->shape.size;

    twi_view dense = twi_dense_view(&x->shape);
    twi_shape shape = {7, {o->groups, kernel[1], kernel[2], kernel[3], x->shape.size[0]}};
    twi_view view = {
        .stride = {kernel[1] * dense.stride[1], dense.stride[1], 0, 0, dense.stride[0]}};
    for (int d = 0; d < 2; d++) {
        shape.size[5 + d] = (x->shape.size[2 + d] - reach(weight, o, d) - 1) / o->stride[d] + 1;
        view.stride[2 + d] = dense.stride[2 + d] * o->dilation[d];
        view.stride[5 + d] = dense.stride[2 + d] * o->stride[d];
    }
    return twi_viewed(x, &shape, &view);
}

static tnw_tensor *convolve(tnw_tensor *x, tnw_tensor *weight, const tnw_conv_options *o);

/* `g` with `stride` - 1 zeros between its elements. */
static tnw_tensor *spread_out(tnw_tensor *g, const int64_t *stride) {
    twi_shape shape = g->shape;
    for (int d = 0; d < 2; d++)
        shape.size[2 + d] = (shape.size[2 + d] - 1) * stride[d] + 1;
    if (twi_shape_equal(&shape, &g->shape))
        return g;
    tnw_tensor *zeros = twi_const(twi_context_of(g), twi_value_dtype(g), &shape, 0);
    twi_view place = twi_dense_view(&zeros->shape);
    for (int d = 0; d < 2; d++)
        place.stride[2 + d] *= stride[d];
    return twi_scatter(zeros, g, NULL, &place, false);
}

/* The adjoint of a convolution whose input was `size`: zeros go between the elements of `g` and
 * round them, and the weight is flipped, with its two kinds of channel swapped. */
static tnw_tensor *convolve_back(tnw_tensor *g, tnw_tensor *weight, const tnw_conv_options *o,
                                 const int64_t *size) {
    TWI_REQUIRE("conv", g, weight);
    const int64_t *w = weight->shape.size;
    tnw_tensor *flipped = tnw_transpose(
        tnw_reshape(weight, TNW_SHAPE(o->groups, w[0] / o->groups, w[1], w[2], w[3])), 1, 2);
    flipped = tnw_reshape(flipped, TNW_SHAPE(o->groups * w[1], w[0] / o->groups, w[2], w[3]));
    tnw_conv_options plain = TNW_CONV_OPTIONS_INIT;
    plain.groups = o->groups;
    twi_shape canvas = g->shape;
    int64_t before[4] = {0};
    for (int d = 0; d < 2; d++) {
        before[2 + d] = reach(weight, o, d) - o->padding[d];
        canvas.size[2 + d] = size[d] + reach(weight, o, d);
        flipped = tnw_slice(flipped, 2 + d, TNW_NONE, TNW_NONE, -1);
        plain.dilation[d] = o->dilation[d];
    }
    return convolve(twi_padded(spread_out(g, o->stride), &canvas, before, 0), flipped, &plain);
}

/* Differentiating the windows themselves would store their gradient whole. The inputs are x, the
 * weight, and x padded. */
static void backward(void *user, tnw_tensor *g, tnw_tensor *const *inputs, int count,
                     tnw_tensor **grads) {
    tnw_conv_options o = *(const tnw_conv_options *)user;
    tnw_tensor *weight = inputs[1];
    int64_t channels = weight->shape.size[0];
    (void)count;
    grads[0] = convolve_back(g, weight, &o, inputs[0]->shape.size + 2);

    tnw_tensor *patches =
        tnw_permute(windows(inputs[2], weight, &o), TNW_AXES(0, 4, 5, 6, 1, 2, 3));
    grads[1] = twi_matmul_runs(tnw_transpose(g, 0, 1), patches, channels / o.groups,
                               weight->numel / channels, g->numel / channels, &weight->shape);
}

static tnw_tensor *convolve(tnw_tensor *x, tnw_tensor *weight, const tnw_conv_options *o) {
    const int64_t *p = o->padding;
    tnw_tensor *padded = tnw_pad(x, TNW_SHAPE(0, 0, 0, 0, p[0], p[0], p[1], p[1]), 0);
    TWI_REQUIRE("conv", padded, weight);

    tnw_tensor *patches = windows(padded, weight, o);
    const int64_t *size = patches->shape.size;
    int64_t channels = weight->shape.size[0];
    tnw_tensor *y = twi_matmul_runs(weight, patches, channels / o->groups,
                                    size[4] * size[5] * size[6], weight->numel / channels,
                                    &(twi_shape){4, {channels, size[4], size[5], size[6]}});
    tnw_conv_options *kept = malloc(sizeof *kept);
    if (!kept)
        return twi_error_tensor(twi_context_of(x), &twi_no_memory);
    *kept = *o;
    return tnw_custom_gradient(tnw_transpose(y, 0, 1), (tnw_tensor *[]){x, weight, padded}, 3,
                               backward, kept, free);
}

/* What is wrong with the arguments, or NULL. */
static const char *fault_of(const tnw_tensor *x, const tnw_tensor *weight,
                            const tnw_conv_options *o, bool transposed) {
    const int64_t most = 1 << 20;
    const int64_t *w = weight->shape.size;
    if (weight->numel == 0 || x->shape.size[2] == 0 || x->shape.size[3] == 0)
        return "the weight or the image is empty";
    if (o->groups < 1 || w[0] % o->groups)
        return "the groups do not divide the channels";
    if (x->shape.size[1] != (transposed ? w[0] : w[1] * o->groups))
        return "the input's channels do not match the weight's and the groups";
    for (int d = 0; d < 2; d++) {
        if (o->stride[d] < 1 || o->dilation[d] < 1 || o->padding[d] < 0 || o->stride[d] > most ||
            o->dilation[d] > most || o->padding[d] > most || w[2 + d] > most)
            return "stride and dilation must be from 1, and padding from 0, up to 2^20";
        if (o->output_padding[d] < 0 ||
            o->output_padding[d] >= (transposed ? twi_max(o->stride[d], o->dilation[d]) : 1))
            return "output padding must be less than the stride or the dilation, and is only for "
                   "transposed convolution";
        if (!transposed && reach(weight, o, d) >= x->shape.size[2 + d] + 2 * o->padding[d])
            return "the kernel is larger than the padded input";
    }
    return NULL;
}

static tnw_tensor *transposed_convolution(tnw_tensor *x, tnw_tensor *weight,
                                          const tnw_conv_options *o) {
    int64_t size[2];
    for (int d = 0; d < 2; d++) {
        size[d] = (twi_min(x->shape.size[2 + d], INT32_MAX) - 1) * o->stride[d] -
                  2 * o->padding[d] + reach(weight, o, d) + o->output_padding[d] + 1;
        if (size[d] < 1)
            return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                              "conv_transpose2d: the padding leaves no output from %s",
                              TWI_SHOW(&x->shape));
    }
    return convolve_back(x, weight, o, size);
}

static tnw_tensor *with_bias(const char *name, tnw_tensor *y, tnw_tensor *x, tnw_tensor *weight,
                             tnw_tensor *bias) {
    if (!bias || twi_failed(y))
        return y;
    if (bias->shape.rank != 1 || bias->numel != y->shape.size[1])
        return twi_refuse(twi_context_of(y), TNW_ERROR_VALUE,
                          "%s: the bias %s does not fit %lld channels", name,
                          TWI_SHOW(&bias->shape), (long long)y->shape.size[1]);
    return twi_biased(y, x, weight, tnw_reshape(bias, TNW_SHAPE(-1, 1, 1)));
}

static tnw_tensor *layer(const char *name, int dims, bool transposed, tnw_tensor *x,
                         tnw_tensor *weight, tnw_tensor *bias, const tnw_conv_options *given) {
    TWI_REQUIRE(name, x, weight, bias ? bias : x);
    tnw_context *ctx = twi_context_of(x);
    tnw_conv_options o = given ? *given : (tnw_conv_options)TNW_CONV_OPTIONS_INIT;
    bool batched = x->shape.rank == dims + 2;
    const char *fault = NULL;
    if (weight->shape.rank != dims + 2 || (!batched && x->shape.rank != dims + 1))
        fault = "a rank is wrong";
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *image = batched ? x : tnw_expand_dims(x, 0);
    tnw_tensor *kernel = twi_before_bias(weight, bias);
    if (dims == 1) {
        image = tnw_expand_dims(image, -1);
        kernel = tnw_expand_dims(kernel, -1);
        o.stride[1] = o.dilation[1] = 1;
        o.padding[1] = 0;
    }
    tnw_tensor *y = fault ? NULL : twi_bad_inputs(name, (tnw_tensor *[]){image, kernel}, 2);
    if (!y && (fault || (fault = fault_of(image, kernel, &o, transposed)) != NULL))
        y = twi_refuse(ctx, TNW_ERROR_VALUE, "%s: input %s, weight %s: %s", name,
                       TWI_SHOW(&x->shape), TWI_SHOW(&weight->shape), fault);
    if (y)
        return tnw_scope_return(scope, y);
    image = twi_is_float(image->dtype)
                ? image
                : tnw_cast(image, twi_common_dtype((tnw_tensor *[]){x, weight}, 2));
    y = with_bias(name,
                  twi_failed(image)
                      ? image
                      : (transposed ? transposed_convolution : convolve)(image, kernel, &o),
                  x, weight, bias);
    y = dims == 1 ? tnw_squeeze(y, -1) : y;
    return tnw_scope_return(scope, batched ? y : tnw_squeeze(y, 0));
}

tnw_tensor *tnw_conv1d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                       const tnw_conv_options *options) {
    return layer("conv1d", 1, false, x, weight, bias, options);
}

tnw_tensor *tnw_conv2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                       const tnw_conv_options *options) {
    return layer("conv2d", 2, false, x, weight, bias, options);
}

tnw_tensor *tnw_conv_transpose2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                 const tnw_conv_options *options) {
    return layer("conv_transpose2d", 2, true, x, weight, bias, options);
}
