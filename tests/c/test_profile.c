/* The profiler: what it counts, what it admits that it does not know, and what it leaves alone. */
#include "support.h"

#include <math.h>
#include <string.h>
#include <tenweft/profile.h>

static tnw_tensor *matrix(tnw_context *ctx, int64_t rows, int64_t cols) {
    return upload(ctx, TNW_F32, TNW_SHAPE(rows, cols), random_reals(rows * cols, -1, 1));
}

static void evaluate(tnw_tensor *t) { CHECK_INT(tnw_eval(&t, 1), TNW_OK); }

static const tnw_profile_entry *find_entry(tnw_context *ctx, const char *name) {
    const tnw_profile_entry *entry;
    for (int i = 0; (entry = tnw_profile_entry_at(ctx, i)) != NULL; i++)
        if (strcmp(entry->name, name) == 0)
            return entry;
    FAIL("no '%s' in\n%s", name, tnw_profile_report(ctx));
    return NULL;
}

static bool has_clock(tnw_context *ctx) {
    const tnw_device_info *device = tnw_context_device(ctx);
    return device->kind == TNW_DEVICE_CPU || device->has_timestamps;
}

static void check_figures(tnw_context *ctx, const tnw_profile_entry *entry, double bytes,
                          double flops) {
    const tnw_profile_summary *totals = tnw_profile_totals(ctx);
    CHECK(entry->total_seconds > 0 && entry->total_seconds < totals->wall_seconds);
    CHECK_NEAR(entry->mean_seconds * (double)entry->calls, entry->total_seconds, 1e-9, 0);
    CHECK_NEAR(entry->gb_per_second * entry->mean_seconds * 1e9, bytes, 1e-9, 0);
    CHECK_NEAR(entry->gflop_per_second * entry->mean_seconds * 1e9, flops, 1e-9, 0);
    CHECK(entry->peak_share > 0);
    CHECK(entry->peak_share >= entry->gb_per_second / totals->peak_gb_per_second);
    CHECK(entry->peak_share >= entry->gflop_per_second / totals->peak_gflop_per_second);
}

static void kernels_are_counted_and_timed(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *a = matrix(ctx, 96, 64), *b = matrix(ctx, 64, 128);
    evaluate(tnw_exp(a));
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    for (int i = 0; i < 3; i++)
        evaluate(tnw_matmul(a, b));
    evaluate(tnw_exp(a));
    CHECK_INT(tnw_profile_stop(ctx), TNW_OK);
    evaluate(tnw_exp(a));
    const tnw_profile_entry *product = find_entry(ctx, "matmul f32->f32 [96x128|64]");
    const tnw_profile_entry *map = find_entry(ctx, "map exp f32->f32 [6144]");
    REQUIRE(product && map);
    CHECK_INT(product->calls, 3);
    CHECK_INT(map->calls, 1);
    CHECK_INT(tnw_profile_totals(ctx)->calls, 4);
    if (!has_clock(ctx))
        return;
    check_figures(ctx, product, 4 * (96 * 64 + 64 * 128 + 96 * 128), 2 * 96 * 128 * 64);
    check_figures(ctx, map, 8 * 6144, 6144);
    CHECK(tnw_profile_entry_at(ctx, 0)->total_seconds >=
          tnw_profile_entry_at(ctx, 1)->total_seconds);
}

static void a_long_replay_is_profiled_whole(void) {
    enum { RUNS = 700 }; /* several pages of timestamps */
    tnw_context *ctx = test_context();
    tnw_program *program = tnw_record_begin(ctx);
    tnw_tensor *y = tnw_add(tnw_record_input(program, TNW_F32, TNW_SHAPE(2)), tnw_scalar(ctx, 1));
    CHECK_INT(tnw_record_end(program, &y, 1), TNW_OK);
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(0, 1));
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    for (int i = 0; i < RUNS; i++, x = y)
        CHECK_INT(tnw_run(program, &x, 1, &y, 1), TNW_OK);
    CHECK_INT(tnw_profile_stop(ctx), TNW_OK);
    tnw_program_release(program);
    EXPECT_VALUES(x, RUNS, RUNS + 1);
    const tnw_profile_entry *entry = find_entry(ctx, "map add f32->f32 [2]");
    REQUIRE(entry);
    CHECK_INT(entry->calls, RUNS);
    CHECK_INT(tnw_profile_totals(ctx)->entry_count, 1);
}

static void measuring_the_peak_leaves_the_counters_alone(void) {
    tnw_context *ctx = test_open(test_options());
    DOWNLOAD(tnw_exp(matrix(ctx, 8, 8)));
    tnw_stats before = *tnw_context_stats(ctx);
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    CHECK_INT(tnw_profile_stop(ctx), TNW_OK);
    before.cached_pipelines = tnw_context_stats(ctx)->cached_pipelines;
    CHECK(memcmp(&before, tnw_context_stats(ctx), sizeof before) == 0);
    CHECK(tnw_profile_totals(ctx)->peak_gb_per_second > 0);
    CHECK(tnw_profile_totals(ctx)->peak_gflop_per_second > 0);
}

static void gpu_without_timestamps_or_memory_gives_unknowns(void) {
    tnw_options options = test_options();
    options.preset = "portable";
    tnw_context *ctx = test_open(options);
    tnw_set_memory_budget(ctx, 1 << 16);
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    evaluate(tnw_exp(matrix(ctx, 8, 8)));
    CHECK_INT(tnw_profile_stop(ctx), TNW_OK);
    CHECK_TEXT(tnw_last_error(ctx), "");
    const tnw_profile_entry *entry = tnw_profile_entry_at(ctx, 0);
    REQUIRE(entry);
    CHECK(isnan(entry->total_seconds) && isnan(entry->gb_per_second) && isnan(entry->peak_share));
    CHECK(entry->launch_seconds > 0);
    CHECK(isnan(tnw_profile_totals(ctx)->peak_gb_per_second));
    CHECK_CONTAINS(tnw_profile_report(ctx), "device time      unknown");
    CHECK(!strstr(tnw_profile_trace(ctx), "\"kernel\""));
}

static void calls_out_of_order_are_errors(void) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_profile_start(NULL), TNW_ERROR_VALUE);
    CHECK_INT(tnw_profile_stop(NULL), TNW_ERROR_VALUE);
    CHECK(!tnw_profile_trace(NULL) && !tnw_profile_totals(ctx));
    CHECK_INT(tnw_profile_stop(ctx), TNW_ERROR_VALUE);
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    CHECK_INT(tnw_profile_start(ctx), TNW_ERROR_VALUE);
    CHECK(!tnw_profile_report(ctx));
    CHECK_CONTAINS(tnw_last_error(ctx), "stop");
    evaluate(tnw_exp(matrix(ctx, 8, 8))); /* the context closes with this time still owed */
}

CHECK_MAIN(CASE(kernels_are_counted_and_timed), CASE(a_long_replay_is_profiled_whole),
           CASE(measuring_the_peak_leaves_the_counters_alone),
           CASE(gpu_without_timestamps_or_memory_gives_unknowns),
           CASE(calls_out_of_order_are_errors))
