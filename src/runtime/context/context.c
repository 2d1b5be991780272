/* Opening and closing a context. */
#include "base/system/environment.h"
#include "base/system/float_mode.h"
#include "gpu/gpu.h"
#include "runtime/checks/checks.h"
#include "runtime/context/cpu_choice.h"
#include "runtime/context/settings.h"
#include "runtime/profile/profile.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

/* This read-only object is returned when no context can be allocated. */
static tnw_context no_memory_context = {
    .graph = {.failure = &twi_no_memory, .last_error = {TNW_ERROR_MEMORY, "out of host memory"}}};

static void destroy(twi_graph *graph) {
    tnw_context *ctx = (tnw_context *)graph;
    twi_profile_free(ctx);
    if (ctx->backend)
        ctx->backend->ops->close(ctx->backend);
    free((void *)graph->scoped.items);
    twi_text_free(&ctx->text);
    free(ctx);
}

static tnw_context *new_context(void) {
    tnw_context *ctx = calloc(1, sizeof *ctx);
    if (!ctx)
        return &no_memory_context;
    ctx->graph = (twi_graph){
        .refs = 1, .destroy = destroy, .failure = &ctx->not_open, .collect = twi_collect};
    ctx->unbound.refs = 1;
    twi_graph_reserve_error(&ctx->graph);
    twi_fail(&ctx->not_open, TNW_ERROR_DEVICE, "the context is still opening");
    return ctx;
}

/* Returns NULL if the context is now open, else the reason why not. */
static const twi_error *finish_opening(tnw_context *ctx, const twi_error *error) {
    if (error)
        ctx->not_open = *error;
    if (error || twi_apply_environment(ctx, &ctx->not_open) != TNW_OK)
        return &ctx->not_open;
    ctx->opened = true;
    ctx->backend->pool->give_way = twi_drop_undone;
    ctx->backend->pool->user = ctx;
    ctx->graph.device = &ctx->backend->info;
    ctx->graph.failure = &ctx->backend->failure;
    return NULL;
}

static void on_checked(void *user, const twi_error *error) {
    tnw_future *future = user;
    twi_future_complete(future, finish_opening(future->ctx, error));
}

static void on_opened(void *user, const twi_error *error) {
    tnw_future *future = user;
    if (error)
        on_checked(future, error);
    else
        twi_check_on_opening(future->ctx, (twi_done){on_checked, future});
}

tnw_context *twi_context_on(twi_backend *backend, const twi_error *error) {
    tnw_context *ctx = new_context();
    if (ctx == &no_memory_context) {
        if (backend)
            backend->ops->close(backend);
        return ctx;
    }
    ctx->backend = backend;
    if (finish_opening(ctx, error))
        twi_report(ctx, &ctx->not_open);
    return ctx;
}

static tnw_status read_options(tnw_options *options, twi_error *error) {
    if ((unsigned)options->power > TNW_POWER_LOW)
        return twi_fail(error, TNW_ERROR_VALUE, "open: unknown power preference %d",
                        (int)options->power);
    TWI_TRY(twi_resolve_limits(options, error));
    if (!options->device || !*options->device)
        options->device = twi_getenv("TENWEFT_DEVICE");
    if (!options->device || !*options->device)
        options->device = "auto";
    if (options->threads < 0 || options->threads > TWI_MOST_THREADS)
        return twi_fail(error, TNW_ERROR_VALUE, "open: threads must be from 0 to %d, not %d",
                        TWI_MOST_THREADS, options->threads);
    return TNW_OK;
}

static void open_device(tnw_context *ctx, const tnw_options *options, tnw_future *future) {
    ctx->preset = options->preset;
    if (strcmp(options->device, "cpu") != 0 &&
        twi_gpu_open(options, &ctx->backend, (twi_done){on_opened, future}))
        return;
    twi_error error;
    tnw_status status = twi_open_chosen_cpu(options, &ctx->backend, &error);
    on_opened(future, status == TNW_OK ? NULL : &error);
}

tnw_future *tnw_open_async(const tnw_options *given, tnw_context **out) {
    if (!out)
        return twi_future_begin(NULL);
    tnw_context *ctx = *out = new_context();
    if (ctx == &no_memory_context)
        return twi_future_begin(ctx);
    tnw_future *future = twi_future_new(ctx);
    tnw_options options = given ? *given : (tnw_options)TNW_OPTIONS_INIT;
    twi_error error;
    if (future->complete)
        ctx->not_open = future->error;
    else if (read_options(&options, &error) != TNW_OK)
        on_opened(future, &error);
    else
        TWI_IN_DEFAULT_MODE(open_device(ctx, &options, future));
    return future;
}

tnw_context *tnw_open(const tnw_options *options) {
    tnw_context *ctx;
    twi_future_join(tnw_open_async(options, &ctx));
    return ctx;
}

void tnw_close(tnw_context *ctx) {
    if (!ctx || !ctx->graph.destroy)
        return;
    while (ctx->pending_futures || ctx->checks.under_way)
        ctx->backend->ops->poll(ctx->backend, true);
    tnw_scope_end((tnw_scope){ctx, 0, 0});
    twi_fail(&ctx->not_open, TNW_ERROR_VALUE, "the context is closed");
    ctx->graph.failure = &ctx->not_open;
    twi_forget_updates(ctx);
    twi_drop_undone(ctx);
    twi_forget_constants(&ctx->graph);
    twi_unref(ctx->graph.no_memory);
    ctx->graph.no_memory = NULL;
    twi_graph_release(&ctx->graph);
}

const char *tnw_version(void) { return TNW_VERSION; }

tnw_status tnw_context_status(const tnw_context *ctx) {
    return ctx ? ctx->graph.failure->code : TNW_ERROR_VALUE;
}

const char *tnw_last_error(const tnw_context *ctx) {
    return ctx ? ctx->graph.last_error.message : "the context is NULL";
}

const tnw_device_info *tnw_context_device(const tnw_context *ctx) {
    return ctx && ctx->opened ? &ctx->backend->info : NULL;
}

tnw_future *tnw_synchronize_async(tnw_context *ctx) {
    tnw_future *future = twi_future_begin(ctx);
    if (!future->complete)
        ctx->backend->ops->finish(ctx->backend, (twi_done){twi_future_complete, future});
    return future;
}

tnw_status tnw_synchronize(tnw_context *ctx) {
    bool left;
    return twi_future_join_or_leave(tnw_synchronize_async(ctx), &left);
}

const tnw_stats *tnw_context_stats(const tnw_context *ctx) {
    static const tnw_stats none;
    return ctx && ctx->opened ? &ctx->backend->stats : &none;
}

void tnw_reset_stats(tnw_context *ctx) {
    if (!ctx || !ctx->opened)
        return;
    tnw_stats *stats = &ctx->backend->stats;
    *stats = (tnw_stats){.bytes_live = stats->bytes_live,
                         .bytes_peak = stats->bytes_live,
                         .tuned_entries = stats->tuned_entries,
                         .memory_budget = stats->memory_budget,
                         .cached_pipelines = stats->cached_pipelines,
                         .pooled_buffers = stats->pooled_buffers};
}
