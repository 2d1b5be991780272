/* Dtypes: creation, host conversions, casts and promotion. */
#include "model.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const tnw_dtype plain[] = {TNW_F32, TNW_F16, TNW_BF16, TNW_I32, TNW_U32, TNW_U8, TNW_BOOL};

static tnw_tensor *vector(tnw_dtype dtype, const double *values, int64_t count) {
    return upload_vector(test_context(), dtype, values, count);
}

static void names_and_sizes(void) {
    for (size_t i = 0; i < COUNT(plain); i++)
        CHECK_INT(tnw_dtype_from_name(tnw_dtype_name(plain[i])), plain[i]);
    CHECK_TEXT(tnw_dtype_name(TNW_Q4_0), "q4_0");
    CHECK_TEXT(tnw_dtype_name((tnw_dtype)15), "unknown");
    CHECK_INT(tnw_dtype_from_name("f33"), TNW_NO_DTYPE);
    CHECK_INT(tnw_dtype_from_name(NULL), TNW_NO_DTYPE);
    CHECK_INT(tnw_dtype_bytes(TNW_BF16, 3), 6);
    CHECK_INT(tnw_dtype_bytes(TNW_Q4_0, 64), 36);
    CHECK_INT(tnw_dtype_bytes(TNW_Q4_0, 33), -1);
    CHECK_INT(tnw_dtype_bytes(TNW_F64, INT64_MAX / 4), -1);
    CHECK_TEXT(tnw_version(), TNW_VERSION);
}

static void odd_lengths_round_trip_and_read_no_further(void) {
    for (size_t d = 0; d < COUNT(plain); d++)
        for (int64_t n = 0; n <= 19; n++) {
            check_note("%s, %d elements", tnw_dtype_name(plain[d]), (int)n);
            uint8_t in[80], out[80];
            size_t bytes = (size_t)tnw_dtype_bytes(plain[d], n);
            memset(in, 0xee, sizeof in);
            memset(out, 0xee, sizeof out);
            for (size_t i = 0; i < bytes; i++)
                in[i] = (uint8_t)random_int(0, plain[d] == TNW_BOOL ? 1 : 255);
            CHECK_INT(tnw_read(tnw_from_host(test_context(), plain[d], &n, 1, in), out, bytes),
                      TNW_OK);
            CHECK(memcmp(in, out, sizeof in) == 0);
        }
}

static void host_data_is_copied_at_the_call(void) {
    float data[] = {1, 2};
    tnw_tensor *x = tnw_from_host(test_context(), TNW_F32, TNW_SHAPE(2), data);
    data[0] = 9;
    EXPECT_VALUES(x, 1, 2);
}

static tnw_tensor *pair_from_host(tnw_dtype dtype, const void *data, tnw_dtype becomes) {
    tnw_tensor *t = tnw_from_host(test_context(), dtype, TNW_SHAPE(2), data);
    CHECK_INT(tnw_tensor_dtype(t), becomes);
    return t;
}

static void host_only_dtypes_convert(void) {
    EXPECT_VALUES(pair_from_host(TNW_F64, (double[]){0.1, -INFINITY}, TNW_F32), 0.1f, -INFINITY);
    EXPECT_VALUES(pair_from_host(TNW_I64, (int64_t[]){INT32_MIN, INT32_MAX}, TNW_I32), INT32_MIN,
                  INT32_MAX);
    EXPECT_VALUES(pair_from_host(TNW_U64, (uint64_t[]){0, UINT32_MAX}, TNW_U32), 0, UINT32_MAX);
    EXPECT_VALUES(pair_from_host(TNW_I16, (int16_t[]){-32768, 5}, TNW_I32), -32768, 5);
    EXPECT_VALUES(pair_from_host(TNW_U16, (uint16_t[]){65535, 5}, TNW_I32), 65535, 5);
    EXPECT_VALUES(pair_from_host(TNW_I8, (int8_t[]){-128, 127}, TNW_I32), -128, 127);
}

static void wide_integers_are_range_checked(void) {
    tnw_context *ctx = test_context();
    const int64_t high = 2147483648, low = -2147483649, higher = 4294967296;
    EXPECT_ERROR(tnw_from_host(ctx, TNW_I64, TNW_RANK_0, &high), TNW_ERROR_VALUE, "2147483648");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_I64, TNW_RANK_0, &low), TNW_ERROR_VALUE, "-2147483649");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_U64, TNW_RANK_0, &higher), TNW_ERROR_VALUE, "4294967296");
}

static void any_nonzero_byte_is_true(void) {
    const uint8_t bytes[] = {0, 1, 2, 128, 255};
    tnw_tensor *x = tnw_from_host(test_context(), TNW_BOOL, TNW_SHAPE(5), bytes);
    EXPECT_VALUES(tnw_cast(x, TNW_I32), 0, 1, 1, 1, 1);
    EXPECT_VALUES(tnw_sum(x, TNW_ALL_AXES, false), 4);
}

static void constants_and_ranges(void) {
    tnw_context *ctx = test_context();
    for (size_t d = 0; d < COUNT(plain); d++) {
        check_note("%s", tnw_dtype_name(plain[d]));
        EXPECT_VALUES(tnw_ones(ctx, plain[d], TNW_SHAPE(5)), 1, 1, 1, 1, 1);
        EXPECT_VALUES(tnw_zeros(ctx, plain[d], TNW_RANK_0), 0);
    }
    check_note("full and arange");
    EXPECT_VALUES(tnw_full(ctx, TNW_F32, TNW_SHAPE(2), -INFINITY), -INFINITY, -INFINITY);
    EXPECT_VALUES(tnw_full(ctx, TNW_F32, TNW_SHAPE(1), NAN), NAN);
    EXPECT_VALUES(tnw_full(ctx, TNW_U32, TNW_SHAPE(1), UINT32_MAX), UINT32_MAX);
    EXPECT_VALUES(tnw_cast(tnw_full(ctx, TNW_F16, TNW_SHAPE(1), 2049), TNW_F32), 2048);
    EXPECT_VALUES(tnw_arange(ctx, TNW_F32, 0, 1.1, 0.25), 0, 0.25, 0.5, 0.75, 1);
    EXPECT_VALUES(tnw_arange(ctx, TNW_I32, 5, -2, -3), 5, 2, -1);
    EXPECT_VALUES(tnw_arange(ctx, TNW_I32, 16777216, 16777219, 1), 16777216, 16777217, 16777218);
    EXPECT_SHAPE(tnw_arange(ctx, TNW_I32, 3, 0, 1), TNW_SHAPE(0));
}

static void item_reads_every_dtype(void) {
    for (size_t d = 0; d < COUNT(plain); d++) {
        double want = plain[d] == TNW_BOOL ? 1 : 200, got = 0;
        CHECK_INT(tnw_item(vector(plain[d], &want, 1), &got), TNW_OK);
        CHECK_NEAR(got, want, 0, 0);
    }
}

static void casts_between_all_dtypes(void) {
    const double values[] = {0, 1, 2, 7, 100, 255, 0}, truths[] = {0, 1, 1, 1, 1, 1, 0};
    for (size_t from = 0; from < COUNT(plain); from++)
        for (size_t to = 0; to < COUNT(plain); to++) {
            check_note("%s to %s", tnw_dtype_name(plain[from]), tnw_dtype_name(plain[to]));
            const double *in = plain[from] == TNW_BOOL ? truths : values;
            tnw_tensor *y = tnw_cast(vector(plain[from], in, 7), plain[to]);
            CHECK_INT(tnw_tensor_dtype(y), plain[to]);
            EXPECT_CLOSE(y, plain[to] == TNW_BOOL ? truths : in, 7, 0, 0);
        }
}

static void floats_truncate_and_saturate(void) {
    tnw_tensor *x = vector(TNW_F32, VALUES(2.9, -2.9, 300, 0x1p31, 1e20, -INFINITY, NAN, -0.0));
    EXPECT_VALUES(tnw_cast(x, TNW_I32), 2, -2, 300, INT32_MAX, INT32_MAX, INT32_MIN, 0, 0);
    EXPECT_VALUES(tnw_cast(x, TNW_U32), 2, 0, 300, 0x1p31, UINT32_MAX, 0, 0, 0);
    EXPECT_VALUES(tnw_cast(x, TNW_U8), 2, 0, 255, 255, 255, 0, 0, 0);
    EXPECT_VALUES(tnw_cast(x, TNW_BOOL), 1, 1, 1, 1, 1, 1, 1, 0);
}

static void integers_wrap(void) {
    tnw_tensor *x = vector(TNW_I32, VALUES(-1, 256, 257));
    EXPECT_VALUES(tnw_cast(x, TNW_U32), UINT32_MAX, 256, 257);
    EXPECT_VALUES(tnw_cast(tnw_cast(x, TNW_U8), TNW_I32), 255, 0, 1);
    EXPECT_VALUES(tnw_cast(vector(TNW_U32, VALUES(UINT32_MAX)), TNW_I32), -1);
}

static void every_half_value_widens_exactly(void) {
    enum { N = 65536 };
    uint16_t *bits = check_alloc(N, sizeof *bits);
    double *f16 = check_alloc(N, sizeof *f16), *bf16 = check_alloc(N, sizeof *bf16);
    for (int i = 0; i < N; i++) {
        bits[i] = (uint16_t)i;
        f16[i] = f16_value(bits[i]);
        bf16[i] = bf16_value(bits[i]);
    }
    tnw_context *ctx = test_context();
    EXPECT_CLOSE(tnw_cast(tnw_from_host(ctx, TNW_F16, TNW_SHAPE(N), bits), TNW_F32), f16, N, 0, 0);
    EXPECT_CLOSE(tnw_cast(tnw_from_host(ctx, TNW_BF16, TNW_SHAPE(N), bits), TNW_F32), bf16, N, 0,
                 FLT_MIN);
}

/* Tries the midpoint of each pair of neighbours, and the f32 on either side of it. */
static void check_narrowing(tnw_dtype dtype, double (*decode)(uint16_t), int first, int infinity) {
    int64_t count = 3 * (infinity - first), at = 0;
    double *in = check_alloc((size_t)count, sizeof *in);
    double *want = check_alloc((size_t)count, sizeof *want);
    for (int i = first; i < infinity; i++) {
        double low = decode((uint16_t)i), high = decode((uint16_t)(i + 1)), sign = i % 3 ? 1 : -1;
        double gap = i + 1 < infinity ? high - low : low - decode((uint16_t)(i - 1));
        float middle = (float)(low + gap / 2);
        const double tries[] = {nextafterf(middle, 0), middle, nextafterf(middle, INFINITY)};
        const double results[] = {low, i % 2 ? high : low, high};
        for (int j = 0; j < 3; j++, at++) {
            in[at] = sign * tries[j];
            want[at] = sign * results[j];
        }
    }
    tnw_tensor *x = vector(TNW_F32, in, count);
    EXPECT_CLOSE(tnw_cast(tnw_cast(x, dtype), TNW_F32), want, count, 0, 0);
    EXPECT_CLOSE(tnw_cast(x, dtype), want, count, 0, 0);
    tnw_tensor *edges = vector(TNW_F32, VALUES(NAN, INFINITY, -FLT_MAX));
    EXPECT_VALUES(tnw_cast(edges, dtype), NAN, INFINITY, -INFINITY);
}

static void f16_rounds_to_nearest_even(void) { check_narrowing(TNW_F16, f16_value, 0, 0x7c00); }
static void bf16_rounds_to_nearest_even(void) {
    check_narrowing(TNW_BF16, bf16_value, 0x80, 0x7f80);
}

static void each_half_op_rounds_in_registers(void) {
    tnw_tensor *x = vector(TNW_F16, VALUES(300, -300));
    tnw_reset_stats(test_context());
    EXPECT_VALUES(tnw_div(tnw_mul(x, x), x), INFINITY, -INFINITY);
    CHECK_INT(tnw_context_stats(test_context())->dispatches, 1);
    EXPECT_VALUES(tnw_isfinite(tnw_mul(x, x)), 0, 0);
    EXPECT_VALUES(tnw_cast(tnw_mul(x, x), TNW_F32), INFINITY, INFINITY);
    tnw_tensor *coarse = vector(TNW_BF16, VALUES(256, 2));
    EXPECT_VALUES(tnw_sub(tnw_add(coarse, tnw_integer(test_context(), 1)), coarse), 0, 1);
    EXPECT_VALUES(tnw_cast(tnw_sum(tnw_abs(x), TNW_ALL_AXES, false), TNW_F32), 600);
    EXPECT_VALUES(tnw_cast(tnw_matmul(x, x), TNW_F32), INFINITY);
    EXPECT_VALUES(tnw_cast(tnw_maximum(x, tnw_scalar(test_context(), 0.1)), TNW_F32), 300,
                  f16_value(0x2e66));
}

/* The variance overflows f16, so it must stay in f32 even where it passes between kernels. */
static void half_layer_norm_holds_however_it_is_planned(void) {
    static const int64_t shapes[][2] = {{2, 600}, {600, 2}, {2, 70000}, {1100, 1000}};
    for (size_t i = 0; i < 2 * COUNT(shapes); i++) {
        int64_t axis = i % 2, width = shapes[i / 2][1];
        check_note("rows of %d, axis %d", (int)width, (int)axis);
        array a = array_zeros(shapes[i / 2], 2), want = array_zeros(shapes[i / 2], 2);
        for (int64_t j = 0; j < a.count; j++) {
            want.values[j] = (j / width + j) % 2 ? -1 : 1;
            a.values[j] = 795 * want.values[j];
        }
        tnw_tensor *x = array_upload(test_context(), TNW_F16, a);
        tnw_tensor *rows = tnw_transpose(x, (int)axis, 1);
        EXPECT_ARRAY(tnw_div(x, tnw_std(x, &axis, 1, true, 0)), want);
        EXPECT_ARRAY(tnw_transpose(tnw_layer_norm(rows, 1, NULL, NULL, 0), (int)axis, 1), want);
        EXPECT_ARRAY(tnw_transpose(tnw_rms_norm(rows, 1, NULL, 0), (int)axis, 1), want);
    }
}

static void promotion(void) {
    static const tnw_dtype rows[][3] = {
        {TNW_F32, TNW_F16, TNW_F32}, {TNW_F32, TNW_BF16, TNW_F32}, {TNW_F16, TNW_BF16, TNW_F32},
        {TNW_F32, TNW_I32, TNW_F32}, {TNW_F16, TNW_U8, TNW_F16},   {TNW_BF16, TNW_BOOL, TNW_BF16},
        {TNW_I32, TNW_U8, TNW_I32},  {TNW_U32, TNW_U8, TNW_U32},   {TNW_U8, TNW_BOOL, TNW_U8},
        {TNW_I32, TNW_BOOL, TNW_I32}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        check_note("%s with %s", tnw_dtype_name(rows[i][0]), tnw_dtype_name(rows[i][1]));
        CHECK_INT(tnw_promote_types(rows[i][0], rows[i][1]), rows[i][2]);
        CHECK_INT(tnw_promote_types(rows[i][1], rows[i][0]), rows[i][2]);
        tnw_tensor *sum =
            tnw_add(vector(rows[i][0], VALUES(5, 9)), vector(rows[i][1], VALUES(1, 0)));
        CHECK_INT(tnw_tensor_dtype(sum), rows[i][2]);
        EXPECT_VALUES(sum, 6, 9);
    }
}

static void numbers_adopt_the_dtype_they_meet(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *half = tnw_scalar(ctx, 0.5), *one = tnw_integer(ctx, 1);
    CHECK_INT(tnw_tensor_dtype(half), TNW_F32);
    CHECK_INT(tnw_tensor_dtype(one), TNW_I32);
    CHECK_INT(tnw_tensor_dtype(tnw_mul(vector(TNW_F16, VALUES(3)), half)), TNW_F16);
    CHECK_INT(tnw_tensor_dtype(tnw_mul(one, vector(TNW_BF16, VALUES(3)))), TNW_BF16);
    EXPECT_VALUES(tnw_add(vector(TNW_U8, VALUES(255, 3)), one), 0, 4);
    EXPECT_VALUES(tnw_mul(vector(TNW_I32, VALUES(3)), half), 1.5);
    EXPECT_VALUES(tnw_add(vector(TNW_BOOL, VALUES(1, 0)), one), 2, 1);
    EXPECT_VALUES(tnw_add(vector(TNW_U32, VALUES(1)), tnw_integer(ctx, 4000000000)), 4000000001);
}

static void a_number_that_was_read_still_adopts_a_dtype(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *half = tnw_scalar(ctx, 0.5), *one = tnw_integer(ctx, 1);
    EXPECT_VALUES(half, 0.5);
    EXPECT_VALUES(one, 1);
    tnw_tensor *product = tnw_mul(vector(TNW_F16, VALUES(3)), half);
    CHECK_INT(tnw_tensor_dtype(product), TNW_F16);
    EXPECT_VALUES(product, 1.5);
    EXPECT_VALUES(tnw_add(vector(TNW_U8, VALUES(255, 3)), one), 0, 4);
}

CHECK_MAIN(CASE(names_and_sizes), CASE(odd_lengths_round_trip_and_read_no_further),
           CASE(host_data_is_copied_at_the_call), CASE(host_only_dtypes_convert),
           CASE(wide_integers_are_range_checked), CASE(any_nonzero_byte_is_true),
           CASE(constants_and_ranges), CASE(item_reads_every_dtype), CASE(casts_between_all_dtypes),
           CASE(floats_truncate_and_saturate), CASE(integers_wrap),
           CASE(every_half_value_widens_exactly), CASE(f16_rounds_to_nearest_even),
           CASE(bf16_rounds_to_nearest_even), CASE(each_half_op_rounds_in_registers),
           CASE(half_layer_norm_holds_however_it_is_planned), CASE(promotion),
           CASE(numbers_adopt_the_dtype_they_meet),
           CASE(a_number_that_was_read_still_adopts_a_dtype))
