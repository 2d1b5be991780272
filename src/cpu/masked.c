/* Masked loads. A tile is walked in runs, along which the address and every bound move evenly, so
 * the part of a run that is inside is one interval. */
#include "cpu/tile.h"

enum { MOST_ACCESSES = 4 }; /* the load's, then those of its bounds */

/* A position over dimensions that are merged as far as all the accesses allow, fastest first. */
typedef struct cursor {
    int count, dims;
    const twi_access *accesses[MOST_ACCESSES];
    int64_t extent[TWI_MAX_DIMS], at[TWI_MAX_DIMS], stride[TWI_MAX_DIMS][MOST_ACCESSES];
    int64_t value[MOST_ACCESSES];
} cursor;

static void add_dims(cursor *c, const twi_space *space, unsigned dims) {
    for (int d = space->count - 1; d >= 0; d--) {
        if (!(dims >> d & 1) || space->extent[d] == 1)
            continue;
        bool continues = c->dims > 0;
        for (int a = 0; a < c->count && continues; a++)
            continues =
                c->accesses[a]->stride[d] == c->stride[c->dims - 1][a] * c->extent[c->dims - 1];
        if (continues) {
            c->extent[c->dims - 1] *= space->extent[d];
            continue;
        }
        for (int a = 0; a < c->count; a++)
            c->stride[c->dims][a] = c->accesses[a]->stride[d];
        c->extent[c->dims++] = space->extent[d];
    }
}

static void seek(cursor *c, int64_t point) {
    for (int a = 0; a < c->count; a++)
        c->value[a] = c->accesses[a]->offset;
    for (int d = 0; d < c->dims; d++) {
        bool fits = point < c->extent[d];
        c->at[d] = fits ? point : point % c->extent[d];
        point = fits ? 0 : point / c->extent[d];
        for (int a = 0; a < c->count; a++)
            c->value[a] += c->at[d] * c->stride[d][a];
    }
}

/* `steps` along dimension `first` reach no further than its end. */
static void advance(cursor *c, int first, int64_t steps) {
    for (int d = first; d < c->dims; d++, steps = 1) {
        bool wraps = c->at[d] + steps == c->extent[d];
        int64_t moved = wraps ? -c->at[d] : steps;
        c->at[d] += moved;
        for (int a = 0; a < MOST_ACCESSES; a++)
            c->value[a] += moved * c->stride[d][a];
        if (!wraps)
            return;
    }
}

/* The steps of this length that it takes to cover a distance, which may be 0 or less. */
static int64_t steps_over(int64_t distance, int64_t step) {
    return distance <= 0 ? 0
           : step == 1   ? distance
           : step        ? twi_ceil_div(distance, step)
                         : INT64_MAX;
}

typedef struct interval {
    int64_t begin, end;
} interval;

/* Narrows it to those of the next `count` points along dimension `d` that bound `a` lets pass. */
static void apply_bound(interval *inside, const cursor *c, int a, int d, int64_t count) {
    int64_t last = c->accesses[a]->index_size - 1, step = twi_abs(c->stride[d][a]);
    int64_t value = c->stride[d][a] < 0 ? last - c->value[a] : c->value[a]; /* mirrored, it rises */
    int64_t past = steps_over(value + (count - 1) * step - last, step);
    inside->begin = twi_max(inside->begin, steps_over(-value, step));
    inside->end = twi_min(inside->end, count - twi_min(count, past));
}

/* Loads what is inside of the next `lines` runs of `count` values. */
static void load_runs(const twi_region *region, const cursor *c, uint32_t *out, int64_t lines,
                      int64_t count) {
    interval across = {0, count}, down = {0, lines};
    for (int a = 1; a < c->count; a++)
        if (c->stride[0][a])
            apply_bound(&across, c, a, 0, count);
        else
            apply_bound(&down, c, a, 1, lines);
    if (across.begin >= across.end || down.begin >= down.end)
        return;
    const twi_job *job = region->job;
    twi_lattice lattice = {NULL, down.end - down.begin, across.end - across.begin, c->stride[1][0],
                           c->stride[0][0]};
    int64_t at = c->value[0] + down.begin * lattice.pitch + across.begin * lattice.stride;
    out += down.begin * count + across.begin;
    if (twi_is_word(job->kernel->buffers[region->buffer].dtype)) {
        lattice.words = (const uint32_t *)job->data[region->buffer] + at;
        job->simd->data->copy_lattice(out, count, &lattice);
        return;
    }
    for (int64_t i = 0; i < lattice.count; i++)
        twi_load_strided(job, region->buffer, out + i * count, at + i * lattice.pitch,
                         lattice.stride, lattice.length);
}

/* Whether what is inside of several whole runs is a rectangle. */
static bool has_rectangles(const cursor *c) {
    bool has = c->dims > 1;
    for (int a = 1; a < c->count; a++)
        has &= !c->stride[0][a] || !c->stride[1][a];
    return has;
}

static void load_points(const twi_region *region, cursor *c, uint32_t *out, int64_t first,
                        int64_t count) {
    seek(c, first);
    for (int64_t done = 0; done < count;) {
        int64_t run = twi_min(count - done, c->extent[0] - c->at[0]);
        bool whole = run == c->extent[0] && has_rectangles(c);
        int64_t lines = whole ? twi_min((count - done) / run, c->extent[1] - c->at[1]) : 1;
        load_runs(region, c, out + done, lines, run);
        advance(c, whole, whole ? lines : run);
        done += lines * run;
    }
}

void twi_region_load_masked(const twi_region *region, const twi_instr *load, uint32_t *values) {
    const twi_kernel *kernel = region->job->kernel;
    twi_points slow = region->tile->slow, fast = region->tile->fast;
    cursor c = {load->arg_count, .accesses = {region->access}, .extent = {1}};
    for (int a = 1; a < load->arg_count; a++)
        c.accesses[a] = &kernel->accesses[kernel->instrs[load->args[a]].access];
    add_dims(&c, &kernel->space, fast.dims);
    add_dims(&c, &kernel->space, slow.dims);
    region->job->simd->data->fill(values, kernel->instrs[load->args[0]].bits,
                                  twi_tile_size(region->tile));
    int64_t length = twi_volume(&kernel->space, fast.dims);
    int64_t joined = fast.count == length ? slow.count : 1; /* Whole lines join up as one. */
    for (int64_t line = 0; line < slow.count; line += joined)
        load_points(region, &c, values + line * fast.count,
                    (slow.first + line) * length + fast.first, joined * fast.count);
}
