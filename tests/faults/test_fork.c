/* Forked children. Each leaves through exit, so that the drivers' exit handlers run too. */
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 256, HANG_SECONDS = 120 };

/* A child's checks reach the parent as its exit status. */
static bool child_failed;
#define HOLDS(condition) (child_failed |= !CHECK(condition))

static pid_t start_child(void) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        alarm(HANG_SECONDS);
    return child;
}

static void expect_success(pid_t child) {
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_INT(status, 0);
}

static void in_child(void (*work)(void *), void *user) {
    pid_t child = start_child();
    if (child == 0) {
        work(user);
        exit(child_failed);
    }
    expect_success(child);
}

static tnw_context *open_named(const char *device) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = device;
    options.threads = 3;
    return tnw_open(&options);
}

static tnw_tensor *stored_ones(tnw_context *ctx) {
    tnw_tensor *ones = tnw_ones(ctx, TNW_F32, TNW_SHAPE(SIDE, SIDE));
    tnw_eval(&ones, 1);
    return ones;
}

/* Large enough to be shared among threads. */
static bool multiplies(tnw_tensor *ones) {
    tnw_scope scope = tnw_scope_begin(tnw_tensor_context(ones));
    double total = 0;
    tnw_item(tnw_sum(tnw_matmul(ones, ones), TNW_ALL_AXES, false), &total);
    tnw_scope_end(scope);
    return total == SIDE * SIDE * SIDE;
}

static void close_all(void *ones) {
    tnw_context *ctx = tnw_tensor_context(ones);
    tnw_release(ones);
    tnw_close(ctx);
}

static void multiply(void *ones) { HOLDS(multiplies(ones)); }

static void multiply_fork_and_close(void *ones) {
    multiply(ones);
    in_child(multiply, ones);
    close_all(ones);
}

static void cpu_an_inherited_context_works(void) {
    tnw_tensor *ones = stored_ones(open_named("cpu"));
    CHECK(multiplies(ones));
    in_child(multiply, ones);
    in_child(close_all, ones);
    in_child(multiply_fork_and_close, ones);
    CHECK(multiplies(ones));
    close_all(ones);
}

static atomic_bool finished;

static void *open_and_multiply(void *unused) {
    while (!finished) {
        tnw_tensor *ones = stored_ones(open_named("cpu"));
        multiplies(ones);
        close_all(ones);
    }
    return unused;
}

static void multiply_here_and_anew(void *ones) {
    multiply(ones);
    multiply(stored_ones(open_named("cpu")));
}

static void cpu_works_whatever_another_thread_was_doing(void) {
    tnw_tensor *ones = stored_ones(open_named("cpu"));
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, open_and_multiply, NULL) == 0);
    for (int i = 0; i < 20; i++) {
        CHECK(multiplies(ones));
        in_child(multiply_here_and_anew, ones);
    }
    finished = true;
    pthread_join(other, NULL);
    close_all(ones);
}

static bool fork_once(void *child) {
    *(pid_t *)child = start_child();
    return *(pid_t *)child != 0;
}

/* The workers are in the middle of their tasks, which the child must not take for done. */
static void cpu_a_fork_inside_a_kernel_fails_it_in_the_child(void) {
    tnw_context *ctx = open_named("cpu");
    tnw_tensor *ones = stored_ones(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *row = tnw_arange(ctx, TNW_F32, 0, 1 << 15, 1);
    tnw_tensor *grid = tnw_add(row, tnw_reshape(row, TNW_SHAPE(-1, 1)));
    tnw_tensor *long_work = tnw_sum(tnw_sin(grid), TNW_AXES(1), false);
    pid_t child = -1;
    tnw_set_interrupt(ctx, fork_once, &child);
    tnw_status status = tnw_eval(&long_work, 1);
    tnw_set_interrupt(ctx, NULL, NULL);
    tnw_scope_end(scope);
    HOLDS(status == TNW_ERROR_INTERRUPTED);
    multiply(ones);
    close_all(ones);
    if (child == 0)
        exit(child_failed);
    expect_success(child);
}

/* ---- GPUs ---- */

typedef struct belongings {
    tnw_context *ctx;
    tnw_tensor *ones, *lazy;
    tnw_program *program;
    tnw_kernel *kernel;
    tnw_future *reading;
    tnw_device_list *list;
    float values[SIDE * SIDE];
} belongings;

static void release_all(void *user) {
    belongings *b = user;
    tnw_future_release(b->reading);
    tnw_program_release(b->program);
    tnw_kernel_release(b->kernel);
    tnw_release(b->lazy);
    tnw_device_list_free(b->list);
    close_all(b->ones);
}

static void use_gpu(void *user) {
    belongings *b = user;
    tnw_scope scope = tnw_scope_begin(b->ctx);
    tnw_tensor *out;
    HOLDS(tnw_context_status(b->ctx) == TNW_ERROR_DEVICE);
    HOLDS(tnw_eval(&b->lazy, 1) == TNW_ERROR_DEVICE);
    HOLDS(strstr(tnw_last_error(b->ctx), "forked"));
    HOLDS(tnw_read(b->ones, b->values, sizeof b->values) == TNW_ERROR_DEVICE);
    HOLDS(tnw_tensor_status(tnw_from_host(b->ctx, TNW_F32, TNW_SHAPE(4), b->values)) ==
          TNW_ERROR_DEVICE);
    HOLDS(tnw_run(b->program, &b->ones, 1, &out, 1) == TNW_ERROR_DEVICE);
    HOLDS(tnw_future_wait(b->reading) == TNW_ERROR_DEVICE);
    HOLDS(tnw_synchronize(b->ctx) == TNW_ERROR_DEVICE);
    HOLDS(tnw_profile_stop(b->ctx) == TNW_ERROR_DEVICE);
    tnw_scope_end(scope);
    release_all(b);
}

/* The CPU's threads are still there at the exit. */
static void open_anew(void *unused) {
    static tnw_tensor *ones;
    (void)unused;
    tnw_context *ctx = open_named("gpu");
    HOLDS(tnw_context_status(ctx) == TNW_ERROR_DEVICE && strstr(tnw_last_error(ctx), "forked"));
    tnw_close(ctx);
    tnw_device_list *list = tnw_list_devices();
    HOLDS(!tnw_device_list_error(list) && tnw_device_list_count(list) == 0);
    tnw_device_list_free(list);
    ctx = open_named("auto");
    HOLDS(tnw_context_device(ctx)->kind == TNW_DEVICE_CPU);
    ones = stored_ones(ctx);
    multiply(ones);
}

static void record_square(belongings *b) {
    tnw_scope scope = tnw_scope_begin(b->ctx);
    b->program = tnw_record_begin(b->ctx);
    tnw_tensor *out = tnw_square(tnw_record_input(b->program, TNW_F32, TNW_SHAPE(SIDE, SIDE)));
    CHECK_INT(tnw_record_end(b->program, &out, 1), TNW_OK);
    CHECK_INT(tnw_run(b->program, &b->ones, 1, &out, 1), TNW_OK);
    tnw_scope_end(scope);
}

static void gpu_things_give_errors_and_can_be_released(void) {
    belongings *b = check_alloc(1, sizeof *b);
    b->ctx = open_named(test_options().device);
    b->list = tnw_list_devices();
    b->ones = stored_ones(b->ctx);
    b->lazy = tnw_neg(b->ones);
    b->kernel = tnw_kernel_from_body(b->ctx, "y: f32", NULL, NULL, "y[i] = 1.0;", 0);
    CHECK_INT(tnw_profile_start(b->ctx), TNW_OK);
    record_square(b);
    /* Last, as any later call might complete it. */
    b->reading = tnw_read_async(b->ones, b->values, sizeof b->values);
    in_child(use_gpu, b);
    in_child(release_all, b);
    in_child(open_anew, NULL);
    CHECK_INT(tnw_future_wait(b->reading), TNW_OK);
    CHECK(multiplies(b->ones));
    release_all(b);
    in_child(open_anew, NULL);
}

static FILE *shared_file;
static void add_to_file(void) { fputs(" and more", shared_file); }

static void gpu_childs_exit_keeps_its_status_output_and_handlers(void) {
    tnw_tensor *ones = stored_ones(open_named(test_options().device));
    CHECK(multiplies(ones));
    REQUIRE((shared_file = tmpfile()) != NULL);
    pid_t child = start_child();
    if (child == 0) {
        fputs("text", shared_file);
        exit(atexit(add_to_file) + 7);
    }
    int status = -1;
    char text[32] = "";
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    CHECK_INT(WEXITSTATUS(status), 7);
    CHECK_INT(fseek(shared_file, 0, SEEK_SET), 0);
    CHECK(fgets(text, sizeof text, shared_file));
    CHECK_TEXT(text, "text and more");
    fclose(shared_file);
    CHECK(multiplies(ones));
    close_all(ones);
}

CHECK_MAIN(CASE(cpu_an_inherited_context_works), CASE(cpu_works_whatever_another_thread_was_doing),
           CASE(cpu_a_fork_inside_a_kernel_fails_it_in_the_child),
           CASE(gpu_things_give_errors_and_can_be_released),
           CASE(gpu_childs_exit_keeps_its_status_output_and_handlers))
