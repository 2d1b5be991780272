/* The activations and products of feed-forward layers. */
#include "onnx/ops/addend.h"
#include "onnx/ops/nn/activation.h"
#include "runtime/front_end.h"

static tnw_tensor *f32_input(onnx_call *c, int input) { return onnx_f32(onnx_tensor(c, input)); }

/* ---- Activations ---- */

static tnw_tensor *swish(onnx_call *c, tnw_tensor *x, double alpha) {
    return alpha == 1 ? tnw_silu(x) : tnw_mul(x, tnw_sigmoid(tnw_mul(x, onnx_scalar(c, alpha))));
}

static tnw_tensor *gated(onnx_call *c, tnw_tensor *gate) {
    const onnx_shape *a = &onnx_in(c, 0)->shape, *b = &onnx_in(c, 1)->shape;
    if (!onnx_same_shape(a, b))
        return onnx_fail(c, "the shapes %s and %s differ", ONNX_SHOW(a), ONNX_SHOW(b));
    return tnw_mul(gate, f32_input(c, 1));
}

static tnw_tensor *swiglu(onnx_call *c) {
    return gated(c, swish(c, f32_input(c, 0), onnx_real(c, "alpha", 1)));
}

static tnw_tensor *geglu(onnx_call *c) {
    tnw_tensor *x = f32_input(c, 0);
    return gated(c, onnx_string_is(c, "approximate", "tanh") ? tnw_gelu_tanh(x) : tnw_gelu(x));
}

static tnw_tensor *biased(onnx_call *c) { return onnx_plus(c, f32_input(c, 0), 1); }
static tnw_tensor *gelu(onnx_call *c) { return tnw_gelu(biased(c)); }
static tnw_tensor *fast_gelu(onnx_call *c) { return tnw_gelu_tanh(biased(c)); }
static tnw_tensor *bias_add(onnx_call *c) { return onnx_plus(c, biased(c), 2); }

static tnw_tensor *quick_gelu(onnx_call *c) {
    return swish(c, f32_input(c, 0), onnx_real(c, "alpha", 1.702));
}

static tnw_tensor *bias_split_gelu(onnx_call *c) {
    tnw_tensor *x = biased(c);
    return tnw_mul(tnw_split(x, 2, 0, -1), tnw_gelu(tnw_split(x, 2, 1, -1)));
}

/* ---- Products ---- */

static tnw_tensor *scaled(onnx_call *c, tnw_tensor *x, const char *attribute) {
    double factor = onnx_real(c, attribute, 1);
    return factor == 1 ? x : tnw_mul(x, onnx_scalar(c, factor));
}

/* With `batch`, the rows come before the batch axes. A vector has nothing to transpose. */
static tnw_tensor *operand(onnx_call *c, int input, const char *transposes, const char *batch) {
    tnw_tensor *x = f32_input(c, input);
    if (onnx_int(c, batch, 0))
        x = tnw_moveaxis(x, TNW_AXES(0), TNW_AXES(-2));
    return onnx_int(c, transposes, 0) && tnw_rank(x) > 1 ? tnw_transpose(x, -1, -2) : x;
}

static tnw_tensor *fused_matmul(onnx_call *c) {
    if (!onnx_is_float(c->type))
        return onnx_unsupported(c, "%s", onnx_type_of(c->type)->name);
    tnw_tensor *a = operand(c, 0, "transA", "transBatchA");
    return scaled(c, tnw_matmul(a, operand(c, 1, "transB", "transBatchB")), "alpha");
}

static tnw_tensor *fused_gemm(onnx_call *c) {
    if (onnx_in(c, 0)->shape.rank != 2 || onnx_in(c, 1)->shape.rank != 2)
        return onnx_fail(c, "A and B must be matrices");
    tnw_tensor *y = fused_matmul(c);
    if (onnx_has(c, 2) && onnx_real(c, "beta", 1) != 0)
        y = onnx_add_to(c, y, scaled(c, f32_input(c, 2), "beta"));
    if (!onnx_has_attribute(c, "activation"))
        return y;
    onnx_activation f = onnx_activation_named(onnx_string(c, "activation", ""));
    f.alpha = onnx_real(c, "activation_alpha", f.alpha);
    f.beta = onnx_real(c, "activation_beta", f.beta);
    return onnx_activate(c, &f, y);
}

/* A sum of products reads each chosen matrix in place, where a matmul would copy it first. */
static tnw_tensor *grouped_matmul(onnx_call *c) {
    tnw_tensor *x = f32_input(c, 0), *weights = onnx_tensor(c, 1), *groups = onnx_tensor(c, 2);
    if (onnx_int(c, "transB", 0))
        weights = tnw_transpose(weights, -1, -2);
    if (tnw_rank(x) != 2 || tnw_rank(weights) != 3 || tnw_rank(groups) != 2 ||
        tnw_dim(x, 1) != tnw_dim(weights, 1) || tnw_dim(x, 0) != tnw_dim(groups, 0))
        return onnx_fail(c, "the input, weights and indices are not [M, K], [G, K, N] and [M, S]");
    groups = twi_front_within("group_indices", groups, 0, tnw_dim(weights, 0) - 1);
    x = tnw_reshape(x, TNW_SHAPE(tnw_dim(x, 0), 1, tnw_dim(x, 1), 1));
    tnw_tensor *y = tnw_sum(tnw_mul(x, tnw_take(weights, groups, 0)), TNW_AXES(2), false);
    return onnx_has(c, 3) ? onnx_add_to(c, y, tnw_embedding(groups, onnx_tensor(c, 3))) : y;
}

const onnx_op onnx_feed_forward_ops[] = {
    {"SwiGLU", 28, swiglu, 2, 2, 1, "alpha:f"},
    {"GeGLU", 29, geglu, 2, 2, 1, "approximate:s=none|tanh"},
    {"GroupedMatMul", 29, grouped_matmul, 3, 4, 1, "transB:i"},
    {"com.microsoft.Gelu", 1, gelu, 1, 1, 1, ""},
    {"com.microsoft.BiasGelu", 1, gelu, 2, 2, 1, ""},
    {"com.microsoft.FastGelu", 1, fast_gelu, 1, 2, 1, ""},
    {"com.microsoft.QuickGelu", 1, quick_gelu, 1, 1, 1, "alpha:f"},
    {"com.microsoft.BiasSplitGelu", 1, bias_split_gelu, 2, 2, 1, ""},
    {"com.microsoft.BiasAdd", 1, bias_add, 3, 3, 1, ""},
    {"com.microsoft.FusedMatMul", 1, fused_matmul, 2, 2, 1,
     "alpha:f transA:i transB:i transBatchA:i transBatchB:i"},
    {"com.microsoft.FusedGemm", 1, fused_gemm, 2, 3, 1,
     "activation:s=" ONNX_ACTIVATIONS " activation_alpha:f "
     "activation_beta:f alpha:f beta:f transA:i transB:i"},
    {0}};
