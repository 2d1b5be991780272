/* What the files of the profiler share. */
#ifndef TWI_RUNTIME_PROFILE_PROFILE_H
#define TWI_RUNTIME_PROFILE_PROFILE_H

#include "base/map.h"
#include "runtime/runtime.h"

#include <tenweft/profile.h>

typedef struct twi_profile twi_profile;

/* Calls of one name that do the same work. */
typedef struct twi_profile_row {
    tnw_profile_entry entry;
    twi_work work;         /* of one call */
    double launch_seconds; /* of all calls */
    size_t order;          /* of first calls */
    char key[];            /* the name with its NUL, then the work */
} twi_profile_row;

/* Times are seconds since the start. */
typedef struct twi_profile_call {
    twi_profile_row *row;
    double issued, launch_seconds; /* on the host */
    double start, seconds;         /* on the device */
} twi_profile_call;

/* Later calls count in their rows, but are not traced. */
enum { TWI_MOST_TRACED_CALLS = 1 << 18 };

struct twi_profile {
    twi_backend *backend;
    double started;
    tnw_future *stopping; /* while the times are awaited */
    twi_map by_key;
    TWI_VECTOR(twi_profile_row *) rows;
    TWI_VECTOR(twi_profile_call) calls;
    size_t timed_calls;  /* that have their device times */
    double clock_offset; /* added to a device time, it gives the host time */
    tnw_profile_summary summary;
    twi_text name, report, trace;
};

static inline bool twi_profile_on_cpu(const twi_profile *profile) {
    return profile->backend->info.kind == TNW_DEVICE_CPU;
}

/* ---- profile.c ---- */

/* Frees the context's profile, if it has one. The back end must not be closed yet. */
void twi_profile_free(tnw_context *ctx);

/* ---- calls.c ---- */

/* Starts to observe a back end. NULL when out of memory. */
twi_profile *twi_profile_begin(twi_backend *backend);

/* Stops observing. The device times arrive before a later `finish` completes. */
void twi_profile_end(twi_profile *profile);

/* Of a profile that has ended, or NULL. */
void twi_profile_destroy(twi_profile *profile);

/* ---- name.c ---- */

void twi_name_kernel(twi_backend *backend, const twi_kernel *kernel, twi_text *text);

/* ---- peak.c ---- */

/* Measures the peaks that are NaN, if it can. Leaves the counters and the last error alone. */
void twi_measure_peaks(tnw_context *ctx, tnw_profile_summary *summary, twi_done done);

/* ---- report.c and trace.c ---- */

void twi_write_report(const twi_profile *profile, twi_text *text);
void twi_write_trace(const twi_profile *profile, twi_text *text);

#endif
