/* Convolutions of codes. They are centred first, so that the padding stands for 0. */
#include "onnx/ops/nn/window.h"
#include "onnx/ops/quantized/quantized.h"

static const onnx_grain FILTERS = {ONNX_PER_AXIS, 0, 0};

static tnw_tensor *conv_integer(onnx_call *c) {
    onnx_centred x = onnx_centre(c, 0, 2, ONNX_WHOLE, TNW_F32);
    onnx_centred w = onnx_centre(c, 1, 3, FILTERS, TNW_F32);
    int64_t filters = tnw_dim(w.t, 0);
    tnw_tensor *floats = onnx_convolve(c, x.t, w.t, NULL), *sums = floats;
    if (filters > 0 && !onnx_sums_exactly(x, w, tnw_numel(w.t) / filters))
        sums = onnx_convolve(c, onnx_centre(c, 0, 2, ONNX_WHOLE, TNW_I32).t,
                             onnx_centre(c, 1, 3, FILTERS, TNW_I32).t, NULL);
    return onnx_set_sums(c, sums, floats);
}

static tnw_tensor *qlinear_conv(onnx_call *c) {
    tnw_tensor *sums =
        onnx_convolve(c, onnx_centre(c, 0, 2, ONNX_WHOLE, TNW_F32).t,
                      onnx_centre(c, 3, 5, FILTERS, TNW_F32).t, onnx_f32(onnx_tensor(c, 8)));
    tnw_tensor *unit = tnw_mul(onnx_scales(c, 0, 1, ONNX_WHOLE), onnx_scales(c, 3, 4, FILTERS));
    /* From a weight's first axis to the result's second. */
    return onnx_requantize_sums(c, sums, tnw_rank(unit) ? tnw_squeeze(unit, -1) : unit, 6);
}

const onnx_op onnx_integer_convolutions_ops[] = {
    {"ConvInteger", 10, conv_integer, 2, 4, 1, ONNX_CONV_ATTRIBUTES},
    {"QLinearConv", 10, qlinear_conv, 8, 9, 1, ONNX_CONV_ATTRIBUTES},
    {0}};
