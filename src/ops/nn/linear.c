/* Layers made of products and look-ups: linear and embedding. */
#include "ops/ops.h"

tnw_tensor *tnw_linear(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias) {
    TWI_REQUIRE("linear", x, weight, bias ? bias : x);
    int rank = weight->shape.rank;
    if (rank < 1 || rank > 2 || x->shape.rank < 1 || tnw_dim(x, -1) != tnw_dim(weight, -1))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "linear: the input %s does not fit the weight %s", TWI_SHOW(&x->shape),
                          TWI_SHOW(&weight->shape));
    tnw_scope scope = twi_enter(x);
    tnw_tensor *y = tnw_matmul(x, twi_before_bias(tnw_transpose(weight, 0, -1), bias));
    twi_view view;
    if (bias && !twi_failed(y))
        y = twi_broadcast_view(&bias->shape, &y->shape, &view)
                ? twi_biased(y, x, weight, bias)
                : twi_refuse(scope.ctx, TNW_ERROR_VALUE,
                             "linear: the bias %s does not fit the output %s",
                             TWI_SHOW(&bias->shape), TWI_SHOW(&y->shape));
    return tnw_scope_return(scope, y);
}

tnw_tensor *tnw_embedding(tnw_tensor *indices, tnw_tensor *weight) {
    TWI_REQUIRE("embedding", indices, weight);
    if (weight->shape.rank != 2)
        return twi_refuse(twi_context_of(weight), TNW_ERROR_VALUE,
                          "embedding: the weight %s is not a matrix", TWI_SHOW(&weight->shape));
    tnw_scope scope = twi_enter(weight);
    int64_t last = twi_min(weight->shape.size[0], INT32_MAX) - 1;
    return tnw_scope_return(scope, tnw_take(weight, twi_within("embedding", indices, 0, last), 0));
}
