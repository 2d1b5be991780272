/* The checks at first use, on a device whose driver changes the shaders that it is given. */
#include "model.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <string.h>

static struct {
    twi_driver_ops real, ops;
    const char *from, *to; /* each `from` in a shader becomes `to` */
    int changes, batches;
    int failing_batch; /* counts from 1 */
    tnw_status failure;
} flaw;

static const twi_shader *flawed(const twi_shader *shader) {
    twi_shader *copy = check_alloc(1, sizeof *copy);
    size_t room = 2 * strlen(shader->source), length = 0;
    char *text = check_alloc(room, 1);
    const char *rest = shader->source;
    for (const char *at; (at = strstr(rest, flaw.from)); rest = at + strlen(flaw.from)) {
        length += (size_t)snprintf(text + length, room - length, "%.*s%s", (int)(at - rest), rest,
                                   flaw.to);
        flaw.changes++;
    }
    snprintf(text + length, room - length, "%s", rest);
    *copy = *shader;
    copy->source = text;
    return copy;
}

static tnw_status compile_flawed(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                 twi_interrupt *interrupt, twi_error *error) {
    if (++flaw.batches == flaw.failing_batch)
        return twi_fail(error, flaw.failure, "injected");
    for (size_t i = 0; flaw.from && i < count; i++)
        jobs[i].shader = flawed(jobs[i].shader);
    return flaw.real.create_pipelines(driver, jobs, count, interrupt, error);
}

static tnw_context *open_flawed(const char *from, const char *to) {
    tnw_options options = test_options();
    options.preset = "auto";
    tnw_context *ctx = test_open(options);
    twi_driver *driver = twi_gpu_of(ctx->backend)->driver;
    memset(&flaw, 0, sizeof flaw);
    flaw.real = flaw.ops = *driver->ops;
    flaw.ops.create_pipelines = compile_flawed;
    flaw.from = from;
    flaw.to = to;
    driver->ops = &flaw.ops;
    return ctx;
}

static void expect_a_right_cast(tnw_context *ctx) {
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(2049, 2051, 0x1.8p-24, -0x1p-24));
    EXPECT_VALUES(tnw_cast(tnw_cast(x, TNW_F16), TNW_F32), 2048, 2052, 0x1p-23, -0x1p-24);
}

static void expect_a_right_product(tnw_context *ctx) {
    array a = array_ints(TNW_SHAPE(40, 48), -4, 4), b = array_ints(TNW_SHAPE(48, 56), -4, 4);
    EXPECT_ARRAY(tnw_matmul(array_upload(ctx, TNW_F16, a), array_upload(ctx, TNW_F16, b)),
                 array_matmul(a, b));
}

static void f32_work_is_not_held_up(void) {
    tnw_context *ctx = open_flawed(NULL, NULL);
    array a = array_ints(TNW_SHAPE(40, 40), -4, 4);
    tnw_tensor *x = array_upload(ctx, TNW_F32, a);
    EXPECT_ARRAY(tnw_matmul(x, x), array_matmul(a, a));
    CHECK_INT(flaw.batches, 1);
    CHECK_INT(ctx->checks.made, TWI_CHECKED_NOTHING);
}

/* A context that takes the checks as made does the same work, by every counter. */
static void no_counter_or_budget_sees_them(void) {
    tnw_stats seen[2];
    for (int skips = 0; skips < 2; skips++) {
        tnw_context *ctx = open_flawed(NULL, NULL);
        ctx->checks.made = skips ? TWI_CHECKED_UNITS : TWI_CHECKED_NOTHING;
        tnw_set_memory_budget(ctx, 20000);
        test_count_kernels(ctx);
        expect_a_right_product(ctx);
        CHECK_INT(flaw.batches, skips ? 1 : 2 + tnw_context_device(ctx)->has_matrix_units);
        seen[skips] = *tnw_context_stats(ctx);
        seen[skips].submits = 0; /* which depend on the clock */
    }
    CHECK(memcmp(&seen[0], &seen[1], sizeof *seen) == 0);
}

static void inexact_conversions_are_not_used(void) {
    static const char *const flaws[][2] = {
        {"pack2x16float(x.xy)", "pack2x16float(x.xy * 1.0000001)"},        /* ties go up */
        {"pack2x16float(x.xy)", "pack2x16float(min(x.xy, vec2f(65504)))"}, /* it clips */
        {"unpack2x16float(raw.y)",
         "unpack2x16float(raw.y * u32(raw.y % 32768 > 1023))"}, /* it flushes */
        {"native_round_f16(F(", "F(F("},                        /* no round trip */
        {"unpack2x16float", "absent"}};
    for (size_t i = 0; i < COUNT(flaws); i++) {
        check_note("%s", flaws[i][1]);
        tnw_context *ctx = open_flawed(flaws[i][0], flaws[i][1]);
        expect_a_right_cast(ctx);
        CHECK(flaw.changes > 0);
        CHECK(!tnw_context_device(ctx)->converts_halves);
    }
}

static void a_failure_is_no_verdict(void) {
    tnw_context *sound = open_flawed(NULL, NULL);
    expect_a_right_product(sound);
    const tnw_device_info *want = tnw_context_device(sound);
    for (int i = 0; i < 2 + 2 * want->has_matrix_units; i++) {
        tnw_context *ctx = open_flawed(NULL, NULL);
        flaw.failure = i % 2 ? TNW_ERROR_MEMORY : TNW_ERROR_INTERRUPTED;
        flaw.failing_batch = 1 + i / 2;
        tnw_tensor *x = array_upload(ctx, TNW_F16, array_zeros(TNW_SHAPE(40, 40)));
        CHECK_INT(tnw_eval((tnw_tensor *[]){tnw_matmul(x, x)}, 1), flaw.failure);
        CHECK_INT(ctx->checks.made, i / 2);
        expect_a_right_product(ctx);
        CHECK_INT(tnw_context_device(ctx)->converts_halves, want->converts_halves);
        CHECK_INT(tnw_context_device(ctx)->has_matrix_units, want->has_matrix_units);
    }
}

/* Of the devices that the tests run on, those with units all convert exactly. */
static void units_that_are_sound_pass(void) {
    tnw_context *ctx = open_flawed(NULL, NULL);
    expect_a_right_product(ctx);
    CHECK_INT(ctx->checks.made, TWI_CHECKED_UNITS);
    CHECK_CONTAINS(tnw_context_device(ctx)->matrix_note, "with f32 sums");
    CHECK(tnw_context_device(ctx)->has_matrix_units);
    CHECK(tnw_context_device(ctx)->converts_halves);
}

static void units_that_are_wrong_are_not_used(void) {
    static const char *const flaws[][3] = {{"coopLoad<Left>", "coopLoadT<Left>", "wrong"},
                                           {"coopLoadT<Left>", "coopLoad<Left>", "wrong"},
                                           {"coopLoad<Right>", "coopLoadT<Right>", "wrong"},
                                           {"coopLoadT<Right>", "coopLoad<Right>", "wrong"},
                                           {"coopMultiplyAdd", "absent", "absent"}};
    for (size_t i = 0; i < COUNT(flaws); i++) {
        check_note("%s", flaws[i][0]);
        tnw_context *ctx = open_flawed(flaws[i][0], flaws[i][1]);
        expect_a_right_product(ctx);
        CHECK(!tnw_context_device(ctx)->has_matrix_units);
        CHECK_CONTAINS(tnw_context_device(ctx)->matrix_note, flaws[i][2]);
        CHECK_TEXT(tnw_last_error(ctx), "");
    }
}

static void units_outlast_conversions_that_clip(void) {
    tnw_context *ctx = open_flawed("pack2x16float(x.xy)", "pack2x16float(min(x.xy, vec2f(65504)))");
    expect_a_right_product(ctx);
    CHECK(tnw_context_device(ctx)->has_matrix_units);
    CHECK(!tnw_context_device(ctx)->converts_halves);
}

CHECK_MAIN(CASE(f32_work_is_not_held_up), CASE(no_counter_or_budget_sees_them),
           CASE(inexact_conversions_are_not_used), CASE(a_failure_is_no_verdict),
           CASE(units_that_are_sound_pass), CASE(units_that_are_wrong_are_not_used),
           CASE(units_outlast_conversions_that_clip))
