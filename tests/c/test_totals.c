/* Totals are right or are errors: integers that do not fit, products whose parts overflow, and
 * spreads about a large mean. */
#include "support.h"

#include <math.h>

static tnw_tensor *vector(tnw_dtype dtype, const double *values, int64_t count) {
    return upload_vector(test_context(), dtype, values, count);
}

/* Stored, and with no range known. */
static tnw_tensor *filled(tnw_dtype dtype, const int64_t *shape, int rank, double value) {
    tnw_tensor *t = tnw_cast(tnw_full(test_context(), TNW_F32, shape, rank, value), dtype);
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    return t;
}

static void expect_fault(int line, tnw_tensor *t, const char *part) {
    size_t bytes = tnw_nbytes(t);
    check_int(__FILE__, line, "the read", tnw_read(t, check_alloc(bytes, 1), bytes),
              TNW_ERROR_VALUE);
    check_contains(__FILE__, line, "its error", tnw_last_error(test_context()), part);
}

#define EXPECT_OVERFLOW(t) expect_fault(__LINE__, t, "sum as floats")

static tnw_tensor *sum(tnw_tensor *x) { return tnw_sum(x, TNW_ALL_AXES, false); }
static tnw_tensor *product(tnw_tensor *x) { return tnw_prod(x, TNW_ALL_AXES, false); }

static void integer_totals_that_do_not_fit_are_errors(void) {
    tnw_tensor *counting = tnw_arange(test_context(), TNW_I32, 0, 100000, 1);
    EXPECT_OVERFLOW(sum(counting));
    EXPECT_OVERFLOW(tnw_cast(sum(tnw_neg(counting)), TNW_F32));
    EXPECT_OVERFLOW(tnw_cumsum(counting, 0));
    EXPECT_OVERFLOW(tnw_matmul(counting, counting));
    EXPECT_OVERFLOW(
        sum(tnw_broadcast_to(filled(TNW_U8, TNW_SHAPE(3000, 1), 200), TNW_SHAPE(3000, 12000))));
    EXPECT_OVERFLOW(sum(vector(TNW_I32, VALUES(INT32_MAX, 1))));
    EXPECT_OVERFLOW(sum(vector(TNW_I32, VALUES(INT32_MIN, -1))));
    EXPECT_OVERFLOW(sum(vector(TNW_U32, VALUES(UINT32_MAX, 1))));
    EXPECT_OVERFLOW(product(vector(TNW_I32, VALUES(65536, 65536))));
    EXPECT_OVERFLOW(product(filled(TNW_I32, TNW_SHAPE(300), 2)));
    EXPECT_OVERFLOW(tnw_cumprod(filled(TNW_I32, TNW_SHAPE(31), 2), 0));
    tnw_tensor *bytes = vector(TNW_U8, VALUES(16, 3));
    EXPECT_OVERFLOW(tnw_matmul(bytes, bytes));
    tnw_tensor *first = vector(TNW_I32, VALUES(0, 0)), *large = vector(TNW_I32, VALUES(2e9, 2e9));
    EXPECT_OVERFLOW(tnw_scatter_add(first, first, large, 0));
    EXPECT_OVERFLOW(tnw_scatter_add(bytes, first, vector(TNW_U8, VALUES(200, 40)), 0));
    tnw_tensor *ones = vector(TNW_I32, VALUES(1, 0)), *row = tnw_reshape(large, TNW_SHAPE(1, 1, 2));
    EXPECT_OVERFLOW(tnw_linear(large, tnw_expand_dims(ones, 0), tnw_slice(large, 0, 0, 1, 1)));
    EXPECT_OVERFLOW(tnw_conv1d(row, filled(TNW_I32, TNW_SHAPE(1, 1, 2), 1), NULL, NULL));
}

static void integer_totals_that_fit_are_exact(void) {
    EXPECT_VALUES(sum(vector(TNW_I32, VALUES(INT32_MAX - 1, 1))), INT32_MAX);
    EXPECT_VALUES(sum(vector(TNW_I32, VALUES(INT32_MIN + 1, -1))), INT32_MIN);
    EXPECT_VALUES(sum(vector(TNW_U32, VALUES(UINT32_MAX - 1, 1))), UINT32_MAX);
    EXPECT_VALUES(sum(vector(TNW_I32, VALUES(2e9, 2e9, -2e9, -2e9, 7))), 7);
    EXPECT_VALUES(product(vector(TNW_I32, VALUES(2e9, 2e9, 2e9, 2e9, 2e9, 0))), 0);
    EXPECT_VALUES(product(vector(TNW_I32, VALUES(-65536, 32768))), INT32_MIN);
}

static void a_named_dtype_wraps(void) {
    tnw_tensor *counting = tnw_arange(test_context(), TNW_I32, 0, 100000, 1);
    tnw_tensor *bytes = vector(TNW_U8, VALUES(200, 100, 3));
    EXPECT_VALUES(tnw_sum_as(counting, TNW_I32, TNW_ALL_AXES, false), 704982704);
    EXPECT_CLOSE(tnw_sum_as(counting, TNW_F32, TNW_ALL_AXES, false), VALUES(4999950000), 1e-6, 0);
    EXPECT_VALUES(tnw_sum_as(bytes, TNW_U8, TNW_ALL_AXES, false), 47);
    EXPECT_VALUES(tnw_prod_as(bytes, TNW_U8, TNW_ALL_AXES, false), 96);
    EXPECT_VALUES(tnw_cumsum_as(bytes, TNW_U8, 0), 200, 44, 47);
    EXPECT_VALUES(tnw_cumprod_as(bytes, TNW_U8, 0), 200, 32, 96);
    EXPECT_ERROR(tnw_sum_as(bytes, TNW_I64, TNW_ALL_AXES, false), TNW_ERROR_TYPE, "i64");
}

static void signed_meets_unsigned(void) {
    tnw_tensor *u = vector(TNW_U32, VALUES(3e9, UINT32_MAX, 5, 0));
    tnw_tensor *i = vector(TNW_I32, VALUES(5, -1, 5, -3));
    EXPECT_VALUES(tnw_greater(u, i), 1, 1, 0, 1);
    EXPECT_VALUES(tnw_greater_equal(i, u), 0, 0, 1, 0);
    EXPECT_VALUES(tnw_equal(u, i), 0, 0, 1, 0);
    EXPECT_VALUES(tnw_less(i, tnw_integer(test_context(), 3000000000)), 1, 1, 1, 1);
    expect_fault(__LINE__, tnw_maximum(u, i), "cast both");
    expect_fault(__LINE__, tnw_concat((tnw_tensor *[]){u, i}, 2, 0), "cast both");
    EXPECT_VALUES(tnw_add(tnw_slice(u, 0, 2, 4, 1), tnw_slice(i, 0, 2, 4, 1)), 10, -3);
}

static void products_do_not_overflow_in_their_parts(void) {
    static const double factors[] = {1e6, 2, -1e30};
    static const int64_t lengths[] = {21, 300, 5000};
    for (size_t i = 0; i < COUNT(factors); i++) {
        double *values = check_alloc((size_t)lengths[i], sizeof *values);
        double *zeros = check_alloc((size_t)lengths[i], sizeof *zeros);
        for (int64_t j = 1; j < lengths[i]; j++)
            values[j] = (float)factors[i];
        EXPECT_CLOSE(tnw_abs(tnw_cumprod(vector(TNW_F32, values, lengths[i]), 0)), zeros,
                     lengths[i], 0, 0);
        EXPECT_VALUES(tnw_abs(product(vector(TNW_F32, values, lengths[i]))), 0);
    }
    tnw_tensor *x = vector(TNW_F32, VALUES(0x1p-100, 1, 1, 1, 1, 1, 1, 1, 0x1p100, 0x1p100));
    EXPECT_VALUES(tnw_slice(tnw_cumprod(x, 0), 0, 7, 10, 1), 0x1p-100, 1, 0x1p100);
    EXPECT_VALUES(product(x), 0x1p100);
    EXPECT_VALUES(product(tnw_reciprocal(x)), 0x1p-100);
    EXPECT_VALUES(tnw_cumprod(vector(TNW_F32, VALUES(0x1.8p127, 1, 2, -INFINITY, 0)), 0), 0x1.8p127,
                  0x1.8p127, INFINITY, -INFINITY, NAN);
}

static void a_constant_has_no_spread(void) {
    tnw_tensor *x = filled(TNW_F32, TNW_SHAPE(768, 1), 1000.1), *row = tnw_transpose(x, 0, 1);
    double *zeros = check_alloc(768, sizeof *zeros);
    EXPECT_CLOSE(tnw_layer_norm(row, 1, NULL, NULL, 1e-5), zeros, 768, 0, 0);
    EXPECT_CLOSE(tnw_batch_norm_training(x, NULL, NULL, NULL, NULL, 0.1, 1e-5), zeros, 768, 0, 0);
    EXPECT_VALUES(tnw_var(x, TNW_ALL_AXES, false, 0), 0);
    tnw_tensor *slope, *spread = tnw_std(x, TNW_ALL_AXES, false, 1);
    CHECK_INT(tnw_grad(spread, &x, 1, &slope), TNW_OK);
    EXPECT_CLOSE(slope, zeros, 768, 0, 0);
    EXPECT_VALUES(spread, 0);
}

CHECK_MAIN(CASE(integer_totals_that_do_not_fit_are_errors), CASE(integer_totals_that_fit_are_exact),
           CASE(a_named_dtype_wraps), CASE(signed_meets_unsigned),
           CASE(products_do_not_overflow_in_their_parts), CASE(a_constant_has_no_spread))
