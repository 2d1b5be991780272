/* Leaks tensors on purpose. The test passes only if LeakSanitizer reports them. */
#include <tenweft/tenweft.h>

int main(void) {
    tnw_context *ctx = tnw_open(NULL);
    const float values[] = {1, 2};
    /* Several, because a stale pointer on the stack can keep one reachable. */
    for (int i = 0; i < 8; i++)
        tnw_from_host(ctx, TNW_F32, TNW_SHAPE(2), values);
    tnw_close(ctx);
    return 0;
}
