/* A product of matrices that stay in host memory, tile by tile. Nothing waits for the device but
 * the collecting of a result, one tile late; so the host packs and uploads while the device
 * multiplies. */
#include "base/system/float_mode.h"
#include "plan/pool.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    int64_t row, col, rows, cols;
} block;

typedef struct stream {
    tnw_context *ctx;
    const float *a, *b;
    float *out;
    int64_t m, n, k, side;
    float *packed, *arriving;
    tnw_future *reading; /* of `read_block` into `arriving`, or NULL */
    block read_block;
    twi_interrupt interrupt; /* shared by all tiles, as one alone may end before it is polled */
} stream;

static block block_at(const stream *s, int64_t row, int64_t col, int64_t rows, int64_t cols) {
    return (block){row, col, twi_min(s->side, rows - row), twi_min(s->side, cols - col)};
}

static tnw_tensor *upload(stream *s, const float *matrix, int64_t pitch, block at) {
    for (int64_t i = 0; i < at.rows; i++)
        memcpy(s->packed + i * at.cols, matrix + (at.row + i) * pitch + at.col,
               (size_t)at.cols * sizeof(float));
    return tnw_from_host(s->ctx, TNW_F32, TNW_SHAPE(at.rows, at.cols), s->packed);
}

static tnw_status collect(stream *s) {
    if (!s->reading)
        return TNW_OK;
    tnw_status status = twi_future_join(s->reading);
    block at = s->read_block;
    s->reading = NULL;
    for (int64_t i = 0; i < at.rows && status == TNW_OK; i++)
        memcpy(s->out + (at.row + i) * s->n + at.col, s->arriving + i * at.cols,
               (size_t)at.cols * sizeof(float));
    return status;
}

static tnw_status multiply_block(stream *s, block at) {
    tnw_tensor *sum = NULL;
    tnw_status status = TNW_OK;
    for (int64_t depth = 0; depth < s->k && status == TNW_OK; depth += s->side) {
        tnw_scope scope = tnw_scope_begin(s->ctx);
        tnw_tensor *a = upload(s, s->a, s->k, block_at(s, at.row, depth, s->m, s->k));
        tnw_tensor *next =
            tnw_matmul(a, upload(s, s->b, s->n, block_at(s, depth, at.col, s->k, s->n)));
        next = twi_ref(sum ? tnw_add(sum, next) : next);
        tnw_scope_end(scope);
        twi_unref(sum);
        sum = next;
        status = tnw_eval(&sum, 1);
        if (status == TNW_OK)
            status = collect(s);
        if (status == TNW_OK && twi_should_stop(&s->interrupt))
            status = twi_report(s->ctx, &twi_interrupted);
    }
    if (status == TNW_OK) {
        s->reading = tnw_read_async(sum, s->arriving, tnw_nbytes(sum));
        s->read_block = at;
    }
    twi_unref(sum);
    return status;
}

static tnw_status multiply(stream *s) {
    tnw_status status = TNW_OK;
    for (int64_t row = 0; row < s->m && status == TNW_OK; row += s->side)
        for (int64_t col = 0; col < s->n && status == TNW_OK; col += s->side)
            status = multiply_block(s, block_at(s, row, col, s->m, s->n));
    tnw_status last = collect(s);
    return status == TNW_OK ? last : status;
}

/* Five tiles are live at most: two operands, the sum before and after, and one on its way back. */
static int64_t tile_side(const stream *s) {
    const twi_backend *backend = s->ctx->backend;
    double room = backend->pool->budget
                      ? (double)backend->pool->budget - (double)backend->stats.bytes_live
                      : 1e18;
    double bytes = fmin(fmax(room, 0) / 6, (double)backend->info.max_binding_bytes);
    int64_t side = (int64_t)fmin(sqrt(bytes / sizeof(float)), 4096);
    side = twi_max(side >= 128 ? side / 128 * 128 : side / 4 * 4, 4);
    return twi_min(side, twi_max(twi_max(s->m, s->n), s->k));
}

static tnw_status check_arguments(const stream *s, twi_error *error) {
    twi_shape shape;
    TWI_TRY(twi_check_open(s->ctx, error));
    TWI_TRY(twi_shape_read(&shape, TNW_SHAPE(s->m, s->k), error));
    TWI_TRY(twi_shape_read(&shape, TNW_SHAPE(s->k, s->n), error));
    TWI_TRY(twi_shape_read(&shape, TNW_SHAPE(s->m, s->n), error));
    if ((s->m * s->k != 0 && !s->a) || (s->k * s->n != 0 && !s->b) || (s->m * s->n != 0 && !s->out))
        return twi_fail(error, TNW_ERROR_VALUE, "matmul_streamed: a matrix is NULL");
    return TNW_OK;
}

tnw_status tnw_matmul_streamed(tnw_context *ctx, int64_t m, int64_t n, int64_t k, const float *a,
                               const float *b, float *out) {
    stream s = {ctx, a, b, out, m, n, k};
    twi_error error;
    if (check_arguments(&s, &error) != TNW_OK)
        return twi_report(ctx, &error);
    if (m * n == 0)
        return TNW_OK;
    if (k == 0) {
        memset(out, 0, (size_t)(m * n) * sizeof *out);
        return TNW_OK;
    }
    s.interrupt = ctx->interrupt;
    TWI_IN_DEFAULT_MODE(s.side = tile_side(&s));
    s.packed = malloc(2 * (size_t)(s.side * s.side) * sizeof(float));
    if (!s.packed)
        return twi_report_no_memory(ctx);
    s.arriving = s.packed + s.side * s.side;
    /* Smaller tiles are tried if memory runs out: a kernel may need room for partial results, and
     * the device may have less than it reports. */
    tnw_status status = multiply(&s);
    while (status == TNW_ERROR_MEMORY && (s.side /= 2) >= 4)
        status = multiply(&s);
    free(s.packed);
    return status;
}
