/* Benchmark rows for products with block-quantised weights. The sizes are the weights' rows and
 * columns, and then the rows of activations. */
#include "cli/bench/bench.h"
#include "cli/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS, COLUMNS, VECTORS };

/* Together the sets are several times the largest L2 cache, as a model's layers are. */
enum { WEIGHT_SETS = 8 };

enum { RUN = 32, FACTOR_EXPONENT = -7 };

/* Any bytes make a block, so long as its f16 factors are finite. */
typedef struct format {
    tnw_dtype dtype;
    int elements, factors_at, factor_count;
} format;

static const format q4_0 = {TNW_Q4_0, 32, 0, 1}, q8_0 = {TNW_Q8_0, 32, 0, 1};
static const format q4_k = {TNW_Q4_K, 256, 0, 2}, q6_k = {TNW_Q6_K, 256, 208, 1};

static void fill_blocks(uint8_t *blocks, size_t bytes, const format *f) {
    for (size_t i = 0; i < bytes; i += sizeof(uint64_t)) {
        uint64_t bits = bench_random(i);
        memcpy(blocks + i, &bits, bytes - i < sizeof bits ? bytes - i : sizeof bits);
    }
    for (size_t at = 0; at < bytes; at += (size_t)tnw_dtype_bytes(f->dtype, f->elements))
        for (int i = 0; i < f->factor_count; i++) {
            uint8_t *top = blocks + at + f->factors_at + 2 * i + 1;
            *top = (uint8_t)((*top & 0x83) | (FACTOR_EXPONENT + 15) << 2);
        }
}

/* Rounds a run as the fast mode does, and moves `x` off the ties, which a device may break either
 * way. */
static void round_run(float *x, float *rounded) {
    float step = 0;
    for (int i = 0; i < RUN; i++)
        step = fmaxf(step, fabsf(x[i]) / 127);
    for (int i = 0; i < RUN; i++) {
        rounded[i] = roundf(x[i] / step) * step;
        x[i] += (rounded[i] - x[i]) / 16;
    }
}

/* The job's data is the activations as the product should see them, then as they are given. */
static bool add_activations(bench_job *job, bool int8) {
    size_t count = (size_t)(job->sizes[VECTORS] * job->sizes[COLUMNS]);
    float *seen = job->data = malloc(2 * count * sizeof *seen);
    if (!seen || !bench_add_input(job, TNW_SHAPE(job->sizes[VECTORS], job->sizes[COLUMNS])))
        return false;
    memcpy(seen, bench_host(job, 0), count * sizeof *seen);
    if (int8) {
        float *given = memcpy(seen + count, seen, count * sizeof *seen);
        for (size_t i = 0; i < count; i += RUN)
            round_run(given + i, seen + i);
        job->inputs[0] = tnw_from_host(job->ctx, TNW_F32, tnw_shape(job->inputs[0]), 2, given);
    }
    tnw_set_int8_activations(job->ctx, int8);
    return true;
}

/* Each set starts one block further into the same host bytes. */
static bool prepare(bench_job *job, const format *f, bool int8) {
    const int64_t *s = job->sizes;
    size_t bytes = (size_t)tnw_dtype_bytes(f->dtype, s[ROWS] * s[COLUMNS]);
    size_t block = (size_t)tnw_dtype_bytes(f->dtype, f->elements);
    uint8_t *blocks = malloc(bytes + WEIGHT_SETS * block);
    bool ok = blocks && add_activations(job, int8);
    if (ok)
        fill_blocks(blocks, bytes + WEIGHT_SETS * block, f);
    for (size_t set = 0; set < WEIGHT_SETS && ok; set++)
        job->inputs[job->input_count++] =
            tnw_from_host(job->ctx, f->dtype, s, 2, blocks + set * block);
    job->amount = s[VECTORS] == 1 ? (double)bytes : 2 * (double)(s[ROWS] * s[COLUMNS] * s[VECTORS]);
    free(blocks);
    return ok;
}

static bool prepare_q4_0(bench_job *job) { return prepare(job, &q4_0, false); }
static bool prepare_fast_q4_0(bench_job *job) { return prepare(job, &q4_0, true); }
static bool prepare_fast_q8_0(bench_job *job) { return prepare(job, &q8_0, true); }
static bool prepare_fast_q4_k(bench_job *job) { return prepare(job, &q4_k, true); }
static bool prepare_fast_q6_k(bench_job *job) { return prepare(job, &q6_k, true); }

static tnw_tensor *build(const bench_job *job, int64_t turn) {
    return tnw_linear(job->inputs[0], job->inputs[1 + turn % WEIGHT_SETS], NULL);
}

/* The sum is taken here; the decoding is the library's, which the tests hold to the formats. */
static double expect(const bench_job *job, int64_t index) {
    int64_t row = index % job->sizes[ROWS], length = job->sizes[COLUMNS];
    const float *x = (const float *)job->data + index / job->sizes[ROWS] * length;
    float *weights = malloc((size_t)length * sizeof *weights);
    tnw_scope scope = tnw_scope_begin(job->ctx);
    tnw_tensor *decoded = tnw_slice(tnw_dequantize(job->inputs[1]), 0, row, row + 1, 1);
    bool ok = weights && tnw_read(decoded, weights, (size_t)length * sizeof *weights) == TNW_OK;
    double sum = 0;
    for (int64_t i = 0; i < length && ok; i++)
        sum += (double)weights[i] * (double)x[i];
    tnw_scope_end(scope);
    free(weights);
    return ok ? sum : (double)NAN;
}

static const bench_work gemv = {BENCH_BYTES, false, prepare_q4_0, build, expect};
static const bench_work fast_q4_0 = {BENCH_BYTES, false, prepare_fast_q4_0, build, expect};
static const bench_work fast_q8_0 = {BENCH_BYTES, false, prepare_fast_q8_0, build, expect};
static const bench_work fast_q4_k = {BENCH_BYTES, false, prepare_fast_q4_k, build, expect};
static const bench_work fast_q6_k = {BENCH_BYTES, false, prepare_fast_q6_k, build, expect};
static const bench_work matmul = {BENCH_FLOPS, false, prepare_q4_0, build, expect};

static const bench_row rows[] = {
    {"gemv_q4_0", &gemv, {14336, 4096, 1}, {896, 256, 1}},
    {"fast_q4_0", &fast_q4_0, {14336, 4096, 1}, {896, 256, 1}},
    {"fast_q8_0", &fast_q8_0, {14336, 4096, 1}, {896, 256, 1}},
    {"fast_q4_k", &fast_q4_k, {14336, 4096, 1}, {896, 256, 1}},
    {"fast_q6_k", &fast_q6_k, {14336, 4096, 1}, {896, 256, 1}},
    {"linear_q4_0", &matmul, {8192, 2048, 512}, {256, 256, 32}},
};

const bench_table bench_quant_table = {rows, TWI_COUNT(rows)};
