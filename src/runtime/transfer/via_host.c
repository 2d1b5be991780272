/* Tensors that are made by reading another back: a copy on a second device, or a quantised one. */
#include "ops/ops.h"
#include "runtime/runtime.h"

#include <stdlib.h>

/* `x` in `ctx`. A dtype other than its own is a block format, to which its floats are rounded. */
static tnw_tensor *via_host(tnw_tensor *x, tnw_context *ctx, tnw_dtype dtype) {
    if (twi_failed(x))
        return x;
    size_t bytes = tnw_nbytes(x);
    void *data = malloc(bytes ? bytes : 1);
    if (!data)
        return twi_error_tensor(ctx, &twi_no_memory);
    tnw_tensor *result;
    if (tnw_read(x, data, bytes) != TNW_OK) {
        result = twi_error_tensor(ctx, &x->graph->last_error);
    } else {
        if (dtype != x->dtype)
            tnw_quantize_blocks(dtype, data, x->numel, data);
        result = tnw_from_host(ctx, dtype, x->shape.size, x->shape.rank, data);
    }
    free(data);
    return result;
}

static void move_back(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs, int count,
                      tnw_tensor **grads) {
    (void)user, (void)count;
    grads[0] = tnw_to_device(cotangent, twi_context_of(inputs[0]));
}

/* The copy keeps `x` as an input, for gradients, only if `x` is watched. Otherwise a copy of a copy
 * is marked as having lost its history, as it may be back on the device where it started. */
static tnw_tensor *moved(tnw_tensor *x, tnw_context *ctx) {
    tnw_scope scope = tnw_scope_begin(ctx);
    bool stopped = twi_stops_gradient(x);
    tnw_tensor *copy = via_host(x, ctx, x->dtype);
    if (twi_is_watched(x)) {
        copy = twi_copy_of(copy, x, move_back);
    } else if (!twi_has_no_values(copy)) {
        copy->dropped = x->imported;
        copy->imported = !stopped;
    }
    return tnw_scope_return(scope, copy);
}

tnw_tensor *tnw_to_device(tnw_tensor *x, tnw_context *ctx) {
    twi_error error;
    tnw_context *from;
    if (twi_check_tensors("to_device", &x, 1, &from, &error) != TNW_OK ||
        twi_check_open(ctx, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    return from == ctx ? twi_result(x) : moved(x, ctx);
}

tnw_tensor *tnw_quantize(tnw_tensor *x, tnw_dtype dtype) {
    TWI_REQUIRE("quantize", x);
    tnw_context *ctx = twi_context_of(x);
    twi_error error;
    if (tnw_quantize_blocks(dtype, NULL, 0, NULL) != TNW_OK)
        return twi_refuse(ctx, TNW_ERROR_TYPE, "quantize: cannot make %s, only q4_0 and q8_0",
                          tnw_dtype_name(dtype));
    if (twi_check_rows(dtype, &x->shape, &error) != TNW_OK)
        return twi_refuse(ctx, error.code, "quantize: %s", error.message);
    if (twi_is_watched(x))
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "quantize: it has no gradient; give it stop_gradient of the tensor");
    tnw_scope scope = tnw_scope_begin(ctx);
    bool stopped = twi_stops_gradient(x), has_history = x->input_count || x->dropped;
    tnw_tensor *blocks = via_host(tnw_cast(x, TNW_F32), ctx, dtype);
    if (!stopped && !twi_has_no_values(blocks)) {
        blocks->quantized_from = x->serial + 1;
        blocks->dropped = has_history;
    }
    return tnw_scope_return(scope, blocks);
}
