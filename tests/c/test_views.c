/* Views, broadcasting, concat and pad. */
#include "model.h"

/* A tensor beside the model of it. */
typedef struct twin {
    tnw_tensor *t;
    array a;
} twin;

static twin twin_of(tnw_dtype dtype, array a) {
    return (twin){array_upload(test_context(), dtype, a), a};
}

static twin random_reshape(twin x) {
    int64_t shape[4] = {1, 1, 1, 1}, left = x.a.count;
    int rank = (int)random_int(1, 4);
    for (int64_t factor = 2; left > 1; factor++)
        for (; left % factor == 0; left /= factor)
            shape[random_int(0, rank - 1)] *= factor;
    return (twin){tnw_reshape(x.t, shape, rank), array_reshape(x.a, shape, rank)};
}

static twin random_permute(twin x) {
    int64_t axes[TNW_MAX_RANK] = {0};
    for (int i = 1; i < x.a.rank; i++) {
        int64_t j = random_int(0, i);
        axes[i] = axes[j];
        axes[j] = i;
    }
    return (twin){tnw_permute(x.t, axes, x.a.rank), array_permute(x.a, axes)};
}

static twin random_slice(twin x) {
    static const int64_t steps[] = {1, 1, 2, 3, -1, -2};
    int axis = (int)random_int(0, x.a.rank - 1);
    int64_t size = x.a.shape[axis], step = steps[random_int(0, COUNT(steps) - 1)];
    int64_t skip = random_int(0, size / 3), span = size - skip - random_int(0, size / 4);
    int64_t first = step > 0 ? skip : size - 1 - skip, stop = first + (step > 0 ? span : -span);
    int64_t length = (span - 1) / (step > 0 ? step : -step) + 1;
    return (twin){tnw_slice(x.t, axis, first, stop < 0 ? TNW_NONE : stop, step),
                  array_slice(x.a, axis, first, length, step)};
}

static twin random_broadcast(twin x) {
    if (x.a.rank > 5 || x.a.count > 2000)
        return x;
    int64_t shape[TNW_MAX_RANK] = {random_int(1, 3)};
    for (int i = 0; i < x.a.rank; i++)
        shape[i + 1] = x.a.shape[i] == 1 ? random_int(1, 4) : x.a.shape[i];
    return (twin){tnw_broadcast_to(x.t, shape, x.a.rank + 1),
                  array_broadcast(x.a, shape, x.a.rank + 1)};
}

static twin random_add(twin x) {
    twin y = twin_of(tnw_tensor_dtype(x.t), array_ints(x.a.shape + x.a.rank - 1, 1, 0, 9));
    return (twin){tnw_add(x.t, y.t), array_add(x.a, y.a)};
}

static twin random_chain(tnw_dtype dtype) {
    static twin (*const steps[])(twin) = {random_reshape,   random_reshape, random_permute,
                                          random_permute,   random_slice,   random_slice,
                                          random_broadcast, random_add};
    int64_t shape[] = {random_int(2, 4), random_int(3, 6), 4 * random_int(1, 4)};
    twin x = twin_of(dtype, array_ints(shape, 3, 0, 190));
    for (int64_t i = random_int(2, 7); i > 0; i--)
        x = steps[random_int(0, COUNT(steps) - 1)](x);
    return x;
}

static void chains_of_views_match_the_model(void) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_I32, TNW_F16, TNW_U8};
    for (int i = 0; i < 60; i++) {
        check_note("chain %d", i);
        twin x = random_chain(dtypes[i % 4]);
        EXPECT_ARRAY(x.t, x.a);
    }
}

static void chains_of_views_feed_reductions_and_products(void) {
    for (int i = 0; i < 16; i++) {
        check_note("chain %d", i);
        twin x = random_chain(TNW_F32);
        int64_t axis = random_int(0, x.a.rank - 1);
        if (i % 2 || x.a.rank < 2) {
            EXPECT_ARRAY(tnw_sum(x.t, &axis, 1, false),
                         array_reduce(x.a, 1u << axis, false, fold_sum));
            continue;
        }
        twin w = twin_of(TNW_F32, array_ints(TNW_SHAPE(x.a.shape[x.a.rank - 1], 3), -2, 2));
        EXPECT_ARRAY(tnw_matmul(x.t, w.t), array_matmul(x.a, w.a));
    }
}

static tnw_tensor *counting(const int64_t *shape, int rank) {
    return array_upload(test_context(), TNW_F32, array_counting(shape, rank));
}

static void slices_follow_python(void) {
    tnw_tensor *x = counting(TNW_SHAPE(5));
    EXPECT_VALUES(tnw_slice(x, 0, -2, TNW_NONE, 1), 4, 5);
    EXPECT_VALUES(tnw_slice(x, -1, -100, 100, 2), 1, 3, 5);
    EXPECT_VALUES(tnw_slice(x, 0, TNW_NONE, TNW_NONE, -1), 5, 4, 3, 2, 1);
    EXPECT_VALUES(tnw_slice(x, 0, 100, -100, -3), 5, 2);
    EXPECT_VALUES(tnw_slice(x, 0, 1, INT64_MAX, INT64_MAX), 2);
    EXPECT_VALUES(tnw_slice(x, 0, TNW_NONE, TNW_NONE, -INT64_MAX), 5);
    EXPECT_SHAPE(tnw_slice(x, 0, 3, 1, 1), TNW_SHAPE(0));
    EXPECT_SHAPE(tnw_slice(x, 0, 4, -1, -1), TNW_SHAPE(0));
}

static void shapes_and_axes(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2, 3));
    EXPECT_SHAPE(tnw_reshape(x, TNW_SHAPE(-1, 1, 2)), TNW_SHAPE(3, 1, 2));
    EXPECT_SHAPE(tnw_expand_dims(x, -1), TNW_SHAPE(2, 3, 1));
    EXPECT_SHAPE(tnw_squeeze(tnw_expand_dims(x, 1), -2), TNW_SHAPE(2, 3));
    EXPECT_SHAPE(tnw_reshape(counting(TNW_SHAPE(1, 1)), TNW_RANK_0), TNW_RANK_0);
    EXPECT_VALUES(tnw_transpose(x, -1, 0), 1, 4, 2, 5, 3, 6);
    EXPECT_VALUES(tnw_permute(x, TNW_AXES(-1, -2)), 1, 4, 2, 5, 3, 6);
    CHECK_INT(tnw_dim(x, -1), 3);
    CHECK_INT(tnw_dim(x, 2), -1);
    CHECK_INT(tnw_shape(x)[0], 2);
    CHECK_INT(tnw_nbytes(x), 24);
}

static void rank_8_permutes(void) {
    const int64_t axes[] = {7, 5, 3, 1, 6, 4, 2, 0};
    twin x = twin_of(TNW_F32, array_counting(TNW_SHAPE(2, 3, 2, 2, 3, 2, 2, 3)));
    EXPECT_ARRAY(tnw_permute(x.t, axes, 8), array_permute(x.a, axes));
}

static void broadcasting_aligns_on_the_right(void) {
    tnw_tensor *row = upload_vector(test_context(), TNW_F32, VALUES(10, 20, 30));
    EXPECT_VALUES(tnw_broadcast_to(row, TNW_SHAPE(2, 3)), 10, 20, 30, 10, 20, 30);
    EXPECT_VALUES(tnw_add(counting(TNW_SHAPE(2, 1)), row), 11, 21, 31, 12, 22, 32);
    EXPECT_VALUES(tnw_add(row, counting(TNW_RANK_0)), 11, 21, 31);
    tnw_tensor *mask = upload(test_context(), TNW_BOOL, TNW_SHAPE(2, 1), (double[]){0, 1});
    EXPECT_VALUES(tnw_where(mask, row, counting(TNW_RANK_0)), 1, 1, 1, 10, 20, 30);
}

static void empty_tensors(void) {
    tnw_tensor *empty = counting(TNW_SHAPE(2, 0)), *column = counting(TNW_SHAPE(2, 1));
    EXPECT_ARRAY(tnw_add(empty, column), array_zeros(TNW_SHAPE(2, 0)));
    EXPECT_ARRAY(tnw_reshape(tnw_exp(empty), TNW_SHAPE(0, 7)), array_zeros(TNW_SHAPE(0, 7)));
    EXPECT_VALUES(tnw_concat((tnw_tensor *[]){empty, column, empty}, 3, 1), 1, 2);
    EXPECT_VALUES(tnw_pad(empty, TNW_SHAPE(0, 0, 1, 0), 7), 7, 7);
}

static void one_tensor_in_two_places(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2));
    x = tnw_add(x, x);
    EXPECT_VALUES(x, 2, 4);
    EXPECT_VALUES(tnw_concat((tnw_tensor *[]){x, x}, 2, 0), 2, 4, 2, 4);
    tnw_tensor *square = counting(TNW_SHAPE(2, 2));
    EXPECT_VALUES(tnw_sub(square, tnw_transpose(square, 0, 1)), 0, -1, 1, 0);
    EXPECT_VALUES(tnw_matmul(square, square), 7, 10, 15, 22);
}

static void concat_on_each_axis(void) {
    static const tnw_dtype dtypes[] = {TNW_F32, TNW_BF16, TNW_U8};
    for (int i = 0; i < 9; i++) {
        int axis = i % 3;
        check_note("%s, axis %d", tnw_dtype_name(dtypes[i / 3]), axis);
        int64_t shape[] = {3, 2, 5};
        twin a = twin_of(dtypes[i / 3], array_ints(shape, 3, 0, 255));
        shape[axis] = 7;
        twin b = twin_of(dtypes[i / 3], array_ints(shape, 3, 0, 255));
        EXPECT_ARRAY(tnw_concat((tnw_tensor *[]){a.t, b.t, a.t}, 3, axis - 3),
                     array_concat(array_concat(a.a, b.a, axis), a.a, axis));
    }
}

static void stack_adds_an_axis(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *parts[] = {upload_vector(ctx, TNW_F32, VALUES(1, 2)),
                           upload_vector(ctx, TNW_I32, VALUES(3, 4)),
                           upload_vector(ctx, TNW_F32, VALUES(5))};
    EXPECT_VALUES(tnw_stack(parts, 2, 0), 1, 2, 3, 4);
    EXPECT_VALUES(tnw_stack(parts, 2, -1), 1, 3, 2, 4);
    CHECK_INT(tnw_rank(tnw_stack(parts, 1, 1)), 2);
    EXPECT_ERROR(tnw_stack(parts, 3, 1), TNW_ERROR_VALUE, "differ");
    EXPECT_ERROR(tnw_stack(parts, 2, 2), TNW_ERROR_VALUE, "axis");
}

static void concat_promotes_and_reads_views(void) {
    tnw_tensor *ints = upload(test_context(), TNW_I32, TNW_SHAPE(1, 2), (double[]){-1, -2});
    tnw_tensor *parts[] = {ints, tnw_transpose(counting(TNW_SHAPE(2, 2)), 0, 1)};
    tnw_tensor *joined = tnw_concat(parts, 2, 0);
    CHECK_INT(tnw_tensor_dtype(joined), TNW_F32);
    EXPECT_VALUES(tnw_slice(tnw_neg(joined), 0, TNW_NONE, TNW_NONE, -1), -2, -4, -1, -3, 1, 2);
}

static void pad_fills_after_the_ops_before_it(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2, 2));
    EXPECT_VALUES(tnw_pad(x, TNW_SHAPE(1, 0, 0, 1), 9), 9, 9, 9, 1, 2, 9, 3, 4, 9);
    tnw_tensor *plus_one = tnw_add(tnw_transpose(x, 0, 1), tnw_scalar(test_context(), 1));
    tnw_tensor *padded = tnw_pad(plus_one, TNW_SHAPE(0, 0, 2, 1), 0);
    EXPECT_VALUES(tnw_sum(padded, TNW_AXES(0), false), 0, 0, 5, 9, 0);
    EXPECT_VALUES(padded, 0, 0, 2, 4, 0, 0, 0, 3, 5, 0);
    tnw_tensor *bytes = upload_vector(test_context(), TNW_U8, VALUES(1, 2, 3));
    EXPECT_VALUES(tnw_pad(bytes, TNW_SHAPE(3, 1), 255), 255, 255, 255, 1, 2, 3, 255);
}

CHECK_MAIN(CASE(chains_of_views_match_the_model),
           CASE(chains_of_views_feed_reductions_and_products), CASE(slices_follow_python),
           CASE(shapes_and_axes), CASE(rank_8_permutes), CASE(broadcasting_aligns_on_the_right),
           CASE(empty_tensors), CASE(one_tensor_in_two_places), CASE(concat_on_each_axis),
           CASE(stack_adds_an_axis), CASE(concat_promotes_and_reads_views),
           CASE(pad_fills_after_the_ops_before_it))
