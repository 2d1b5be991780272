/* Copies a rectangle of an operand, in any dtype and through any view, into f32 panels. */
#include "cpu/matmul.h"

enum { STAGING_PITCH = TWI_STAGING_VALUES / TWI_STAGING_LINES, SHORTEST_RUN = 4 };

_Static_assert((int)TWI_MAX_BLOCK_COLS <= STAGING_PITCH &&
                   (int)TWI_MAX_BLOCK_DEPTH <= STAGING_PITCH,
               "a line of a block fits the staging area");

/* How many consecutive points of the axis are neighbours in memory, at most. */
static int64_t longest_run(const twi_operand *from, const twi_axis *axis) {
    int last = twi_last_dim(from->space, axis->role);
    return from->access->stride[last] == 1 ? twi_min(from->space->extent[last], axis->count) : 1;
}

static int64_t run_at(const twi_operand *from, const twi_axis *axis, int64_t first) {
    int last = twi_last_dim(from->space, axis->role);
    bool alone = last == 0 || from->space->role[last - 1] != axis->role;
    if (alone && from->access->stride[last] == 1)
        return axis->count - first;
    int64_t end = first + 1;
    while (end < axis->count && axis->offsets[end] == axis->offsets[end - 1] + 1)
        end++;
    return end - first;
}

static float *place_of(const twi_packing *p, int64_t i, int64_t j) {
    if (j < p->width)
        return p->out + i * p->width + j;
    return p->out + (j / p->width * p->down.count + i) * p->width + j % p->width;
}

/* Points the lines at their f32 values: in place if they are f32, else decoded. */
static void read_lines(const twi_job *job, const twi_packing *p, int64_t first, twi_lines *lines,
                       int64_t *staged_starts) {
    const char *data = job->data[p->from->buffer];
    if (p->from->dtype == TNW_F32) {
        for (int64_t i = 0; i < lines->count; i++)
            staged_starts[i] = first + lines->starts[i];
        lines->values = (const float *)data;
    } else {
        for (int64_t i = 0; i < lines->count; i++) {
            staged_starts[i] = i * STAGING_PITCH;
            job->simd->data->widen(p->staging + staged_starts[i], data, p->from->dtype,
                                   first + lines->starts[i], (size_t)lines->length);
        }
        lines->values = p->staging;
    }
    lines->starts = staged_starts;
}

/* Columns `first` onwards are `length` neighbours in memory. */
static void pack_run_across(const twi_job *job, const twi_packing *p, int64_t first,
                            int64_t length) {
    for (int64_t i = 0; i < p->down.count; i += TWI_STAGING_LINES) {
        int64_t starts[TWI_STAGING_LINES];
        twi_lines lines = {NULL, p->down.offsets + i, twi_min(TWI_STAGING_LINES, p->down.count - i),
                           length};
        read_lines(job, p, p->start + p->across.offsets[first], &lines, starts);
        for (int64_t j = first; j < first + length; j += lines.length) {
            lines.length = twi_min(first + length - j, p->width - j % p->width);
            job->simd->matmul->copy(place_of(p, i, j), p->width, &lines);
            lines.values += lines.length;
        }
    }
}

/* Rows `first` onwards are `length` neighbours in memory. */
static void pack_run_down(const twi_job *job, const twi_packing *p, int64_t first, int64_t length) {
    for (int64_t j = 0, count; j < p->across.count; j += count) {
        count = twi_min(TWI_STAGING_LINES, twi_min(p->across.count - j, p->width - j % p->width));
        int64_t starts[TWI_STAGING_LINES];
        twi_lines lines = {NULL, p->across.offsets + j, count, length};
        read_lines(job, p, p->start + p->down.offsets[first], &lines, starts);
        job->simd->matmul->transpose(place_of(p, first, j), p->width, &lines);
    }
}

static void gather_f32(const twi_job *job, const twi_packing *p) {
    const float *data = (const float *)job->data[p->from->buffer];
    for (int64_t first = 0; first < p->across.count; first += p->width) {
        int64_t count = twi_min(p->width, p->across.count - first);
        float *out = place_of(p, 0, first);
        for (int64_t i = 0; i < p->down.count; i++, out += p->width) {
            int64_t start = p->start + p->down.offsets[i];
            for (int64_t j = 0; j < count; j++)
                out[j] = data[start + p->across.offsets[first + j]];
        }
    }
}

void twi_pack(const twi_job *job, const twi_packing *p) {
    int64_t across = longest_run(p->from, &p->across), down = longest_run(p->from, &p->down);
    if (p->from->dtype == TNW_F32 && twi_max(across, down) < SHORTEST_RUN) {
        gather_f32(job, p);
        return;
    }
    bool transposes = across < TWI_LANE_PAD && down > across;
    const twi_axis *axis = transposes ? &p->down : &p->across;
    for (int64_t first = 0, length; first < axis->count; first += length) {
        length = run_at(p->from, axis, first);
        (transposes ? pack_run_down : pack_run_across)(job, p, first, length);
    }
}
