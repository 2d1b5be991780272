/* Each strategy that applies to a family gives a kernel of its own, and the same result. */
#include "support.h"

#include <string.h>

static const char *const names[] = {"best", "naive", "coalesced", "workgroup", "unrolled", "tiled"};

static void expect_distinct_and_equal(tnw_tensor *(*op)(tnw_tensor *, tnw_tensor *), int64_t side,
                                      size_t strategies) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *a =
        upload(ctx, TNW_F32, TNW_SHAPE(2, side, side), random_ints(2 * side * side, -4, 4));
    tnw_tensor *b =
        upload(ctx, TNW_F32, TNW_SHAPE(2, side, side), random_ints(2 * side * side, -4, 4));
    double *want = DOWNLOAD(op(a, b));
    char *texts[COUNT(names)];
    for (size_t i = 0; i < strategies; i++) {
        check_note("%s", names[i]);
        REQUIRE(tnw_set_strategy(ctx, names[i]) == TNW_OK);
        tnw_tensor *t = op(a, b);
        const char *text = tnw_wgsl(&t, 1);
        REQUIRE(text && want);
        texts[i] = memcpy(check_alloc(strlen(text) + 1, 1), text, strlen(text));
        for (size_t earlier = 0; earlier < i; earlier++)
            CHECK(strcmp(texts[i], texts[earlier]) != 0);
        EXPECT_CLOSE(t, want, tnw_numel(t), 0, 0);
    }
}

static void matmul(void) {
    expect_distinct_and_equal(tnw_matmul, 64, COUNT(names));
    expect_distinct_and_equal(tnw_matmul, 67, COUNT(names));
}

static void elementwise(void) { expect_distinct_and_equal(tnw_add, 67, COUNT(names) - 1); }

CHECK_MAIN(CASE(matmul), CASE(elementwise))
