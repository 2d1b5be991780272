/* Bad input gets an error that names the cause, and leaves the context usable. */
#include "model.h"

#include <limits.h>
#include <math.h>

#define EXPECT_REFUSED(t, part) EXPECT_ERROR(t, TNW_ERROR_VALUE, part)

static tnw_tensor *counting(const int64_t *shape, int rank) {
    return array_upload(test_context(), TNW_F32, array_counting(shape, rank));
}

static void expect_both_shapes(tnw_tensor *t, const char *first, const char *second) {
    EXPECT_REFUSED(t, first);
    EXPECT_REFUSED(t, second);
}

static void mismatches_name_both_shapes(void) {
    tnw_tensor *a = counting(TNW_SHAPE(2, 3)), *b = counting(TNW_SHAPE(4, 2));
    expect_both_shapes(tnw_matmul(a, b), "[2,3]", "[4,2]");
    expect_both_shapes(tnw_add(a, b), "[2,3]", "[4,2]");
    expect_both_shapes(tnw_concat((tnw_tensor *[]){a, b}, 2, 0), "[2,3]", "[4,2]");
    expect_both_shapes(tnw_gather(a, tnw_cast(b, TNW_I32), 1), "[2,3]", "[4,2]");
    expect_both_shapes(tnw_reshape(a, TNW_SHAPE(4, 2)), "[2,3]", "[4,2]");
    expect_both_shapes(tnw_broadcast_to(counting(TNW_SHAPE(3)), TNW_SHAPE(2, 4)), "[3]", "[2,4]");
    expect_both_shapes(tnw_matmul(counting(TNW_SHAPE(2, 1, 1)), counting(TNW_SHAPE(3, 1, 1))),
                       "[2,1,1]", "[3,1,1]");
    EXPECT_REFUSED(tnw_matmul(a, counting(TNW_RANK_0)), "rank 0");
}

static void the_first_cause_reaches_the_read(void) {
    tnw_tensor *a = counting(TNW_SHAPE(2, 3)), *bad = tnw_matmul(a, a);
    tnw_tensor *later = tnw_softmax(tnw_add(a, tnw_reshape(tnw_relu(bad), TNW_SHAPE(7))), 5);
    CHECK_INT(tnw_tensor_dtype(later), TNW_NO_DTYPE);
    CHECK_INT(tnw_rank(later) + tnw_numel(later), 0);
    tnw_squeeze(a, 0);
    float out[6];
    CHECK_INT(tnw_read(later, out, sizeof out), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(test_context()), "matmul");
    CHECK_INT(tnw_eval(&later, 1), TNW_ERROR_VALUE);
    CHECK(tnw_wgsl(&later, 1) == NULL);
    CHECK_INT(tnw_context_status(test_context()), TNW_OK);
    EXPECT_VALUES(tnw_neg(a), -1, -2, -3, -4, -5, -6);
}

static void bad_axes(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2, 3));
    EXPECT_REFUSED(tnw_sum(x, TNW_AXES(2), false), "axis 2");
    EXPECT_REFUSED(tnw_sum(x, TNW_AXES((int64_t)1 << 32), false), "axis");
    EXPECT_REFUSED(tnw_max(x, TNW_AXES(1, -1), false), "twice");
    EXPECT_REFUSED(tnw_softmax(x, -3), "axis -3");
    EXPECT_REFUSED(tnw_transpose(x, 0, INT_MIN), "axis");
    EXPECT_REFUSED(tnw_expand_dims(x, 3), "axis 3");
    EXPECT_REFUSED(tnw_squeeze(x, 0), "size 1");
    EXPECT_REFUSED(tnw_permute(x, TNW_AXES(0, 0)), "once");
    EXPECT_REFUSED(tnw_permute(x, TNW_AXES(0)), "once");
    EXPECT_REFUSED(tnw_slice(x, 0, 0, 1, 0), "step");
    EXPECT_REFUSED(tnw_concat(&x, 1, 2), "axis 2");
    EXPECT_REFUSED(tnw_pad(x, TNW_SHAPE(1, 1), 0), "widths");
    EXPECT_REFUSED(tnw_pad(x, TNW_SHAPE(0, 0, -1, 0), 0), "-1");
}

static void bad_shapes(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = counting(TNW_SHAPE(2, 3)), *full = counting(TNW_SHAPE(1, 1, 1, 1, 1, 1, 1, 1));
    EXPECT_REFUSED(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(2, -3)), "-3");
    EXPECT_REFUSED(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1)), "rank");
    EXPECT_REFUSED(tnw_zeros(ctx, TNW_F32, tnw_shape(x), -1), "rank");
    EXPECT_REFUSED(tnw_expand_dims(full, 0), "rank");
    EXPECT_REFUSED(tnw_take(x, tnw_cast(full, TNW_I32), 0), "rank");
    EXPECT_REFUSED(tnw_reshape(x, TNW_SHAPE(-1, -1)), "reshape");
    EXPECT_REFUSED(tnw_reshape(x, TNW_SHAPE(-1, 4)), "reshape");
    EXPECT_REFUSED(tnw_reshape(x, TNW_SHAPE(-1, 0)), "reshape");
    EXPECT_REFUSED(tnw_arange(ctx, TNW_F32, 0, 1, 0), "arange");
    EXPECT_REFUSED(tnw_arange(ctx, TNW_F32, 0, NAN, 1), "arange");
}

/* Whether at the call or later is left open. */
static bool fails_to_evaluate(tnw_tensor *t) {
    return tnw_eval(&t, 1) != TNW_OK && tnw_last_error(test_context())[0];
}

static void overflowing_sizes(void) {
    const int64_t big = (int64_t)1 << 32;
    tnw_context *ctx = test_context();
    tnw_tensor *one = counting(TNW_SHAPE(1));
    tnw_tensor *row = tnw_broadcast_to(one, TNW_SHAPE(1, big)), *column = tnw_transpose(row, 0, 1);
    CHECK(fails_to_evaluate(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(big, big))));
    CHECK(fails_to_evaluate(tnw_ones(ctx, TNW_F32, TNW_SHAPE(big << 18))));
    CHECK(fails_to_evaluate(tnw_from_host(ctx, TNW_F32, TNW_SHAPE(big << 30), &(float){0})));
    CHECK(fails_to_evaluate(tnw_reshape(one, TNW_SHAPE(big, big, -1))));
    CHECK(fails_to_evaluate(tnw_add(row, column)));
    CHECK(fails_to_evaluate(tnw_matmul(column, row)));
    CHECK(fails_to_evaluate(tnw_pad(one, TNW_SHAPE(INT64_MAX, INT64_MAX), 0)));
    CHECK(fails_to_evaluate(tnw_arange(ctx, TNW_F32, 0, 1e30, 1)));
    EXPECT_VALUES(tnw_neg(one), -1);
}

static void bad_dtypes_and_values(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = counting(TNW_SHAPE(2));
    EXPECT_ERROR(tnw_cast(x, TNW_F64), TNW_ERROR_TYPE, "f64");
    EXPECT_ERROR(tnw_zeros(ctx, (tnw_dtype)15, TNW_SHAPE(2)), TNW_ERROR_TYPE, "unknown");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_NO_DTYPE, TNW_RANK_0, "data"), TNW_ERROR_TYPE, "dtype");
    EXPECT_ERROR(tnw_dequantize(x), TNW_ERROR_TYPE, "f32");
    EXPECT_REFUSED(tnw_full(ctx, TNW_U8, TNW_RANK_0, 256), "256");
    EXPECT_REFUSED(tnw_add(tnw_cast(x, TNW_U8), tnw_integer(ctx, -1)), "-1");
}

static void unknown_names_and_wrong_counts(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2));
    EXPECT_REFUSED(tnw_apply("cube", &x, 1), "cube");
    EXPECT_REFUSED(tnw_apply("add", &x, 1), "2 arguments");
    CHECK_INT(tnw_op_arity("cube"), 0);
    CHECK(tnw_op_name(-1) == NULL);
}

static void wrong_byte_counts(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2));
    float out[3] = {7, 7, 7};
    EXPECT_REFUSED(tnw_from_bytes(test_context(), TNW_F32, TNW_SHAPE(2), out, 12), "12");
    CHECK_INT(tnw_read(x, out, 4), TNW_ERROR_VALUE);
    CHECK_INT(tnw_read(x, out, 12), TNW_ERROR_VALUE);
    CHECK(out[0] == 7 && out[1] == 7);
    CHECK_INT(tnw_item(x, &(double){0}), TNW_ERROR_VALUE);
}

static void null_arguments_to_ops(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = counting(TNW_SHAPE(2));
    tnw_tensor *results[] = {tnw_add(x, NULL),
                             tnw_add(NULL, x),
                             tnw_exp(NULL),
                             tnw_clip(x, NULL, x),
                             tnw_matmul(NULL, x),
                             tnw_sum(NULL, TNW_ALL_AXES, false),
                             tnw_sum(x, NULL, 1, false),
                             tnw_softmax(NULL, 0),
                             tnw_reshape(x, NULL, 1),
                             tnw_permute(x, NULL, 1),
                             tnw_broadcast_to(x, NULL, 2),
                             tnw_pad(x, NULL, 2, 0),
                             tnw_concat(NULL, 2, 0),
                             tnw_concat((tnw_tensor *[]){x, NULL}, 2, 0),
                             tnw_take(x, NULL, 0),
                             tnw_scatter_add(x, x, NULL, 0),
                             tnw_cast(NULL, TNW_F32),
                             tnw_apply(NULL, &x, 1),
                             tnw_apply("neg", NULL, 1),
                             tnw_scalar(NULL, 1),
                             tnw_ones(NULL, TNW_F32, TNW_RANK_0),
                             tnw_ones(ctx, TNW_F32, NULL, 1),
                             tnw_from_host(ctx, TNW_F32, TNW_SHAPE(2), NULL),
                             tnw_from_host(NULL, TNW_U8, TNW_RANK_0, "")};
    for (size_t i = 0; i < COUNT(results); i++) {
        check_note("call %d", (int)i);
        CHECK(results[i] != NULL);
        CHECK_INT(tnw_tensor_status(results[i]), TNW_ERROR_VALUE);
    }
}

static void null_arguments_elsewhere(void) {
    tnw_tensor *x = counting(TNW_RANK_0);
    CHECK_INT(tnw_read(NULL, &(float){0}, 4), TNW_ERROR_VALUE);
    CHECK_INT(tnw_read(x, NULL, 4), TNW_ERROR_VALUE);
    CHECK_INT(tnw_item(x, NULL), TNW_ERROR_VALUE);
    CHECK_INT(tnw_eval(NULL, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_synchronize(NULL), TNW_ERROR_VALUE);
    CHECK_INT(tnw_context_status(NULL), TNW_ERROR_VALUE);
    CHECK_INT(tnw_future_wait(NULL), TNW_ERROR_VALUE);
    CHECK(tnw_last_error(NULL) != NULL);
    CHECK(tnw_context_device(NULL) == NULL && tnw_wgsl(NULL, 1) == NULL);
    CHECK_INT(tnw_numel(NULL) + tnw_device_list_count(NULL), 0);
    tnw_future *future = tnw_open_async(NULL, NULL);
    CHECK_INT(tnw_future_wait(future), TNW_ERROR_VALUE);
    tnw_future_release(future);
    tnw_scope_end(tnw_scope_begin(NULL));
    tnw_release(tnw_retain(NULL));
    tnw_reset_stats(NULL);
    tnw_future_release(NULL);
    tnw_device_list_free(NULL);
    tnw_close(NULL);
}

CHECK_MAIN(CASE(mismatches_name_both_shapes), CASE(the_first_cause_reaches_the_read),
           CASE(bad_axes), CASE(bad_shapes), CASE(overflowing_sizes), CASE(bad_dtypes_and_values),
           CASE(unknown_names_and_wrong_counts), CASE(wrong_byte_counts),
           CASE(null_arguments_to_ops), CASE(null_arguments_elsewhere))
