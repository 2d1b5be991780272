/* Gradients against known values and finite differences. */
#include "support.h"

#include <math.h>

typedef tnw_tensor *(*function)(tnw_tensor *a, tnw_tensor *b);

static tnw_tensor *total(tnw_tensor *x) { return tnw_sum(x, TNW_ALL_AXES, false); }

static tnw_tensor *reals(const int64_t *shape, int rank) {
    return upload(test_context(), TNW_F32, shape, rank,
                  random_reals(shape_numel(shape, rank), 0.2, 0.9));
}

static double item(tnw_tensor *t) {
    double value = NAN;
    CHECK_INT(tnw_item(t, &value), TNW_OK);
    return value;
}

/* Compares each gradient with a central difference along a random direction. */
static void expect_gradients(function f, tnw_tensor *a, tnw_tensor *b) {
    const double step = 2e-3;
    tnw_tensor *inputs[] = {a, b};
    tnw_tensor *grads[2];
    tnw_tensor *y = f(a, b);
    tnw_tensor *weights = reals(tnw_shape(y), tnw_rank(y));
    if (!CHECK_INT(tnw_vjp(&y, &weights, 1, inputs, 2, grads), TNW_OK))
        FAIL("%s", tnw_last_error(test_context()));
    for (int i = 0; i < 2; i++) {
        tnw_tensor *nudge = tnw_mul(reals(tnw_shape(inputs[i]), tnw_rank(inputs[i])),
                                    tnw_scalar(test_context(), step));
        tnw_tensor *ends[] = {tnw_add(inputs[i], nudge), tnw_sub(inputs[i], nudge)};
        tnw_eval(ends, 2);
        tnw_tensor *change =
            tnw_sub(i ? f(a, ends[0]) : f(ends[0], b), i ? f(a, ends[1]) : f(ends[1], b));
        CHECK_NEAR(item(total(tnw_mul(grads[i], nudge))) / step,
                   item(total(tnw_mul(change, weights))) / (2 * step), 3e-3, 1e-3);
    }
}

static void matmul_that_is_not_square(void) {
    const double values[] = {1, 2, 3, 4, 5, 6};
    tnw_tensor *in[] = {upload(test_context(), TNW_F32, TNW_SHAPE(2, 3), values),
                        upload(test_context(), TNW_F32, TNW_SHAPE(3, 2), values)};
    tnw_tensor *grads[2];
    REQUIRE(tnw_grad(total(tnw_matmul(in[0], in[1])), in, 2, grads) == TNW_OK);
    EXPECT_VALUES(grads[0], 3, 7, 11, 3, 7, 11);
    EXPECT_VALUES(grads[1], 5, 5, 7, 7, 9, 9);
    expect_gradients(tnw_matmul, reals(TNW_SHAPE(2, 1, 3, 4)), reals(TNW_SHAPE(5, 4, 6)));
    expect_gradients(tnw_matmul, reals(TNW_SHAPE(2, 9, 4)), reals(TNW_SHAPE(4)));
}

static void concat_routes_each_part(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *b = upload_vector(ctx, TNW_F32, VALUES(4));
    tnw_tensor *joined =
        tnw_concat((tnw_tensor *[]){tnw_ones(ctx, TNW_F32, TNW_SHAPE(2)), b}, 2, 0);
    tnw_tensor *grad;
    tnw_grad(total(tnw_mul(joined, upload_vector(ctx, TNW_F32, VALUES(1, 2, 3)))), &b, 1, &grad);
    EXPECT_VALUES(grad, 3);
}

static tnw_tensor *views(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *picked = tnw_take(tnw_slice(tnw_transpose(a, 0, 1), 0, TNW_NONE, TNW_NONE, -2),
                                  upload_vector(test_context(), TNW_I32, VALUES(2, 0, 2)), 1);
    return tnw_mul(tnw_set_slice(tnw_pad(picked, TNW_SHAPE(1, 0, 0, 0), 1), TNW_SHAPE(1, 2, 1), b),
                   b);
}

static tnw_tensor *reductions(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *mixed = tnw_add(tnw_prod(a, TNW_AXES(1), false), tnw_var(a, TNW_AXES(1), false, 1));
    return tnw_mul(tnw_softmax(tnw_mul(mixed, b), 0),
                   tnw_cumsum(tnw_max(a, TNW_AXES(1), false), 0));
}

static void views_indexing_and_reductions(void) {
    expect_gradients(views, reals(TNW_SHAPE(3, 5)), reals(TNW_SHAPE(3)));
    expect_gradients(reductions, reals(TNW_SHAPE(3, 5)), reals(TNW_SHAPE(3)));
}

static tnw_conv_options strided(void) {
    tnw_conv_options o = {{2, 1}, {1, 3}, {1, 2}, {0, 0}, 2};
    return o;
}

static tnw_tensor *convolution(tnw_tensor *x, tnw_tensor *w) {
    tnw_conv_options o = strided();
    return tnw_conv2d(x, w, NULL, &o);
}

static tnw_tensor *transposed_then_pooled(tnw_tensor *x, tnw_tensor *w) {
    tnw_conv_options o = strided();
    tnw_pool_options p = {{2, 1}, {1, 0}, {1, 1}, true, false, 0};
    return tnw_avg_pool2d(tnw_conv_transpose2d(x, w, NULL, &o), 3, 2, &p);
}

static void convolutions(void) {
    expect_gradients(convolution, reals(TNW_SHAPE(2, 4, 6, 7)), reals(TNW_SHAPE(6, 2, 3, 2)));
    expect_gradients(transposed_then_pooled, reals(TNW_SHAPE(2, 4, 4, 7)),
                     reals(TNW_SHAPE(4, 3, 3, 2)));
    EXPECT_ERROR(tnw_conv2d(reals(TNW_SHAPE(1, 1, 2, 2)), reals(TNW_SHAPE(1, 1, 3, 3)), NULL, NULL),
                 TNW_ERROR_VALUE, "larger");
    EXPECT_ERROR(convolution(reals(TNW_SHAPE(1, 2, 9, 9)), reals(TNW_SHAPE(3, 1, 3, 3))),
                 TNW_ERROR_VALUE, "groups");
}

static void convolution_stores_no_windows(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *in[] = {tnw_ones(ctx, TNW_F32, TNW_SHAPE(4, 8, 32, 32)),
                        tnw_ones(ctx, TNW_F32, TNW_SHAPE(8, 8, 5, 5))};
    tnw_tensor *grads[2];
    tnw_eval(in, 2);
    tnw_grad(total(tnw_square(tnw_conv2d(in[0], in[1], NULL, NULL))), in, 2, grads);
    CHECK_INT(tnw_eval(grads, 2), TNW_OK);
    CHECK(tnw_context_stats(ctx)->bytes_peak < 7 * tnw_nbytes(in[0]));
    EXPECT_VALUES(tnw_max(grads[1], TNW_ALL_AXES, false), 400 * 4 * 28 * 28);
}

static void a_pooled_maximum_passes_to_the_first(void) {
    tnw_tensor *x =
        upload(test_context(), TNW_F32, TNW_SHAPE(1, 2, 4), (double[]){1, 3, 0, 0, 3, 2, 0, 5});
    tnw_tensor *y = tnw_max_pool2d(x, 2, 2, NULL);
    tnw_tensor *grad;
    tnw_grad(total(y), &x, 1, &grad);
    EXPECT_VALUES(grad, 0, 1, 0, 0, 0, 0, 0, 1);
    EXPECT_VALUES(y, 3, 5);
}

/* Slices and gathers that are small beside `a`, and meet in some places. */
static tnw_tensor *pieces(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *rows = upload_vector(tnw_tensor_context(a), TNW_I32, VALUES(5, 5));
    tnw_tensor *y = tnw_mul(tnw_take(a, rows, 0), b);
    for (int i = 0; i < 12; i++)
        y = tnw_add(y, tnw_square(tnw_slice(a, 0, i, i + 2, 1)));
    return tnw_add(tnw_add(y, tnw_take(a, rows, 0)), tnw_mean(a, TNW_ALL_AXES, false));
}

/* Small writes, some over others. */
static tnw_tensor *patched(tnw_tensor *a, tnw_tensor *b) {
    for (int i = 0; i < 12; i++)
        a = tnw_set_slice(a, TNW_SHAPE(i, i + 2, 1),
                          tnw_mul(b, tnw_scalar(tnw_tensor_context(a), i)));
    return tnw_square(a);
}

static tnw_tensor *recurrence(tnw_tensor *a, tnw_tensor *b) {
    for (int i = 1; i < 12; i++)
        a = tnw_set_slice(a, TNW_SHAPE(i, i + 1, 1), tnw_add(tnw_slice(a, 0, i - 1, i, 1), b));
    return a;
}

static void expect_few_copies(function f) {
    expect_gradients(f, reals(TNW_SHAPE(32, 3)), reals(TNW_SHAPE(3)));
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *in[] = {tnw_ones(ctx, TNW_F32, TNW_SHAPE(4096, 16)),
                        tnw_ones(ctx, TNW_F32, TNW_SHAPE(16))};
    tnw_tensor *grads[2];
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_grad(total(f(in[0], in[1])), in, 2, grads);
    CHECK_INT(tnw_eval(grads, 2), TNW_OK);
    CHECK(tnw_context_stats(ctx)->bytes_peak < 3 * tnw_nbytes(in[0]));
    tnw_scope_end(scope);
}

static void small_pieces_share_one_gradient(void) {
    expect_few_copies(pieces);
    expect_few_copies(patched);
    expect_few_copies(recurrence);
}

static void a_recurrence_over_rows_works_in_place(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(4096, 16));
    EXPECT_VALUES(total(recurrence(x, tnw_scalar(ctx, 1))), 16 * (4096 + 66));
    CHECK(tnw_context_stats(ctx)->bytes_peak < 2 * tnw_nbytes(x));
    tnw_scope_end(scope);
}

static void gradients_of_gradients(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, VALUES(2, -3));
    tnw_tensor *first, *second;
    tnw_grad(total(tnw_mul(tnw_square(x), x)), &x, 1, &first);
    tnw_grad(total(tnw_mul(first, tnw_stop_gradient(x))), &x, 1, &second);
    EXPECT_VALUES(second, 24, 54);
}

static void dropped_history_is_an_error_unless_watched(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, VALUES(2));
    tnw_tensor *y = tnw_square(x);
    tnw_tensor *grad;
    EXPECT_VALUES(y, 4);
    CHECK_INT(tnw_grad(tnw_square(y), &x, 1, &grad), TNW_ERROR_VALUE);
    EXPECT_ERROR(grad, TNW_ERROR_VALUE, "history");
    x = tnw_watch(x);
    y = tnw_square(x);
    EXPECT_VALUES(y, 4);
    CHECK_INT(tnw_grad(tnw_square(y), &x, 1, &grad), TNW_OK);
    tnw_unwatch(test_context());
    EXPECT_VALUES(grad, 32);
}

static void a_constant_evaluated_while_watching_is_no_lost_history(void) {
    tnw_tensor *given = upload_vector(test_context(), TNW_F32, VALUES(2));
    tnw_tensor *x = tnw_watch(given);
    tnw_tensor *outputs[] = {tnw_square(x), tnw_neg(given)};
    tnw_tensor *grad;
    tnw_eval(outputs, 2);
    tnw_unwatch(test_context());
    CHECK_INT(tnw_vjp(outputs, (tnw_tensor *[]){given, given}, 2, &x, 1, &grad), TNW_OK);
    EXPECT_VALUES(grad, 8);
}

static void straight_through(void *user, tnw_tensor *g, tnw_tensor *const *inputs, int count,
                             tnw_tensor **grads) {
    (void)user, (void)count;
    grads[0] = tnw_mul(g, inputs[0]);
}

static void count_release(void *releases) { ++*(int *)releases; }

static void a_custom_gradient_replaces_the_history(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(2.5));
    tnw_tensor *grad;
    int releases = 0;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *y =
        tnw_custom_gradient(tnw_floor(x), &x, 1, straight_through, &releases, count_release);
    tnw_grad(tnw_square(y), &x, 1, &grad);
    EXPECT_VALUES(grad, 10);
    tnw_scope_end(scope);
    CHECK_INT(releases, 1);
    CHECK_INT(tnw_grad(tnw_nextafter(x, x), &x, 1, &grad), TNW_ERROR_UNSUPPORTED);
    tnw_tensor *whole = tnw_cast(x, TNW_I32);
    CHECK_INT(tnw_grad(x, &whole, 1, &grad), TNW_ERROR_TYPE);
}

static void a_bad_index_fails_the_gradient_but_not_the_cotangent(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(1));
    tnw_tensor *past_the_end = tnw_abs(upload_vector(ctx, TNW_I32, VALUES(2)));
    tnw_tensor *y =
        tnw_add(x, tnw_take(upload_vector(ctx, TNW_F32, VALUES(5, 6)), past_the_end, 0));
    tnw_tensor *cotangent = upload_vector(ctx, TNW_F32, VALUES(3)), *grad;
    double value;
    REQUIRE(tnw_vjp(&y, &cotangent, 1, &x, 1, &grad) == TNW_OK);
    CHECK_INT(tnw_item(grad, &value), TNW_ERROR_INDEX);
    EXPECT_VALUES(cotangent, 3);
}

CHECK_MAIN(CASE(matmul_that_is_not_square), CASE(concat_routes_each_part),
           CASE(views_indexing_and_reductions), CASE(convolutions),
           CASE(convolution_stores_no_windows), CASE(a_pooled_maximum_passes_to_the_first),
           CASE(small_pieces_share_one_gradient), CASE(a_recurrence_over_rows_works_in_place),
           CASE(gradients_of_gradients), CASE(dropped_history_is_an_error_unless_watched),
           CASE(a_constant_evaluated_while_watching_is_no_lost_history),
           CASE(a_custom_gradient_replaces_the_history),
           CASE(a_bad_index_fails_the_gradient_but_not_the_cotangent))
