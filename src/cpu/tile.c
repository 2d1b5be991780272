#include "cpu/tile.h"

#include <string.h>

int64_t twi_offset_at(const twi_space *space, const twi_access *access, unsigned dims,
                      int64_t point) {
    int64_t offset = 0;
    for (int d = space->count - 1; d >= 0 && point; d--) {
        if (!(dims >> d & 1))
            continue;
        if (point < space->extent[d])
            return offset + point * access->stride[d];
        offset += point % space->extent[d] * access->stride[d];
        point /= space->extent[d];
    }
    return offset;
}

/* A position in a span, over dimensions merged as far as one access allows, fastest first. */
typedef struct odometer {
    int count;
    int64_t extent[TWI_MAX_DIMS], stride[TWI_MAX_DIMS], at[TWI_MAX_DIMS];
    int64_t offset;
} odometer;

static void add_dims(odometer *o, const twi_region *region, unsigned dims) {
    const twi_space *space = &region->job->kernel->space;
    for (int d = space->count - 1; d >= 0; d--) {
        if (!(dims >> d & 1) || space->extent[d] == 1)
            continue;
        int64_t stride = region->access->stride[d];
        if (o->count && stride == o->stride[o->count - 1] * o->extent[o->count - 1]) {
            o->extent[o->count - 1] *= space->extent[d];
        } else {
            o->extent[o->count] = space->extent[d];
            o->stride[o->count++] = stride;
        }
    }
}

static void seek(odometer *o, int64_t point) {
    if (!o->count) {
        o->extent[0] = o->stride[0] = 1;
        o->count = 1;
    }
    o->offset = 0;
    for (int i = 0; i < o->count; i++) {
        bool fits = point < o->extent[i];
        o->at[i] = fits ? point : point % o->extent[i];
        point = fits ? 0 : point / o->extent[i];
        o->offset += o->at[i] * o->stride[i];
    }
}

/* `steps` reaches no further than the end of the fastest dimension. */
static void advance(odometer *o, int64_t steps) {
    for (int i = 0; i < o->count; i++, steps = 1) {
        o->at[i] += steps;
        o->offset += steps * o->stride[i];
        if (o->at[i] < o->extent[i])
            return;
        o->offset -= o->at[i] * o->stride[i];
        o->at[i] = 0;
    }
}

/* Goes through a region in runs: `count` values from number `done`, evenly spaced in the buffer. */
typedef struct walk {
    const twi_region *region;
    odometer line;
    int64_t line_length, left; /* in one line of the tile */
    int64_t next_line, base;
    int64_t done, count, at, stride;
} walk;

static void start_line(walk *w) {
    const twi_region *region = w->region;
    const twi_tile *tile = region->tile;
    w->base += twi_offset_at(&region->job->kernel->space, region->access, tile->slow.dims,
                             tile->slow.first + w->next_line++);
    w->left = w->line_length;
    seek(&w->line, tile->fast.first);
}

static void start_walk(walk *w, const twi_region *region) {
    const twi_tile *tile = region->tile;
    w->region = region;
    w->line.count = 0;
    w->line.stride[1] = 0;
    w->done = w->count = w->next_line = 0;
    w->base = region->access->offset + region->shift;
    w->line_length = tile->fast.count;
    add_dims(&w->line, region, tile->fast.dims);
    if (tile->slow.count == 1 ||
        tile->fast.count < twi_volume(&region->job->kernel->space, tile->fast.dims)) {
        start_line(w);
        return;
    }
    /* Whole lines join up as one. */
    add_dims(&w->line, region, tile->slow.dims);
    seek(&w->line, tile->slow.first * tile->fast.count);
    w->left = (int64_t)twi_tile_size(tile);
}

/* Ends the run where the index changes. */
static void apply_index(walk *w) {
    const twi_access *access = w->region->access;
    const uint32_t *index = w->region->index + w->done;
    int64_t same = 1;
    while (same < w->count && index[same] == index[0])
        same++;
    w->count = same;
    w->at += twi_min(index[0], access->index_size - 1) * access->index_stride;
}

static inline bool next_run(walk *w) {
    w->done += w->count;
    w->left -= w->count;
    if (w->done == (int64_t)twi_tile_size(w->region->tile))
        return false;
    if (w->left) {
        advance(&w->line, w->count);
    } else {
        w->base = w->region->access->offset + w->region->shift;
        start_line(w);
    }
    w->count = twi_min(w->left, w->line.extent[0] - w->line.at[0]);
    w->at = w->base + w->line.offset;
    w->stride = w->line.stride[0];
    if (w->region->index)
        apply_index(w);
    return true;
}

static tnw_dtype dtype_of(const twi_region *region) {
    return region->job->kernel->buffers[region->buffer].dtype;
}

uint32_t *twi_region_in_place(const twi_region *region) {
    uint32_t *buffer = (uint32_t *)region->job->data[region->buffer];
    walk w;
    if (!twi_is_word(dtype_of(region)))
        return NULL;
    start_walk(&w, region);
    if (!next_run(&w) || w.stride != 1 || w.count < (int64_t)twi_tile_size(region->tile))
        return NULL;
    return buffer + w.at;
}

enum { SHORT_RUN = 8 }; /* not worth a call */

/* Takes the run together with its repeats along the next dimension, and gives their number. */
static int64_t take_repeats(walk *w) {
    odometer *o = &w->line;
    if (w->region->index || o->count < 2 || w->count != o->extent[0])
        return 1;
    int64_t more = twi_min(w->left / w->count, o->extent[1] - o->at[1]) - 1;
    o->at[1] += more;
    o->offset += more * o->stride[1];
    w->done += more * w->count;
    w->left -= more * w->count;
    return more + 1;
}

typedef struct copy_axis {
    int64_t count, to, from; /* the last two are strides */
} copy_axis;

static void copy_words(uint32_t *to, const uint32_t *from, copy_axis a, copy_axis b) {
    copy_axis inner = a.count < b.count ? b : a, outer = a.count < b.count ? a : b;
    for (int64_t j = 0; j < outer.count; j++)
        for (int64_t i = 0; i < inner.count; i++)
            to[j * outer.to + i * inner.to] = from[j * outer.from + i * inner.from];
}

/* If the tile's lines are neighbours in the buffer, loads it in squares of whole vectors. */
static bool load_transposed(const twi_region *region, uint32_t *values) {
    enum { MOST_COLUMNS = 64 };
    const twi_space *space = &region->job->kernel->space;
    const twi_access *access = region->access;
    twi_points slow = region->tile->slow, fast = region->tile->fast;
    int last = space->count - 1;
    if (slow.count < SHORT_RUN || fast.count > MOST_COLUMNS || region->index || last < 1 ||
        fast.dims != 1u << last || !(slow.dims >> (last - 1) & 1) ||
        access->stride[last - 1] != 1 || twi_abs(access->stride[last]) < slow.count ||
        slow.first % space->extent[last - 1] + slow.count > space->extent[last - 1])
        return false;
    int64_t starts[MOST_COLUMNS];
    int64_t base =
        access->offset + region->shift + twi_offset_at(space, access, slow.dims, slow.first);
    for (int64_t i = 0; i < fast.count; i++)
        starts[i] = base + (fast.first + i) * access->stride[last];
    twi_lines lines = {(const float *)region->job->data[region->buffer], starts, fast.count,
                       slow.count};
    region->job->simd->data->transpose((float *)values, fast.count, &lines);
    return true;
}

/* Narrow elements are packed first, so that they are widened in whole vectors. */
void twi_widen_strided(const twi_simd_data *simd, uint32_t *out, const void *buffer,
                       tnw_dtype dtype, int64_t first, int64_t stride, int64_t total) {
    enum { MOST = 256 };
    if (twi_is_quantized(dtype)) {
        for (int64_t i = 0; i < total; i++)
            simd->widen(out + i, buffer, dtype, first + i * stride, 1);
        return;
    }
    uint16_t packed[MOST];
    for (int64_t done = 0; done < total; done += MOST) {
        int64_t count = twi_min(total - done, MOST), at = first + done * stride;
        if (twi_is_half(dtype))
            for (int64_t i = 0; i < count; i++)
                packed[i] = ((const uint16_t *)buffer)[at + i * stride];
        else
            for (int64_t i = 0; i < count; i++)
                ((uint8_t *)packed)[i] = ((const uint8_t *)buffer)[at + i * stride];
        simd->widen(out + done, packed, dtype, 0, (size_t)count);
    }
}

/* If the index changes from one element to the next, a loop with nothing else in it has many loads
 * under way at once. */
static bool load_scattered(const twi_region *region, uint32_t *values) {
    const uint32_t *index = region->index;
    if (!index || twi_tile_size(region->tile) < 2 || index[0] == index[1])
        return false;
    const uint32_t *buffer = (const uint32_t *)region->job->data[region->buffer];
    int64_t last = region->access->index_size - 1, step = region->access->index_stride;
    twi_region plain = *region;
    plain.index = NULL;
    walk w;
    for (start_walk(&w, &plain); next_run(&w);)
        for (int64_t i = w.done, at = w.at; i < w.done + w.count; i++, at += w.stride)
            values[i] = buffer[at + twi_min(index[i], last) * step];
    return true;
}

void twi_region_load(const twi_region *region, uint32_t *values) {
    const twi_simd_data *simd = region->job->simd->data;
    const uint32_t *buffer = (const uint32_t *)region->job->data[region->buffer];
    tnw_dtype dtype = dtype_of(region);
    walk w;
    if (dtype == TNW_F32 && load_transposed(region, values))
        return;
    if (twi_is_word(dtype) && load_scattered(region, values))
        return;
    for (start_walk(&w, region); next_run(&w);) {
        uint32_t *out = values + w.done;
        if (twi_is_word(dtype) && (w.count < SHORT_RUN || (w.stride != 0 && w.stride != 1))) {
            int64_t repeats = take_repeats(&w);
            copy_words(out, buffer + w.at, (copy_axis){w.count, 1, w.stride},
                       (copy_axis){repeats, w.count, w.line.stride[1]});
        } else if (w.stride == 1) {
            simd->widen(out, buffer, dtype, w.at, (size_t)w.count);
        } else if (w.stride == 0 && twi_is_word(dtype)) {
            simd->fill(out, buffer[w.at], (size_t)w.count);
        } else if (w.stride == 0) {
            simd->widen(out, buffer, dtype, w.at, 1);
            simd->fill(out, out[0], (size_t)w.count);
        } else {
            twi_widen_strided(simd, out, buffer, dtype, w.at, w.stride, w.count);
        }
    }
}

void twi_region_number(const twi_region *region, uint32_t *element_numbers) {
    walk w;
    for (start_walk(&w, region); next_run(&w);)
        if (w.stride == 0 && w.count >= SHORT_RUN)
            region->job->simd->data->fill(element_numbers + w.done, (uint32_t)w.at,
                                          (size_t)w.count);
        else
            for (int64_t i = 0; i < w.count; i++)
                element_numbers[w.done + i] = (uint32_t)(w.at + i * w.stride);
}

static uint32_t float_sum(uint32_t a, uint32_t b) {
    float terms[2];
    memcpy(terms, (uint32_t[]){a, b}, sizeof terms);
    terms[0] += terms[1];
    memcpy(&a, terms, sizeof a);
    return a;
}

void twi_region_store(const twi_region *region, const uint32_t *values) {
    const twi_simd_data *simd = region->job->simd->data;
    uint32_t *buffer = (uint32_t *)region->job->data[region->buffer];
    tnw_dtype dtype = dtype_of(region);
    walk w;
    for (start_walk(&w, region); next_run(&w);) {
        const uint32_t *in = values + w.done;
        if (region->job->kernel->adds) {
            for (int64_t i = 0; i < w.count; i++) {
                uint32_t *sum = &buffer[w.at + i * w.stride];
                if (region->job->kernel->keeps_largest)
                    *sum = *sum > in[i] ? *sum : in[i];
                else
                    *sum = dtype == TNW_F32 ? float_sum(*sum, in[i]) : *sum + in[i];
            }
        } else if (twi_is_word(dtype) && (w.count < SHORT_RUN || w.stride != 1)) {
            int64_t repeats = take_repeats(&w);
            copy_words(buffer + w.at, in, (copy_axis){w.count, w.stride, 1},
                       (copy_axis){repeats, w.line.stride[1], w.count});
        } else if (w.stride == 1) {
            simd->narrow(buffer, dtype, w.at, in, (size_t)w.count);
        } else {
            for (int64_t i = 0; i < w.count; i++)
                simd->narrow(buffer, dtype, w.at + i * w.stride, in + i, 1);
        }
    }
}
