/* A long run holds no more host or device memory at its end than near its start.
 *
 * LONG_RUN_STEPS=n sets the number of steps, which is low for a GPU, as a software one is slow. */
#include "inject.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { WINDOW = 512 }; /* steps; longer than any cycle of the library's own */

typedef struct training {
    tnw_context *ctx;
    tnw_variable *weights;
    tnw_optimizer *optimizer;
    tnw_program *program; /* NULL if the steps are eager */
} training;

/* Draws two of the weights towards 1. Only the device knows the indices, so all has a guard. */
static tnw_status describe_step(const training *t, tnw_tensor *positions) {
    tnw_tensor *w = tnw_value(t->weights), *grad;
    tnw_tensor *chosen = tnw_take(w, tnw_cast(positions, TNW_I32), 0);
    tnw_tensor *error = tnw_sub(chosen, tnw_scalar(t->ctx, 1));
    tnw_grad(tnw_sum(tnw_square(error), TNW_ALL_AXES, false), &w, 1, &grad);
    return tnw_optimizer_step(t->optimizer, &grad, 1);
}

/* Nothing is read, as a read would clear the guards and wait for the device. */
static bool take_step(const training *t, long number) {
    tnw_scope scope = tnw_scope_begin(t->ctx);
    tnw_tensor *positions =
        tnw_from_host(t->ctx, TNW_F32, TNW_SHAPE(2), (float[]){0, (float)(1 + number % 2)});
    tnw_status status =
        t->program ? tnw_run(t->program, &positions, 1, NULL, 0) : describe_step(t, positions);
    tnw_scope_end(scope);
    if (status == TNW_OK && !t->program)
        status = tnw_optimizer_eval(t->optimizer);
    return status == TNW_OK || FAIL("step %ld: %s", number, tnw_last_error(t->ctx));
}

typedef struct peaks {
    holdings held;
    long tensor_bytes, resident_kib;
} peaks;

static void raise_to(long *peak, long now) { *peak = now > *peak ? now : *peak; }

static peaks run_steps(const training *t, long count) {
    peaks most = {0};
    for (long i = 0; i < count && take_step(t, i); i++) {
        raise_to(&most.held.blocks, held.blocks);
        raise_to(&most.held.bytes, held.bytes);
        raise_to(&most.held.buffer_bytes, held.buffer_bytes);
        raise_to(&most.held.handles, held.handles);
        raise_to(&most.tensor_bytes, (long)tnw_context_stats(t->ctx)->bytes_live);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    most.resident_kib = usage.ru_maxrss;
    return most;
}

static long step_count(void) {
    const char *asked = getenv("LONG_RUN_STEPS");
    if (asked)
        return strtol(asked, NULL, 10);
    return strcmp(test_options().device, "cpu") == 0 ? 100000 : 2000;
}

static void expect_flat(const training *t) {
    peaks early = run_steps(t, WINDOW), late = run_steps(t, step_count());
    printf("     peaks after %d steps, and %ld more: host %ld, %ld B; tensors %ld, %ld B; "
           "resident %ld, %ld KiB\n",
           WINDOW, step_count(), early.held.bytes, late.held.bytes, early.tensor_bytes,
           late.tensor_bytes, early.resident_kib, late.resident_kib);
    CHECK(early.held.blocks > 0 && early.tensor_bytes > 0);
    CHECK_INT(late.held.blocks, early.held.blocks);
    /* The allocator may round a block up by more at one time than at another. */
    CHECK_NEAR((double)late.held.bytes, (double)early.held.bytes, 0, 4096);
    CHECK_INT(late.held.buffer_bytes, early.held.buffer_bytes);
    CHECK_INT(late.held.handles, early.held.handles);
    CHECK_INT(late.tensor_bytes, early.tensor_bytes);
    EXPECT_CLOSE(tnw_value(t->weights), VALUES(1, 1, 1, 0), 0, 1e-5);
}

static void train(bool recorded) {
    training t = {test_open(test_options())};
    tnw_scope scope = tnw_scope_begin(t.ctx);
    t.weights = tnw_variable_new(tnw_zeros(t.ctx, TNW_F32, TNW_SHAPE(4)));
    t.optimizer = tnw_sgd_new(t.ctx, &t.weights, 1, 0.1, NULL);
    if (recorded) {
        t.program = tnw_record_begin(t.ctx);
        describe_step(&t, tnw_record_input(t.program, TNW_F32, TNW_SHAPE(2)));
        CHECK_INT(tnw_record_end(t.program, NULL, 0), TNW_OK);
    }
    tnw_scope_end(scope);
    expect_flat(&t);
    tnw_program_release(t.program);
    tnw_optimizer_release(t.optimizer);
    tnw_variable_release(t.weights);
}

static void eager_steps_stay_flat(void) { train(false); }
static void replayed_steps_stay_flat(void) { train(true); }

CHECK_MAIN(CASE(eager_steps_stay_flat), CASE(replayed_steps_stay_flat))
