/* A scan in ordinary ops, in blocks: each element folds those before it in its block, and joins
 * that with the running result over whole blocks. Rounding errors grow as in a tree sum. */
#include "kernels/scan/scan.h"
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

/* [outer, n, inner] as [outer, blocks, BLOCK, inner], scanned within each block. */
static tnw_tensor *scan_blocks(tnw_tensor *x, twi_op op) {
    int64_t outer = tnw_dim(x, 0), length = tnw_dim(x, 1), inner = tnw_dim(x, 2);
    int64_t blocks = twi_ceil_div(length, BLOCK);
    x = tnw_pad(x, TNW_SHAPE(0, 0, 0, blocks * BLOCK - length, 0, 0), op == TWI_OP_MUL);
    x = scan_short(tnw_reshape(x, TNW_SHAPE(outer * blocks, BLOCK, inner)), op);
    return tnw_reshape(x, TNW_SHAPE(outer, blocks, BLOCK, inner));
}

/* Of every block but the last. */
static tnw_tensor *totals(tnw_tensor *blocks) {
    return tnw_squeeze(tnw_slice(tnw_slice(blocks, 2, -1, TNW_NONE, 1), 1, 0, -1, 1), 2);
}

/* Joins each block with the running total before it, and gives the first `length` results. */
static tnw_tensor *joined(tnw_tensor *blocks, tnw_tensor *running, twi_op op, int64_t length) {
    tnw_tensor *before =
        tnw_expand_dims(tnw_pad(running, TNW_SHAPE(0, 0, 1, 0, 0, 0), op == TWI_OP_MUL), 2);
    tnw_tensor *all = op == TWI_OP_MUL ? tnw_mul(before, blocks) : tnw_add(before, blocks);
    all = tnw_reshape(all, TNW_SHAPE(tnw_dim(all, 0), -1, tnw_dim(all, 3)));
    return tnw_slice(all, 1, 0, length, 1);
}

static tnw_tensor *scan(tnw_tensor *x, twi_op op) {
    if (tnw_dim(x, 1) <= BLOCK)
        return scan_short(x, op);
    tnw_tensor *blocks = scan_blocks(x, op);
    return joined(blocks, scan(totals(blocks), op), op, tnw_dim(x, 1));
}

static twi_scaled scan_scaled(tnw_tensor *mantissa, tnw_tensor *exponent) {
    int64_t length = tnw_dim(mantissa, 1);
    twi_scaled x = twi_rescaled(mantissa, exponent);
    if (length <= BLOCK)
        return (twi_scaled){scan_short(x.mantissa, TWI_OP_MUL), scan_short(x.exponent, TWI_OP_ADD)};
    x = (twi_scaled){scan_blocks(x.mantissa, TWI_OP_MUL), scan_blocks(x.exponent, TWI_OP_ADD)};
    twi_scaled running = scan_scaled(totals(x.mantissa), totals(x.exponent));
    running = twi_rescaled(running.mantissa, running.exponent);
    return (twi_scaled){joined(x.mantissa, running.mantissa, TWI_OP_MUL, length),
                        joined(x.exponent, running.exponent, TWI_OP_ADD, length)};
}

tnw_tensor *twi_composite_scan(tnw_tensor *x, twi_op op) {
    return op == TWI_OP_MUL && twi_is_float(x->dtype) ? twi_unscaled(scan_scaled(x, NULL))
                                                      : scan(x, op);
}
