#include <stdio.h>
#include <tenweft/tenweft.h>

int main(void) {
    const float values[] = {1200, 34};
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *row = tnw_from_host(ctx, TNW_F32, TNW_SHAPE(1, 2), values);
    double sum = 0;
    tnw_status status = tnw_item(tnw_matmul(row, tnw_ones(ctx, TNW_F32, TNW_SHAPE(2, 1))), &sum);
    printf("%s %g%s\n", tnw_version(), sum, tnw_last_error(ctx));
    tnw_scope_end(scope);
    tnw_close(ctx);
    return status != TNW_OK;
}
