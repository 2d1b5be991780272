/* Views that come as a list of tensors. */
#include "ops/array/array.h"

/* Ends the scope, and hands on the results; or in place of each, the first error among them. */
static tnw_status hand_on(tnw_scope scope, tnw_tensor *bad, tnw_tensor **results, int count) {
    for (int i = 0; !bad && i < count; i++)
        if (twi_failed(results[i]))
            bad = results[i];
    twi_error error = bad ? *bad->error : (twi_error){0};
    twi_scope_return_all(scope, results, results, count, bad ? &error : NULL);
    return bad ? twi_report(scope.ctx, &error) : TNW_OK;
}

/* Opens a scope. NULL if all is well, else an error tensor. */
static tnw_tensor *begin(tnw_scope *scope, const char *name, tnw_tensor *const *tensors, int count,
                         bool has_room) {
    tnw_context *ctx;
    twi_error error;
    tnw_status status = twi_check_tensors(name, tensors, count, &ctx, &error);
    *scope = tnw_scope_begin(ctx);
    if (status != TNW_OK)
        return twi_error_tensor(ctx, &error);
    return has_room ? NULL : twi_refuse(ctx, TNW_ERROR_VALUE, "%s: the output is NULL", name);
}

tnw_status tnw_broadcast_arrays(tnw_tensor *const *tensors, int count, tnw_tensor **results) {
    tnw_scope scope;
    tnw_tensor *bad = begin(&scope, "broadcast_arrays", tensors, count, results || !count);
    twi_shape shape = {0};
    for (int i = 0; !bad && i < count; i++) {
        twi_shape so_far = shape;
        if (!twi_shape_broadcast(&shape, &tensors[i]->shape))
            bad = twi_refuse(scope.ctx, TNW_ERROR_VALUE,
                             "broadcast_arrays: shapes %s and %s do not broadcast",
                             TWI_SHOW(&so_far), TWI_SHOW(&tensors[i]->shape));
    }
    for (int i = 0; !bad && i < count; i++)
        results[i] = twi_broadcast(tensors[i], &shape);
    return hand_on(scope, bad, results, count);
}

static int grid_axis(int i, int count, tnw_indexing indexing) {
    return indexing == TNW_INDEXING_XY && count > 1 && i < 2 ? 1 - i : i;
}

tnw_status tnw_meshgrid(tnw_tensor *const *tensors, int count, tnw_indexing indexing,
                        tnw_tensor **results) {
    tnw_scope scope;
    tnw_tensor *bad = begin(&scope, "meshgrid", tensors, count, results || !count);
    if (!bad && count > TNW_MAX_RANK)
        bad = twi_refuse(scope.ctx, TNW_ERROR_VALUE, "meshgrid: the rank %d is over %d", count,
                         TNW_MAX_RANK);
    if (!bad && indexing != TNW_INDEXING_XY && indexing != TNW_INDEXING_IJ)
        bad = twi_refuse(scope.ctx, TNW_ERROR_VALUE, "meshgrid: unknown indexing %d", indexing);
    twi_shape shape = {.rank = count};
    for (int i = 0; !bad && i < count; i++)
        shape.size[grid_axis(i, count, indexing)] = tensors[i]->numel;
    for (int i = 0; !bad && i < count; i++) {
        int rank = count - grid_axis(i, count, indexing);
        twi_shape line = {rank, {tensors[i]->numel, 1, 1, 1, 1, 1, 1, 1}};
        results[i] = twi_broadcast(twi_reshaped(tensors[i], &line), &shape);
    }
    return hand_on(scope, bad, results, count);
}

tnw_status tnw_unstack(tnw_tensor *x, int axis, tnw_tensor **results, int count) {
    tnw_scope scope;
    tnw_tensor *bad = begin(&scope, "unstack", &x, 1, results || !count);
    if (!bad)
        bad = twi_bad_axis("unstack", x, &axis, x->shape.rank);
    if (!bad && count != x->shape.size[axis])
        bad = twi_refuse(scope.ctx, TNW_ERROR_VALUE, "unstack: axis %d of %s has not %d parts",
                         axis, TWI_SHOW(&x->shape), count);
    for (int i = 0; !bad && i < count; i++)
        results[i] = tnw_squeeze(tnw_slice(x, axis, i, i + 1, 1), axis);
    return hand_on(scope, bad, results, count);
}
