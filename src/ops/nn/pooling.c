/* Pooling: a reduction over a view of the input's windows. */
#include "ops/ops.h"

#include <math.h>

typedef struct pooling {
    int dims; /* the last axes that it pools: 1 or 2 */
    tnw_pool_options o;
    int64_t window[2], count[2]; /* a window's size, and the number of windows */
    int64_t beyond[2];           /* what ceil_mode's last window needs past the padding */
} pooling;

/* What is wrong with the arguments, or NULL. */
static const char *plan_pooling(pooling *p, const tnw_tensor *x, const tnw_pool_options *given) {
    const int64_t most = 1 << 20;
    tnw_pool_options *o = &p->o;
    if (given)
        *o = *given;
    if (x->shape.rank != p->dims + 1 && x->shape.rank != p->dims + 2)
        return p->dims == 1 ? "its rank must be 2 or 3" : "its rank must be 3 or 4";
    for (int d = 0; d < p->dims; d++) {
        o->stride[d] = o->stride[d] ? o->stride[d] : p->window[d];
        if (p->window[d] < 1 || o->stride[d] < 1 || o->dilation[d] < 1 || p->window[d] > most ||
            o->stride[d] > most || o->dilation[d] > most)
            return "the window, the stride and the dilation must be from 1 to 2^20";
        if (o->padding[d] < 0 || o->padding[d] > p->window[d] / 2)
            return "the padding must be from 0 to half the window";
        int64_t size = tnw_dim(x, d - p->dims) + 2 * o->padding[d];
        int64_t reach = o->dilation[d] * (p->window[d] - 1) + 1;
        int64_t slack = size - reach + (o->ceil_mode ? o->stride[d] - 1 : 0);
        if (slack < 0 || tnw_dim(x, d - p->dims) == 0)
            return "the window is larger than the padded input";
        p->count[d] = slack / o->stride[d] + 1;
        /* The last window must start inside the input or its leading padding. */
        p->count[d] -= (p->count[d] - 1) * o->stride[d] >= size - o->padding[d];
        p->beyond[d] = twi_max((p->count[d] - 1) * o->stride[d] + reach - size, 0);
    }
    return NULL;
}

static tnw_tensor *pad_image(const pooling *p, tnw_tensor *x, bool border, bool beyond,
                             double value) {
    int64_t widths[8] = {0};
    int count = 2 * tnw_rank(x);
    for (int d = 0; d < p->dims && !twi_failed(x); d++) {
        int64_t *around = widths + count - 2 * (p->dims - d);
        around[0] = border ? p->o.padding[d] : 0;
        around[1] = around[0] + (beyond ? p->beyond[d] : 0);
    }
    return tnw_pad(x, widths, count, value);
}

/* `border` is the value of the padding, and `outside` that of what lies beyond it. */
static tnw_tensor *pool(const pooling *p, tnw_tensor *x, twi_op op, double border, double outside) {
    x = pad_image(p, x, true, border == outside, border);
    if (border != outside)
        x = pad_image(p, x, false, true, outside);
    if (twi_failed(x))
        return x;
    int rank = x->shape.rank;
    twi_shape shape = x->shape;
    twi_view view = twi_dense_view(&shape);
    for (int d = 0; d < p->dims; d++) {
        shape.size[rank - p->dims + d] = p->count[d];
        shape.size[rank + d] = p->window[d];
        view.stride[rank + d] = view.stride[rank - p->dims + d] * p->o.dilation[d];
        view.stride[rank - p->dims + d] *= p->o.stride[d];
    }
    twi_shape result = shape;
    shape.rank += p->dims;
    tnw_dtype dtype = op == TWI_OP_ADD ? TNW_F32 : x->dtype;
    return twi_reduce_runs(twi_viewed(x, &shape, &view), op, dtype, &result);
}

static tnw_tensor *maximum(const pooling *p, tnw_tensor *x) {
    double lowest = twi_is_float(x->dtype) ? -INFINITY : x->dtype == TNW_I32 ? INT32_MIN : 0;
    tnw_tensor *y = pool(p, x, TWI_OP_MAXIMUM, lowest, lowest);
    if (y->kind == TWI_NODE_REDUCE)
        y->first_wins = true;
    return y;
}

static tnw_tensor *wide_average(const pooling *p, tnw_tensor *x) {
    const tnw_pool_options *o = &p->o;
    tnw_tensor *sums = pool(p, x, TWI_OP_ADD, 0, 0);
    bool whole = !p->beyond[0] && !p->beyond[1] &&
                 (o->count_include_pad || (!o->padding[0] && !o->padding[p->dims - 1]));
    if (o->divisor || whole)
        return tnw_div(
            sums, twi_number(x, (double)(o->divisor ? o->divisor : p->window[0] * p->window[1])));
    tnw_tensor *ones =
        tnw_ones(twi_context_of(x), sums->dtype, x->shape.size + x->shape.rank - p->dims, p->dims);
    return twi_failed(sums) ? sums
                            : tnw_div(sums, pool(p, ones, TWI_OP_ADD, o->count_include_pad, 0));
}

static tnw_tensor *average(const pooling *p, tnw_tensor *x) {
    return tnw_cast(wide_average(p, x), twi_float_dtype(x));
}

static tnw_tensor *layer(const char *name, tnw_tensor *(*apply)(const pooling *, tnw_tensor *),
                         tnw_tensor *x, twi_shape window, const tnw_pool_options *options) {
    TWI_REQUIRE(name, x);
    pooling p = {
        window.rank, TNW_POOL_OPTIONS_INIT, {window.size[0], window.rank > 1 ? window.size[1] : 1}};
    const char *fault = plan_pooling(&p, x, options);
    if (!fault && apply == average && (p.o.dilation[0] != 1 || p.o.dilation[p.dims - 1] != 1))
        fault = "it takes no dilation";
    if (!fault && apply == maximum && p.o.divisor)
        fault = "it takes no divisor";
    if (fault)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: input %s, window %s: %s", name,
                          TWI_SHOW(&x->shape), TWI_SHOW(&window), fault);
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, apply(&p, twi_is_quantized(x->dtype) ? tnw_dequantize(x) : x));
}

tnw_tensor *tnw_max_pool2d(tnw_tensor *x, int64_t height, int64_t width,
                           const tnw_pool_options *options) {
    return layer("max_pool2d", maximum, x, (twi_shape){2, {height, width}}, options);
}

tnw_tensor *tnw_avg_pool2d(tnw_tensor *x, int64_t height, int64_t width,
                           const tnw_pool_options *options) {
    return layer("avg_pool2d", average, x, (twi_shape){2, {height, width}}, options);
}

tnw_tensor *tnw_max_pool1d(tnw_tensor *x, int64_t length, const tnw_pool_options *options) {
    return layer("max_pool1d", maximum, x, (twi_shape){1, {length}}, options);
}

tnw_tensor *tnw_avg_pool1d(tnw_tensor *x, int64_t length, const tnw_pool_options *options) {
    return layer("avg_pool1d", average, x, (twi_shape){1, {length}}, options);
}
