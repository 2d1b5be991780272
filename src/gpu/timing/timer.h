/* Times dispatches on the device, with timestamp queries. */
#ifndef TWI_GPU_TIMING_TIMER_H
#define TWI_GPU_TIMING_TIMER_H

#include "gpu/gpu.h"

/* In seconds. Both are NaN if the device has no timestamps, gave senseless ones or failed, and if
 * nothing was dispatched. */
typedef struct twi_time_span {
    double start;   /* on the device's clock, from its first timestamp */
    double seconds; /* without the gaps between submits */
} twi_time_span;

/* Called exactly once, perhaps before the call that took it returns. It must not use the timer. */
typedef struct twi_timed {
    void (*call)(void *user, twi_time_span span);
    void *user;
} twi_timed;

/* Starts a span, which takes in the dispatches recorded until its end. Spans do not nest. */
tnw_status twi_timer_begin(twi_gpu *gpu, twi_error *error);

/* Follows each begin that succeeded. Results come in order, from polls after a flush. */
void twi_timer_end(twi_gpu *gpu, twi_timed timed);

/* Submits the spans that have ended. Their results arrive before a later `finish` completes. */
void twi_timer_flush(twi_gpu *gpu);

/* Delivers the results that are owed, and frees the timer if there is one. */
void twi_timer_close(twi_gpu *gpu);

#endif
