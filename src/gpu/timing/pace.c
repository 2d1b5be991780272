/* The device's speed is never timed for its own sake. It is bounded from both sides by what the
 * host sees anyway: work took no longer than from its submit until it was found done, and no less
 * than the host waited for it. */
#include "gpu/timing/pace.h"

#include "base/system/clock.h"

#include <math.h>

/* 400 MFLOP/s. Past this a machine is only busy, and small kernels stay whole whatever the load. */
static const double WORST_SLOWDOWN = 1e5;

/* Until there is a measure, the slowest device of each kind takes about 10 slices' time for one. */
void twi_pace_init(twi_pace *pace, tnw_device_kind kind) {
    double guess = kind == TNW_DEVICE_DISCRETE_GPU   ? 50
                   : kind == TNW_DEVICE_SOFTWARE_GPU ? 2000
                                                     : 300;
    pace->slowdown[TWI_LOAD_STREAMING] = guess;
    /* A processor has no workgroup memory, and pays dearly for barriers. */
    pace->slowdown[TWI_LOAD_TILED] = kind == TNW_DEVICE_SOFTWARE_GPU ? 10 * guess : guess;
}

/* Equal slices, as a small last one would leave most of the device idle. */
int64_t twi_pace_slice(const twi_pace *pace, const twi_cost *cost, int64_t groups, int64_t left) {
    double seconds = twi_pace_seconds(pace, cost);
    if (seconds <= TWI_SLICE_SECONDS)
        return left;
    double slices = ceil(seconds / TWI_SLICE_SECONDS * (double)left / (double)groups);
    return twi_ceil_div(left, (int64_t)fmin(slices, (double)left));
}

void twi_pace_submitted(twi_pace *pace, uint64_t batch, const twi_cost *cost) {
    if (twi_pace_seconds(pace, cost) < TWI_SLICE_SECONDS / 8)
        return;
    if (!pace->count) {
        pace->run_start = twi_now();
        pace->run = pace->queued = (twi_cost){0};
    }
    /* With no room, as in a browser, which cannot wait, the newest mark takes this one in. */
    if (pace->count < (int)TWI_COUNT(pace->marks))
        pace->marks[pace->count++] = (twi_mark){.submitted = twi_now()};
    pace->marks[pace->count - 1].batch = batch;
    twi_add_cost(&pace->marks[pace->count - 1].cost, cost, 1);
    twi_add_cost(&pace->queued, cost, 1);
}

/* A browser's clock may be too coarse to have moved. */
static void note_time(twi_pace *pace, const twi_cost *cost, double seconds) {
    for (int load = 0; load < TWI_LOADS && seconds > 0; load++)
        if (seconds < pace->slowdown[load] * cost->least[load])
            pace->slowdown[load] = seconds / cost->least[load];
}

void twi_pace_finished(twi_pace *pace, uint64_t batch) {
    int done = 0;
    while (done < pace->count && pace->marks[done].batch <= batch)
        done++;
    if (!done)
        return;
    double now = twi_now();
    twi_cost since = {0};
    for (int i = done; i-- > 0;) {
        twi_add_cost(&since, &pace->marks[i].cost, 1);
        note_time(pace, &since, now - pace->marks[i].submitted);
    }
    twi_add_cost(&pace->queued, &since, -1);
    twi_add_cost(&pace->run, &since, 1);
    note_time(pace, &pace->run, now - pace->run_start);
    pace->count -= done;
    memmove(pace->marks, pace->marks + done, (size_t)pace->count * sizeof *pace->marks);
}

/* The larger part gets the blame. Another program, or a custom kernel, may have caused the wait, so
 * one counts only so far. */
void twi_pace_waited(twi_pace *pace, const twi_cost *cost, double seconds) {
    double expected = twi_pace_seconds(pace, cost);
    if (seconds <= fmax(expected, 2 * TWI_SLICE_SECONDS))
        return;
    bool tiled = 2 * cost->most[TWI_LOAD_TILED] * pace->slowdown[TWI_LOAD_TILED] > expected;
    double *slowdown = &pace->slowdown[tiled ? TWI_LOAD_TILED : TWI_LOAD_STREAMING];
    if (*slowdown < WORST_SLOWDOWN)
        *slowdown = fmin(*slowdown * fmin(seconds / expected, 8), WORST_SLOWDOWN);
}
