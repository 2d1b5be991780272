#include "onnx/ops/nn/activation.h"

#include <math.h>
#include <string.h>

static tnw_tensor *number(tnw_tensor *like, double value) {
    return tnw_scalar(tnw_tensor_context(like), value);
}

static tnw_tensor *affine(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    return tnw_add(tnw_mul(x, alpha), beta);
}

static tnw_tensor *leaky_relu(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    (void)beta;
    return tnw_where(tnw_less(x, number(x, 0)), tnw_mul(x, alpha), x);
}

static tnw_tensor *thresholded_relu(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    (void)beta;
    return tnw_where(tnw_greater(x, alpha), x, number(x, 0));
}

static tnw_tensor *scaled_tanh(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    return tnw_mul(tnw_tanh(tnw_mul(x, beta)), alpha);
}

static tnw_tensor *hard_sigmoid(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    return tnw_clip(affine(x, alpha, beta), number(x, 0), number(x, 1));
}

static tnw_tensor *hard_swish(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    return tnw_mul(x, hard_sigmoid(x, alpha, beta));
}

static tnw_tensor *elu(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta) {
    (void)beta;
    tnw_tensor *zero = number(x, 0);
    return tnw_where(tnw_less(x, zero), tnw_mul(tnw_expm1(tnw_minimum(x, zero)), alpha), x);
}

static tnw_tensor *softsign(tnw_tensor *x) { return tnw_div(x, tnw_add(tnw_abs(x), number(x, 1))); }

static const onnx_activation activations[] = {
    {"Relu", .plain = tnw_relu},
    {"Tanh", .plain = tnw_tanh},
    {"Sigmoid", .plain = tnw_sigmoid},
    {"Softsign", .plain = softsign},
    {"Softplus", .plain = tnw_softplus},
    {"Affine", 2, 1, 0, NULL, affine},
    {"LeakyRelu", 1, 0.01, 0, NULL, leaky_relu},
    {"ThresholdedRelu", 1, 1, 0, NULL, thresholded_relu},
    {"ScaledTanh", 2, 1, 1, NULL, scaled_tanh},
    {"HardSigmoid", 2, 0.2, 0.5, NULL, hard_sigmoid},
    {"HardSwish", 2, 1.0 / 6, 0.5, NULL, hard_swish},
    {"Elu", 1, 1, 0, NULL, elu},
    {"Clip", 2, -INFINITY, INFINITY, NULL, tnw_clip},
};

onnx_activation onnx_activation_named(const char *name) {
    for (size_t i = 0; i < TWI_COUNT(activations); i++)
        if (strcmp(activations[i].name, name) == 0)
            return activations[i];
    return (onnx_activation){name};
}

tnw_tensor *onnx_activate(onnx_call *c, const onnx_activation *f, tnw_tensor *x) {
    if (f->with_parameters)
        return f->with_parameters(x, onnx_scalar(c, f->alpha), onnx_scalar(c, f->beta));
    return f->plain ? f->plain(x) : onnx_unsupported(c, "an activation is unknown");
}
