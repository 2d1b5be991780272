/* Stopping work. The clock leaps at each reading, so every place that can ask does ask, and the
 * tests count questions and unfinished results instead of seconds. */
#include "inject.h"
#include "support.h"

#include "base/threads/threads.h"
#include "gpu/gpu.h"
#include "runtime/program/program.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

WRAP(double, twi_now, void) {
    static _Thread_local double now;
    return ++now;
}

typedef struct asker {
    pthread_t thread;
    int calls, stop_at; /* 0 never stops */
} asker;

static bool answer(void *user) {
    asker *a = user;
    CHECK(pthread_equal(a->thread, pthread_self()));
    return ++a->calls == a->stop_at;
}

static asker *stop_at(tnw_context *ctx, int call) {
    static asker a;
    a = (asker){pthread_self(), 0, call};
    tnw_set_interrupt(ctx, answer, &a);
    return &a;
}

static tnw_context *open_with(int threads) {
    tnw_options options = test_options();
    options.threads = threads;
    return test_open(options);
}

/* Small integers, whose sums are exact. */
static tnw_tensor *data(tnw_context *ctx, const int64_t *shape, int rank) {
    int64_t count = shape_numel(shape, rank);
    float *values = check_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(i * 7919 % 13 - 6);
    return tnw_from_host(ctx, TNW_F32, shape, rank, values);
}

static tnw_tensor *matmul(tnw_context *ctx) {
    return tnw_matmul(data(ctx, TNW_SHAPE(4096, 64)), data(ctx, TNW_SHAPE(64, 64)));
}

static tnw_tensor *gemv(tnw_context *ctx) {
    tnw_tensor *weights = tnw_quantize(data(ctx, TNW_SHAPE(4096, 64)), TNW_Q8_0);
    return tnw_matmul(data(ctx, TNW_SHAPE(1, 64)), tnw_transpose(weights, 0, 1));
}

static tnw_tensor *attention(tnw_context *ctx) {
    tnw_tensor *keys = data(ctx, TNW_SHAPE(7, 1, 4096, 32));
    return tnw_scaled_dot_product_attention(data(ctx, TNW_SHAPE(7, 1, 32, 32)), keys, keys, NULL,
                                            NULL);
}

static tnw_tensor *map(tnw_context *ctx) { return tnw_tanh(data(ctx, TNW_SHAPE(1 << 19))); }

static tnw_tensor *transpose(tnw_context *ctx) {
    return tnw_neg(tnw_transpose(data(ctx, TNW_SHAPE(1 << 15, 16)), 0, 1));
}

static tnw_tensor *reduce(tnw_context *ctx) {
    return tnw_sum(data(ctx, TNW_SHAPE(512, 1024)), TNW_AXES(1), false);
}

static tnw_tensor *softmax(tnw_context *ctx) {
    return tnw_softmax(data(ctx, TNW_SHAPE(8192, 64)), 0);
}

static void *read_all(tnw_tensor *t) {
    void *values = check_alloc(tnw_nbytes(t), 1);
    CHECK_INT(tnw_read(t, values, tnw_nbytes(t)), TNW_OK);
    return values;
}

/* The idle buffer that the next result of this size gets, or that the last one had. */
static twi_storage *next_buffer(tnw_context *ctx, size_t bytes) {
    twi_storage *storage = NULL;
    twi_error error;
    CHECK_INT(ctx->backend->ops->allocate(ctx->backend, (int64_t)bytes, &storage, &error), TNW_OK);
    return storage;
}

static void poison_next_result(tnw_context *ctx, size_t bytes) {
    twi_storage *storage = next_buffer(ctx, bytes);
    twi_error error;
    void *poison = memset(check_alloc(bytes, 1), 0xff, bytes);
    CHECK_INT(ctx->backend->ops->write(ctx->backend, storage, 0, poison, bytes, &error), TNW_OK);
    twi_storage_release(storage);
}

static void ignore(void *user, const twi_error *error) { (void)user, (void)error; }

static size_t count_written(tnw_context *ctx, size_t bytes) {
    twi_storage *storage = next_buffer(ctx, bytes);
    uint32_t *words = check_alloc(bytes, 1);
    ctx->backend->ops->read(ctx->backend, storage, words, bytes, (twi_done){ignore, NULL});
    twi_storage_release(storage);
    size_t written = 0;
    for (size_t i = 0; i < bytes / 4; i++)
        written += words[i] != UINT32_MAX;
    return written;
}

static void cpu_kernels_stop_part_way(void) {
    static tnw_tensor *(*const kernels[])(tnw_context *) = {matmul,    gemv,   attention, map,
                                                            transpose, reduce, softmax};
    for (size_t i = 0; i < COUNT(kernels); i++) {
        check_note("kernel %zu", i);
        tnw_context *ctx = open_with(1);
        tnw_tensor *want = kernels[i](ctx), *t = kernels[i](ctx);
        tnw_reset_stats(ctx);
        const void *values = read_all(want);
        REQUIRE(tnw_context_stats(ctx)->dispatches == 1);
        poison_next_result(ctx, tnw_nbytes(t));
        asker *a = stop_at(ctx, 2); /* the first comes before the kernel */
        CHECK_INT(tnw_eval(&t, 1), TNW_ERROR_INTERRUPTED);
        CHECK_INT(a->calls, 2);
        CHECK_INT(tnw_context_stats(ctx)->dispatches, 2);
        CHECK(count_written(ctx, tnw_nbytes(t)) < (size_t)tnw_numel(t) / 7);
        CHECK(!memcmp(read_all(t), values, tnw_nbytes(t)));
    }
}

/* A sort's last pass is one merge, in many tasks. */
static void cpu_a_long_merge_stops(void) {
    tnw_context *ctx = open_with(1);
    tnw_tensor *x = data(ctx, TNW_SHAPE(1 << 20));
    tnw_tensor *want = tnw_argsort(x, 0, false), *t = tnw_argsort(x, 0, false);
    asker *a = stop_at(ctx, 0);
    const void *values = read_all(want);
    uint64_t kernels = tnw_context_stats(ctx)->dispatches;
    stop_at(ctx, a->calls - 8);
    CHECK_INT(tnw_eval(&t, 1), TNW_ERROR_INTERRUPTED);
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 2 * kernels);
    CHECK(!memcmp(read_all(t), values, tnw_nbytes(t)));
}

typedef struct endless {
    twi_threads *pool;
    atomic_int begun;
} endless;

/* The caller's task ends once the others have begun, and theirs only by the interrupt. */
static void outlast_caller(void *user, int64_t task, int worker) {
    endless *e = user;
    (void)task;
    e->begun++;
    while (worker ? !twi_task_should_stop(e->pool, worker) : e->begun < 3)
        sched_yield();
}

static void cpu_the_caller_asks_while_it_waits_for_workers(void) {
    asker a = {pthread_self(), 0, 5};
    twi_interrupt interrupt = {answer, &a};
    endless e = {twi_threads_create(3)};
    twi_threads_heed(e.pool, &interrupt);
    twi_threads_run(e.pool, outlast_caller, &e, 3, 1);
    CHECK(twi_threads_stopped(e.pool));
    CHECK_INT(a.calls, 5);
    twi_threads_destroy(e.pool);
}

static void gpu_a_long_kernel_stops_between_its_slices(void) {
    tnw_context *ctx = open_with(1);
    tnw_tensor *x = data(ctx, TNW_SHAPE(256, 256));
    const void *want = read_all(tnw_matmul(x, x));
    tnw_tensor *t = tnw_matmul(x, x);
    twi_gpu_of(ctx->backend)->pace.slowdown[TWI_LOAD_TILED] = 1e12;
    tnw_reset_stats(ctx);
    stop_at(ctx, 4);
    CHECK_INT(tnw_eval(&t, 1), TNW_ERROR_INTERRUPTED);
    CHECK(tnw_context_stats(ctx)->dispatches > 0);
    CHECK(tnw_context_stats(ctx)->dispatches < 8);
    CHECK(!memcmp(read_all(t), want, tnw_nbytes(t)));
}

static void never_progress(twi_driver *driver, bool wait) { (void)driver, (void)wait; }

static void gpu_waits_stop_and_a_read_writes_no_more(void) {
    tnw_context *ctx = open_with(1);
    twi_driver *driver = twi_gpu_of(ctx->backend)->driver;
    const twi_driver_ops *working = driver->ops;
    twi_driver_ops stalled = *working;
    stalled.poll = never_progress;
    tnw_tensor *plain = data(ctx, TNW_SHAPE(4096, 1024)); /* of several pieces */
    tnw_tensor *tensors[] = {plain, tnw_quantize(data(ctx, TNW_SHAPE(4, 64)), TNW_Q8_0)};
    for (size_t i = 0; i < COUNT(tensors); i++) {
        size_t bytes = tnw_nbytes(tensors[i]);
        const void *want = read_all(tensors[i]), *zeros = check_alloc(bytes, 1);
        void *out = check_alloc(bytes, 1);
        driver->ops = &stalled;
        asker *a = stop_at(ctx, 3);
        CHECK_INT(tnw_read(tensors[i], out, bytes), TNW_ERROR_INTERRUPTED);
        CHECK_CONTAINS(tnw_last_error(ctx), "interrupted");
        CHECK_INT(a->calls, 3);
        stop_at(ctx, 3);
        CHECK_INT(tnw_synchronize(ctx), TNW_ERROR_INTERRUPTED);
        driver->ops = working;
        CHECK(!memcmp(read_all(tensors[i]), want, bytes));
        CHECK_INT(tnw_synchronize(ctx), TNW_OK);
        CHECK(!memcmp(out, zeros, bytes));
    }
}

static void gpu_tuning_stops_inside_a_race_and_remembers_nothing(void) {
    tnw_context *ctx = open_with(1);
    tnw_tensor *x = data(ctx, TNW_SHAPE(64, 64)), *t = tnw_matmul(x, x);
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
    stop_at(ctx, 8);
    CHECK_INT(tnw_tune(&t, 1, NULL, NULL), TNW_ERROR_INTERRUPTED);
    tnw_set_tune_on_first_use(ctx, true);
    stop_at(ctx, 8);
    CHECK_INT(tnw_eval(&t, 1), TNW_ERROR_INTERRUPTED);
    CHECK_INT(tnw_tuned_count(ctx), 0);
    tnw_set_tune_on_first_use(ctx, false);
    CHECK(!memcmp(read_all(t), read_all(tnw_matmul(x, x)), tnw_nbytes(t)));
}

static void a_streamed_product_stops_between_tiles(void) {
    enum { SIDE = 32 };
    tnw_context *ctx = open_with(1);
    float *x = check_alloc(SIDE * SIDE, sizeof *x), *out = check_alloc(SIDE * SIDE, sizeof *out);
    tnw_set_memory_budget(ctx, 2048);
    stop_at(ctx, 5);
    CHECK_INT(tnw_matmul_streamed(ctx, SIDE, SIDE, SIDE, x, x, out), TNW_ERROR_INTERRUPTED);
    CHECK(tnw_context_stats(ctx)->dispatches < 8);
}

/* ---- Updates in place ---- */

enum { SIDE = 256 };

/* Adds 1 to each element of both, by way of a product that comes before either is overwritten. */
static void step(tnw_context *ctx, tnw_variable *const *v) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *product = tnw_matmul(tnw_value(v[0]), tnw_value(v[1]));
    tnw_tensor *one = tnw_sign(tnw_max(product, TNW_ALL_AXES, false));
    for (int i = 0; i < 2; i++)
        CHECK_INT(tnw_assign(v[i], tnw_add(tnw_value(v[i]), one)), TNW_OK);
    tnw_scope_end(scope);
}

static void expect_all(tnw_context *ctx, tnw_variable *const *v, double value) {
    tnw_set_interrupt(ctx, NULL, NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int i = 0; i < 2; i++) {
        EXPECT_VALUES(tnw_min(tnw_value(v[i]), TNW_ALL_AXES, false), value);
        EXPECT_VALUES(tnw_max(tnw_value(v[i]), TNW_ALL_AXES, false), value);
    }
    tnw_scope_end(scope);
}

static void make_ones(tnw_context *ctx, tnw_variable **v) {
    for (int i = 0; i < 2; i++) {
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *ones = tnw_exp(tnw_mul(data(ctx, TNW_SHAPE(SIDE, SIDE)), tnw_scalar(ctx, 0)));
        CHECK_INT(tnw_eval(&ones, 1), TNW_OK);
        v[i] = tnw_variable_new(ones);
        tnw_scope_end(scope);
    }
}

/* Stops at each question in turn, until there is no such question. */
static void a_run_stops_only_before_it_overwrites(void) {
    tnw_context *ctx = open_with(3);
    tnw_variable *v[2];
    make_ones(ctx, v);
    tnw_program *program = tnw_record_begin(ctx);
    step(ctx, v);
    CHECK_INT(tnw_record_end(program, NULL, 0), TNW_OK);
    CHECK(program->plan.consumes_input);
    int call = 1;
    for (; stop_at(ctx, call), tnw_run(program, NULL, 0, NULL, 0) == TNW_ERROR_INTERRUPTED; call++)
        expect_all(ctx, v, 1);
    CHECK(call > 2);
    expect_all(ctx, v, 2);
    tnw_program_release(program);
    tnw_variable_release(v[0]);
    tnw_variable_release(v[1]);
}

static void an_evaluation_stops_only_before_it_overwrites(void) {
    tnw_context *ctx = open_with(3);
    tnw_variable *v[2];
    make_ones(ctx, v);
    step(ctx, v);
    tnw_tensor *values[] = {tnw_value(v[0]), tnw_value(v[1])};
    tnw_reset_stats(ctx);
    int call = 1;
    while (stop_at(ctx, call), tnw_eval(values, 2) == TNW_ERROR_INTERRUPTED)
        call++;
    CHECK(call > 2);
    expect_all(ctx, v, 2);
    tnw_variable_release(v[0]);
    tnw_variable_release(v[1]);
}

/* Python lets other threads in at these questions. Workers could leave the caller no task, and so
 * no place to ask. */
static void an_update_in_place_goes_on_asking(void) {
    tnw_context *ctx = open_with(1);
    tnw_variable *v[2];
    make_ones(ctx, v);
    step(ctx, v);
    tnw_tensor *values[] = {tnw_value(v[0]), tnw_value(v[1])};
    int call = 1;
    const asker *a;
    while (a = stop_at(ctx, call), tnw_eval(values, 2) == TNW_ERROR_INTERRUPTED)
        call++;
    CHECK_INT(a->calls, call); /* It heard the yes, too late, and asked no more. */
    tnw_variable_release(v[0]);
    tnw_variable_release(v[1]);
}

static void a_small_early_update_keeps_no_run_from_stopping(void) {
    tnw_context *ctx = open_with(3);
    tnw_variable *count = tnw_variable_new(tnw_zeros(ctx, TNW_F32, TNW_RANK_0));
    tnw_program *program = tnw_record_begin(ctx);
    tnw_assign(count, tnw_add(tnw_value(count), tnw_scalar(ctx, 1)));
    tnw_tensor *results[] = {matmul(ctx), matmul(ctx)};
    CHECK_INT(tnw_record_end(program, results, 2), TNW_OK);
    CHECK_INT(tnw_run(program, NULL, 0, results, 2), TNW_OK);
    stop_at(ctx, 2);
    CHECK_INT(tnw_run(program, NULL, 0, results, 2), TNW_ERROR_INTERRUPTED);
    EXPECT_VALUES(tnw_value(count), 1);
    tnw_program_release(program);
    tnw_variable_release(count);
}

CHECK_MAIN(CASE(cpu_kernels_stop_part_way), CASE(cpu_a_long_merge_stops),
           CASE(cpu_the_caller_asks_while_it_waits_for_workers),
           CASE(gpu_a_long_kernel_stops_between_its_slices),
           CASE(gpu_waits_stop_and_a_read_writes_no_more),
           CASE(gpu_tuning_stops_inside_a_race_and_remembers_nothing),
           CASE(a_streamed_product_stops_between_tiles),
           CASE(a_run_stops_only_before_it_overwrites), CASE(an_update_in_place_goes_on_asking),
           CASE(a_small_early_update_keeps_no_run_from_stopping),
           CASE(an_evaluation_stops_only_before_it_overwrites))
