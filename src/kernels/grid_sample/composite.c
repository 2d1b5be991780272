/* grid_sample in ordinary ops: for volumes, for what passes a binding, and for gradients. */
#include "kernels/grid_sample/grid_sample.h"
#include "ops/ops.h"

/* Each broadcasts to [batch, channels, points, taps along each axis...]. */
typedef struct taps {
    tnw_tensor *index, *weight;
    tnw_tensor *inside; /* NULL if all are */
} taps;

static tnw_tensor *plus(tnw_tensor *x, double term) { return tnw_add(x, twi_number(x, term)); }
static tnw_tensor *taken_from(double whole, tnw_tensor *x) {
    return tnw_sub(twi_number(x, whole), x);
}

/* As in PyTorch, there is no gradient at the ends themselves. */
static tnw_tensor *clipped(tnw_tensor *x, double low, double high) {
    tnw_tensor *first = twi_number(x, low), *last = twi_number(x, high);
    return tnw_where(tnw_greater(x, first), tnw_where(tnw_less(x, last), x, last), first);
}

static tnw_tensor *position_of(tnw_tensor *coordinate, int64_t size,
                               const tnw_grid_sample_options *o) {
    tnw_tensor *t = tnw_where(tnw_isnan(coordinate), twi_number(coordinate, -1), coordinate);
    t = plus(clipped(t, -TWI_FARTHEST, TWI_FARTHEST), 1);
    if (o->padding_mode == TNW_GRID_PADDING_REFLECTION) {
        t = tnw_abs(t);
        t = tnw_sub(t, twi_times(tnw_floor(twi_times(t, 0.25)), 4));
        t = tnw_minimum(t, taken_from(4, t));
    }
    t = o->align_corners ? twi_times(t, (double)(size - 1) / 2)
                         : plus(twi_times(t, (double)size / 2), -0.5);
    return clipped(t, -twi_grid_margin(o), (double)(size - 1 + twi_grid_margin(o)));
}

/* `offset` is each tap's from the element before the position, which lies `fraction` past that. */
static tnw_tensor *weights_of(tnw_tensor *fraction, tnw_tensor *offset, tnw_sampling mode) {
    const double a = TWI_GRID_CUBIC;
    tnw_tensor *ahead = tnw_sub(tnw_cast(offset, TNW_F32), fraction);
    tnw_tensor *d = tnw_where(tnw_greater(offset, twi_integer(offset, 0)), ahead, tnw_neg(ahead));
    if (mode == TNW_SAMPLING_BILINEAR)
        return taken_from(1, d);
    tnw_tensor *near = plus(tnw_mul(plus(twi_times(d, a + 2), -(a + 3)), tnw_square(d)), 1);
    tnw_tensor *far = twi_times(plus(tnw_mul(plus(tnw_mul(plus(d, -5), d), 8), d), -4), a);
    tnw_tensor *is_near = tnw_less(tnw_cast(offset, TNW_U32), twi_integer(offset, 2));
    return tnw_where(is_near, near, far);
}

static tnw_tensor *reflected(tnw_tensor *index, int64_t size, bool align_corners) {
    tnw_tensor *before = tnw_sub(twi_integer(index, align_corners ? 0 : -1), index);
    tnw_tensor *after = tnw_sub(twi_integer(index, 2 * size - 1 - align_corners), index);
    return tnw_minimum(tnw_maximum(index, before), after);
}

/* The taps lie along the one axis of `line` that is longer than 1. */
static taps taps_along(tnw_tensor *coordinate, int64_t size, const twi_shape *line,
                       const tnw_grid_sample_options *o) {
    tnw_tensor *position = position_of(coordinate, size, o);
    taps t = {tnw_cast(tnw_round(position), TNW_I32), twi_number(position, 1), NULL};
    if (o->mode != TNW_SAMPLING_NEAREST) {
        tnw_tensor *whole = tnw_floor(position);
        tnw_tensor *offset = twi_iota(twi_context_of(position), line);
        offset = tnw_sub(offset, twi_integer(offset, o->mode == TNW_SAMPLING_BICUBIC));
        t.index = tnw_add(tnw_cast(whole, TNW_I32), offset);
        t.weight = weights_of(tnw_sub(position, whole), offset, o->mode);
    }
    if (o->padding_mode == TNW_GRID_PADDING_ZEROS)
        t.inside = tnw_less(tnw_cast(t.index, TNW_U32), twi_integer(position, size));
    else if (o->padding_mode == TNW_GRID_PADDING_REFLECTION)
        t.index = reflected(t.index, size, o->align_corners);
    t.index = tnw_clip(t.index, twi_integer(position, 0), twi_integer(position, size - 1));
    return t;
}

/* `inner` is along the next axis, which has that size. */
static taps combined(taps outer, taps inner, int64_t size) {
    return (taps){tnw_add(tnw_mul(outer.index, twi_integer(outer.index, size)), inner.index),
                  tnw_mul(outer.weight, inner.weight),
                  outer.inside ? tnw_logical_and(outer.inside, inner.inside) : NULL};
}

tnw_tensor *twi_composite_grid_sample(tnw_tensor *x, tnw_tensor *grid,
                                      const tnw_grid_sample_options *o) {
    TWI_REQUIRE("grid_sample", x, grid);
    const int64_t *size = x->shape.size;
    int axes = x->shape.rank - 2;
    twi_shape points = {3 + axes, {size[0], 1, grid->numel / (size[0] * axes), 1, 1, 1}};
    twi_shape terms = points;
    terms.size[1] = size[1];
    taps all = {0};
    for (int axis = 0; axis < axes; axis++) {
        twi_shape line = {axes - axis, {twi_grid_taps(o), 1, 1}};
        tnw_tensor *coordinate = tnw_slice(grid, -1, axes - 1 - axis, axes - axis, 1);
        coordinate = twi_reshaped(tnw_cast(coordinate, TNW_F32), &points);
        taps next = taps_along(coordinate, size[2 + axis], &line, o);
        all = axis ? combined(all, next, size[2 + axis]) : next;
        terms.size[3 + axis] = twi_grid_taps(o);
    }
    int64_t plane = twi_dense_view(&x->shape).stride[1];
    twi_view view = {.stride = {size[1] * plane, plane}, .index_stride = 1, .index_size = plane};
    tnw_tensor *values = tnw_cast(twi_gather(x, twi_broadcast(all.index, &terms), &view), TNW_F32);
    if (all.inside)
        values = tnw_where(all.inside, values, twi_number(values, 0));
    terms.rank = 3;
    return twi_reduce_runs(tnw_mul(values, all.weight), TWI_OP_ADD, TNW_F32, &terms);
}
