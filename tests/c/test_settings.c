/* Fusion, the cache, the pool, the budget, presets, and the streamed matmul that lives within them.
 */
#include "support.h"

enum { SIDE = 64, TENSOR_BYTES = SIDE * SIDE * 4 };

static tnw_tensor *stored(tnw_context *ctx, double value) {
    tnw_tensor *t = tnw_full(ctx, TNW_F32, TNW_SHAPE(SIDE, SIDE), value);
    tnw_eval(&t, 1);
    return t;
}

static void fusion_can_be_turned_off(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(1, -2));
    for (int on = 0; on < 2; on++) {
        tnw_set_fusion(ctx, on);
        tnw_reset_stats(ctx);
        EXPECT_VALUES(tnw_sum(tnw_relu(tnw_neg(tnw_expand_dims(x, 0))), TNW_ALL_AXES, false), 2);
        CHECK_INT(tnw_context_stats(ctx)->dispatches, on ? 1 : 3);
    }
}

static void gpu_cache_evicts_the_least_recently_used(void) {
    tnw_context *ctx = test_open(test_options());
    const tnw_stats *stats = tnw_context_stats(ctx);
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(-3));
    tnw_program *held = tnw_record_begin(ctx);
    tnw_tensor *out = tnw_square(x);
    tnw_record_end(held, &out, 1);
    tnw_set_pipeline_cache_size(ctx, 2);
    tnw_reset_stats(ctx);
    EXPECT_VALUES(tnw_neg(x), 3);
    EXPECT_VALUES(tnw_abs(x), 3);
    EXPECT_VALUES(tnw_neg(x), 3);
    EXPECT_VALUES(tnw_relu(x), 0);
    EXPECT_VALUES(tnw_neg(x), 3);
    CHECK_INT(stats->compiles, 3);
    EXPECT_VALUES(tnw_abs(x), 3);
    CHECK_INT(stats->compiles, 4);
    CHECK_INT(stats->cached_pipelines, 2);
    tnw_clear_pipeline_cache(ctx);
    CHECK_INT(stats->cached_pipelines, 0);
    tnw_run(held, NULL, 0, &out, 1);
    EXPECT_VALUES(out, 9);
    tnw_program_release(held);
    tnw_set_pipeline_cache_size(ctx, 0);
    EXPECT_VALUES(tnw_neg(x), 3);
    CHECK_INT(stats->cached_pipelines, 0);
}

static void make_and_drop(tnw_context *ctx, int count) {
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int i = 0; i < count; i++)
        stored(ctx, i);
    tnw_scope_end(scope);
}

static void the_pool_keeps_to_its_cap(void) {
    tnw_context *ctx = test_open(test_options());
    const tnw_stats *stats = tnw_context_stats(ctx);
    tnw_set_pool_bytes(ctx, 3 * TENSOR_BYTES);
    make_and_drop(ctx, 5);
    CHECK_INT(stats->pooled_buffers, 3);
    make_and_drop(ctx, 4);
    CHECK_INT(stats->pool_reuses, 3);
    tnw_clear_pool(ctx);
    CHECK_INT(stats->pooled_buffers, 0);
    tnw_set_pool_bytes(ctx, 0);
    make_and_drop(ctx, 2);
    CHECK_INT(stats->pooled_buffers, 0);
    EXPECT_VALUES(tnw_max(stored(ctx, 4), TNW_ALL_AXES, false), 4);
}

static void work_past_the_budget_fails_and_can_be_tried_again(void) {
    tnw_context *ctx = test_open(test_options());
    make_and_drop(ctx, 3);
    tnw_set_memory_budget(ctx, 3 * TENSOR_BYTES);
    tnw_tensor *twice = tnw_ones(ctx, TNW_F32, TNW_SHAPE(2 * SIDE, SIDE));
    CHECK_INT(tnw_eval(&twice, 1), TNW_OK);
    CHECK_INT(tnw_context_stats(ctx)->pooled_buffers, 1);
    tnw_tensor *more = tnw_neg(twice);
    CHECK_INT(tnw_eval(&more, 1), TNW_ERROR_MEMORY);
    CHECK_CONTAINS(tnw_last_error(ctx), "budget");
    tnw_set_memory_budget(ctx, 0);
    EXPECT_VALUES(tnw_sum(more, TNW_ALL_AXES, false), -2 * SIDE * SIDE);
}

static void a_long_chain_needs_four_tensors(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *mean = stored(ctx, 1.0 / SIDE);
    tnw_tensor *x = stored(ctx, 0);
    for (int i = 0; i < 1000; i++)
        x = tnw_relu(tnw_add(tnw_matmul(x, mean), tnw_scalar(ctx, 1)));
    tnw_eval(&x, 1);
    CHECK(tnw_context_stats(ctx)->bytes_peak <= 4 * TENSOR_BYTES);
    EXPECT_VALUES(tnw_min(x, TNW_ALL_AXES, false), 1000);
}

static void gpu_presets_set_limits(void) {
    tnw_options options = test_options();
    options.preset = "portable";
    const tnw_device_info *device = tnw_context_device(test_open(options));
    CHECK_INT(device->max_invocations, 256);
    CHECK_INT(device->max_storage_buffers, 8);
    CHECK(!device->has_f16 && !device->has_subgroups && !device->has_timestamps);
    options.preset = "mobile";
    options.max_workgroups = 9;
    device = tnw_context_device(test_open(options));
    CHECK_INT(device->max_invocations, 128);
    CHECK_INT(device->max_workgroup_bytes, 16384);
    CHECK_INT(device->max_workgroups, 9);
    options.preset = "desktop";
    CHECK(tnw_context_device(test_open(options))->max_invocations > 128);
}

static void an_unknown_preset_is_an_error(void) {
    tnw_options options = test_options();
    options.preset = "turbo";
    tnw_context *ctx = tnw_open(&options);
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "turbo");
    tnw_close(ctx);
}

static void a_streamed_product_keeps_to_the_budget(void) {
    enum { M = 203, N = 150, K = 171, BUDGET = 100000 };
    tnw_context *ctx = test_open(test_options());
    float *a = check_alloc(M * K + K * N + M * N, sizeof(float));
    float *b = a + M * K;
    float *out = b + K * N;
    for (int i = 0; i < M * K + K * N; i++)
        a[i] = (float)random_int(-4, 4);
    tnw_set_memory_budget(ctx, BUDGET);
    REQUIRE(tnw_matmul_streamed(ctx, M, N, K, a, b, out) == TNW_OK);
    CHECK(tnw_context_stats(ctx)->bytes_peak <= BUDGET);
    CHECK_INT(tnw_context_stats(ctx)->bytes_live, 0);
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[i / N * K + k] * b[k * N + i % N];
        REQUIRE(out[i] == sum);
    }
    CHECK_INT(tnw_matmul_streamed(ctx, M, N, K, a, NULL, out), TNW_ERROR_VALUE);
    CHECK_INT(tnw_matmul_streamed(ctx, M, -1, K, a, b, out), TNW_ERROR_VALUE);
}

CHECK_MAIN(CASE(fusion_can_be_turned_off), CASE(gpu_cache_evicts_the_least_recently_used),
           CASE(the_pool_keeps_to_its_cap), CASE(work_past_the_budget_fails_and_can_be_tried_again),
           CASE(a_long_chain_needs_four_tensors), CASE(gpu_presets_set_limits),
           CASE(an_unknown_preset_is_an_error), CASE(a_streamed_product_keeps_to_the_budget))
