/* Keeps a GPU's pieces of work short. Windows and macOS reset a GPU that spends about 2 s on one,
 * and what is queued cannot be taken back. Work is estimated for a reference GPU, and
 * scaled by how much slower this device has shown itself to be. */
#ifndef TWI_GPU_TIMING_PACE_H
#define TWI_GPU_TIMING_PACE_H

#include "gpu/driver/driver.h"
#include "wgsl/cost.h"

/* The aim for a dispatch, and for a submit. An estimate can be 40 times off before a reset. */
#define TWI_SLICE_SECONDS 0.05

static inline void twi_add_cost(twi_cost *sum, const twi_cost *cost, double share) {
    sum->guess += cost->guess * share;
    for (int load = 0; load < TWI_LOADS; load++) {
        sum->least[load] += cost->least[load] * share;
        sum->most[load] += cost->most[load] * share;
    }
}

/* A submit that is long enough to time, and may still be running. */
typedef struct twi_mark {
    uint64_t batch;
    double submitted;
    twi_cost cost;
} twi_mark;

typedef struct twi_pace {
    double slowdown[TWI_LOADS];
    twi_mark marks[16]; /* oldest first */
    int count;
    twi_cost queued;  /* their sum */
    double run_start; /* when there was last no mark */
    twi_cost run;     /* of the marks that have finished since */
} twi_pace;

void twi_pace_init(twi_pace *pace, tnw_device_kind kind);

/* At worst, on this device. */
static inline double twi_pace_seconds(const twi_pace *pace, const twi_cost *cost) {
    return cost->most[0] * pace->slowdown[0] + cost->most[1] * pace->slowdown[1];
}

/* How many of the `left` workgroups of a kernel the next dispatch gets. */
int64_t twi_pace_slice(const twi_pace *pace, const twi_cost *cost, int64_t groups, int64_t left);

void twi_pace_submitted(twi_pace *pace, uint64_t batch, const twi_cost *cost);

/* Says that the batches up to this one are done. */
void twi_pace_finished(twi_pace *pace, uint64_t batch);

/* Whether so much is queued that the host should wait for the oldest mark. */
static inline bool twi_pace_is_ahead(const twi_pace *pace) {
    return pace->count > 1 && twi_pace_seconds(pace, &pace->queued) > 3 * TWI_SLICE_SECONDS;
}

/* Says that the host was held up this long by work of this cost at most. */
void twi_pace_waited(twi_pace *pace, const twi_cost *cost, double seconds);

#endif
