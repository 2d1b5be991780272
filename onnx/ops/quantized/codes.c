/* From codes to numbers, and back. */
#include "onnx/ops/quantized/quantized.h"

#include "runtime/front_end.h"

/* ---- Scales and zero points ---- */

static tnw_tensor *along_axis(onnx_call *c, tnw_tensor *t, const onnx_shape *codes, int64_t axis) {
    int at = onnx_axis(c, axis, codes->rank);
    if (tnw_rank(t) != 1 || tnw_numel(t) != codes->size[at])
        return NULL;
    for (int i = at + 1; i < codes->rank; i++)
        t = tnw_expand_dims(t, -1);
    return t;
}

static tnw_tensor *over_blocks(onnx_call *c, tnw_tensor *t, const onnx_shape *codes,
                               onnx_grain grain) {
    int at = onnx_axis(c, grain.axis, codes->rank);
    int64_t size = codes->size[at], block = grain.block < size ? grain.block : size;
    onnx_shape wanted = *codes, given = onnx_shape_of(t);
    wanted.size[at] = block > 0 ? (size - 1) / block + 1 : 0;
    if (grain.block < 1 || !onnx_same_shape(&given, &wanted))
        return NULL;
    return tnw_slice(tnw_repeat(t, block, TNW_AXES(at)), at, 0, size, 1);
}

static tnw_tensor *over_lines(tnw_tensor *t, const onnx_shape *codes, int inner) {
    if (tnw_rank(t) == 1)
        t = tnw_expand_dims(t, inner);
    onnx_shape given = onnx_shape_of(t), both = *codes;
    bool fits = tnw_dim(t, inner) == 1 && onnx_broadcast_shapes(&both, &given) &&
                onnx_same_shape(&both, codes);
    return fits ? t : NULL;
}

tnw_tensor *onnx_spread(onnx_call *c, tnw_tensor *t, const onnx_shape *codes, onnx_grain grain) {
    if (!onnx_ok(c, t))
        return t;
    if (tnw_numel(t) == 1)
        return tnw_reshape(t, TNW_RANK_0);
    tnw_tensor *spread = NULL;
    if (grain.kind == ONNX_PER_AXIS)
        spread = along_axis(c, t, codes, grain.axis);
    else if (grain.kind == ONNX_PER_BLOCK)
        spread = over_blocks(c, t, codes, grain);
    else if (grain.kind == ONNX_PER_LINE)
        spread = over_lines(t, codes, (int)grain.axis);
    onnx_shape given = onnx_shape_of(t);
    return spread ? spread
                  : onnx_fail(c, "a scale or zero point of shape %s does not fit data of shape %s",
                              ONNX_SHOW(&given), ONNX_SHOW(codes));
}

tnw_tensor *onnx_scales(onnx_call *c, int codes, int scale, onnx_grain grain) {
    return onnx_spread(c, onnx_f32(onnx_tensor(c, scale)), &onnx_in(c, codes)->shape, grain);
}

/* Whether the host knows all the zero points to be one number. With none, that is 0. */
static bool is_uniform(const onnx_value *zero, int64_t *number) {
    *number = 0;
    if (!zero || !zero->numbers || !zero->count)
        return !zero;
    *number = onnx_integer_at(zero, 0);
    for (int64_t i = 1; i < zero->count; i++)
        if (onnx_integer_at(zero, i) != *number)
            return false;
    return true;
}

/* ---- Codes ---- */

/* The shifts are data, as a product's loader takes no iota. */
tnw_tensor *onnx_fields(onnx_call *c, tnw_tensor *bytes, int64_t bits, int axis) {
    const uint8_t steps[] = {0, (uint8_t)bits, 4, 6};
    bytes = tnw_expand_dims(bytes, axis);
    if (bits == 8)
        return bytes;
    onnx_shape shape = {-axis, {8 / bits, 1, 1, 1, 1, 1, 1, 1}};
    tnw_tensor *shifts = tnw_from_host(c->ctx, TNW_U8, shape.size, shape.rank, steps);
    return tnw_bitwise_and(tnw_shift_right(bytes, shifts), onnx_integer(c, (1 << bits) - 1));
}

tnw_tensor *onnx_unpack(onnx_call *c, tnw_tensor *bytes, int64_t bits, int64_t count) {
    onnx_shape shape = onnx_shape_of(bytes);
    if (shape.rank)
        shape.size[shape.rank - 1] *= 8 / bits;
    return tnw_slice(onnx_reshape(onnx_fields(c, bytes, bits, -1), &shape), -1, 0, count, 1);
}

/* An input's codes plus `*offset`. That of a packed one is cheaper to fold into the zero point. */
static tnw_tensor *offset_codes(onnx_call *c, int input, int64_t *offset) {
    const onnx_value *value = onnx_in(c, input);
    const onnx_type_info *type = onnx_type_of(value->type);
    *offset = 0;
    if (!value->packed || !value->tensor)
        return onnx_tensor(c, input);
    *offset = -type->low;
    tnw_tensor *bytes = tnw_reshape(value->tensor, TNW_SHAPE(tnw_numel(value->tensor)));
    return onnx_reshape(onnx_unpack(c, bytes, type->bits, value->count), &value->shape);
}

static tnw_tensor *less(onnx_call *c, tnw_tensor *t, int64_t number) {
    return number ? tnw_sub(t, onnx_integer(c, number)) : t;
}

onnx_centred onnx_centre(onnx_call *c, int codes, int zero, onnx_grain grain, tnw_dtype dtype) {
    const onnx_value *value = onnx_in(c, codes), *point = onnx_in(c, zero);
    const onnx_type_info *type = onnx_type_of(value->type);
    if (!onnx_is_integer(value->type) || type->bits > 32)
        return (onnx_centred){onnx_fail(c, "%s is no quantised type", type->name), 0};
    if (point && point->type != value->type)
        return (onnx_centred){onnx_fail(c, "the zero point of %s data is %s", type->name,
                                        onnx_type_of(point->type)->name),
                              0};
    int64_t offset, zero_offset = 0, number;
    tnw_tensor *t = tnw_cast(offset_codes(c, codes, &offset), dtype);
    tnw_tensor *zeros = point ? tnw_cast(offset_codes(c, zero, &zero_offset), dtype) : NULL;
    zeros = zeros ? onnx_spread(c, zeros, &value->shape, grain) : NULL;
    int64_t most = type->high - type->low;
    if (is_uniform(point, &number)) {
        t = less(c, t, offset + number);
        most = type->high - number > number - type->low ? type->high - number : number - type->low;
    } else {
        t = tnw_sub(t, less(c, zeros, zero_offset - offset));
    }
    return (onnx_centred){dtype == TNW_I32 ? twi_front_bounded(t, -most, most) : t, most};
}

tnw_tensor *onnx_dequantize(onnx_call *c, int codes, int scale, int zero, onnx_grain grain) {
    return tnw_mul(onnx_centre(c, codes, zero, grain, TNW_F32).t,
                   onnx_scales(c, codes, scale, grain));
}

tnw_tensor *onnx_round_to_codes(onnx_call *c, tnw_tensor *steps, int zero, onnx_grain grain) {
    tnw_tensor *codes = tnw_round(steps);
    if (onnx_has(c, zero)) {
        onnx_shape shape = onnx_shape_of(steps);
        codes = tnw_add(codes, onnx_spread(c, onnx_f32(onnx_tensor(c, zero)), &shape, grain));
        c->type = onnx_in(c, zero)->type;
    }
    const onnx_type_info *type = onnx_type_of(c->type);
    if (!onnx_is_integer(c->type) || type->bits > 16)
        return onnx_fail(c, "%s is no type to quantise to", type->name);
    return tnw_clip(codes, onnx_integer(c, type->low), onnx_integer(c, type->high));
}

static tnw_tensor *over_scale(onnx_call *c, tnw_tensor *x, int scale) {
    onnx_shape shape = onnx_shape_of(x);
    return tnw_div(x, onnx_spread(c, onnx_f32(onnx_tensor(c, scale)), &shape, ONNX_WHOLE));
}

tnw_tensor *onnx_requantize(onnx_call *c, tnw_tensor *x, int scale) {
    return onnx_round_to_codes(c, over_scale(c, x, scale), scale + 1, ONNX_WHOLE);
}

tnw_tensor *onnx_requantize_sums(onnx_call *c, tnw_tensor *sums, tnw_tensor *unit, int scale) {
    return onnx_round_to_codes(c, tnw_mul(sums, over_scale(c, unit, scale)), scale + 1, ONNX_WHOLE);
}
