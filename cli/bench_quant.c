/* Benchmark rows for GEMV from block-quantised weights. The sizes are the weights' rows and
 * columns, and the amount is their bytes. */
#include "bench.h"
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS, COLUMNS };

/* Together the sets are several times the largest L2 cache, as a model's layers are. */
enum { WEIGHT_SETS = 8 };

/* A Q4_0 block: a little-endian f16 scale, then 16 bytes of low and high nibbles. */
enum { BLOCK_VALUES = 32, BLOCK_BYTES = 18, SCALE_EXPONENT = -7 };

static void fill_block(uint8_t *block, uint64_t index) {
    uint64_t nibbles[2] = {bench_random(3 * index), bench_random(3 * index + 1)};
    uint64_t scale = (bench_random(3 * index + 2) & 0x83ff) | (SCALE_EXPONENT + 15) << 10;
    block[0] = (uint8_t)scale;
    block[1] = (uint8_t)(scale >> 8);
    memcpy(block + 2, nibbles, sizeof nibbles);
}

static double block_dot(const uint8_t *block, const float *x) {
    double scale = ldexp(1024 + (block[0] | (block[1] & 3) << 8), SCALE_EXPONENT - 10), sum = 0;
    for (int i = 0; i < BLOCK_VALUES / 2; i++)
        sum += ((block[2 + i] & 15) - 8) * (double)x[i] +
               ((block[2 + i] >> 4) - 8) * (double)x[i + BLOCK_VALUES / 2];
    return block[1] & 0x80 ? -scale * sum : scale * sum;
}

/* Each set starts one block further into the same host bytes. */
static bool prepare_gemv(bench_job *job) {
    size_t count = (size_t)(job->sizes[ROWS] * job->sizes[COLUMNS] / BLOCK_VALUES);
    uint8_t *blocks = malloc((count + WEIGHT_SETS) * BLOCK_BYTES);
    job->data = blocks;
    job->amount = (double)(count * BLOCK_BYTES);
    if (!blocks || !bench_add_input(job, TNW_SHAPE(job->sizes[COLUMNS])))
        return false;
    for (size_t i = 0; i < count + WEIGHT_SETS; i++)
        fill_block(blocks + i * BLOCK_BYTES, i);
    for (size_t set = 0; set < WEIGHT_SETS; set++)
        job->inputs[job->input_count++] =
            tnw_from_host(job->ctx, TNW_Q4_0, job->sizes, 2, blocks + set * BLOCK_BYTES);
    return true;
}

static tnw_tensor *build_gemv(const bench_job *job, int64_t turn) {
    return tnw_matmul(job->inputs[1 + turn % WEIGHT_SETS], job->inputs[0]);
}

static double expect_gemv(const bench_job *job, int64_t index) {
    int64_t count = job->sizes[COLUMNS] / BLOCK_VALUES;
    const uint8_t *row = (const uint8_t *)job->data + index * count * BLOCK_BYTES;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += block_dot(row + i * BLOCK_BYTES, bench_host(job, 0) + i * BLOCK_VALUES);
    return sum;
}

static const bench_work gemv = {BENCH_BYTES, false, prepare_gemv, build_gemv, expect_gemv};

static const bench_row rows[] = {
    {"gemv_q4_0", &gemv, {14336, 4096}, {896, 256}},
};

const bench_table bench_quant_table = {rows, CLI_COUNT(rows)};
