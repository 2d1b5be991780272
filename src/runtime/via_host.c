/* Tensors that are made by reading another back: a copy on a second device, or a quantised one. */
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

tnw_tensor *tnw_to_device(tnw_tensor *x, tnw_context *ctx) {
    twi_error error;
    tnw_context *from;
    if (twi_check_tensors("to_device", &x, 1, &from, &error) != TNW_OK ||
        twi_check_open(ctx, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    return from == ctx ? twi_result(x) : via_host(x, ctx, x->dtype);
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
    tnw_scope scope = tnw_scope_begin(ctx);
    /* A half tensor that is not stored yet is rounded first, as a read would round it. */
    tnw_tensor *values = tnw_cast(twi_is_half(x->dtype) ? tnw_cast(x, x->dtype) : x, TNW_F32);
    return tnw_scope_return(scope, via_host(values, ctx, dtype));
}
