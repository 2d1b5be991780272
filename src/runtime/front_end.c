#include "runtime/front_end.h"

#include "kernels/resample/resampling.h"
#include "ops/array/array.h"
#include "runtime/runtime.h"

#include <stdlib.h>

void twi_front_retain(tnw_context *ctx) {
    if (ctx && ctx->graph.destroy)
        ctx->graph.refs++;
}

void twi_front_release(tnw_context *ctx) {
    if (ctx)
        twi_graph_release(&ctx->graph);
}

tnw_tensor *twi_front_error(tnw_context *ctx, const twi_error *error) {
    return twi_error_tensor(ctx, error);
}

void twi_front_return(tnw_scope scope, tnw_tensor **results, int count, const twi_error *error) {
    twi_scope_return_all(scope, results, results, count, error);
    if (error)
        twi_report(scope.ctx, error);
}

int twi_front_mode(const tnw_context *ctx) {
    return ctx->half_precision << 1 | ctx->int8_activations;
}

tnw_precision twi_front_precision(const tnw_context *ctx) {
    return ctx->half_precision ? TNW_PRECISION_HALF : TNW_PRECISION_FULL;
}

bool twi_front_is_recording(const tnw_context *ctx) { return ctx->recording != NULL; }
bool twi_front_is_watching(const tnw_context *ctx) { return ctx->graph.watching; }
bool twi_front_is_symbolic(const tnw_tensor *t) { return t->symbolic; }
void twi_front_forget_history(tnw_tensor *t) { t->dropped = t->kind == TWI_NODE_DATA; }
twi_interrupt twi_front_interrupt(const tnw_context *ctx) { return ctx->interrupt; }

bool twi_front_wait(tnw_future *future) {
    bool left = false;
    if (!future->complete) {
        future->refs++;
        twi_future_join_or_leave(future, &left);
    }
    return !left;
}

bool twi_front_is_complete(const tnw_future *future) { return future->complete; }

void twi_front_abandon(tnw_future *future, void *memory) {
    if (future->ctx)
        future->memory = memory;
    else
        free(memory);
    tnw_future_release(future);
}

void twi_front_bounds(const tnw_tensor *t, int64_t *low, int64_t *high) {
    twi_range range = twi_bounds(t);
    *low = range.low;
    *high = range.high;
}

tnw_tensor *twi_front_bounded(tnw_tensor *t, int64_t low, int64_t high) {
    return !t->numel || t->range.known ? t : twi_ranged(t, low, high);
}

tnw_tensor *twi_front_narrowed(tnw_tensor *t, tnw_tensor *wrong) {
    TWI_REQUIRE("narrow", t, wrong);
    return wrong->numel ? twi_guarded(t, t->dtype, wrong, TWI_FAULT_WIDE) : t;
}

tnw_tensor *twi_front_indices(tnw_tensor *indices, int64_t size) {
    TWI_REQUIRE("index", indices);
    return twi_checked_indices("index", indices, size);
}

tnw_tensor *twi_front_within(const char *name, tnw_tensor *t, int64_t low, int64_t high) {
    TWI_REQUIRE(name, t);
    tnw_tensor *checked = twi_within(name, t, low, high);
    return checked == t ? t : twi_ranged(checked, low, high);
}

tnw_tensor *twi_front_true_places(tnw_tensor *flags, int64_t count) {
    TWI_REQUIRE("nonzero", flags);
    return twi_true_places(flags, count);
}

tnw_tensor *twi_front_windows(tnw_tensor *t, const twi_front_window *windows, int axes) {
    TWI_REQUIRE("windows", t);
    twi_shape shape = t->shape;
    twi_view view = twi_dense_view(&shape);
    for (int d = 0, axis = t->shape.rank - axes; d < axes; d++, axis++) {
        const twi_front_window *w = &windows[d];
        shape.size[axis] = w->count;
        shape.size[shape.rank] = w->taps;
        /* A step that is never taken may be of any size, and would only overflow. */
        view.stride[shape.rank++] = view.stride[axis] * twi_min(w->dilation, t->shape.size[axis]);
        view.stride[axis] *= twi_min(w->stride, t->shape.size[axis]);
    }
    return twi_viewed(t, &shape, &view);
}

tnw_tensor *twi_front_first_maximum(tnw_tensor *t, int axes) {
    TWI_REQUIRE("max", t);
    twi_shape shape = t->shape;
    shape.rank -= axes;
    tnw_tensor *y = twi_reduce_runs(t, TWI_OP_MAXIMUM, t->dtype, &shape);
    if (y->kind == TWI_NODE_REDUCE)
        y->first_wins = true;
    return y;
}

tnw_tensor *twi_front_resample(tnw_tensor *t, const twi_front_resampling *axes, int count) {
    twi_resampling all[TNW_MAX_RANK];
    for (int i = 0; i < count; i++) {
        const twi_front_resampling *a = &axes[i];
        twi_filter copy = a->rounds_up ? TWI_FILTER_CEIL_OF_F32 : TWI_FILTER_FLOOR_OF_F32;
        twi_filter blend = a->is_cubic ? TWI_FILTER_CUBIC : TWI_FILTER_LINEAR;
        all[i] = (twi_resampling){
            a->from,    a->to,    a->copies ? copy : blend, a->start, a->step, a->divisor,
            a->stretch, a->cubic, a->excludes_outside,      a->shift};
    }
    return twi_resample(t, all, count);
}

tnw_tensor *twi_front_bits(tnw_tensor *t) { return twi_failed(t) ? t : twi_bits(t); }
uint16_t twi_front_to_f16(float value) { return twi_float_to_f16(value); }
float twi_front_from_f16(uint16_t bits) { return twi_f16_to_float(bits); }

tnw_tensor *twi_front_put_rows(tnw_tensor *x, tnw_tensor *places, tnw_tensor *rows) {
    TWI_REQUIRE("put_rows", x, places, rows);
    tnw_scope scope = twi_enter(x);
    twi_view view = {.index_stride = tnw_dim(x, 1), .index_size = tnw_dim(x, 0)};
    view.stride[rows->shape.rank - 1] = 1;
    tnw_tensor *t = twi_scatter(x, twi_assignable(x, rows, &rows->shape),
                                twi_broadcast(places, &rows->shape), &view, false);
    if (!twi_has_no_values(t) && t != x)
        t->distinct = true;
    return tnw_scope_return(scope, t);
}
