/* Resampling as kernels, or in ordinary ops where those do not fit; and its gradient. */
#include "kernels/resample/resample.h"
#include "ops/ops.h"

#include <stdlib.h>
#include <string.h>

/* ---- In ordinary ops ---- */

static tnw_tensor *first_taps(tnw_tensor *table) {
    return tnw_cast(tnw_slice(table, 0, 0, 1, 1), TNW_I32);
}

/* From x as [outer, from, inner] to [outer, to, inner, taps]. */
static tnw_tensor *gathered_taps(tnw_tensor *x, int axis, tnw_tensor *table) {
    int64_t from = x->shape.size[axis], inner = twi_dense_view(&x->shape).stride[axis];
    int64_t taps = twi_tap_count(table);
    twi_shape shape = {4, {x->numel / (from * inner), table->shape.size[1], inner, taps}};
    twi_view view = {.stride = {from * inner, 0, 1, 0}, .index_stride = inner, .index_size = from};
    tnw_tensor *index = tnw_add(tnw_reshape(first_taps(table), TNW_SHAPE(-1, 1, 1)),
                                twi_iota(twi_context_of(x), &(twi_shape){1, {taps}}));
    return twi_gather(x, twi_broadcast(index, &shape), &view);
}

/* In f32; or, if the table only `copies`, in x's dtype. */
static tnw_tensor *composite(tnw_tensor *x, int axis, tnw_tensor *table, bool copies) {
    TWI_REQUIRE("resample", x, table);
    twi_shape shape = x->shape;
    shape.size[axis] = table->shape.size[1];
    tnw_tensor *taps = gathered_taps(x, axis, table);
    if (copies)
        return twi_reshaped(taps, &shape);
    tnw_tensor *weights = tnw_transpose(tnw_slice(table, 0, 1, TNW_NONE, 1), 0, 1);
    weights = twi_bits(tnw_expand_dims(weights, 1));
    tnw_tensor *zero = twi_number(x, 0);
    taps = tnw_where(tnw_equal(weights, zero), zero, tnw_cast(taps, TNW_F32));
    return twi_reduce_runs(tnw_mul(taps, weights), TWI_OP_ADD, TNW_F32, &shape);
}

tnw_tensor *twi_unfused_resample(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_tensor *y = inputs[0];
    for (int axis = 0; axis < 2; axis++) {
        int buffer = twi_table_buffer(&node->kernel.attributes, axis);
        y = buffer ? composite(y, 2 + axis, inputs[buffer - 1], false) : y;
    }
    return y;
}

static tnw_tensor *rounded(tnw_tensor *y, tnw_dtype dtype) {
    bool to_bytes = dtype == TNW_U8 && y->dtype != TNW_U8;
    return tnw_cast(to_bytes ? tnw_round(y) : y, dtype);
}

/* ---- Passes ---- */

/* One axis, or the last two. */
typedef struct pass {
    int axis;
    tnw_tensor *table, *next_table; /* the second is for the axis after, or NULL */
    bool copies;
} pass;

static bool suits_kernel(const tnw_tensor *x, const pass *p, const twi_shape *result) {
    bool suits = !x->graph->unfused && (twi_is_float(x->dtype) || x->dtype == TNW_U8) &&
                 twi_binds_whole(x, x->dtype, x->numel) &&
                 twi_binds_whole(x, TNW_F32, twi_shape_numel(result));
    for (int i = 0; i < 2; i++) {
        const tnw_tensor *table = i ? p->next_table : p->table;
        suits &= !table || (twi_tap_count(table) <= TWI_RESAMPLE_MOST_TAPS &&
                            twi_binds_whole(x, TNW_U32, table->numel));
    }
    return suits;
}

/* A shape as the kernel sees it. Its work is shared among channels, so it gets as many as can be.
 */
static twi_shape as_image(const twi_shape *shape, const pass *p) {
    int64_t numel = twi_shape_numel(shape), size = shape->size[p->axis];
    int64_t inner = twi_dense_view(shape).stride[p->axis], planes = numel / (size * inner);
    if (p->axis == shape->rank - 1)
        return (twi_shape){4, {1, planes, 1, size}};
    int64_t channels = p->axis && shape->size[p->axis - 1] > 1 ? shape->size[p->axis - 1] : planes;
    return (twi_shape){4, {planes / channels, channels, size, inner}};
}

static tnw_tensor *apply_pass(tnw_tensor *x, const pass *p, tnw_dtype dtype) {
    if (twi_failed(x))
        return x;
    twi_shape shape = x->shape;
    shape.size[p->axis] = p->table->shape.size[1];
    if (p->next_table)
        shape.size[p->axis + 1] = p->next_table->shape.size[1];
    if (!suits_kernel(x, p, &shape)) {
        x = composite(x, p->axis, p->table, p->copies);
        return rounded(p->next_table ? composite(x, p->axis + 1, p->next_table, p->copies) : x,
                       dtype);
    }
    bool along_y = p->axis < shape.rank - 1;
    twi_shape from = as_image(&x->shape, p), to = as_image(&shape, p);
    tnw_tensor *inputs[] = {twi_reshaped(x, &from), p->table, p->next_table};
    twi_attributes attributes = twi_resample_attributes(along_y, !along_y || p->next_table);
    return twi_reshaped(
        twi_kernel_node(TWI_FAMILY_RESAMPLE, attributes, dtype, &to, inputs, p->next_table ? 3 : 2),
        &shape);
}

/* A GPU's thread visits every pair of taps, which pays only for a few. The CPU's kernel does not.
 */
static bool joins_last_two(const tnw_tensor *x, const tnw_tensor *along_y,
                           const tnw_tensor *along_x) {
    return along_y && along_x &&
           (x->graph->device->kind == TNW_DEVICE_CPU ||
            twi_tap_count(along_y) * twi_tap_count(along_x) <= 16);
}

/* `tables` has one for each axis of `x`, or NULL. Only the last pass rounds. */
static tnw_tensor *apply_tables(tnw_tensor *x, tnw_tensor **tables, bool copies, tnw_dtype dtype) {
    pass passes[TNW_MAX_RANK];
    int count = 0, rank = x->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        bool joins = axis == rank - 2 && joins_last_two(x, tables[axis], tables[axis + 1]);
        if (tables[axis])
            passes[count++] = (pass){axis, tables[axis], joins ? tables[axis + 1] : NULL, copies};
        axis += joins;
    }
    for (int i = 0; i < count; i++)
        x = apply_pass(x, &passes[i], copies || i == count - 1 ? dtype : TNW_F32);
    return tnw_cast(x, dtype);
}

/* ---- The op ---- */

typedef struct plan {
    twi_resampling axes[TNW_MAX_RANK];
    int count;
    bool adjoint;
} plan;

static bool changes_nothing(const twi_resampling *r) {
    return r->from == r->to &&
           (r->filter == TWI_FILTER_AREA ||
            (r->start == 0 && r->shift == 0 && r->step == r->divisor && r->stretch <= 1));
}

/* If `x` is bytes that are yet to be cast to f32, those bytes, through the same views; else NULL.
 * Reading them in place saves storing a whole frame of floats. */
static tnw_tensor *bytes_under(tnw_tensor *x, int depth) {
    if (x->storage || x->dtype != TNW_F32 || !depth ||
        (x->kind != TWI_NODE_VIEW && x->kind != TWI_NODE_CAST) || x->guard != x->inputs[0]->guard)
        return NULL;
    if (x->kind == TWI_NODE_CAST)
        return x->inputs[0]->dtype == TNW_U8 ? x->inputs[0] : NULL;
    tnw_tensor *bytes = bytes_under(x->inputs[0], depth - 1);
    return bytes ? twi_viewed(bytes, &x->shape, &x->view) : NULL;
}

static tnw_tensor *resample(tnw_tensor *x, const plan *p);

/* The gradient is a resampling too, so it needs no scatter and its sums have a fixed order. */
static void backward(void *user, tnw_tensor *g, tnw_tensor *const *inputs, int count,
                     tnw_tensor **grads) {
    plan back = *(const plan *)user;
    (void)inputs, (void)count;
    back.adjoint = !back.adjoint;
    grads[0] = resample(g, &back);
}

static tnw_tensor *with_gradient(tnw_tensor *y, tnw_tensor *x, const plan *p) {
    plan *kept = malloc(sizeof *kept);
    if (!kept)
        return twi_error_tensor(twi_context_of(x), &twi_no_memory);
    *kept = *p;
    return tnw_custom_gradient(y, &x, 1, backward, kept, free);
}

static tnw_tensor *resample(tnw_tensor *x, const plan *p) {
    TWI_REQUIRE("resample", x);
    tnw_context *ctx = twi_context_of(x);
    int first = x->shape.rank - p->count;
    twi_shape shape = x->shape;
    for (int i = 0; i < p->count; i++)
        shape.size[first + i] = p->adjoint ? p->axes[i].from : p->axes[i].to;
    tnw_tensor *zeros = twi_const(ctx, x->dtype, &shape, 0);
    if (twi_has_no_values(zeros))
        return zeros;
    tnw_tensor *tables[TNW_MAX_RANK] = {0};
    bool copies = !p->adjoint;
    for (int i = 0; i < p->count; i++) {
        if (changes_nothing(&p->axes[i]))
            continue;
        tnw_tensor *table = tables[first + i] = twi_tap_table(ctx, &p->axes[i], p->adjoint);
        if (twi_failed(table))
            return table;
        copies &= twi_filter_copies(p->axes[i].filter);
    }
    tnw_tensor *bytes = bytes_under(x, 8);
    tnw_tensor *y = apply_tables(bytes && !twi_failed(bytes) ? bytes : x, tables, copies, x->dtype);
    return twi_carries_gradient(x) ? with_gradient(y, x, p) : y;
}

tnw_tensor *twi_resample(tnw_tensor *x, const twi_resampling *axes, int count) {
    plan p = {.count = count};
    memcpy(p.axes, axes, (size_t)count * sizeof *axes);
    return resample(twi_is_quantized(x->dtype) ? tnw_dequantize(x) : x, &p);
}
