/* The command's expressions, parsed and evaluated over a few small tensors. */
#include "fuzz.h"

#include "cli/expr/expr.h"

static tnw_tensor *counting(tnw_context *ctx, tnw_dtype dtype, int64_t rows, int64_t columns) {
    float values[64];
    for (int i = 0; i < 64; i++)
        values[i] = (float)(i % 5 - 1);
    return tnw_cast(tnw_from_host(ctx, TNW_F32, TNW_SHAPE(rows, columns), values), dtype);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const uint8_t blocks[2][18] = {{0, 0x3C, 1, 2, 3}, {0, 0x40, 0xFF}};
    tnw_context *ctx = fuzz_context();
    tnw_scope scope = tnw_scope_begin(ctx);
    const expr_binding bindings[] = {
        {"x", counting(ctx, TNW_F32, 3, 4)},
        {"h", counting(ctx, TNW_F16, 4, 3)},
        {"i", counting(ctx, TNW_I32, 3, 1)},
        {"b", counting(ctx, TNW_BOOL, 1, 4)},
        {"z", counting(ctx, TNW_F32, 0, 4)},
        {"q", tnw_from_bytes(ctx, TNW_Q4_0, TNW_SHAPE(2, 32), blocks, sizeof blocks)}};
    char *text = fuzz_string(data, size);
    expr_error error;
    tnw_tensor *t = expr_evaluate(ctx, text, bindings, sizeof bindings / sizeof *bindings, &error);
    if (t) {
        ENSURE(tnw_tensor_status(t) == TNW_OK);
        fuzz_evaluate(t);
    } else {
        ENSURE(error.offset <= strlen(text) && error.message[0]);
    }
    free(text);
    tnw_scope_end(scope);
    return 0;
}
