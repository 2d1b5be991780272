/* The ops that load/rewrite.c makes. */
#include "onnx/ops/tables.h"

static tnw_tensor *layer_norm(onnx_call *c) {
    return tnw_layer_norm(onnx_tensor(c, 0), 1, NULL, NULL, onnx_real_input(c, 1, 0));
}

static tnw_tensor *rms_norm(onnx_call *c) {
    return tnw_rms_norm(onnx_tensor(c, 0), 1, NULL, onnx_real_input(c, 1, 0));
}

static tnw_tensor *gelu(onnx_call *c) { return tnw_gelu(onnx_tensor(c, 0)); }
static tnw_tensor *gelu_tanh(onnx_call *c) { return tnw_gelu_tanh(onnx_tensor(c, 0)); }
static tnw_tensor *silu(onnx_call *c) { return tnw_silu(onnx_tensor(c, 0)); }

const onnx_op onnx_rewritten_ops[] = {
    {"#LayerNorm", 1, layer_norm, 2, 2, 1, "", ONNX_INPUT(1)},
    {"#RMSNorm", 1, rms_norm, 2, 2, 1, "", ONNX_INPUT(1)},
    {"#Gelu", 1, gelu, 1, 1, 1},
    {"#GeluTanh", 1, gelu_tanh, 1, 1, 1},
    {"#Silu", 1, silu, 1, 1, 1},
    {0},
};
