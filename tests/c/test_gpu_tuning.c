/* The tuner, its file and the strategies. Each case has an empty cache folder of its own. */
#include "support.h"

#include "base/system/clock.h"
#include "gpu/tuner/tuning.h"
#include "kernels/reduce/gpu.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#define setenv(name, value, replace) _putenv_s(name, value)
#endif

static char folder[64], file_path[512];

static void remove_cache(void *unused) {
    (void)unused;
    remove(file_path);
    remove(folder);
}

static twi_gpu *gpu_of(tnw_context *ctx) { return twi_gpu_of(ctx->backend); }
static uint64_t trials(tnw_context *ctx) { return tnw_context_stats(ctx)->tuning_trials; }

/* Contexts share nothing but the file, so another stands for a later process. Few invocations make
 * for few variants to compile. */
static tnw_context *open_again(void) {
    tnw_options options = test_options();
    options.max_invocations = 64;
    return test_open(options);
}

static tnw_context *open_fresh(void) {
    unsigned long long hash = twi_hash(&(double){twi_now()}, sizeof(double));
    snprintf(folder, sizeof folder, "tuning-cache-%llx", hash);
    setenv("TENWEFT_CACHE_DIR", folder, 1);
    setenv("TENWEFT_PIPELINE_CACHE", "0", 1);
    setenv("TENWEFT_STRATEGY", "", 1);
    setenv("TENWEFT_TUNE", "", 1);
    check_defer(remove_cache, NULL);
    tnw_context *ctx = open_again();
    snprintf(file_path, sizeof file_path, "%s", gpu_of(ctx)->tuner->path.chars);
    return ctx;
}

static tnw_tensor *integers(tnw_context *ctx, int64_t rows, int64_t cols) {
    return upload(ctx, TNW_F32, TNW_SHAPE(rows, cols), random_ints(rows * cols, -4, 4));
}

static tnw_tensor *negated(tnw_context *ctx, int64_t count) {
    return tnw_neg(integers(ctx, 1, count));
}

static tnw_status tune(tnw_tensor *t) { return tnw_tune(&t, 1, NULL, NULL); }

static const char *copied(const char *text) {
    text = text ? text : "";
    return memcpy(check_alloc(strlen(text) + 1, 1), text, strlen(text) + 1);
}

static const char *wgsl(tnw_tensor *t) { return copied(tnw_wgsl(&t, 1)); }

static void write_file(const char *text, size_t length) {
    FILE *file = fopen(file_path, "wb");
    REQUIRE(file);
    CHECK_INT(fwrite(text, 1, length, file), length);
    fclose(file);
}

static void results_last_until_cleared(void) {
    tnw_context *ctx = open_fresh();
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(1, 2, 3));
    tnw_tensor *y = tnw_neg(x);
    REQUIRE(tune(y) == TNW_OK && tnw_tuned_count(ctx) == 1);
    CHECK(trials(ctx) > 1 && !y->storage);
    CHECK_INT(tnw_context_stats(ctx)->tuned_entries, 1);
    EXPECT_VALUES(x, 1, 2, 3);
    EXPECT_VALUES(y, -1, -2, -3);
    const tnw_tuned *result = tnw_tuned_at(ctx, 0);
    CHECK_TEXT(result->family, "map");
    CHECK(result->seconds > 0 && result->bytes_per_second > 0 && !tnw_tuned_at(ctx, 1));

    setenv("TENWEFT_TUNE", "1", 1);
    tnw_context *later = open_again();
    EXPECT_VALUES(tnw_neg(upload_vector(later, TNW_F32, VALUES(4, 5, 6))), -4, -5, -6);
    CHECK_INT(trials(later), 0);
    CHECK_TEXT(tnw_tuned_at(later, 0)->variant, result->variant);
    DOWNLOAD(negated(later, 500));
    CHECK(trials(later) > 0);
    CHECK_INT(tnw_tuned_clear(later), TNW_OK);
    CHECK_INT(tnw_tuned_count(later), 0);
    CHECK_INT(tnw_tuned_count(open_again()), 0);
}

static void damaged_files_are_rebuilt(void) {
    tnw_context *ctx = open_fresh();
    REQUIRE(tune(negated(ctx, 64)) == TNW_OK);
    const char *good = copied(tnw_tuned_export(ctx));
    char *changed = (char *)copied(good);
    strstr(changed, "\nmap 64")[5] = '9';
    write_file(good, strlen(good) - 5);
    CHECK_INT(tnw_tuned_count(open_again()), 0);
    write_file(changed, strlen(changed));
    tnw_context *later = open_again();
    CHECK_INT(tnw_tuned_count(later), 0);
    CHECK_INT(tnw_tuned_import(later, changed), TNW_ERROR_FORMAT);
    CHECK_INT(tune(negated(later, 64)), TNW_OK);
    CHECK_INT(tnw_tuned_count(open_again()), 1);
}

/* Exports the one result as if `variant` had won. */
static const char *exported_with(tnw_context *ctx, twi_variant variant) {
    gpu_of(ctx)->tuner->results.items[0]->variant = variant;
    return copied(tnw_tuned_export(ctx));
}

static void imports_pick_only_listed_variants(void) {
    tnw_context *ctx = open_fresh();
    tnw_tensor *t = negated(ctx, 4096);
    const char *plain = wgsl(t);
    REQUIRE(tune(t) == TNW_OK);
    const char *listed = exported_with(ctx, (twi_variant){.threads = 64, 4, .splits = 1});
    const char *unlisted = exported_with(ctx, (twi_variant){.threads = 9999, 1, .splits = 1});
    gpu_of(ctx)->tuner->identity.chars[gpu_of(ctx)->tuner->identity.length - 1] ^= 1;
    const char *foreign = copied(tnw_tuned_export(ctx));
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);

    tnw_context *other = open_again();
    t = negated(other, 4096);
    CHECK_INT(tnw_tuned_import(other, foreign), TNW_OK);
    CHECK_INT(tnw_tuned_count(other), 0);
    CHECK_INT(tnw_tuned_import(other, listed), TNW_OK);
    CHECK(strcmp(wgsl(t), plain) != 0);
    CHECK_INT(tnw_tuned_import(other, unlisted), TNW_OK);
    CHECK_TEXT(wgsl(t), plain);
}

/* Makes every variant but the default read only the start of each row: fast, and wrong. */
static void cut_corners(void *user, const twi_kernel *kernel, twi_variant *variant) {
    twi_variant usual = twi_default_variant(kernel, tnw_context_device(user));
    if (memcmp(&usual, variant, sizeof usual) != 0)
        *variant = (twi_variant){TWI_REDUCE_ROWS, 64, 2, 1, .resident = 1, .splits = 1};
}

static void wrong_variants_are_rejected(void) {
    tnw_context *ctx = open_fresh();
    gpu_of(ctx)->choose = cut_corners;
    gpu_of(ctx)->choose_user = ctx;
    REQUIRE(tune(tnw_var(integers(ctx, 64, 8192), TNW_AXES(1), false, 0)) == TNW_OK);
    REQUIRE(tnw_tuned_count(ctx) == 1 && trials(ctx) > 1);
    CHECK_INT(gpu_of(ctx)->tuner->results.items[0]->variant.threads, 0);
}

static void split_kernels_stay_right(void) {
    tnw_context *ctx = open_fresh();
    tnw_tensor *x = integers(ctx, 2, 40001);
    double *want = DOWNLOAD(tnw_neg(tnw_sum(x, TNW_AXES(1), false)));
    tnw_tensor *t = tnw_neg(tnw_sum(x, TNW_AXES(1), false));
    REQUIRE(want && tune(t) == TNW_OK);
    tnw_reset_stats(ctx);
    tnw_set_tune_on_first_use(ctx, true);
    EXPECT_CLOSE(t, want, 2, 0, 0);
    CHECK_INT(trials(ctx), 0);
}

static bool has_result_for(tnw_context *ctx, const char *family) {
    for (int i = 0; i < tnw_tuned_count(ctx); i++)
        if (!strcmp(tnw_tuned_at(ctx, i)->family, family))
            return true;
    return false;
}

/* A trial fails if two variants disagree, as they would on unsorted runs. */
static void sorts_and_attention_are_tuned(void) {
    open_fresh();
    tnw_options options = test_options();
    options.max_invocations = 128;
    tnw_context *ctx = test_open(options);
    tnw_tensor *keys = integers(ctx, 900, 4);
    tnw_attention_options causal = {.causal = true,
                                    .causal_offset = tnw_full(ctx, TNW_I32, NULL, 0, 500)};
    CHECK_INT(
        tune(tnw_scaled_dot_product_attention(integers(ctx, 2, 4), keys, keys, NULL, &causal)),
        TNW_OK);
    CHECK_INT(tune(tnw_argsort(integers(ctx, 1, 2100), 1, false)), TNW_OK);
    CHECK(has_result_for(ctx, "attention") && has_result_for(ctx, "sort") &&
          has_result_for(ctx, "merge"));
}

static void tuning_starts_from_the_strategy(void) {
    tnw_context *ctx = open_fresh();
    tnw_tensor *a = integers(ctx, 16, 64);
    tnw_tensor *t = tnw_matmul(a, tnw_transpose(a, 0, 1));
    const char *best = wgsl(t);
    CHECK_INT(tnw_set_strategy(ctx, "fastest"), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "fastest");
    CHECK_INT(tnw_set_strategy(ctx, "naive"), TNW_OK);
    const char *naive = wgsl(t);
    CHECK(strcmp(naive, best) != 0);
    REQUIRE(tune(t) == TNW_OK && tnw_tuned_count(ctx) >= 1);
    CHECK_TEXT(tnw_tuned_at(ctx, 0)->family, "matmul");
    CHECK(tnw_tuned_at(ctx, 0)->start_seconds > 0);
    bool naive_won = strstr(tnw_tuned_at(ctx, 0)->variant, "naive");
    CHECK(naive_won || strcmp(wgsl(t), naive) != 0);
    CHECK_INT(tnw_set_strategy(ctx, "naive"), TNW_OK);
    CHECK_TEXT(wgsl(t), naive);
}

static bool stop_at_once(void *user, int done, int total, const tnw_tuned *result) {
    CHECK(done == 1 && total > 1 && result->seconds > 0);
    ++*(int *)user;
    return false;
}

static void progress_can_stop_it(void) {
    tnw_context *ctx = open_fresh();
    int calls = 0;
    CHECK_INT(tnw_tune_standard(ctx, true, stop_at_once, &calls), TNW_ERROR_INTERRUPTED);
    CHECK_INT(calls, 1);
    CHECK_INT(tnw_tuned_count(ctx), 1);
}

/* A value is the milliseconds that a run takes. */
static tnw_status pause_for(void *user, int value, twi_error *error) {
    (void)user, (void)error;
    twi_sleep(value * 1e-3);
    return TNW_OK;
}

static void is_not_1(void *user, int value, twi_done done) {
    (void)user;
    done.call(done.user, value == 1 ? &(twi_error){TNW_ERROR_VALUE, "wrong"} : NULL);
}

static int chosen(tnw_context *ctx) {
    twi_choice choice = {"pause", (const int[]){1, 4, 20}, 3, 20, pause_for, is_not_1};
    twi_error error;
    int value = 0;
    CHECK_INT(twi_tuner_choose(gpu_of(ctx), &choice, &value, &error), TNW_OK);
    return value;
}

static void choices_are_checked_and_stored(void) {
    tnw_context *ctx = open_fresh();
    CHECK_INT(chosen(ctx), 20);
    tnw_set_tune_on_first_use(ctx, true);
    int winner = chosen(ctx);
    CHECK(winner != 1);
    CHECK_INT(trials(ctx), 3);
    tnw_context *later = open_again();
    CHECK_INT(chosen(later), winner);
    CHECK_INT(trials(later), 0);
}

CHECK_MAIN(CASE(results_last_until_cleared), CASE(damaged_files_are_rebuilt),
           CASE(imports_pick_only_listed_variants), CASE(wrong_variants_are_rejected),
           CASE(split_kernels_stay_right), CASE(sorts_and_attention_are_tuned),
           CASE(tuning_starts_from_the_strategy), CASE(progress_can_stop_it),
           CASE(choices_are_checked_and_stored))
