/* Laziness, fusion, batching and caching, as the context's counters show them. */
#include "model.h"

#include <math.h>
#include <string.h>

static const tnw_stats *stats(void) { return tnw_context_stats(test_context()); }

/* Puts the data on the device, and zeroes the counters. */
static tnw_tensor *resident(array a) {
    tnw_tensor *t = array_upload(test_context(), TNW_F32, a);
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    CHECK_INT(tnw_synchronize(test_context()), TNW_OK);
    tnw_reset_stats(test_context());
    return t;
}

static tnw_tensor *number(double value) { return tnw_scalar(test_context(), value); }

static void nothing_runs_until_asked_and_then_only_once(void) {
    tnw_tensor *y = tnw_neg(resident(array_counting(TNW_SHAPE(3))));
    CHECK_INT(tnw_numel(y), 3);
    CHECK_INT(stats()->dispatches, 0);
    CHECK_INT(tnw_eval(&y, 1), TNW_OK);
    CHECK_INT(stats()->bytes_downloaded, 0);
    EXPECT_VALUES(y, -1, -2, -3);
    EXPECT_VALUES(y, -1, -2, -3);
    CHECK_INT(stats()->dispatches, 1);
}

static void an_elementwise_chain_is_one_kernel(void) {
    array a = array_reals(TNW_SHAPE(1001), -2, 2), b = array_reals(TNW_SHAPE(1001), -2, 2);
    array want = array_zeros(TNW_SHAPE(1001));
    for (int i = 0; i < 1001; i++)
        want.values[i] = tanh(a.values[i] * b.values[i] + a.values[i]) * 0.5 + 1;
    tnw_tensor *x = resident(a), *y = resident(b);
    tnw_tensor *squashed = tnw_tanh(tnw_add(tnw_mul(x, y), x));
    EXPECT_ARRAY_CLOSE(tnw_relu(tnw_add(tnw_mul(squashed, number(0.5)), number(1))), want, 1e-6, 0);
    CHECK_INT(stats()->dispatches, 1);
}

static void views_cost_no_kernel(void) {
    array a = array_counting(TNW_SHAPE(6, 4));
    tnw_tensor *x = tnw_slice(tnw_transpose(resident(a), 0, 1), 1, 1, 6, 2);
    array view = array_slice(array_transpose(a), 1, 1, 3, 2);
    EXPECT_ARRAY(tnw_broadcast_to(tnw_add(x, x), TNW_SHAPE(2, 4, 3)),
                 array_broadcast(array_add(view, view), TNW_SHAPE(2, 4, 3)));
    CHECK_INT(stats()->dispatches, 1);
}

static void a_chain_joins_the_reduction_it_feeds(void) {
    array a = array_ints(TNW_SHAPE(300, 64), -9, 9), b = array_ints(TNW_SHAPE(64), -9, 9);
    tnw_tensor *x = resident(a), *y = resident(b);
    EXPECT_ARRAY(tnw_sum(tnw_add(x, y), TNW_AXES(-1), false),
                 array_reduce(array_add(a, b), 2, false, fold_sum));
    CHECK_INT(stats()->dispatches, 1);
}

static void a_chain_joins_the_product_it_follows(void) {
    array a = array_ints(TNW_SHAPE(64, 48), 0, 4), b = array_ints(TNW_SHAPE(40, 48), 0, 4);
    array bias = array_ints(TNW_SHAPE(40), 0, 4);
    tnw_tensor *x = resident(a), *w = resident(b), *c = resident(bias);
    EXPECT_ARRAY(tnw_relu(tnw_add(tnw_matmul(x, tnw_transpose(w, 0, 1)), c)),
                 array_add(array_matmul(a, array_transpose(b)), bias));
    CHECK_INT(stats()->dispatches, 1);
}

static void a_shared_value_is_not_expanded_again(void) {
    tnw_tensor *x = resident(array_counting(TNW_SHAPE(2)));
    for (int i = 0; i < 60; i++)
        x = tnw_add(x, x);
    EXPECT_VALUES(x, 0x1p60, 0x1p61);
}

static void a_very_long_chain_runs(void) {
    tnw_tensor *one = resident(array_ints(TNW_SHAPE(3), 1, 1)), *x = one;
    for (int i = 1; i < 20000; i++)
        x = tnw_add(x, one);
    EXPECT_VALUES(x, 20000, 20000, 20000);
}

static void results_evaluated_together_are_each_right(void) {
    array a = array_ints(TNW_SHAPE(5, 5), -4, 4), square = array_matmul(a, a);
    tnw_tensor *x = resident(a), *product = tnw_matmul(x, x), *shifted = tnw_add(product, x);
    tnw_tensor *all[] = {tnw_sum(shifted, TNW_AXES(0), false), product, shifted, product, x};
    CHECK_INT(tnw_eval(all, 5), TNW_OK);
    uint64_t dispatches = stats()->dispatches;
    EXPECT_ARRAY(product, square);
    EXPECT_ARRAY(shifted, array_add(square, a));
    EXPECT_ARRAY(all[0], array_reduce(array_add(square, a), 1, false, fold_sum));
    CHECK_INT(stats()->dispatches, dispatches);
}

static void similar_programs_do_not_share_a_kernel(void) {
    tnw_tensor *x = resident(array_ints(TNW_SHAPE(1), 3, 3));
    EXPECT_VALUES(tnw_add(x, number(2)), 5);
    EXPECT_VALUES(tnw_mul(x, number(2)), 6);
    EXPECT_VALUES(tnw_sub(x, number(2)), 1);
    EXPECT_VALUES(tnw_sub(number(2), x), -1);
    EXPECT_VALUES(tnw_mul(x, number(7)), 21);
}

/* A pooled buffer must not be rewritten while recorded work has yet to read it. */
static void uploads_do_not_overtake_recorded_work(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *results[40];
    for (int i = 0; i < 40; i++) {
        tnw_scope scope = tnw_scope_begin(ctx);
        results[i] = tnw_neg(upload_vector(ctx, TNW_F32, VALUES(i, i + 1)));
        CHECK_INT(tnw_eval(&results[i], 1), TNW_OK);
        tnw_scope_return(scope, results[i]);
    }
    for (int i = 0; i < 40; i++)
        EXPECT_VALUES(results[i], -i, -i - 1);
}

static void run_step(int i) {
    tnw_context *ctx = test_context();
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = upload(ctx, TNW_F32, TNW_SHAPE(2, 2), (double[]){1, 2, 3, i});
    tnw_tensor *y = tnw_add(tnw_matmul(x, x), number(i));
    EXPECT_VALUES(tnw_sum(y, TNW_AXES(0), false), 10 + 5 * i, 8 + 4 * i + i * i);
    tnw_scope_end(scope);
}

static void a_thousand_steps_keep_memory_flat(void) {
    for (int i = 0; i < 10; i++)
        run_step(i);
    tnw_stats warm = *stats();
    for (int i = 0; i < 1000; i++)
        run_step(i);
    CHECK_INT(stats()->bytes_live, warm.bytes_live);
    CHECK_INT(stats()->allocations, warm.allocations);
    CHECK_INT(stats()->compiles, warm.compiles);
    CHECK(stats()->pool_reuses > warm.pool_reuses);
}

static void gpu_dispatches_share_a_submit(void) {
    tnw_tensor *swap = resident((array){2, {2, 2}, 4, (double[]){0, 1, 1, 0}});
    tnw_tensor *x = resident(array_counting(TNW_SHAPE(2, 2)));
    for (int i = 0; i < 21; i++)
        x = tnw_matmul(x, swap);
    EXPECT_VALUES(x, 2, 1, 4, 3);
    CHECK_INT(stats()->dispatches, 21);
    CHECK(stats()->submits <= 2);
    CHECK(stats()->compiles <= 1);
    CHECK(stats()->cache_hits >= 20);
}

/* Attention of one query over `length` keys that are all alike, which gives the key back. */
static void attend(tnw_tensor *query, int64_t length) {
    static float keys[516 * 16];
    for (int64_t i = 0; i < length * 16; i++)
        keys[i] = (float)(i % 16 + 1);
    tnw_scope scope = tnw_scope_begin(test_context());
    tnw_tensor *k = tnw_from_host(test_context(), TNW_F32, TNW_SHAPE(length, 16), keys);
    tnw_tensor *scores = tnw_div(tnw_matmul(k, query), number((double)length));
    check_note("length %d", (int)length);
    EXPECT_ARRAY_CLOSE(tnw_matmul(tnw_softmax(scores, -1), k), array_counting(TNW_SHAPE(16)), 2e-5,
                       0);
    tnw_scope_end(scope);
}

static void gpu_lengths_need_no_compiles_after_warm_up(void) {
    tnw_tensor *query = resident(array_ints(TNW_SHAPE(16), -2, 2));
    for (int64_t power = 4; power <= 512; power *= 2)
        for (int64_t length = power == 4 ? 1 : power - 4; length <= power + 4; length++)
            attend(query, length);
    tnw_reset_stats(test_context());
    for (int64_t length = 1; length <= 512; length++)
        attend(query, length);
    CHECK_INT(stats()->compiles, 0);
}

static void gpu_wgsl_shows_kernels_without_running_them(void) {
    tnw_tensor *y = tnw_tanh(resident(array_zeros(TNW_SHAPE(2))));
    const char *text = tnw_wgsl(&y, 1);
    REQUIRE(text);
    CHECK_CONTAINS(text, "@compute");
    CHECK_CONTAINS(text, "fn tanh_f(");
    CHECK(!strstr(text, "fn sin_f("));
    CHECK_INT(stats()->dispatches + stats()->compiles, 0);
    EXPECT_VALUES(y, 0, 0);
}

CHECK_MAIN(CASE(nothing_runs_until_asked_and_then_only_once),
           CASE(an_elementwise_chain_is_one_kernel), CASE(views_cost_no_kernel),
           CASE(a_chain_joins_the_reduction_it_feeds), CASE(a_chain_joins_the_product_it_follows),
           CASE(a_shared_value_is_not_expanded_again), CASE(a_very_long_chain_runs),
           CASE(results_evaluated_together_are_each_right),
           CASE(similar_programs_do_not_share_a_kernel),
           CASE(uploads_do_not_overtake_recorded_work), CASE(a_thousand_steps_keep_memory_flat),
           CASE(gpu_dispatches_share_a_submit), CASE(gpu_lengths_need_no_compiles_after_warm_up),
           CASE(gpu_wgsl_shows_kernels_without_running_them))
