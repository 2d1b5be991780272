/* The moments of rows on the CPU. A task takes a row, in blocks that stay in the cache. */
#include "cpu/machine.h"
#include "kernels/moments/moments.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 2048 };

typedef struct memory {
    float values[BLOCK], repeated[BLOCK];
} memory;

static void subtract(const twi_simd *simd, memory *m, float term, size_t count) {
    uint32_t bits;
    memcpy(&bits, &term, sizeof bits);
    simd->data->fill(m->repeated, bits, (size_t)twi_round_up((int64_t)count, TWI_LANE_PAD));
    simd->ops->op[TWI_OP_SUB][TWI_LANE_F32](m->values, m->values, m->repeated, NULL, count);
}

static float sum(const twi_simd *simd, const memory *m, size_t count) {
    float total;
    simd->data->fold(&total, m->values, TWI_OP_ADD, TWI_LANE_F32, 1, count, count);
    return total;
}

static void run_row(void *user, int64_t row, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    const twi_simd *simd = job->simd;
    memory *m = twi_worker_memory(job, worker);
    int64_t length = kernel->space.extent[TWI_MOMENTS_ELEMENT];
    int64_t start = kernel->accesses[1].offset + row * kernel->accesses[1].stride[TWI_MOMENTS_ROW];
    float pivot = 0;
    double mean = 0, squares = 0;
    for (int64_t done = 0; done < length; done += BLOCK) {
        size_t count = (size_t)twi_min(BLOCK, length - done);
        simd->data->widen(m->values, job->data[1], kernel->buffers[1].dtype, start + done, count);
        pivot = done ? pivot : m->values[0];
        subtract(simd, m, pivot, count);
        float own_mean = sum(simd, m, count) / (float)count;
        subtract(simd, m, own_mean, count);
        simd->ops->op[TWI_OP_SQUARE][TWI_LANE_F32](m->values, m->values, NULL, NULL, count);
        double gap = own_mean - mean, shift = gap * (double)count / (double)(done + (int64_t)count);
        mean += shift;
        squares += sum(simd, m, count) + (double)done * shift * gap;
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
    twi_share_tasks(job, run_row, (void *)job, job->kernel->space.extent[TWI_MOMENTS_ROW]);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(memory)};
}

const twi_cpu_family twi_moments_cpu = {.needs = needs, .run = run};
