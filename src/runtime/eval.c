/* Evaluation: from tensors to a plan, and from a plan to stored results. */
#include "base/system/float_mode.h"
#include "runtime/runtime.h"

#include <stdlib.h>

static tnw_status plan_with_guards(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                                   twi_plan *plan, twi_error *error) {
    TWI_TRY(twi_check_open(ctx, error));
    for (int i = 0; i < count; i++)
        if (tensors[i]->symbolic)
            return twi_fail(
                error, TNW_ERROR_VALUE,
                "the tensor depends on a recording's inputs or variables, so it has no value");
    tnw_tensor **roots = (tnw_tensor **)malloc(2 * (size_t)count * sizeof(tnw_tensor *));
    if (!roots)
        return twi_out_of_memory(error);
    size_t root_count = 0;
    for (int i = 0; i < count; i++) {
        roots[root_count++] = tensors[i];
        if (tensors[i]->guard)
            roots[root_count++] = tensors[i]->guard;
    }
    *plan = twi_plan_for(ctx);
    tnw_status status = twi_build_checked(ctx, plan, roots, root_count, error);
    free((void *)roots);
    return status;
}

tnw_status twi_try_evaluating(tnw_context *ctx, tnw_tensor *const *tensors, int count,
                              twi_error *error) {
    twi_plan plan = {0};
    twi_float_mode mode = twi_float_mode_enter(); /* once, for all the stages */
    ctx->graph.busy++;
    tnw_status status = plan_with_guards(ctx, tensors, count, &plan, error);
    if (status == TNW_OK)
        status = twi_plan_prepare(&plan, error);
    if (status == TNW_OK)
        status = twi_plan_run(&plan, error);
    if (status == TNW_OK)
        twi_plan_commit(&plan);
    twi_plan_free(&plan);
    ctx->graph.busy--;
    twi_float_mode_leave(mode);
    return status;
}

tnw_status twi_evaluate(tnw_context *ctx, tnw_tensor *const *tensors, int count, twi_error *error) {
    tnw_status status = twi_try_evaluating(ctx, tensors, count, error);
    if (status == TNW_ERROR_MEMORY)
        twi_undo_assignments(ctx, tensors, count, error);
    return status;
}

tnw_status tnw_eval(tnw_tensor *const *tensors, int count) {
    tnw_context *ctx;
    twi_error error;
    if (twi_check_tensors("eval", tensors, count, &ctx, &error) != TNW_OK ||
        (count && (twi_evaluate(ctx, tensors, count, &error) != TNW_OK ||
                   ctx->backend->ops->start(ctx->backend, &error) != TNW_OK)))
        return twi_report(ctx, &error);
    return TNW_OK;
}

const char *tnw_wgsl(tnw_tensor *const *tensors, int count) {
    tnw_context *ctx;
    twi_error error;
    twi_plan plan = {0};
    tnw_status status = twi_check_tensors("wgsl", tensors, count, &ctx, &error);
    if (status == TNW_OK && count == 0)
        return "";
    if (status == TNW_OK) {
        twi_text_free(&ctx->text);
        status = plan_with_guards(ctx, tensors, count, &plan, &error);
    }
    for (size_t s = 0; s < plan.steps.count && status == TNW_OK; s++)
        status = ctx->backend->ops->describe(ctx->backend, plan.steps.items[s].kernel, &ctx->text,
                                             &error);
    twi_plan_free(&plan);
    if (status != TNW_OK) {
        twi_report(ctx, &error);
        return NULL;
    }
    return ctx->text.chars ? ctx->text.chars : "";
}

void tnw_set_interrupt(tnw_context *ctx, bool (*should_stop)(void *user), void *user) {
    if (ctx && ctx->graph.destroy)
        ctx->interrupt = (twi_interrupt){should_stop, user, 0};
}
