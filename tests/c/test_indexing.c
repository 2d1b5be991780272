/* take, gather and scatter_add, and indices out of range. */
#include "model.h"

static tnw_tensor *tensor(tnw_dtype dtype, array a) {
    return array_upload(test_context(), dtype, a);
}

static tnw_tensor *indices_of(const double *values, int64_t count) {
    return upload_vector(test_context(), TNW_I32, values, count);
}

/* The element of x that element `flat` of the indices picks. */
static double *picked(array x, array indices, int axis, int64_t flat) {
    int64_t at[TNW_MAX_RANK], index = (int64_t)indices.values[flat];
    array_position(indices, flat, at);
    at[axis] = index < 0 ? index + x.shape[axis] : index;
    return array_at(x, at, x.rank);
}

static array gathered(array x, array indices, int axis) {
    array out = array_zeros(indices.shape, indices.rank);
    for (int64_t i = 0; i < out.count; i++)
        out.values[i] = *picked(x, indices, axis, i);
    return out;
}

static array random_indices(array x, int axis, int64_t length) {
    int64_t size = x.shape[axis];
    x.shape[axis] = length;
    return array_ints(x.shape, x.rank, -size, size - 1);
}

static void take_on_each_axis(void) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_F16, TNW_U8};
    array x = array_counting(TNW_SHAPE(4, 5, 8));
    for (int axis = 0; axis < 3; axis++) {
        check_note("axis %d", axis);
        int64_t along[] = {1, 1, 1}, shape[] = {4, 5, 8};
        along[axis] = shape[axis] = 7;
        array list = array_ints(TNW_SHAPE(7), -x.shape[axis], x.shape[axis] - 1);
        array spread = array_broadcast(array_reshape(list, along, 3), shape, 3);
        EXPECT_ARRAY(tnw_take(tensor(dtypes[axis], x), tensor(TNW_I32, list), axis),
                     gathered(x, spread, axis));
    }
}

static void take_puts_the_axes_of_the_indices_in_place(void) {
    tnw_tensor *x = tensor(TNW_F32, array_counting(TNW_SHAPE(2, 3)));
    tnw_tensor *grid = upload(test_context(), TNW_U8, TNW_SHAPE(2, 2), (double[]){2, 0, 1, 1});
    EXPECT_SHAPE(tnw_take(x, grid, -1), TNW_SHAPE(2, 2, 2));
    EXPECT_VALUES(tnw_take(x, grid, -1), 3, 1, 2, 2, 6, 4, 5, 5);
    EXPECT_VALUES(tnw_take(tnw_transpose(x, 0, 1), tnw_integer(test_context(), -1), 0), 3, 6);
    EXPECT_ARRAY(tnw_take(x, indices_of(NULL, 0), 0), array_zeros(TNW_SHAPE(0, 3)));
}

static void gather_on_each_axis(void) {
    array x = array_counting(TNW_SHAPE(3, 5, 6));
    for (int axis = 0; axis < 3; axis++) {
        check_note("axis %d", axis);
        array indices = random_indices(x, axis, 9);
        EXPECT_ARRAY(tnw_gather(tensor(TNW_F32, x), tensor(TNW_I32, indices), axis),
                     gathered(x, indices, axis));
    }
}

static void gather_broadcasts_and_takes_computed_indices(void) {
    array x = array_reals(TNW_SHAPE(5, 9), -1, 1), row = array_ints(TNW_SHAPE(1, 4), 0, 8);
    tnw_tensor *t = tensor(TNW_F32, x);
    EXPECT_ARRAY(tnw_gather(t, tensor(TNW_I32, row), 1),
                 gathered(x, array_broadcast(row, TNW_SHAPE(5, 4)), 1));
    EXPECT_ARRAY(tnw_gather(t, tnw_argmax(t, TNW_AXES(1), true), 1),
                 array_reduce(x, 2, true, fold_max));
}

static void scatter_add_sums_what_collides(void) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_I32, TNW_F16, TNW_U32};
    for (int i = 0; i < 4; i++) {
        int axis = i % 3;
        check_note("%s, axis %d", tnw_dtype_name(dtypes[i]), axis);
        array x = array_ints(TNW_SHAPE(3, 5, 6), 0, 9), indices = random_indices(x, axis, 100);
        array values = array_ints(indices.shape, 3, 0, 9), want = array_broadcast(x, x.shape, 3);
        for (int64_t j = 0; j < values.count; j++)
            *picked(want, indices, axis, j) += values.values[j];
        tnw_tensor *base = tensor(dtypes[i], x);
        EXPECT_ARRAY(
            tnw_scatter_add(base, tensor(TNW_I32, indices), tensor(dtypes[i], values), axis), want);
        EXPECT_ARRAY(base, x);
    }
}

static void scatter_add_broadcasts(void) {
    tnw_context *ctx = test_context();
    array bins = array_ints(TNW_SHAPE(20000), 0, 2), counts = array_zeros(TNW_SHAPE(3));
    for (int64_t i = 0; i < bins.count; i++)
        counts.values[(int)bins.values[i]]++;
    EXPECT_ARRAY(tnw_scatter_add(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(3)), tensor(TNW_I32, bins),
                                 tnw_scalar(ctx, 1), 0),
                 counts);
    tnw_tensor *rows = tnw_expand_dims(indices_of(VALUES(2, 0, 2)), 1);
    tnw_tensor *values = tensor(TNW_F32, array_counting(TNW_SHAPE(3, 2)));
    EXPECT_VALUES(tnw_scatter_add(tnw_ones(ctx, TNW_F32, TNW_SHAPE(3, 2)), rows, values, 0), 4, 5,
                  1, 1, 7, 9);
}

static tnw_tensor *scatter_ones(tnw_tensor *x, tnw_tensor *indices, int axis) {
    return tnw_scatter_add(x, indices, tnw_scalar(test_context(), 1), axis);
}

static tnw_tensor *(*const indexers[])(tnw_tensor *, tnw_tensor *, int) = {tnw_take, tnw_gather,
                                                                           scatter_ones};

static void host_indices_are_checked_at_the_call(void) {
    tnw_tensor *x = tensor(TNW_F32, array_counting(TNW_SHAPE(3)));
    tnw_tensor *huge = upload_vector(test_context(), TNW_U32, VALUES(UINT32_MAX));
    for (size_t i = 0; i < COUNT(indexers); i++) {
        check_note("indexer %d", (int)i);
        EXPECT_ERROR(indexers[i](x, indices_of(VALUES(0, 3)), 0), TNW_ERROR_INDEX, "3");
        EXPECT_ERROR(indexers[i](x, indices_of(VALUES(-4, 0)), 0), TNW_ERROR_INDEX, "-4");
        EXPECT_ERROR(indexers[i](x, huge, 0), TNW_ERROR_INDEX, "4294967295");
        EXPECT_ERROR(indexers[i](x, x, 0), TNW_ERROR_TYPE, "f32");
    }
}

static void expect_index_error_at_read(tnw_tensor *t) {
    CHECK_INT(tnw_read(t, check_alloc(tnw_nbytes(t), 1), tnw_nbytes(t)), TNW_ERROR_INDEX);
    CHECK_CONTAINS(tnw_last_error(test_context()), "range");
}

static void computed_indices_are_checked_by_the_read(void) {
    tnw_tensor *x = tensor(TNW_F32, array_counting(TNW_SHAPE(3)));
    for (size_t i = 0; i < COUNT(indexers); i++) {
        check_note("indexer %d", (int)i);
        tnw_tensor *bad = indexers[i](x, tnw_neg(indices_of(VALUES(0, -3))), 0);
        expect_index_error_at_read(bad);
        expect_index_error_at_read(bad);
        expect_index_error_at_read(tnw_sum(bad, TNW_ALL_AXES, false));
        expect_index_error_at_read(indexers[i](x, tnw_neg(indices_of(VALUES(4, 0))), 0));
        CHECK(DOWNLOAD(indexers[i](x, tnw_neg(indices_of(VALUES(3, -2))), 0)));
    }
    tnw_tensor *huge = tnw_bitwise_not(upload_vector(test_context(), TNW_U32, VALUES(0)));
    expect_index_error_at_read(tnw_take(x, huge, 0));
}

static void where_and_maximum_keep_the_range_of_indices(void) {
    tnw_tensor *x = tensor(TNW_F32, array_counting(TNW_SHAPE(3)));
    tnw_tensor *first = indices_of(VALUES(1, 0)), *good = indices_of(VALUES(2, 1));
    tnw_tensor *high = indices_of(VALUES(3, 0)), *low = indices_of(VALUES(0, -4));
    EXPECT_VALUES(tnw_take(x, tnw_where(first, low, high), 0), 1, 1);
    EXPECT_VALUES(tnw_take(x, tnw_maximum(low, good), 0), 3, 2);
    expect_index_error_at_read(tnw_take(x, tnw_where(first, high, good), 0));
    expect_index_error_at_read(tnw_take(x, tnw_where(first, good, low), 0));
    expect_index_error_at_read(tnw_take(x, tnw_where(first, good, tnw_add(low, low)), 0));
    expect_index_error_at_read(tnw_take(x, tnw_maximum(good, high), 0));
    expect_index_error_at_read(tnw_take(x, tnw_maximum(low, low), 0));
}

static void an_index_error_spares_unrelated_tensors(void) {
    tnw_tensor *x = tensor(TNW_F32, array_counting(TNW_SHAPE(3)));
    tnw_tensor *bad = tnw_take(x, tnw_neg(indices_of(VALUES(0, -7))), 0);
    tnw_tensor *good = tnw_take(x, tnw_neg(indices_of(VALUES(0, -2))), 0), *other = tnw_neg(x);
    tnw_eval((tnw_tensor *[]){bad, good, other}, 3);
    EXPECT_VALUES(other, -1, -2, -3);
    EXPECT_VALUES(good, 1, 3);
    expect_index_error_at_read(tnw_add(bad, good));
    EXPECT_VALUES(tnw_neg(good), -1, -3);
    EXPECT_VALUES(x, 1, 2, 3);
    CHECK_INT(tnw_context_status(test_context()), TNW_OK);
}

CHECK_MAIN(CASE(take_on_each_axis), CASE(take_puts_the_axes_of_the_indices_in_place),
           CASE(gather_on_each_axis), CASE(gather_broadcasts_and_takes_computed_indices),
           CASE(scatter_add_sums_what_collides), CASE(scatter_add_broadcasts),
           CASE(host_indices_are_checked_at_the_call),
           CASE(computed_indices_are_checked_by_the_read),
           CASE(where_and_maximum_keep_the_range_of_indices),
           CASE(an_index_error_spares_unrelated_tensors))
