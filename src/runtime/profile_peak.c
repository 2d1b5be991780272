/* Measures what the device can do, by the wall time of large kernels run back to back. */
#include "base/clock.h"
#include "gpu/gpu.h"
#include "plan/pool.h"
#include "runtime/profile.h"

#include <math.h>

/* Long enough to hide the cost of a submit and a wait. */
static const double ROUND_SECONDS = 10e-3;

enum { ROUNDS = 3, MOST_REPEATS = 256, LARGEST_MATRIX = 4096 };

typedef tnw_tensor *(*operation)(tnw_tensor *x);

static tnw_tensor *square(tnw_tensor *x) { return tnw_matmul(x, x); }

/* Seconds for each repeat, or NaN. */
static double time_round(tnw_context *ctx, operation op, tnw_tensor *x, int repeats) {
    double start = twi_now();
    tnw_status status = TNW_OK;
    for (int i = 0; i < repeats && status == TNW_OK; i++) {
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *result = op(x);
        status = tnw_eval(&result, 1);
        tnw_scope_end(scope);
    }
    return tnw_synchronize(ctx) == TNW_OK && status == TNW_OK ? (twi_now() - start) / repeats : NAN;
}

/* The least seconds that `op` takes on a stored matrix; NaN if it fails or needs to be split. */
static double time_best(tnw_context *ctx, operation op, int64_t rows, int64_t cols) {
    const tnw_device_info *info = &ctx->backend->info;
    uint64_t bytes = (uint64_t)(rows * cols) * sizeof(float);
    if (bytes > info->max_binding_bytes || bytes > info->max_buffer_bytes)
        return NAN;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = tnw_sub(tnw_arange(ctx, TNW_F32, 0, (double)rows, 1), tnw_scalar(ctx, 0.5));
    x = tnw_add(tnw_reshape(x, TNW_SHAPE(rows, 1)), tnw_arange(ctx, TNW_F32, 0, (double)cols, 1));
    double best = tnw_eval(&x, 1) == TNW_OK ? time_round(ctx, op, x, 1) : NAN; /* it compiles */
    for (int i = 0; i < ROUNDS && !isnan(best); i++)
        best =
            fmin(best, time_round(ctx, op, x, (int)fmin(1 + ROUND_SECONDS / best, MOST_REPEATS)));
    tnw_scope_end(scope);
    return best;
}

/* Negation is a copy that the planner cannot leave out. The sizes are past most caches. */
static double copy_rate(tnw_context *ctx) {
    const int64_t cols = 4096;
    int64_t rows = ctx->backend->info.kind == TNW_DEVICE_DISCRETE_GPU ? 8192 : 4096;
    return 2e-9 * (double)(rows * cols) * sizeof(float) / time_best(ctx, tnw_neg, rows, cols);
}

/* The matrix grows while it is quick, so that a slow device is not held up. */
static double matmul_rate(tnw_context *ctx) {
    double best = NAN, seconds = 0;
    for (int64_t n = 256; n <= LARGEST_MATRIX && seconds < ROUND_SECONDS; n *= 2) {
        seconds = time_best(ctx, square, n, n);
        best = fmax(best, 2e-9 * (double)(n * n * n) / seconds);
    }
    return isnan(seconds) ? NAN : best;
}

static void measure(tnw_context *ctx, tnw_profile_summary *summary) {
    if (isnan(summary->peak_gb_per_second))
        summary->peak_gb_per_second = copy_rate(ctx);
    if (isnan(summary->peak_gflop_per_second))
        summary->peak_gflop_per_second = matmul_rate(ctx);
}

/* A forced strategy is no measure of the device, and tuning would take long. */
static void measure_with_default_variants(tnw_context *ctx, tnw_profile_summary *summary) {
    if (ctx->backend->info.kind == TNW_DEVICE_CPU) {
        measure(ctx, summary);
        return;
    }
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    void (*choose)(void *, const twi_kernel *, twi_variant *) = gpu->choose;
    struct twi_tuner *tuner = gpu->tuner;
    gpu->choose = NULL;
    gpu->tuner = NULL;
    measure(ctx, summary);
    gpu->choose = choose;
    gpu->tuner = tuner;
}

/* The user's idle buffers are set aside, so that they are neither taken nor pushed out. */
static void measure_with_empty_pool(tnw_context *ctx, tnw_profile_summary *summary) {
    twi_pool *pool = ctx->backend->pool, saved = *pool;
    *pool = (twi_pool){.backend = saved.backend,
                       .create = saved.create,
                       .destroy = saved.destroy,
                       .holds_tensors = saved.holds_tensors,
                       .most_idle_bytes = INT64_MAX,
                       .budget = saved.budget ? twi_max(saved.budget - saved.idle_bytes, 1) : 0};
    measure_with_default_variants(ctx, summary);
    twi_pool_trim(pool, 0);
    *pool = saved;
}

void twi_measure_peaks(tnw_context *ctx, tnw_profile_summary *summary) {
    /* A future's callback might release tensors while the pool is set aside. */
    while (ctx->pending_futures)
        ctx->backend->ops->poll(ctx->backend, true);
    tnw_stats stats = ctx->backend->stats;
    twi_error last_error = ctx->graph.last_error;
    twi_interrupt interrupt = ctx->interrupt;
    ctx->interrupt = (twi_interrupt){0};
    measure_with_empty_pool(ctx, summary);
    ctx->interrupt = interrupt;
    ctx->graph.last_error = last_error;
    stats.cached_pipelines = ctx->backend->stats.cached_pipelines;
    ctx->backend->stats = stats;
}
