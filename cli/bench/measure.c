/* Times and checks one benchmark row. A sample is a run of evaluations ended by one wait, so that
 * the wait's latency does not count against a short kernel. */
#include "cli/bench/bench.h"

#include "base/system/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 9, LEAST_SAMPLES = 3, MOST_RUNS = 1 << 16, CHECKED_ELEMENTS = 512 };

static const double sample_seconds = 0.015;
static const double row_seconds = 1; /* past this, LEAST_SAMPLES will do */
static const double full_tolerance = 1e-5;
static const double half_tolerance = 1e-3; /* two operands, each off by up to 2^-11 */

typedef struct trial {
    const bench_work *work;
    bench_job job;
    bench_result result;
    int64_t turn;
    float *output;
    size_t output_bytes;
} trial;

static bool fail(trial *t, const char *message) {
    snprintf(t->result.failure, sizeof t->result.failure, "%s", message);
    return false;
}

static bool succeeded(trial *t, tnw_status status) {
    return status == TNW_OK || fail(t, tnw_last_error(t->job.ctx));
}

static bool evaluate(trial *t, int64_t turn, bool read) {
    tnw_scope scope = tnw_scope_begin(t->job.ctx);
    tnw_tensor *y = t->work->build(&t->job, turn);
    bool ok = succeeded(t, read ? tnw_read(y, t->output, t->output_bytes) : tnw_eval(&y, 1));
    tnw_scope_end(scope);
    return ok;
}

/* Stores the seconds for each of `runs` evaluations. */
static bool sample(trial *t, int64_t runs, double *seconds) {
    double start = twi_now();
    for (int64_t i = 0; i < runs; i++)
        if (!evaluate(t, t->turn++, t->work->reads))
            return false;
    if (!succeeded(t, tnw_synchronize(t->job.ctx)))
        return false;
    *seconds = (twi_now() - start) / (double)runs;
    return true;
}

static bool allocate_output(trial *t) {
    tnw_scope scope = tnw_scope_begin(t->job.ctx);
    tnw_tensor *y = t->work->build(&t->job, 0);
    bool ok = tnw_tensor_status(y) == TNW_OK || fail(t, tnw_tensor_error(y));
    t->output_bytes = tnw_nbytes(y);
    tnw_scope_end(scope);
    t->output = ok ? malloc(t->output_bytes) : NULL;
    return ok && (t->output || fail(t, "out of host memory"));
}

static bool prepare(trial *t) {
    if (!t->work->prepare(&t->job))
        return fail(t, "out of host memory");
    t->result.amount = t->job.amount;
    return succeeded(t, tnw_eval(t->job.inputs, t->job.input_count)) &&
           succeeded(t, tnw_synchronize(t->job.ctx)) && allocate_output(t);
}

/* Compiles, then lengthens the run until it fills a sample, which also warms the device. */
static bool calibrate(trial *t) {
    const tnw_stats *stats = tnw_context_stats(t->job.ctx);
    uint64_t before = stats->dispatches;
    if (!sample(t, 1, &t->result.first))
        return false;
    t->result.dispatches = stats->dispatches - before;
    double each = 0;
    for (int64_t runs = 1; runs <= MOST_RUNS; runs *= 2) {
        if (!sample(t, runs, &each))
            return false;
        if (each * (double)runs >= sample_seconds / 2)
            break;
    }
    t->result.runs = (int64_t)fmin(fmax(ceil(sample_seconds / each), 1), MOST_RUNS);
    return true;
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool time_samples(trial *t, bool quick) {
    double times[MOST_SAMPLES], spent = 0;
    size_t count = 0;
    while (count < LEAST_SAMPLES || (!quick && count < MOST_SAMPLES && spent < row_seconds)) {
        if (!sample(t, t->result.runs, &times[count]))
            return false;
        spent += times[count++] * (double)t->result.runs;
    }
    qsort(times, count, sizeof *times, compare_doubles);
    t->result.fastest = times[0];
    t->result.median = (times[(count - 1) / 2] + times[count / 2]) / 2;
    t->result.slowest = times[count - 1];
    return true;
}

/* Every element of a small result; else both ends, where ragged tiles lie, and a random choice. */
static int64_t checked_index(int64_t i, int64_t count) {
    if (count <= CHECKED_ELEMENTS || i == 0)
        return i;
    return i == 1 ? count - 1 : (int64_t)(bench_random((uint64_t)i) % (uint64_t)count);
}

static void check(trial *t, double tolerance) {
    if (!evaluate(t, 0, true))
        return;
    int64_t count = (int64_t)(t->output_bytes / sizeof *t->output);
    double difference = 0, norm = 0;
    for (int64_t i = 0; i < count && i < CHECKED_ELEMENTS; i++) {
        int64_t index = checked_index(i, count);
        double expected = t->work->expect(&t->job, index);
        difference = hypot(difference, (double)t->output[index] - expected);
        norm = hypot(norm, expected);
    }
    t->result.error = difference / norm;
    if (!(t->result.error <= tolerance))
        snprintf(t->result.failure, sizeof t->result.failure,
                 "wrong result: relative error %.2g is past %.0e", t->result.error, tolerance);
}

bench_result bench_measure(tnw_context *ctx, bench_pool *pool, const bench_row *row, bool quick,
                           bool fast) {
    trial t = {.work = row->work,
               .job = {.ctx = ctx, .pool = pool, .sizes = quick ? row->quick_sizes : row->sizes}};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_set_precision(ctx, fast ? TNW_PRECISION_HALF : TNW_PRECISION_FULL);
    /* The check comes last, to see the warm path with its reused buffers. */
    if (prepare(&t) && calibrate(&t) && time_samples(&t, quick))
        check(&t,
              fast && tnw_context_device(ctx)->has_matrix_units ? half_tolerance : full_tolerance);
    tnw_scope_end(scope);
    free(t.job.data);
    free(t.output);
    return t.result;
}
