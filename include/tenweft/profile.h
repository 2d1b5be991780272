/* The profiler: where a device's time goes, kernel by kernel.
 *
 * A figure that cannot be measured is NaN. The context owns the reports; they last until the next
 * start or the close, and later versions may append fields. */
#ifndef TENWEFT_PROFILE_H
#define TENWEFT_PROFILE_H

#include "core.h"

/* Drops the last profile, and times each kernel from now on. Ops are lazy: what counts is when they
 * are evaluated. It is an error to start twice. */
TNW_API tnw_status tnw_profile_start(tnw_context *ctx);

/* Waits for the kernels. A context's first stop also measures the device's peak, by running a copy
 * and a matmul that the counters do not see. */
TNW_API tnw_status tnw_profile_stop(tnw_context *ctx);

/* The same without blocking. While other futures are pending, the peak is left for a later stop. */
TNW_API tnw_future *tnw_profile_stop_async(tnw_context *ctx);

/* All the calls of one kernel. */
typedef struct tnw_profile_entry {
    const char *name; /* its family, ops, dtypes and sizes */
    uint64_t calls;
    double total_seconds; /* on the device */
    double mean_seconds;
    double gb_per_second; /* counting each input and output once */
    double gflop_per_second;
    double peak_share;     /* the larger of the two rates' shares of the peak; 1 is all of it */
    double launch_seconds; /* the host's mean time to issue a call; NaN on the CPU */
} tnw_profile_entry;

typedef struct tnw_profile_summary {
    int entry_count;
    uint64_t calls;
    double wall_seconds;   /* from the start until the last kernel was done */
    double device_seconds; /* in all calls */
    double launch_seconds; /* the host's mean time to issue a call; NaN on the CPU */
    double peak_gb_per_second;
    double peak_gflop_per_second;
} tnw_profile_summary;

/* The rest give NULL, and set the last error, unless a profile has been stopped. */

TNW_API const tnw_profile_summary *tnw_profile_totals(tnw_context *ctx);

/* The longest total comes first. */
TNW_API const tnw_profile_entry *tnw_profile_entry_at(tnw_context *ctx, int index);

/* A table, for people. */
TNW_API const char *tnw_profile_report(tnw_context *ctx);

/* The calls on a time line, in Chrome's JSON trace format, which Perfetto opens. */
TNW_API const char *tnw_profile_trace(tnw_context *ctx);

#endif
