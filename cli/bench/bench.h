/* Benchmarks: how a row describes its work, and the harness that times and checks it.
 *
 * To add rows, define a bench_table in a file of its own and list it in commands/bench.c.
 */
#ifndef CLI_BENCH_BENCH_H
#define CLI_BENCH_BENCH_H

#include <tenweft/tenweft.h>

enum { BENCH_MAX_SIZES = 4, BENCH_MAX_INPUTS = 16 };

/* Random floats in [-1, 1) that all rows share, grown on demand. Zero is empty. */
typedef struct bench_pool {
    float *values;
    size_t count;
} bench_pool;

/* One row while it runs. Its tensors belong to a scope that the harness ends. */
typedef struct bench_job {
    tnw_context *ctx;
    bench_pool *pool;
    const int64_t *sizes;
    tnw_tensor *inputs[BENCH_MAX_INPUTS];
    int input_count;
    void *data;    /* the row's own host memory, which the harness frees */
    double amount; /* operations or bytes in one evaluation */
} bench_job;

typedef enum bench_unit { BENCH_FLOPS, BENCH_BYTES, BENCH_LATENCY } bench_unit;

typedef struct bench_work {
    bench_unit unit;
    bool reads; /* each evaluation also copies its result to the host */
    /* Makes the inputs and sets `amount`. False means out of host memory. */
    bool (*prepare)(bench_job *job);
    /* Describes the f32 result. `turn` counts evaluations, for rows that rotate their inputs. */
    tnw_tensor *(*build)(const bench_job *job, int64_t turn);
    /* One element of the result of turn 0, computed on the host. */
    double (*expect)(const bench_job *job, int64_t index);
} bench_work;

typedef struct bench_row {
    const char *name;
    const bench_work *work;
    int64_t sizes[BENCH_MAX_SIZES]; /* the unused ones are 0 */
    int64_t quick_sizes[BENCH_MAX_SIZES];
} bench_row;

typedef struct bench_table {
    const bench_row *rows;
    size_t count;
} bench_table;

extern const bench_table bench_matmul_table, bench_memory_table, bench_quant_table,
    bench_attention_table;

/* ---- Inputs (data.c) ---- */

/* 64 random bits that depend on `index` alone. */
uint64_t bench_random(uint64_t index);

/* Appends a random f32 tensor to the job's inputs. False means out of host memory. */
bool bench_add_input(bench_job *job, const int64_t *shape, int rank);

/* The host values of an input that bench_add_input made. Valid until the next is added. */
const float *bench_host(const bench_job *job, int input);

/* ---- Measuring (measure.c) ---- */

/* Times are in seconds, for one evaluation. */
typedef struct bench_result {
    double median, fastest, slowest;
    double first; /* the cold evaluation, which compiles */
    double amount;
    double error; /* the norm of the difference from the reference, over the reference's norm */
    int64_t runs; /* evaluations in a sample */
    uint64_t dispatches;
    char failure[512]; /* empty if the row ran and was right */
} bench_result;

/* With `fast`, in half precision. */
bench_result bench_measure(tnw_context *ctx, bench_pool *pool, const bench_row *row, bool quick,
                           bool fast);

#endif
