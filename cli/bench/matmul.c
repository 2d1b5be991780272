/* Benchmark rows for f32 matmul. The sizes are batch, M, K and N. */
#include "cli/bench/bench.h"
#include "cli/cli.h"

enum { BATCH, M, K, N };

static bool add_matrices(bench_job *job, int64_t rows, int64_t columns) {
    if (job->sizes[BATCH] == 1)
        return bench_add_input(job, TNW_SHAPE(rows, columns));
    return bench_add_input(job, TNW_SHAPE(job->sizes[BATCH], rows, columns));
}

static bool prepare_operands(bench_job *job, int64_t b_rows, int64_t b_columns) {
    const int64_t *s = job->sizes;
    job->amount = 2 * (double)(s[BATCH] * s[M] * s[K] * s[N]);
    return add_matrices(job, s[M], s[K]) && add_matrices(job, b_rows, b_columns);
}

static double dot(const bench_job *job, int64_t index, int64_t b_k_stride, int64_t b_n_stride) {
    const int64_t *s = job->sizes;
    int64_t row = index / s[N], column = index % s[N];
    const float *a = bench_host(job, 0) + row * s[K];
    const float *b = bench_host(job, 1) + row / s[M] * s[K] * s[N] + column * b_n_stride;
    double sum = 0;
    for (int64_t k = 0; k < s[K]; k++)
        sum += (double)a[k] * (double)b[k * b_k_stride];
    return sum;
}

static bool prepare_plain(bench_job *job) {
    return prepare_operands(job, job->sizes[K], job->sizes[N]);
}

static tnw_tensor *build_plain(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_matmul(job->inputs[0], job->inputs[1]);
}

static double expect_plain(const bench_job *job, int64_t index) {
    return dot(job, index, job->sizes[N], 1);
}

static bool prepare_transposed(bench_job *job) {
    return prepare_operands(job, job->sizes[N], job->sizes[K]);
}

static tnw_tensor *build_transposed(const bench_job *job, int64_t turn) {
    (void)turn;
    return tnw_matmul(job->inputs[0], tnw_transpose(job->inputs[1], -1, -2));
}

static double expect_transposed(const bench_job *job, int64_t index) {
    return dot(job, index, 1, job->sizes[K]);
}

static const bench_work plain = {BENCH_FLOPS, false, prepare_plain, build_plain, expect_plain};
static const bench_work transposed = {BENCH_FLOPS, false, prepare_transposed, build_transposed,
                                      expect_transposed};

static const bench_row rows[] = {
    {"matmul_large", &plain, {1, 4096, 4096, 4096}, {1, 256, 256, 256}},
    {"matmul_medium", &plain, {1, 1024, 1024, 1024}, {1, 128, 128, 128}},
    {"matmul_ragged", &plain, {1, 4095, 4097, 1023}, {1, 255, 257, 63}},
    {"matmul_batched", &plain, {64, 512, 512, 512}, {4, 64, 64, 64}},
    {"matmul_transposed", &transposed, {1, 4096, 4096, 4096}, {1, 256, 256, 256}},
    {"cpu_matmul_small", &plain, {1, 512, 512, 512}, {1, 64, 64, 64}},
    {"cpu_matmul_large", &plain, {1, 2048, 2048, 2048}, {1, 128, 128, 128}},
    {"cpu_matmul_ragged", &plain, {1, 2047, 2049, 511}, {1, 127, 129, 31}},
};

const bench_table bench_matmul_table = {rows, TWI_COUNT(rows)};
