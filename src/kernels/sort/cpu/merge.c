/* A merge on the CPU. A task makes one stretch of a merged run, so a long one has many threads. */
#include "kernels/sort/cpu/pairs.h"

/* How many of the first `count` results come from the first run. */
static int64_t taken_from_first(twi_run a, twi_run b, int64_t count) {
    int64_t low = twi_max(count - b.count, 0), high = twi_min(count, a.count);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (a.pairs[middle] < b.pairs[count - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t tasks_per_merge(twi_parts parts) {
    return twi_ceil_div(parts.run, TWI_SORT_TASK_SIZE);
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    twi_parts parts = twi_parts_of(job->kernel);
    int64_t merge = task / tasks_per_merge(parts);
    int64_t row = merge / parts.count, part = merge % parts.count;
    int64_t size = twi_min(parts.size, parts.total - part * parts.size);
    int64_t start = task % tasks_per_merge(parts) * TWI_SORT_TASK_SIZE;
    int64_t stop = twi_min(start + TWI_SORT_TASK_SIZE, twi_min(size, parts.run));
    if (start >= stop)
        return;
    twi_run a = {(const twi_pair *)job->data[1] + row * parts.total + part * parts.size,
                 twi_min(parts.size / 2, size)};
    twi_run b = {a.pairs + a.count, size - a.count};
    int64_t from = taken_from_first(a, b, start), to = taken_from_first(a, b, stop);
    int64_t first = row * parts.results + part * parts.run + start;
    bool in_place = twi_stores_pairs(job->kernel);
    twi_pair *out = in_place ? (twi_pair *)job->data[0] + first : twi_worker_memory(job, worker);
    twi_merge_runs((twi_run){a.pairs + from, to - from},
                   (twi_run){b.pairs + (start - from), stop - start - (to - from)}, out);
    if (!in_place)
        twi_store_pairs(job, first, out, stop - start);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, TWI_SORT_TASK_SIZE * sizeof(twi_pair)};
}

static void run(const twi_job *job) {
    twi_parts parts = twi_parts_of(job->kernel);
    int64_t merges = job->kernel->space.extent[TWI_SORT_ROW] * parts.count;
    twi_share_tasks(job, run_task, (void *)job, merges * tasks_per_merge(parts));
}

const twi_cpu_family twi_merge_cpu = {.needs = needs, .run = run};
