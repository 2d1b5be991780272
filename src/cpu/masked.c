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

/* `steps` reaches no further than the end of the fastest dimension. */
static void advance(cursor *c, int64_t steps) {
    for (int d = 0; d < c->dims; d++, steps = 1) {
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

/* Loads those of the next `count` values that are inside. */
static void load_run(const twi_region *region, const cursor *c, uint32_t *out, int64_t count) {
    int64_t begin = 0, end = count;
    for (int a = 1; a < c->count; a++) {
        int64_t last = c->accesses[a]->index_size - 1, stride = c->stride[0][a];
        int64_t value = stride < 0 ? last - c->value[a] : c->value[a]; /* mirrored, it rises */
        begin = twi_max(begin, steps_over(-value, twi_abs(stride)));
        end = twi_min(
            end, count - twi_min(count, steps_over(value + (count - 1) * twi_abs(stride) - last,
                                                   twi_abs(stride))));
    }
    if (begin < end)
        twi_load_strided(region->job, region->buffer, out + begin,
                         c->value[0] + begin * c->stride[0][0], c->stride[0][0], end - begin);
}

static void load_points(const twi_region *region, cursor *c, uint32_t *out, int64_t first,
                        int64_t count) {
    seek(c, first);
    for (int64_t done = 0, run; done < count; done += run) {
        run = twi_min(count - done, c->extent[0] - c->at[0]);
        load_run(region, c, out + done, run);
        advance(c, run);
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
