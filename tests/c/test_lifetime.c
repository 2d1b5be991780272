/* Who owns a tensor: scopes, references, and contexts that close first. */
#include "support.h"

static tnw_tensor *evaluated_pair(tnw_context *ctx) {
    tnw_tensor *t = upload_vector(ctx, TNW_F32, VALUES(1, 2));
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    return t;
}

static uint64_t live_bytes(tnw_context *ctx) {
    CHECK_INT(tnw_synchronize(ctx), TNW_OK);
    return tnw_context_stats(ctx)->bytes_live;
}

/* A context with no scope open, which the case has to close. */
static tnw_context *open_bare(void) {
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    CHECK_INT(tnw_context_status(ctx), TNW_OK);
    return ctx;
}

static void a_scope_frees_its_results_and_inner_scopes(void) {
    tnw_context *ctx = test_context();
    uint64_t before = live_bytes(ctx);
    tnw_scope outer = tnw_scope_begin(ctx);
    evaluated_pair(ctx);
    tnw_scope_begin(ctx);
    evaluated_pair(ctx);
    CHECK(live_bytes(ctx) > before);
    tnw_scope_end(outer);
    CHECK_INT(live_bytes(ctx), before);
}

static void a_returned_result_keeps_its_inputs(void) {
    tnw_context *ctx = test_context();
    uint64_t before = live_bytes(ctx);
    tnw_scope outer = tnw_scope_begin(ctx), inner = tnw_scope_begin(ctx);
    tnw_tensor *y = tnw_scope_return(inner, tnw_neg(evaluated_pair(ctx)));
    upload_vector(ctx, TNW_F32, VALUES(8, 9));
    EXPECT_VALUES(y, -1, -2);
    tnw_scope_end(outer);
    CHECK_INT(live_bytes(ctx), before);
}

static void a_retained_tensor_outlives_its_scope(void) {
    tnw_context *ctx = test_context();
    uint64_t before = live_bytes(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *kept = tnw_retain(evaluated_pair(ctx));
    tnw_scope_end(scope);
    EXPECT_VALUES(kept, 1, 2);
    CHECK(live_bytes(ctx) > before);
    tnw_release(kept);
    CHECK_INT(live_bytes(ctx), before);
}

static void evaluation_drops_history(void) {
    tnw_context *ctx = open_bare();
    tnw_tensor *x = evaluated_pair(ctx);
    uint64_t one_tensor = live_bytes(ctx);
    for (int i = 0; i < 50; i++) {
        tnw_tensor *next = tnw_neg(x);
        tnw_release(x);
        x = next;
        CHECK_INT(tnw_eval(&x, 1), TNW_OK);
    }
    CHECK_INT(live_bytes(ctx), one_tensor);
    EXPECT_VALUES(x, 1, 2);
    tnw_release(x);
    CHECK_INT(live_bytes(ctx), 0);
    tnw_close(ctx);
}

static void a_deep_unevaluated_chain_is_freed(void) {
    tnw_context *ctx = open_bare();
    tnw_tensor *x = evaluated_pair(ctx);
    for (int i = 0; i < 200000; i++) {
        tnw_tensor *next = tnw_neg(x);
        tnw_release(x);
        x = next;
    }
    tnw_release(x);
    CHECK_INT(live_bytes(ctx), 0);
    tnw_close(ctx);
}

static void tensors_may_be_released_after_the_close(void) {
    tnw_context *ctx = open_bare();
    tnw_tensor *stored = evaluated_pair(ctx), *lazy = tnw_neg(stored);
    tnw_tensor *failed = tnw_squeeze(stored, 0);
    tnw_scope_begin(ctx);
    evaluated_pair(ctx);
    tnw_close(ctx);
    CHECK_INT(tnw_numel(lazy), 2);
    CHECK_CONTAINS(tnw_tensor_error(failed), "squeeze");
    tnw_release(stored);
    tnw_release(failed);
    tnw_release(lazy);
}

static void contexts_are_independent(void) {
    tnw_context *other = open_bare();
    tnw_tensor *mine = evaluated_pair(test_context()), *theirs = evaluated_pair(other);
    CHECK(tnw_tensor_context(theirs) == other);
    EXPECT_ERROR(tnw_add(mine, theirs), TNW_ERROR_VALUE, "context");
    CHECK_INT(tnw_eval((tnw_tensor *[]){mine, theirs}, 2), TNW_ERROR_VALUE);
    tnw_release(theirs);
    tnw_close(other);
    EXPECT_VALUES(tnw_neg(mine), -1, -2);
}

CHECK_MAIN(CASE(a_scope_frees_its_results_and_inner_scopes),
           CASE(a_returned_result_keeps_its_inputs), CASE(a_retained_tensor_outlives_its_scope),
           CASE(evaluation_drops_history), CASE(a_deep_unevaluated_chain_is_freed),
           CASE(tensors_may_be_released_after_the_close), CASE(contexts_are_independent))
