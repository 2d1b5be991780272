/* Reductions and softmax. */
#include "model.h"

#include <float.h>
#include <math.h>

static double fold_prod(const double *values, int64_t count) {
    double product = 1;
    for (int64_t i = 0; i < count; i++)
        product *= values[i];
    return product;
}

static double fold_mean(const double *values, int64_t count) {
    return fold_sum(values, count) / (double)count;
}

static double fold_argmin(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(values[best]); i++)
        if (!(values[i] >= values[best]))
            best = i;
    return (double)best;
}

static double fold_min(const double *values, int64_t count) {
    return values[(int64_t)fold_argmin(values, count)];
}

static double fold_var(const double *values, int64_t count) {
    double mean = fold_mean(values, count), total = 0;
    for (int64_t i = 0; i < count; i++)
        total += (values[i] - mean) * (values[i] - mean);
    return total / (double)count;
}

static tnw_tensor *population_var(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return tnw_var(x, axes, count, keepdims, 0);
}

typedef enum reduction { SUM, MAX, ARGMIN, MIN, ARGMAX, PROD, MEAN, VAR, REDUCTIONS } reduction;

static const struct {
    const char *name;
    tnw_tensor *(*run)(tnw_tensor *, const int64_t *, int, bool);
    array_fold *fold;
    double relative;
} reductions[] = {{"sum", tnw_sum, fold_sum, 0},          {"max", tnw_max, fold_max, 0},
                  {"argmin", tnw_argmin, fold_argmin, 0}, {"min", tnw_min, fold_min, 0},
                  {"argmax", tnw_argmax, fold_argmax, 0}, {"prod", tnw_prod, fold_prod, 1e-5},
                  {"mean", tnw_mean, fold_mean, 1e-6},    {"var", population_var, fold_var, 1e-5}};

static tnw_tensor *tensor(tnw_dtype dtype, array a) {
    return array_upload(test_context(), dtype, a);
}

static tnw_tensor *vector(tnw_dtype dtype, const double *values, int64_t count) {
    return upload_vector(test_context(), dtype, values, count);
}

static void check_reduction(reduction r, tnw_tensor *t, array a, unsigned mask, bool keepdims) {
    int64_t axes[TNW_MAX_RANK] = {0};
    int count = 0;
    for (int i = 0; i < a.rank; i++)
        if (mask >> i & 1)
            axes[count++] = keepdims ? i - a.rank : i;
    check_note("%s of %s [%d,...,%d], axis mask %u", reductions[r].name,
               tnw_dtype_name(tnw_tensor_dtype(t)), (int)a.shape[0], (int)a.shape[a.rank - 1],
               mask);
    EXPECT_ARRAY_CLOSE(reductions[r].run(t, axes, count, keepdims),
                       array_reduce(a, mask, keepdims, reductions[r].fold), reductions[r].relative,
                       0);
}

static void sum_and_argmin_over_every_set_of_axes(void) {
    array a = array_ints(TNW_SHAPE(3, 4, 5, 6), -20, 20);
    tnw_tensor *t = tensor(TNW_F32, a);
    for (unsigned mask = 0; mask < 16; mask++) {
        check_reduction(SUM, t, a, mask, mask % 3 == 0);
        check_reduction(ARGMIN, t, a, mask, mask % 3 == 1);
    }
}

static void every_reduction_over_rows_columns_and_all(void) {
    array a = array_ints(TNW_SHAPE(7, 9), 1, 3);
    tnw_tensor *t = tensor(TNW_F32, a);
    for (int r = 0; r < REDUCTIONS; r++)
        for (unsigned mask = 1; mask < 4; mask++)
            check_reduction((reduction)r, t, a, mask, r % 2);
}

static void every_kind_of_shape(void) {
    static const int64_t shapes[][2] = {
        {1, 300001}, {20001, 3}, {3, 20001}, {257, 260}, {64, 1024}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        array a = array_ints(shapes[i], 2, -50, 50);
        tnw_tensor *t = tensor(TNW_F32, a);
        for (unsigned mask = 1; mask < 3; mask++) {
            check_reduction(SUM, t, a, mask, false);
            check_reduction(ARGMAX, t, a, mask, false);
        }
    }
}

static void lengths_around_workgroup_sizes(void) {
    for (int64_t power = 4; power <= 65536; power *= 4)
        for (int64_t n = power - 1; n <= power + 1; n++) {
            array a = array_ints(TNW_SHAPE(2, n), -99, -1);
            a.values[n - 1] = -0.5; /* below zero, so that padding must not count */
            check_reduction(MAX, tensor(TNW_F32, a), a, 2, false);
            check_reduction(SUM, tensor(TNW_F32, a), a, 2, false);
        }
}

static void a_row_of_200000_ones(void) {
    tnw_tensor *ones = tnw_ones(test_context(), TNW_F32, TNW_SHAPE(200000));
    EXPECT_VALUES(tnw_sum(ones, TNW_ALL_AXES, false), 200000);
    EXPECT_VALUES(tnw_mean(tnw_cast(ones, TNW_F16), TNW_ALL_AXES, false), 1);
}

static void integers_reduce_exactly(void) {
    array wide = array_ints(TNW_SHAPE(3, 50), 20000000, 40000000);
    array high = array_ints(TNW_SHAPE(3, 50), 1, UINT32_MAX);
    array bytes = array_ints(TNW_SHAPE(3, 50), 0, 255), truths = array_ints(TNW_SHAPE(3, 50), 0, 1);
    for (int r = SUM; r <= ARGMIN; r++) {
        check_reduction((reduction)r, tensor(TNW_I32, wide), wide, 2, false);
        check_reduction((reduction)(r + 1), tensor(TNW_U32, high), high, 2, false);
        check_reduction((reduction)r, tensor(TNW_U8, bytes), bytes, 2, false);
        check_reduction((reduction)r, tensor(TNW_BOOL, truths), truths, 1, false);
    }
    check_reduction(MEAN, tensor(TNW_U8, bytes), bytes, 3, false);
    EXPECT_VALUES(tnw_prod(vector(TNW_I32, VALUES(-3, 65537, 1001)), TNW_ALL_AXES, false),
                  -196807611);
    EXPECT_VALUES(tnw_max(vector(TNW_I32, VALUES(INT32_MIN, -5)), TNW_ALL_AXES, false), -5);
    CHECK_INT(tnw_tensor_dtype(tnw_sum(tensor(TNW_U8, bytes), TNW_ALL_AXES, false)), TNW_U32);
    CHECK_INT(tnw_tensor_dtype(tnw_sum(tensor(TNW_BOOL, truths), TNW_ALL_AXES, false)), TNW_I32);
}

static void half_types_accumulate_in_f32(void) {
    array ones = array_ints(TNW_SHAPE(40960), 1, 1);
    check_reduction(SUM, tensor(TNW_F16, ones), ones, 1, false);
    check_reduction(SUM, tensor(TNW_BF16, ones), ones, 1, false);
}

static void the_first_nan_wins(void) {
    EXPECT_VALUES(tnw_max(vector(TNW_F32, VALUES(1, NAN)), TNW_ALL_AXES, false), NAN);
    array a = array_ints(TNW_SHAPE(3, 5001), -50, 50);
    a.values[4000] = a.values[4999] = NAN;
    a.values[5001] = -NAN;
    for (int r = SUM; r <= ARGMAX; r++)
        check_reduction((reduction)r, tensor(TNW_F32, a), a, 2, false);
}

static void infinities_are_ordinary_values(void) {
    tnw_tensor *low = vector(TNW_F32, VALUES(-INFINITY, -INFINITY));
    EXPECT_VALUES(tnw_max(low, TNW_ALL_AXES, false), -INFINITY);
    EXPECT_VALUES(tnw_argmax(low, TNW_ALL_AXES, false), 0);
    EXPECT_VALUES(tnw_sum(low, TNW_ALL_AXES, false), -INFINITY);
    EXPECT_VALUES(tnw_min(vector(TNW_F32, VALUES(INFINITY, INFINITY)), TNW_ALL_AXES, false),
                  INFINITY);
    EXPECT_VALUES(tnw_argmax(vector(TNW_F32, VALUES(-0.0, 0.0)), TNW_ALL_AXES, false), 0);
}

static void reducing_nothing(void) {
    tnw_tensor *empty = tensor(TNW_F32, array_zeros(TNW_SHAPE(2, 0)));
    EXPECT_VALUES(tnw_sum(empty, TNW_AXES(1), false), 0, 0);
    EXPECT_VALUES(tnw_prod(empty, TNW_AXES(1), false), 1, 1);
    EXPECT_VALUES(tnw_mean(empty, TNW_AXES(1), false), NAN, NAN);
    EXPECT_ARRAY(tnw_max(empty, TNW_AXES(0), false), array_zeros(TNW_SHAPE(0)));
    EXPECT_ERROR(tnw_max(empty, TNW_AXES(1), false), TNW_ERROR_VALUE, "max");
    EXPECT_ERROR(tnw_argmin(empty, TNW_ALL_AXES, false), TNW_ERROR_VALUE, "argmin");
    EXPECT_VALUES(tnw_sum(tnw_scalar(test_context(), 3), TNW_ALL_AXES, false), 3);
}

static void variance_survives_a_large_mean(void) {
    tnw_tensor *x = vector(TNW_F32, VALUES(100001, 100002, 100003, 100006));
    EXPECT_CLOSE(tnw_var(x, TNW_ALL_AXES, false, 0), VALUES(3.5), 1e-6, 0);
    EXPECT_CLOSE(tnw_var(x, TNW_ALL_AXES, false, 1), VALUES(14.0 / 3), 1e-6, 0);
}

static void long_sums_are_accurate_and_repeat(void) {
    array a = array_reals(TNW_SHAPE(1000003), 0, 1);
    tnw_tensor *t = tensor(TNW_F32, a);
    const double *first = DOWNLOAD(tnw_sum(t, TNW_ALL_AXES, false));
    REQUIRE(first);
    CHECK_NEAR(*first, fold_sum(a.values, a.count), 1e-6, 0);
    for (int i = 0; i < 4; i++)
        EXPECT_CLOSE(tnw_sum(t, TNW_ALL_AXES, false), first, 1, 0, 0);
}

/* Such rows are searched in one pass if they are stored, or else in chunks. Each has its extreme
 * twice, or a NaN after it. */
static void the_first_extreme_of_a_long_row(void) {
    enum { LENGTH = 70001 };
    static const int64_t places[][2] = {
        {0, 9}, {1059, 1060}, {40000, 69999}, {LENGTH - 1, LENGTH - 1}};
    array a = array_ints(TNW_SHAPE(4, LENGTH), -9, 9);
    for (int row = 0; row < 4; row++)
        a.values[row * LENGTH + places[row][0]] = a.values[row * LENGTH + places[row][1]] = 10;
    a.values[2 * LENGTH + 50000] = NAN;
    tnw_tensor *x = array_upload(test_context(), TNW_F32, a);
    EXPECT_VALUES(tnw_argmax(x, TNW_AXES(1), false), 0, 1059, 50000, LENGTH - 1);
    EXPECT_VALUES(tnw_argmin(tnw_neg(x), TNW_AXES(1), false), 0, 1059, 50000, LENGTH - 1);
    EXPECT_VALUES(tnw_argmin(tnw_neg(x), TNW_ALL_AXES, false), 2 * LENGTH + 50000);
}

/* The rows are aligned, and their slices are not. */
static void extremes_of_stored_rows_of_each_float(void) {
    enum { LENGTH = 4100 };
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_F16, TNW_BF16};
    array a = array_ints(TNW_SHAPE(4, LENGTH), -200, 200);
    for (int i = 0; i < LENGTH; i++) {
        a.values[i] = i % 3 ? 0.0 : -0.0;
        a.values[LENGTH + i] = i < LENGTH - 1 ? -INFINITY : INFINITY;
    }
    a.values[2 * LENGTH + 4000] = -NAN;
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        tnw_tensor *x = tensor(dtypes[i], a), *rest = tnw_slice(x, 1, 1, TNW_NONE, 1);
        EXPECT_ARRAY(tnw_argmax(x, TNW_AXES(1), false), array_reduce(a, 2, false, fold_argmax));
        EXPECT_ARRAY(tnw_argmin(x, TNW_AXES(1), false), array_reduce(a, 2, false, fold_argmin));
        EXPECT_VALUES(tnw_argmax(tnw_slice(rest, 0, 0, 3, 1), TNW_AXES(1), false), 0, LENGTH - 2,
                      3999);
    }
}

/* The points are read many times, with a stride, and the ops on their distances are done once. */
static void sums_over_all_pairs(void) {
    enum { N = 260 };
    array p = array_ints(TNW_SHAPE(N, 3), -3, 3), want = array_zeros(TNW_SHAPE(N, 3));
    for (int64_t pair = 0; pair < N * N; pair++) {
        double d[3], weight = 1;
        for (int c = 0; c < 3; c++) {
            d[c] = p.values[pair % N * 3 + c] - p.values[pair / N * 3 + c];
            weight += d[c] * d[c];
        }
        for (int c = 0; c < 3; c++)
            want.values[pair / N * 3 + c] += d[c] * weight;
    }
    tnw_tensor *x = array_upload(test_context(), TNW_F32, p);
    tnw_tensor *d = tnw_sub(tnw_expand_dims(x, 0), tnw_expand_dims(x, 1));
    tnw_tensor *weight =
        tnw_add(tnw_sum(tnw_mul(d, d), TNW_AXES(2), true), tnw_scalar(test_context(), 1));
    EXPECT_ARRAY(tnw_sum(tnw_mul(d, weight), TNW_AXES(1), false), want);
}

static void softmax_of_short_and_long_rows(void) {
    static const int64_t shapes[][2] = {{5, 1}, {301, 10}, {9, 257}, {3, 8192}, {2, 70001}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        check_note("rows of %d", (int)shapes[i][1]);
        array a = array_reals(shapes[i], 2, 990, 1010);
        EXPECT_ARRAY_CLOSE(tnw_softmax(tensor(TNW_F32, a), -1), array_softmax(a), 1e-5, 0);
        EXPECT_ARRAY_CLOSE(tnw_log_softmax(tensor(TNW_F32, a), 1), array_log_softmax(a), 1e-6,
                           1e-6);
    }
}

static void softmax_of_columns_and_transposes(void) {
    array a = array_reals(TNW_SHAPE(2, 37, 20), -5, 5), want = array_softmax(array_transpose(a));
    tnw_tensor *t = tensor(TNW_F32, a);
    EXPECT_ARRAY_CLOSE(tnw_softmax(tnw_transpose(t, 1, 2), -1), want, 1e-5, 0);
    EXPECT_ARRAY_CLOSE(tnw_softmax(t, 1), array_transpose(want), 1e-5, 0);
}

static void softmax_of_extreme_values(void) {
    EXPECT_VALUES(tnw_softmax(vector(TNW_F32, VALUES(-FLT_MAX, -FLT_MAX)), 0), 0.5, 0.5);
    EXPECT_VALUES(tnw_softmax(vector(TNW_F32, VALUES(-INFINITY, 3)), 0), 0, 1);
    EXPECT_VALUES(tnw_softmax(vector(TNW_F32, VALUES(FLT_MAX, -FLT_MAX)), 0), 1, 0);
    EXPECT_VALUES(tnw_softmax(vector(TNW_F32, VALUES(NAN, 3)), 0), NAN, NAN);
    EXPECT_VALUES(tnw_softmax(vector(TNW_F32, VALUES(-INFINITY, -INFINITY)), 0), NAN, NAN);
    EXPECT_VALUES(tnw_log_softmax(vector(TNW_F32, VALUES(0, -1000)), 0), 0, -1000);
    EXPECT_VALUES(tnw_softmax(vector(TNW_F16, VALUES(60000, 60000)), 0), 0.5, 0.5);
}

/* Each row is its first value throughout, but for its second at the end. */
static void softmax_of_long_rows_of_extreme_values(void) {
    enum { ROWS = 6, LENGTH = 40000 };
    static const double rows[ROWS][2] = {{-INFINITY, 3},       {-FLT_MAX, FLT_MAX},
                                         {-FLT_MAX, -FLT_MAX}, {3, NAN},
                                         {3, INFINITY},        {-INFINITY, -INFINITY}};
    array a = array_zeros(TNW_SHAPE(ROWS, LENGTH));
    for (int64_t i = 0; i < a.count; i++)
        a.values[i] = rows[i / LENGTH][i % LENGTH == LENGTH - 1];
    tnw_tensor *shares = tnw_softmax(tensor(TNW_F32, a), 1);
    EXPECT_CLOSE(tnw_slice(shares, 1, LENGTH - 2, LENGTH, 1),
                 VALUES(0, 1, 0, 1, 1.0 / LENGTH, 1.0 / LENGTH, NAN, NAN, NAN, NAN, NAN, NAN), 1e-6,
                 0);
}

/* That of log_softmax's first element is 1 there, less the softmax. */
static void a_long_softmax_has_its_gradient(void) {
    array a = array_reals(TNW_SHAPE(1, 40001), -5, 5), want = array_softmax(a);
    for (int64_t i = 0; i < want.count; i++)
        want.values[i] = (i == 0) - want.values[i];
    tnw_tensor *x = tensor(TNW_F32, a), *gradient;
    tnw_tensor *first = tnw_slice(tnw_log_softmax(x, 1), 1, 0, 1, 1);
    CHECK_INT(tnw_grad(tnw_sum(first, TNW_ALL_AXES, false), &x, 1, &gradient), TNW_OK);
    EXPECT_ARRAY_CLOSE(gradient, want, 1e-5, 0);
}

CHECK_MAIN(CASE(sum_and_argmin_over_every_set_of_axes),
           CASE(every_reduction_over_rows_columns_and_all), CASE(every_kind_of_shape),
           CASE(lengths_around_workgroup_sizes), CASE(a_row_of_200000_ones),
           CASE(integers_reduce_exactly), CASE(half_types_accumulate_in_f32),
           CASE(the_first_nan_wins), CASE(infinities_are_ordinary_values), CASE(reducing_nothing),
           CASE(variance_survives_a_large_mean), CASE(long_sums_are_accurate_and_repeat),
           CASE(the_first_extreme_of_a_long_row), CASE(extremes_of_stored_rows_of_each_float),
           CASE(sums_over_all_pairs), CASE(softmax_of_short_and_long_rows),
           CASE(softmax_of_columns_and_transposes), CASE(softmax_of_extreme_values),
           CASE(softmax_of_long_rows_of_extreme_values), CASE(a_long_softmax_has_its_gradient))
