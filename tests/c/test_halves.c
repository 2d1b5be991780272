/* Half types where they meet numbers, and inside composite ops. */
#include "support.h"

#include <math.h>

static tnw_tensor *vector(tnw_dtype dtype, const double *values, int64_t count) {
    return upload_vector(test_context(), dtype, values, count);
}

static tnw_tensor *number(double value) { return tnw_scalar(test_context(), value); }

static void a_number_is_compared_as_a_half(void) {
    for (tnw_dtype dtype = TNW_F16; dtype <= TNW_BF16; dtype++) {
        tnw_tensor *tenth = tnw_cast(vector(TNW_F32, VALUES((float)0.1)), dtype);
        EXPECT_VALUES(tnw_equal(tenth, number(0.1)), 1);
        EXPECT_VALUES(tnw_greater_equal(tenth, number(0.1)), 1);
        EXPECT_VALUES(tnw_greater_equal(number(0.1), tenth), 1);
    }
    tnw_tensor *ends = vector(TNW_F16, VALUES(0, INFINITY));
    EXPECT_VALUES(tnw_less(ends, number(1e-10)), 1, 0);
    EXPECT_VALUES(tnw_greater(ends, number(1e6)), 0, 1);
}

static void a_number_keeps_its_f32_value_in_arithmetic(void) {
    EXPECT_VALUES(tnw_mul(vector(TNW_F16, VALUES(0x1p-10)), number(0x1p20)), 1024);
    EXPECT_ERROR(number(1e39), TNW_ERROR_VALUE, "out of range for f32");
}

static void composites_round_once(void) {
    for (int fused = 0; fused < 2; fused++) {
        tnw_context *ctx = test_open(test_options());
        tnw_set_fusion(ctx, fused);
        tnw_tensor *image = tnw_full(ctx, TNW_F16, TNW_SHAPE(1, 56, 56), 30);
        EXPECT_VALUES(tnw_neg(tnw_avg_pool2d(image, 56, 56, NULL)), -30);
        tnw_tensor *x = upload_vector(ctx, TNW_F16, VALUES(256, 256));
        tnw_tensor *weight = upload_vector(ctx, TNW_F16, VALUES(128, 128));
        tnw_tensor *bias = upload_vector(ctx, TNW_F16, VALUES(-65504));
        EXPECT_VALUES(tnw_linear(x, tnw_expand_dims(weight, 0), bias), 32);
        EXPECT_VALUES(
            tnw_conv1d(tnw_expand_dims(x, 0), tnw_reshape(weight, TNW_SHAPE(1, 1, 2)), bias, NULL),
            32);
        tnw_tensor *far = upload_vector(ctx, TNW_F16, VALUES(1000, -1000));
        EXPECT_VALUES(tnw_std(far, TNW_ALL_AXES, false, 0), 1000);
    }
}

static void gradients_of_half_ops_are_worked_out_in_f32(void) {
    tnw_tensor *y = vector(TNW_F16, VALUES(0)), *x = vector(TNW_F16, VALUES(512)), *slope;
    CHECK_INT(tnw_grad(tnw_atan2(y, x), &y, 1, &slope), TNW_OK);
    EXPECT_VALUES(slope, 0x1p-9);
}

static void nextafter_steps_in_the_dtype(void) {
    tnw_tensor *from = vector(TNW_F16, VALUES(1, 1, 0, 0x1p-14, 65504, INFINITY, -0x1p-24, 3, NAN));
    tnw_tensor *to = vector(TNW_F16, VALUES(2, 0, -1, 0, INFINITY, 0, -1, 3, 0));
    EXPECT_VALUES(tnw_nextafter(from, to), 1 + 0x1p-10, 1 - 0x1p-11, -0x1p-24, 0x1p-14 - 0x1p-24,
                  INFINITY, 65504, -0x1p-23, 3, NAN);
    EXPECT_VALUES(
        tnw_nextafter(vector(TNW_BF16, VALUES(1, 1, -INFINITY)), vector(TNW_BF16, VALUES(2, 0, 0))),
        1 + 0x1p-7, 1 - 0x1p-8, -0x1.fep127);
}

/* A cast that is stored packs its bits, and one that is not rounds in registers. */
static void rounding_in_registers_is_that_of_a_store(void) {
    enum { STEPS = 4 * 0x7c00 };
    double *values = check_alloc(STEPS, sizeof *values);
    for (int i = 0; i < STEPS; i++) {
        double low = f16_value((uint16_t)(i / 4));
        double high = i / 4 == 0x7bff ? 65536 : f16_value((uint16_t)(i / 4 + 1));
        values[i] = (i % 8 < 4 ? 1 : -1) * (low + (high - low) * (i % 4) / 4);
    }
    tnw_tensor *x = vector(TNW_F32, values, STEPS);
    for (tnw_dtype dtype = TNW_F16; dtype <= TNW_BF16; dtype++) {
        double *stored = DOWNLOAD(tnw_cast(x, dtype));
        REQUIRE(stored);
        EXPECT_CLOSE(tnw_cast(tnw_cast(x, dtype), TNW_F32), stored, STEPS, 0, 0);
    }
}

CHECK_MAIN(CASE(a_number_is_compared_as_a_half), CASE(a_number_keeps_its_f32_value_in_arithmetic),
           CASE(composites_round_once), CASE(gradients_of_half_ops_are_worked_out_in_f32),
           CASE(nextafter_steps_in_the_dtype), CASE(rounding_in_registers_is_that_of_a_store))
