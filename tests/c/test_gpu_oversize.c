/* Tensors larger than one binding or one buffer. */
#include "model.h"

/* The second has buffers that are no multiple of the binding, nor of 256 bytes. */
static void at_tiny_limits(void (*check)(tnw_context *)) {
    static const uint64_t limits[][2] = {{4096, 65536}, {20000, 70000}};
    for (size_t i = 0; i < COUNT(limits); i++) {
        tnw_options options = test_default_limits();
        options.max_binding_bytes = limits[i][0];
        options.max_buffer_bytes = limits[i][1];
        check_note("bindings of %d bytes", (int)limits[i][0]);
        check(test_open(options));
    }
}

#define TINY_CASE(name)                                                                            \
    static void check_##name(tnw_context *ctx);                                                    \
    static void name(void) { at_tiny_limits(check_##name); }                                       \
    static void check_##name(tnw_context *ctx)

TINY_CASE(elementwise) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_F16, TNW_BF16, TNW_U8};
    array a = array_ints(TNW_SHAPE(271, 301), 0, 99), row = array_ints(TNW_SHAPE(301), 0, 99);
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        tnw_tensor *x = array_upload(ctx, dtypes[i], a);
        EXPECT_ARRAY(x, a);
        EXPECT_ARRAY(tnw_add(x, array_upload(ctx, dtypes[i], row)), array_add(a, row));
    }
    EXPECT_ARRAY(tnw_arange(ctx, TNW_I32, 1, 30002, 1), array_counting(TNW_SHAPE(30001)));
}

TINY_CASE(views) {
    array a = array_counting(TNW_SHAPE(150, 131));
    tnw_tensor *x = array_upload(ctx, TNW_F32, a);
    EXPECT_ARRAY(tnw_transpose(x, 0, 1), array_transpose(a));
    EXPECT_ARRAY(tnw_add(x, tnw_slice(x, 0, 149, -151, -1)),
                 array_add(a, array_slice(a, 0, 149, 150, -1)));
    EXPECT_ARRAY(tnw_slice(x, 1, 3, 131, 50), array_slice(a, 1, 3, 3, 50));
    for (int axis = 0; axis < 2; axis++)
        EXPECT_ARRAY(tnw_concat((tnw_tensor *[]){x, x}, 2, axis), array_concat(a, a, axis));
}

TINY_CASE(reductions) {
    static const int64_t shapes[][2] = {{150, 131}, {3, 7001}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        array a = array_ints(shapes[i], 2, -9, 9);
        tnw_tensor *x = array_upload(ctx, TNW_F32, a);
        EXPECT_ARRAY(tnw_sum(x, TNW_ALL_AXES, false), array_reduce(a, 3, false, fold_sum));
        EXPECT_ARRAY(tnw_sum(x, TNW_AXES(0), false), array_reduce(a, 1, false, fold_sum));
        EXPECT_ARRAY(tnw_max(x, TNW_AXES(1), false), array_reduce(a, 2, false, fold_max));
        EXPECT_ARRAY(tnw_argmax(x, TNW_AXES(0), false), array_reduce(a, 1, false, fold_argmax));
        EXPECT_ARRAY_CLOSE(tnw_softmax(x, 1), array_softmax(a), 1e-5, 0);
        EXPECT_ARRAY_CLOSE(tnw_softmax(x, 0), array_transpose(array_softmax(array_transpose(a))),
                           1e-5, 0);
    }
    tnw_tensor *ramp = array_upload(ctx, TNW_F32, array_counting(TNW_SHAPE(30000)));
    tnw_tensor *hit = tnw_equal(ramp, tnw_scalar(ctx, 12345));
    EXPECT_VALUES(tnw_any(hit, TNW_ALL_AXES, false), 1);
    EXPECT_VALUES(tnw_all(tnw_logical_not(hit), TNW_ALL_AXES, false), 0);
}

TINY_CASE(masked_loads) {
    const int64_t widths[] = {0, 0, 0, 0, 1, 1, 1, 1}, margins[] = {90, 70, 3, 0};
    array x = array_ints(TNW_SHAPE(2, 3, 41, 43), -4, 4),
          w = array_ints(TNW_SHAPE(8, 3, 3, 3), -4, 4);
    tnw_conv_options options = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, 1};
    EXPECT_ARRAY(
        tnw_conv2d(array_upload(ctx, TNW_F32, x), array_upload(ctx, TNW_F32, w), NULL, &options),
        array_conv2d(array_pad(x, widths, 0), w, 1));
    array a = array_counting(TNW_SHAPE(150, 131));
    EXPECT_ARRAY(tnw_pad(array_upload(ctx, TNW_F32, a), margins, 4, -1), array_pad(a, margins, -1));
}

static tnw_tensor *operand(tnw_context *ctx, array a, bool transposed) {
    return transposed ? tnw_transpose(array_upload(ctx, TNW_F32, array_transpose(a)), 0, 1)
                      : array_upload(ctx, TNW_F32, a);
}

TINY_CASE(products) {
    array a = array_ints(TNW_SHAPE(72, 136), -4, 4), b = array_ints(TNW_SHAPE(136, 132), -4, 4);
    array want = array_matmul(a, b), bias = array_ints(TNW_SHAPE(132), -4, 4);
    for (int order = 0; order < 4; order++)
        EXPECT_ARRAY(tnw_matmul(operand(ctx, a, order & 1), operand(ctx, b, order & 2)), want);
    tnw_tensor *product = tnw_matmul(operand(ctx, a, false), array_upload(ctx, TNW_F16, b));
    EXPECT_ARRAY(tnw_add(product, array_upload(ctx, TNW_F32, bias)), array_add(want, bias));
    array row = array_ints(TNW_SHAPE(1, 136), -4, 4);
    EXPECT_ARRAY(tnw_matmul(operand(ctx, row, false), operand(ctx, b, false)),
                 array_matmul(row, b));
}

static array take_rows(array a, array rows) {
    int64_t width = a.shape[1];
    array taken = array_zeros(TNW_SHAPE(rows.count, width));
    for (int64_t i = 0; i < taken.count; i++)
        taken.values[i] = a.values[(int64_t)rows.values[i / width] * width + i % width];
    return taken;
}

TINY_CASE(quantized_weights) {
    array weights, rows = array_ints(TNW_SHAPE(9), 0, 900);
    const uint8_t *blocks = random_q4_0(TNW_SHAPE(901, 160), &weights);
    tnw_tensor *w = tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(901, 160), blocks);
    for (int64_t count = 1; count <= 12; count += 11) {
        array x = array_ints(TNW_SHAPE(count, 160), -4, 4);
        EXPECT_ARRAY(tnw_matmul(array_upload(ctx, TNW_F32, x), tnw_transpose(w, 0, 1)),
                     array_matmul(x, array_transpose(weights)));
    }
    EXPECT_ARRAY(tnw_take(w, array_upload(ctx, TNW_I32, rows), 0), take_rows(weights, rows));
    EXPECT_ARRAY(tnw_dequantize(w), weights);
}

static const int64_t tables[][2] = {{20001, 1}, {700, 29}, {4, 5003}};

TINY_CASE(gathers) {
    for (size_t i = 0; i < COUNT(tables); i++) {
        int64_t height = tables[i][0];
        array a = array_ints(tables[i], 2, -999, 999);
        array rows = array_ints(TNW_SHAPE(height / 10 + 3), 0, height - 1);
        array want = take_rows(a, rows);
        tnw_tensor *x = array_upload(ctx, TNW_F32, a), *at = array_upload(ctx, TNW_I32, rows);
        EXPECT_ARRAY(tnw_take(x, at, 0), want);
        EXPECT_ARRAY(tnw_sum(tnw_take(x, at, 0), TNW_AXES(0), false),
                     array_reduce(want, 1, false, fold_sum));
        EXPECT_ARRAY(tnw_take(tnw_slice(x, 0, height - 1, -height - 1, -1), at, 0),
                     take_rows(array_slice(a, 0, height - 1, height, -1), rows));
    }
}

/* Indices repeat when they add, and are spread evenly when they do not. */
static void check_scatter(tnw_context *ctx, const int64_t *shape, tnw_dtype dtype, bool adds) {
    int64_t count = shape[0] < 10 ? 2 : 50, width = shape[1];
    array a = array_ints(shape, 2, 0, 99), values = array_ints(TNW_SHAPE(count, width), 1, 99);
    array rows = array_ints(TNW_SHAPE(count, 1), 0, shape[0] - 1);
    for (int64_t i = 0; i < count && !adds; i++) {
        int64_t row = i * (shape[0] - 1) / (count - 1);
        rows.values[i] = (double)row;
    }
    tnw_tensor *got = (adds ? tnw_scatter_add : tnw_scatter)(array_upload(ctx, dtype, a),
                                                             array_upload(ctx, TNW_I32, rows),
                                                             array_upload(ctx, dtype, values), 0);
    for (int64_t i = 0; i < values.count; i++) {
        double *to = &a.values[(int64_t)rows.values[i / width] * width + i % width];
        *to = values.values[i] + (adds ? *to : 0);
    }
    EXPECT_ARRAY(got, a);
}

TINY_CASE(scatters) {
    for (size_t i = 0; i < COUNT(tables); i++) {
        check_scatter(ctx, tables[i], TNW_F32, true);
        check_scatter(ctx, tables[i], TNW_F16, false);
    }
}

TINY_CASE(recorded_assignment) {
    array a = array_ints(TNW_SHAPE(700, 29), -9, 9), rows = array_ints(TNW_SHAPE(20, 29), 10, 99);
    tnw_variable *v = tnw_variable_new(array_upload(ctx, TNW_F32, a));
    tnw_tensor *patch = array_upload(ctx, TNW_F32, rows);
    tnw_program *program = tnw_record_begin(ctx);
    tnw_tensor *start = tnw_record_index(program, TNW_SHAPE(1), 0, 681);
    CHECK_INT(tnw_assign(v, tnw_add(tnw_value(v), tnw_value(v))), TNW_OK);
    CHECK_INT(tnw_assign_rows(v, 0, start, patch), TNW_OK);
    CHECK_INT(tnw_record_end(program, NULL, 0), TNW_OK);
    for (int64_t at = 0; at <= 680; at += 136) {
        tnw_tensor *input = upload_vector(ctx, TNW_I32, VALUES((double)at));
        CHECK_INT(tnw_run(program, &input, 1, NULL, 0), TNW_OK);
        a = array_add(a, a);
        for (int64_t i = 0; i < rows.count; i++)
            a.values[at * 29 + i] = rows.values[i];
    }
    EXPECT_ARRAY(tnw_value(v), a);
    tnw_program_release(program);
    tnw_variable_release(v);
}

TINY_CASE(refusals) {
    tnw_tensor *sorted =
        tnw_sort(array_upload(ctx, TNW_F32, array_counting(TNW_SHAPE(9000))), 0, true);
    CHECK_INT(tnw_eval(&sorted, 1), TNW_ERROR_UNSUPPORTED);
    CHECK_CONTAINS(tnw_last_error(ctx), "a sort takes whole tensors");
    tnw_tensor *absurd = tnw_ones(ctx, TNW_F32, TNW_SHAPE(1 << 20, 1 << 18));
    CHECK_INT(tnw_eval(&absurd, 1), TNW_ERROR_MEMORY);
    EXPECT_VALUES(tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1, 2))), -1, -2);
}

static void one_element_past_a_default_binding(void) {
    tnw_context *ctx = test_open(test_default_limits());
    tnw_tensor *big = tnw_add(tnw_ones(ctx, TNW_F32, TNW_SHAPE(33554433)), tnw_scalar(ctx, 1));
    REQUIRE(tnw_eval(&big, 1) == TNW_OK);
    EXPECT_VALUES(tnw_min(big, TNW_ALL_AXES, false), 2);
    EXPECT_VALUES(tnw_max(big, TNW_ALL_AXES, false), 2);
}

static void a_600_mb_tensor_at_default_limits(void) {
    enum { N = 150000000 };
    tnw_options options = test_options();
    options.preset = "portable";
    tnw_context *ctx = test_open(options);
    CHECK(tnw_context_device(ctx)->max_buffer_bytes <= 256 << 20);
    uint32_t *data = check_alloc(N, sizeof *data), sum = 0;
    for (uint32_t i = 0; i < N; i++)
        sum += data[i] = i;
    tnw_tensor *x = tnw_from_host(ctx, TNW_U32, TNW_SHAPE(N), data);
    EXPECT_VALUES(tnw_sum_as(x, TNW_U32, TNW_ALL_AXES, false), sum);
    tnw_tensor *at = upload_vector(ctx, TNW_I32, VALUES(N - 1, 0, 1 << 26));
    EXPECT_VALUES(tnw_take(x, at, 0), N - 1, 0, 1 << 26);
    REQUIRE(tnw_read(tnw_add(x, x), data, N * sizeof *data) == TNW_OK);
    int wrong = 0;
    for (uint32_t i = 0; i < N; i++)
        wrong += data[i] != 2 * i;
    CHECK_INT(wrong, 0);
}

CHECK_MAIN(CASE(elementwise), CASE(views), CASE(reductions), CASE(masked_loads), CASE(products),
           CASE(quantized_weights), CASE(gathers), CASE(scatters), CASE(recorded_assignment),
           CASE(refusals), CASE(one_element_past_a_default_binding),
           CASE(a_600_mb_tensor_at_default_limits))
