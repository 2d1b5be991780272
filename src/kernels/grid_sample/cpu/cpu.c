/* grid_sample on the CPU. A task finds the taps of a block of points, and applies them to some
 * channels. */
#include "kernels/grid_sample/cpu/cpu.h"

#include "cpu/machine.h"

enum { TASK_CHANNELS = 32 };

static int64_t blocks_of(const int64_t *n) {
    return twi_ceil_div(n[TWI_GRID_POINT], TWI_GRID_BLOCK);
}
static int64_t bundles_of(const int64_t *n) {
    return twi_ceil_div(n[TWI_GRID_CHANNEL], TASK_CHANNELS);
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const int64_t *n = job->kernel->space.extent;
    tnw_grid_sample_options o = twi_grid_options(&job->kernel->attributes);
    int64_t first = task % blocks_of(n) * TWI_GRID_BLOCK, bundle = task / blocks_of(n);
    int64_t image = bundle / bundles_of(n), channel = bundle % bundles_of(n) * TASK_CHANNELS;
    twi_grid_block *block = twi_worker_memory(job, worker);
    block->points = (int)twi_min(TWI_GRID_BLOCK, n[TWI_GRID_POINT] - first);
    const float *grid = (const float *)job->data[2] + 2 * (image * n[TWI_GRID_POINT] + first);
    job->simd->grid_sample->find_taps(block, grid, (int32_t)n[TWI_GRID_Y], (int32_t)n[TWI_GRID_X],
                                      &o);
    for (int64_t end = twi_min(channel + TASK_CHANNELS, n[TWI_GRID_CHANNEL]); channel < end;
         channel++) {
        int64_t plane = image * n[TWI_GRID_CHANNEL] + channel;
        job->simd->grid_sample->sample(
            (float *)job->data[0] + plane * n[TWI_GRID_POINT] + first,
            (const float *)job->data[1] + plane * n[TWI_GRID_Y] * n[TWI_GRID_X], block);
    }
}

static void run(const twi_job *job) {
    const int64_t *n = job->kernel->space.extent;
    twi_share_tasks(job, run_task, (void *)job, n[TWI_GRID_BATCH] * bundles_of(n) * blocks_of(n));
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(twi_grid_block)};
}

const twi_cpu_family twi_grid_sample_cpu = {.needs = needs, .run = run};
