/* From one type to another. */
#include "onnx/ops/math/arithmetic.h"
#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"
#include "runtime/front_end.h"

/* Gives the ends of a saturated value what those of its 64-bit type would become. */
static tnw_tensor *with_ends(onnx_call *c, const onnx_value *x, tnw_tensor *t, tnw_tensor *y,
                             onnx_type type) {
    bool is_signed = x->type == ONNX_INT64;
    const int64_t narrow[] = {is_signed ? INT32_MAX : UINT32_MAX, INT32_MIN};
    const int64_t wide[] = {is_signed ? INT64_MAX : -1, INT64_MIN};
    for (int i = 0; x->saturated && i <= is_signed; i++) {
        onnx_number end = onnx_convert((onnx_number){wide[i]}, x->type, type);
        tnw_tensor *number = tnw_full(c->ctx, tnw_tensor_dtype(y), TNW_RANK_0,
                                      onnx_is_float(type) ? end.real : (double)end.integer);
        y = tnw_where(tnw_equal(t, onnx_integer(c, narrow[i])), number, y);
    }
    return y;
}

/* Floats past int64's range become its ends. T5 makes one of log(0), and then does not use it. */
static onnx_value *saturating_cast(onnx_call *c, tnw_tensor *t) {
    tnw_tensor *size = tnw_abs(onnx_f32(t));
    tnw_tensor *wrong = tnw_logical_and(tnw_greater_equal(size, onnx_scalar(c, 0x1p31)),
                                        tnw_less(size, onnx_scalar(c, 0x1p63)));
    return onnx_saturated(c, twi_front_narrowed(tnw_cast(t, TNW_I32), wrong));
}

static onnx_value *cast_on_device(onnx_call *c, onnx_value *x, onnx_type type) {
    tnw_dtype dtype = onnx_type_of(type)->dtype;
    tnw_tensor *t = onnx_value_tensor(c->ctx, x);
    /* A double is held in f32, or as the integer that it was made from, which keeps that exact. */
    bool holds_integers =
        x->type == ONNX_DOUBLE && x->tensor &&
        (tnw_tensor_dtype(x->tensor) == TNW_I32 || tnw_tensor_dtype(x->tensor) == TNW_U32);
    if (type == ONNX_DOUBLE && !onnx_is_float(x->type) && !x->saturated)
        return onnx_stored_value(c, type, t);
    if (type == ONNX_INT64 && onnx_is_float(x->type) && !holds_integers)
        return saturating_cast(c, t);
    if (onnx_is_wide(type) && x->saturated)
        t = onnx_without_ends(t);
    t = holds_integers ? x->tensor : t;
    tnw_tensor *y = !onnx_is_integer(type) || x->type == ONNX_BOOL ? tnw_cast(t, dtype)
                    : onnx_is_float(x->type) && !holds_integers    ? onnx_truncated(t, type)
                    : onnx_is_wide(type) ? tnw_cast(onnx_within_type(t, type), dtype)
                                         : onnx_wrapped(t, type);
    return onnx_stored_value(c, type, onnx_is_wide(type) ? y : with_ends(c, x, t, y, type));
}

onnx_value *onnx_cast(onnx_call *c, onnx_value *x, onnx_type type) {
    if (!onnx_type_of(type)->dtype)
        onnx_fail(c, "it has no type to cast to");
    if (x->type == type || c->error.code)
        return x;
    if (!x->numbers)
        return cast_on_device(c, x, type);
    onnx_value *y = onnx_host_value(c, type, &x->shape);
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] = onnx_convert(x->numbers[i], x->type, type);
    return y;
}

static tnw_tensor *cast(onnx_call *c) {
    return onnx_set_value(c, 0, onnx_cast(c, onnx_in(c, 0), (onnx_type)onnx_int(c, "to", 0)));
}

static tnw_tensor *cast_like(onnx_call *c) {
    return onnx_set_value(c, 0, onnx_cast(c, onnx_in(c, 0), onnx_in(c, 1)->type));
}

static tnw_tensor *bit_cast(onnx_call *c) {
    onnx_type from = c->type, to = (onnx_type)onnx_int(c, "to", 0);
    const onnx_type_info *before = onnx_type_of(from), *after = onnx_type_of(to);
    bool are_whole = !onnx_is_float(from) && !onnx_is_float(to);
    if (before->bits != after->bits)
        return onnx_fail(c, "%s and %s differ in width", before->name, after->name);
    if (from == to || are_whole)
        return onnx_set_value(c, 0, onnx_cast(c, onnx_in(c, 0), to));
    if (before->bits != 32)
        return onnx_unsupported(c, "BitCast from %s to %s is not supported", before->name,
                                after->name);
    c->type = to;
    return twi_front_bits(tnw_cast(onnx_tensor(c, 0), from == ONNX_FLOAT ? TNW_F32 : TNW_U32));
}

static const char *unsupported_bit_cast(onnx_call *c) {
    int64_t to = onnx_int(c, "to", 0);
    return to == ONNX_DOUBLE || to == ONNX_INT64 || to == ONNX_UINT64 ? "a 64-bit type"
           : to == ONNX_FLOAT16 || to == ONNX_BFLOAT16                ? "a 16-bit float"
                                                                      : NULL;
}

/* Saturation and rounding modes concern only the 8-bit floats, which are refused. */
#define FOR_FLOAT8 "saturate:i round_mode:s"

const onnx_op onnx_casts_ops[] = {
    {"Cast", 6, cast, 1, 1, 1, "to:y! " FOR_FLOAT8, 0, ONNX_HOSTED | ONNX_LAZY},
    {"CastLike", 15, cast_like, 2, 2, 1, FOR_FLOAT8, 0, ONNX_HOSTED | ONNX_LAZY},
    {"BitCast", 26, bit_cast, 1, 1, 1, "to:y!", .unsupported = unsupported_bit_cast},
    {0},
};
