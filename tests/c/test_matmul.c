/* Matrix products of plain dtypes. */
#include "model.h"

#include <math.h>

static tnw_tensor *tensor(tnw_dtype dtype, array a) {
    return array_upload(test_context(), dtype, a);
}

static array small_ints(const int64_t *shape, int rank) { return array_ints(shape, rank, -4, 4); }

/* The same values either way, but stored by columns if `transposed`. */
static tnw_tensor *operand(array a, bool transposed) {
    if (!transposed)
        return tensor(TNW_F32, a);
    return tnw_transpose(tensor(TNW_F32, array_transpose(a)), -1, -2);
}

static void check_product(array a, array b) {
    EXPECT_ARRAY(tnw_matmul(tensor(TNW_F32, a), tensor(TNW_F32, b)), array_matmul(a, b));
}

/* Bits 0 and 1 of `transposes` stand for the two operands. */
static void check_sizes(const int64_t *mkn, int transposes) {
    check_note("%d x %d x %d, transposes %d", (int)mkn[0], (int)mkn[1], (int)mkn[2], transposes);
    array a = small_ints(mkn, 2), b = small_ints(mkn + 1, 2);
    EXPECT_ARRAY(tnw_matmul(operand(a, transposes & 1), operand(b, transposes & 2)),
                 array_matmul(a, b));
}

static void a_column_times_one(void) {
    tnw_tensor *column = tensor(TNW_F32, array_counting(TNW_SHAPE(4, 1)));
    EXPECT_VALUES(tnw_matmul(column, tensor(TNW_F32, array_counting(TNW_SHAPE(1, 1)))), 1, 2, 3, 4);
}

static void awkward_small_and_skinny_sizes(void) {
    static const int64_t sizes[][3] = {
        {1, 1, 1},    {2, 3, 2},    {3, 1, 5},     {7, 9, 5},      {16, 16, 16},  {33, 17, 31},
        {1, 300, 70}, {70, 300, 1}, {2, 256, 512}, {5, 131, 259},  {300, 64, 3},  {8, 64, 200},
        {17, 64, 96}, {64, 64, 64}, {127, 3, 129}, {129, 67, 131}, {260, 36, 132}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        check_sizes(sizes[i], 0);
}

static void transposed_operands(void) {
    static const int64_t sizes[][3] = {
        {1, 128, 67}, {66, 129, 1}, {4, 96, 130}, {67, 33, 70}, {128, 64, 132}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (int transposes = 1; transposes < 4; transposes++)
            check_sizes(sizes[i], transposes);
}

/* Enough output for the largest tiles. */
/* Whole steps, whole vectors and odd sizes, in each layout. */
static void a_few_rows_times_a_large_matrix(void) {
    static const int64_t sizes[][3] = {{8, 512, 64}, {3, 260, 36}, {5, 301, 45}};
    for (int i = 0; i < 6; i++)
        check_sizes(sizes[i / 2], i == 5 ? 3 : i % 2 * 2);
    array a = array_ints(TNW_SHAPE(2, 2, 516), -1, 1), b = array_ints(TNW_SHAPE(2, 516, 40), -1, 1);
    a.values[515] = INFINITY; /* which a last step would read again, and multiply by 0 */
    for (int i = 0; i < 40; i++)
        b.values[515 * 40 + i] = 1;
    EXPECT_ARRAY(tnw_matmul(tensor(TNW_F16, a), tensor(TNW_F16, b)), array_matmul(a, b));
}

static void large_outputs(void) {
    check_sizes((int64_t[]){1536, 8, 1536}, 0);
    check_sizes((int64_t[]){1537, 5, 1539}, 2);
}

/* The CPU's panels are 6 rows by up to 4 vectors, in strips of 48 rows. */
static void every_panel_shape(void) {
    for (int64_t rows = 49; rows <= 54; rows++)
        for (int64_t cols = 64 + rows % 2 * 13; cols <= 128; cols += 16)
            check_sizes((int64_t[]){rows, 18, cols}, 0);
}

/* Its blocks are up to 512 deep and 256 wide. */
static void sizes_across_cache_blocks(void) {
    for (int transposes = 0; transposes < 4; transposes++)
        check_sizes((int64_t[]){55, 1031, 531}, transposes);
    check_sizes((int64_t[]){7, 4099, 70}, 3);
}

static void epilogues_across_cache_blocks(void) {
    static const int64_t sizes[][3] = {{1100, 9, 259}, {53, 1031, 259}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        check_note("%d rows", (int)sizes[i][0]);
        array a = small_ints(sizes[i], 2), b = small_ints(sizes[i] + 1, 2);
        array other = small_ints(TNW_SHAPE(sizes[i][0], sizes[i][2]));
        tnw_tensor *product = tnw_matmul(tensor(TNW_BF16, a), tensor(TNW_F32, b));
        EXPECT_ARRAY(tnw_add(product, tensor(TNW_F32, other)),
                     array_add(array_matmul(a, b), other));
    }
}

static void long_inner_sizes(void) {
    check_sizes((int64_t[]){1, 200000, 1}, 0);
    check_sizes((int64_t[]){3, 150001, 2}, 2);
    check_sizes((int64_t[]){33, 20000, 34}, 0);
    tnw_tensor *ones = tnw_ones(test_context(), TNW_F32, TNW_SHAPE(200000));
    EXPECT_VALUES(tnw_matmul(ones, ones), 200000);
}

static void vectors_gain_and_lose_an_axis(void) {
    array v = small_ints(TNW_SHAPE(5)), stack = small_ints(TNW_SHAPE(3, 5, 5));
    array row = array_reshape(v, TNW_SHAPE(1, 5)), column = array_reshape(v, TNW_SHAPE(5, 1));
    tnw_tensor *x = tensor(TNW_F32, v), *m = tensor(TNW_F32, stack);
    EXPECT_ARRAY(tnw_matmul(x, x), array_reshape(array_matmul(row, column), TNW_RANK_0));
    EXPECT_ARRAY(tnw_matmul(x, m), array_reshape(array_matmul(row, stack), TNW_SHAPE(3, 5)));
    EXPECT_ARRAY(tnw_matmul(m, x), array_reshape(array_matmul(stack, column), TNW_SHAPE(3, 5)));
}

static void batches_broadcast(void) {
    array a = small_ints(TNW_SHAPE(2, 1, 3, 4)), b = small_ints(TNW_SHAPE(5, 4, 6));
    EXPECT_SHAPE(tnw_matmul(tensor(TNW_F32, a), tensor(TNW_F32, b)), TNW_SHAPE(2, 5, 3, 6));
    check_product(a, b);
    check_product(small_ints(TNW_SHAPE(2, 3, 4)), small_ints(TNW_SHAPE(2, 4, 5)));
    check_product(small_ints(TNW_SHAPE(3, 40, 20)), small_ints(TNW_SHAPE(20, 50)));
    check_product(small_ints(TNW_SHAPE(40, 20)), small_ints(TNW_SHAPE(3, 20, 50)));
    check_product(small_ints(TNW_SHAPE(5000, 2, 2)), small_ints(TNW_SHAPE(5000, 2, 2)));
    check_product(small_ints(TNW_SHAPE(2, 1, 3, 1, 2, 1, 3, 4)),
                  small_ints(TNW_SHAPE(1, 2, 1, 2, 2, 3, 4, 5)));
}

static void batches_of_small_matrices(void) {
    static const int64_t sizes[][3] = {
        {8, 8, 8}, {16, 16, 16}, {5, 9, 4}, {7, 16, 6}, {13, 11, 15}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        check_product(small_ints(TNW_SHAPE(3, 40, sizes[i][0], sizes[i][1])),
                      small_ints(TNW_SHAPE(40, sizes[i][1], sizes[i][2])));
}

static void attention_shaped_batches(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *scores = tnw_ones(ctx, TNW_F32, TNW_SHAPE(1, 8, 512, 512));
    EXPECT_ARRAY(tnw_matmul(scores, tnw_ones(ctx, TNW_F32, TNW_SHAPE(1, 8, 512, 32))),
                 array_ints(TNW_SHAPE(1, 8, 512, 32), 512, 512));
    check_product(small_ints(TNW_SHAPE(1, 8, 512, 512)), small_ints(TNW_SHAPE(1, 8, 512, 32)));
}

static void empty_operands(void) {
    check_product(array_zeros(TNW_SHAPE(2, 0)), array_zeros(TNW_SHAPE(0, 3)));
    check_product(array_zeros(TNW_SHAPE(0, 2)), small_ints(TNW_SHAPE(2, 3)));
    check_product(array_zeros(TNW_SHAPE(0, 2, 2)), small_ints(TNW_SHAPE(2, 3)));
}

static void sliced_operands(void) {
    array a = small_ints(TNW_SHAPE(40, 68)), b = small_ints(TNW_SHAPE(64, 96));
    tnw_tensor *x = tnw_slice(tensor(TNW_F32, a), 1, 1, 65, 1);
    tnw_tensor *w = tnw_slice(tensor(TNW_F32, b), 1, TNW_NONE, TNW_NONE, -2);
    EXPECT_ARRAY(tnw_matmul(x, w),
                 array_matmul(array_slice(a, 1, 1, 64, 1), array_slice(b, 1, 95, 48, -2)));
}

static void rows_that_skip_or_run_backwards(void) {
    array a = small_ints(TNW_SHAPE(3, 70, 37)), b = small_ints(TNW_SHAPE(37, 83));
    array rows = array_slice(a, 1, 60, 58, -1), columns = array_slice(b, 1, 1, 41, 2);
    for (int half = 0; half < 2; half++) {
        check_note("half %d", half);
        tnw_tensor *x = tnw_slice(tensor(half ? TNW_F16 : TNW_F32, a), 1, 60, 2, -1);
        tnw_tensor *w = tnw_slice(tensor(half ? TNW_BF16 : TNW_F32, b), 1, 1, TNW_NONE, 2);
        EXPECT_ARRAY(tnw_matmul(x, w), array_matmul(rows, columns));
    }
    array flat = small_ints(TNW_SHAPE(20, 37));
    EXPECT_ARRAY(
        tnw_matmul(tnw_slice(tensor(TNW_F32, flat), 0, TNW_NONE, TNW_NONE, -1), tensor(TNW_F32, b)),
        array_matmul(array_slice(flat, 0, 19, 20, -1), b));
}

/* A tile that overhangs the inner size must not multiply its padding by a neighbour. */
static void an_infinity_stays_in_its_row(void) {
    array a = array_ints(TNW_SHAPE(40, 19), 1, 4), b = array_ints(TNW_SHAPE(19, 40), 1, 4);
    a.values[19] = a.values[3 * 19 - 1] = b.values[19 * 40 - 1] = INFINITY;
    check_product(a, b);
    check_product(array_slice(a, 0, 2, 1, 1), b);
}

static void real_values_keep_f32_accuracy(void) {
    array a = array_reals(TNW_SHAPE(40, 500), 0, 1), b = array_reals(TNW_SHAPE(500, 40), 0, 1);
    EXPECT_ARRAY_CLOSE(tnw_matmul(tensor(TNW_F32, a), tensor(TNW_F32, b)), array_matmul(a, b), 3e-6,
                       0);
}

static void half_types_accumulate_in_f32(void) {
    for (int64_t rows = 1; rows <= 35; rows += 34) {
        check_note("%d rows", (int)rows);
        array a = array_ints(TNW_SHAPE(rows, 1001), 0, 5),
              b = array_ints(TNW_SHAPE(1001, 37), 0, 5);
        array want = array_matmul(a, b);
        tnw_tensor *f16 = tnw_matmul(tensor(TNW_F16, a), tensor(TNW_F16, b));
        CHECK_INT(tnw_tensor_dtype(f16), TNW_F16);
        EXPECT_ARRAY_CLOSE(f16, want, 0x1p-11, 0);
        EXPECT_ARRAY_CLOSE(tnw_matmul(tensor(TNW_BF16, a), tensor(TNW_BF16, b)), want, 0x1p-8, 0);
        EXPECT_ARRAY(tnw_matmul(tensor(TNW_F32, a), tensor(TNW_BF16, b)), want);
    }
}

static void integers_multiply_exactly(void) {
    array a = array_ints(TNW_SHAPE(35, 19), -9999, 9999),
          b = array_ints(TNW_SHAPE(19, 33), 0, 9999);
    EXPECT_ARRAY(tnw_matmul(tensor(TNW_I32, a), tensor(TNW_I32, b)), array_matmul(a, b));
    array row = array_ints(TNW_SHAPE(1, 19), 0, 20000);
    EXPECT_ARRAY(tnw_matmul(tensor(TNW_U32, row), tensor(TNW_U32, b)), array_matmul(row, b));
    tnw_tensor *bytes = upload_vector(test_context(), TNW_U8, VALUES(15, 3));
    EXPECT_VALUES(tnw_matmul(bytes, bytes), 234);
}

static void epilogues_see_the_whole_sum(void) {
    static const int64_t sizes[][3] = {{1, 64, 50}, {5, 7, 3}, {70, 33, 68}, {2, 100000, 3}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        check_note("%d rows", (int)sizes[i][0]);
        array a = small_ints(sizes[i], 2), b = small_ints(sizes[i] + 1, 2);
        array bias = small_ints(sizes[i] + 2, 1), column = small_ints(TNW_SHAPE(sizes[i][0], 1));
        array want = array_add(array_matmul(a, b), bias);
        for (int64_t j = 0; j < want.count; j++)
            want.values[j] = fmax(want.values[j], 0);
        tnw_tensor *product = tnw_matmul(tensor(TNW_F32, a), tensor(TNW_F32, b));
        tnw_tensor *layer = tnw_relu(tnw_add(product, tensor(TNW_F32, bias)));
        EXPECT_ARRAY(tnw_cast(tnw_add(layer, tensor(TNW_F32, column)), TNW_I32),
                     array_add(want, column));
    }
}

/* The CPU runs such chains in registers, in panels of every shape and after several blocks. */
static void scales_residuals_and_clamps(void) {
    static const int64_t sizes[][3] = {{7, 5, 9},     {50, 128, 49},  {19, 288, 196}, {65, 272, 35},
                                       {33, 144, 66}, {13, 600, 401}, {201, 40, 23}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        int64_t rows = sizes[i][0], cols = sizes[i][2];
        check_note("%d rows", (int)rows);
        array a = small_ints(sizes[i], 2), b = small_ints(sizes[i] + 1, 2);
        array scale = small_ints(TNW_SHAPE(rows, 1)), low = small_ints(TNW_SHAPE(cols));
        array other = small_ints(TNW_SHAPE(rows, cols)), want = array_matmul(a, b);
        other.values[other.count - 1] = NAN;
        for (int64_t j = 0; j < want.count; j++) {
            double sum = other.values[j] + want.values[j] * scale.values[j / cols];
            want.values[j] = isnan(sum) ? sum : fmin(fmax(sum, low.values[j % cols]), 90);
        }
        tnw_tensor *y = tnw_matmul(tensor(TNW_F32, a), operand(b, i % 2));
        y = tnw_add(tensor(TNW_F32, other), tnw_mul(y, tensor(TNW_F32, scale)));
        y = tnw_minimum(tnw_maximum(y, tensor(TNW_F32, low)), tnw_scalar(test_context(), 90));
        EXPECT_ARRAY(y, want);
    }
}

/* The CPU has a loop of its own for a few columns behind the last whole vector. */
static void cpu_equal_columns_give_equal_results(void) {
    enum { ROWS = 77, DEPTH = 576 };
    for (int64_t cols = 65; cols <= 69; cols++) {
        check_note("%d columns", (int)cols);
        array column = array_reals(TNW_SHAPE(DEPTH, 1), -1, 1);
        tnw_tensor *y =
            tnw_matmul(tensor(TNW_F32, array_reals(TNW_SHAPE(ROWS, DEPTH), -1, 1)),
                       tensor(TNW_F32, array_broadcast(column, TNW_SHAPE(DEPTH, cols))));
        float *got = check_alloc((size_t)(ROWS * cols), sizeof *got);
        REQUIRE(tnw_read(y, got, tnw_nbytes(y)) == TNW_OK);
        for (int64_t j = 0; j < ROWS * cols; j++)
            REQUIRE(got[j] == got[j - j % cols]);
    }
}

static void products_of_products(void) {
    array a = small_ints(TNW_SHAPE(9, 9)), b = small_ints(TNW_SHAPE(9, 9));
    array ab = array_matmul(a, b), ba = array_matmul(b, a);
    tnw_tensor *x = tensor(TNW_F32, a), *y = tensor(TNW_F32, b), *xy = tnw_matmul(x, y);
    EXPECT_ARRAY(tnw_add(xy, tnw_transpose(xy, 0, 1)), array_add(ab, array_transpose(ab)));
    EXPECT_ARRAY(tnw_add(tnw_matmul(x, y), tnw_matmul(y, x)), array_add(ab, ba));
    EXPECT_ARRAY(tnw_matmul(tnw_matmul(x, y), tnw_add(x, y)), array_matmul(ab, array_add(a, b)));
    EXPECT_ARRAY(tnw_max(tnw_matmul(x, y), TNW_AXES(1), false),
                 array_reduce(ab, 2, false, fold_max));
}

CHECK_MAIN(CASE(a_column_times_one), CASE(awkward_small_and_skinny_sizes),
           CASE(transposed_operands), CASE(a_few_rows_times_a_large_matrix), CASE(large_outputs),
           CASE(every_panel_shape), CASE(sizes_across_cache_blocks),
           CASE(epilogues_across_cache_blocks), CASE(long_inner_sizes),
           CASE(vectors_gain_and_lose_an_axis), CASE(batches_broadcast),
           CASE(batches_of_small_matrices), CASE(attention_shaped_batches), CASE(empty_operands),
           CASE(sliced_operands), CASE(rows_that_skip_or_run_backwards),
           CASE(an_infinity_stays_in_its_row), CASE(real_values_keep_f32_accuracy),
           CASE(half_types_accumulate_in_f32), CASE(integers_multiply_exactly),
           CASE(epilogues_see_the_whole_sum), CASE(scales_residuals_and_clamps),
           CASE(cpu_equal_columns_give_equal_results), CASE(products_of_products))
