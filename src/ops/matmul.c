/* The shape rules of matrix products. */
#include "ops/ops.h"

static bool may_wrap(const tnw_tensor *a, const tnw_tensor *b, int64_t k, tnw_dtype dtype) {
    if (!twi_is_integer(dtype))
        return false;
    twi_range x = twi_bounds(a), y = twi_bounds(b);
    double most = (double)twi_max(-x.low, x.high) * (double)twi_max(-y.low, y.high);
    return !twi_sum_fits(x.low < 0 || y.low < 0 ? -most : 0, most, k, dtype);
}

tnw_tensor *twi_matmul_runs(tnw_tensor *a, tnw_tensor *b, int64_t m, int64_t n, int64_t k,
                            const twi_shape *shape) {
    TWI_REQUIRE("matmul", a, b);
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){a, b}, 2);
    if (k == 0)
        return twi_const(twi_context_of(a), dtype, shape, 0);
    tnw_dtype summed = dtype == TNW_BOOL ? TNW_U32 : dtype;
    tnw_tensor *inputs[] = {twi_coerce(a, summed), twi_coerce(b, summed)};
    tnw_tensor *t = twi_node(twi_context_of(a), TWI_NODE_MATMUL, summed, shape, inputs, 2);
    if (!twi_has_no_values(t)) {
        t->matmul.m = m;
        t->matmul.n = n;
        t->matmul.k = k;
    }
    if (may_wrap(a, b, k, dtype))
        return twi_unwrapped(t, twi_matmul_runs(tnw_cast(a, TNW_F32), b, m, n, k, shape));
    return summed == dtype ? t : tnw_cast(t, dtype);
}

static twi_shape batch_axes(const tnw_tensor *x) {
    twi_shape batch = x->shape;
    batch.rank = batch.rank > 2 ? batch.rank - 2 : 0;
    return batch;
}

/* `x` repeated over the batch; a vector stays a vector within it. */
static tnw_tensor *over_batch(tnw_tensor *x, twi_shape batch) {
    for (int axis = batch_axes(x).rank; axis < x->shape.rank; axis++)
        batch.size[batch.rank++] = x->shape.size[axis];
    return twi_broadcast(x, &batch);
}

static tnw_tensor *converted(tnw_tensor *x, tnw_dtype dtype) {
    return twi_is_half(dtype) ? tnw_cast(x, dtype) : twi_coerce(x, dtype);
}

tnw_tensor *tnw_matmul(tnw_tensor *a, tnw_tensor *b) {
    TWI_REQUIRE("matmul", a, b);
    twi_shape batch = batch_axes(a);
    twi_shape b_batch = batch_axes(b);
    int64_t k = tnw_dim(a, -1);
    const char *fault = NULL;
    if (a->shape.rank == 0 || b->shape.rank == 0)
        fault = "an operand has rank 0";
    else if (k != b->shape.size[b_batch.rank])
        fault = "inner sizes differ";
    else if (!twi_shape_broadcast(&batch, &b_batch))
        fault = "batch axes do not broadcast";
    if (fault)
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE, "matmul: %s @ %s: %s",
                          TWI_SHOW(&a->shape), TWI_SHOW(&b->shape), fault);
    twi_shape shape = batch;
    int64_t m = 1;
    int64_t n = 1;
    if (a->shape.rank > 1)
        shape.size[shape.rank++] = m = tnw_dim(a, -2);
    if (b->shape.rank > 1)
        shape.size[shape.rank++] = n = tnw_dim(b, -1);
    tnw_scope scope = twi_enter(a);
    /* Converting first keeps a converted copy as small as the operand, not as its broadcast. */
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){a, b}, 2);
    if (twi_computed(a->dtype) != twi_computed(dtype))
        a = converted(a, dtype);
    if (twi_computed(b->dtype) != twi_computed(dtype))
        b = converted(b, dtype);
    /* Against shared weights the batch is only more rows, which keeps their gradient one product.
     */
    if (twi_shape_numel(&b_batch) == 1)
        return tnw_scope_return(scope, twi_matmul_runs(a, b, k ? a->numel / k : 0, n, k, &shape));
    return tnw_scope_return(
        scope, twi_matmul_runs(over_batch(a, batch), over_batch(b, batch), m, n, k, &shape));
}

tnw_tensor *twi_biased(tnw_tensor *product, tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias) {
    TWI_REQUIRE("matmul", product, bias);
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, weight, bias}, 3);
    tnw_tensor *y = tnw_cast(tnw_add(product, bias), dtype);
    return twi_is_integer(dtype) ? twi_unwrapped(y, tnw_add(tnw_cast(product, TNW_F32), bias)) : y;
}
