/* What happens to gradients before an update: loss scaling, their norm, and clipping. */
#include "base/system/float_mode.h"
#include "ops/ops.h"
#include "train/optimizer.h"

#include <float.h>
#include <stdlib.h>

/* The one large input of a node that is cheap to work out again, such as a gradient's scaling; or
 * NULL. A cast that rounds a product is left with it, as it halves the memory. */
static tnw_tensor *below_cheap_op(const tnw_tensor *t) {
    if (t->kind == TWI_NODE_CAST || twi_is_reshape(t)) {
        tnw_tensor *x = t->inputs[0];
        return twi_is_half(t->dtype) && x->dtype != t->dtype && x->kind != TWI_NODE_OP ? NULL : x;
    }
    if (t->kind != TWI_NODE_OP || t->input_count != 2 || t->inputs[0]->numel == t->inputs[1]->numel)
        return NULL;
    return t->inputs[t->inputs[0]->numel == 1];
}

void twi_settle_gradient(tnw_tensor *grad) {
    for (tnw_tensor *below; !grad->storage && !grad->stays && (below = below_cheap_op(grad));)
        grad = below;
    grad->stays = grad->kind != TWI_NODE_CONST;
}

/* Sums of squares over enough rows to fill a device, so that one dispatch does them. */
static tnw_tensor *partial_sums(tnw_tensor *grad) {
    enum { LONG_ROW = 8192 };
    int64_t rows = 1;
    while (grad->numel / rows >= LONG_ROW && grad->numel / rows % 8 == 0)
        rows *= 2;
    return tnw_sum(tnw_reshape(tnw_square(tnw_cast(grad, TNW_F32)), TNW_SHAPE(rows, -1)),
                   TNW_SHAPE(1), false);
}

tnw_tensor *twi_global_norm(tnw_context *ctx, tnw_tensor **grads, int count) {
    int parts = 0;
    for (int i = 0; i < count; i++)
        if (grads[i] && (grads[i]->numel || twi_failed(grads[i])))
            grads[parts++] = partial_sums(grads[i]);
    if (!parts)
        return tnw_zeros(ctx, TNW_F32, TNW_RANK_0);
    return tnw_sqrt(tnw_sum(tnw_concat(grads, parts, 0), TNW_SHAPE(0), false));
}

tnw_tensor *twi_clip_factor(tnw_tensor *norm, double max_norm) {
    tnw_tensor *most = twi_number(norm, max_norm < FLT_MAX ? max_norm : FLT_MAX);
    tnw_tensor *bound = tnw_add(norm, twi_number(norm, 1e-6));
    /* A GPU's x / x need not be 1. */
    return tnw_where(tnw_less_equal(bound, most), twi_number(norm, 1), tnw_div(most, bound));
}

/* `results` gets the clipped gradients, and then their norm. */
static tnw_status clip(tnw_tensor *const *grads, int count, double max_norm, tnw_tensor **results,
                       twi_error *error) {
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("clip_by_global_norm", grads, count, &ctx, error));
    if (!count || !(max_norm > 0))
        return twi_fail(error, TNW_ERROR_VALUE,
                        "clip_by_global_norm: it needs gradients, and a max_norm above 0");
    for (int i = 0; i < count; i++) {
        if (!twi_is_float(grads[i]->dtype))
            return twi_fail(error, TNW_ERROR_TYPE,
                            "clip_by_global_norm: gradient %d is %s, not a float", i,
                            tnw_dtype_name(grads[i]->dtype));
        twi_settle_gradient(results[i] = grads[i]);
    }
    results[count] = twi_global_norm(ctx, results, count);
    tnw_tensor *factor = twi_clip_factor(results[count], max_norm);
    for (int i = 0; i < count; i++)
        results[i] = tnw_cast(tnw_mul(tnw_cast(grads[i], TNW_F32), factor), grads[i]->dtype);
    return twi_check_tensors("clip_by_global_norm", results, count + 1, &ctx, error);
}

tnw_status tnw_clip_by_global_norm(tnw_tensor *const *grads, int count, double max_norm,
                                   tnw_tensor **clipped, tnw_tensor **norm) {
    tnw_context *ctx = grads && count > 0 ? twi_context_of(grads[0]) : NULL;
    twi_error error;
    if (!clipped || !norm || count < 0 || count == INT32_MAX) {
        twi_fail(&error, TNW_ERROR_VALUE, "clip_by_global_norm: it needs room for its results");
        return twi_report(ctx, &error);
    }
    tnw_tensor **results = (tnw_tensor **)calloc((size_t)count + 1, sizeof(tnw_tensor *));
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_status status = results ? TNW_OK : twi_out_of_memory(&error);
    if (results)
        TWI_IN_DEFAULT_MODE(status = clip(grads, count, max_norm, results, &error));
    if (status != TNW_OK)
        tnw_scope_end(scope);
    else
        twi_scope_return_all(scope, results, results, count + 1, NULL);
    for (int i = 0; i <= count; i++)
        *(i < count ? &clipped[i] : norm) =
            status == TNW_OK ? results[i] : twi_error_tensor(ctx, &error);
    free((void *)results);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}

tnw_status tnw_optimizer_grad(tnw_optimizer *optimizer, tnw_tensor *loss, tnw_tensor *const *inputs,
                              int count, tnw_tensor **grads) {
    bool scales = tnw_optimizer_status(optimizer) != TNW_OK || optimizer->loss_scale;
    if (!scales || !loss || loss->numel != 1 || !twi_is_float(loss->dtype) || !grads || count < 1)
        return tnw_grad(loss, inputs, count, grads);
    tnw_context *ctx = twi_context_of(loss), *own;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *scale = tnw_optimizer_loss_scale(optimizer);
    tnw_tensor *seed = tnw_mul(twi_const(ctx, TNW_F32, &loss->shape, 1), scale);
    tnw_vjp(&loss, &seed, 1, inputs, count, grads);
    for (int i = 0; i < count; i++)
        grads[i] = tnw_div(tnw_cast(grads[i], TNW_F32), scale);
    twi_error error;
    tnw_status status = twi_check_tensors("grad", grads, count, &own, &error);
    twi_scope_return_all(scope, grads, grads, count, status == TNW_OK ? NULL : &error);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}
