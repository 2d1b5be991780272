/* Convolution as a matmul whose second operand is a view of the input's windows, so that neither
 * they nor the padding are ever stored. With one output channel to a group, the planner makes it a
 * reduction. */
#include "ops/nn/conv/conv.h"

#include <stdlib.h>

/* As [channels, taps..., batch, results...]. */
static tnw_tensor *windows(tnw_tensor *x, const tnw_tensor *weight, const twi_conv *c,
                           const int64_t *size) {
    twi_shape canvas = x->shape;
    int64_t before[TNW_MAX_RANK] = {0};
    for (int d = 0; d < c->axes; d++) {
        int64_t read = (size[d] - 1) * c->stride[d] + twi_conv_reach(c, weight, d) + 1;
        canvas.size[2 + d] = twi_max(read, c->before[d] + x->shape.size[2 + d]);
        before[2 + d] = c->before[d];
    }
    x = twi_padded(x, &canvas, before, 0);
    if (twi_failed(x))
        return x;
    int batch = 1 + c->axes;
    twi_view dense = twi_dense_view(&canvas), view = {.stride = {dense.stride[1]}};
    twi_shape shape = {2 * batch, {canvas.size[1]}};
    shape.size[batch] = canvas.size[0];
    view.stride[batch] = dense.stride[0];
    for (int d = 0; d < c->axes; d++) {
        shape.size[1 + d] = weight->shape.size[2 + d];
        view.stride[1 + d] = dense.stride[2 + d] * c->dilation[d];
        shape.size[batch + 1 + d] = size[d];
        view.stride[batch + 1 + d] = dense.stride[2 + d] * c->stride[d];
    }
    return twi_viewed(x, &shape, &view);
}

static tnw_tensor *weight_gradient(tnw_tensor *g, tnw_tensor *x, tnw_tensor *weight,
                                   const twi_conv *c) {
    int64_t batch = g->shape.size[0], outputs = weight->shape.size[0] / c->groups;
    int64_t taps = weight->numel / weight->shape.size[0];
    int64_t places = batch ? g->numel / batch / g->shape.size[1] : 0;
    tnw_tensor *by_place = tnw_permute(tnw_reshape(g, TNW_SHAPE(batch, c->groups, outputs, places)),
                                       TNW_AXES(1, 0, 3, 2));
    tnw_tensor *by_tap =
        twi_matmul_runs(windows(x, weight, c, g->shape.size + 2), by_place, taps, outputs,
                        batch * places, &(twi_shape){3, {c->groups, taps, outputs}});
    return twi_reshaped(tnw_transpose(by_tap, 1, 2), &weight->shape);
}

/* Differentiating the windows themselves would store their gradient whole. */
static void backward(void *user, tnw_tensor *g, tnw_tensor *const *inputs, int count,
                     tnw_tensor **grads) {
    (void)count;
    grads[0] = twi_convolve_back(g, inputs[1], user, inputs[0]->shape.size + 2);
    grads[1] = twi_failed(g) ? g : weight_gradient(g, inputs[0], inputs[1], user);
}

tnw_tensor *twi_convolve(tnw_tensor *x, tnw_tensor *weight, const twi_conv *c,
                         const int64_t *size) {
    TWI_REQUIRE("conv", x, weight);
    tnw_tensor *patches = windows(x, weight, c, size);
    if (twi_failed(patches))
        return patches;
    int64_t channels = weight->shape.size[0], places = x->shape.size[0];
    twi_shape shape = {2 + c->axes, {channels, places}};
    for (int d = 0; d < c->axes; d++)
        places *= shape.size[2 + d] = size[d];
    tnw_tensor *y = twi_matmul_runs(weight, patches, channels / c->groups, places,
                                    weight->numel / channels, &shape);
    twi_conv *kept = malloc(sizeof *kept);
    if (!kept)
        return twi_error_tensor(twi_context_of(x), &twi_no_memory);
    *kept = *c;
    return tnw_custom_gradient(tnw_transpose(y, 0, 1), (tnw_tensor *[]){x, weight}, 2, backward,
                               kept, free);
}
