/* Variables and recorded programs. */
#include "support.h"

static void release_variable(void *variable) { tnw_variable_release(variable); }
static void release_program(void *program) { tnw_program_release(program); }

/* A variable that is the only holder of its value. */
static tnw_variable *variable_of(tnw_context *ctx, const int64_t *shape, int rank, double value) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t = tnw_full(ctx, TNW_F32, shape, rank, value);
    tnw_eval(&t, 1);
    tnw_variable *variable = tnw_variable_new(t);
    tnw_scope_end(scope);
    check_defer(release_variable, variable);
    return variable;
}

static tnw_program *begin(tnw_context *ctx) {
    tnw_program *program = tnw_record_begin(ctx);
    check_defer(release_program, program);
    return program;
}

static tnw_tensor *integer(tnw_context *ctx, int32_t value) {
    return tnw_from_host(ctx, TNW_I32, TNW_RANK_0, &value);
}

static void assignments_apply_in_order_and_spare_old_values(void) {
    tnw_context *ctx = test_context();
    tnw_variable *v = variable_of(ctx, TNW_SHAPE(2), 1);
    tnw_tensor *first = tnw_value(v);
    CHECK_INT(tnw_assign(v, tnw_add(first, first)), TNW_OK);
    tnw_tensor *second = tnw_value(v);
    CHECK_INT(tnw_assign_rows(v, 0, integer(ctx, 1), upload_vector(ctx, TNW_F32, VALUES(9))),
              TNW_OK);
    EXPECT_VALUES(tnw_value(v), 2, 9);
    EXPECT_VALUES(second, 2, 2);
    EXPECT_VALUES(first, 1, 1);
    CHECK_INT(tnw_assign(v, tnw_ones(ctx, TNW_F32, TNW_SHAPE(3))), TNW_ERROR_VALUE);
    CHECK_INT(tnw_assign_rows(v, 0, integer(ctx, 1), first), TNW_ERROR_INDEX);
    CHECK_INT(tnw_assign(NULL, first), TNW_ERROR_VALUE);
    EXPECT_VALUES(tnw_value(v), 2, 9);
}

static void an_assignment_reuses_the_old_memory(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_variable *v = variable_of(ctx, TNW_SHAPE(64, 64), 1);
    tnw_reset_stats(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_assign(v, tnw_mul(tnw_value(v), tnw_scalar(ctx, 3)));
    tnw_assign_rows(v, 0, tnw_integer(ctx, 62), tnw_zeros(ctx, TNW_F32, TNW_SHAPE(2, 64)));
    tnw_scope_end(scope);
    tnw_eval((tnw_tensor *[]){tnw_value(v)}, 1);
    CHECK_INT(tnw_context_stats(ctx)->bytes_peak, 64 * 64 * 4);
    EXPECT_VALUES(tnw_sum(tnw_value(v), TNW_ALL_AXES, false), 3 * 62 * 64);
}

static void a_transposed_assignment_is_not_made_in_place(void) {
    tnw_context *ctx = test_context();
    tnw_variable *v = variable_of(ctx, TNW_SHAPE(300, 300), 0);
    tnw_tensor *numbers = tnw_reshape(tnw_arange(ctx, TNW_F32, 0, 90000, 1), TNW_SHAPE(300, 300));
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_assign(v, tnw_neg(numbers));
    tnw_eval((tnw_tensor *[]){tnw_value(v)}, 1);
    tnw_assign(v, tnw_neg(tnw_transpose(tnw_value(v), 0, 1)));
    tnw_scope_end(scope);
    EXPECT_CLOSE(tnw_value(v), DOWNLOAD(tnw_transpose(numbers, 0, 1)), 90000, 0, 0);
}

static void a_replay_compiles_and_allocates_nothing(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_variable *total = variable_of(ctx, TNW_SHAPE(8, 8), 0);
    tnw_program *step = begin(ctx);
    tnw_tensor *x = tnw_record_input(step, TNW_F32, TNW_SHAPE(8, 8));
    tnw_tensor *before = tnw_sum(tnw_value(total), TNW_ALL_AXES, false);
    tnw_assign(total, tnw_add(tnw_value(total), tnw_matmul(tnw_matmul(x, x), x)));
    REQUIRE(tnw_record_end(step, &before, 1) == TNW_OK);
    tnw_tensor *ones = tnw_ones(ctx, TNW_F32, TNW_SHAPE(8, 8));
    for (int i = 0; i < 50; i++) {
        if (i == 2)
            tnw_reset_stats(ctx);
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *out;
        CHECK_INT(tnw_run(step, &ones, 1, &out, 1), TNW_OK);
        EXPECT_VALUES(out, i * 64 * 64);
        tnw_scope_end(scope);
    }
    const tnw_stats *stats = tnw_context_stats(ctx);
    CHECK_INT(stats->allocations + stats->compiles + stats->cache_hits + stats->cache_misses, 0);
    CHECK_INT(stats->dispatches, 48 * 3);
}

static void runs_leave_earlier_results_and_snapshots_alone(void) {
    tnw_context *ctx = test_context();
    tnw_variable *a = variable_of(ctx, TNW_SHAPE(2), 1);
    tnw_variable *b = variable_of(ctx, TNW_SHAPE(2), 10);
    tnw_program *swap = begin(ctx);
    tnw_tensor *old = tnw_value(a);
    tnw_assign(a, tnw_add(tnw_value(b), tnw_scalar(ctx, 1)));
    tnw_assign(b, old);
    REQUIRE(tnw_record_end(swap, (tnw_tensor *[]){old, tnw_value(a)}, 2) == TNW_OK);
    tnw_tensor *snapshot = tnw_value(b);
    tnw_tensor *out[3][2];
    for (int i = 0; i < 3; i++)
        CHECK_INT(tnw_run(swap, NULL, 0, out[i], 2), TNW_OK);
    const double want[3][2] = {{1, 11}, {11, 2}, {2, 12}};
    for (int i = 0; i < 6; i++)
        EXPECT_VALUES(out[i / 2][i % 2], want[i / 2][i % 2], want[i / 2][i % 2]);
    EXPECT_VALUES(snapshot, 10, 10);
    EXPECT_VALUES(tnw_value(b), 2, 2);
    tnw_assign(b, tnw_scalar(ctx, 70));
    tnw_run(swap, NULL, 0, out[0], 2);
    EXPECT_VALUES(tnw_value(a), 71, 71);
}

static void a_position_is_an_input(void) {
    tnw_context *ctx = test_context();
    tnw_variable *cache = variable_of(ctx, TNW_SHAPE(3, 2), 0);
    tnw_program *append = begin(ctx);
    tnw_tensor *at = tnw_record_index(append, TNW_RANK_0, 0, 3);
    tnw_assign_rows(cache, 0, at,
                    tnw_broadcast_to(tnw_add(at, tnw_scalar(ctx, 0.5)), TNW_SHAPE(1, 2)));
    REQUIRE(tnw_record_end(append, NULL, 0) == TNW_OK);
    for (int position = 0; position < 4; position++)
        CHECK_INT(tnw_run(append, (tnw_tensor *[]){integer(ctx, position)}, 1, NULL, 0),
                  position < 3 ? TNW_OK : TNW_ERROR_INDEX);
    EXPECT_VALUES(tnw_value(cache), 0.5, 0.5, 1.5, 1.5, 2.5, 2.5);
}

static void a_bad_index_in_a_run_fails_only_its_results(void) {
    tnw_context *ctx = test_context();
    tnw_program *pick = begin(ctx);
    tnw_tensor *picked = tnw_take(upload_vector(ctx, TNW_F32, VALUES(5, 6)),
                                  tnw_record_input(pick, TNW_I32, TNW_RANK_0), 0);
    REQUIRE(tnw_record_end(pick, &picked, 1) == TNW_OK);
    tnw_tensor *bad, *good;
    double value;
    tnw_run(pick, (tnw_tensor *[]){integer(ctx, 2)}, 1, &bad, 1);
    tnw_run(pick, (tnw_tensor *[]){integer(ctx, 1)}, 1, &good, 1);
    EXPECT_VALUES(good, 6);
    CHECK_INT(tnw_item(bad, &value), TNW_ERROR_INDEX);
}

static void misuse_is_an_error(void) {
    tnw_context *ctx = test_context();
    tnw_program *first = begin(ctx);
    tnw_tensor *x = tnw_neg(tnw_record_input(first, TNW_F32, TNW_SHAPE(2)));
    tnw_tensor *out;
    CHECK_INT(tnw_eval(&x, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_record_end(begin(ctx), NULL, 0), TNW_ERROR_VALUE);
    CHECK_INT(tnw_record_end(first, &x, 1), TNW_OK);
    CHECK_INT(tnw_run(first, (tnw_tensor *[]){tnw_ones(ctx, TNW_F32, TNW_SHAPE(3))}, 1, &out, 1),
              TNW_ERROR_VALUE);
    EXPECT_ERROR(out, TNW_ERROR_VALUE, "f32 [2], not f32 [3]");
    CHECK_INT(tnw_run(first, &x, 1, &out, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_run(first, NULL, 0, &out, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_record_end(begin(ctx), &x, 1), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "another recording");
}

static void what_rests_on_a_recorded_index_has_no_value(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *table = upload_vector(ctx, TNW_F32, VALUES(5, 6));
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(1)), *grad;
    tnw_tensor *picked = tnw_take(table, tnw_record_input(begin(ctx), TNW_I32, TNW_SHAPE(1)), 0);
    /* Neither needs the index for its elements, but reading either would check it. */
    REQUIRE(tnw_grad(tnw_add(x, picked), &x, 1, &grad) == TNW_OK);
    tnw_tensor *nothing = tnw_slice(picked, 0, 0, 0, 1);
    CHECK_INT(tnw_eval(&grad, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_eval(&nothing, 1), TNW_ERROR_VALUE);
}

CHECK_MAIN(CASE(assignments_apply_in_order_and_spare_old_values),
           CASE(an_assignment_reuses_the_old_memory),
           CASE(a_transposed_assignment_is_not_made_in_place),
           CASE(a_replay_compiles_and_allocates_nothing),
           CASE(runs_leave_earlier_results_and_snapshots_alone), CASE(a_position_is_an_input),
           CASE(a_bad_index_in_a_run_fails_only_its_results), CASE(misuse_is_an_error),
           CASE(what_rests_on_a_recorded_index_has_no_value))
