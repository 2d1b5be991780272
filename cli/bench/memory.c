/* Benchmark rows that are bound by moving bytes: maps, reductions and transfers. The sizes are the
 * input's shape, and the amount is the least traffic: each input and output once. */
#include "cli/bench/bench.h"
#include "cli/cli.h"

#include <math.h>

static double sum_strided(const float *values, int64_t count, int64_t stride) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i * stride];
    return sum;
}

static bool prepare_one(bench_job *job) {
    const int64_t *s = job->sizes;
    job->amount = (double)(s[0] * (s[1] ? s[1] : 1)) * sizeof(float);
    return bench_add_input(job, s, s[1] ? 2 : 1);
}

/* ---- Maps ---- */

static bool prepare_two(bench_job *job) {
    bool ok = prepare_one(job) && bench_add_input(job, job->sizes, 1);
    job->amount *= 3;
    return ok;
}

static tnw_tensor *build_add(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_add(job->inputs[0], job->inputs[1]);
}

static double expect_add(const bench_job *job, int64_t index) {
    return (double)bench_host(job, 0)[index] + (double)bench_host(job, 1)[index];
}

static tnw_tensor *build_chain(const bench_job *job, int64_t turn) {
    (void)turn;
    tnw_tensor *a = job->inputs[0], *b = job->inputs[1];
    tnw_tensor *half = tnw_mul(tnw_tanh(tnw_add(tnw_mul(a, b), a)), tnw_scalar(job->ctx, 0.5));
    return tnw_relu(tnw_add(half, tnw_scalar(job->ctx, 1)));
}

static double expect_chain(const bench_job *job, int64_t index) {
    double a = (double)bench_host(job, 0)[index], b = (double)bench_host(job, 1)[index];
    return fmax(tanh(a * b + a) * 0.5 + 1, 0);
}

/* ---- Reductions ---- */

static tnw_tensor *build_sum_last(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_sum(job->inputs[0], TNW_AXES(-1), false);
}

static double expect_sum_last(const bench_job *job, int64_t index) {
    int64_t length = tnw_dim(job->inputs[0], -1);
    return sum_strided(bench_host(job, 0) + index * length, length, 1);
}

static tnw_tensor *build_sum_first(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_sum(job->inputs[0], TNW_AXES(0), false);
}

static double expect_sum_first(const bench_job *job, int64_t index) {
    return sum_strided(bench_host(job, 0) + index, job->sizes[0], job->sizes[1]);
}

static bool prepare_softmax(bench_job *job) {
    bool ok = prepare_one(job);
    job->amount *= 2;
    return ok;
}

static tnw_tensor *build_softmax(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_softmax(job->inputs[0], -1);
}

static double expect_softmax(const bench_job *job, int64_t index) {
    int64_t length = job->sizes[1];
    const float *row = bench_host(job, 0) + index / length * length;
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += exp((double)row[i]);
    return exp((double)row[index % length]) / sum;
}

/* ---- Transfers ---- */

/* What is read is the result of a kernel, so that no copy on the host could answer for it. */
static bool prepare_read(bench_job *job) {
    if (!prepare_one(job))
        return false;
    job->inputs[0] = tnw_neg(job->inputs[0]);
    return true;
}

static tnw_tensor *build_read(const bench_job *job, int64_t turn) {
    (void)turn;
    return job->inputs[0];
}

static double expect_read(const bench_job *job, int64_t index) {
    return -(double)bench_host(job, 0)[index];
}

static tnw_tensor *build_upload(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_from_host(job->ctx, TNW_F32, job->sizes, 1, bench_host(job, 0));
}

static double expect_upload(const bench_job *job, int64_t index) {
    return (double)bench_host(job, 0)[index];
}

static const bench_work add = {BENCH_BYTES, false, prepare_two, build_add, expect_add};
static const bench_work chain = {BENCH_BYTES, false, prepare_two, build_chain, expect_chain};
static const bench_work sum_last = {BENCH_BYTES, false, prepare_one, build_sum_last,
                                    expect_sum_last};
static const bench_work sum_first = {BENCH_BYTES, false, prepare_one, build_sum_first,
                                     expect_sum_first};
static const bench_work softmax = {BENCH_BYTES, false, prepare_softmax, build_softmax,
                                   expect_softmax};
static const bench_work read_scalar = {BENCH_LATENCY, true, prepare_read, build_read, expect_read};
static const bench_work download = {BENCH_BYTES, true, prepare_read, build_read, expect_read};
static const bench_work upload = {BENCH_BYTES, false, prepare_one, build_upload, expect_upload};

static const bench_row rows[] = {
    {"add", &add, {1 << 26}, {1 << 18}},
    {"chain", &chain, {1 << 26}, {1 << 18}},
    {"sum_all", &sum_last, {1 << 26}, {1 << 18}},
    {"sum_rows", &sum_last, {8192, 8192}, {512, 512}},
    {"sum_columns", &sum_first, {8192, 8192}, {512, 512}},
    {"softmax_rows", &softmax, {8192, 8192}, {512, 512}},
    {"read_scalar", &read_scalar, {1}, {1}},
    {"upload", &upload, {1 << 24}, {1 << 18}},
    {"download", &download, {1 << 24}, {1 << 18}},
    {"cpu_chain", &chain, {1 << 24}, {1 << 16}},
    {"cpu_total", &sum_last, {1 << 24}, {1 << 16}},
    {"cpu_row_sums", &sum_last, {4096, 4096}, {256, 256}},
    {"cpu_column_sums", &sum_first, {4096, 4096}, {256, 256}},
    {"cpu_softmax", &softmax, {4096, 4096}, {256, 256}},
};

const bench_table bench_memory_table = {rows, TWI_COUNT(rows)};
