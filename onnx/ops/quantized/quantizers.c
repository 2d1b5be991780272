/* The ops that quantise a tensor, and that undo it. */
#include "onnx/ops/quantized/quantized.h"

static onnx_grain grain_of(const onnx_call *c) {
    int64_t block = onnx_int(c, "block_size", 0);
    return (onnx_grain){block ? ONNX_PER_BLOCK : ONNX_PER_AXIS, onnx_int(c, "axis", 1), block};
}

/* The type that an attribute names, where 0 names none. */
static onnx_type named_type(const onnx_call *c, const char *name, onnx_type otherwise) {
    int64_t type = onnx_int(c, name, 0);
    return type ? (onnx_type)type : otherwise;
}

static tnw_tensor *quantize_linear(onnx_call *c) {
    const onnx_value *zero = onnx_in(c, 2);
    c->type = named_type(c, "output_dtype", zero ? zero->type : ONNX_UINT8);
    if (zero && zero->type != c->type)
        return onnx_fail(c, "output_dtype is not the zero point's type");
    tnw_tensor *x = onnx_f32(onnx_tensor(c, 0)), *scale = onnx_scales(c, 0, 1, grain_of(c));
    /* Only from opset 23 is the division's precision stated. */
    onnx_type precision =
        named_type(c, "precision", c->opset >= 23 ? onnx_in(c, 1)->type : ONNX_FLOAT);
    tnw_dtype dtype = onnx_is_float(precision) ? onnx_type_of(precision)->dtype : TNW_F32;
    tnw_tensor *steps = tnw_div(tnw_cast(x, dtype), tnw_cast(scale, dtype));
    return onnx_round_to_codes(c, onnx_f32(steps), 2, grain_of(c));
}

static tnw_tensor *dequantize_linear(onnx_call *c) {
    c->type = named_type(c, "output_dtype", onnx_in(c, 1)->type);
    if (!onnx_is_float(c->type))
        return onnx_fail(c, "%s is no type to dequantise to", onnx_type_of(c->type)->name);
    return onnx_dequantize(c, 0, 1, 2, grain_of(c));
}

onnx_dynamic onnx_quantize_dynamically(onnx_call *c, tnw_tensor *x) {
    tnw_tensor *zero = onnx_scalar(c, 0), *top = onnx_scalar(c, 255), *low = zero, *high = zero;
    x = onnx_f32(x);
    if (tnw_numel(x)) {
        low = tnw_minimum(tnw_min(x, TNW_ALL_AXES, false), zero);
        high = tnw_maximum(tnw_max(x, TNW_ALL_AXES, false), zero);
    }
    tnw_tensor *span = onnx_f32(tnw_sub(high, low));
    onnx_dynamic d;
    d.scale = tnw_where(tnw_equal(span, zero), onnx_scalar(c, 1), tnw_div(span, top));
    d.zero = tnw_round(tnw_clip(tnw_div(tnw_neg(low), d.scale), zero, top));
    d.codes = tnw_clip(tnw_add(tnw_round(tnw_div(x, d.scale)), d.zero), zero, top);
    return d;
}

static tnw_tensor *dynamic_quantize_linear(onnx_call *c) {
    onnx_dynamic d = onnx_quantize_dynamically(c, onnx_tensor(c, 0));
    onnx_set(c, 0, ONNX_UINT8, d.codes);
    onnx_set(c, 1, ONNX_FLOAT, d.scale);
    return onnx_set(c, 2, ONNX_UINT8, d.zero);
}

/* uint8 data holds fields along its last axis, as do its zero points. */
static tnw_tensor *dequantized_bytes(onnx_call *c, onnx_grain grain) {
    int64_t bits = onnx_int(c, "bits", 4);
    tnw_tensor *codes = onnx_f32(onnx_unpack(c, onnx_tensor(c, 0), bits, INT64_MAX));
    tnw_tensor *scales = onnx_f32(onnx_tensor(c, 2)), *zeros = onnx_middle_code(c, bits);
    onnx_shape shape = onnx_shape_of(codes);
    if (onnx_has(c, 3)) {
        if (onnx_in(c, 3)->type != ONNX_UINT8)
            return onnx_fail(c, "the zero points of uint8 data must be uint8");
        zeros = onnx_f32(onnx_unpack(c, onnx_tensor(c, 3), bits, tnw_dim(scales, -1)));
        zeros = onnx_spread(c, zeros, &shape, grain);
    }
    return tnw_mul(tnw_sub(codes, zeros), onnx_spread(c, scales, &shape, grain));
}

static tnw_tensor *gather_block_quantized(onnx_call *c) {
    onnx_grain grain = {ONNX_PER_BLOCK, onnx_int(c, "quantize_axis", 1),
                        onnx_int(c, "block_size", 128)};
    const onnx_value *data = onnx_in(c, 0);
    if (data->type != ONNX_UINT8 && onnx_type_of(data->type)->bits != onnx_int(c, "bits", 4))
        return onnx_fail(c, "`bits` does not suit %s data", onnx_type_of(data->type)->name);
    tnw_tensor *table =
        data->type == ONNX_UINT8 ? dequantized_bytes(c, grain) : onnx_dequantize(c, 0, 2, 3, grain);
    c->type = onnx_in(c, 2)->type;
    return tnw_take(table, onnx_tensor(c, 1),
                    onnx_axis(c, onnx_int(c, "gather_axis", 0), data->shape.rank));
}

/* `saturate` bears on the float8 types alone, which are refused. */
const onnx_op onnx_quantizers_ops[] = {
    {"QuantizeLinear", 10, quantize_linear, 2, 3, 1,
     "axis:i block_size:i output_dtype:y precision:y saturate:i"},
    {"DequantizeLinear", 10, dequantize_linear, 2, 3, 1, "axis:i block_size:i output_dtype:y",
     .flags = ONNX_LAZY},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear, 1, 1, 3, ""},
    {"com.microsoft.QuantizeLinear", 1, quantize_linear, 2, 3, 1, "axis:i"},
    {"com.microsoft.DequantizeLinear", 1, dequantize_linear, 2, 3, 1, "axis:i", .flags = ONNX_LAZY},
    {"com.microsoft.GatherBlockQuantized", 1, gather_block_quantized, 3, 4, 1,
     "bits:i=2|4|8 block_size:i gather_axis:i quantize_axis:i"},
    {0}};
