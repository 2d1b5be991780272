#include "runtime/sized/sized.h"

#include <stdlib.h>

tnw_tensor *twi_settled(const char *name, tnw_tensor *data, tnw_status code, const char *instead) {
    TWI_REQUIRE(name, data);
    tnw_context *ctx = twi_context_of(data);
    if (data->symbolic)
        return twi_refuse(ctx, code,
                          "%s: the result's shape depends on the data, but a compiled function or "
                          "recording has fixed shapes: use %s, or do this outside it",
                          name, instead);
    if (data->numel > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_UNSUPPORTED, "%s: the positions in %s do not fit in i32",
                          name, TWI_SHOW(&data->shape));
    twi_error error;
    return twi_evaluate(ctx, &data, 1, &error) == TNW_OK ? data : twi_error_tensor(ctx, &error);
}

static twi_sized *copy_of(const twi_sized *sized) {
    twi_sized *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *sized;
    for (int i = 0; i < TWI_SIZED_TENSORS; i++)
        twi_ref(copy->tensors[i]);
    for (int i = 0; i < copy->selection.pick_count; i++)
        twi_ref(copy->selection.picks[i].tensor);
    return copy;
}

void twi_sized_free(twi_sized *sized) {
    if (!sized)
        return;
    for (int i = 0; i < TWI_SIZED_TENSORS; i++)
        twi_unref(sized->tensors[i]);
    for (int i = 0; i < sized->selection.pick_count; i++)
        twi_unref(sized->selection.picks[i].tensor);
    free(sized);
}

static tnw_future *read_into_copy(tnw_context *ctx, const twi_sized *sized, tnw_tensor *counts) {
    if (twi_failed(counts))
        return twi_future_failed(ctx, counts->error);
    twi_sized *copy = copy_of(sized);
    if (!copy)
        return twi_future_failed(ctx, &twi_no_memory);
    tnw_future *future = tnw_read_async(counts, copy->counts, tnw_nbytes(counts));
    if (future->ctx)
        future->sized = copy;
    else
        twi_sized_free(copy);
    return future;
}

tnw_future *twi_read_counts(tnw_scope scope, const twi_sized *sized, tnw_tensor *counts) {
    tnw_future *future = read_into_copy(scope.ctx, sized, counts);
    tnw_scope_end(scope);
    return future;
}

tnw_tensor *tnw_future_result(tnw_future *future, int which) {
    tnw_context *ctx = future ? future->ctx : NULL;
    if (future && future->error.code)
        return twi_error_tensor(ctx, &future->error);
    if (!future || !future->sized || which < 0 || which >= future->sized->result_count)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "future_result: the future has no result %d",
                          which);
    if (!future->complete)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "future_result: the future is not complete yet");
    tnw_scope scope = tnw_scope_begin(ctx);
    return tnw_scope_return(scope, future->sized->build(future->sized, which));
}

/* Waits, and keeps the future. */
static tnw_status await(tnw_future *future, twi_error *error) {
    bool left = false;
    if (!future->complete) {
        future->refs++;
        twi_future_join_or_leave(future, &left);
    }
    *error = left ? twi_interrupted : future->error;
    return error->code;
}

tnw_status twi_await_results(tnw_context *ctx, tnw_future *future, tnw_tensor **const *results,
                             int count) {
    twi_error error;
    await(future, &error);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *made[TWI_SIZED_TENSORS] = {0};
    for (int i = 0; i < count && !error.code; i++)
        if (results[i] && twi_failed(made[i] = tnw_future_result(future, i)))
            error = *made[i]->error;
    for (int i = 0; i < count; i++)
        twi_ref(made[i]);
    tnw_scope_end(scope);
    for (int i = 0; i < count; i++) {
        if (results[i])
            *results[i] = error.code ? twi_error_tensor(ctx, &error) : twi_result(made[i]);
        twi_unref(made[i]);
    }
    tnw_future_release(future);
    return error.code ? twi_report(ctx, &error) : TNW_OK;
}

tnw_tensor *twi_await_result(tnw_context *ctx, tnw_future *future) {
    tnw_tensor *result;
    twi_await_results(ctx, future, (tnw_tensor * *[]){&result}, 1);
    return result;
}
