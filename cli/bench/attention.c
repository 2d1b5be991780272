/* Benchmark rows for causal attention over an f16 cache, whose last positions are the queries. The
 * sizes are the query heads, the queries, the keys and the depth. */
#include "cli/bench/bench.h"
#include "cli/cli.h"

#include <math.h>
#include <stdlib.h>

enum { HEADS, QUERIES, KEYS, DEPTH };
enum { QUERY, KEY, VALUE, OFFSET };
enum { HEADS_PER_KEY_HEAD = 4 };

static int64_t cache_elements(const int64_t *s) {
    return s[HEADS] / HEADS_PER_KEY_HEAD * s[KEYS] * s[DEPTH];
}

/* The job's data is the keys and then the values, as they were rounded. */
static bool prepare_cache(bench_job *job) {
    const int64_t *s = job->sizes;
    size_t count = (size_t)cache_elements(s);
    float *rounded = job->data = calloc(2 * count, sizeof *rounded);
    if (!rounded || !bench_add_input(job, TNW_SHAPE(s[HEADS], s[QUERIES], s[DEPTH])))
        return false;
    for (int i = KEY; i <= VALUE; i++, rounded += count) {
        if (!bench_add_input(job, TNW_SHAPE(s[HEADS] / HEADS_PER_KEY_HEAD, s[KEYS], s[DEPTH])))
            return false;
        job->inputs[i] = tnw_cast(job->inputs[i], TNW_F16);
        /* A failure here shows when the row is evaluated. */
        tnw_read(tnw_cast(job->inputs[i], TNW_F32), rounded, count * sizeof *rounded);
    }
    int32_t offset = (int32_t)(s[KEYS] - s[QUERIES]);
    job->inputs[job->input_count++] = tnw_from_host(job->ctx, TNW_I32, TNW_SHAPE(1), &offset);
    return true;
}

static bool prepare_prefill(bench_job *job) {
    const int64_t *s = job->sizes;
    job->amount = 2 * (double)(s[HEADS] * s[QUERIES] * (2 * s[KEYS] - s[QUERIES] + 1) * s[DEPTH]);
    return prepare_cache(job);
}

static bool prepare_decode(bench_job *job) {
    job->amount = 4 * (double)cache_elements(job->sizes);
    return prepare_cache(job);
}

/* With the heads side by side, as a model uses it. */
static tnw_tensor *build(const bench_job *job, int64_t turn) {
    (void)turn;
    tnw_attention_options options = TNW_ATTENTION_OPTIONS_INIT;
    options.causal = true;
    options.causal_offset = job->inputs[OFFSET];
    return tnw_transpose(tnw_scaled_dot_product_attention(job->inputs[QUERY], job->inputs[KEY],
                                                          job->inputs[VALUE], NULL, &options),
                         0, 1);
}

static double expect(const bench_job *job, int64_t index) {
    const int64_t *s = job->sizes;
    int64_t head = index / s[DEPTH] % s[HEADS], position = index / s[DEPTH] / s[HEADS];
    const float *query = bench_host(job, QUERY) + (head * s[QUERIES] + position) * s[DEPTH];
    const float *key = (const float *)job->data + head / HEADS_PER_KEY_HEAD * s[KEYS] * s[DEPTH];
    double total = 0, sum = 0;
    for (int64_t j = 0; j <= position + s[KEYS] - s[QUERIES]; j++, key += s[DEPTH]) {
        double score = 0;
        for (int64_t d = 0; d < s[DEPTH]; d++)
            score += (double)query[d] * (double)key[d];
        double weight = exp(score / sqrt((double)s[DEPTH]));
        total += weight * (double)key[cache_elements(s) + index % s[DEPTH]];
        sum += weight;
    }
    return total / sum;
}

static const bench_work prefill = {BENCH_FLOPS, false, prepare_prefill, build, expect};
static const bench_work decode = {BENCH_BYTES, false, prepare_decode, build, expect};

static const bench_row rows[] = {
    {"attention_prefill", &prefill, {32, 512, 512, 64}, {4, 64, 64, 64}},
    {"attention_decode", &decode, {32, 1, 2048, 64}, {4, 1, 512, 64}},
};

const bench_table bench_attention_table = {rows, TWI_COUNT(rows)};
