/* Work on the host: the caller's floating-point mode neither changes a result nor is changed. */
#define _GNU_SOURCE /* NOLINT: the C library's own switch, for feenableexcept */
#include "support.h"

#include "graph/dtype.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { SIZE = 1 << 16 }; /* enough for the pool's threads */

typedef struct results {
    float rounded[SIZE], quotients[SIZE], products[SIZE];
    uint8_t blocks[34];
    int callbacks, callbacks_in_mode, rounding;
} results;

static void note_mode(tnw_future *future, void *user) {
    results *r = user;
    (void)future;
    r->callbacks++;
    r->callbacks_in_mode += fegetround() == r->rounding;
}

static bool note_progress(void *user, int done, int total, const tnw_tuned *result) {
    (void)done, (void)total, (void)result;
    note_mode(NULL, user);
    return true;
}

/* It does no arithmetic of its own. The context is new, so that its threads start and its shaders
 * compile in this mode. */
static bool compute(const double *data, const float *floats, results *r) {
    tnw_options options = test_options();
    options.max_invocations = 32; /* leaves the tuner few variants */
    tnw_context *ctx = tnw_open(&options);
    tnw_scope_begin(ctx);
    tnw_tensor *x = tnw_from_host(ctx, TNW_F64, TNW_SHAPE(SIZE), data);
    bool ok = tnw_read(tnw_round(x), r->rounded, sizeof r->rounded) == TNW_OK &&
              tnw_read(tnw_div(x, x), r->quotients, sizeof r->quotients) == TNW_OK &&
              tnw_quantize_blocks(TNW_Q8_0, floats, 32, r->blocks) == TNW_OK;
    tnw_tensor *product = tnw_mul(x, x);
    ok &= tnw_tuned_clear(ctx) == TNW_OK && tnw_tune(&product, 1, note_progress, r) == TNW_OK;
    tnw_future *future = tnw_read_async(product, r->products, sizeof r->products);
    tnw_future_then(future, note_mode, r);
    tnw_future_poll(future, 1e-4);
    ok &= tnw_future_wait(future) == TNW_OK;
    tnw_future_release(future);
    tnw_close(ctx);
    return ok;
}

static void expect_no_effect(int rounding, void (*set_more)(void)) {
    static const double first[] = {0.25, 1.2, 2.5, 0, 1e-40, 1e-20, 1e30};
    double *data = check_alloc(SIZE, sizeof *data);
    float floats[32];
    for (int i = 0; i < SIZE; i++)
        data[i] = i < (int)COUNT(first) ? first[i] : random_real(-9, 9);
    for (int i = 0; i < 32; i++)
        floats[i] = (float)random_real(-1e-4, 1e-4);
    results *want = check_alloc(2, sizeof *want), *got = want + 1;
    REQUIRE(compute(data, floats, want));
    CHECK(want->rounded[0] == 0 && want->rounded[1] == 1 && want->rounded[2] == 2);

    fenv_t before, after;
    fesetenv(FE_DFL_ENV);
    fesetround(got->rounding = rounding);
    if (set_more)
        set_more();
    feclearexcept(FE_ALL_EXCEPT); /* MinGW's default environment leaves them. */
    fegetenv(&before);
    bool ok = compute(data, floats, got);
    fegetenv(&after);
    int flags = fetestexcept(FE_ALL_EXCEPT), rounding_after = fegetround();
    fesetenv(FE_DFL_ENV);

    CHECK(ok && !memcmp(got, want, offsetof(results, blocks) + sizeof got->blocks));
    CHECK_INT(flags, 0);
    CHECK_INT(rounding_after, rounding);
    CHECK(got->callbacks && got->callbacks_in_mode == got->callbacks);
#if defined(__x86_64__) && defined(__GLIBC__)
    CHECK_INT(after.__mxcsr, before.__mxcsr);
    CHECK_INT(after.__control_word, before.__control_word);
#endif
}

static void rounding_directions(void) {
    expect_no_effect(FE_UPWARD, NULL);
    expect_no_effect(FE_TOWARDZERO, NULL);
}

static void trap_and_flush(void) {
#ifdef __GLIBC__
    feenableexcept(FE_ALL_EXCEPT);
#endif
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void traps_and_flushed_subnormals(void) { expect_no_effect(FE_DOWNWARD, trap_and_flush); }

static void halves_round_to_even_in_any_mode(void) {
    fesetround(FE_UPWARD);
    for (int steps = 0; steps <= 4096; steps++) {
        int down = steps / 4, rest = steps % 4;
        CHECK_INT(twi_float_to_f16((float)steps * 0x1p-26f),
                  down + (rest == 3 || (rest == 2 && down % 2)));
    }
    fesetround(FE_TONEAREST);
}

static void doubles_past_f32_are_refused(void) {
    tnw_context *ctx = test_context();
    const double data[] = {INFINITY, NAN, FLT_MAX * (1 + 1e-9), -1e39};
    EXPECT_VALUES(tnw_from_host(ctx, TNW_F64, TNW_SHAPE(3), data), INFINITY, NAN, FLT_MAX);
    EXPECT_ERROR(tnw_from_host(ctx, TNW_F64, TNW_SHAPE(4), data), TNW_ERROR_VALUE,
                 "-1e+39 at element 3");
}

CHECK_MAIN(CASE(rounding_directions), CASE(traps_and_flushed_subnormals),
           CASE(halves_round_to_even_in_any_mode), CASE(doubles_past_f32_are_refused))
