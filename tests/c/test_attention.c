/* Fused attention against its definition in float64, and what it must not store or compile. */
#include "support.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { NO_MASK = -1 };
typedef enum causality { ALL_KEYS, CAUSAL, OFFSET } causality;

typedef struct problem {
    int64_t batch, heads, key_heads, queries, keys, depth, value_depth;
    tnw_dtype dtype; /* of the keys and the values */
    int mask_dtype;
    causality causal;
    int64_t offset;
    bool narrow_queries; /* they have that dtype too, and not f32 */
    bool steep;          /* see steep_mask */
    int64_t window;
    const double *query, *key, *value;
    const double *mask; /* [batch, 1, queries, keys], as a float mask */
} problem;

/* Multiples of 1/64, which every float dtype holds. */
static double *random_values(int64_t count) {
    double *values = random_ints(count, -128, 128);
    for (int64_t i = 0; i < count; i++)
        values[i] /= 64;
    return values;
}

static int64_t keys_seen(const problem *p, int64_t query) {
    int64_t seen = p->causal ? query + p->offset + 1 : p->keys;
    return seen < 0 ? 0 : seen > p->keys ? p->keys : seen;
}

/* The rows that no query sees are NaN. */
static double *random_cache(const problem *p, int64_t depth) {
    int64_t count = p->batch * p->key_heads * p->keys * depth;
    double *values = random_values(count);
    for (int64_t i = 0; i < count; i++)
        if (i / depth % p->keys >= keys_seen(p, p->queries - 1))
            values[i] = NAN;
    return values;
}

/* The second query sees no key. */
static double *random_mask(const problem *p) {
    int64_t count = p->batch * p->queries * p->keys;
    double *mask = random_values(count);
    for (int64_t i = 0; i < count; i++)
        mask[i] = mask[i] < -1 || i / p->keys == 1 ? -INFINITY
                  : p->mask_dtype == TNW_BOOL      ? 0
                                                   : mask[i];
    return mask;
}

/* Along the keys, rows rise or fall by far more than f16's range of weights. Some start with the
 * lowest float, and some hold nothing else. */
static double *steep_mask(const problem *p) {
    double *mask = random_mask(p);
    for (int64_t i = 0; i < p->batch * p->queries * p->keys; i++) {
        int64_t row = i / p->keys, key = i % p->keys;
        bool is_lowest = row % 7 == 3 || (row % 7 == 5 && key < p->keys / 2);
        mask[i] = is_lowest ? -FLT_MAX : mask[i] + (double)((row % 5 - 2) * key) / 8;
    }
    return mask;
}

static problem filled(problem p) {
    p.query = random_values(p.batch * p.heads * p.queries * p.depth);
    p.key = random_cache(&p, p.depth);
    p.value = random_cache(&p, p.value_depth);
    p.mask = p.mask_dtype == NO_MASK ? NULL : p.steep ? steep_mask(&p) : random_mask(&p);
    return p;
}

static int64_t result_count(const problem *p) {
    return p->batch * p->heads * p->queries * p->value_depth;
}

static double *reference(const problem *p) {
    double *out = check_alloc((size_t)result_count(p), sizeof *out);
    for (int64_t row = 0; row < p->batch * p->heads * p->queries; row++) {
        int64_t query = row % p->queries, head = row / p->queries;
        int64_t first = head / (p->heads / p->key_heads) * p->keys;
        double peak = -FLT_MAX, sum = 0, *total = out + row * p->value_depth;
        int64_t begin = p->window ? twi_max(query + p->offset + 1 - p->window, 0) : 0;
        for (int64_t j = begin; j < keys_seen(p, query); j++) {
            double score = 0;
            for (int64_t d = 0; d < p->depth; d++)
                score += p->query[row * p->depth + d] * p->key[(first + j) * p->depth + d];
            double bias =
                p->mask ? p->mask[(head / p->heads * p->queries + query) * p->keys + j] : 0;
            score = score / sqrt((double)p->depth) + bias;
            double kept = exp(fmin(peak - score, 0)), weight = exp(fmin(score - peak, 0));
            peak = fmax(peak, score);
            sum = sum * kept + weight;
            for (int64_t d = 0; d < p->value_depth; d++)
                total[d] = total[d] * kept + weight * p->value[(first + j) * p->value_depth + d];
        }
        for (int64_t d = 0; d < p->value_depth && sum > 0; d++)
            total[d] /= sum;
    }
    return out;
}

typedef struct operands {
    tnw_tensor *query, *key, *value, *mask;
} operands;

static operands uploaded(tnw_context *ctx, const problem *p) {
    operands x = {
        upload(ctx, p->narrow_queries ? p->dtype : TNW_F32,
               TNW_SHAPE(p->batch, p->heads, p->queries, p->depth), p->query),
        upload(ctx, p->dtype, TNW_SHAPE(p->batch, p->key_heads, p->keys, p->depth), p->key),
        upload(ctx, p->dtype, TNW_SHAPE(p->batch, p->key_heads, p->keys, p->value_depth),
               p->value)};
    if (!p->mask)
        return x;
    bool is_bool = p->mask_dtype == TNW_BOOL;
    x.mask = upload(ctx, is_bool ? TNW_F32 : (tnw_dtype)p->mask_dtype,
                    TNW_SHAPE(p->batch, 1, p->queries, p->keys), p->mask);
    if (is_bool)
        x.mask = tnw_equal(x.mask, tnw_zeros(ctx, TNW_F32, TNW_SHAPE(1)));
    CHECK_INT(tnw_eval(&x.mask, 1), TNW_OK);
    return x;
}

static tnw_tensor *attend(const problem *p, operands x) {
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    o.causal = p->causal != ALL_KEYS;
    o.window = p->window;
    if (p->causal == OFFSET)
        o.causal_offset =
            upload_vector(tnw_tensor_context(x.query), TNW_I32, VALUES((double)p->offset));
    return tnw_scaled_dot_product_attention(x.query, x.key, x.value, x.mask, &o);
}

/* The bound of docs/attention.md, for values from -2 to 2, and the rounding of the result. */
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

/* ---- Half precision. A device without matrix units must stay as exact as in full. ---- */

static const problem steep = {1,  2,       1,       70,     172, 24,
                              40, TNW_F16, TNW_F32, OFFSET, 95,  .steep = true};

static tnw_context *half_context(void) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_set_precision(ctx, TNW_PRECISION_HALF), TNW_OK);
    return ctx;
}

typedef struct sweep {
    const tnw_device_info *device;
    int next, count;
    twi_variant chosen;
} sweep;

static void choose(void *user, const twi_kernel *kernel, twi_variant *variant) {
    sweep *s = user;
    twi_variant all[TWI_MAX_VARIANTS];
    if (kernel->family != TWI_FAMILY_ATTENTION)
        return;
    s->count = twi_list_variants(TWI_STRATEGY_BEST, kernel, s->device, all);
    *variant = s->chosen = all[s->next];
}

/* Runs the first `most` variants. */
static void check_in_half(tnw_context *ctx, problem p, int most) {
    p = filled(p);
    operands x = uploaded(ctx, &p);
    const double *want = reference(&p);
    sweep s = {tnw_context_device(ctx), .count = 1};
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    gpu->choose = choose;
    gpu->choose_user = &s;
    for (; s.next < s.count && s.next < most; s.next++) {
        check_note("%d keys, depth %d, variant %d", (int)p.keys, (int)p.depth, s.next);
        expect_within_bound(attend(&p, x), want, &p, s.device->has_matrix_units);
        CHECK_INT(s.chosen.subgroups > 0, s.device->has_matrix_units);
    }
    gpu->choose = NULL;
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

/* One tensor as query, key and value gets the gradients of all three. A watched one takes ordinary
 * ops from the start. */
static void gradients_are_those_of_ordinary_ops(void) {
    tnw_context *ctx = test_context();
    problem p = filled((problem){1, 2, 2, 6, 6, 8, 8, TNW_F32, TNW_F32, OFFSET, 1, .window = 4});
    operands x = uploaded(ctx, &p);
    tnw_tensor *grads[2][2];
    for (int watched = 0; watched < 2; watched++) {
        tnw_tensor *a = watched ? tnw_watch(x.query) : x.query;
        tnw_tensor *y = attend(&p, (operands){a, a, a, x.mask});
        CHECK_INT(tnw_vjp(&y, &x.value, 1, (tnw_tensor *[]){a, x.mask}, 2, grads[watched]), TNW_OK);
    }
    tnw_unwatch(ctx);
    for (int i = 0; i < 2; i++) {
        const double *want = DOWNLOAD(grads[1][i]);
        REQUIRE(want);
        CHECK(DOWNLOAD(tnw_max(grads[1][i], TNW_ALL_AXES, false))[0] > 0.01);
        EXPECT_CLOSE(grads[0][i], want, tnw_numel(grads[1][i]), 1e-5, 1e-6);
    }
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
           CASE(very_many_keys), CASE(halves_are_stored_as_halves), CASE(gpu_ragged_shapes_in_half),
           CASE(gpu_every_variant_follows_steep_scores),
           CASE(gpu_operands_past_the_range_of_halves_show), CASE(aligned_views_are_read_in_place),
           CASE(scores_are_never_stored), CASE(gradients_are_those_of_ordinary_ops),
           CASE(decoding_neither_compiles_nor_allocates), CASE(gpu_lengths_need_no_compiles),
           CASE(cpu_threads_do_not_change_the_result), CASE(a_bad_offset_is_refused),
           CASE(windows_hide_earlier_keys), CASE(gpu_windows_in_half),
           CASE(blocks_before_a_window_are_not_read))
