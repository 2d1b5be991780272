/* The tuner, as the rest of the library sees it. */
#ifndef TWI_GPU_TUNER_TUNER_H
#define TWI_GPU_TUNER_TUNER_H

#include "gpu/gpu.h"

/* Reads the environment and the stored results into `gpu->tuner`. The device's info must be set. */
tnw_status twi_tuner_open(twi_gpu *gpu, twi_error *error);
void twi_tuner_close(twi_gpu *gpu); /* also if it never opened */

/* A choice among integers, such as a custom kernel's workgroup sizes. */
typedef struct twi_choice {
    const char *key; /* names the work and its shape class: printable ASCII, under 200 bytes */
    const int *values;
    int count;
    int fallback; /* the value without tuning */
    /* Records the dispatches of one run with this value, on scratch memory. A failure other than
     * a lost device drops the value. NULL if no race is possible. */
    tnw_status (*record)(void *user, int value, twi_error *error);
    /* Runs the value and checks its result; an error drops it. The fallback comes first. */
    void (*verify)(void *user, int value, twi_done done);
    void *user;
} twi_choice;

/* Gives the stored winner; else, while tuning is active, the winner of a race; else the fallback.
 * Only a race calls back, so the callbacks can make their scratch memory on first need. */
tnw_status twi_tuner_choose(twi_gpu *gpu, const twi_choice *choice, int *value, twi_error *error);

/* Whether the choice has a result, which then becomes the latest. */
bool twi_tuner_recall(twi_gpu *gpu, const twi_choice *choice);

/* Races the choice unless it has a result. Borrows it until `done`. */
void twi_tuner_race_choice(twi_gpu *gpu, const twi_choice *choice, twi_done done);

#endif
