/* Q4_0: GGUF's blocks of an f16 scale and 32 nibbles. */
#include "model.h"

#include <string.h>

static tnw_tensor *random_weights(const int64_t *shape, int rank, array *values) {
    return tnw_from_host(test_context(), TNW_Q4_0, shape, rank, random_q4_0(shape, rank, values));
}

static void low_nibbles_come_first(void) {
    uint8_t block[18] = {0x00, 0x3c};
    double want[32] = {0};
    for (int i = 0; i < 16; i++) {
        block[2 + i] = (uint8_t)(0x80 + i);
        want[i] = i - 8;
    }
    tnw_tensor *values =
        tnw_dequantize(tnw_from_host(test_context(), TNW_Q4_0, TNW_SHAPE(32), block));
    CHECK_INT(tnw_tensor_dtype(values), TNW_F32);
    EXPECT_CLOSE(values, want, 32, 0, 0);
}

static void subnormal_scales_do_not_flush(void) {
    tnw_context *ctx = test_context();
    const uint8_t block[18] = {0x00, 0x01};
    tnw_tensor *w = tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(1, 32), block);
    EXPECT_CLOSE(tnw_slice(tnw_dequantize(w), 1, 0, 1, 1), VALUES(-1.2207031e-4), 1e-7, 0);
    tnw_tensor *ones = array_upload(ctx, TNW_F32, array_ints(TNW_SHAPE(32), 1, 1));
    EXPECT_VALUES(tnw_matmul(w, ones), -0x1p-8);
}

static void every_finite_scale_decodes(void) {
    enum { BLOCKS = 2 * 0x7c00 };
    uint8_t *bytes = check_alloc(BLOCKS, 18);
    array want = array_zeros(TNW_SHAPE(BLOCKS, 1));
    for (int i = 0; i < BLOCKS; i++) {
        uint16_t scale = (uint16_t)(i / 2 + i % 2 * 0x8000);
        bytes[18 * i] = (uint8_t)scale;
        bytes[18 * i + 1] = (uint8_t)(scale >> 8);
        want.values[i] = -8 * f16_value(scale);
    }
    tnw_tensor *w = tnw_from_host(test_context(), TNW_Q4_0, TNW_SHAPE(BLOCKS, 32), bytes);
    EXPECT_ARRAY(tnw_slice(tnw_dequantize(w), 1, 0, 1, 1), want);
}

static void the_bytes_read_back_unchanged(void) {
    for (int64_t rows = 1; rows < 12; rows += 2) {
        size_t size = (size_t)rows * 3 * 18;
        uint8_t *in = check_alloc(size, 1), *out = check_alloc(size, 1);
        for (size_t i = 0; i < size; i++)
            in[i] = (uint8_t)random_bits();
        tnw_tensor *w = tnw_from_bytes(test_context(), TNW_Q4_0, TNW_SHAPE(rows, 96), in, size);
        CHECK_INT(tnw_tensor_dtype(w), TNW_Q4_0);
        CHECK_INT(tnw_read(w, out, size), TNW_OK);
        CHECK(memcmp(in, out, size) == 0);
    }
}

static void ops_read_blocks_as_f32(void) {
    array a;
    tnw_tensor *w = random_weights(TNW_SHAPE(7, 96), &a);
    EXPECT_ARRAY(tnw_dequantize(w), a);
    EXPECT_ARRAY(tnw_add(w, w), array_add(a, a));
    EXPECT_ARRAY(tnw_sum(w, TNW_AXES(0), false), array_reduce(a, 1, false, fold_sum));
    EXPECT_ARRAY(tnw_transpose(w, 0, 1), array_transpose(a));
    EXPECT_ARRAY(tnw_slice(w, 1, 5, 90, 3), array_slice(a, 1, 5, 29, 3));
}

static void take_looks_up_rows(void) {
    array a;
    tnw_tensor *w = random_weights(TNW_SHAPE(11, 96), &a);
    tnw_tensor *rows = upload_vector(test_context(), TNW_I32, VALUES(-1, 6, 2));
    EXPECT_ARRAY(tnw_take(w, rows, 0), array_slice(a, 0, 10, 3, -4));
}

static void check_transposed_product(const int64_t *mkn) {
    check_note("%d x %d x %d", (int)mkn[0], (int)mkn[1], (int)mkn[2]);
    array x = array_ints(mkn, 2, -4, 4), a;
    tnw_tensor *w = random_weights(TNW_SHAPE(mkn[2], mkn[1]), &a);
    EXPECT_ARRAY(tnw_matmul(array_upload(test_context(), TNW_F32, x), tnw_transpose(w, 0, 1)),
                 array_matmul(x, array_transpose(a)));
}

static void products_with_transposed_weights(void) {
    static const int64_t sizes[][3] = {{1, 32, 1},   {1, 96, 7},   {1, 576, 131}, {1, 4096, 64},
                                       {3, 160, 33}, {8, 256, 70}, {67, 96, 130}, {1, 70016, 2}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        check_transposed_product(sizes[i]);
}

/* Rows of weights start inside groups, and are longer than what the CPU holds in its cache. */
static void products_across_cache_blocks(void) {
    for (int64_t rows = 1; rows <= 9; rows++)
        check_transposed_product((int64_t[]){rows, 1120, 37});
    check_transposed_product((int64_t[]){1, 6176, 530});
    check_transposed_product((int64_t[]){2, 32, 2100});
}

static void products_in_other_layouts(void) {
    array a, stack, column = array_ints(TNW_SHAPE(64, 1), -4, 4);
    array wide = array_ints(TNW_SHAPE(64, 40), -4, 4), rows = array_ints(TNW_SHAPE(2, 37), -4, 4);
    tnw_context *ctx = test_context();
    tnw_tensor *w = random_weights(TNW_SHAPE(37, 64), &a), *v = array_upload(ctx, TNW_F16, column);
    EXPECT_ARRAY(tnw_matmul(w, v), array_matmul(a, column));
    EXPECT_ARRAY(tnw_matmul(w, array_upload(ctx, TNW_F32, wide)), array_matmul(a, wide));
    EXPECT_ARRAY(tnw_matmul(array_upload(ctx, TNW_F32, rows), w), array_matmul(rows, a));
    tnw_tensor *experts = random_weights(TNW_SHAPE(3, 5, 64), &stack);
    EXPECT_ARRAY(tnw_matmul(experts, v), array_matmul(stack, column));
    EXPECT_ARRAY(tnw_matmul(tnw_slice(w, 0, 3, 30, 2), v),
                 array_matmul(array_slice(a, 0, 3, 14, 2), column));
    EXPECT_ARRAY(tnw_matmul(tnw_slice(w, 1, 4, 36, 1), tnw_slice(v, 0, 0, 32, 1)),
                 array_matmul(array_slice(a, 1, 4, 32, 1), array_slice(column, 0, 0, 32, 1)));
}

static void a_product_needs_no_unpacked_copy(void) {
    tnw_context *ctx = test_context();
    array a, x = array_ints(TNW_SHAPE(1024, 1), -4, 4);
    tnw_tensor *inputs[] = {random_weights(TNW_SHAPE(512, 1024), &a),
                            array_upload(ctx, TNW_F32, x)};
    CHECK_INT(tnw_eval(inputs, 2), TNW_OK);
    tnw_reset_stats(ctx);
    uint64_t before = tnw_context_stats(ctx)->bytes_live;
    EXPECT_ARRAY(tnw_matmul(inputs[0], inputs[1]), array_matmul(a, x));
    CHECK(tnw_context_stats(ctx)->bytes_peak - before < (uint64_t)a.count);
}

/* The halves of one tensor, gated, as in a language model. The second is not aligned. */
static void a_vector_is_worked_out_inside_a_product(void) {
    tnw_context *ctx = test_context();
    array w, both = array_ints(TNW_SHAPE(1, 193), -3, 3), x = array_zeros(TNW_SHAPE(1, 96));
    for (int i = 0; i < 96; i++)
        x.values[i] = (both.values[i] > 0) * both.values[i] * both.values[97 + i];
    tnw_tensor *weights = random_weights(TNW_SHAPE(37, 96), &w);
    tnw_tensor *t = array_upload(ctx, TNW_F32, both);
    t = tnw_mul(tnw_relu(tnw_slice(t, 1, 0, 96, 1)), tnw_slice(t, 1, 97, 193, 1));
    test_count_kernels(ctx);
    EXPECT_ARRAY(tnw_linear(t, weights, NULL), array_matmul(x, array_transpose(w)));
    CHECK_INT(tnw_context_stats(ctx)->dispatches,
              tnw_context_device(ctx)->kind == TNW_DEVICE_CPU ? 2 : 1);
}

/* As after a norm. Weights that do not start at a block take a plain reduction instead. */
static void a_product_also_sums_along_its_vector(void) {
    tnw_context *ctx = test_context();
    for (int64_t start = 0; start <= 4; start += 4) {
        array w, x = array_ints(TNW_SHAPE(1, 4320), -3, 3);
        tnw_tensor *weights = random_weights(TNW_SHAPE(37, 4352), &w);
        tnw_tensor *t = array_upload(ctx, TNW_F32, x);
        tnw_tensor *squares = tnw_sum(tnw_square(t), TNW_AXES(1), true);
        t = tnw_linear(tnw_neg(t), tnw_slice(weights, 1, start, start + 4320, 1), NULL);
        array want = array_matmul(x, array_transpose(array_slice(w, 1, start, 4320, 1)));
        double sum = array_matmul(x, array_transpose(x)).values[0];
        for (int64_t i = 0; i < want.count; i++)
            want.values[i] = sum - want.values[i];
        test_count_kernels(ctx);
        EXPECT_ARRAY(tnw_add(t, squares), want);
        if (tnw_context_device(ctx)->kind != TNW_DEVICE_CPU)
            CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);
    }
}

static void bad_sizes_are_errors(void) {
    tnw_context *ctx = test_context();
    const uint8_t bytes[72] = {0};
    EXPECT_ERROR(tnw_from_bytes(ctx, TNW_Q4_0, TNW_SHAPE(2, 32), bytes, 35), TNW_ERROR_VALUE, "36");
    EXPECT_ERROR(tnw_from_bytes(ctx, TNW_Q4_0, TNW_SHAPE(2, 32), bytes, 37), TNW_ERROR_VALUE, "37");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(4, 16), bytes), TNW_ERROR_VALUE, "32");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_Q4_0, TNW_RANK_0, bytes), TNW_ERROR_VALUE, "32");
    EXPECT_ERROR(tnw_cast(tnw_ones(ctx, TNW_F32, TNW_SHAPE(32)), TNW_Q4_0), TNW_ERROR_TYPE, "q4_0");
}

CHECK_MAIN(CASE(low_nibbles_come_first), CASE(subnormal_scales_do_not_flush),
           CASE(every_finite_scale_decodes), CASE(the_bytes_read_back_unchanged),
           CASE(ops_read_blocks_as_f32), CASE(take_looks_up_rows),
           CASE(products_with_transposed_weights), CASE(products_across_cache_blocks),
           CASE(a_product_also_sums_along_its_vector),
           CASE(a_vector_is_worked_out_inside_a_product), CASE(products_in_other_layouts),
           CASE(a_product_needs_no_unpacked_copy), CASE(bad_sizes_are_errors))
