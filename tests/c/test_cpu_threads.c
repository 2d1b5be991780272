/* The thread pool, and that results never depend on it. */
#include "model.h"

#include "base/system/clock.h"
#include "base/threads/threads.h"

#include <stdatomic.h>
#include <string.h>

enum { WORKERS = 4, TASKS = 37 };

static void destroy_pool(void *pool) { twi_threads_destroy(pool); }

static twi_threads *new_pool(void) {
    twi_threads *pool = twi_threads_create(WORKERS);
    check_defer(destroy_pool, pool);
    return pool;
}

/* Not atomic, so that ThreadSanitizer sees a task or a worker that is shared. */
typedef struct tally {
    int by_task[TASKS], by_worker[WORKERS];
} tally;

static void count_task(void *user, int64_t task, int worker) {
    tally *t = user;
    t->by_task[task]++;
    t->by_worker[worker]++;
}

static void every_task_runs_once(void) {
    twi_threads *pool = new_pool();
    for (int round = 0; round < 2000; round++) {
        tally t = {0};
        int tasks = round % (TASKS + 1);
        twi_threads_run(pool, count_task, &t, tasks, 1);
        for (int i = 0; i < TASKS; i++)
            CHECK_INT(t.by_task[i], i < tasks);
    }
}

static void count_slowly(void *user, int64_t task, int worker) {
    twi_sleep(1e-3);
    count_task(user, task, worker);
}

static void small_work_stays_on_the_callers_thread(void) {
    tally t = {0};
    twi_threads_run(new_pool(), count_slowly, &t, TASKS, 1e-6);
    CHECK_INT(t.by_worker[0], TASKS);
}

/* Ends only when every worker is in a task of its own. */
static void meet(void *user, int64_t task, int worker) {
    (void)task;
    atomic_int *present = user;
    *present |= 1 << worker;
    while (*present != (1 << WORKERS) - 1)
        twi_sleep(1e-4);
    twi_sleep(worker * 1e-3); /* sends the caller to sleep too */
}

static void sleeping_workers_all_come_back(void) {
    twi_threads *pool = new_pool();
    for (int round = 0; round < 5; round++) {
        atomic_int present = 0;
        twi_threads_run(pool, meet, &present, WORKERS, 1);
        CHECK_INT(present, (1 << WORKERS) - 1);
        twi_sleep(0.01);
    }
}

/* ---- Results. The values are such that any other order of a sum rounds differently. ---- */

typedef tnw_tensor *program(tnw_tensor *a, tnw_tensor *b);

typedef struct operand {
    tnw_dtype dtype;
    array values;
    const uint8_t *blocks;
} operand;

static operand reals(int64_t rows, int64_t columns) {
    return (operand){TNW_F32, array_reals(TNW_SHAPE(rows, columns), -1, 1), NULL};
}

static tnw_tensor *place(tnw_context *ctx, operand x) {
    if (x.blocks)
        return tnw_from_host(ctx, x.dtype, x.values.shape, x.values.rank, x.blocks);
    return array_upload(ctx, x.dtype, x.values);
}

static void expect_same_bits(const char *name, program *build, operand a, operand b) {
    static const int counts[] = {1, 2, 3, 7};
    const void *first = NULL;
    for (size_t i = 0; i < COUNT(counts); i++) {
        check_note("%s, %d threads", name, counts[i]);
        tnw_options options = test_options();
        options.device = "cpu";
        options.threads = counts[i];
        tnw_context *ctx = test_open(options);
        tnw_tensor *y = build(place(ctx, a), place(ctx, b));
        void *bytes = check_alloc(tnw_nbytes(y), 1);
        REQUIRE(tnw_read(y, bytes, tnw_nbytes(y)) == TNW_OK);
        if (first)
            CHECK(memcmp(first, bytes, tnw_nbytes(y)) == 0);
        else
            first = bytes;
    }
}

static tnw_tensor *chain(tnw_tensor *a, tnw_tensor *b) {
    return tnw_tanh(tnw_add(tnw_mul(a, b), tnw_sin(a)));
}

static tnw_tensor *total(tnw_tensor *a, tnw_tensor *b) {
    return tnw_sum(tnw_mul(a, b), TNW_ALL_AXES, false);
}

static tnw_tensor *row_sums(tnw_tensor *a, tnw_tensor *b) {
    return tnw_sum(tnw_mul(a, b), TNW_AXES(1), false);
}

static tnw_tensor *column_sums(tnw_tensor *a, tnw_tensor *b) {
    return tnw_sum(tnw_mul(a, b), TNW_AXES(0), false);
}

static tnw_tensor *softmax(tnw_tensor *a, tnw_tensor *b) { return tnw_softmax(tnw_add(a, b), 1); }

static tnw_tensor *crowded_scatter(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *few =
        tnw_cast(tnw_mul(tnw_abs(b), tnw_scalar(tnw_tensor_context(b), 2.5)), TNW_I32);
    return tnw_scatter_add(a, few, b, 0);
}

static tnw_tensor *layer(tnw_tensor *a, tnw_tensor *b) { return tnw_silu(tnw_matmul(a, b)); }

static tnw_tensor *simple_layer(tnw_tensor *a, tnw_tensor *b) { return tnw_relu(tnw_matmul(a, b)); }

static void maps_and_reductions_ignore_the_thread_count(void) {
    static const int64_t shapes[][2] = {{701, 613}, {3, 150001}, {60001, 5}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        operand a = reals(shapes[i][0], shapes[i][1]), b = reals(shapes[i][0], shapes[i][1]);
        expect_same_bits("chain", chain, a, b);
        expect_same_bits("total", total, a, b);
        expect_same_bits("row sums", row_sums, a, b);
        expect_same_bits("column sums", column_sums, a, b);
        expect_same_bits("softmax", softmax, a, b);
        expect_same_bits("scatter", crowded_scatter, a, b);
    }
}

static void products_ignore_the_thread_count(void) {
    static const int64_t sizes[][3] = {
        {211, 613, 197}, {1, 1100, 901}, {901, 1100, 1}, {5, 100003, 7}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        expect_same_bits("layer", layer, reals(sizes[i][0], sizes[i][1]),
                         reals(sizes[i][1], sizes[i][2]));
    expect_same_bits("few columns", simple_layer, reals(301, 640), reals(640, 49));
    expect_same_bits("few rows", simple_layer, reals(17, 640), reals(640, 900));
    operand weights = {.dtype = TNW_Q4_0};
    weights.blocks = random_q4_0(TNW_SHAPE(1501, 2048), &weights.values);
    expect_same_bits("block GEMV", tnw_matmul, weights, reals(2048, 1));
    expect_same_bits("block matmul", tnw_matmul, weights, reals(2048, 19));
}

CHECK_MAIN(CASE(every_task_runs_once), CASE(small_work_stays_on_the_callers_thread),
           CASE(sleeping_workers_all_come_back), CASE(maps_and_reductions_ignore_the_thread_count),
           CASE(products_ignore_the_thread_count))
