/* One pass of a merge sort, over pairs of key and position. */
#include "cpu/machine.h"

enum { TASK_PAIRS = 16 * 1024 };

typedef struct pair {
    uint32_t key, position;
} pair;

/* The first run holds the earlier positions, so it wins ties. */
static void merge(const twi_job *job, int worker, const pair *first, const pair *second,
                  const pair *end, pair *out) {
    const pair *middle = second;
    for (int64_t taken = 0; first < middle && second < end; taken++) {
        if (twi_gives_up(job, worker, taken, 1 << 18))
            return;
        bool later = second->key < first->key;
        *out++ = *(later ? second : first);
        second += later;
        first += !later;
    }
    while (first < middle)
        *out++ = *first++;
    while (second < end)
        *out++ = *second++;
}

static int64_t merges_per_row(const twi_kernel *kernel) {
    return twi_ceil_div(kernel->space.extent[1], 2 * kernel->run_length);
}

static int64_t merges_per_task(const twi_kernel *kernel) {
    return twi_ceil_div(TASK_PAIRS, 2 * kernel->run_length);
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    int64_t length = kernel->space.extent[1];
    int64_t row = task * merges_per_task(kernel) / merges_per_row(kernel);
    int64_t first =
        task * merges_per_task(kernel) % merges_per_row(kernel) * 2 * kernel->run_length;
    for (int64_t left = merges_per_task(kernel); left && row < kernel->space.extent[0]; left--) {
        const pair *in = (const pair *)job->data[1] + row * length;
        int64_t end = twi_min(first + 2 * kernel->run_length, length);
        merge(job, worker, in + first, in + twi_min(first + kernel->run_length, length), in + end,
              (pair *)job->data[0] + row * length + first);
        row += end == length;
        first = end == length ? 0 : end;
    }
}

static void run(const twi_job *job) {
    int64_t merges = job->kernel->space.extent[0] * merges_per_row(job->kernel);
    twi_share_tasks(job, run_task, (void *)job, twi_ceil_div(merges, merges_per_task(job->kernel)));
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, 0};
}

const twi_cpu_family twi_cpu_merge = {NULL, needs, run};
