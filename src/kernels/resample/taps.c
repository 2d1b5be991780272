/* Works out an axis's taps on the host, in double, so that a long axis is as exact as a short one.
 */
#include "kernels/resample/resampling.h"

#include "base/system/float_mode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The taps of one element, which may reach past the ends. */
typedef struct window {
    int64_t first, last;
    double position;
} window;

static window window_of(const twi_resampling *r, int64_t i) {
    if (r->filter == TWI_FILTER_AREA)
        return (window){i * r->from / r->to, twi_ceil_div((i + 1) * r->from, r->to) - 1};
    double position = (r->start + (double)i * r->step) / r->divisor;
    bool in_f32 = r->filter == TWI_FILTER_FLOOR_OF_F32 || r->filter == TWI_FILTER_CEIL_OF_F32;
    position = (in_f32 ? (float)position : position) + r->shift;
    if (twi_filter_copies(r->filter)) {
        bool up = r->filter == TWI_FILTER_CEIL || r->filter == TWI_FILTER_CEIL_OF_F32;
        int64_t at = (int64_t)(up ? ceil(position) : floor(position));
        return (window){at, at};
    }
    double reach = (r->filter == TWI_FILTER_CUBIC ? 2 : 1) * fmax(r->stretch, 1);
    return (window){(int64_t)floor(position - reach) + 1, (int64_t)ceil(position + reach) - 1,
                    position};
}

static int64_t inside(const twi_resampling *r, int64_t tap) {
    return twi_clamp(tap, 0, r->from - 1);
}

/* Before the weights of a window are scaled to a sum of 1. */
static double weight_of(const twi_resampling *r, const window *w, int64_t tap) {
    if (r->excludes_outside && tap != inside(r, tap))
        return 0;
    if (r->filter != TWI_FILTER_LINEAR && r->filter != TWI_FILTER_CUBIC)
        return 1;
    double d = fabs((double)tap - w->position), a = r->cubic;
    d = r->stretch > 1 ? d / r->stretch : d;
    if (r->filter == TWI_FILTER_LINEAR)
        return 1 - d;
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * a;
}

/* The table as a banded matrix, of which `columns` is the length of the axis that it gives. */
typedef struct band {
    const twi_resampling *axis;
    bool adjoint;
    int64_t columns, taps;
    uint32_t *words;
} band;

typedef struct extent {
    int32_t first, end;
} extent;

static void widen(extent *e, int64_t first, int64_t last) {
    e->first = (int32_t)(e->end ? twi_min(e->first, first) : first);
    e->end = (int32_t)twi_max(e->end, last + 1);
}

/* Finds the taps of each column, and the most that any has. */
static void measure(band *b, extent *extents) {
    const twi_resampling *r = b->axis;
    for (int64_t i = 0; i < r->to; i++) {
        window w = window_of(r, i);
        if (!b->adjoint)
            widen(&extents[i], inside(r, w.first), inside(r, w.last));
        for (int64_t j = inside(r, w.first); b->adjoint && j <= inside(r, w.last); j++)
            widen(&extents[j], i, i);
    }
    for (int64_t i = 0; i < b->columns; i++)
        b->taps = twi_max(b->taps, extents[i].end - extents[i].first);
}

static void add_weight(const band *b, int64_t column, int64_t tap, double weight) {
    uint32_t *word = &b->words[(1 + tap - b->words[column]) * b->columns + column];
    float sum;
    memcpy(&sum, word, sizeof sum);
    sum = (float)(sum + weight);
    memcpy(word, &sum, sizeof sum);
}

static void fill(const band *b, const extent *extents) {
    const twi_resampling *r = b->axis;
    int64_t latest_start = (b->adjoint ? r->to : r->from) - b->taps;
    for (int64_t i = 0; i < b->columns; i++)
        b->words[i] = (uint32_t)twi_min(extents[i].first, latest_start);
    for (int64_t i = 0; i < r->to; i++) {
        window w = window_of(r, i);
        double total = 0;
        for (int64_t j = w.first; j <= w.last; j++)
            total += weight_of(r, &w, j);
        for (int64_t j = w.first; j <= w.last && total != 0; j++)
            add_weight(b, b->adjoint ? inside(r, j) : i, b->adjoint ? i : inside(r, j),
                       weight_of(r, &w, j) / total);
    }
}

/* Leaves the words NULL when out of memory. */
static void build(band *b) {
    extent *extents = calloc((size_t)b->columns, sizeof *extents);
    if (!extents)
        return;
    measure(b, extents);
    uint64_t count = (uint64_t)((1 + b->taps) * b->columns);
    b->words = count < SIZE_MAX / 4 ? calloc((size_t)count, sizeof *b->words) : NULL;
    if (b->words)
        fill(b, extents);
    free(extents);
}

static twi_constant_key key_of(const twi_resampling *r, bool adjoint) {
    twi_constant_key key = {
        {TWI_FAMILY_RESAMPLE, r->from, r->to, r->filter, 2 * r->excludes_outside + adjoint}};
    const double reals[] = {r->start, r->step, r->divisor, r->stretch, r->cubic, r->shift};
    memcpy(&key.words[5], reals, sizeof reals);
    return key;
}

tnw_tensor *twi_tap_table(tnw_context *ctx, const twi_resampling *axis, bool adjoint) {
    twi_constant_key key = key_of(axis, adjoint);
    tnw_tensor *table = twi_find_constant(twi_graph_of(ctx), &key);
    if (table)
        return table;
    band b = {axis, adjoint, adjoint ? axis->from : axis->to, 1};
    TWI_IN_DEFAULT_MODE(build(&b));
    if (!b.words)
        return twi_error_tensor(ctx, &twi_no_memory);
    table = tnw_from_host(ctx, TNW_U32, TNW_SHAPE(1 + b.taps, b.columns), b.words);
    free(b.words);
    twi_keep_constant(&key, table);
    return table;
}
