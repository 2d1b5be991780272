/* Where a value leaves the graph, is overwritten or hides, its gradient is right or is an error. */
#include "support.h"

static tnw_tensor *vector(tnw_dtype dtype, const double *values, int64_t count) {
    return upload_vector(test_context(), dtype, values, count);
}

static tnw_tensor *gradient(tnw_tensor *y, tnw_tensor *x) {
    tnw_tensor *slope;
    tnw_grad(tnw_sum(y, TNW_ALL_AXES, false), &x, 1, &slope);
    return slope;
}

static tnw_context *open_cpu(void) {
    tnw_options options = test_options();
    options.device = "cpu";
    return test_open(options);
}

static void watching_follows_the_gradient(void) {
    tnw_tensor *x = tnw_watch(vector(TNW_F32, VALUES(1, 2)));
    CHECK(tnw_is_watched(tnw_cast(tnw_exp(x), TNW_F16)));
    CHECK(!tnw_is_watched(tnw_exp(tnw_stop_gradient(x))));
    CHECK(!tnw_is_watched(tnw_cast(tnw_argmax(x, TNW_ALL_AXES, false), TNW_F32)));
    tnw_unwatch(test_context());
    CHECK(!tnw_is_watched(x));
}

static void gradients_cross_devices(void) {
    tnw_context *other = open_cpu();
    tnw_tensor *x = tnw_watch(vector(TNW_F32, VALUES(1, 2)));
    tnw_tensor *away = tnw_square(tnw_to_device(tnw_square(x), other));
    EXPECT_VALUES(away, 1, 16);
    EXPECT_VALUES(gradient(away, x), 4, 32);
    tnw_tensor *back = tnw_mul(tnw_to_device(away, test_context()), x);
    tnw_tensor *slope = gradient(back, x);
    CHECK(tnw_tensor_context(slope) == test_context());
    EXPECT_VALUES(slope, 5, 80);
    EXPECT_VALUES(gradient(slope, x), 20, 160);
    tnw_unwatch(test_context());
    CHECK(!tnw_is_watched(away));
}

static void crossing_unwatched_is_an_error(void) {
    tnw_context *other = open_cpu();
    tnw_tensor *x = vector(TNW_F32, VALUES(1, 2)), *away = tnw_square(tnw_to_device(x, other));
    EXPECT_ERROR(gradient(away, x), TNW_ERROR_VALUE, "watch the inputs");
    EXPECT_ERROR(gradient(tnw_to_device(away, test_context()), x), TNW_ERROR_VALUE,
                 "watch the inputs");
    tnw_tensor *data = tnw_to_device(upload_vector(other, TNW_F32, VALUES(3, 4)), test_context());
    EXPECT_VALUES(gradient(tnw_mul(x, data), x), 3, 4);
}

static void quantize_has_no_gradient(void) {
    tnw_tensor *x = vector(TNW_F32, random_reals(32, -1, 1), 32);
    tnw_tensor *other = vector(TNW_F32, random_reals(32, -1, 1), 32);
    tnw_tensor *blocks = tnw_quantize(other, TNW_Q8_0);
    EXPECT_ERROR(gradient(tnw_dequantize(tnw_quantize(x, TNW_Q8_0)), x), TNW_ERROR_VALUE,
                 "stop_gradient");
    EXPECT_ERROR(gradient(tnw_mul(x, tnw_quantize(tnw_neg(x), TNW_Q8_0)), x), TNW_ERROR_VALUE,
                 "stop_gradient");
    EXPECT_CLOSE(gradient(tnw_mul(x, blocks), x), DOWNLOAD(tnw_dequantize(blocks)), 32, 0, 0);
    x = tnw_watch(x);
    EXPECT_ERROR(tnw_quantize(x, TNW_Q8_0), TNW_ERROR_VALUE, "stop_gradient");
    CHECK_INT(tnw_tensor_status(tnw_quantize(tnw_stop_gradient(x), TNW_Q8_0)), TNW_OK);
    tnw_unwatch(test_context());
}

static void pass_on(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs, int count,
                    tnw_tensor **grads) {
    (void)user, (void)inputs, (void)count;
    grads[0] = cotangent;
}

static void a_custom_gradient_leaves_out_no_share(void) {
    tnw_tensor *x = vector(TNW_F32, VALUES(1, 2)), *h = tnw_square(x);
    tnw_tensor *listed = tnw_custom_gradient(tnw_round(h), &h, 1, pass_on, NULL, NULL);
    EXPECT_VALUES(gradient(listed, x), 2, 4);
    tnw_tensor *hidden = tnw_custom_gradient(tnw_add(h, x), &h, 1, pass_on, NULL, NULL);
    EXPECT_ERROR(gradient(hidden, x), TNW_ERROR_VALUE, "stop_gradient");
}

static void count_release(void *count) { ++*(int *)count; }

static void remat_shares_a_custom_rule(void) {
    int releases = 0;
    tnw_scope scope = tnw_scope_begin(test_context());
    tnw_tensor *x = vector(TNW_F32, VALUES(1, 2)), *mark = tnw_remat_begin(test_context());
    tnw_tensor *h = tnw_square(x);
    tnw_tensor *passed =
        tnw_custom_gradient(tnw_round(h), &h, 1, pass_on, &releases, count_release);
    tnw_tensor *y = tnw_remat(tnw_square(passed), mark), *slope = gradient(y, x);
    EXPECT_ERROR(gradient(y, h), TNW_ERROR_VALUE, "inside remat");
    EXPECT_ERROR(tnw_remat(y, x), TNW_ERROR_VALUE, "tnw_remat_begin");
    EXPECT_VALUES(gradient(slope, x), 12, 48);
    EXPECT_VALUES(slope, 4, 32);
    EXPECT_VALUES(y, 1, 16);
    tnw_scope_end(scope);
    CHECK_INT(releases, 1);
}

/* Few indices are compared in pairs, and many go through a table. */
static void the_last_of_repeated_indices_stays(void) {
    enum { SIZE = 7, LINES = 3 };
    static const int64_t counts[] = {3, 32, 33, 5000};
    for (size_t i = 0; i < 2 * COUNT(counts); i++) {
        int64_t count = counts[i / 2];
        bool shared = i % 2;
        check_note("%d indices, by %s", (int)count, shared ? "put" : "scatter");
        double *at = random_ints(count * LINES, -SIZE, SIZE - 1);
        double *values = random_ints(count * LINES, 1, 2000), want[SIZE * LINES] = {0};
        double *wins = check_alloc((size_t)(count * LINES), sizeof *wins);
        for (int64_t j = count * LINES - 1; j >= 0; j--) {
            int64_t place = ((int64_t)at[shared ? j / LINES : j] + SIZE) % SIZE * LINES + j % LINES;
            wins[j] = want[place] == 0;
            want[place] = want[place] == 0 ? values[j] : want[place];
        }
        tnw_context *ctx = test_context();
        tnw_tensor *x = tnw_zeros(ctx, TNW_F16, TNW_SHAPE(SIZE, LINES));
        tnw_tensor *v = upload(ctx, TNW_F16, TNW_SHAPE(count, LINES), values);
        tnw_tensor *y =
            shared ? tnw_put(x, vector(TNW_I32, at, count), v, 0)
                   : tnw_scatter(x, upload(ctx, TNW_I32, TNW_SHAPE(count, LINES), at), v, 0);
        EXPECT_CLOSE(gradient(y, v), wins, count * LINES, 0, 0);
        EXPECT_CLOSE(y, want, COUNT(want), 0, 0);
    }
}

CHECK_MAIN(CASE(watching_follows_the_gradient), CASE(gradients_cross_devices),
           CASE(crossing_unwatched_is_an_error), CASE(quantize_has_no_gradient),
           CASE(a_custom_gradient_leaves_out_no_share), CASE(the_last_of_repeated_indices_stays),
           CASE(remat_shares_a_custom_rule))
