/* Fails each host allocation and each driver call of a program in turn.
 *
 * FAULTS_PART=name sweeps just that part, and at every call. */
#include "inject.h"
#include "support.h"
#include "workloads.h"

#include "graph/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const fault_names[] = {"no fault",      "one host allocation", "host memory",
                                          "device memory", "a refusal",           "a loss"};

static bool on_gpu(void) { return strcmp(test_options().device, "cpu") != 0; }

static tnw_options options_for(const workload *w) {
    tnw_options options = test_options();
    options.device = on_gpu() ? "gpu" : "cpu"; /* the shared device is the only adapter */
    options.max_buffer_bytes = w->max_buffer_bytes;
    options.max_binding_bytes = w->max_binding_bytes;
    options.max_invocations = 32; /* leaves the tuner few variants */
    return options;
}

static outcome run(const workload *w, tnw_context *ctx) {
    outcome o = {ctx, "saved", fault_disarm};
    run_workload(w, &o);
    return o;
}

static void expect_same(const outcome *got, const outcome *want) {
    int i = first_difference(got, want);
    if (i >= 0)
        FAIL("value %d of %d is %g, not %g (%s)", i, got->count, got->values[i], want->values[i],
             got->message);
}

static void expect_nothing_held(holdings before) {
    CHECK_INT(held.blocks, before.blocks);
    CHECK_INT(held.buffers, before.buffers);
    CHECK_INT(held.handles, before.handles);
}

/* The error names the cause, and not some later call that met its effects. */
static void expect_cause(tnw_status status, const char *message, fault_kind kind, bool lost) {
    bool memory = kind < FAULT_DEVICE_ERROR;
    tnw_status want = memory ? TNW_ERROR_MEMORY : TNW_ERROR_DEVICE;
    if (kind == FAULT_DEVICE_ERROR && !strncmp(message, "kernel:", 7))
        want = TNW_ERROR_VALUE; /* the runtime refused the caller's WGSL */
    if (!strstr(message, memory ? "memory" : "injected") ||
        (status != want && !(lost && status == TNW_ERROR_DEVICE)))
        FAIL("the error is %d: %s", (int)status, message);
}

static void expect_lost(tnw_context *ctx, const outcome *again, fault_kind kind) {
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_DEVICE);
    CHECK(again->gave_up);
    expect_cause(again->first, again->message, kind, true);
    CHECK_INT(tnw_synchronize(ctx), TNW_ERROR_DEVICE);
    /* Only a failed submit, or a failure amid an update in place, may cost the context. */
    if (kind != FAULT_DEVICE_LOST && !strstr(tnw_last_error(ctx), "the device refused work"))
        CHECK_CONTAINS(tnw_last_error(ctx), "an update in place");
}

/* Gives false if the part made too few calls for the fault to strike. */
static bool try_fault(const workload *w, const outcome *want, fault_kind kind, long skipped) {
    holdings before = held;
    tnw_options options = options_for(w);
    tnw_context *ctx = tnw_open(&options);
    check_note("%s, %s at call %ld", w->name, fault_names[kind], skipped);
    fault_arm(kind, skipped);
    outcome got = run(w, ctx);
    fault_disarm();
    bool lost = tnw_context_status(ctx) != TNW_OK;
    if (got.first != TNW_OK)
        expect_cause(got.first, got.message, kind, lost);
    if (!got.gave_up)
        expect_same(&got, want);
    if (fault_struck()) {
        outcome again = run(w, ctx);
        if (lost || kind == FAULT_DEVICE_LOST)
            expect_lost(ctx, &again, kind);
        else if (CHECK_TEXT(again.message, ""))
            expect_same(&again, want);
    }
    tnw_close(ctx);
    expect_nothing_held(before);
    return fault_struck() != NULL;
}

static void sweep(const workload *w, int stride) {
    check_note("%s", w->name);
    tnw_options options = options_for(w);
    tnw_context *ctx = tnw_open(&options);
    outcome want = run(w, ctx);
    tnw_close(ctx);
    REQUIRE(CHECK_TEXT(want.message, "") && want.count > 0);
    printf("     %s:", w->name);
    for (fault_kind kind = FAULT_HOST_ONCE; kind < (on_gpu() ? FAULT_KINDS : FAULT_DEVICE_MEMORY);
         kind++) {
        long skipped = 0;
        while (try_fault(w, &want, kind, skipped))
            skipped += stride;
        CHECK(skipped > 0);
        printf(" %ld", skipped / stride);
    }
    puts(" faults");
    fflush(stdout);
}

static bool try_opening(fault_kind kind, long skipped) {
    holdings before = held;
    tnw_options options = test_options();
    check_note("%s at call %ld", fault_names[kind], skipped);
    fault_arm(kind, skipped);
    tnw_context *ctx = tnw_open(&options);
    fault_disarm();
    tnw_status status = tnw_context_status(ctx);
    /* A runtime that does not start gives no reason. */
    if (status != TNW_OK && !strstr(tnw_last_error(ctx), "did not start"))
        expect_cause(status, tnw_last_error(ctx), kind, false);
    float value = 0;
    tnw_tensor *t = tnw_from_host(ctx, TNW_F32, TNW_RANK_0, &(float){3});
    CHECK_INT(tnw_read(t, &value, sizeof value), status);
    CHECK(status != TNW_OK || value == 3);
    tnw_close(ctx);
    tnw_release(t);
    expect_nothing_held(before);
    return fault_struck() != NULL;
}

static void opening_fails_cleanly(void) {
    for (fault_kind kind = FAULT_HOST_ONCE; kind < (on_gpu() ? FAULT_KINDS : FAULT_DEVICE_MEMORY);
         kind++) {
        long skipped = 0;
        while (try_opening(kind, skipped))
            skipped++;
        CHECK(skipped > 0);
    }
}

static void a_failed_tensor_outlives_its_context(void) {
    holdings before = held;
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    fault_arm(FAULT_HOST_ONWARDS, 0);
    tnw_tensor *t = tnw_scalar(ctx, 0);
    fault_disarm();
    CHECK(tnw_tensor_context(t) == ctx);
    tnw_close(ctx);
    EXPECT_ERROR(t, TNW_ERROR_MEMORY, "out of host memory");
    tnw_release(t);
    expect_nothing_held(before);
}

static void each_call_fails_cleanly(void) {
    const char *only = getenv("FAULTS_PART");
    tnw_context *owner = test_open(test_options());
    const tnw_tensor *shared = &twi_no_memory_tensor; /* by all threads, so it must not change */
    unsigned char untouched[sizeof *shared];
    memcpy(untouched, shared, sizeof untouched);
    build_tiny_model();
    build_tiny_onnx();
    fault_set_tick(0.2);
#if TEST_WEBGPU
    fault_share_device(on_gpu() ? owner : NULL);
#endif
    for (const workload *w = workloads; w < workloads + workload_count; w++)
        if ((on_gpu() || !w->needs_gpu) && (!only || !strcmp(only, w->name))) {
            sweep(w, w->stride && on_gpu() && !only ? w->stride : 1);
            CHECK(memcmp(untouched, (const unsigned char *)shared, sizeof untouched) == 0);
        }
    check_note("at the end");
    CHECK_INT(tnw_context_status(owner), TNW_OK); /* it hears of errors that no scope caught */
#if TEST_WEBGPU
    fault_share_device(NULL);
    if (on_gpu() && !only && fault_spared_call())
        FAIL("%s was spared a fault", fault_spared_call());
#endif
    fault_set_tick(0);
    remove("saved");
}

CHECK_MAIN(CASE(opening_fails_cleanly), CASE(a_failed_tensor_outlives_its_context),
           CASE(each_call_fails_cleanly))
