/* The standard set of shapes to tune. */
#include "runtime/runtime.h"

#include <stdlib.h>

typedef enum work { ADD, ROW_SUMS, COLUMN_SUMS, SOFTMAX, MATMUL, LINEAR, BLOCK_LINEAR } work;

/* The first operand is m by k. A product has n columns. */
typedef struct shape {
    work work;
    int64_t m, k, n;
} shape;

static const shape quick_shapes[] = {{ADD, 64, 256}, {ROW_SUMS, 64, 256}, {MATMUL, 16, 32, 16}};

/* The first are small enough for a software adapter. */
enum { SMALL_SHAPES = 7 };
static const shape shapes[] = {
    {ADD, 1024, 1024},
    {ROW_SUMS, 1024, 1024},
    {COLUMN_SUMS, 1024, 1024},
    {SOFTMAX, 1024, 1024},
    {MATMUL, 256, 256, 256},
    {LINEAR, 1, 1024, 1024},
    {BLOCK_LINEAR, 1, 1024, 1024},
    {ADD, 4096, 4096},
    {ROW_SUMS, 4096, 4096},
    {COLUMN_SUMS, 4096, 4096},
    {ROW_SUMS, 1, 1 << 24},
    {SOFTMAX, 4096, 4096},
    {MATMUL, 512, 512, 512},
    {MATMUL, 1024, 1024, 1024},
    {MATMUL, 2048, 2048, 2048},
    {MATMUL, 4096, 4096, 4096},
    {LINEAR, 1, 4096, 4096},
    {LINEAR, 128, 4096, 4096},
    {BLOCK_LINEAR, 1, 4096, 4096},
    {BLOCK_LINEAR, 128, 4096, 4096},
};

/* Stored, since a constant would be folded into the kernel. */
static tnw_tensor *operand(tnw_context *ctx, tnw_dtype dtype, int64_t rows, int64_t cols) {
    void *zeros = calloc((size_t)tnw_dtype_bytes(dtype, rows * cols), 1);
    tnw_tensor *t = zeros ? tnw_from_host(ctx, dtype, TNW_SHAPE(rows, cols), zeros)
                          : twi_error_tensor(ctx, &twi_no_memory);
    free(zeros);
    return t;
}

static tnw_tensor *build(tnw_context *ctx, const shape *s) {
    tnw_tensor *x = operand(ctx, TNW_F32, s->m, s->k);
    switch (s->work) {
    case ADD:
        return tnw_add(x, operand(ctx, TNW_F32, s->m, s->k));
    case ROW_SUMS:
        return tnw_sum(x, TNW_AXES(1), false);
    case COLUMN_SUMS:
        return tnw_sum(x, TNW_AXES(0), false);
    case SOFTMAX:
        return tnw_softmax(x, 1);
    case MATMUL:
        return tnw_matmul(x, operand(ctx, TNW_F32, s->k, s->n));
    default:
        return tnw_matmul(
            x,
            tnw_transpose(operand(ctx, s->work == LINEAR ? TNW_F32 : TNW_Q4_0, s->n, s->k), 0, 1));
    }
}

typedef struct relay {
    tnw_tune_progress progress;
    void *user;
    int done, total;
    const shape *shapes;
    tnw_future *future;
} relay;

static bool count_shapes(void *user, int done, int total, const tnw_tuned *result) {
    const relay *r = user;
    return !r->progress || r->progress(r->user, r->done + (done == total), r->total, result);
}

static void tune_next(relay *r);

static void end_relay(relay *r, const twi_error *error) {
    tnw_future *future = r->future;
    free(r);
    twi_future_complete(future, error);
}

static void on_shape(tnw_future *part, void *user) {
    relay *r = user;
    twi_error error = part->error;
    tnw_future_release(part);
    r->done++;
    if (error.code || r->done == r->total)
        end_relay(r, error.code ? &error : NULL);
    else
        tune_next(r);
}

static void tune_next(relay *r) {
    tnw_scope scope = tnw_scope_begin(r->future->ctx);
    tnw_tensor *t = build(r->future->ctx, &r->shapes[r->done]);
    tnw_future *part = tnw_tune_async(&t, 1, count_shapes, r);
    tnw_scope_end(scope);
    if (part->complete)
        on_shape(part, r);
    else
        tnw_future_then(part, on_shape, r);
}

tnw_future *tnw_tune_standard_async(tnw_context *ctx, bool quick, tnw_tune_progress progress,
                                    void *user) {
    tnw_future *future = twi_future_begin(ctx);
    if (future->complete)
        return future;
    tnw_device_kind kind = ctx->backend->info.kind;
    relay *r = kind == TNW_DEVICE_CPU ? NULL : malloc(sizeof *r);
    if (!r) {
        twi_future_complete(future, kind == TNW_DEVICE_CPU ? NULL : &twi_no_memory);
        return future;
    }
    size_t full = kind == TNW_DEVICE_SOFTWARE_GPU ? SMALL_SHAPES : TWI_COUNT(shapes);
    int total = (int)(quick ? TWI_COUNT(quick_shapes) : full);
    *r = (relay){progress, user, 0, total, quick ? quick_shapes : shapes, future};
    tune_next(r);
    return future;
}

tnw_status tnw_tune_standard(tnw_context *ctx, bool quick, tnw_tune_progress progress, void *user) {
    return twi_future_join_cancellable(tnw_tune_standard_async(ctx, quick, progress, user));
}
