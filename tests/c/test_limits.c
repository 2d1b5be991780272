/* Work at and past the limits of a device, which are capped to bring them within reach. */
#include "model.h"

static void gpu_caps_are_reported(void) {
    const tnw_device_info *info = tnw_context_device(test_open(test_default_limits()));
    CHECK_INT(info->max_binding_bytes, 128 << 20);
    CHECK_INT(info->max_buffer_bytes, 256 << 20);
    CHECK_INT(info->max_workgroups, 65535);
    CHECK_INT(info->max_invocations, 256);
    CHECK_INT(info->max_workgroup_bytes, 16384);
    CHECK_INT(info->max_storage_buffers, 8);
}

static void add_past_65535_workgroups(void) {
    enum { N = 16777217 };
    tnw_context *ctx = test_open(test_default_limits());
    int32_t *data = check_alloc(N, sizeof *data);
    for (int32_t i = 0; i < N; i++)
        data[i] = i;
    tnw_tensor *x = tnw_from_host(ctx, TNW_I32, TNW_SHAPE(N), data);
    REQUIRE(tnw_read(tnw_add(x, x), data, N * sizeof *data) == TNW_OK);
    int wrong = 0;
    for (int32_t i = 0; i < N; i++)
        wrong += data[i] != 2 * i;
    CHECK_INT(wrong, 0);
}

static void check_maps(tnw_context *ctx) {
    array a = array_ints(TNW_SHAPE(67, 101), 0, 99);
    tnw_tensor *x = array_upload(ctx, TNW_F32, a);
    EXPECT_ARRAY(tnw_add(x, x), array_add(a, a));
    EXPECT_ARRAY(tnw_cast(tnw_transpose(x, 0, 1), TNW_U8), array_transpose(a));
    EXPECT_ARRAY(tnw_concat((tnw_tensor *[]){x, x}, 2, 1), array_concat(a, a, 1));
}

static void check_reductions(tnw_context *ctx) {
    static const int64_t shapes[][2] = {{67, 101}, {1500, 3}, {3, 1500}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        array a = array_ints(shapes[i], 2, -9, 9);
        tnw_tensor *x = array_upload(ctx, TNW_F32, a);
        EXPECT_ARRAY(tnw_sum(x, TNW_AXES(0), false), array_reduce(a, 1, false, fold_sum));
        EXPECT_ARRAY(tnw_argmax(x, TNW_AXES(1), false), array_reduce(a, 2, false, fold_argmax));
        EXPECT_ARRAY_CLOSE(tnw_softmax(x, 1), array_softmax(a), 1e-5, 0);
    }
    array row = array_ints(TNW_SHAPE(200000), -9, 9);
    EXPECT_ARRAY(tnw_sum(array_upload(ctx, TNW_F32, row), TNW_ALL_AXES, false),
                 array_reduce(row, 1, false, fold_sum));
}

static void check_products(tnw_context *ctx) {
    static const int64_t sizes[][4] = {{1, 650, 9, 70}, {7, 33, 5, 34}, {1, 1, 64, 1100}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const int64_t *s = sizes[i];
        array a = array_ints(s, 3, -4, 4), b = array_ints(TNW_SHAPE(s[0], s[2], s[3]), -4, 4);
        EXPECT_ARRAY(tnw_matmul(array_upload(ctx, TNW_F32, a), array_upload(ctx, TNW_F32, b)),
                     array_matmul(a, b));
    }
    array weights, column = array_ints(TNW_SHAPE(64, 1), -4, 4);
    const uint8_t *blocks = random_q4_0(TNW_SHAPE(301, 64), &weights);
    tnw_tensor *w = tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(301, 64), blocks);
    EXPECT_ARRAY(tnw_matmul(w, array_upload(ctx, TNW_F32, column)), array_matmul(weights, column));
    EXPECT_ARRAY(tnw_dequantize(w), weights);
}

static void check_indexing(tnw_context *ctx) {
    enum { N = 7001 };
    array a = array_counting(TNW_SHAPE(N)), reversed = array_slice(a, 0, N - 1, N, -1);
    tnw_tensor *x = array_upload(ctx, TNW_F32, a);
    tnw_tensor *from_the_end = tnw_neg(array_upload(ctx, TNW_I32, a));
    EXPECT_ARRAY(tnw_take(x, from_the_end, 0), reversed);
    EXPECT_ARRAY(tnw_scatter_add(x, from_the_end, x, 0), array_add(a, reversed));
}

static void every_family_with_4_workgroups_an_axis(void) {
    tnw_options options = test_default_limits();
    options.max_workgroups = 4;
    tnw_context *ctx = test_open(options);
    check_maps(ctx);
    check_reductions(ctx);
    check_products(ctx);
    check_indexing(ctx);
}

static void a_large_product_at_default_limits(void) {
    tnw_context *ctx = test_open(test_default_limits());
    array a = array_ints(TNW_SHAPE(1536, 40), -4, 4), b = array_ints(TNW_SHAPE(40, 1536), -4, 4);
    EXPECT_ARRAY(tnw_matmul(array_upload(ctx, TNW_F32, a), array_upload(ctx, TNW_F32, b)),
                 array_matmul(a, b));
}

static void more_inputs_than_a_kernel_can_bind(void) {
    tnw_context *ctx = test_open(test_default_limits());
    array first = array_ints(TNW_SHAPE(5, 5), -9, 9), sum = first, joined = first;
    array layer = array_matmul(first, first);
    tnw_tensor *parts[20] = {array_upload(ctx, TNW_F32, first)};
    tnw_tensor *total = parts[0], *again = parts[0], *epilogue = tnw_matmul(parts[0], parts[0]);
    for (int i = 1; i < 20; i++) {
        array a = array_ints(TNW_SHAPE(5, 5), -9, 9);
        parts[i] = array_upload(ctx, TNW_F32, a);
        joined = array_concat(joined, a, 1);
        if (i >= 12)
            continue;
        sum = array_add(sum, a);
        layer = array_add(layer, a);
        total = tnw_add(total, parts[i]);
        again = tnw_add(parts[i], again);
        epilogue = tnw_add(epilogue, parts[i]);
    }
    EXPECT_ARRAY(total, sum);
    EXPECT_ARRAY(tnw_sum(again, TNW_AXES(1), false), array_reduce(sum, 2, false, fold_sum));
    EXPECT_ARRAY(epilogue, layer);
    EXPECT_ARRAY(tnw_concat(parts, 20, 1), joined);
}

static void cpu_sums_more_than_2_to_the_31_terms(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *row = tnw_arange(ctx, TNW_U32, 0, 65536, 1);
    REQUIRE(tnw_eval(&row, 1) == TNW_OK);
    tnw_tensor *all = tnw_broadcast_to(row, TNW_SHAPE(32769, 65536));
    EXPECT_VALUES(tnw_sum_as(all, TNW_U32, TNW_ALL_AXES, false), (uint32_t)(32769u * 2147450880u));
}

static void gpu_takes_a_tensor_of_just_the_limit(void) {
    tnw_options options = test_options();
    options.max_binding_bytes = 1 << 20;
    tnw_context *ctx = test_open(options);
    array fits = array_counting(TNW_SHAPE(1 << 18));
    tnw_tensor *x = array_upload(ctx, TNW_F32, fits);
    tnw_reset_stats(ctx);
    EXPECT_ARRAY(tnw_add(x, x), array_add(fits, fits));
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);
}

CHECK_MAIN(CASE(gpu_caps_are_reported), CASE(add_past_65535_workgroups),
           CASE(every_family_with_4_workgroups_an_axis), CASE(a_large_product_at_default_limits),
           CASE(more_inputs_than_a_kernel_can_bind), CASE(cpu_sums_more_than_2_to_the_31_terms),
           CASE(gpu_takes_a_tensor_of_just_the_limit))
