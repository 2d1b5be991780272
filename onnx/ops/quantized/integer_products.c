/* Matrix products of codes. Those that are scaled afterwards sum in f32, which is the faster. */
#include "onnx/ops/addend.h"
#include "onnx/ops/quantized/quantized.h"

static tnw_tensor *matmul_integer(onnx_call *c) {
    onnx_centred a = onnx_centre(c, 0, 2, ONNX_ROWS, TNW_F32);
    onnx_centred b = onnx_centre(c, 1, 3, ONNX_COLUMNS, TNW_F32);
    tnw_tensor *floats = tnw_matmul(a.t, b.t), *sums = floats;
    if (!onnx_sums_exactly(a, b, tnw_dim(a.t, -1)))
        sums = tnw_matmul(onnx_centre(c, 0, 2, ONNX_ROWS, TNW_I32).t,
                          onnx_centre(c, 1, 3, ONNX_COLUMNS, TNW_I32).t);
    return onnx_set_sums(c, sums, floats);
}

/* Scales of an operand's lines, made to broadcast to a product whose other operand is `other`. */
static tnw_tensor *line_scales(onnx_call *c, onnx_factor f, onnx_grain grain, tnw_tensor *other) {
    tnw_tensor *scales = onnx_scales(c, f.codes, f.scale, grain);
    return tnw_rank(scales) && tnw_rank(other) == 1 ? tnw_squeeze(scales, (int)grain.axis) : scales;
}

/* The product of the centred `a` with codes, and in `*scale` what each sum stands for. */
static tnw_tensor *times_codes(onnx_call *c, tnw_tensor *a, onnx_factor b, tnw_tensor **scale) {
    *scale = tnw_mul(*scale, line_scales(c, b, ONNX_COLUMNS, a));
    return tnw_matmul(a, onnx_centre(c, b.codes, b.zero, ONNX_COLUMNS, TNW_F32).t);
}

static tnw_tensor *code_product(onnx_call *c, onnx_factor a, onnx_factor b, tnw_tensor **scale) {
    *scale = line_scales(c, a, ONNX_ROWS, onnx_tensor(c, b.codes));
    return times_codes(c, onnx_centre(c, a.codes, a.zero, ONNX_ROWS, TNW_F32).t, b, scale);
}

tnw_tensor *onnx_scaled_product(onnx_call *c, onnx_factor a, onnx_factor b) {
    tnw_tensor *scale, *sums = code_product(c, a, b, &scale);
    return tnw_mul(sums, scale);
}

static tnw_tensor *qlinear_matmul(onnx_call *c) {
    tnw_tensor *scale;
    tnw_tensor *sums = code_product(c, (onnx_factor){0, 1, 2}, (onnx_factor){3, 4, 5}, &scale);
    return onnx_requantize_sums(c, sums, scale, 6);
}

static tnw_tensor *matmul_integer_to_float(onnx_call *c) {
    c->type = onnx_in(c, 2)->type;
    return onnx_plus(c, onnx_scaled_product(c, (onnx_factor){0, 2, 4}, (onnx_factor){1, 3, 5}), 6);
}

static tnw_tensor *dynamic_quantize_matmul(onnx_call *c) {
    onnx_dynamic a = onnx_quantize_dynamically(c, onnx_tensor(c, 0));
    tnw_tensor *centred = tnw_sub(onnx_f32(tnw_cast(a.codes, TNW_U8)), a.zero);
    tnw_tensor *sums = times_codes(c, centred, (onnx_factor){1, 2, 3}, &a.scale);
    return onnx_plus(c, tnw_mul(sums, a.scale), 4);
}

static tnw_tensor *qgemm(onnx_call *c) {
    bool flips_b = onnx_int(c, "transB", 0);
    onnx_grain grain = flips_b ? ONNX_ROWS : ONNX_COLUMNS;
    tnw_tensor *a = onnx_centre(c, 0, 2, ONNX_WHOLE, TNW_F32).t;
    tnw_tensor *b = onnx_centre(c, 3, 5, grain, TNW_F32).t;
    if (tnw_rank(a) != 2 || tnw_rank(b) != 2)
        return onnx_fail(c, "A and B must be matrices");
    a = onnx_int(c, "transA", 0) ? tnw_transpose(a, 0, 1) : a;
    tnw_tensor *sums = onnx_plus(c, tnw_matmul(a, flips_b ? tnw_transpose(b, 0, 1) : b), 6);
    tnw_tensor *scale = onnx_scales(c, 3, 4, grain);
    scale =
        tnw_mul(tnw_mul(onnx_scales(c, 0, 1, ONNX_WHOLE), onnx_scalar(c, onnx_real(c, "alpha", 1))),
                tnw_reshape(scale, TNW_SHAPE(tnw_numel(scale))));
    if (onnx_has(c, 7))
        return onnx_requantize_sums(c, sums, scale, 7);
    c->type = ONNX_FLOAT;
    return tnw_mul(sums, scale);
}

const onnx_op onnx_integer_products_ops[] = {
    {"MatMulInteger", 10, matmul_integer, 2, 4, 1, ""},
    {"QLinearMatMul", 10, qlinear_matmul, 8, 8, 1, ""},
    {"com.microsoft.MatMulIntegerToFloat", 1, matmul_integer_to_float, 4, 7, 1, ""},
    {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, 3, 5, 1, ""},
    {"com.microsoft.QGemm", 1, qgemm, 6, 9, 1, "alpha:f transA:i transB:i"},
    {0}};
