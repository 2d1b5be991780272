/* Observes each kernel that a back end runs, and adds up its times. */
#include "base/system/clock.h"
#include "gpu/timing/timer.h"
#include "runtime/profile/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static twi_profile_row *add_row(twi_profile *profile, twi_work work) {
    const twi_text *key = &profile->name;
    twi_profile_row *row = calloc(1, sizeof *row + key->length);
    if (!row)
        return NULL;
    memcpy(row->key, key->chars, key->length);
    row->entry.name = row->key;
    row->work = work;
    row->order = profile->rows.count;
    if (!TWI_RESERVE(profile->rows, profile->rows.count + 1) ||
        !twi_map_put(&profile->by_key, row->key, key->length, row)) {
        free(row);
        return NULL;
    }
    return profile->rows.items[profile->rows.count++] = row;
}

/* NULL when out of memory. */
static twi_profile_row *row_of(twi_profile *profile, const twi_kernel *kernel) {
    twi_work work = twi_kernel_work(kernel);
    if (kernel->call)
        work.flops = NAN;
    twi_text *key = &profile->name;
    key->length = 0;
    twi_name_kernel(profile->backend, kernel, key);
    twi_text_append(key, "", 1);
    twi_text_append(key, (const char *)&work, sizeof work);
    if (key->failed) {
        twi_text_free(key);
        return NULL;
    }
    twi_profile_row *row = twi_map_get(&profile->by_key, key->chars, key->length);
    return row ? row : add_row(profile, work);
}

static void add_to_row(void *row, twi_time_span span) {
    ((twi_profile_row *)row)->entry.total_seconds += span.seconds;
}

/* Spans arrive in the order of their calls. */
static void add_to_trace(void *user, twi_time_span span) {
    twi_profile *profile = user;
    twi_profile_call *call = &profile->calls.items[profile->timed_calls++];
    call->start = span.start;
    call->seconds = span.seconds;
    /* The least shift by which no kernel starts before it was issued. */
    profile->clock_offset = fmax(profile->clock_offset, call->issued - span.start);
    add_to_row(call->row, span);
}

static void count_call(twi_profile *profile, twi_profile_row *row, double issued, double seconds) {
    bool on_cpu = twi_profile_on_cpu(profile);
    twi_profile_call call = {row, issued, on_cpu ? NAN : seconds, NAN, NAN};
    row->entry.calls++;
    row->launch_seconds += call.launch_seconds;
    twi_timed timed = {add_to_row, row};
    if (profile->calls.count < TWI_MOST_TRACED_CALLS && TWI_PUSH(profile->calls, call))
        timed = (twi_timed){add_to_trace, profile};
    if (on_cpu)
        timed.call(timed.user, (twi_time_span){issued, seconds});
    else
        twi_timer_end(twi_gpu_of(profile->backend), timed);
}

static tnw_status observe(void *user, const twi_kernel *kernel, twi_launch *launch,
                          twi_storage *const *buffers, twi_error *error) {
    twi_profile *profile = user;
    twi_backend *backend = profile->backend;
    twi_profile_row *row = row_of(profile, kernel);
    if (!row)
        return twi_out_of_memory(error);
    if (!twi_profile_on_cpu(profile))
        TWI_TRY(twi_timer_begin(twi_gpu_of(backend), error));
    double before = twi_now();
    tnw_status status = backend->ops->run(backend, launch, buffers, error);
    count_call(profile, row, before - profile->started, twi_now() - before);
    return status;
}

twi_profile *twi_profile_begin(twi_backend *backend) {
    twi_profile *profile = calloc(1, sizeof *profile);
    if (profile) {
        *profile = (twi_profile){.backend = backend, .started = twi_now(), .clock_offset = NAN};
        backend->observer = (twi_observer){observe, profile};
    }
    return profile;
}

void twi_profile_end(twi_profile *profile) {
    profile->backend->observer = (twi_observer){0};
    if (!twi_profile_on_cpu(profile))
        twi_timer_flush(twi_gpu_of(profile->backend));
}

void twi_profile_destroy(twi_profile *profile) {
    if (!profile)
        return;
    for (size_t i = 0; i < profile->rows.count; i++)
        free(profile->rows.items[i]);
    free((void *)profile->rows.items);
    free(profile->calls.items);
    twi_map_free(&profile->by_key);
    twi_text_free(&profile->name);
    twi_text_free(&profile->report);
    twi_text_free(&profile->trace);
    free(profile);
}
