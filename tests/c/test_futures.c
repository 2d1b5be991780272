/* Opening, reading and synchronising without blocking. */
#include "support.h"

static void count_call(tnw_future *future, void *calls) {
    (void)future;
    ++*(int *)calls;
}

/* Starts to read -value, from tensors that only the future keeps alive. */
static tnw_future *read_negated(tnw_context *ctx, double value, float *out) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t = tnw_neg(upload_vector(ctx, TNW_F32, &value, 1));
    tnw_future *future = tnw_read_async(t, out, sizeof *out);
    tnw_scope_end(scope);
    return future;
}

static void a_callback_fires_exactly_once(void) {
    float out = 0;
    int calls = 0;
    tnw_future *future = read_negated(test_context(), 3, &out);
    CHECK_INT(tnw_future_then(future, count_call, &calls), TNW_OK);
    CHECK_INT(tnw_future_then(future, count_call, &calls), TNW_ERROR_VALUE);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    CHECK(tnw_future_poll(future, 0));
    CHECK(tnw_future_error(future) == NULL);
    tnw_future_release(future);
    CHECK_INT(calls, 1);
    CHECK_NEAR(out, -3, 0, 0);
}

static void a_late_callback_fires_at_once(void) {
    int calls = 0;
    tnw_future *future = tnw_synchronize_async(test_context());
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    CHECK_INT(tnw_future_then(future, count_call, &calls), TNW_OK);
    CHECK_INT(calls, 1);
    tnw_future_release(future);
}

static void polling_alone_makes_progress(void) {
    float out = 0;
    tnw_future *future = read_negated(test_context(), 4, &out);
    while (!tnw_future_poll(future, 0))
        CHECK_INT(tnw_future_status(future), TNW_OK);
    CHECK_NEAR(out, -4, 0, 0);
    tnw_future_release(future);
}

static void many_reads_may_be_awaited_in_any_order(void) {
    float out[30] = {0};
    tnw_future *futures[30];
    for (int i = 0; i < 30; i++)
        futures[i] = read_negated(test_context(), i + 1, &out[i]);
    for (int i = 29; i >= 0; i--) {
        CHECK_INT(tnw_future_wait(futures[i]), TNW_OK);
        CHECK_NEAR(out[i], -i - 1, 0, 0);
        tnw_future_release(futures[i]);
    }
}

static void closing_completes_held_and_released_futures(void) {
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    float out[2] = {0};
    int calls = 0;
    tnw_future *held = read_negated(ctx, 1, &out[0]), *released = read_negated(ctx, 2, &out[1]);
    tnw_future_then(held, count_call, &calls);
    tnw_future_then(released, count_call, &calls);
    tnw_future_release(released);
    tnw_close(ctx);
    CHECK_INT(calls, 2);
    CHECK_INT(tnw_future_wait(held), TNW_OK);
    CHECK(out[0] == -1 && out[1] == -2);
    tnw_future_release(held);
}

static void read_again(tnw_future *future, void *out) {
    tnw_future_release(future);
    tnw_future *next = read_negated(test_context(), *(float *)out * 2, out);
    CHECK_INT(tnw_future_wait(next), TNW_OK);
    tnw_future_release(next);
}

static void a_callback_may_use_the_context(void) {
    float out = 0;
    tnw_future_then(read_negated(test_context(), 5, &out), read_again, &out);
    CHECK_INT(tnw_synchronize(test_context()), TNW_OK);
    CHECK_NEAR(out, 10, 0, 0);
}

static void a_future_carries_its_own_error(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, VALUES(1, 2));
    float out[2];
    int calls = 0;
    tnw_future *future = tnw_read_async(tnw_squeeze(x, 0), out, sizeof out);
    tnw_future_then(future, count_call, &calls);
    tnw_slice(x, 0, 0, 1, 0);
    CHECK_INT(tnw_future_wait(future), TNW_ERROR_VALUE);
    CHECK_INT(tnw_future_status(future), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_future_error(future), "squeeze");
    CHECK_INT(calls, 1);
    tnw_future_release(future);
}

static void opening_has_a_future(void) {
    tnw_options options = test_options();
    tnw_context *ctx = NULL;
    tnw_future *future = tnw_open_async(&options, &ctx);
    REQUIRE(ctx);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    tnw_future_release(future);
    tnw_scope_begin(ctx);
    EXPECT_VALUES(upload_vector(ctx, TNW_I32, VALUES(7)), 7);
    tnw_close(ctx);

    options.device = "no such device";
    future = tnw_open_async(&options, &ctx);
    CHECK_INT(tnw_future_wait(future), TNW_ERROR_DEVICE);
    CHECK_CONTAINS(tnw_future_error(future), "no such device");
    tnw_close(ctx);
    tnw_future_release(future);
}

CHECK_MAIN(CASE(a_callback_fires_exactly_once), CASE(a_late_callback_fires_at_once),
           CASE(polling_alone_makes_progress), CASE(many_reads_may_be_awaited_in_any_order),
           CASE(closing_completes_held_and_released_futures), CASE(a_callback_may_use_the_context),
           CASE(a_future_carries_its_own_error), CASE(opening_has_a_future))
