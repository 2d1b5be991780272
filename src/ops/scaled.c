/* Products with their exponents kept apart. A parallel product multiplies parts that a running one
 * never meets, and those may overflow or vanish though the result does not. */
#include "ops/ops.h"

enum {
    BIAS = 127,
    MANTISSA_BITS = 23,
    /* So many mantissas, and exponents up to the limit, join without overflow. */
    BLOCK = 60,
    EXPONENT_LIMIT = 1 << 24
};

static tnw_tensor *within(tnw_tensor *x, int64_t low, int64_t high) {
    return tnw_clip(x, twi_integer(x, low), twi_integer(x, high));
}

/* For exponents from -126 to 127. */
static tnw_tensor *power_of_two(tnw_tensor *exponent) {
    tnw_tensor *field = tnw_cast(tnw_add(exponent, twi_integer(exponent, BIAS)), TNW_U32);
    return twi_bits(tnw_shift_left(field, twi_integer(field, MANTISSA_BITS)));
}

static tnw_tensor *has_exponent(tnw_tensor *x) {
    return tnw_logical_and(tnw_isfinite(x), tnw_not_equal(x, twi_integer(x, 0)));
}

static tnw_tensor *exponent_of(tnw_tensor *x) {
    tnw_tensor *field = tnw_shift_right(twi_bits(tnw_abs(x)), twi_integer(x, MANTISSA_BITS));
    tnw_tensor *exponent = tnw_sub(tnw_cast(field, TNW_I32), twi_integer(x, BIAS));
    return tnw_where(has_exponent(x), within(exponent, 1 - BIAS, BIAS - 1), twi_integer(x, 0));
}

twi_scaled twi_rescaled(tnw_tensor *mantissa, tnw_tensor *exponent) {
    tnw_tensor *shift = exponent_of(mantissa);
    return (twi_scaled){tnw_mul(mantissa, power_of_two(tnw_neg(shift))),
                        exponent ? within(tnw_add(exponent, shift), -EXPONENT_LIMIT, EXPONENT_LIMIT)
                                 : shift};
}

/* In two steps, as the power itself may be out of range. A 0 or an infinity gets a finite one. */
tnw_tensor *twi_unscaled(twi_scaled x) {
    x = twi_rescaled(x.mantissa, x.exponent);
    tnw_tensor *first = within(x.exponent, 1 - BIAS, BIAS);
    tnw_tensor *rest =
        tnw_where(has_exponent(x.mantissa), within(tnw_sub(x.exponent, first), 1 - BIAS, BIAS),
                  twi_integer(first, 0));
    return tnw_mul(tnw_mul(x.mantissa, power_of_two(first)), power_of_two(rest));
}

/* Folds each row of a matrix in blocks. */
static tnw_tensor *fold_blocks(tnw_tensor *rows, twi_op op) {
    if (twi_failed(rows))
        return rows;
    int64_t length = rows->shape.size[1];
    twi_shape shape = {2, {rows->shape.size[0], twi_ceil_div(length, BLOCK)}};
    if (length > BLOCK)
        rows = tnw_pad(rows, TNW_SHAPE(0, 0, 0, shape.size[1] * BLOCK - length), op == TWI_OP_MUL);
    return twi_reduce_runs(rows, op, rows->dtype, &shape);
}

tnw_tensor *twi_float_product(tnw_tensor *x, const twi_shape *shape) {
    if (twi_has_no_values(x))
        return twi_reduce_runs(x, TWI_OP_MUL, TNW_F32, shape);
    twi_scaled rows = {tnw_reshape(tnw_cast(x, TNW_F32), TNW_SHAPE(twi_shape_numel(shape), -1))};
    if (tnw_dim(rows.mantissa, 1) <= 2)
        return twi_reduce_runs(rows.mantissa, TWI_OP_MUL, TNW_F32, shape);
    while (tnw_dim(rows.mantissa, 1) > 1) {
        rows = twi_rescaled(rows.mantissa, rows.exponent);
        rows = (twi_scaled){fold_blocks(rows.mantissa, TWI_OP_MUL),
                            fold_blocks(rows.exponent, TWI_OP_ADD)};
    }
    return twi_reshaped(twi_unscaled(rows), shape);
}
