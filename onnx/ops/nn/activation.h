/* The activations that attributes name, in recurrent layers and in FusedConv. */
#ifndef ONNX_OPS_NN_ACTIVATION_H
#define ONNX_OPS_NN_ACTIVATION_H

#include "onnx/op.h"

#define ONNX_ACTIVATIONS                                                                           \
    "Relu|Tanh|Sigmoid|Affine|LeakyRelu|ThresholdedRelu|ScaledTanh|HardSigmoid|Elu|Softsign|"      \
    "Softplus"

typedef struct onnx_activation {
    const char *name;
    int parameters; /* how many of alpha and beta it takes */
    double alpha, beta;
    tnw_tensor *(*plain)(tnw_tensor *x);
    tnw_tensor *(*with_parameters)(tnw_tensor *x, tnw_tensor *alpha, tnw_tensor *beta);
} onnx_activation;

/* One of those above, Clip or HardSwish, with its default parameters. */
onnx_activation onnx_activation_named(const char *name);

tnw_tensor *onnx_activate(onnx_call *c, const onnx_activation *f, tnw_tensor *x);

#endif
