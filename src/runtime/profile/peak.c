/* Measures what the device can do, by the wall time of large kernels run back to back. */
#include "base/system/clock.h"
#include "gpu/gpu.h"
#include "plan/pool.h"
#include "runtime/profile/profile.h"

#include <math.h>
#include <stdlib.h>

/* Long enough to hide the cost of a submit and a wait. */
static const double ROUND_SECONDS = 10e-3;

enum { ROUNDS = 3, MOST_REPEATS = 256, SMALLEST_MATRIX = 256, LARGEST_MATRIX = 4096 };

/* State that is swapped into the context during a measurement, so that the user's idle buffers,
 * counters and errors stay as they are. It has no tuner: a forced strategy is no measure of the
 * device, and tuning takes long. */
typedef struct saved_state {
    twi_pool pool;
    tnw_stats stats;
    twi_error last_error;
    twi_interrupt interrupt;
    bool half_precision; /* the peak is that of f32 */
    void (*choose)(void *, const twi_kernel *, twi_variant *);
    struct twi_tuner *tuner;
} saved_state;

typedef struct probe {
    tnw_context *ctx;
    tnw_profile_summary *summary;
    twi_done done;
    saved_state other;
    int64_t side;  /* of the matmul; 0 for the copy */
    tnw_tensor *x; /* the operand */
    int round, repeats;
    double started;
    double best;           /* seconds for each repeat */
    bool failed;           /* at this size */
    bool issuing, waiting; /* these keep a synchronous callback from recursing into run */
} probe;

static void swap_state(probe *p) {
    tnw_context *ctx = p->ctx;
    twi_backend *backend = ctx->backend;
    saved_state in = p->other;
    p->other = (saved_state){*backend->pool, backend->stats, ctx->graph.last_error, ctx->interrupt,
                             ctx->half_precision};
    in.stats.cached_pipelines = backend->stats.cached_pipelines;
    *backend->pool = in.pool;
    backend->stats = in.stats;
    ctx->graph.last_error = in.last_error;
    ctx->interrupt = in.interrupt;
    ctx->half_precision = in.half_precision;
    if (backend->info.kind != TNW_DEVICE_CPU) {
        twi_gpu *gpu = twi_gpu_of(backend);
        p->other.choose = gpu->choose;
        p->other.tuner = gpu->tuner;
        gpu->choose = in.choose;
        gpu->tuner = in.tuner;
    }
}

/* An evaluated matrix: square for the matmul, or for the copy (side 0) larger than most caches.
 * NULL if it does not fit one binding. */
static tnw_tensor *make_operand(tnw_context *ctx, int64_t side) {
    const tnw_device_info *info = &ctx->backend->info;
    int64_t cols = side ? side : 4096;
    int64_t rows = !side && info->kind == TNW_DEVICE_DISCRETE_GPU ? 8192 : cols;
    uint64_t bytes = (uint64_t)(rows * cols) * sizeof(float);
    if (bytes > info->max_binding_bytes || bytes > info->max_buffer_bytes)
        return NULL;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = tnw_sub(tnw_arange(ctx, TNW_F32, 0, (double)rows, 1), tnw_scalar(ctx, 0.5));
    x = tnw_add(tnw_reshape(x, TNW_SHAPE(rows, 1)), tnw_arange(ctx, TNW_F32, 0, (double)cols, 1));
    x = tnw_eval(&x, 1) == TNW_OK ? tnw_retain(x) : NULL;
    tnw_scope_end(scope);
    return x;
}

static void run(probe *p);

static void on_round(void *user, const twi_error *error) {
    probe *p = user;
    p->failed |= error != NULL;
    p->best = fmin(p->best, (twi_now() - p->started) / p->repeats);
    p->round++;
    p->waiting = false;
    if (!p->issuing)
        run(p);
}

/* Round 0 compiles. Negation is a copy that the planner cannot leave out. */
static void start_round(probe *p) {
    if (!p->round) {
        p->x = make_operand(p->ctx, p->side);
        p->best = INFINITY;
    }
    p->failed = !p->x;
    p->repeats = (int)fmin(1 + ROUND_SECONDS / p->best, MOST_REPEATS);
    p->started = twi_now();
    for (int i = 0; i < p->repeats && !p->failed; i++) {
        tnw_scope scope = tnw_scope_begin(p->ctx);
        tnw_tensor *result = p->side ? tnw_matmul(p->x, p->x) : tnw_neg(p->x);
        p->failed = tnw_eval(&result, 1) != TNW_OK;
        tnw_scope_end(scope);
    }
    p->waiting = true;
    p->ctx->backend->ops->finish(p->ctx->backend, (twi_done){on_round, p});
}

/* Records the rate at this size, and returns whether another size follows. The matmul grows while
 * it is quick, so that a slow device is not held up. */
static bool end_size(probe *p) {
    double *copy = &p->summary->peak_gb_per_second, *matmul = &p->summary->peak_gflop_per_second;
    double rate = p->failed ? NAN : 2e-9 * (double)p->x->numel / p->best;
    bool more = p->side ? !p->failed && p->best < ROUND_SECONDS && p->side < LARGEST_MATRIX
                        : isnan(*matmul);
    if (p->side)
        *matmul = p->failed ? NAN : fmax(*matmul, rate * (double)p->side);
    else
        *copy = rate * sizeof(float);
    tnw_release(p->x);
    p->x = NULL;
    p->side = p->side ? 2 * p->side : SMALLEST_MATRIX;
    p->round = 0;
    p->failed = false;
    return more;
}

static void run(probe *p) {
    bool more = true;
    swap_state(p);
    p->issuing = true;
    while (more && !p->waiting) {
        /* Another future's work would spoil the time, and its callback see the swapped state. */
        p->failed |= p->ctx->pending_futures > 1;
        if (p->failed || p->round > ROUNDS)
            more = end_size(p);
        else
            start_round(p);
    }
    p->issuing = false;
    if (!more)
        twi_pool_trim(p->ctx->backend->pool, 0);
    swap_state(p);
    if (!more) {
        twi_done done = p->done;
        free(p);
        done.call(done.user, NULL);
    }
}

void twi_measure_peaks(tnw_context *ctx, tnw_profile_summary *summary, twi_done done) {
    bool has_copy = !isnan(summary->peak_gb_per_second);
    probe *p = has_copy && !isnan(summary->peak_gflop_per_second) ? NULL : malloc(sizeof *p);
    if (!p) {
        done.call(done.user, NULL);
        return;
    }
    const twi_pool *pool = ctx->backend->pool;
    *p = (probe){ctx, summary, done, .side = has_copy ? SMALLEST_MATRIX : 0};
    p->other.stats = ctx->backend->stats;
    p->other.pool =
        (twi_pool){.backend = pool->backend,
                   .create = pool->create,
                   .destroy = pool->destroy,
                   .holds_tensors = pool->holds_tensors,
                   .most_idle_bytes = INT64_MAX,
                   .budget = pool->budget ? twi_max(pool->budget - pool->idle_bytes, 1) : 0};
    run(p);
}
