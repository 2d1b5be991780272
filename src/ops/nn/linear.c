/* Layers made of products and look-ups: linear, embedding and one_hot. */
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

tnw_tensor *tnw_padded_embedding(tnw_tensor *indices, tnw_tensor *weight, int64_t padding_idx) {
    TWI_REQUIRE("embedding", indices, weight);
    int64_t count = weight->shape.size[0];
    if (weight->shape.rank == 2 && (padding_idx < -count || padding_idx >= count))
        return twi_refuse(twi_context_of(weight), TNW_ERROR_VALUE,
                          "embedding: padding_idx %lld is not a row of the weight %s",
                          (long long)padding_idx, TWI_SHOW(&weight->shape));
    tnw_scope scope = twi_enter(weight);
    tnw_tensor *rows = tnw_embedding(indices, weight);
    if (twi_failed(rows))
        return tnw_scope_return(scope, rows);
    tnw_tensor *padding = twi_integer(indices, padding_idx + (padding_idx < 0 ? count : 0));
    tnw_tensor *pads = tnw_equal(tnw_expand_dims(tnw_cast(indices, TNW_I32), -1), padding);
    return tnw_scope_return(scope, tnw_where(pads, tnw_stop_gradient(rows), rows));
}

tnw_tensor *tnw_one_hot(tnw_tensor *indices, int64_t num_classes) {
    TWI_REQUIRE("one_hot", indices);
    tnw_context *ctx = twi_context_of(indices);
    if (num_classes < 1 || num_classes > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "one_hot: num_classes is %lld, not from 1 to 2^31 - 1",
                          (long long)num_classes);
    tnw_scope scope = twi_enter(indices);
    tnw_tensor *labels = tnw_expand_dims(twi_within("one_hot", indices, 0, num_classes - 1), -1);
    tnw_tensor *hot =
        tnw_cast(tnw_equal(labels, twi_iota(ctx, &(twi_shape){1, {num_classes}})), TNW_I32);
    if (!twi_has_no_values(hot))
        hot->range = (twi_range){0, 1, true, false};
    return tnw_scope_return(scope, hot);
}
