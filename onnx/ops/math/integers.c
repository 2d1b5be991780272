#include "onnx/ops/math/integers.h"

#include "runtime/front_end.h"

static tnw_tensor *integer(tnw_tensor *like, int64_t number) {
    return tnw_integer(tnw_tensor_context(like), number);
}

static const onnx_type_info *holder_of(onnx_type type) {
    return onnx_type_of(!onnx_is_wide(type) ? type : type == ONNX_INT64 ? ONNX_INT32 : ONNX_UINT32);
}

static bool fits(onnx_bounds bounds, const onnx_type_info *info) {
    return bounds.low >= (double)info->low && bounds.high <= (double)info->high;
}

onnx_bounds onnx_bounds_of(const tnw_tensor *t) {
    int64_t low, high;
    twi_front_bounds(t, &low, &high);
    return (onnx_bounds){(double)low, (double)high};
}

tnw_tensor *onnx_wrapped(tnw_tensor *t, onnx_type type) {
    const onnx_type_info *info = onnx_type_of(type);
    if (info->bits >= 32 || type == ONNX_UINT8 || fits(onnx_bounds_of(t), info))
        return tnw_cast(t, info->dtype);
    t = tnw_sub(tnw_cast(t, TNW_I32), integer(t, info->low));
    t = tnw_add(tnw_bitwise_and(t, integer(t, info->high - info->low)), integer(t, info->low));
    return twi_front_bounded(tnw_cast(t, info->dtype), info->low, info->high);
}

tnw_tensor *onnx_within_type(tnw_tensor *t, onnx_type type) {
    const onnx_type_info *info = holder_of(type);
    onnx_bounds bounds = onnx_bounds_of(t);
    tnw_tensor *checked = t;
    if (bounds.low < (double)info->low)
        checked = twi_front_narrowed(checked, tnw_less(t, integer(t, info->low)));
    if (bounds.high > (double)info->high)
        checked = twi_front_narrowed(checked, tnw_greater(t, integer(t, info->high)));
    return checked;
}

tnw_tensor *onnx_checked(tnw_tensor *t, onnx_type type, onnx_bounds bounds, tnw_tensor *estimate) {
    if (fits(bounds, holder_of(type)))
        return twi_front_bounded(t, (int64_t)bounds.low, (int64_t)bounds.high);
    if (!onnx_is_wide(type))
        return onnx_wrapped(t, type);
    /* Wrapping moves a result by 2^32 or more, and rounding by far less. */
    tnw_tensor *gap = tnw_abs(tnw_sub(estimate, tnw_cast(t, TNW_F32)));
    return twi_front_narrowed(t, tnw_greater(gap, tnw_scalar(tnw_tensor_context(t), 0x1p31)));
}

onnx_value *onnx_saturated(onnx_call *c, tnw_tensor *t) {
    onnx_value *value = onnx_stored_value(c, ONNX_INT64, t);
    if (value->count)
        value->saturated = true;
    return value;
}

tnw_tensor *onnx_truncated(tnw_tensor *t, onnx_type type) {
    const onnx_type_info *info = holder_of(type);
    tnw_context *ctx = tnw_tensor_context(t);
    if (info->bits < 32)
        return onnx_wrapped(tnw_cast(t, TNW_I32), type);
    if (!onnx_is_wide(type))
        return tnw_cast(t, info->dtype);
    t = tnw_cast(t, TNW_F32);
    tnw_tensor *wrong =
        tnw_logical_or(tnw_greater_equal(t, tnw_scalar(ctx, (double)info->high + 1)),
                       tnw_less(tnw_trunc(t), tnw_scalar(ctx, (double)info->low)));
    return twi_front_narrowed(tnw_cast(t, info->dtype), wrong);
}
