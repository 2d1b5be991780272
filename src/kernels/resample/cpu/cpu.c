/* Resampling on the CPU. For each row of the result, the input's rows are blended, and the taps
 * along x are then taken from that blend. Interleaved channels go through both together. */
#include "kernels/resample/cpu/cpu.h"

#include "cpu/machine.h"
#include "kernels/resample/resample.h"

enum {
    PIECE =
        2048, /* the most results of a row at a time, and the most that their taps may move on */
    PITCH = TWI_RESAMPLE_MOST_PITCH,
    TASK_ELEMENTS = 64 * 1024
};

typedef struct memory {
    float blend[(PIECE + TWI_RESAMPLE_MOST_TAPS) * PITCH + 2 * TWI_LANE_PAD];
    float results[PITCH][PIECE];
} memory;

/* A line is a row of the result in a bundle of channels: all, if they are interleaved, or one. */
typedef struct resampler {
    const twi_job *job;
    const int64_t *extent, *stride;
    twi_taps y, x; /* without starts if the axis stays as it is */
    int64_t bundle, lines, lines_per_task, tasks_per_line;
} resampler;

/* Some results of a row, and the pixels that their taps reach. */
typedef struct piece {
    int64_t first, count, from, pixels;
} piece;

static twi_taps table_of(const twi_job *job, int axis) {
    const int64_t *n = job->kernel->space.extent;
    int buffer = twi_table_buffer(&job->kernel->attributes, axis);
    int64_t columns = n[TWI_RESAMPLE_Y + axis];
    return (twi_taps){buffer ? (const uint32_t *)job->data[buffer] : NULL,
                      buffer ? (const float *)job->data[buffer] + columns : NULL, columns,
                      n[TWI_RESAMPLE_TAP_Y + axis], columns};
}

static twi_taps columns_of(const twi_taps *table, int64_t first, int64_t count) {
    return (twi_taps){table->starts + first, table->weights + first, table->pitch, table->taps,
                      count};
}

static piece piece_from(const twi_taps *x, int64_t first, int64_t end) {
    if (!x->starts)
        return (piece){first, end - first, first, end - first};
    int64_t low = x->starts[first], high = low, at = first + 1;
    for (; at < end && twi_max(high, x->starts[at]) - twi_min(low, x->starts[at]) < PIECE; at++) {
        low = twi_min(low, x->starts[at]);
        high = twi_max(high, x->starts[at]);
    }
    return (piece){first, at - first, low, high - low + x->taps};
}

/* `count` elements from `first` in each of the rows that row `y` of the result is made of. */
static const float *blend_rows(const resampler *r, memory *m, int64_t y, int64_t first,
                               int64_t count) {
    static const float one = 1;
    const twi_job *job = r->job;
    tnw_dtype dtype = job->kernel->buffers[1].dtype;
    int64_t stride = r->stride[TWI_RESAMPLE_FROM_Y];
    twi_taps column = r->y.starts ? columns_of(&r->y, y, 1) : (twi_taps){NULL, &one, 1, 1, 1};
    first += (column.starts ? *column.starts : y) * stride;
    if (dtype == TNW_F32 && column.taps == 1 && *column.weights == 1)
        return (const float *)job->data[1] + first;
    job->simd->resample->blend(m->blend, job->data[1], dtype, first, stride, &column, count);
    return m->blend;
}

static void take_taps(const resampler *r, float *const *out, const float *row, const piece *p) {
    int64_t pitch = r->stride[TWI_RESAMPLE_FROM_X];
    if (r->x.starts) {
        twi_taps taps = columns_of(&r->x, p->first, p->count);
        if (pitch == 1)
            r->job->simd->resample->take(out[0], row, p->from, &taps);
        else
            r->job->simd->resample->take_pixels(out, (int)r->bundle, row, pitch, p->from, &taps);
    } else if (pitch == 1) {
        r->job->simd->data->widen(out[0], row, TNW_F32, 0, (size_t)p->count);
    } else {
        for (int64_t c = 0; c < r->bundle; c++)
            for (int64_t i = 0; i < p->count; i++)
                out[c][i] = row[i * pitch + c];
    }
}

static void store_narrow(const twi_job *job, int64_t at, float *results, int64_t count) {
    tnw_dtype dtype = job->kernel->buffers[0].dtype;
    if (dtype == TNW_U8) {
        job->simd->ops->op[TWI_OP_ROUND][TWI_LANE_F32](results, results, NULL, NULL, (size_t)count);
        job->simd->data->cast(results, results, TWI_LANE_F32, TNW_U8, (size_t)count);
    }
    job->simd->data->narrow(job->data[0], dtype, at, results, (size_t)count);
}

static void run_line(const resampler *r, memory *m, int64_t line, const piece *p) {
    const twi_job *job = r->job;
    int64_t y = line % r->y.columns, plane = line / r->y.columns * r->bundle;
    int64_t channels = r->extent[TWI_RESAMPLE_CHANNEL], step = r->stride[TWI_RESAMPLE_CHANNEL];
    int64_t pitch = r->stride[TWI_RESAMPLE_FROM_X];
    int64_t lowest = step < 0 ? r->bundle - 1 : 0; /* the bundle's first channel in memory */
    int64_t first = job->kernel->accesses[1].offset +
                    plane / channels * r->stride[TWI_RESAMPLE_BATCH] +
                    (plane % channels + lowest) * step + p->from * pitch;
    bool direct = job->kernel->buffers[0].dtype == TNW_F32;
    int64_t at[PITCH];
    float *out[PITCH] = {NULL};
    for (int64_t c = 0; c < r->bundle; c++) {
        at[c] = ((plane + twi_abs(c - lowest)) * r->y.columns + y) * r->x.columns + p->first;
        out[c] = direct ? (float *)job->data[0] + at[c] : m->results[c];
    }
    take_taps(r, out, blend_rows(r, m, y, first, (p->pixels - 1) * pitch + r->bundle), p);
    for (int64_t c = 0; c < r->bundle && !direct; c++)
        store_narrow(job, at[c], out[c], p->count);
}

static void run_task(void *user, int64_t task, int worker) {
    const resampler *r = user;
    int64_t first_line = task / r->tasks_per_line * r->lines_per_task;
    int64_t end_line = twi_min(first_line + r->lines_per_task, r->lines);
    int64_t first = task % r->tasks_per_line * PIECE, end = twi_min(first + PIECE, r->x.columns);
    for (int64_t turn = 0; first < end && !twi_gives_up(r->job, worker, turn, 2); turn++) {
        piece p = piece_from(&r->x, first, end);
        for (int64_t line = first_line; line < end_line; line++)
            run_line(r, twi_worker_memory(r->job, worker), line, &p);
        first += p.count;
    }
}

static void run(const twi_job *job) {
    const int64_t *n = job->kernel->space.extent, *stride = job->kernel->accesses[1].stride;
    resampler r = {job, n, stride, table_of(job, 0), table_of(job, 1)};
    bool interleaved = twi_abs(stride[TWI_RESAMPLE_CHANNEL]) == 1 &&
                       n[TWI_RESAMPLE_CHANNEL] <= stride[TWI_RESAMPLE_FROM_X];
    r.bundle = interleaved ? n[TWI_RESAMPLE_CHANNEL] : 1;
    r.lines = n[TWI_RESAMPLE_BATCH] * n[TWI_RESAMPLE_CHANNEL] / r.bundle * r.y.columns;
    r.tasks_per_line = twi_ceil_div(r.x.columns, PIECE);
    int64_t work = r.bundle * (n[TWI_RESAMPLE_FROM_X] * r.y.taps / 4 + r.x.columns * r.x.taps);
    r.lines_per_task = twi_ceil_div(TASK_ELEMENTS, twi_ceil_div(work, r.tasks_per_line));
    twi_share_tasks(job, run_task, &r, twi_ceil_div(r.lines, r.lines_per_task) * r.tasks_per_line);
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(memory)};
}

const twi_cpu_family twi_resample_cpu = {.needs = needs, .run = run};
