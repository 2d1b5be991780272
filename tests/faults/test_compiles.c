/* Batches of compiles: they overlap, and survive a bad shader, an interrupt and a fork. */
#include "support.h"

#include "base/system/clock.h"
#include "base/threads/threads.h"
#include "gpu/driver/native/native.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 60, KERNELS = 4 };

static twi_driver *driver_of(tnw_context *ctx) { return twi_gpu_of(ctx->backend)->driver; }

/* Four results, of which two share a shader. */
static void make_results(tnw_context *ctx, tnw_tensor *results[KERNELS]) {
    results[0] = tnw_neg(upload_vector(ctx, TNW_F32, VALUES(-3)));
    results[1] = tnw_abs(upload_vector(ctx, TNW_F32, VALUES(-4)));
    results[2] = tnw_neg(upload_vector(ctx, TNW_F32, VALUES(-5)));
    results[3] = tnw_square(upload_vector(ctx, TNW_F32, VALUES(-6)));
}

static void expect_results(tnw_context *ctx, tnw_tensor *const results[KERNELS]) {
    static const double want[KERNELS] = {3, 4, 5, 36};
    for (int i = 0; i < KERNELS; i++)
        EXPECT_VALUES(results[i], want[i]);
    CHECK_INT(tnw_context_stats(ctx)->compiles, 3);
}

/* ---- Watching the batches, through the driver's table ---- */

static struct {
    int calls;
    size_t size;
    tnw_status failure; /* if set, each call compiles its first job alone and gives this */
} batches;

static tnw_status watch_batch(twi_driver *driver, twi_compile_job *jobs, size_t count,
                              twi_interrupt *interrupt, twi_error *error) {
    batches.calls++;
    batches.size = count;
    TWI_TRY(twi_native_driver.create_pipelines(driver, jobs, batches.failure ? 1 : count, interrupt,
                                               error));
    return batches.failure ? twi_fail(error, batches.failure, "injected") : TNW_OK;
}

static tnw_context *open_watched(void) {
    static twi_driver_ops ops;
    ops = twi_native_driver;
    ops.create_pipelines = watch_batch;
    batches.calls = 0;
    batches.failure = TNW_OK;
    tnw_context *ctx = test_open(test_options());
    driver_of(ctx)->ops = &ops;
    return ctx;
}

static void an_evaluation_is_one_batch(void) {
    tnw_context *ctx = open_watched();
    tnw_tensor *results[KERNELS];
    make_results(ctx, results);
    CHECK_INT(tnw_eval(results, KERNELS), TNW_OK);
    expect_results(ctx, results);
    make_results(ctx, results);
    CHECK_INT(tnw_eval(results, KERNELS), TNW_OK);
    CHECK_INT(batches.calls, 1);
    CHECK_INT(batches.size, 3);
}

static void a_recording_is_one_batch(void) {
    tnw_context *ctx = open_watched();
    tnw_tensor *results[KERNELS];
    tnw_program *program = tnw_record_begin(ctx);
    make_results(ctx, results);
    CHECK_INT(tnw_record_end(program, results, KERNELS), TNW_OK);
    CHECK_INT(batches.size, 3);
    CHECK_INT(tnw_run(program, NULL, 0, results, KERNELS), TNW_OK);
    expect_results(ctx, results);
    CHECK_INT(batches.calls, 1);
    tnw_program_release(program);
}

static void a_failed_batch_runs_nothing_and_keeps_what_it_compiled(void) {
    tnw_context *ctx = open_watched();
    tnw_tensor *results[KERNELS];
    make_results(ctx, results);
    batches.failure = TNW_ERROR_INTERRUPTED;
    CHECK_INT(tnw_eval(results, KERNELS), TNW_ERROR_INTERRUPTED);
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 0);
    batches.failure = TNW_OK;
    CHECK_INT(tnw_eval(results, KERNELS), TNW_OK);
    CHECK_INT(batches.size, 2);
    expect_results(ctx, results);
}

/* ---- The driver's own batches ---- */

/* Each shader calls a function of its own name, which the ones at `bad` and `worse` lack. */
static twi_compile_job *make_jobs(int count, int bad, int worse) {
    enum { SOURCE_BYTES = 128 };
    static const uint8_t kinds[] = {TWI_BIND_WRITE};
    twi_compile_job *jobs = check_alloc((size_t)count, sizeof *jobs);
    for (int i = 0; i < count; i++) {
        char *source = check_alloc(SOURCE_BYTES, 1);
        snprintf(source, SOURCE_BYTES,
                 "fn f%d() {} @compute @workgroup_size(1) fn main() { %s%d(); }", i,
                 i == bad || i == worse ? "absent" : "f", i);
        twi_shader *shader = check_alloc(1, sizeof *shader);
        *shader = (twi_shader){source, "main", kinds, 1};
        jobs[i].shader = shader;
    }
    return jobs;
}

/* Gives how many were compiled. */
static int release_jobs(twi_driver *driver, const twi_compile_job *jobs, int count) {
    int compiled = 0;
    for (int i = 0; i < count; i++) {
        if (jobs[i].pipeline)
            driver->ops->release_pipeline(driver, jobs[i].pipeline);
        compiled += jobs[i].pipeline != NULL;
    }
    return compiled;
}

static void the_error_is_that_of_the_first_bad_shader(void) {
    tnw_context *ctx = test_open(test_options());
    twi_driver *driver = driver_of(ctx);
    twi_compile_job *jobs = make_jobs(6, 2, 3);
    twi_error error;
    CHECK_INT(driver->ops->create_pipelines(driver, jobs, 6, NULL, &error), TNW_ERROR_DEVICE);
    CHECK_CONTAINS(error.message, "absent2");
    CHECK(jobs[0].pipeline && jobs[1].pipeline);
    CHECK_INT(release_jobs(driver, jobs, 6), 2);
    EXPECT_VALUES(tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1))), -1);
}

static twi_runtime_ops real_api;
static atomic_int begun;
static atomic_bool hung;
static bool (*may_go_on)(void);

static void *create_when_let(twi_runtime *runtime, void *layout, const char *source,
                             const char *entry, bool trusted) {
    begun++;
    for (double until = twi_now() + HANG_SECONDS; !may_go_on() && !hung; sched_yield())
        hung = twi_now() > until;
    return real_api.create_pipeline(runtime, layout, source, entry, trusted);
}

/* A driver whose compiles wait for the condition. */
static twi_driver *open_held(bool (*condition)(void)) {
    twi_native *native = twi_native_of(driver_of(test_open(test_options())));
    real_api = native->api;
    native->api.create_pipeline = create_when_let;
    may_go_on = condition;
    begun = 0;
    hung = false;
    return &native->base;
}

static bool two_have_begun(void) { return begun >= twi_min(twi_usable_processors(), 2); }

static void compiles_overlap(void) {
    twi_driver *driver = open_held(two_have_begun);
    twi_compile_job *jobs = make_jobs(2, -1, -1);
    twi_error error;
    CHECK_INT(driver->ops->create_pipelines(driver, jobs, 2, NULL, &error), TNW_OK);
    CHECK(!hung);
    CHECK_INT(release_jobs(driver, jobs, 2), 2);
}

static atomic_bool asked;
static _Thread_local bool is_caller;
static pid_t child;

static bool caller_was_asked(void) { return asked || is_caller; }

static bool stop(void *unused) {
    (void)unused;
    CHECK(is_caller);
    return asked = true;
}

static bool fork_and_go_on(void *unused) {
    if (!asked && (child = fork()) == 0)
        alarm(HANG_SECONDS);
    return !stop(unused);
}

/* Compiles more shaders than the threads can begin before the caller's function is asked. */
static tnw_status compile_many(bool (*should_stop)(void *), int *left_out) {
    int count = 16 * twi_usable_processors();
    twi_driver *driver = open_held(caller_was_asked);
    twi_compile_job *jobs = make_jobs(count, -1, -1);
    twi_interrupt interrupt = {should_stop, .next_time = twi_now()};
    twi_error error;
    asked = false;
    is_caller = true;
    tnw_status status =
        driver->ops->create_pipelines(driver, jobs, (size_t)count, &interrupt, &error);
    *left_out = count - release_jobs(driver, jobs, count);
    return status;
}

static void an_interrupt_leaves_out_the_rest(void) {
    int left_out;
    CHECK_INT(compile_many(stop, &left_out), TNW_ERROR_INTERRUPTED);
    CHECK(left_out > 0);
}

static void a_fork_fails_the_batch_in_the_child_alone(void) {
    int left_out, child_status = -1;
    tnw_status status = compile_many(fork_and_go_on, &left_out);
    if (child == 0 && asked)
        _exit(status != TNW_ERROR_DEVICE);
    CHECK_INT(status, TNW_OK);
    CHECK_INT(left_out, 0);
    CHECK(child > 0 && waitpid(child, &child_status, 0) == child);
    CHECK_INT(child_status, 0);
}

CHECK_MAIN(CASE(an_evaluation_is_one_batch), CASE(a_recording_is_one_batch),
           CASE(a_failed_batch_runs_nothing_and_keeps_what_it_compiled),
           CASE(the_error_is_that_of_the_first_bad_shader), CASE(compiles_overlap),
           CASE(an_interrupt_leaves_out_the_rest), CASE(a_fork_fails_the_batch_in_the_child_alone))
