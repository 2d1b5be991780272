/* Running sums and products, in blocks: each element folds those before it in its block, and joins
 * that with the running result over whole blocks. Rounding errors grow as in a tree sum. */
#include "ops/ops.h"

enum { BLOCK = 8 };

/* Along axis 1 of [outer, n, inner], where n is small. */
static tnw_tensor *scan_short(tnw_tensor *x, twi_op op) {
    if (twi_failed(x))
        return x;
    const int64_t *size = x->shape.size;
    tnw_tensor *from = twi_iota(twi_context_of(x), &(twi_shape){1, {size[1]}});
    tnw_tensor *to = twi_iota(twi_context_of(x), &(twi_shape){3, {size[1], 1, 1}});
    tnw_tensor *terms = tnw_expand_dims(tnw_transpose(x, 1, 2), 1);
    terms = tnw_where(tnw_less_equal(from, to), terms, twi_integer(x, op == TWI_OP_MUL));
    return twi_reduce_runs(terms, op, x->dtype, &x->shape);
}

static tnw_tensor *scan(tnw_tensor *x, twi_op op) {
    int64_t length = tnw_dim(x, 1);
    if (length <= BLOCK)
        return scan_short(x, op);
    int64_t outer = tnw_dim(x, 0);
    int64_t inner = tnw_dim(x, 2);
    int64_t blocks = twi_ceil_div(length, BLOCK);
    double identity = op == TWI_OP_MUL;
    tnw_tensor *padded = tnw_pad(x, TNW_SHAPE(0, 0, 0, blocks * BLOCK - length, 0, 0), identity);
    tnw_tensor *within =
        scan_short(tnw_reshape(padded, TNW_SHAPE(outer * blocks, BLOCK, inner)), op);
    within = tnw_reshape(within, TNW_SHAPE(outer, blocks, BLOCK, inner));
    tnw_tensor *totals =
        tnw_squeeze(tnw_slice(tnw_slice(within, 2, -1, TNW_NONE, 1), 1, 0, -1, 1), 2);
    tnw_tensor *before =
        tnw_expand_dims(tnw_pad(scan(totals, op), TNW_SHAPE(0, 0, 1, 0, 0, 0), identity), 2);
    tnw_tensor *joined = op == TWI_OP_MUL ? tnw_mul(before, within) : tnw_add(before, within);
    return tnw_slice(tnw_reshape(joined, TNW_SHAPE(outer, blocks * BLOCK, inner)), 1, 0, length, 1);
}

static tnw_tensor *running(const char *name, tnw_tensor *x, int axis, twi_op op) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    tnw_dtype dtype = twi_total_dtype(x);
    if (x->numel == 0)
        return tnw_cast(x, dtype);
    tnw_scope scope = twi_enter(x);
    int64_t inner = twi_dense_view(&x->shape).stride[axis];
    tnw_tensor *t =
        tnw_reshape(tnw_cast(x, twi_computed(dtype)), TNW_SHAPE(-1, x->shape.size[axis], inner));
    return tnw_scope_return(scope, tnw_cast(twi_reshaped(scan(t, op), &x->shape), dtype));
}

tnw_tensor *tnw_cumsum(tnw_tensor *x, int axis) { return running("cumsum", x, axis, TWI_OP_ADD); }
tnw_tensor *tnw_cumprod(tnw_tensor *x, int axis) { return running("cumprod", x, axis, TWI_OP_MUL); }
