/* Layers and losses: known values, what they cost, and bad arguments. */
#include "support.h"

#include <math.h>

#define FLOATS(shape, ...) upload(test_context(), TNW_F32, shape, (const double[]){__VA_ARGS__})
#define VECTOR(...) upload_vector(test_context(), TNW_F32, VALUES(__VA_ARGS__))
#define LABELS(...) upload_vector(test_context(), TNW_I32, VALUES(__VA_ARGS__))
#define ONES(...) tnw_ones(test_context(), TNW_F32, TNW_SHAPE(__VA_ARGS__))
#define EXPECT_NEAR(t, ...) EXPECT_CLOSE(t, VALUES(__VA_ARGS__), 2e-6, 1e-6)

static tnw_tensor *resident(tnw_context *ctx, const int64_t *shape, int rank) {
    tnw_tensor *t =
        upload(ctx, TNW_F32, shape, rank, random_reals(shape_numel(shape, rank), -1, 1));
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    return t;
}

static void linear_and_embedding(void) {
    tnw_tensor *w = FLOATS(TNW_SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
    EXPECT_VALUES(tnw_linear(VECTOR(1, 0, 2), w, VECTOR(10, 20)), 17, 36);
    EXPECT_VALUES(tnw_embedding(LABELS(1, 0), w), 4, 5, 6, 1, 2, 3);
    EXPECT_ERROR(tnw_linear(ONES(2), w, NULL), TNW_ERROR_VALUE, "does not fit the weight [2,3]");
    EXPECT_ERROR(tnw_linear(ONES(3), w, ONES(4, 2)), TNW_ERROR_VALUE, "bias [4,2]");
    EXPECT_ERROR(tnw_embedding(LABELS(0, -1), w), TNW_ERROR_INDEX, "index -1");
    EXPECT_ERROR(tnw_embedding(VECTOR(0), w), TNW_ERROR_TYPE, "integers");
    EXPECT_ERROR(tnw_embedding(LABELS(0), ONES(3)), TNW_ERROR_VALUE, "matrix");
}

static void norms_survive_a_large_mean_and_halves(void) {
    tnw_tensor *x = FLOATS(TNW_SHAPE(2, 2), 99999, 100001, 100003, 99997);
    EXPECT_NEAR(tnw_layer_norm(x, 1, VECTOR(2, 3), VECTOR(10, 20), 0), 8, 23, 12, 17);
    EXPECT_NEAR(tnw_batch_norm_training(x, NULL, NULL, NULL, NULL, 0.1, 0), -1, 1, 1, -1);
    /* These squares overflow f16. */
    tnw_tensor *half = upload_vector(test_context(), TNW_F16, VALUES(-1000, 1000));
    CHECK_INT(tnw_tensor_dtype(tnw_rms_norm(half, 1, NULL, 0)), TNW_F16);
    EXPECT_VALUES(tnw_rms_norm(half, 1, NULL, 0), -1, 1);
    EXPECT_VALUES(tnw_layer_norm(half, 1, NULL, NULL, 0), -1, 1);
}

static void layer_norm_is_one_kernel(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *y =
        tnw_layer_norm(resident(ctx, TNW_SHAPE(64, 4096)), 1, resident(ctx, TNW_SHAPE(4096)),
                       resident(ctx, TNW_SHAPE(4096)), 1e-5);
    test_count_kernels(ctx);
    CHECK_INT(tnw_eval(&y, 1), TNW_OK);
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);
}

static void batch_norm_moves_its_running_statistics(void) {
    tnw_variable *mean = tnw_variable_new(VECTOR(0, 4));
    tnw_variable *variance = tnw_variable_new(VECTOR(1, 1));
    tnw_tensor *x = FLOATS(TNW_SHAPE(2, 2), 1, 10, 3, 14);
    EXPECT_NEAR(tnw_batch_norm_training(x, mean, variance, VECTOR(2, 3), NULL, 0.25, 0), -2, -3, 2,
                3);
    EXPECT_ERROR(tnw_batch_norm_training(x, mean, variance, ONES(3), NULL, 0.25, 0),
                 TNW_ERROR_VALUE, "shape [2], not [3]");
    EXPECT_NEAR(tnw_value(mean), 0.5, 6);
    EXPECT_NEAR(tnw_value(variance), 1.25, 2.75);
    EXPECT_NEAR(tnw_batch_norm(x, VECTOR(1, 2), VECTOR(3, 15), NULL, VECTOR(0, 1), 1), 0, 3, 1, 4);
    tnw_variable_release(mean);
    tnw_variable_release(variance);
}

static void batch_norm_backward_stores_only_its_result(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *in[] = {resident(ctx, TNW_SHAPE(16, 8, 32, 32)), resident(ctx, TNW_SHAPE(8)),
                        resident(ctx, TNW_SHAPE(8))};
    tnw_tensor *g = resident(ctx, TNW_SHAPE(16, 8, 32, 32));
    tnw_tensor *y = tnw_batch_norm_training(in[0], NULL, NULL, in[1], in[2], 0.1, 1e-5);
    tnw_tensor *grads[3];
    CHECK_INT(tnw_vjp(&y, &g, 1, in, 3, grads), TNW_OK);
    CHECK_INT(tnw_eval(grads, 3), TNW_OK);
    CHECK(tnw_context_stats(ctx)->bytes_peak < 7 * tnw_nbytes(g) / 2);
}

static void norms_refuse_bad_arguments(void) {
    tnw_tensor *x = ONES(2, 3);
    EXPECT_ERROR(tnw_layer_norm(x, 3, NULL, NULL, 0), TNW_ERROR_VALUE, "last 3 axes");
    EXPECT_ERROR(tnw_layer_norm(x, 2, NULL, ONES(3), 0), TNW_ERROR_VALUE, "[2,3], not [3]");
    EXPECT_ERROR(tnw_rms_norm(x, 1, NULL, -1), TNW_ERROR_VALUE, "eps");
    EXPECT_ERROR(tnw_batch_norm(x, NULL, ONES(3), NULL, NULL, 0), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_batch_norm_training(ONES(3), NULL, NULL, NULL, NULL, 0.1, 0), TNW_ERROR_VALUE,
                 "channel axis");
    EXPECT_ERROR(tnw_batch_norm_training(ONES(1, 3), NULL, NULL, NULL, NULL, 0.1, 0),
                 TNW_ERROR_VALUE, "more than one value");
    EXPECT_ERROR(tnw_batch_norm_training(x, NULL, NULL, NULL, NULL, 2, 0), TNW_ERROR_VALUE,
                 "momentum");
}

static void losses(void) {
    tnw_tensor *logits = FLOATS(TNW_SHAPE(3, 2), 0, log(3), 1000, 1000, 0, -INFINITY);
    tnw_cross_entropy_options each = TNW_CROSS_ENTROPY_OPTIONS_INIT;
    each.reduction = TNW_REDUCTION_NONE;
    EXPECT_NEAR(tnw_cross_entropy(logits, LABELS(0, 1, 0), &each), log(4), log(2), 0);
    EXPECT_NEAR(tnw_cross_entropy(logits, LABELS(0, 1, -100), NULL), log(8) / 2);
    EXPECT_NEAR(tnw_cross_entropy(VECTOR(0, log(3)), VECTOR(1, 0), NULL), log(4));
    EXPECT_VALUES(tnw_mse_loss(VECTOR(1, 2), VECTOR(0, 5), TNW_REDUCTION_MEAN), 5);
    EXPECT_VALUES(tnw_mse_loss(VECTOR(1, 2), VECTOR(0, 5), TNW_REDUCTION_SUM), 10);
}

static void losses_refuse_bad_arguments(void) {
    tnw_tensor *logits = ONES(2, 3);
    tnw_cross_entropy_options o = TNW_CROSS_ENTROPY_OPTIONS_INIT;
    double loss;
    EXPECT_ERROR(tnw_cross_entropy(logits, LABELS(0, 3), NULL), TNW_ERROR_INDEX, "index 3");
    EXPECT_ERROR(tnw_cross_entropy(logits, LABELS(0, -1), NULL), TNW_ERROR_INDEX, "index -1");
    CHECK_INT(tnw_item(tnw_cross_entropy(logits, LABELS(-100, -1), NULL), &loss), TNW_ERROR_INDEX);
    tnw_tensor *computed = tnw_cast(VECTOR(0, 3), TNW_I32);
    CHECK_INT(tnw_item(tnw_cross_entropy(logits, computed, NULL), &loss), TNW_ERROR_INDEX);
    EXPECT_ERROR(tnw_cross_entropy(logits, LABELS(0), NULL), TNW_ERROR_VALUE, "class axis");
    EXPECT_ERROR(tnw_cross_entropy(logits, ONES(2), NULL), TNW_ERROR_VALUE, "probabilities");
    o.weight = ONES(2);
    EXPECT_ERROR(tnw_cross_entropy(logits, logits, &o), TNW_ERROR_VALUE, "each class");
    o.label_smoothing = 1.5;
    EXPECT_ERROR(tnw_cross_entropy(logits, logits, &o), TNW_ERROR_VALUE, "smoothing");
    EXPECT_ERROR(tnw_mse_loss(logits, ONES(2), TNW_REDUCTION_SUM), TNW_ERROR_VALUE, "target [2]");
    EXPECT_ERROR(tnw_mse_loss(logits, logits, (tnw_reduction)3), TNW_ERROR_VALUE, "reduction");
}

static tnw_tensor *attend(tnw_tensor *query, tnw_tensor *key, tnw_tensor *value, tnw_tensor *mask) {
    return tnw_scaled_dot_product_attention(query, key, value, mask, NULL);
}

static void attention(void) {
    tnw_tensor *q = ONES(2, 4);
    tnw_tensor *k = ONES(3, 4);
    tnw_tensor *v = FLOATS(TNW_SHAPE(3, 1), 2, 4, 12);
    tnw_attention_options causal = TNW_ATTENTION_OPTIONS_INIT;
    causal.causal = true;
    EXPECT_NEAR(tnw_scaled_dot_product_attention(q, k, v, NULL, &causal), 2, 3);
    EXPECT_NEAR(attend(q, k, v, tnw_cast(FLOATS(TNW_SHAPE(2, 3), 1, 0, 1, 0, 0, 0), TNW_BOOL)), 7,
                0);
    EXPECT_NEAR(attend(ONES(4, 1, 4), ONES(2, 1, 4), FLOATS(TNW_SHAPE(2, 1, 1), 5, 6), NULL), 5, 5,
                6, 6);
    EXPECT_ERROR(attend(q, v, v, NULL), TNW_ERROR_VALUE, "depth");
    EXPECT_ERROR(attend(q, k, q, NULL), TNW_ERROR_VALUE, "number");
    EXPECT_ERROR(attend(ONES(3, 2, 4), ONES(2, 3, 4), v, NULL), TNW_ERROR_VALUE, "divide");
    EXPECT_ERROR(attend(q, k, v, ONES(3, 2)), TNW_ERROR_VALUE, "mask [3,2]");
    EXPECT_ERROR(attend(q, k, v, LABELS(1, 0, 1)), TNW_ERROR_TYPE, "bool or float");
}

static void attention_drops_weights(void) {
    tnw_tensor *x = ONES(2, 4);
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    o.dropout_p = 1;
    EXPECT_ERROR(tnw_scaled_dot_product_attention(x, x, x, NULL, &o), TNW_ERROR_VALUE, "generator");
    o.generator = tnw_generator_new(test_context(), 1);
    EXPECT_NEAR(tnw_scaled_dot_product_attention(x, x, ONES(2, 1), NULL, &o), 0, 0);
    o.dropout_p = -0.5;
    EXPECT_ERROR(tnw_scaled_dot_product_attention(x, x, x, NULL, &o), TNW_ERROR_VALUE, "0 to 1");
    tnw_variable_release(o.generator);
}

static void grouped_queries_do_not_repeat_the_keys(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *k = resident(ctx, TNW_SHAPE(2, 512, 128));
    tnw_tensor *y = attend(resident(ctx, TNW_SHAPE(8, 2, 128)), k, k, NULL);
    CHECK_INT(tnw_eval(&y, 1), TNW_OK);
    CHECK(tnw_context_stats(ctx)->bytes_peak < 2 * tnw_nbytes(k));
}

CHECK_MAIN(CASE(linear_and_embedding), CASE(norms_survive_a_large_mean_and_halves),
           CASE(layer_norm_is_one_kernel), CASE(batch_norm_moves_its_running_statistics),
           CASE(batch_norm_backward_stores_only_its_result), CASE(norms_refuse_bad_arguments),
           CASE(losses), CASE(losses_refuse_bad_arguments), CASE(attention),
           CASE(attention_drops_weights), CASE(grouped_queries_do_not_repeat_the_keys))
