/* Fused attention against its definition in float64, and what it must not store or compile. */
#include "attention_problem.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <math.h>
#include <string.h>

/* The bound of docs/reference/ops.md, for values from -2 to 2, and the result's rounding. */
static void expect_within_bound(tnw_tensor *y, const double *want, const problem *p,
                                bool on_units) {
    double rounding = !p->narrow_queries ? 0 : p->dtype == TNW_F16 ? 0x1p-11 : 0x1p-8;
    EXPECT_CLOSE(y, want, result_count(p), rounding, 1e-5 + (on_units ? 4 * 0x1p-11 : 0));
}

static void expect_reference(tnw_tensor *y, const problem *p) {
    expect_within_bound(y, reference(p), p, false);
}

/* Evaluates the result with its heads side by side, and counts the kernels. */
static uint64_t dispatches_of(tnw_tensor *y) {
    tnw_context *ctx = tnw_tensor_context(y);
    tnw_tensor *merged =
        tnw_reshape(tnw_transpose(y, 1, 2), TNW_SHAPE(-1, tnw_dim(y, 1) * tnw_dim(y, 3)));
    test_count_kernels(ctx);
    CHECK_INT(tnw_eval(&merged, 1), TNW_OK);
    return tnw_context_stats(ctx)->dispatches;
}

static const problem ragged[] = {
    {2, 6, 2, 37, 75, 64, 64, TNW_F16, NO_MASK, OFFSET, 30},
    {1, 2, 2, 70, 45, 36, 20, TNW_F32, TNW_BOOL, CAUSAL},
    {1, 2, 1, 19, 333, 128, 80, TNW_BF16, TNW_F16, ALL_KEYS},
    {1, 3, 1, 9, 40, 256, 256, TNW_F16, NO_MASK, OFFSET, -3},
    {1, 9, 3, 1, 1100, 64, 64, TNW_F16, NO_MASK, OFFSET, 1061},
    {2, 7, 1, 2, 301, 32, 100, TNW_F32, TNW_F32, OFFSET, 70},
    {1, 5, 1, 1, 70, 64, 128, TNW_F16, TNW_BOOL, ALL_KEYS},
    {1, 4, 1, 1, 70, 64, 128, TNW_F16, TNW_BOOL, ALL_KEYS},
    {1, 1, 1, 3, 1, 4, 4, TNW_BF16, TNW_BOOL, OFFSET, INT32_MAX},
    {1, 9, 3, 1, 1100, 64, 64, TNW_F16, NO_MASK, OFFSET, INT32_MIN},
};

static void check_ragged(tnw_context *ctx, size_t count, bool fused) {
    for (size_t i = 0; i < count; i++) {
        check_note("problem %d", (int)i);
        problem p = filled(ragged[i]);
        tnw_tensor *y = attend(&p, uploaded(ctx, &p));
        CHECK_INT(dispatches_of(y) <= 2, fused);
        expect_reference(y, &p);
    }
}

static void ragged_shapes(void) { check_ragged(test_context(), COUNT(ragged), true); }

static void gpu_ragged_shapes_on_a_phone(void) {
    tnw_options options = test_options();
    options.preset = "mobile";
    check_ragged(test_open(options), 5, true);
}

static void ordinary_ops_serve_without_fusion(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_set_fusion(ctx, false);
    check_ragged(ctx, 1, false);
}

static void gpu_ordinary_ops_serve_past_a_binding(void) {
    tnw_options options = test_options();
    options.max_binding_bytes = 65536;
    check_ragged(test_open(options), 1, false);
}

/* More keys than one thread could loop over on lavapipe. */
static void very_many_keys(void) {
    problem p = filled((problem){1, 1, 1, 17, 270000, 4, 4, TNW_F16, NO_MASK, ALL_KEYS});
    expect_reference(attend(&p, uploaded(test_context(), &p)), &p);
}

static void halves_are_stored_as_halves(void) {
    for (size_t i = 0; i < 5; i += 2) {
        check_note("problem %d", (int)i);
        problem p = ragged[i];
        p.narrow_queries = true;
        p = filled(p);
        tnw_tensor *y = attend(&p, uploaded(test_context(), &p));
        CHECK(dispatches_of(y) <= (i ? 2 : 1));
        bool on_units = i == 0 && tnw_context_device(test_context())->has_matrix_units;
        expect_within_bound(y, reference(&p), &p, on_units);
    }
}

/* That needs 26 KiB for a depth of 32, and 34 for 64. The keys come in several pieces. */
static void gpu_queries_stay_in_workgroup_memory(void) {
    tnw_context *ctx = test_context();
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    for (int64_t depth = 32; depth <= 64; depth *= 2) {
        problem p = filled((problem){2, 2, 1, 70, 340, depth, depth, TNW_BF16, TNW_BOOL, OFFSET,
                                     240, .window = 170, .dropout = depth == 32 ? 0.25 : 0});
        unsigned chosen = 0;
        gpu->choose = choose_resident;
        gpu->choose_user = &chosen;
        expect_within_bound(attend(&p, uploaded(ctx, &p)), reference(&p), &p, false);
        gpu->choose = NULL;
        CHECK_INT(chosen != 0, tnw_context_device(ctx)->max_workgroup_bytes >= 18432 + 256 * depth);
    }
}

/* Many rows, few, and keys in pieces. */
static void dropout_takes_the_mask_of_tnw_dropout(void) {
    static const problem problems[] = {
        {2, 4, 2, 37, 75, 20, 12, TNW_F32, TNW_BOOL, OFFSET, 30, .window = 50, .dropout = 0.3},
        {2, 6, 2, 2, 700, 4, 8, TNW_F32, NO_MASK, ALL_KEYS, .dropout = 0.5},
        {2, 6, 2, 2, 700, 4, 8, TNW_F32, NO_MASK, ALL_KEYS, .dropout = 1}};
    tnw_context *ctx = test_context();
    for (size_t i = 0; i < COUNT(problems); i++) {
        check_note("problem %d", (int)i);
        problem p = filled(problems[i]);
        tnw_tensor *y = attend(&p, uploaded(ctx, &p));
        CHECK(dispatches_of(y) <= 3);
        expect_reference(y, &p);
    }
}

static void gpu_ordinary_ops_serve_dropout_with_few_buffers(void) {
    tnw_options options = test_options();
    options.max_storage_buffers = 6;
    problem p = filled((problem){1, 1, 1, 5, 5, 4, 4, TNW_F32, TNW_BOOL, OFFSET, .dropout = 0.5});
    expect_reference(attend(&p, uploaded(test_open(options), &p)), &p);
}

/* ---- Half precision. A device without matrix units must stay as exact as in full. ---- */

static const problem steep = {1,  2,       1,       70,     172, 24,
                              40, TNW_F16, TNW_F32, OFFSET, 95,  .steep = true};

/* Runs the first `most` variants. */
static void check_in_half(tnw_context *ctx, problem p, int most) {
    p = filled(p);
    operands x = uploaded(ctx, &p);
    const double *want = reference(&p);
    sweep s = {tnw_context_device(ctx), TWI_FAMILY_ATTENTION, .count = 1};
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    gpu->choose = choose_next;
    gpu->choose_user = &s;
    for (; s.next < s.count && s.next < most; s.next++) {
        check_note("%d keys, depth %d, variant %d", (int)p.keys, (int)p.depth, s.next);
        expect_within_bound(attend(&p, x), want, &p, s.device->has_matrix_units);
        CHECK_INT(s.chosen.subgroups > 0, s.device->has_matrix_units);
    }
    gpu->choose = NULL;
}

static void gpu_steep_scores_take_dropout(void) {
    problem p = steep;
    p.dropout = 0.25;
    tnw_context *ctx = half_context();
    bool is_software = tnw_context_device(ctx)->kind == TNW_DEVICE_SOFTWARE_GPU;
    check_in_half(ctx, p, is_software ? 1 : TWI_MAX_VARIANTS);
}

static void gpu_ragged_shapes_in_half(void) {
    static const problem others[] = {
        {1, 4, 1, 21, 130, 96, 96, TNW_F16, TNW_BOOL, OFFSET, -3, true},
        {2, 1, 1, 40, 64, 32, 32, TNW_F16, TNW_F16, ALL_KEYS, 0, true},
        {1, 1, 1, 33, 9000, 4, 4, TNW_F16, NO_MASK, ALL_KEYS},
        {1, 2, 1, 20, 50, 80, 128, TNW_F32, NO_MASK, OFFSET, INT32_MIN}};
    tnw_context *ctx = half_context();
    for (size_t i = 0; i < 3; i++)
        check_in_half(ctx, ragged[i], 1);
    for (size_t i = 0; i < COUNT(others); i++)
        check_in_half(ctx, others[i], 1);
}

static void gpu_every_variant_follows_steep_scores(void) {
    check_in_half(half_context(), steep, TWI_MAX_VARIANTS);
}

static const problem windowed[] = {
    {1, 4, 2, 150, 400, 16, 16, TNW_F16, NO_MASK, OFFSET, 201, .window = 70},
    {1, 2, 1, 70, 72, 16, 16, TNW_F16, TNW_BOOL, CAUSAL, .window = 1},
    {1, 4, 2, 150, 160, 16, 16, TNW_F16, NO_MASK, OFFSET, 100, .window = 9},
    {1, 4, 1, 1, 1100, 16, 16, TNW_F16, NO_MASK, OFFSET, 1061, .window = 299},
    {1, 4, 1, 1, 1100, 16, 16, TNW_F16, NO_MASK, OFFSET, 5, .window = 1 << 28},
    {1, 4, 1, 1, 1100, 16, 16, TNW_F16, NO_MASK, OFFSET, INT32_MAX, .window = 3}};

static void windows_hide_earlier_keys(void) {
    for (size_t i = 0; i < COUNT(windowed); i++) {
        check_note("problem %d", (int)i);
        problem p = filled(windowed[i]);
        expect_reference(attend(&p, uploaded(test_context(), &p)), &p);
    }
}

static void gpu_windows_in_half(void) {
    tnw_context *ctx = half_context();
    for (size_t i = 0; i < 3; i++)
        check_in_half(ctx, windowed[i], 1);
}

static void blocks_before_a_window_are_not_read(void) {
    problem p = filled(windowed[3]);
    for (int64_t i = 0; i < 700 * p.value_depth; i++)
        ((double *)p.value)[i] = NAN;
    expect_reference(attend(&p, uploaded(test_context(), &p)), &p);
}

/* The query is negative, so that an infinite key would give a weight of 0. */
static void gpu_operands_past_the_range_of_halves_show(void) {
    tnw_context *ctx = half_context();
    for (int i = 0; i < 3; i++) {
        check_note("operand %d", i);
        problem p = filled((problem){1, 1, 1, 40, 40, 8, 8, TNW_F32, NO_MASK, ALL_KEYS});
        double *operand[] = {(double *)p.query, (double *)p.key, (double *)p.value};
        operand[0][0] = -1;
        operand[i][0] = 70000;
        const double *got = DOWNLOAD(attend(&p, uploaded(ctx, &p)));
        REQUIRE(got);
        CHECK_INT(!isfinite(got[0]), tnw_context_device(ctx)->has_matrix_units);
    }
}

/* The same values, stored as [batch, positions, heads, depth] behind `padding` others. */
static tnw_tensor *position_major(tnw_tensor *x, int64_t padding) {
    tnw_tensor *stored =
        tnw_pad(tnw_transpose(x, 1, 2), TNW_SHAPE(0, 0, 0, 0, 0, 0, padding, 0), NAN);
    CHECK_INT(tnw_eval(&stored, 1), TNW_OK);
    return tnw_transpose(tnw_slice(stored, 3, padding, TNW_NONE, 1), 1, 2);
}

static void aligned_views_are_read_in_place(void) {
    problem p = filled(ragged[0]);
    for (int64_t padding = 3; padding <= 4; padding++) {
        operands x = uploaded(test_context(), &p);
        x = (operands){position_major(x.query, padding), position_major(x.key, padding),
                       position_major(x.value, padding)};
        tnw_tensor *y = attend(&p, x);
        CHECK_INT(dispatches_of(y), padding == 4 ? 1 : 4);
        expect_reference(y, &p);
    }
}

static void scores_are_never_stored(void) {
    tnw_context *ctx = test_open(test_options());
    problem p = filled((problem){1, 2, 1, 1000, 1000, 8, 8, TNW_F32, NO_MASK, CAUSAL});
    expect_reference(attend(&p, uploaded(ctx, &p)), &p);
    CHECK(tnw_context_stats(ctx)->bytes_peak < sizeof(float) * 1000 * 1000 / 2);
}

static tnw_variable *new_cache(tnw_context *ctx, const problem *p) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *rows = tnw_full(ctx, TNW_F16, TNW_SHAPE(p->key_heads, p->keys, p->depth), NAN);
    tnw_variable *cache = tnw_variable_new(rows);
    CHECK_INT(tnw_eval(&rows, 1), TNW_OK);
    tnw_scope_end(scope);
    return cache;
}

/* Each step copies one more key and value into the caches, and attends. */
static tnw_program *record_step(tnw_context *ctx, const problem *p, tnw_variable *const *caches) {
    operands x = uploaded(ctx, p);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_program *step = tnw_record_begin(ctx);
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    o.causal = true;
    o.causal_offset = tnw_record_index(step, TNW_SHAPE(1), 0, p->keys);
    for (int i = 0; i < 2; i++)
        tnw_assign_rows(caches[i], 1, o.causal_offset,
                        tnw_take(tnw_squeeze(i ? x.value : x.key, 0), o.causal_offset, 1));
    tnw_tensor *y = tnw_scaled_dot_product_attention(x.query, tnw_value(caches[0]),
                                                     tnw_value(caches[1]), NULL, &o);
    CHECK_INT(tnw_record_end(step, &y, 1), TNW_OK);
    tnw_scope_end(scope);
    return step;
}

static void decoding_neither_compiles_nor_allocates(void) {
    tnw_context *ctx = test_open(test_options());
    problem p = filled((problem){1, 9, 3, 1, 400, 64, 64, TNW_F16, NO_MASK, OFFSET, 399});
    tnw_variable *caches[] = {new_cache(ctx, &p), new_cache(ctx, &p)};
    tnw_program *step = record_step(ctx, &p, caches);
    for (p.offset = 0; p.offset < 140; p.offset++) {
        check_note("position %d", (int)p.offset);
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *position = upload_vector(ctx, TNW_I32, VALUES((double)p.offset)), *y;
        CHECK_INT(tnw_run(step, &position, 1, &y, 1), TNW_OK);
        expect_reference(y, &p);
        tnw_scope_end(scope);
        if (p.offset == 1)
            tnw_reset_stats(ctx);
    }
    const tnw_stats *stats = tnw_context_stats(ctx);
    CHECK_INT(stats->compiles + stats->allocations, 0);
    CHECK_INT(stats->dispatches, 138 * 4);
    CHECK(stats->bytes_peak < stats->bytes_live + 16384);
    tnw_program_release(step);
    tnw_variable_release(caches[0]);
    tnw_variable_release(caches[1]);
}

static void gpu_lengths_need_no_compiles(void) {
    tnw_context *ctx = test_context();
    for (int i = 0; i < 4; i++) {
        problem p = ragged[0];
        p.queries += 13 * i;
        p.keys += 17 * i;
        p = filled(p);
        tnw_reset_stats(ctx);
        dispatches_of(attend(&p, uploaded(ctx, &p)));
        CHECK(i == 0 || tnw_context_stats(ctx)->compiles == 0);
    }
}

static void cpu_threads_do_not_change_the_result(void) {
    for (size_t i = 0; i < 5; i += 4) {
        problem p = filled(ragged[i]);
        tnw_options options = test_options();
        options.threads = 1;
        const double *want = DOWNLOAD(attend(&p, uploaded(test_open(options), &p)));
        REQUIRE(want);
        options.threads = 3;
        EXPECT_CLOSE(attend(&p, uploaded(test_open(options), &p)), want, result_count(&p), 0, 0);
    }
}

static void a_bad_offset_is_refused(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(2, 4));
    tnw_tensor *offsets[] = {tnw_ones(ctx, TNW_I32, TNW_SHAPE(1)),
                             tnw_ones(ctx, TNW_I32, TNW_SHAPE(2)),
                             tnw_ones(ctx, TNW_F32, TNW_SHAPE(1))};
    for (int i = 0; i < 3; i++) {
        tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
        o.causal = i > 0;
        o.causal_offset = offsets[i];
        EXPECT_ERROR(tnw_scaled_dot_product_attention(x, x, x, NULL, &o), TNW_ERROR_VALUE,
                     "causal_offset");
    }
}

CHECK_MAIN(CASE(ragged_shapes), CASE(gpu_ragged_shapes_on_a_phone),
           CASE(ordinary_ops_serve_without_fusion), CASE(gpu_ordinary_ops_serve_past_a_binding),
           CASE(very_many_keys), CASE(dropout_takes_the_mask_of_tnw_dropout),
           CASE(gpu_ordinary_ops_serve_dropout_with_few_buffers),
           CASE(gpu_steep_scores_take_dropout), CASE(gpu_queries_stay_in_workgroup_memory),
           CASE(halves_are_stored_as_halves), CASE(gpu_ragged_shapes_in_half),
           CASE(gpu_every_variant_follows_steep_scores),
           CASE(gpu_operands_past_the_range_of_halves_show), CASE(aligned_views_are_read_in_place),
           CASE(scores_are_never_stored), CASE(decoding_neither_compiles_nor_allocates),
           CASE(gpu_lengths_need_no_compiles), CASE(cpu_threads_do_not_change_the_result),
           CASE(a_bad_offset_is_refused), CASE(windows_hide_earlier_keys),
           CASE(gpu_windows_in_half), CASE(blocks_before_a_window_are_not_read))
