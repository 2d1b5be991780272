/* Steps that fail, and histories that are evaluated early to save memory. */
#include "support.h"

enum { SIZE = 1 << 18, MIB = 1 << 20 };

static tnw_tensor *uploaded_ones(tnw_context *ctx) {
    static float ones[SIZE];
    for (int i = 0; i < SIZE; i++)
        ones[i] = 1;
    return tnw_from_host(ctx, TNW_F32, TNW_SHAPE(SIZE), ones);
}

static tnw_tensor *largest(tnw_tensor *x) { return tnw_max(x, TNW_ALL_AXES, false); }

static void a_failed_evaluation_undoes_its_step(void) {
    for (int again = 0; again < 2; again++) {
        tnw_context *ctx = test_open(test_options());
        tnw_variable *weight = tnw_variable_new(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(SIZE)));
        tnw_sgd_options options = TNW_SGD_OPTIONS_INIT;
        options.momentum = 0.9;
        tnw_optimizer *optimizer = tnw_sgd_new(ctx, &weight, 1, 1, &options);
        tnw_tensor *grad = uploaded_ones(ctx);
        tnw_set_memory_budget(ctx, tnw_context_stats(ctx)->bytes_live + 4096);
        CHECK_INT(tnw_optimizer_step(optimizer, &grad, 1), TNW_OK);
        CHECK_INT(tnw_optimizer_eval(optimizer), TNW_ERROR_MEMORY);
        tnw_set_memory_budget(ctx, 0);
        EXPECT_VALUES(largest(tnw_value(weight)), 0);
        /* Either the whole step or only its evaluation can be tried again. */
        if (again)
            CHECK_INT(tnw_optimizer_step(optimizer, &grad, 1), TNW_OK);
        CHECK_INT(tnw_optimizer_eval(optimizer), TNW_OK);
        EXPECT_VALUES(largest(tnw_value(weight)), -1);
        EXPECT_VALUES(tnw_value(tnw_optimizer_state(optimizer, 0)), 1);
        tnw_optimizer_release(optimizer);
        tnw_variable_release(weight);
    }
}

static void a_bad_index_skips_an_assignment(void) {
    tnw_context *ctx = test_context();
    tnw_variable *v = tnw_variable_new(tnw_arange(ctx, TNW_F32, 0, 3, 1));
    tnw_tensor *row = tnw_full(ctx, TNW_F32, TNW_SHAPE(1), 7);
    tnw_tensor *start = tnw_cast(upload_vector(ctx, TNW_F32, VALUES(3)), TNW_I32);
    CHECK_INT(tnw_assign_rows(v, 0, start, row), TNW_OK);
    float values[3];
    CHECK_INT(tnw_read(tnw_value(v), values, sizeof values), TNW_ERROR_INDEX);
    CHECK_CONTAINS(tnw_last_error(ctx), "was skipped");
    EXPECT_VALUES(tnw_value(v), 0, 1, 2);
    tnw_variable_release(v);
}

static void a_loop_that_never_reads_stays_flat(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_variable *sum = tnw_variable_new(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(SIZE)));
    for (int i = 0; i < 100; i++) {
        tnw_scope scope = tnw_scope_begin(ctx);
        CHECK_INT(tnw_assign(sum, tnw_add(tnw_value(sum), uploaded_ones(ctx))), TNW_OK);
        tnw_scope_end(scope);
    }
    EXPECT_VALUES(largest(tnw_value(sum)), 100);
    CHECK(tnw_context_stats(ctx)->bytes_peak < (uint64_t)48 * MIB);
    tnw_variable_release(sum);
}

/* Owned by the caller. */
static tnw_tensor *long_total(tnw_context *ctx, tnw_tensor *weight) {
    tnw_tensor *total = tnw_retain(weight);
    for (int i = 0; i < 64; i++) {
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *term = tnw_mul(largest(uploaded_ones(ctx)), weight);
        tnw_tensor *next = tnw_retain(tnw_add(total, term));
        tnw_scope_end(scope);
        tnw_release(total);
        total = next;
    }
    return total;
}

static void history_that_a_gradient_may_need_stays(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *weight = tnw_full(ctx, TNW_F32, TNW_RANK_0, 2), *grad;
    tnw_require_watch(ctx, true);
    tnw_tensor *total = long_total(ctx, weight);
    EXPECT_VALUES(total, 130);
    tnw_release(total);
    CHECK(tnw_context_stats(ctx)->bytes_peak < (uint64_t)48 * MIB);

    tnw_require_watch(ctx, false);
    total = long_total(ctx, weight);
    CHECK_INT(tnw_grad(total, &weight, 1, &grad), TNW_OK);
    EXPECT_VALUES(grad, 65);
    tnw_release(total);
}

CHECK_MAIN(CASE(a_failed_evaluation_undoes_its_step), CASE(a_bad_index_skips_an_assignment),
           CASE(a_loop_that_never_reads_stays_flat), CASE(history_that_a_gradient_may_need_stays))
