/* The profiler's API: starting, stopping, and working out the figures. */
#include "runtime/profile/profile.h"

#include "base/system/clock.h"
#include "base/system/float_mode.h"
#include "gpu/timing/timer.h"

#include <math.h>
#include <stdlib.h>

static bool is_running(const tnw_context *ctx) {
    return ctx->profile && (ctx->profile->stopping || ctx->backend->observer.user == ctx->profile);
}

/* Waits for the device's pending timestamps, whose callbacks write to the profile. */
static void await_times(const twi_profile *profile) {
    if (!twi_profile_on_cpu(profile))
        TWI_IN_DEFAULT_MODE(twi_timer_close(twi_gpu_of(profile->backend)));
}

void twi_profile_free(tnw_context *ctx) {
    if (is_running(ctx))
        TWI_IN_DEFAULT_MODE(twi_profile_end(ctx->profile));
    if (ctx->profile)
        await_times(ctx->profile);
    twi_profile_destroy(ctx->profile);
    ctx->profile = NULL;
}

static tnw_status start(tnw_context *ctx, twi_error *error) {
    TWI_TRY(twi_check_open(ctx, error));
    if (is_running(ctx))
        return twi_fail(error, TNW_ERROR_VALUE, "profile: one is running already");
    twi_profile *last = ctx->profile, *profile = twi_profile_begin(ctx->backend);
    if (!profile)
        return twi_out_of_memory(error);
    profile->summary.peak_gb_per_second = last ? last->summary.peak_gb_per_second : NAN;
    profile->summary.peak_gflop_per_second = last ? last->summary.peak_gflop_per_second : NAN;
    twi_profile_destroy(last);
    ctx->profile = profile;
    return TNW_OK;
}

tnw_status tnw_profile_start(tnw_context *ctx) {
    twi_error error;
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = start(ctx, &error));
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}

static void work_out_entry(twi_profile_row *row, const tnw_profile_summary *summary) {
    tnw_profile_entry *entry = &row->entry;
    if (entry->total_seconds <= 0) /* too short for the clock */
        entry->total_seconds = NAN;
    entry->mean_seconds = entry->total_seconds / (double)entry->calls;
    entry->launch_seconds = row->launch_seconds / (double)entry->calls;
    entry->gb_per_second = row->work.bytes * 1e-9 / entry->mean_seconds;
    entry->gflop_per_second = row->work.flops * 1e-9 / entry->mean_seconds;
    double memory = entry->gb_per_second / summary->peak_gb_per_second;
    double arithmetic = entry->gflop_per_second / summary->peak_gflop_per_second;
    entry->peak_share = isnan(memory + arithmetic) ? NAN : fmax(memory, arithmetic);
}

/* Those with unknown times go last, in the order of their first calls. */
static int longest_first(const void *first, const void *second) {
    const twi_profile_row *a = *(twi_profile_row *const *)first;
    const twi_profile_row *b = *(twi_profile_row *const *)second;
    double lead = fmax(a->entry.total_seconds, 0) - fmax(b->entry.total_seconds, 0);
    if (lead != 0)
        return lead > 0 ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void work_out_figures(twi_profile *profile) {
    tnw_profile_summary *summary = &profile->summary;
    double launch_seconds = 0;
    for (size_t i = 0; i < profile->rows.count; i++) {
        twi_profile_row *row = profile->rows.items[i];
        work_out_entry(row, summary);
        summary->calls += row->entry.calls;
        summary->device_seconds += row->entry.total_seconds;
        launch_seconds += row->launch_seconds;
    }
    summary->entry_count = (int)profile->rows.count;
    summary->launch_seconds = summary->calls ? launch_seconds / (double)summary->calls : NAN;
    if (profile->rows.count)
        qsort((void *)profile->rows.items, profile->rows.count, sizeof(twi_profile_row *),
              longest_first);
}

static const void *refuse(tnw_context *ctx, const char *why) {
    twi_error error;
    twi_fail(&error, TNW_ERROR_VALUE, "profile: %s", why);
    twi_report(ctx, &error);
    return NULL;
}

static void end_stop(void *user, const twi_error *error) {
    twi_profile *profile = user;
    tnw_future *future = profile->stopping;
    profile->stopping = NULL;
    work_out_figures(profile);
    twi_future_complete(future, error);
}

static void on_finished(void *user, const twi_error *error) {
    twi_profile *profile = user;
    profile->summary.wall_seconds = twi_now() - profile->started;
    if (TWI_NATIVE && error) /* A failed wait can end before the timestamps arrive. */
        await_times(profile);
    if (error)
        end_stop(profile, error);
    else
        twi_measure_peaks(profile->stopping->ctx, &profile->summary, (twi_done){end_stop, profile});
}

tnw_future *tnw_profile_stop_async(tnw_context *ctx) {
    if (!ctx || !is_running(ctx) || ctx->profile->stopping) {
        twi_error error;
        twi_fail(&error, TNW_ERROR_VALUE, "profile: none is running");
        return twi_future_failed(ctx, &error);
    }
    tnw_future *future = twi_future_new(ctx);
    if (!future->complete) {
        twi_float_mode mode = twi_float_mode_enter();
        twi_profile_end(ctx->profile);
        ctx->profile->stopping = future;
        ctx->backend->ops->finish(ctx->backend, (twi_done){on_finished, ctx->profile});
        twi_float_mode_leave(mode);
    }
    return future;
}

tnw_status tnw_profile_stop(tnw_context *ctx) {
    while (ctx && is_running(ctx) && ctx->pending_futures)
        ctx->backend->ops->poll(ctx->backend, true);
    return twi_future_join(tnw_profile_stop_async(ctx));
}

const tnw_profile_summary *tnw_profile_totals(tnw_context *ctx) {
    if (!ctx || !ctx->profile || is_running(ctx))
        return refuse(ctx, "start and stop one first");
    return &ctx->profile->summary;
}

const tnw_profile_entry *tnw_profile_entry_at(tnw_context *ctx, int index) {
    const tnw_profile_summary *summary = tnw_profile_totals(ctx);
    if (!summary)
        return NULL;
    if (index < 0 || index >= summary->entry_count)
        return refuse(ctx, "there is no such entry");
    return &ctx->profile->rows.items[index]->entry;
}

static const char *written(tnw_context *ctx, twi_text *text,
                           void (*write)(const twi_profile *, twi_text *)) {
    if (!text->chars)
        TWI_IN_DEFAULT_MODE(write(ctx->profile, text));
    if (!text->failed)
        return text->chars;
    twi_text_free(text);
    twi_report_no_memory(ctx);
    return NULL;
}

const char *tnw_profile_report(tnw_context *ctx) {
    return tnw_profile_totals(ctx) ? written(ctx, &ctx->profile->report, twi_write_report) : NULL;
}

const char *tnw_profile_trace(tnw_context *ctx) {
    return tnw_profile_totals(ctx) ? written(ctx, &ctx->profile->trace, twi_write_trace) : NULL;
}
