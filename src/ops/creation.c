/* Constants, ranges and casts. */
#include "ops/ops.h"

#include "base/system/float_mode.h"

#include <math.h>

static const twi_shape no_axes = {0};

twi_range twi_range_of(tnw_dtype dtype) {
    switch (dtype) {
    case TNW_I32:
        return (twi_range){INT32_MIN, INT32_MAX, true, false};
    case TNW_U32:
        return (twi_range){0, UINT32_MAX, true, false};
    default:
        return (twi_range){0, dtype == TNW_U8 ? UINT8_MAX : 1, true, false};
    }
}

twi_range twi_bounds(const tnw_tensor *x) {
    return x->range.known ? x->range : twi_range_of(x->dtype);
}

static bool fits(double value, tnw_dtype dtype) {
    twi_range room = twi_range_of(dtype);
    return !twi_is_integer(dtype) ||
           (isgreater(value, (double)room.low - 1) && isless(value, (double)room.high + 1));
}

static double nearest(double value, tnw_dtype dtype) {
    switch (dtype) {
    case TNW_F32:
        return (float)value;
    case TNW_F16:
        return twi_f16_to_float(twi_float_to_f16((float)value));
    case TNW_BF16:
        return twi_bf16_to_float(twi_float_to_bf16((float)value));
    case TNW_BOOL:
        return value != 0;
    default:
        return trunc(value);
    }
}

static double rounded_to(double value, tnw_dtype dtype) {
    volatile double held = value; /* which keeps the rounding within the mode */
    TWI_IN_DEFAULT_MODE(held = nearest(held, dtype));
    return held;
}

tnw_tensor *twi_const(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape, double value) {
    if (!fits(value, dtype))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "%.17g is out of range for %s", value,
                          tnw_dtype_name(dtype));
    tnw_tensor *t = twi_node(ctx, TWI_NODE_CONST, dtype, shape, NULL, 0);
    if (twi_has_no_values(t))
        return t;
    t->value = rounded_to(value, dtype);
    if (twi_is_integer(dtype))
        t->range = (twi_range){(int64_t)t->value, (int64_t)t->value, true, true};
    return t;
}

static tnw_tensor *bad_dtype(tnw_context *ctx, const char *name, tnw_dtype dtype) {
    if (twi_is_plain(dtype))
        return NULL;
    return twi_refuse(ctx, TNW_ERROR_TYPE,
                      "%s: cannot make %s; the dtypes are f32, f16, bf16, i32, u32, u8 and bool",
                      name, tnw_dtype_name(dtype));
}

tnw_tensor *tnw_full(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                     double value) {
    twi_shape checked;
    twi_error error;
    if (twi_shape_read(&checked, shape, rank, &error) != TNW_OK)
        return twi_refuse(ctx, error.code, "full: %s", error.message);
    tnw_tensor *bad = bad_dtype(ctx, "full", dtype);
    return bad ? bad : twi_const(ctx, dtype, &checked, value);
}

tnw_tensor *tnw_zeros(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank) {
    return tnw_full(ctx, dtype, shape, rank, 0);
}

tnw_tensor *tnw_ones(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank) {
    return tnw_full(ctx, dtype, shape, rank, 1);
}

tnw_tensor *tnw_scalar(tnw_context *ctx, double value) {
    if (isfinite(value) && !isfinite(rounded_to(value, TNW_F32)))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "%g is out of range for f32", value);
    tnw_tensor *t = twi_const(ctx, TNW_F32, &no_axes, value);
    if (!twi_failed(t))
        t->weak = true;
    return t;
}

tnw_tensor *tnw_integer(tnw_context *ctx, int64_t value) {
    /* A number too large for any integer dtype may still meet a float. */
    tnw_dtype dtype = fits((double)value, TNW_I32) ? TNW_I32 : TNW_U32;
    tnw_tensor *t = twi_const(ctx, dtype, &no_axes, fits((double)value, dtype) ? (double)value : 0);
    if (!twi_failed(t)) {
        t->weak = true;
        t->value = (double)value;
        t->range = (twi_range){value, value, true, true};
    }
    return t;
}

tnw_tensor *twi_number(tnw_tensor *like, double value) {
    return twi_failed(like) ? like : tnw_scalar(twi_context_of(like), value);
}

tnw_tensor *twi_integer(tnw_tensor *like, int64_t value) {
    return twi_failed(like) ? like : tnw_integer(twi_context_of(like), value);
}

tnw_tensor *twi_iota(tnw_context *ctx, const twi_shape *shape) {
    if (twi_shape_numel(shape) > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_UNSUPPORTED, "the positions in %s do not fit in i32",
                          TWI_SHOW(shape));
    tnw_tensor *t = twi_node(ctx, TWI_NODE_IOTA, TNW_I32, shape, NULL, 0);
    if (!twi_has_no_values(t))
        t->range = (twi_range){0, t->numel - 1, true, true};
    return t;
}

static tnw_tensor *integer_steps(tnw_tensor *position, tnw_dtype dtype, double start, double step) {
    /* Arithmetic modulo 2^32 is right for every integer dtype, whichever way the steps go. */
    tnw_tensor *stride = twi_integer(position, (uint32_t)(int64_t)step);
    tnw_tensor *first = twi_integer(position, (uint32_t)(int64_t)start);
    return tnw_cast(tnw_add(tnw_mul(tnw_cast(position, TNW_U32), stride), first), dtype);
}

static tnw_tensor *arange(tnw_context *ctx, tnw_dtype dtype, double start, double stop,
                          double step) {
    tnw_tensor *bad = bad_dtype(ctx, "arange", dtype);
    if (bad)
        return bad;
    double count = fmax(ceil((stop - start) / step), 0);
    if (step == 0 || !isfinite(start) || !isfinite(stop) || !isfinite(step) || count > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "arange: cannot count from %g to %g by %g", start,
                          stop, step);
    double last = start + (count - 1) * step;
    if (count > 0 && !(fits(start, dtype) && fits(last, dtype)))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "arange: %g to %g is out of range for %s", start,
                          last, tnw_dtype_name(dtype));
    twi_shape shape = {1, {(int64_t)count}};
    if (count <= 1)
        return twi_const(ctx, dtype, &shape, count > 0 ? start : 0);

    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t = twi_iota(ctx, &shape);
    if (twi_is_integer(dtype) && start == trunc(start) && step == trunc(step)) {
        t = integer_steps(t, dtype, start, step);
        if (!twi_failed(t))
            t->range = (twi_range){(int64_t)fmin(start, last), (int64_t)fmax(start, last), 1, 1};
    } else {
        t = tnw_cast(tnw_add(twi_times(t, step), twi_number(t, start)), dtype);
    }
    return tnw_scope_return(scope, t);
}

tnw_tensor *tnw_arange(tnw_context *ctx, tnw_dtype dtype, double start, double stop, double step) {
    volatile double held[] = {start, stop, step};
    tnw_tensor *t;
    TWI_IN_DEFAULT_MODE(t = arange(ctx, dtype, held[0], held[1], held[2]));
    return t;
}

static tnw_tensor *cast_node(tnw_tensor *x, tnw_dtype dtype) {
    tnw_tensor *t = twi_node(twi_context_of(x), TWI_NODE_CAST, dtype, &x->shape, &x, 1);
    if (!twi_has_no_values(t) && twi_is_integer(dtype) && x->range.known &&
        fits((double)x->range.low, dtype) && fits((double)x->range.high, dtype))
        t->range = x->range;
    return t;
}

tnw_tensor *twi_coerce(tnw_tensor *x, tnw_dtype dtype) {
    if (twi_failed(x))
        return x;
    if (x->weak && (x->dtype != twi_computed(dtype) || !fits(x->value, dtype)))
        return twi_const(twi_context_of(x), twi_is_half(dtype) ? TNW_F32 : dtype, &x->shape,
                         x->value);
    if (x->dtype == TNW_U32 && dtype == TNW_I32 && twi_bounds(x).high > INT32_MAX)
        return twi_guarded(x, TNW_I32, tnw_greater(x, twi_integer(x, INT32_MAX)), TWI_FAULT_SIGN);
    return twi_computed(x->dtype) == twi_computed(dtype) ? x : cast_node(x, twi_computed(dtype));
}

tnw_tensor *tnw_cast(tnw_tensor *x, tnw_dtype dtype) {
    TWI_REQUIRE("cast", x);
    tnw_tensor *bad = bad_dtype(twi_context_of(x), "cast", dtype);
    if (bad)
        return bad;
    if (x->weak && fits(x->value, dtype))
        return twi_const(twi_context_of(x), dtype, &x->shape, x->value);
    if (x->dtype == dtype && !x->weak)
        return twi_result(x);
    return cast_node(x, dtype);
}

tnw_tensor *tnw_dequantize(tnw_tensor *x) {
    TWI_REQUIRE("dequantize", x);
    if (!twi_is_quantized(x->dtype))
        return twi_refuse(twi_context_of(x), TNW_ERROR_TYPE, "dequantize: %s is no block format",
                          tnw_dtype_name(x->dtype));
    return cast_node(x, TNW_F32);
}

tnw_tensor *twi_kernel_node(twi_family_id family, twi_attributes attributes, tnw_dtype dtype,
                            const twi_shape *shape, tnw_tensor *const *inputs, int count) {
    tnw_tensor *t =
        twi_node(twi_context_of(inputs[0]), TWI_NODE_KERNEL, dtype, shape, inputs, count);
    if (!twi_has_no_values(t)) {
        t->kernel.family = family;
        t->kernel.attributes = attributes;
    }
    return t;
}
