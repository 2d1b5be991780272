/* Faults that only the device can see. They travel with a result, and show when it is read. */
#include "ops/ops.h"

tnw_tensor *twi_guarded(tnw_tensor *x, tnw_dtype dtype, tnw_tensor *wrong, uint32_t fault) {
    tnw_context *ctx = twi_context_of(x);
    if (twi_has_no_values(x))
        return tnw_cast(x, dtype);
    tnw_tensor *any = tnw_max(tnw_cast(wrong, TNW_U32), TNW_ALL_AXES, false);
    tnw_tensor *guard = tnw_mul(any, twi_integer(any, fault));
    tnw_tensor *checked = twi_node(ctx, TWI_NODE_CAST, dtype, &x->shape, &x, 1);
    if (twi_failed(guard) || twi_failed(checked))
        return twi_failed(guard) ? guard : checked;
    /* A guard has none of its own; the result gets those of what it was made from anyway. */
    twi_unref(guard->guard);
    guard->guard = NULL;
    checked->rule.passes = dtype == x->dtype;
    return twi_add_guard(checked, guard) ? checked : twi_error_tensor(ctx, &twi_no_memory);
}

bool twi_sum_fits(double low, double high, int64_t count, tnw_dtype dtype) {
    twi_range room = twi_range_of(dtype);
    return low * (double)count >= (double)room.low && high * (double)count <= (double)room.high;
}

bool twi_may_wrap(const tnw_tensor *x, twi_op op, int64_t count) {
    if (twi_is_float(x->dtype) || count < 2)
        return false;
    twi_range bounds = twi_bounds(x);
    if (op == TWI_OP_MUL)
        return bounds.low < -1 || bounds.high > 1;
    return !twi_sum_fits((double)bounds.low, (double)bounds.high, count, twi_total_dtype(x));
}

/* Wrapping moves a total by a multiple of the dtype's span, and rounding by far less. An estimate
 * that is NaN comes from a product with a 0 in it, which fits. */
tnw_tensor *twi_unwrapped(tnw_tensor *total, tnw_tensor *estimate) {
    if (twi_failed(total))
        return total;
    tnw_tensor *half_span = twi_number(total, total->dtype == TNW_U8 ? 0x1p7 : 0x1p31);
    tnw_tensor *wrong = tnw_greater(tnw_abs(tnw_sub(estimate, total)), half_span);
    return twi_guarded(total, total->dtype, wrong, TWI_FAULT_TOTAL);
}
