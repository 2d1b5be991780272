/* Running sums and products. */
#include "kernels/scan/scan.h"
#include "ops/ops.h"

/* The totals of the first `count` runs of each line. */
static tnw_tensor *run_totals(tnw_tensor *x, twi_op op, int64_t run, int64_t count) {
    if (twi_failed(x))
        return x;
    const int64_t *size = x->shape.size;
    twi_view runs = {.stride = {size[1] * size[2], run * size[2], 1, size[2]}};
    tnw_tensor *terms = twi_viewed(x, &(twi_shape){4, {size[0], count, size[2], run}}, &runs);
    return twi_reduce_runs(terms, op, x->dtype, &(twi_shape){3, {size[0], count, size[2]}});
}

/* Of each piece but the last, which are all whole. The CPU adds the terms of a column one after
 * another, so there it gets short runs of them. */
static tnw_tensor *piece_totals(tnw_tensor *x, twi_op op, int64_t piece, bool on_cpu) {
    enum { SHORT_RUN = 32 };
    int64_t count = (tnw_dim(x, 1) - 1) / piece, runs = piece / SHORT_RUN;
    if (!on_cpu || tnw_dim(x, 2) == 1)
        return run_totals(x, op, piece, count);
    return run_totals(twi_stored(run_totals(x, op, SHORT_RUN, count * runs)), op, runs, count);
}

/* No piece waits for another: their totals are found and scanned first. Each level adds few terms
 * in a row, so rounding errors grow as in a tree sum. */
static tnw_tensor *scan_pieces(tnw_tensor *x, twi_op op) {
    if (twi_failed(x))
        return x;
    const int64_t *size = x->shape.size;
    bool on_cpu = x->graph->device->kind == TNW_DEVICE_CPU;
    int64_t piece = on_cpu ? twi_scan_cpu_piece(size) : twi_scan_gpu_piece(size);
    tnw_tensor *totals =
        piece < size[1] ? scan_pieces(piece_totals(x, op, piece, on_cpu), op) : NULL;
    return twi_kernel_node(TWI_FAMILY_SCAN, twi_scan_attributes(op, twi_min(piece, size[1])),
                           x->dtype, &x->shape, (tnw_tensor *[]){x, totals}, totals ? 2 : 1);
}

static bool suits_kernel(const tnw_tensor *x, twi_op op) {
    return (op == TWI_OP_ADD || !twi_is_float(x->dtype)) && twi_binds_whole(x, x->dtype, x->numel);
}

static tnw_tensor *scan(tnw_tensor *x, twi_op op);

static tnw_tensor *reversed(tnw_tensor *x) { return tnw_slice(x, 1, TNW_NONE, TNW_NONE, -1); }

/* The gradient of a running sum is one from the other end. */
static void backward(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs, int count,
                     tnw_tensor **grads) {
    (void)user, (void)inputs, (void)count;
    grads[0] = reversed(scan(reversed(cotangent), TWI_OP_ADD));
}

/* Along axis 1 of [outer, length, inner], in a dtype of 32 bits. */
static tnw_tensor *scan(tnw_tensor *x, twi_op op) {
    if (twi_failed(x))
        return x;
    if (!suits_kernel(x, op))
        return twi_composite_scan(x, op);
    tnw_tensor *y = scan_pieces(x, op);
    return twi_is_float(x->dtype) ? tnw_custom_gradient(y, &x, 1, backward, NULL, NULL) : y;
}

/* In `dtype`, which an integer total wraps to. */
static tnw_tensor *scan_axis(tnw_tensor *x, int axis, twi_op op, tnw_dtype dtype) {
    if (twi_has_no_values(x))
        return tnw_cast(x, dtype);
    int64_t inner = twi_dense_view(&x->shape).stride[axis];
    tnw_tensor *t =
        tnw_reshape(tnw_cast(x, twi_computed(dtype)), TNW_SHAPE(-1, x->shape.size[axis], inner));
    if (dtype == TNW_BOOL)
        t = tnw_cast(t, TNW_U32);
    return tnw_cast(twi_reshaped(scan(t, op), &x->shape), dtype);
}

static tnw_tensor *running(const char *name, tnw_tensor *x, int axis, twi_op op) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *t = scan_axis(x, axis, op, twi_total_dtype(x));
    if (twi_may_wrap(x, op, x->shape.size[axis]))
        t = twi_unwrapped(t, scan_axis(x, axis, op, TNW_F32));
    return tnw_scope_return(scope, t);
}

static tnw_tensor *running_as(const char *name, tnw_tensor *x, tnw_dtype dtype, int axis,
                              twi_op op) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, scan_axis(tnw_cast(x, dtype), axis, op, dtype));
}

tnw_tensor *tnw_cumsum(tnw_tensor *x, int axis) { return running("cumsum", x, axis, TWI_OP_ADD); }
tnw_tensor *tnw_cumprod(tnw_tensor *x, int axis) { return running("cumprod", x, axis, TWI_OP_MUL); }

tnw_tensor *tnw_cumsum_as(tnw_tensor *x, tnw_dtype dtype, int axis) {
    return running_as("cumsum", x, dtype, axis, TWI_OP_ADD);
}

tnw_tensor *tnw_cumprod_as(tnw_tensor *x, tnw_dtype dtype, int axis) {
    return running_as("cumprod", x, dtype, axis, TWI_OP_MUL);
}
