/* ONNX Runtime's ops from codes to codes: each dequantises, works in f32, and quantises. An operand
 * is three inputs: its codes, its scale and its zero point. */
#include "onnx/ops/nn/window.h"
#include "onnx/ops/quantized/quantized.h"

static tnw_tensor *operand(onnx_call *c, int codes) {
    return onnx_dequantize(c, codes, codes + 1, codes + 2, ONNX_WHOLE);
}

static tnw_tensor *add(onnx_call *c) {
    return onnx_requantize(c, tnw_add(operand(c, 0), operand(c, 3)), 6);
}

static tnw_tensor *mul(onnx_call *c) {
    return onnx_requantize(c, tnw_mul(operand(c, 0), operand(c, 3)), 6);
}

static tnw_tensor *where(onnx_call *c) {
    return onnx_requantize(c, tnw_where(onnx_tensor(c, 0), operand(c, 1), operand(c, 4)), 7);
}

static tnw_tensor *sigmoid(onnx_call *c) {
    return onnx_requantize(c, tnw_sigmoid(operand(c, 0)), 3);
}

static tnw_tensor *leaky_relu(onnx_call *c) {
    return onnx_requantize(c, tnw_leaky_relu(operand(c, 0), onnx_real(c, "alpha", 0.01)), 3);
}

/* Before opset 13, it runs over all the axes from `axis`. */
static tnw_tensor *softmax(onnx_call *c) {
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), shape->rank);
    onnx_shape rows = *shape;
    while (onnx_int(c, "opset", 0) < 13 && onnx_in(c, 0)->count && rows.rank > axis + 1)
        rows.size[axis] *= rows.size[--rows.rank];
    tnw_tensor *y = tnw_softmax(onnx_reshape(operand(c, 0), &rows), axis);
    return onnx_requantize(c, onnx_reshape(y, shape), 3);
}

static tnw_tensor *average_pool(onnx_call *c) {
    int64_t channels = onnx_int(c, "channels_last", 0) ? -1 : 1;
    tnw_tensor *y =
        onnx_average_pool(c, tnw_moveaxis(operand(c, 0), TNW_AXES(channels), TNW_AXES(1)));
    return y ? onnx_requantize(c, tnw_moveaxis(y, TNW_AXES(1), TNW_AXES(channels)), 3) : NULL;
}

static tnw_tensor *global_average_pool(onnx_call *c) {
    int count = onnx_in(c, 0)->shape.rank - 2, first = onnx_int(c, "channels_last", 0) ? 1 : 2;
    if (count < 1)
        return onnx_fail(c, "the input needs three axes or more");
    int64_t axes[TNW_MAX_RANK];
    for (int i = 0; i < count; i++)
        axes[i] = first + i;
    return onnx_requantize(c, tnw_mean(operand(c, 0), axes, count, true), 3);
}

/* The result's scale and zero point come first. */
static tnw_tensor *concat(onnx_call *c) {
    int count = (c->in_count - 2) / 3;
    tnw_tensor **parts = (tnw_tensor **)onnx_allocate(c, count, sizeof(tnw_tensor *));
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), onnx_in(c, 2)->shape.rank);
    for (int i = 0; i < count && parts; i++) {
        parts[i] = onnx_requantize(c, operand(c, 2 + 3 * i), 0);
        parts[i] = tnw_cast(parts[i], onnx_type_of(c->type)->dtype);
    }
    return parts ? tnw_concat(parts, count, axis) : NULL;
}

static const char *unsupported_operands(onnx_call *c) {
    bool whole = c->in_count % 3 == 2;
    for (int i = 0; i < c->in_count; i++)
        whole &= onnx_has(c, i);
    return whole ? NULL : "an operand without its scale and zero point";
}

const onnx_op onnx_qlinear_ops[] = {
    {"com.microsoft.QLinearAdd", 1, add, 7, 8, 1, "", .optional = ONNX_INPUT(2) | ONNX_INPUT(5)},
    {"com.microsoft.QLinearMul", 1, mul, 7, 8, 1, "", .optional = ONNX_INPUT(2) | ONNX_INPUT(5)},
    {"com.microsoft.QLinearWhere", 1, where, 9, 9, 1, ""},
    {"com.microsoft.QLinearSigmoid", 1, sigmoid, 4, 5, 1, "", .optional = ONNX_INPUT(2)},
    {"com.microsoft.QLinearLeakyRelu", 1, leaky_relu, 4, 5, 1, "alpha:f",
     .optional = ONNX_INPUT(2)},
    {"com.microsoft.QLinearSoftmax", 1, softmax, 5, 5, 1, "axis:i opset:i!",
     .optional = ONNX_INPUT(2)},
    {"com.microsoft.QLinearAveragePool", 1, average_pool, 4, 5, 1,
     ONNX_WINDOW_ATTRIBUTES " ceil_mode:i channels_last:i count_include_pad:i kernel_shape:I!",
     .optional = ONNX_INPUT(2)},
    {"com.microsoft.QLinearGlobalAveragePool", 1, global_average_pool, 5, 5, 1, "channels_last:i"},
    {"com.microsoft.QLinearConcat", 1, concat, 5, ONNX_ANY, 1, "axis:i!",
     .unsupported = unsupported_operands},
    {0}};
