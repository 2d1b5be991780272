/* A scan on the CPU. A task takes one piece of a band of neighbouring lines, or of several bands if
 * they are short. A wide band moves along its lines in vectors; a narrow one takes them in turn. */
#include "cpu/machine.h"
#include "cpu/tile.h"
#include "kernels/scan/scan.h"

#include <string.h>

enum { NARROW = 8, WIDEST_BAND = 1024, TASK_SIZE = 16 * 1024 };

/* Terms are summed in runs, and the totals of runs likewise: in three levels along one line, which
 * also lets the processor overlap runs, and in two for a wide band. */
enum { LINE_RUN = 16, LINE_CHUNK = LINE_RUN * LINE_RUN, BAND_RUN = 32 };

int64_t twi_scan_cpu_piece(const int64_t *size) {
    return size[TWI_SCAN_INNER] < NARROW ? 64 * LINE_CHUNK : BAND_RUN * BAND_RUN;
}

typedef struct band {
    const twi_job *job;
    int64_t length, width;
    int64_t from;            /* its first element in the input */
    const uint32_t *earlier; /* for each line, the total of the pieces before; or NULL */
    uint32_t *out;
} band;

/* Values of the input, where they lie if they can be used so. */
static inline const void *fetch(const twi_job *job, int64_t first, int64_t stride, int64_t count,
                                uint32_t *room) {
    if (stride == 1 && twi_is_word(job->kernel->buffers[1].dtype))
        return (const uint32_t *)job->data[1] + first;
    twi_load_strided(job, 1, room, first, stride, count);
    return room;
}

/* ---- Narrow bands. For floats the identity is -0, which leaves either zero as it is. ---- */

/* Gives the total of the terms. */
static inline float sum_run(const float *x, int64_t count, float earlier, float *out,
                            int64_t pitch) {
    float total = -0.0f;
    for (int64_t i = 0; i < count; i++) {
        total += x[i];
        out[i * pitch] = earlier + total;
    }
    return total;
}

static inline float sum_chunk(const float *x, int64_t count, float earlier, float *out,
                              int64_t pitch) {
    float total = -0.0f;
    int64_t at = 0;
    for (; at + LINE_RUN <= count; at += LINE_RUN)
        total += sum_run(x + at, LINE_RUN, earlier + total, out + at * pitch, pitch);
    return at < count
               ? total + sum_run(x + at, count - at, earlier + total, out + at * pitch, pitch)
               : total;
}

static inline void scan_floats(const band *b, int64_t line, uint32_t *room) {
    const int64_t *stride = b->job->kernel->accesses[1].stride;
    float earlier = b->earlier ? ((const float *)b->earlier)[line] : -0.0f, total = -0.0f;
    for (int64_t at = 0; at < b->length; at += LINE_CHUNK) {
        int64_t count = twi_min(LINE_CHUNK, b->length - at);
        const float *x =
            fetch(b->job, b->from + at * stride[1] + line * stride[2], stride[1], count, room);
        total +=
            sum_chunk(x, count, earlier + total, (float *)b->out + at * b->width + line, b->width);
    }
}

static void scan_integers(const band *b, int64_t line, uint32_t *room) {
    const int64_t *stride = b->job->kernel->accesses[1].stride;
    bool multiplies = twi_scan_op(b->job->kernel) == TWI_OP_MUL;
    uint32_t total = b->earlier ? b->earlier[line] : multiplies;
    for (int64_t at = 0; at < b->length; at += LINE_CHUNK) {
        int64_t count = twi_min(LINE_CHUNK, b->length - at), pitch = b->width;
        const uint32_t *x =
            fetch(b->job, b->from + at * stride[1] + line * stride[2], stride[1], count, room);
        uint32_t *out = b->out + at * pitch + line;
        for (int64_t i = 0; i < count; i++)
            out[i * pitch] = total = multiplies ? total * x[i] : total + x[i];
    }
}

static inline void scan_narrow(const band *b, uint32_t *room) {
    for (int64_t line = 0; line < b->width; line++)
        if (b->job->kernel->buffers[0].dtype == TNW_F32)
            scan_floats(b, line, room);
        else
            scan_integers(b, line, room);
}

/* ---- Wide bands ---- */

typedef struct band_memory {
    uint32_t terms[WIDEST_BAND], run[WIDEST_BAND], runs[WIDEST_BAND];
    uint32_t pieces[WIDEST_BAND], earlier[WIDEST_BAND];
} band_memory;

static void scan_wide(const band *b, band_memory *m) {
    const twi_job *job = b->job;
    const int64_t *stride = job->kernel->accesses[1].stride;
    tnw_dtype dtype = job->kernel->buffers[0].dtype;
    twi_op op = twi_scan_op(job->kernel);
    twi_lanes_fn join = job->simd->ops->op[op][twi_lane_type_of(dtype)];
    uint32_t identity = dtype == TNW_F32 ? 0x80000000 : op == TWI_OP_MUL;
    size_t width = (size_t)b->width;
    job->simd->data->fill(m->runs, identity, width);
    memcpy(m->pieces, b->earlier ? b->earlier : m->runs, width * sizeof(uint32_t));
    for (int64_t start = 0; start < b->length; start += BAND_RUN) {
        join(m->earlier, m->pieces, m->runs, NULL, width);
        job->simd->data->fill(m->run, identity, width);
        for (int64_t at = start; at < twi_min(start + BAND_RUN, b->length); at++) {
            const void *x = fetch(job, b->from + at * stride[1], stride[2], b->width, m->terms);
            uint32_t *out = b->out + at * job->kernel->space.extent[TWI_SCAN_INNER];
            bool is_padded = width % TWI_LANE_PAD != 0;
            join(m->run, m->run, x, NULL, width);
            join(is_padded ? m->terms : out, m->earlier, m->run, NULL, width);
            if (is_padded)
                memcpy(out, m->terms, width * sizeof *out);
        }
        join(m->runs, m->runs, m->run, NULL, width);
    }
}

/* ---- Tasks ---- */

static int64_t bands_across(const twi_kernel *kernel) {
    return twi_ceil_div(kernel->space.extent[TWI_SCAN_INNER], WIDEST_BAND);
}

static int64_t outers_per_task(const twi_kernel *kernel) {
    return twi_ceil_div(TASK_SIZE, twi_scan_piece(kernel) *
                                       twi_min(kernel->space.extent[TWI_SCAN_INNER], WIDEST_BAND));
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_kernel *kernel = job->kernel;
    const twi_access *in = &kernel->accesses[1];
    const int64_t *n = kernel->space.extent;
    band_memory *memory = twi_worker_memory(job, worker);
    int64_t pieces = twi_scan_pieces(kernel), piece = task / bands_across(kernel) % pieces;
    int64_t start = piece * twi_scan_piece(kernel),
            line = task % bands_across(kernel) * WIDEST_BAND;
    int64_t outer = task / bands_across(kernel) / pieces * outers_per_task(kernel);
    band b = {job, twi_min(twi_scan_piece(kernel), n[1] - start),
              twi_min(WIDEST_BAND, n[2] - line)};
    for (int64_t end = twi_min(outer + outers_per_task(kernel), n[0]); outer < end; outer++) {
        b.from = in->offset + outer * in->stride[0] + start * in->stride[1] + line * in->stride[2];
        b.out = (uint32_t *)job->data[0] + (outer * n[1] + start) * n[2] + line;
        if (piece)
            b.earlier = (uint32_t *)job->data[2] + (outer * (pieces - 1) + piece - 1) * n[2] + line;
        if (n[2] >= NARROW)
            scan_wide(&b, memory);
        else
            scan_narrow(&b, memory->terms);
    }
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)kernel, (void)simd;
    return (twi_needs){0, sizeof(band_memory)};
}

static void run(const twi_job *job) {
    const twi_kernel *kernel = job->kernel;
    int64_t outers = twi_ceil_div(kernel->space.extent[TWI_SCAN_OUTER], outers_per_task(kernel));
    twi_share_tasks(job, run_task, (void *)job,
                    outers * twi_scan_pieces(kernel) * bands_across(kernel));
}

const twi_cpu_family twi_scan_cpu = {.needs = needs, .run = run};
