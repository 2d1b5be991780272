/* The adjoint of a convolution, with no work on the zeros that a stride would put between its
 * inputs.
 *
 * Along one axis, tap t takes input i to place i * stride + t * dilation. Taps that are a `period`
 * apart reach the same places, and make one phase. Each phase is an ordinary convolution of stride
 * 1, whose result q belongs at q * stride + phase * dilation. Phases with equally many taps run as
 * one convolution with more output channels. An axis has at most two such classes. */
#include "ops/nn/conv/conv.h"

typedef struct phase_class {
    int64_t first_phase, phases, taps;
    int64_t first, count; /* the results that reach the output */
} phase_class;

typedef struct axis {
    int64_t period, tap_step; /* neighbouring taps of a phase are this many inputs apart */
    phase_class classes[2];
    int count;
    int64_t low, high; /* the places that they cover, both included */
} axis;

typedef struct adjoint {
    const twi_conv *c;
    tnw_tensor *x, *weight; /* the weight as [outputs, inputs / groups, taps...] */
    axis axes[TWI_CONV_AXES];
    twi_shape canvas;
} adjoint;

static int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static void add_class(const adjoint *a, int d, int64_t size, phase_class class, axis *to) {
    int64_t stride = a->c->stride[d], dilation = a->c->dilation[d], before = a->c->before[d];
    int64_t low = class.first_phase * dilation, high = low + (class.phases - 1) * dilation;
    int64_t end = twi_min(a->x->shape.size[2 + d] + (class.taps - 1) * to->tap_step,
                          floor_div(before + size - 1 - low, stride) + 1);
    class.first = twi_max(-floor_div(high - before, stride), 0);
    class.count = end - class.first;
    if (!class.phases || !class.taps || class.count <= 0)
        return;
    to->low = twi_min(to->low, class.first * stride + low);
    to->high = twi_max(to->high, (end - 1) * stride + high);
    to->classes[to->count++] = class;
}

static axis axis_of(const adjoint *a, int d, int64_t size) {
    int64_t common = common_divisor(a->c->stride[d], a->c->dilation[d]);
    axis made = {a->c->stride[d] / common, a->c->dilation[d] / common, .low = INT64_MAX};
    int64_t taps = a->weight->shape.size[2 + d], longer = taps % made.period;
    add_class(a, d, size, (phase_class){0, longer, taps / made.period + 1}, &made);
    add_class(a, d, size, (phase_class){longer, made.period - longer, taps / made.period}, &made);
    return made;
}

/* Class number `choice` takes bit d as its class along axis d. NULL if there is no such. */
static const phase_class *class_along(const adjoint *a, unsigned choice, int d) {
    int index = (int)(choice >> d & 1);
    return index < a->axes[d].count ? &a->axes[d].classes[index] : NULL;
}

/* As [outputs * phases, inputs / groups, taps...], with the taps reversed. */
static tnw_tensor *class_weight(const adjoint *a, unsigned choice) {
    const twi_shape *whole = &a->weight->shape;
    int inputs = 1 + a->c->axes;
    twi_view dense = twi_dense_view(whole), view = {.stride = {dense.stride[0]}};
    twi_shape shape = {2 * inputs, {whole->size[0]}}, merged = *whole;
    shape.size[inputs] = whole->size[1];
    view.stride[inputs] = dense.stride[1];
    for (int d = 0; d < a->c->axes; d++) {
        const phase_class *class = class_along(a, choice, d);
        int64_t period = a->axes[d].period;
        merged.size[0] *= shape.size[1 + d] = class->phases;
        merged.size[2 + d] = shape.size[inputs + 1 + d] = class->taps;
        view.stride[1 + d] = dense.stride[2 + d];
        view.stride[inputs + 1 + d] = -period * dense.stride[2 + d];
        view.offset += (class->first_phase + (class->taps - 1) * period) * dense.stride[2 + d];
    }
    tnw_tensor *weight = twi_reshaped(twi_viewed(a->weight, &shape, &view), &merged);
    /* Every tile of the product reads it, and with several phases its elements lie far apart. */
    return merged.size[0] > whole->size[0] ? twi_stored(weight) : weight;
}

/* As [batch, outputs, and for each axis its results and its phases]. */
static tnw_tensor *class_results(const adjoint *a, unsigned choice) {
    int axes = a->c->axes;
    twi_conv plain = {axes, a->c->groups};
    twi_shape shape = {2 + 2 * axes, {a->canvas.size[0], a->canvas.size[1]}};
    int64_t order[TNW_MAX_RANK] = {0, 1};
    for (int d = 0; d < axes; d++) {
        const phase_class *class = class_along(a, choice, d);
        plain.stride[d] = 1;
        plain.dilation[d] = a->axes[d].tap_step;
        plain.before[d] = (class->taps - 1) * plain.dilation[d] - class->first;
        shape.size[2 + d] = class->phases;
        shape.size[2 + axes + d] = class->count;
        order[2 + 2 * d] = 2 + axes + d;
        order[3 + 2 * d] = 2 + d;
    }
    tnw_tensor *y = twi_convolve(a->x, class_weight(a, choice), &plain, shape.size + 2 + axes);
    /* A product stores slowly if fewer phases than make a vector lie side by side. */
    if (shape.size[1 + axes] == 2 || shape.size[1 + axes] == 3)
        y = twi_stored(y);
    return tnw_permute(twi_reshaped(y, &shape), order, shape.rank);
}

static twi_view class_place(const adjoint *a, unsigned choice) {
    twi_view dense = twi_dense_view(&a->canvas);
    twi_view view = {.stride = {dense.stride[0], dense.stride[1]}};
    for (int d = 0; d < a->c->axes; d++) {
        const phase_class *class = class_along(a, choice, d);
        view.stride[2 + 2 * d] = a->c->stride[d] * dense.stride[2 + d];
        view.stride[3 + 2 * d] = a->c->dilation[d] * dense.stride[2 + d];
        view.offset += class->first * view.stride[2 + 2 * d] +
                       class->first_phase * view.stride[3 + 2 * d] -
                       a->axes[d].low * dense.stride[2 + d];
    }
    return view;
}

static bool has_class(const adjoint *a, unsigned choice) {
    bool has = true;
    for (int d = 0; d < a->c->axes; d++)
        has &= class_along(a, choice, d) != NULL;
    return has;
}

/* The places along an axis that get a result. No two results share one. */
static int64_t places_filled(const axis *along) {
    int64_t places = 0;
    for (int i = 0; i < along->count; i++)
        places += along->classes[i].phases * along->classes[i].count;
    return places;
}

static tnw_tensor *fill_canvas(const adjoint *a, tnw_dtype dtype) {
    bool is_full = true, is_view = true;
    for (int d = 0; d < a->c->axes; d++) {
        is_full &= places_filled(&a->axes[d]) == a->canvas.size[2 + d];
        is_view &= a->axes[d].count == 1 && (a->c->dilation[d] == 1 || a->c->stride[d] == 1);
    }
    if (is_full && is_view)
        return twi_reshaped(class_results(a, 0), &a->canvas);
    tnw_context *ctx = twi_context_of(a->x);
    tnw_tensor *canvas = is_full ? twi_node(ctx, TWI_NODE_UNSET, dtype, &a->canvas, NULL, 0)
                                 : twi_const(ctx, dtype, &a->canvas, 0);
    for (unsigned choice = 0; choice < 1u << a->c->axes && !twi_failed(canvas); choice++) {
        if (!has_class(a, choice))
            continue;
        twi_view place = class_place(a, choice);
        canvas = twi_scatter(canvas, class_results(a, choice), NULL, &place, false);
        if (canvas->kind == TWI_NODE_SCATTER)
            canvas->fills_gap = true;
    }
    return canvas;
}

/* From [inputs, outputs / groups, ...] to [outputs, inputs / groups, ...]. */
static tnw_tensor *with_channels_swapped(tnw_tensor *weight, int64_t groups) {
    twi_shape shape = weight->shape;
    tnw_tensor *grouped =
        tnw_reshape(weight, TNW_SHAPE(groups, shape.size[0] / groups, shape.size[1], -1));
    shape.size[0] = groups * weight->shape.size[1];
    shape.size[1] = weight->shape.size[0] / groups;
    return twi_reshaped(tnw_transpose(grouped, 1, 2), &shape);
}

tnw_tensor *twi_convolve_back(tnw_tensor *x, tnw_tensor *weight, const twi_conv *c,
                              const int64_t *size) {
    TWI_REQUIRE("conv", x, weight);
    adjoint a = {c, x, with_channels_swapped(weight, c->groups), .canvas = x->shape};
    if (twi_failed(a.weight))
        return a.weight;
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, weight}, 2);
    a.canvas.size[1] = a.weight->shape.size[0];
    twi_shape shape = a.canvas;
    int64_t before[TNW_MAX_RANK] = {0};
    for (int d = 0; d < c->axes; d++) {
        a.axes[d] = axis_of(&a, d, size[d]);
        shape.size[2 + d] = size[d];
        a.canvas.size[2 + d] = a.axes[d].count ? a.axes[d].high - a.axes[d].low + 1 : 0;
        before[2 + d] = a.axes[d].count ? a.axes[d].low - c->before[d] : 0;
    }
    if (twi_shape_numel(&a.canvas) <= 0 && (!has_class(&a, 0) || x->numel == 0))
        return twi_const(twi_context_of(x), dtype, &shape, 0);
    return twi_padded(fill_canvas(&a, dtype), &shape, before, 0);
}
