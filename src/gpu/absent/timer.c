/* Takes the place of the timer in a build with no WebGPU runtime: no device has timestamps. */
#include "gpu/timing/timer.h"

#include <math.h>

tnw_status twi_timer_begin(twi_gpu *gpu, twi_error *error) {
    (void)gpu, (void)error;
    return TNW_OK;
}

void twi_timer_end(twi_gpu *gpu, twi_timed timed) {
    (void)gpu;
    timed.call(timed.user, (twi_time_span){NAN, NAN});
}

void twi_timer_flush(twi_gpu *gpu) { (void)gpu; }

void twi_timer_close(twi_gpu *gpu) { (void)gpu; }
