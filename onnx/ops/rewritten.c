/* The ops that load/rewrite.c makes. */
#include "onnx/ops/tables.h"

/* The inputs are x, epsilon and the mean's axis; or that is the mean's attribute. */
static tnw_tensor *norm(onnx_call *c, bool centres) {
    onnx_ints axes = onnx_int_list(c, "axes", 2);
    int axis = onnx_axis(c, axes.count ? axes.items[0] : -1, onnx_in(c, 0)->shape.rank);
    tnw_tensor *x = tnw_moveaxis(onnx_tensor(c, 0), TNW_AXES(axis), TNW_AXES(-1));
    double epsilon = onnx_real_input(c, 1, 0);
    x = centres ? tnw_layer_norm(x, 1, NULL, NULL, epsilon) : tnw_rms_norm(x, 1, NULL, epsilon);
    return tnw_moveaxis(x, TNW_AXES(-1), TNW_AXES(axis));
}

static tnw_tensor *layer_norm(onnx_call *c) { return norm(c, true); }
static tnw_tensor *rms_norm(onnx_call *c) { return norm(c, false); }
static tnw_tensor *gelu(onnx_call *c) { return tnw_gelu(onnx_tensor(c, 0)); }
static tnw_tensor *gelu_tanh(onnx_call *c) { return tnw_gelu_tanh(onnx_tensor(c, 0)); }
static tnw_tensor *silu(onnx_call *c) { return tnw_silu(onnx_tensor(c, 0)); }

const onnx_op onnx_rewritten_ops[] = {
    {"#LayerNorm", 1, layer_norm, 2, 3, 1, "axes:I keepdims:i", 0x6},
    {"#RMSNorm", 1, rms_norm, 2, 3, 1, "axes:I keepdims:i", 0x6},
    {"#Gelu", 1, gelu, 1, 1, 1},
    {"#GeluTanh", 1, gelu_tanh, 1, 1, 1},
    {"#Silu", 1, silu, 1, 1, 1},
    {0},
};
