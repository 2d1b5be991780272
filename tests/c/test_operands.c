/* Masked loads, and products whose operands are programs. The data is small integers, so all sums
 * are exact in any order. */
#include "model.h"

static const tnw_stats *stats(void) { return tnw_context_stats(test_context()); }

/* Puts the data on the device, and zeroes the counters. */
static tnw_tensor *resident(tnw_dtype dtype, array a) {
    tnw_tensor *t = array_upload(test_context(), dtype, a);
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    CHECK_INT(tnw_synchronize(test_context()), TNW_OK);
    test_count_kernels(test_context());
    return t;
}

static void padding_is_read_through_a_mask(void) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_F16, TNW_I32, TNW_U8};
    static const int64_t widths[][4] = {{0, 0, 1, 2}, {2, 1, 0, 0}, {3, 0, 4, 8}};
    array a = array_ints(TNW_SHAPE(5, 20), 0, 9);
    for (size_t i = 0; i < COUNT(dtypes) * COUNT(widths); i++) {
        check_note("case %d", (int)i);
        const int64_t *around = widths[i % COUNT(widths)];
        tnw_tensor *padded = tnw_pad(resident(dtypes[i / COUNT(widths)], a), around, 4, 7);
        array want = array_pad(a, around, 7);
        EXPECT_ARRAY(tnw_add(padded, padded), array_add(want, want));
        CHECK_INT(stats()->dispatches, 1);
    }
}

static void views_and_reductions_see_the_fill(void) {
    const int64_t widths[] = {1, 0, 2, 3, 5, 1};
    array a = array_ints(TNW_SHAPE(3, 7, 18), -9, -1), want = array_pad(a, widths, 2);
    tnw_tensor *x = resident(TNW_F32, a);
    EXPECT_ARRAY(tnw_slice(tnw_pad(x, widths, 6, 2), 2, 22, 0, -3),
                 array_slice(want, 2, 22, 8, -3));
    EXPECT_ARRAY(tnw_transpose(tnw_pad(x, widths, 6, 2), 1, 2), array_transpose(want));
    EXPECT_ARRAY(tnw_reshape(tnw_pad(x, widths, 6, 2), TNW_SHAPE(32, 36)),
                 array_reshape(want, TNW_SHAPE(32, 36)));
    for (int64_t axis = 0; axis < 3; axis++)
        EXPECT_ARRAY(tnw_sum(tnw_pad(x, widths, 6, 2), &axis, 1, false),
                     array_reduce(want, 1u << axis, false, fold_sum));
    EXPECT_ARRAY(tnw_pad(tnw_pad(x, widths, 6, 2), widths, 6, -3), array_pad(want, widths, -3));
}

static void more_padded_axes_than_a_mask_has(void) {
    const int64_t widths[] = {1, 0, 0, 1, 1, 1, 2, 0};
    array a = array_counting(TNW_SHAPE(2, 3, 2, 3));
    EXPECT_ARRAY(tnw_pad(resident(TNW_F32, a), widths, 8, -1), array_pad(a, widths, -1));
}

static void a_convolution_is_one_kernel(void) {
    /* Batch, channels, size, outputs, kernel, stride and padding. */
    static const int64_t cases[][7] = {{2, 3, 11, 9, 3, 1, 1}, {1, 8, 12, 8, 3, 2, 1},
                                       {3, 2, 5, 17, 4, 1, 3}, {5, 4, 24, 8, 3, 1, 1},
                                       {4, 2, 14, 7, 3, 1, 0}, {2, 16, 14, 21, 3, 1, 1},
                                       {2, 3, 29, 7, 7, 2, 3}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const int64_t *c = cases[i], p = c[6];
        check_note("case %d", (int)i);
        array x = array_ints(TNW_SHAPE(c[0], c[1], c[2], c[2]), -4, 4);
        array w = array_ints(TNW_SHAPE(c[3], c[1], c[4], c[4]), -4, 4);
        tnw_conv_options options = {{c[5], c[5]}, {p, p}, {1, 1}, {0, 0}, 1};
        tnw_dtype dtype = i == 1 ? TNW_F16 : TNW_F32;
        EXPECT_ARRAY(tnw_conv2d(resident(dtype, x), resident(dtype, w), NULL, &options),
                     array_conv2d(array_pad(x, (int64_t[]){0, 0, 0, 0, p, p, p, p}, 0), w, c[5]));
        CHECK_INT(stats()->dispatches, 1);
    }
}

/* The lines come in aligned quads, and the padding begins inside one. */
static void padding_that_cuts_a_quad(void) {
    const int64_t widths[] = {0, 0, 0, 19};
    array a = array_ints(TNW_SHAPE(3, 201), 1, 9), other = array_ints(TNW_SHAPE(11, 40), 1, 4);
    tnw_tensor *x = tnw_reshape(tnw_pad(resident(TNW_F32, a), widths, 4, 0), TNW_SHAPE(3, 11, 20));
    array padded = array_reshape(array_pad(a, widths, 0), TNW_SHAPE(3, 11, 20));
    EXPECT_ARRAY(tnw_matmul(tnw_transpose(x, 1, 2), resident(TNW_F32, other)),
                 array_matmul(array_transpose(padded), other));
}

/* Either operand, along its lines or along k, in whole vectors or not, and with a fill that counts.
 */
static void padded_operands(void) {
    static const int64_t widths[][4] = {{4, 4, 0, 0}, {0, 0, 4, 4}, {1, 7, 5, 3}};
    for (size_t i = 0; i < 2 * COUNT(widths); i++) {
        check_note("case %d", (int)i);
        const int64_t *around = widths[i / 2];
        array inner =
            array_ints(TNW_SHAPE(40 - around[0] - around[1], 40 - around[2] - around[3]), -4, 4);
        array padded = array_pad(inner, around, 3), other = array_ints(TNW_SHAPE(40, 40), -4, 4);
        tnw_tensor *x = tnw_pad(resident(TNW_F32, inner), around, 4, 3);
        tnw_tensor *y = resident(TNW_F32, other);
        EXPECT_ARRAY(i % 2 ? tnw_matmul(x, y) : tnw_matmul(y, x),
                     i % 2 ? array_matmul(padded, other) : array_matmul(other, padded));
        CHECK_INT(stats()->dispatches, 1);
    }
}

static void dequantising_joins_the_product(void) {
    enum { K = 70, N = 300 };
    array x = array_ints(TNW_SHAPE(12, K), -4, 4), codes = array_ints(TNW_SHAPE(K, N), 0, 255);
    array scales = array_ints(TNW_SHAPE(N), 1, 3), weights = array_zeros(TNW_SHAPE(K, N));
    for (int64_t i = 0; i < weights.count; i++)
        weights.values[i] = (codes.values[i] - 128) * scales.values[i % N];
    for (int transposed = 0; transposed < 2; transposed++) {
        tnw_tensor *stored = resident(TNW_U8, transposed ? array_transpose(codes) : codes);
        tnw_tensor *a = resident(TNW_F32, x), *scale = resident(TNW_F32, scales);
        tnw_tensor *w = tnw_cast(transposed ? tnw_transpose(stored, 0, 1) : stored, TNW_F32);
        w = tnw_mul(tnw_sub(w, tnw_scalar(test_context(), 128)), scale);
        EXPECT_ARRAY(tnw_matmul(a, w), array_matmul(x, weights));
        CHECK_INT(stats()->dispatches, 1);
    }
}

/* Past the end of k, the operand is 0 and not what its program makes of the last element. */
static void programs_on_both_sides_of_a_batch(void) {
    array a = array_ints(TNW_SHAPE(3, 21, 37), -4, 4), b = array_ints(TNW_SHAPE(3, 37, 18), -4, 4);
    array row = array_ints(TNW_SHAPE(37), 1, 4), batch = array_ints(TNW_SHAPE(3, 1, 1), 1, 4);
    tnw_tensor *left = tnw_add(resident(TNW_F32, a), resident(TNW_F32, row));
    tnw_tensor *right = tnw_add(resident(TNW_F32, b), resident(TNW_F32, batch));
    EXPECT_ARRAY(tnw_matmul(left, right), array_matmul(array_add(a, row), array_add(b, batch)));
    CHECK_INT(stats()->dispatches, 1);
}

/* The sums are past 2^24, so f32 could not hold them. */
static void integer_products_are_exact(void) {
    array a = array_ints(TNW_SHAPE(35, 601), -3000, 3000);
    array b = array_ints(TNW_SHAPE(601, 70), -3000, 3000);
    EXPECT_ARRAY(tnw_matmul(resident(TNW_I32, a), resident(TNW_I32, b)), array_matmul(a, b));
    array bytes = array_ints(TNW_SHAPE(70, 601), 0, 255);
    EXPECT_ARRAY(tnw_matmul(resident(TNW_I32, a), tnw_transpose(resident(TNW_U8, bytes), 0, 1)),
                 array_matmul(a, array_transpose(bytes)));
}

/* The CPU multiplies small whole numbers in 16 bits. It decides for each strip of rows, and one
 * value that is too large, or a fraction, must send its strip the other way. */
static void codes_times_values_that_may_not_be_small(void) {
    static const int64_t sizes[][3] = {{101, 333, 45}, {13, 1, 7}, {50, 1030, 230}};
    static const double odd_values[] = {0.5, 32767, -32768, 32768, 7};
    for (size_t i = 0; i < COUNT(sizes) * COUNT(odd_values); i++) {
        const int64_t *size = sizes[i % COUNT(sizes)];
        double odd = odd_values[i / COUNT(sizes)];
        check_note("%d rows, with %g", (int)size[0], odd);
        array a = array_ints(size, 2, -100, 100), codes = array_ints(size + 1, 2, 0, 255);
        a.values[a.count - 1] = odd;
        array want = array_matmul(a, codes);
        EXPECT_ARRAY(tnw_matmul(resident(TNW_F32, a), resident(TNW_U8, codes)), want);
        if (odd != 0.5)
            EXPECT_ARRAY(tnw_matmul(resident(TNW_I32, a), resident(TNW_U8, codes)), want);
        EXPECT_ARRAY(tnw_matmul(resident(TNW_U8, array_transpose(codes)),
                                resident(TNW_F32, array_transpose(a))),
                     array_transpose(want));
    }
}

/* Zero points for all, for each column and for each step; whole, or not, or large. */
static void codes_less_zero_points(void) {
    enum { BATCH = 2, M = 9, K = 165, N = 77 };
    static const int64_t shapes[][3] = {{1, 1, 1}, {1, 1, N}, {BATCH, 1, N}, {1, K, 1}};
    static const double last_points[] = {3, 0.5, -32600, 32767};
    for (size_t i = 0; i < COUNT(shapes) * COUNT(last_points); i++) {
        check_note("case %d", (int)i);
        array a = array_ints(TNW_SHAPE(BATCH, M, K), -1, 1);
        array codes = array_ints(TNW_SHAPE(BATCH, K, N), 0, 255);
        array points = array_ints(shapes[i % COUNT(shapes)], 3, 0, 255);
        array negated = array_zeros(points.shape, 3);
        double last = points.values[points.count - 1] = last_points[i / COUNT(shapes)];
        for (int64_t j = 0; j < points.count; j++)
            negated.values[j] = -points.values[j];
        tnw_dtype dtype = last == 0.5 || i % 3 ? TNW_F32 : TNW_I32;
        tnw_tensor *w = tnw_sub(tnw_cast(resident(TNW_U8, codes), dtype), resident(dtype, points));
        EXPECT_ARRAY(tnw_matmul(resident(dtype, a), w), array_matmul(a, array_add(codes, negated)));
    }
}

/* Sums past 2^24 round, and must do so whatever dtype holds the codes. */
static void cpu_codes_round_as_their_floats_do(void) {
    array a = array_ints(TNW_SHAPE(30, 700), 0, 30000),
          codes = array_ints(TNW_SHAPE(700, 40), 0, 255);
    tnw_tensor *x = resident(TNW_F32, a);
    tnw_tensor *same =
        tnw_equal(tnw_matmul(x, resident(TNW_U8, codes)), tnw_matmul(x, resident(TNW_F32, codes)));
    EXPECT_VALUES(tnw_all(same, TNW_ALL_AXES, false), 1);
}

static void gpu_integer_products_have_tiles(void) {
    tnw_tensor *a = resident(TNW_I32, array_ints(TNW_SHAPE(40, 40), -4, 4));
    CHECK_CONTAINS(tnw_wgsl((tnw_tensor *[]){tnw_matmul(a, a)}, 1), "alias T = I;");
}

CHECK_MAIN(CASE(padding_is_read_through_a_mask), CASE(views_and_reductions_see_the_fill),
           CASE(more_padded_axes_than_a_mask_has), CASE(a_convolution_is_one_kernel),
           CASE(padding_that_cuts_a_quad), CASE(padded_operands),
           CASE(dequantising_joins_the_product), CASE(programs_on_both_sides_of_a_batch),
           CASE(integer_products_are_exact), CASE(codes_times_values_that_may_not_be_small),
           CASE(codes_less_zero_points), CASE(cpu_codes_round_as_their_floats_do),
           CASE(gpu_integer_products_have_tiles))
