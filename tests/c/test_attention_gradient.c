/* Attention's fused gradient against its definition in float64, and what it must not store or
 * repeat. */
#include "attention_problem.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct trial {
    problem p;
    operands x;
    tnw_tensor *cotangent;
    double *want[3];
} trial;

static trial new_trial(tnw_context *ctx, problem p, double cotangent_unit) {
    trial t = {filled(p)};
    double *cotangent = random_values(result_count(&p));
    for (int64_t i = 0; i < result_count(&p); i++)
        cotangent[i] *= cotangent_unit;
    t.x = uploaded(ctx, &t.p);
    t.cotangent =
        upload(ctx, TNW_F32, TNW_SHAPE(p.batch, p.heads, p.queries, p.value_depth), cotangent);
    reference_gradients(&t.p, cotangent, t.want);
    return t;
}

static void differentiate(const trial *t, bool watched, tnw_tensor *grads[3]) {
    tnw_tensor *x[] = {t->x.query, t->x.key, t->x.value};
    for (int i = 0; i < 3 && watched; i++)
        x[i] = tnw_watch(x[i]);
    tnw_tensor *y = attend(&t->p, (operands){x[0], x[1], x[2], t->x.mask});
    CHECK_INT(tnw_vjp(&y, &t->cotangent, 1, x, 3, grads), TNW_OK);
    for (int i = 0; i < 3 && watched; i++)
        tnw_unwatch(tnw_tensor_context(y));
}

/* Errors are relative to each gradient's largest element. Matrix units round G, W and S' to f16. */
static void expect_gradients(const trial *t, tnw_tensor **grads, bool on_units) {
    CHECK_INT(tnw_eval(grads, 3), TNW_OK);
    for (int i = 0; i < 3; i++) {
        tnw_dtype dtype = tnw_tensor_dtype(grads[i]);
        double rounding = dtype == TNW_F32 ? 0 : dtype == TNW_F16 ? 0x1p-10 : 0x1p-8, largest = 0;
        for (int64_t at = 0; at < tnw_numel(grads[i]); at++)
            largest = fmax(largest, fabs(t->want[i][at]));
        EXPECT_CLOSE(grads[i], t->want[i], tnw_numel(grads[i]), rounding,
                     largest * (on_units ? 0x1p-9 : 1e-5));
    }
}

static void check_problems(tnw_context *ctx, const problem *problems, size_t count, bool on_units) {
    for (size_t i = 0; i < count; i++) {
        check_note("problem %d", (int)i);
        trial t = new_trial(ctx, problems[i], 1);
        tnw_tensor *grads[3];
        differentiate(&t, true, grads);
        expect_gradients(&t, grads, on_units);
    }
}

/* With a mask, the second query sees no key; with a negative offset, the first few see none. The
 * last two share their shaders, and have more lines than one dispatch goes through. */
static const problem ragged[] = {
    {2, 4, 2, 70, 110, 20, 12, TNW_F32, TNW_BOOL, OFFSET, -3},
    {1, 2, 1, 140, 212, 4, 8, TNW_BF16, TNW_F32, OFFSET, 60, .steep = true, .window = 70},
    {1, 1, 1, 3, 4200, 4, 4, TNW_F32, NO_MASK, ALL_KEYS},
    {1, 1, 1, 4200, 3, 4, 4, TNW_F32, NO_MASK, CAUSAL}};

static const problem usual[] = {{2, 4, 2, 200, 200, 64, 64, TNW_F32, NO_MASK, CAUSAL},
                                {1, 2, 2, 70, 90, 128, 80, TNW_F16, TNW_F16, ALL_KEYS}};

/* Software compiles slowly, so it gets only a few shaders unless TEST_ALL_VARIANTS is set. */
static bool compiles_all(tnw_context *ctx) {
    return tnw_context_device(ctx)->kind != TNW_DEVICE_SOFTWARE_GPU || getenv("TEST_ALL_VARIANTS");
}

static void check_shapes(tnw_context *ctx, bool on_units) {
    check_problems(ctx, ragged, COUNT(ragged), on_units);
    check_problems(ctx, usual, compiles_all(ctx) ? COUNT(usual) : 0, on_units);
}

static void ragged_shapes(void) { check_shapes(test_context(), false); }

static const problem with_dropout = {2,  4,       2,       70,     110, 20,
                                     12, TNW_F32, NO_MASK, OFFSET, 20,  .dropout = 0.3};

static void dropout(void) {
    problem p[] = {with_dropout, ragged[2], ragged[3]};
    p[1].dropout = p[2].dropout = 0.5;
    check_problems(test_context(), p, COUNT(p), false);
}

static void cpu_extremes(void) {
    static const problem extremes[] = {
        {1, 3, 1, 9, 40, 256, 132, TNW_F16, TNW_F16, ALL_KEYS},
        {1, 2, 2, 1, 1, 4, 4, TNW_BF16, NO_MASK, CAUSAL, .narrow_queries = true},
        {2, 2, 2, 200, 200, 64, 64, TNW_F32, NO_MASK, CAUSAL, .window = 1 << 28}};
    check_problems(test_context(), extremes, COUNT(extremes), false);
}

static void offsets_past_either_end(void) {
    problem p[] = {ragged[0], ragged[0], ragged[1]};
    p[0].offset = INT32_MIN;
    p[1].offset = p[2].offset = INT32_MAX;
    check_problems(test_context(), p, COUNT(p), false);
}

static void gpu_ordinary_ops_serve_with_few_buffers(void) {
    tnw_options options = test_options();
    options.max_storage_buffers = 6;
    problem p = {1, 1, 1, 5, 5, 4, 4, TNW_F32, TNW_BOOL, ALL_KEYS};
    check_problems(test_open(options), &p, 1, false);
}

/* ---- Matrix units. A device without them must stay as exact as in full precision. ---- */

/* The cotangent lies below f16's range, and so do the gradients, which are taken as f32. */
static void small_gradients_of_halves_survive(void) {
    tnw_context *ctx = test_context();
    bool on_units = tnw_context_device(ctx)->has_matrix_units;
    tnw_dtype dtype = on_units || compiles_all(ctx) ? TNW_F16 : TNW_F32;
    trial t = new_trial(ctx, ragged[0], 0x1p-30);
    tnw_tensor *x[] = {t.x.query, t.x.key, t.x.value}, *grads[3];
    for (int i = 0; i < 3; i++)
        x[i] = tnw_watch(x[i]);
    tnw_tensor *y = attend(&t.p, (operands){tnw_cast(x[0], dtype), tnw_cast(x[1], dtype),
                                            tnw_cast(x[2], dtype), t.x.mask});
    CHECK_INT(tnw_vjp(&y, &t.cotangent, 1, x, 3, grads), TNW_OK);
    for (int i = 0; i < 3; i++)
        tnw_unwatch(ctx);
    expect_gradients(&t, grads, on_units);
}

static void check_variants_for(tnw_context *ctx, problem p, bool on_units) {
    trial t = new_trial(ctx, p, 1);
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    for (int by_keys = 0; by_keys < 2 && compiles_all(ctx); by_keys++) {
        sweep s = {tnw_context_device(ctx),
                   by_keys ? TWI_FAMILY_ATTENTION_DKV : TWI_FAMILY_ATTENTION_DQ, .count = 1};
        gpu->choose = choose_next;
        gpu->choose_user = &s;
        for (; s.next < s.count; s.next++) {
            check_note("kernel %d, variant %d", by_keys, s.next);
            tnw_tensor *grads[3];
            differentiate(&t, true, grads);
            expect_gradients(&t, grads, on_units);
            CHECK_INT(s.chosen.subgroups > 0, on_units);
        }
        gpu->choose = NULL;
    }
}

static void check_variants(tnw_context *ctx, bool on_units) {
    check_variants_for(ctx, ragged[1], on_units);
    check_variants_for(ctx, with_dropout, on_units);
}

static void gpu_dropout_of_halves(void) {
    tnw_context *ctx = half_context();
    check_problems(ctx, &with_dropout, 1, tnw_context_device(ctx)->has_matrix_units);
}

/* On a phone, only the last variant fits the deepest heads. */
static void gpu_variants(void) {
    tnw_options options = test_options();
    options.preset = "mobile";
    problem deep = {1, 1, 1, 9, 40, 256, 4, TNW_F32, NO_MASK, CAUSAL};
    check_problems(test_open(options), &deep, 1, false);
    check_variants(test_context(), false);
}

/* That needs 32 KiB for a depth of 32, and 48 for 64. */
static void gpu_own_lines_stay_in_workgroup_memory(void) {
    static const problem problems[] = {
        {2, 2, 1, 70, 140, 32, 32, TNW_BF16, TNW_BOOL, OFFSET, 40, .window = 70},
        {2, 2, 1, 70, 140, 32, 32, TNW_F32, NO_MASK, CAUSAL, .dropout = 0.25},
        {1, 2, 2, 200, 200, 64, 64, TNW_F32, NO_MASK, CAUSAL},
        {1, 1, 1, 4200, 70, 64, 64, TNW_F32, TNW_F32, ALL_KEYS}};
    tnw_context *ctx = test_context();
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    for (size_t i = 0; i < (compiles_all(ctx) ? COUNT(problems) : 2); i++) {
        unsigned chosen = 0;
        gpu->choose = choose_resident;
        gpu->choose_user = &chosen;
        check_problems(ctx, &problems[i], 1, false);
        gpu->choose = NULL;
        CHECK_INT(chosen >> TWI_FAMILY_ATTENTION_DQ & chosen >> TWI_FAMILY_ATTENTION_DKV & 1,
                  tnw_context_device(ctx)->max_workgroup_bytes >= 16384 + 512 * problems[i].depth);
    }
}

static void gpu_half_precision(void) {
    tnw_context *ctx = half_context();
    bool on_units = tnw_context_device(ctx)->has_matrix_units;
    check_shapes(ctx, on_units);
    if (on_units)
        check_variants(ctx, true);
}

/* ---- What is stored, and what runs ---- */

static void scores_are_never_stored(void) {
    tnw_context *ctx = test_open(test_options());
    problem p[2] = {{1, 1, 1, 1000, 1000, 4, 4, TNW_F32, NO_MASK, CAUSAL}};
    p[1] = p[0];
    p[1].dropout = 0.1;
    check_problems(ctx, p, COUNT(p), false);
    CHECK(tnw_context_stats(ctx)->bytes_peak < sizeof(float) * 1000 * 1000 / 4);
}

static int64_t runs_of(tnw_context *ctx, const char *start) {
    int64_t runs = 0;
    const tnw_profile_entry *entry;
    for (int i = 0; (entry = tnw_profile_entry_at(ctx, i)) != NULL; i++)
        runs += strncmp(entry->name, start, strlen(start)) ? 0 : (int64_t)entry->calls;
    return runs;
}

/* Even if nothing was watched, or the result was read before the gradient was asked for. */
static void the_forward_pass_runs_once(void) {
    tnw_context *ctx = test_context();
    trial t = new_trial(ctx, ragged[0], 1);
    const double *want = reference(&t.p);
    for (int watched = 0; watched < 2; watched++) {
        tnw_tensor *x[] = {watched ? tnw_watch(t.x.query) : t.x.query, t.x.key, t.x.value}, *all[4];
        CHECK_INT(tnw_profile_start(ctx), TNW_OK);
        all[3] = attend(&t.p, (operands){x[0], x[1], x[2], t.x.mask});
        CHECK_INT(tnw_eval(&all[3], watched), TNW_OK);
        for (int again = 0; again < 2; again++)
            CHECK_INT(tnw_vjp(&all[3], &t.cotangent, 1, x, 3, all), TNW_OK);
        CHECK_INT(tnw_eval(all, 4), TNW_OK);
        CHECK_INT(tnw_profile_stop(ctx), TNW_OK);
        CHECK_INT(runs_of(ctx, "attention "), 1);
        CHECK_INT(runs_of(ctx, "attention_d"), 2);
        expect_gradients(&t, all, false);
        EXPECT_CLOSE(all[3], want, result_count(&t.p), 0, 1e-5);
    }
    tnw_unwatch(ctx);
}

/* One program serves every offset. */
static void a_recorded_step_follows_its_offset(void) {
    tnw_context *ctx = test_context();
    problem p = ragged[0];
    p.offset = p.keys;
    trial t = new_trial(ctx, p, 1);
    tnw_tensor *x[] = {t.x.query, t.x.key, t.x.value}, *grads[3];
    tnw_program *step = tnw_record_begin(ctx);
    tnw_attention_options o = {.causal = true,
                               .causal_offset = tnw_record_index(step, TNW_SHAPE(1), 0, p.keys)};
    tnw_tensor *y = tnw_scaled_dot_product_attention(x[0], x[1], x[2], t.x.mask, &o);
    CHECK_INT(tnw_vjp(&y, &t.cotangent, 1, x, 3, grads), TNW_OK);
    CHECK_INT(tnw_record_end(step, grads, 3), TNW_OK);
    for (t.p.offset = 40; t.p.offset >= 0; t.p.offset -= 40) {
        tnw_tensor *offset = upload_vector(ctx, TNW_I32, VALUES((double)t.p.offset));
        CHECK_INT(tnw_run(step, &offset, 1, grads, 3), TNW_OK);
        reference_gradients(&t.p, DOWNLOAD(t.cotangent), t.want);
        expect_gradients(&t, grads, false);
    }
    tnw_program_release(step);
}

static void cpu_threads_do_not_change_the_result(void) {
    tnw_options options = test_options();
    options.threads = 1;
    trial t = new_trial(test_open(options), ragged[1], 1);
    tnw_tensor *want[3], *got[3];
    differentiate(&t, true, want);
    options.threads = 3;
    tnw_context *ctx = test_open(options);
    t.x = uploaded(ctx, &t.p);
    t.cotangent = upload(ctx, TNW_F32, tnw_shape(t.cotangent), 4, DOWNLOAD(t.cotangent));
    differentiate(&t, true, got);
    for (int i = 0; i < 3; i++)
        EXPECT_CLOSE(got[i], DOWNLOAD(want[i]), tnw_numel(want[i]), 0, 0);
}

/* ---- Against ordinary ops, which an op takes while fusion is off ---- */

/* The inputs' gradients, and then those of the sum of their squares. Keys and values are one
 * tensor, which the batch shares. */
static void two_derivatives(const trial *t, int count, bool fused, tnw_tensor *out[6]) {
    tnw_context *ctx = tnw_tensor_context(t->cotangent);
    tnw_tensor *x[] = {t->x.query, tnw_slice(t->x.key, 0, 0, 1, 1), t->x.mask};
    tnw_set_fusion(ctx, fused);
    tnw_tensor *y = attend(&t->p, (operands){x[0], x[1], x[1], x[2]});
    tnw_set_fusion(ctx, true);
    tnw_tensor *loss = tnw_sum(tnw_mul(tnw_mul(y, y), t->cotangent), TNW_ALL_AXES, false);
    CHECK_INT(tnw_grad(loss, x, count, out), TNW_OK);
    loss = tnw_zeros(ctx, TNW_F32, TNW_SHAPE(1));
    for (int i = 0; i < count; i++)
        loss = tnw_add(loss, tnw_sum(tnw_mul(out[i], out[i]), TNW_ALL_AXES, false));
    CHECK_INT(tnw_grad(loss, x, count, out + count), TNW_OK);
    CHECK_INT(tnw_eval(out, 2 * count), TNW_OK);
}

static void cpu_second_derivatives_and_those_by_a_mask(void) {
    problem p = {2, 4, 2, 6, 7, 8, 8, TNW_F32, TNW_F32, OFFSET, 1, .window = 4};
    for (int way = 0; way < 4; way++) {
        int count = 2 + way % 2;
        p.dropout = way < 2 ? 0 : 0.25;
        trial t = new_trial(test_context(), p, 1);
        tnw_tensor *got[6], *want[6];
        two_derivatives(&t, count, true, got);
        two_derivatives(&t, count, false, want);
        for (int i = 0; i < 2 * count; i++) {
            check_note("%d inputs, dropout %g, result %d", count, p.dropout, i);
            double largest = DOWNLOAD(tnw_max(tnw_abs(want[i]), TNW_ALL_AXES, false))[0];
            CHECK(largest > 0.01);
            EXPECT_CLOSE(got[i], DOWNLOAD(want[i]), tnw_numel(want[i]), 0, 1e-5 * largest);
        }
    }
}

CHECK_MAIN(CASE(ragged_shapes), CASE(dropout), CASE(gpu_dropout_of_halves), CASE(cpu_extremes),
           CASE(offsets_past_either_end), CASE(gpu_ordinary_ops_serve_with_few_buffers),
           CASE(small_gradients_of_halves_survive), CASE(gpu_variants),
           CASE(gpu_own_lines_stay_in_workgroup_memory), CASE(gpu_half_precision),
           CASE(scores_are_never_stored), CASE(the_forward_pass_runs_once),
           CASE(a_recorded_step_follows_its_offset), CASE(cpu_threads_do_not_change_the_result),
           CASE(cpu_second_derivatives_and_those_by_a_mask))
