/* Sorting, running totals, assignment, and stopping an evaluation. */
#include "support.h"

#include <math.h>

static void sort_is_stable_and_puts_nan_last(void) {
    tnw_tensor *x =
        upload_vector(test_context(), TNW_F32, VALUES(2, NAN, 0, -INFINITY, -0.0, 2, -3));
    EXPECT_VALUES(tnw_argsort(x, 0, false), 3, 6, 2, 4, 0, 5, 1);
    EXPECT_VALUES(tnw_argsort(x, 0, true), 1, 0, 5, 2, 4, 6, 3);
    EXPECT_VALUES(tnw_sort(x, -1, false), -INFINITY, -3, 0, 0, 2, 2, NAN);
}

static void topk_gives_both_results_or_two_errors(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, VALUES(2, NAN, 0, -3, 2, -0.0));
    tnw_tensor *values, *indices;
    CHECK_INT(tnw_topk(x, 3, 0, true, &values, &indices), TNW_OK);
    EXPECT_VALUES(values, NAN, 2, 2);
    EXPECT_VALUES(indices, 1, 0, 4);
    CHECK_INT(tnw_topk(x, 3, -1, false, NULL, &indices), TNW_OK);
    EXPECT_VALUES(indices, 3, 2, 5);
    CHECK_INT(tnw_topk(x, 7, 0, true, &values, &indices), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(test_context()), "topk: k is 7");
    EXPECT_ERROR(values, TNW_ERROR_VALUE, "k is 7");
    CHECK_INT(tnw_topk(indices, 1, 0, true, &values, NULL), TNW_ERROR_VALUE);
    EXPECT_ERROR(values, TNW_ERROR_VALUE, "k is 7");
    CHECK_INT(tnw_topk(NULL, 1, 0, true, &values, NULL), TNW_ERROR_VALUE);
}

static void sort_orders_a_middle_axis(void) {
    enum { LENGTH = 1025, INNER = 3, ALL = 2 * LENGTH * INNER };
    double *values = random_ints(ALL, -50, 50);
    tnw_tensor *x = upload(test_context(), TNW_I32, TNW_SHAPE(2, LENGTH, INNER), values);
    double *order = DOWNLOAD(tnw_argsort(x, 1, false));
    REQUIRE(order);
    for (int i = 0; i < ALL; i++) {
        int at = i / INNER % LENGTH;
        if (at == 0)
            continue;
        double before = values[i + ((int)order[i - INNER] - at) * INNER];
        double here = values[i + ((int)order[i] - at) * INNER];
        REQUIRE(before < here || (before == here && order[i - INNER] < order[i]));
    }
}

static void running_totals_cross_blocks(void) {
    const int64_t lengths[] = {1, 8, 9, 64, 1001};
    for (size_t i = 0; i < COUNT(lengths); i++)
        for (int64_t inner = 1; inner <= 5; inner += 4) {
            int64_t count = 2 * lengths[i] * inner;
            double *values = random_ints(count, -9, 9);
            tnw_tensor *x =
                upload(test_context(), TNW_F32, TNW_SHAPE(2, lengths[i], inner), values);
            for (int64_t at = 0; at < count; at++)
                values[at] += at / inner % lengths[i] ? values[at - inner] : 0;
            EXPECT_CLOSE(tnw_cumsum(x, 1), values, count, 0, 0);
        }
    tnw_tensor *bytes =
        upload_vector(test_context(), TNW_U8, VALUES(2, 3, 1, 1, 1, 1, 1, 1, 100, 2));
    EXPECT_VALUES(tnw_cumprod(bytes, 0), 2, 6, 6, 6, 6, 6, 6, 6, 600, 1200);
}

static void any_all_and_std(void) {
    tnw_tensor *x = upload(test_context(), TNW_F32, TNW_SHAPE(3, 2), (double[]){0, 0, 0, 4, 1, 7});
    EXPECT_VALUES(tnw_any(x, TNW_AXES(1), false), 0, 1, 1);
    EXPECT_VALUES(tnw_all(x, TNW_AXES(1), false), 0, 0, 1);
    EXPECT_CLOSE(tnw_std(x, TNW_AXES(1), false, 0), VALUES(0, 2, 3), 1e-6, 0);
    EXPECT_VALUES(tnw_all(tnw_slice(x, 0, 0, 0, 1), TNW_ALL_AXES, false), 1);
}

static void assignment_leaves_the_old_value_alone(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = upload_vector(ctx, TNW_I32, VALUES(1, 2, 3, 4, 5));
    tnw_tensor *at = upload_vector(ctx, TNW_I32, VALUES(-1, 0));
    EXPECT_VALUES(tnw_set_slice(x, TNW_SHAPE(1, TNW_NONE, 1), tnw_slice(x, 0, 0, -1, 1)), 1, 1, 2,
                  3, 4);
    EXPECT_VALUES(tnw_set_slice(x, TNW_SHAPE(TNW_NONE, TNW_NONE, -2), tnw_integer(ctx, 9)), 9, 2, 9,
                  4, 9);
    EXPECT_VALUES(tnw_put(x, at, at, 0), 0, 2, 3, 4, -1);
    EXPECT_VALUES(tnw_scatter(x, at, tnw_scalar(ctx, 7.5), 0), 7, 2, 3, 4, 7);
    EXPECT_VALUES(x, 1, 2, 3, 4, 5);
    EXPECT_ERROR(tnw_set_slice(x, TNW_SHAPE(0, 3, 1), at), TNW_ERROR_VALUE, "[2] to [3]");
    EXPECT_ERROR(tnw_put(x, tnw_integer(ctx, 5), at, 0), TNW_ERROR_INDEX, "out of range");
}

static void tensors_move_between_contexts(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F16, VALUES(1, 2.5));
    tnw_tensor *moved = tnw_to_device(tnw_neg(x), test_open(test_options()));
    EXPECT_VALUES(moved, -1, -2.5);
    EXPECT_ERROR(tnw_add(x, moved), TNW_ERROR_VALUE, "different");
}

static bool always(void *calls) { return ++*(int *)calls > 0; }

static void an_interrupted_evaluation_can_be_tried_again(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *mean = tnw_full(ctx, TNW_F32, TNW_SHAPE(128, 128), 1.0 / 128);
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(128, 128));
    tnw_status status = TNW_OK;
    int calls = 0;
    tnw_set_interrupt(ctx, always, &calls);
    /* Ever longer, until one lasts long enough to be asked. */
    for (int length = 4; length < 1 << 20 && status == TNW_OK; length *= 4) {
        for (int i = 0; i < length; i++)
            x = tnw_matmul(x, mean);
        status = tnw_eval(&x, 1);
    }
    CHECK_INT(status, TNW_ERROR_INTERRUPTED);
    CHECK_INT(calls, 1);
    tnw_set_interrupt(ctx, NULL, NULL);
    EXPECT_VALUES(tnw_sum(x, TNW_ALL_AXES, false), 128 * 128);
}

CHECK_MAIN(CASE(sort_is_stable_and_puts_nan_last), CASE(topk_gives_both_results_or_two_errors),
           CASE(sort_orders_a_middle_axis), CASE(running_totals_cross_blocks),
           CASE(any_all_and_std), CASE(assignment_leaves_the_old_value_alone),
           CASE(tensors_move_between_contexts), CASE(an_interrupted_evaluation_can_be_tried_again))
