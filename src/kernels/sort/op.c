/* Sorting: a merge sort of pairs of key and position. */
#include "kernels/sort/merge.h"
#include "ops/ops.h"

/* u32 numbers in the order of the values. */
static tnw_tensor *keys_of(tnw_tensor *x) {
    tnw_tensor *top_bit = twi_integer(x, 0x80000000);
    if (!twi_is_float(x->dtype))
        return x->dtype == TNW_I32 ? tnw_bitwise_xor(tnw_cast(x, TNW_U32), top_bit)
                                   : tnw_cast(x, TNW_U32);
    tnw_tensor *bits = twi_bits(x);
    tnw_tensor *size = tnw_bitwise_and(bits, twi_integer(x, 0x7fffffff));
    tnw_tensor *key =
        tnw_where(tnw_less(bits, top_bit), tnw_add(top_bit, size), tnw_sub(top_bit, size));
    return tnw_where(tnw_greater(size, twi_integer(x, 0x7f800000)), twi_integer(x, UINT32_MAX),
                     key);
}

/* The positions that sort the last axis of `x`, which is not empty. */
static tnw_tensor *order_rows(tnw_tensor *x, bool descending) {
    tnw_context *ctx = twi_context_of(x);
    int64_t length = tnw_dim(x, -1);
    tnw_tensor *keys = tnw_reshape(keys_of(x), TNW_SHAPE(x->numel / length, length, 1));
    tnw_tensor *positions = tnw_cast(twi_iota(ctx, &(twi_shape){2, {length, 1}}), TNW_U32);
    tnw_tensor *pairs = tnw_where(twi_iota(ctx, &(twi_shape){1, {2}}), positions,
                                  descending ? tnw_bitwise_not(keys) : keys);
    for (int64_t run = 1; run < length && !twi_failed(pairs); run *= 2)
        pairs = twi_kernel_node(TWI_FAMILY_MERGE, twi_merge_attributes(run), TNW_U32, &pairs->shape,
                                (tnw_tensor *[]){pairs}, 1);
    tnw_tensor *order = tnw_cast(tnw_slice(pairs, 2, 1, 2, 1), TNW_I32);
    if (!twi_failed(order))
        order->range = (twi_range){0, length - 1, true, true};
    return twi_reshaped(order, &x->shape);
}

static tnw_tensor *sorted(const char *name, tnw_tensor *x, int axis, bool descending, bool values) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    if (x->numel == 0)
        return tnw_cast(x, values ? twi_value_dtype(x) : TNW_I32);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *rows = tnw_transpose(x, axis, -1);
    tnw_tensor *order =
        twi_failed(rows) ? rows : tnw_transpose(order_rows(rows, descending), axis, -1);
    return tnw_scope_return(scope, values ? tnw_gather(x, order, axis) : order);
}

tnw_tensor *tnw_sort(tnw_tensor *x, int axis, bool descending) {
    return sorted("sort", x, axis, descending, true);
}

tnw_tensor *tnw_argsort(tnw_tensor *x, int axis, bool descending) {
    return sorted("argsort", x, axis, descending, false);
}
