/* Random inputs for benchmarks, cheap enough to make by the hundred megabytes. */
#include "cli/bench/bench.h"

#include <stdlib.h>

/* Inputs overlap in the pool. An odd offset keeps their rows from lining up. */
enum { INPUT_OFFSET = 65537 };

/* SplitMix64. */
uint64_t bench_random(uint64_t index) {
    uint64_t z = (index + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

static float unit_float(uint64_t bits) {
    return (float)((int32_t)(bits & 0xffffff) - 0x800000) * 0x1p-23F;
}

static bool grow(bench_pool *pool, size_t count) {
    count += count % 2;
    if (count <= pool->count)
        return true;
    float *values = realloc(pool->values, count * sizeof *values);
    if (!values)
        return false;
    for (size_t i = pool->count; i < count; i += 2) {
        uint64_t bits = bench_random(i);
        values[i] = unit_float(bits);
        values[i + 1] = unit_float(bits >> 32);
    }
    *pool = (bench_pool){values, count};
    return true;
}

const float *bench_host(const bench_job *job, int input) {
    return job->pool->values + (size_t)input * INPUT_OFFSET;
}

bool bench_add_input(bench_job *job, const int64_t *shape, int rank) {
    size_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= (size_t)shape[i];
    int input = job->input_count;
    if (!grow(job->pool, count + (size_t)input * INPUT_OFFSET))
        return false;
    job->inputs[input] = tnw_from_host(job->ctx, TNW_F32, shape, rank, bench_host(job, input));
    job->input_count++;
    return true;
}
