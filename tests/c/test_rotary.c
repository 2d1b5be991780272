/* Rotary embedding against its definition in float64. */
#include "support.h"

#include <math.h>

enum { HEADS = 3, POSITIONS = 5, DEPTH = 12, ELEMENTS = HEADS * POSITIONS * DEPTH };

static const double positions[POSITIONS] = {0, 1, 7, 300, 4096};
static const double frequencies[DEPTH / 2] = {1, 0.5, 0.125, 0x1p-6, 0x1p-9, 0x1p-13};

static double *turned(const double *x, int pairs, bool interleaved, double direction) {
    double *y = check_alloc(ELEMENTS, sizeof *y);
    for (int i = 0; i < ELEMENTS; i++)
        y[i] = x[i];
    for (int row = 0; row < HEADS * POSITIONS; row++)
        for (int j = 0; j < pairs; j++) {
            int a = row * DEPTH + (interleaved ? 2 * j : j), b = a + (interleaved ? 1 : pairs);
            double angle = direction * positions[row % POSITIONS] * frequencies[j];
            y[a] = x[a] * cos(angle) - x[b] * sin(angle);
            y[b] = x[b] * cos(angle) + x[a] * sin(angle);
        }
    return y;
}

static tnw_tensor *heads(tnw_context *ctx, const double *values) {
    return upload(ctx, TNW_F32, TNW_SHAPE(HEADS, POSITIONS, DEPTH), values);
}

static tnw_tensor *rotate(tnw_context *ctx, tnw_tensor *x, int pairs, bool interleaved) {
    return tnw_rotary_embedding(x, upload_vector(ctx, TNW_I32, positions, POSITIONS),
                                upload_vector(ctx, TNW_F32, frequencies, pairs), interleaved);
}

static void turns_pairs_and_turns_gradients_back(void) {
    tnw_context *ctx = test_context();
    const double *values = random_reals(ELEMENTS, -1, 1), *weights = random_reals(ELEMENTS, -1, 1);
    for (int pairs = 0; pairs <= DEPTH / 2; pairs += 3)
        for (int interleaved = 0; interleaved < 2; interleaved++) {
            check_note("%d pairs, interleaved %d", pairs, interleaved);
            tnw_tensor *x = heads(ctx, values), *y = rotate(ctx, x, pairs, interleaved);
            tnw_tensor *cotangent = heads(ctx, weights), *gradient;
            CHECK_INT(tnw_vjp(&y, &cotangent, 1, &x, 1, &gradient), TNW_OK);
            EXPECT_CLOSE(gradient, turned(weights, pairs, interleaved, -1), ELEMENTS, 0, 2e-6);
            EXPECT_CLOSE(y, turned(values, pairs, interleaved, 1), ELEMENTS, 0, 2e-6);
        }
}

static void is_one_kernel_with_a_cache_write(void) {
    tnw_context *ctx = test_context();
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        const double *values = random_reals(ELEMENTS, -1, 1);
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_variable *cache = tnw_variable_new(tnw_zeros(ctx, TNW_F16, TNW_SHAPE(HEADS, 9, DEPTH)));
        CHECK_INT(tnw_eval((tnw_tensor *[]){tnw_value(cache)}, 1), TNW_OK);
        tnw_assign_rows(cache, 1, upload_vector(ctx, TNW_I32, VALUES(4)),
                        rotate(ctx, heads(ctx, values), DEPTH / 2, interleaved));
        tnw_scope_end(scope);
        tnw_reset_stats(ctx);
        CHECK_INT(tnw_eval((tnw_tensor *[]){tnw_value(cache)}, 1), TNW_OK);
        CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);
        EXPECT_CLOSE(tnw_slice(tnw_value(cache), 1, 4, 9, 1),
                     turned(values, DEPTH / 2, interleaved, 1), ELEMENTS, 0, 1e-3);
        tnw_variable_release(cache);
    }
}

static void refuses_shapes_that_do_not_fit(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(3, 4));
    tnw_tensor *two = tnw_ones(ctx, TNW_F32, TNW_SHAPE(2));
    tnw_tensor *three = tnw_ones(ctx, TNW_F32, TNW_SHAPE(3));
    EXPECT_SHAPE(tnw_rotary_embedding(x, three, two, false), TNW_SHAPE(3, 4));
    EXPECT_ERROR(tnw_rotary_embedding(x, two, two, false), TNW_ERROR_VALUE, "must broadcast");
    EXPECT_ERROR(tnw_rotary_embedding(x, three, three, false), TNW_ERROR_VALUE, "half the depth");
    EXPECT_ERROR(tnw_rotary_embedding(x, NULL, two, false), TNW_ERROR_VALUE, "NULL");
}

CHECK_MAIN(CASE(turns_pairs_and_turns_gradients_back), CASE(is_one_kernel_with_a_cache_write),
           CASE(refuses_shapes_that_do_not_fit))
