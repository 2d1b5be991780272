/* Keys, sizes that depend on data, and the array functions, as C calls them. The Python tests hold
 * their values against NumPy. */
#include "support.h"

#include <math.h>

static tnw_tensor *matrix(tnw_context *ctx) {
    return upload(ctx, TNW_F32, TNW_SHAPE(2, 3), (const double[]){3, 0, -1, 0, 3, 5});
}

static tnw_tensor *positive(tnw_tensor *x) {
    return tnw_greater(x, tnw_integer(tnw_tensor_context(x), 0));
}

static void keys_read_and_write(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = matrix(ctx), *columns = upload_vector(ctx, TNW_I32, VALUES(2, -3));
    tnw_tensor *row = tnw_index(x, TNW_KEY(TNW_AT(-1), TNW_NEW_AXIS, TNW_RANGE(TNW_NONE, 0, -1)));
    EXPECT_SHAPE(row, TNW_SHAPE(1, 2));
    EXPECT_VALUES(row, 5, 3);
    EXPECT_VALUES(tnw_index(x, TNW_KEY(TNW_ELLIPSIS, TNW_BY(columns))), -1, 3, 5, 0);
    EXPECT_VALUES(tnw_index(x, TNW_KEY(TNW_BY(positive(x)))), 3, 3, 5);
    EXPECT_VALUES(tnw_set_index(x, TNW_KEY(TNW_WHOLE, TNW_AT(1)), columns), 3, 2, -1, 0, -3, 5);
    EXPECT_VALUES(
        tnw_set_index(x, TNW_KEY(TNW_BY(positive(x))), tnw_arange(ctx, TNW_I32, 7, 10, 1)), 7, 0,
        -1, 0, 8, 9);
}

static void bad_keys_are_refused(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = matrix(ctx);
    EXPECT_ERROR(tnw_index(x, TNW_KEY(TNW_AT(2))), TNW_ERROR_INDEX, "out of range");
    EXPECT_ERROR(tnw_index(x, TNW_KEY(TNW_BY(x))), TNW_ERROR_INDEX, "integers or bool");
    EXPECT_ERROR(tnw_index(x, TNW_KEY(TNW_BY(NULL))), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_index(x, TNW_KEY(TNW_RANGE(0, 1, 0))), TNW_ERROR_VALUE, "step");
    EXPECT_ERROR(tnw_index(x, NULL, 1), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_set_index(x, TNW_KEY(TNW_AT(0)), NULL), TNW_ERROR_VALUE, "NULL");
    tnw_key_item new_axes[12];
    for (size_t i = 0; i < COUNT(new_axes); i++)
        new_axes[i] = (tnw_key_item)TNW_BY(tnw_ones(ctx, TNW_BOOL, TNW_RANK_0));
    EXPECT_ERROR(tnw_index(x, new_axes, COUNT(new_axes)), TNW_ERROR_VALUE, "rank 14");
}

static void a_future_keeps_its_inputs_and_gives_its_results(void) {
    tnw_context *ctx = test_context();
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = matrix(ctx);
    tnw_future *futures[] = {
        tnw_unique_all_async(x),
        tnw_nonzero_async(x),
        tnw_index_async(x, TNW_KEY(TNW_AT(0))),
        tnw_repeat_each_async(x, upload_vector(ctx, TNW_U8, VALUES(0, 2, 1)), TNW_AXES(1)),
    };
    tnw_future_release(tnw_index_async(x, TNW_KEY(TNW_BY(positive(x)))));
    tnw_scope_end(scope);
    for (size_t i = 0; i < COUNT(futures); i++)
        CHECK_INT(tnw_future_wait(futures[i]), TNW_OK);
    EXPECT_VALUES(tnw_future_result(futures[0], 0), -1, 0, 3, 5);
    EXPECT_VALUES(tnw_future_result(futures[0], 1), 2, 1, 0, 5);
    EXPECT_VALUES(tnw_future_result(futures[0], 2), 2, 1, 0, 1, 2, 3);
    EXPECT_VALUES(tnw_future_result(futures[0], 3), 1, 2, 2, 1);
    EXPECT_ERROR(tnw_future_result(futures[0], 4), TNW_ERROR_VALUE, "no result 4");
    EXPECT_VALUES(tnw_future_result(futures[2], 0), 3, 0, -1);
    EXPECT_VALUES(tnw_future_result(futures[3], 0), 0, 0, -1, 3, 3, 5);
    tnw_tensor *positions = tnw_future_result(futures[1], 0);
    for (size_t i = 0; i < COUNT(futures); i++)
        tnw_future_release(futures[i]);
    EXPECT_SHAPE(positions, TNW_SHAPE(2, 4));
    EXPECT_VALUES(positions, 0, 0, 1, 1, 0, 2, 1, 2);
}

static void unique_gives_what_is_asked_for(void) {
    tnw_tensor *x = matrix(test_context()), *counts;
    CHECK_INT(tnw_unique_all(x, NULL, NULL, NULL, &counts), TNW_OK);
    EXPECT_VALUES(counts, 1, 2, 2, 1);
    CHECK_INT(tnw_unique_all(tnw_squeeze(x, 0), NULL, NULL, NULL, &counts), TNW_ERROR_VALUE);
    EXPECT_ERROR(counts, TNW_ERROR_VALUE, "squeeze");
}

static void a_recording_refuses_sizes_that_depend_on_its_inputs(void) {
    tnw_context *ctx = test_context();
    tnw_program *program = tnw_record_begin(ctx);
    tnw_tensor *x = tnw_record_input(program, TNW_F32, TNW_SHAPE(3));
    EXPECT_ERROR(tnw_nonzero(x), TNW_ERROR_VALUE, "depends on the data");
    tnw_future *future = tnw_index_async(x, TNW_KEY(TNW_BY(positive(x))));
    CHECK_INT(tnw_future_status(future), TNW_ERROR_INDEX);
    EXPECT_ERROR(tnw_future_result(future, 0), TNW_ERROR_INDEX, "fixed shapes");
    tnw_future_release(future);
    tnw_program_release(program);
}

static void a_mask_passes_gradients(void) {
    tnw_tensor *x = matrix(test_context()), *gradient;
    tnw_tensor *picked = tnw_index(x, TNW_KEY(TNW_BY(positive(x))));
    CHECK_INT(tnw_grad(tnw_sum(tnw_square(picked), TNW_ALL_AXES, false), &x, 1, &gradient), TNW_OK);
    EXPECT_VALUES(gradient, 6, 0, 0, 0, 6, 10);
}

static void lists_of_results_are_all_set(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = matrix(ctx), *rows[2], *grids[2];
    REQUIRE(tnw_unstack(x, 0, rows, 2) == TNW_OK);
    REQUIRE(tnw_meshgrid(rows, 2, TNW_INDEXING_XY, grids) == TNW_OK);
    EXPECT_VALUES(grids[1], 0, 0, 0, 3, 3, 3, 5, 5, 5);
    CHECK_INT(tnw_unstack(x, 1, rows, 2), TNW_ERROR_VALUE);
    EXPECT_ERROR(rows[1], TNW_ERROR_VALUE, "2 parts");
    CHECK_INT(tnw_broadcast_arrays((tnw_tensor *[]){x, grids[0]}, 2, rows), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "do not broadcast");
    CHECK_INT(tnw_unstack(x, 0, NULL, 2), TNW_ERROR_VALUE);
}

static void defaults_and_extremes(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = matrix(ctx);
    EXPECT_VALUES(tnw_eye(ctx, TNW_NO_DTYPE, 2, TNW_NONE, 1), 0, 1, 0, 0);
    EXPECT_VALUES(tnw_triu(x, INT64_MIN), 3, 0, -1, 0, 3, 5);
    EXPECT_VALUES(tnw_roll(x, TNW_SHAPE(INT64_MIN), TNW_ALL_AXES), -1, 0, 3, 5, 3, 0);
    EXPECT_VALUES(tnw_full_like(x, 2.5, TNW_U8), 2, 2, 2, 2, 2, 2);
    EXPECT_SHAPE(tnw_diff(x, 1, INT64_MAX, NULL, x), TNW_SHAPE(2, 0));
    EXPECT_ERROR(tnw_tile(x, TNW_SHAPE(INT64_MAX)), TNW_ERROR_VALUE, "cannot repeat");
    EXPECT_ERROR(tnw_repeat(x, 2, TNW_AXES(0, 1)), TNW_ERROR_VALUE, "one axis");
    EXPECT_ERROR(tnw_flip(x, NULL, 1), TNW_ERROR_VALUE, "NULL");
}

static void an_error_or_null_passes_through(void) {
    tnw_context *ctx = test_context();
    tnw_variable *generator = tnw_generator_new(ctx, 1);
    tnw_tensor *x = matrix(ctx), *inputs[] = {tnw_squeeze(x, 0), NULL};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        tnw_tensor *bad = inputs[i];
        tnw_tensor *results[] = {
            tnw_nonzero(bad),
            tnw_index(bad, TNW_KEY(TNW_AT(0))),
            tnw_repeat_each(bad, x, TNW_ALL_AXES),
            tnw_repeat_each(x, bad, TNW_ALL_AXES),
            tnw_searchsorted(x, bad, TNW_SIDE_LEFT, NULL),
            tnw_tensordot(x, bad, TNW_AXES(0), TNW_AXES(0)),
            tnw_vecdot(bad, x, 0),
            tnw_zeros_like(bad, TNW_NO_DTYPE),
            tnw_random_bernoulli(generator, TNW_RANK_0, bad),
            tnw_random_categorical(generator, bad, 0, TNW_RANK_0),
            tnw_random_shuffle(generator, bad, 0),
        };
        for (size_t j = 0; j < COUNT(results); j++)
            EXPECT_ERROR(results[j], TNW_ERROR_VALUE, bad ? "squeeze" : "NULL");
    }
    tnw_variable_release(generator);
}

static void draws_keep_to_what_is_possible(void) {
    tnw_context *ctx = test_context();
    tnw_variable *generator = tnw_generator_new(ctx, 1);
    tnw_tensor *logits = upload_vector(ctx, TNW_F32, VALUES(-INFINITY, -1e30, -INFINITY));
    EXPECT_VALUES(tnw_random_categorical(generator, logits, 0, TNW_SHAPE(3)), 1, 1, 1);
    EXPECT_VALUES(tnw_random_bernoulli(generator, TNW_SHAPE(2), tnw_scalar(ctx, 1)), 1, 1);
    EXPECT_VALUES(tnw_sort(tnw_random_permutation(generator, 4), 0, false), 0, 1, 2, 3);
    tnw_variable_release(generator);
}

CHECK_MAIN(CASE(keys_read_and_write), CASE(bad_keys_are_refused),
           CASE(a_future_keeps_its_inputs_and_gives_its_results),
           CASE(unique_gives_what_is_asked_for),
           CASE(a_recording_refuses_sizes_that_depend_on_its_inputs), CASE(a_mask_passes_gradients),
           CASE(lists_of_results_are_all_set), CASE(defaults_and_extremes),
           CASE(an_error_or_null_passes_through), CASE(draws_keep_to_what_is_possible))
