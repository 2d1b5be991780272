/* The expression language in the WebAssembly module, for JavaScript's `expression`. */
#include "cli/expr/expr.h"

#include "base/error.h"

#include <stdlib.h>

static twi_error latest_error;

/* expr_evaluate, with the bindings as two arrays. After NULL, see tnw_expression_error. */
__attribute__((export_name("tnw_expression"))) tnw_tensor *
expr_web_evaluate(tnw_context *ctx, const char *text, const char *const *names,
                  tnw_tensor *const *tensors, int count);
__attribute__((export_name("tnw_expression_error"))) const char *expr_web_error(void);

tnw_tensor *expr_web_evaluate(tnw_context *ctx, const char *text, const char *const *names,
                              tnw_tensor *const *tensors, int count) {
    expr_binding *bindings = calloc((size_t)count + 1, sizeof *bindings);
    if (!bindings) {
        twi_out_of_memory(&latest_error);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        bindings[i] = (expr_binding){names[i], tensors[i]};
    expr_error error;
    tnw_tensor *result = expr_evaluate(ctx, text, bindings, count, &error);
    if (!result)
        twi_fail(&latest_error, TNW_ERROR_VALUE, "column %zu: %s", error.offset + 1, error.message);
    free(bindings);
    return result;
}

const char *expr_web_error(void) { return latest_error.message; }
