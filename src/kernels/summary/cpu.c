/* The moments of rows on the CPU. A task takes a row, in blocks that stay in the cache. */
#include "cpu/machine.h"
#include "kernels/summary/summary.h"

#include <math.h>

enum { BLOCK = 2048 };

static float sum(const twi_simd *simd, const float *values, size_t count) {
    float total;
    simd->data->fold(&total, values, TWI_OP_ADD, TWI_LANE_F32, 1, count, count);
    return total;
}

static const float *read_block(const twi_job *job, float *room, int64_t first, size_t count) {
    tnw_dtype dtype = job->kernel->buffers[1].dtype;
    if (dtype == TNW_F32)
        return (const float *)job->data[1] + first;
    job->simd->data->widen(room, job->data[1], dtype, first, count);
    return room;
}

static void run_row(void *user, int64_t row, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    const twi_simd *simd = job->simd;
    float *block = twi_worker_memory(job, worker);
    int64_t length = kernel->space.extent[TWI_SUMMARY_ELEMENT];
    int64_t start = kernel->accesses[1].offset + row * kernel->accesses[1].stride[TWI_SUMMARY_ROW];
    twi_scalar_fn subtract = simd->ops->with_scalar[TWI_OP_SUB][1];
    float pivot = 0;
    double mean = 0, squares = 0;
    for (int64_t done = 0; done < length; done += BLOCK) {
        size_t count = (size_t)twi_min(BLOCK, length - done);
        const float *values = read_block(job, block, start + done, count);
        pivot = done ? pivot : values[0];
        subtract(block, values, &pivot, count);
        float own_mean = sum(simd, block, count) / (float)count;
        subtract(block, block, &own_mean, count);
        simd->ops->op[TWI_OP_SQUARE][TWI_LANE_F32](block, block, NULL, NULL, count);
        double gap = own_mean - mean, shift = gap * (double)count / (double)(done + (int64_t)count);
        mean += shift;
        squares += sum(simd, block, count) + (double)done * shift * gap;
    }
    float *out = (float *)job->data[0] + row * TWI_MOMENT_COUNT;
    double variance = squares / (double)length;
    out[TWI_MOMENT_PIVOT] = pivot;
    out[TWI_MOMENT_REST_OF_MEAN] = (float)mean;
    out[TWI_MOMENT_VARIANCE] = (float)variance;
    out[TWI_MOMENT_INVERSE_DEVIATION] =
        (float)(1 / sqrt(variance + twi_moments_eps(&kernel->attributes)));
}

static void run(const twi_job *job) {
    twi_share_tasks(job, run_row, (void *)job, job->kernel->space.extent[TWI_SUMMARY_ROW]);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, BLOCK * sizeof(float)};
}

const twi_cpu_family twi_moments_cpu = {.needs = needs, .run = run};
