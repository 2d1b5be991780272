/* One use of a user's kernel: checking its arguments, and adding it to the graph. */
#include "base/system/float_mode.h"
#include "runtime/custom/kernel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct arguments {
    tnw_tensor *const *starts, *const *inputs;
    const double *scalars;
    const int64_t *grid;
    int output_count, input_count, scalar_count, grid_rank;
} arguments;

static tnw_tensor *tensor_at(const arguments *a, int i) {
    return i < a->output_count ? a->starts[i] : a->inputs[i - a->output_count];
}

static tnw_status check_counts(const twi_signature *s, const arguments *a, twi_error *error) {
    int inputs = s->tensor_count - s->output_count;
    if (a->output_count != s->output_count || a->input_count != inputs ||
        a->scalar_count != s->scalar_count)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "kernel: it takes %d outputs, %d inputs and %d scalars, not %d, %d and %d",
                        s->output_count, inputs, s->scalar_count, a->output_count, a->input_count,
                        a->scalar_count);
    if (!a->starts || (inputs && !a->inputs) || (s->scalar_count && !a->scalars))
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: a list of arguments is NULL");
    return TNW_OK;
}

static tnw_status read_tensor(const tnw_kernel *kernel, int i, tnw_tensor *t, int64_t *bytes,
                              twi_error *error) {
    const twi_parameter *wanted = &kernel->custom.shader.signature.tensors[i];
    uint64_t most = kernel->ctx->backend->info.max_binding_bytes;
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("kernel", &t, 1, &ctx, error));
    if (ctx != kernel->ctx)
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: '%s' is of another context", wanted->name);
    if (t->dtype != wanted->dtype)
        return twi_fail(error, TNW_ERROR_TYPE, "kernel: '%s' must be %s, not %s", wanted->name,
                        tnw_dtype_name(wanted->dtype), tnw_dtype_name(t->dtype));
    if ((uint64_t)twi_device_bytes(t->dtype, t->numel) > most)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "kernel: '%s' is past the limit of %llu bytes in one binding; pass slices",
                        wanted->name, (unsigned long long)most);
    *bytes = twi_round_up(tnw_dtype_bytes(t->dtype, t->numel), 4);
    return TNW_OK;
}

static bool has_results(const arguments *a) {
    for (int i = 0; i < a->output_count; i++)
        if (a->starts[i]->numel)
            return true;
    return false;
}

static tnw_status read_tensors(const tnw_kernel *kernel, const arguments *a, twi_custom_call *call,
                               twi_error *error) {
    const twi_signature *s = &kernel->custom.shader.signature;
    for (int i = 0; i < s->tensor_count; i++)
        TWI_TRY(read_tensor(kernel, i, tensor_at(a, i), &call->bytes[i], error));
    for (int i = 0; i < s->tensor_count; i++)
        if (!call->bytes[i] && has_results(a))
            return twi_fail(error, TNW_ERROR_VALUE, "kernel: '%s' is empty, so it cannot be bound",
                            s->tensors[i].name);
    call->base.family = TWI_FAMILY_CUSTOM;
    call->base.output_count = a->output_count;
    call->base.read_count = a->input_count;
    for (int i = 0; i < a->output_count; i++)
        call->base.outputs[i] = (twi_call_output){a->starts[i]->dtype, a->starts[i]->numel,
                                                  kernel->writes_all ? -1 : a->input_count + i};
    return TNW_OK;
}

static tnw_status read_grid(const arguments *a, twi_custom_call *call, twi_error *error) {
    if (!a->grid || a->grid_rank < 1 || a->grid_rank > 3)
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: the grid must have 1 to 3 sizes");
    double points = 1;
    for (int i = 0; i < 3; i++) {
        call->grid[i] = i < a->grid_rank ? a->grid[i] : 1;
        points *= (double)call->grid[i];
        if (call->grid[i] < 0 || call->grid[i] > INT32_MAX || points > INT32_MAX)
            return twi_fail(error, TNW_ERROR_VALUE,
                            "kernel: the grid's sizes and their product must be from 0 to %d",
                            INT32_MAX);
    }
    if (call->custom->shader.is_body) {
        for (int i = 0; i < 3; i++)
            call->params[call->words++] = (uint32_t)call->grid[i];
        call->params[call->words++] = (uint32_t)points;
    }
    return TNW_OK;
}

static tnw_status read_scalar(const twi_parameter *wanted, double value, uint32_t *word,
                              twi_error *error) {
    float rounded = (float)value;
    double low = wanted->dtype == TNW_I32 ? INT32_MIN : 0;
    if (wanted->dtype == TNW_F32 ? isinf(rounded) && !isinf(value)
                                 : value != trunc(value) || value < low || value > low + UINT32_MAX)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "kernel: scalar '%s' is %s, which cannot hold %.17g", wanted->name,
                        tnw_dtype_name(wanted->dtype), value);
    if (wanted->dtype == TNW_F32)
        memcpy(word, &rounded, sizeof rounded);
    else
        *word = (uint32_t)(int64_t)value;
    return TNW_OK;
}

static tnw_status read_call(tnw_kernel *kernel, const arguments *a, twi_custom_call *call,
                            twi_error *error) {
    const twi_signature *s = &kernel->custom.shader.signature;
    if (kernel->error.code) {
        *error = kernel->error;
        return error->code;
    }
    call->custom = &kernel->custom;
    TWI_TRY(twi_check_open(kernel->ctx, error));
    TWI_TRY(check_counts(s, a, error));
    TWI_TRY(read_tensors(kernel, a, call, error));
    TWI_TRY(read_grid(a, call, error));
    for (int i = 0; i < s->scalar_count; i++)
        TWI_TRY(read_scalar(&s->scalars[i], a->scalars[i], &call->params[call->words++], error));
    call->words = (size_t)twi_round_up(twi_max((int64_t)call->words, 1), 4);
    return TNW_OK;
}

static void destroy_call(twi_call *call) {
    tnw_kernel_release((tnw_kernel *)((twi_custom_call *)call)->custom);
    free(call);
}

static tnw_tensor *call_node(tnw_kernel *kernel, const arguments *a) {
    twi_custom_call made = {.base = {.refs = 1, .destroy = destroy_call}};
    twi_error error;
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = read_call(kernel, a, &made, &error));
    if (status != TNW_OK)
        return twi_error_tensor(kernel->ctx, &error);
    twi_custom_call *call = malloc(sizeof *call);
    if (!call)
        return twi_error_tensor(kernel->ctx, &twi_no_memory);
    *call = made;
    kernel->refs++;
    tnw_tensor *inputs[TWI_MAX_CALL_TENSORS];
    int count = 0;
    for (int i = 0; i < a->input_count; i++)
        inputs[count++] = a->inputs[i];
    for (int i = 0; i < a->output_count && !kernel->writes_all; i++)
        inputs[count++] = a->starts[i];
    tnw_tensor *node =
        twi_node(kernel->ctx, TWI_NODE_CALL, TNW_U32, &(twi_shape){0}, inputs, count);
    if (twi_failed(node))
        twi_call_release(&call->base);
    else
        node->call = &call->base;
    return node;
}

static tnw_tensor *output_node(tnw_tensor *call, tnw_tensor *const *starts, int number) {
    if (twi_failed(call))
        return twi_result(call);
    const tnw_tensor *like = starts[number];
    tnw_tensor *t =
        twi_node(twi_context_of(call), TWI_NODE_OUTPUT, like->dtype, &like->shape, &call, 1);
    if (t->kind == TWI_NODE_OUTPUT)
        t->output = number;
    return t;
}

tnw_status tnw_kernel_run(tnw_kernel *kernel, tnw_tensor *const *starts, int output_count,
                          tnw_tensor *const *inputs, int input_count, const double *scalars,
                          int scalar_count, const int64_t *grid, int grid_rank,
                          tnw_tensor **results) {
    arguments a = {starts,       inputs,      scalars,      grid,
                   output_count, input_count, scalar_count, grid_rank};
    tnw_context *ctx = kernel ? kernel->ctx : NULL;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *call = twi_ref(
        kernel && results ? call_node(kernel, &a)
                          : twi_refuse(ctx, TNW_ERROR_VALUE, "kernel: it or its results are NULL"));
    tnw_scope_end(scope);
    tnw_status status = tnw_tensor_status(call);
    for (int i = 0; results && i < output_count; i++) {
        results[i] = output_node(call, starts, i);
        status = status ? status : tnw_tensor_status(results[i]);
    }
    twi_unref(call);
    return status;
}
