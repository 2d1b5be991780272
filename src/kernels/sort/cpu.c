/* A merge on the CPU. */
#include "cpu/machine.h"
#include "kernels/sort/merge.h"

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
    return twi_ceil_div(kernel->space.extent[TWI_MERGE_PAIR], 2 * twi_run_length(kernel));
}

static int64_t merges_per_task(const twi_kernel *kernel) {
    return twi_ceil_div(TASK_PAIRS, 2 * twi_run_length(kernel));
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    int64_t length = kernel->space.extent[TWI_MERGE_PAIR];
    int64_t row = task * merges_per_task(kernel) / merges_per_row(kernel);
    int64_t first =
        task * merges_per_task(kernel) % merges_per_row(kernel) * 2 * twi_run_length(kernel);
    for (int64_t left = merges_per_task(kernel); left && row < kernel->space.extent[TWI_MERGE_ROW];
         left--) {
        const pair *in = (const pair *)job->data[1] + row * length;
        int64_t end = twi_min(first + 2 * twi_run_length(kernel), length);
        merge(job, worker, in + first, in + twi_min(first + twi_run_length(kernel), length),
              in + end, (pair *)job->data[0] + row * length + first);
        row += end == length;
        first = end == length ? 0 : end;
    }
}

static void run(const twi_job *job) {
    int64_t merges = job->kernel->space.extent[TWI_MERGE_ROW] * merges_per_row(job->kernel);
    twi_share_tasks(job, run_task, (void *)job, twi_ceil_div(merges, merges_per_task(job->kernel)));
}

const twi_cpu_family twi_merge_cpu = {.run = run};
