/* Resizing, sampling and the layers around them: known values, what they cost, and bad arguments.
 */
#include "support.h"

#include "kernels/resample/resampling.h"

#include <math.h>

#define FLOATS(shape, ...) upload(test_context(), TNW_F32, shape, (const double[]){__VA_ARGS__})
#define ONES(...) tnw_ones(test_context(), TNW_F32, TNW_SHAPE(__VA_ARGS__))
#define EXPECT_NEAR(t, ...) EXPECT_CLOSE(t, VALUES(__VA_ARGS__), 2e-6, 1e-6)

static const tnw_interpolate_options bilinear = {.mode = TNW_INTERPOLATION_BILINEAR};

static tnw_tensor *noise(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank) {
    return upload(ctx, dtype, shape, rank, random_ints(shape_numel(shape, rank), 0, 255));
}

static void known_values(void) {
    tnw_tensor *x = FLOATS(TNW_SHAPE(1, 1, 2, 2), 0, 4, 8, 12);
    EXPECT_VALUES(tnw_interpolate(x, TNW_SHAPE(1, 4), NULL), 0, 0, 4, 4);
    EXPECT_VALUES(tnw_interpolate(x, TNW_SHAPE(1, 4), &bilinear), 4, 5, 7, 8);
    EXPECT_VALUES(tnw_grid_sample(x, FLOATS(TNW_SHAPE(1, 1, 2, 2), 0, 0, 1, 0.5), NULL), 6, 6);
    EXPECT_VALUES(tnw_adaptive_avg_pool2d(x, 1, 3), 4, 6, 8);
}

/* The choices that interpolate does not make. */
static void other_positions_and_filters(void) {
    tnw_tensor *x = FLOATS(TNW_SHAPE(4), 1, 2, 4, 8);
    twi_resampling backwards = {4, 4, TWI_FILTER_CEIL, .start = 5, .step = -2, .divisor = 2};
    EXPECT_VALUES(twi_resample(x, &backwards, 1), 8, 4, 2, 1);
    twi_resampling cubic = {4, 1, TWI_FILTER_CUBIC, .start = 1, .divisor = 2, .cubic = -0.5};
    EXPECT_NEAR(twi_resample(x, &cubic, 1), 22 / 16.0);
    cubic.excludes_outside = true;
    EXPECT_NEAR(twi_resample(x, &cubic, 1), 23 / 17.0);
}

static void a_frame_of_bytes_is_read_in_place(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *frame = tnw_cast(noise(ctx, TNW_U8, TNW_SHAPE(1, 45, 81, 3)), TNW_F32);
    tnw_tensor *y =
        tnw_interpolate(tnw_permute(frame, TNW_AXES(0, 3, 1, 2)), TNW_SHAPE(14, 20), &bilinear);
    test_count_kernels(ctx);
    CHECK_INT(tnw_eval(&y, 1), TNW_OK);
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);
}

static void tables_are_kept_within_a_bound(void) {
    tnw_context *ctx = test_open(test_options());
    twi_resampling axis = {2, 1000, TWI_FILTER_LINEAR, .step = 1, .divisor = 1000};
    tnw_tensor *first = twi_tap_table(ctx, &axis, false);
    CHECK(twi_tap_table(ctx, &axis, false) == first);
    CHECK(twi_tap_table(ctx, &axis, true) != first);
    for (int i = 0; i < TWI_KEPT_CONSTANTS; i++) {
        twi_resampling other = {2, 1 + i, TWI_FILTER_AREA};
        twi_tap_table(ctx, &other, false);
    }
    tnw_tensor *second = twi_tap_table(ctx, &axis, false);
    CHECK(second != first);
    tnw_clear_pool(ctx);
    CHECK(twi_tap_table(ctx, &axis, false) != second);
}

static tnw_tensor *gradient_of(tnw_tensor *y, tnw_tensor *x, tnw_tensor *weights) {
    tnw_tensor *gradient;
    tnw_grad(tnw_sum(tnw_mul(y, weights), TNW_ALL_AXES, false), &x, 1, &gradient);
    return gradient;
}

/* Unwatched, the groups go through the kernel for moments, and its gradient. */
static void group_norm_has_one_gradient(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = noise(ctx, TNW_F32, TNW_SHAPE(1, 4, 1100));
    tnw_tensor *weights = noise(ctx, TNW_F32, TNW_SHAPE(1, 4, 1100));
    double *want = DOWNLOAD(gradient_of(tnw_group_norm(x, 2, NULL, NULL, 1e-5), x, weights));
    REQUIRE(want);
    x = tnw_watch(x);
    EXPECT_CLOSE(gradient_of(tnw_group_norm(x, 2, NULL, NULL, 1e-5), x, weights), want, 4400, 0,
                 1e-5);
    tnw_unwatch(ctx);
}

static void bad_arguments(void) {
    tnw_tensor *x = ONES(1, 4, 2, 3), *labels = tnw_cast(x, TNW_I32);
    EXPECT_ERROR(tnw_interpolate(NULL, TNW_SHAPE(1, 1), NULL), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_interpolate(x, NULL, 2, NULL), TNW_ERROR_VALUE, "size needs");
    EXPECT_ERROR(tnw_interpolate(x, TNW_SHAPE(INT64_MAX, 1), NULL), TNW_ERROR_VALUE, "2^28");
    EXPECT_ERROR(tnw_interpolate(x, TNW_SHAPE(1 << 28, 1 << 28), NULL), TNW_ERROR_VALUE,
                 "too large");
    EXPECT_ERROR(tnw_interpolate(labels, TNW_SHAPE(1, 1), &bilinear), TNW_ERROR_TYPE, "i32");
    EXPECT_ERROR(tnw_interpolate(x, NULL, 0, &(tnw_interpolate_options){.scale_depth = 2}),
                 TNW_ERROR_VALUE, "more axes");
    EXPECT_ERROR(tnw_adaptive_avg_pool2d(x, -1, 1), TNW_ERROR_VALUE, "size -1x1");
    EXPECT_ERROR(tnw_pixel_shuffle(x, 3), TNW_ERROR_VALUE, "divides the channels");
    EXPECT_ERROR(tnw_grid_sample(x, x, NULL), TNW_ERROR_VALUE, "last axis");
    EXPECT_ERROR(tnw_grid_sample(x, ONES(2, 1, 1, 2), NULL), TNW_ERROR_VALUE, "batches");
    EXPECT_ERROR(tnw_grid_sample(x, tnw_cast(ONES(1, 1, 1, 2), TNW_U8), NULL), TNW_ERROR_TYPE,
                 "u8");
    EXPECT_ERROR(tnw_grid_sample(ONES(1, 1, 1, 1, 1), ONES(1, 1, 1, 1, 3),
                                 &(tnw_grid_sample_options){.mode = TNW_SAMPLING_BICUBIC}),
                 TNW_ERROR_VALUE, "bicubic");
    EXPECT_ERROR(tnw_pad_last_axes(x, TNW_SHAPE(3, 0), TNW_PAD_MODE_REFLECT, 0), TNW_ERROR_VALUE,
                 "less than");
    EXPECT_ERROR(tnw_pad_last_axes(x, TNW_SHAPE(4, 0), TNW_PAD_MODE_CIRCULAR, 0), TNW_ERROR_VALUE,
                 "not pass");
    EXPECT_ERROR(tnw_pad_last_axes(x, TNW_SHAPE(-2, -2), TNW_PAD_MODE_CONSTANT, 0), TNW_ERROR_VALUE,
                 "more than");
    EXPECT_ERROR(tnw_group_norm(x, 3, NULL, NULL, 0), TNW_ERROR_VALUE, "3 equal groups");
    EXPECT_ERROR(tnw_group_norm(x, 2, ONES(2), NULL, 0), TNW_ERROR_VALUE, "shape [4]");
    EXPECT_ERROR(tnw_instance_norm(ONES(2, 3, 1), NULL, NULL, NULL, NULL, 0, 0), TNW_ERROR_VALUE,
                 "more than one");
    EXPECT_ERROR(tnw_padded_embedding(labels, ONES(2, 2), 2), TNW_ERROR_VALUE, "padding_idx 2");
    EXPECT_ERROR(tnw_one_hot(x, 2), TNW_ERROR_TYPE, "integers");
    EXPECT_ERROR(tnw_smooth_l1_loss(x, x, TNW_REDUCTION_SUM, NAN), TNW_ERROR_VALUE, "beta");
    EXPECT_ERROR(tnw_binary_cross_entropy_with_logits(x, x, NULL, TNW_REDUCTION_SUM, ONES(2)),
                 TNW_ERROR_VALUE, "pos_weight [2]");
}

CHECK_MAIN(CASE(known_values), CASE(other_positions_and_filters),
           CASE(a_frame_of_bytes_is_read_in_place), CASE(tables_are_kept_within_a_bound),
           CASE(group_norm_has_one_gradient), CASE(bad_arguments))
