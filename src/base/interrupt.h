/* Asking the caller, now and then, whether long work should stop. */
#ifndef TWI_BASE_INTERRUPT_H
#define TWI_BASE_INTERRUPT_H

#include "base/error.h"

#include <stdbool.h>

/* Each long call works on a copy of the context's. */
typedef struct twi_interrupt {
    bool (*should_stop)(void *user); /* or NULL */
    void *user;
    double next_time;
    bool stopped;
} twi_interrupt;

#define TWI_INTERRUPT_SECONDS 0.02

extern const twi_error twi_interrupted;

/* Asks at most every TWI_INTERRUPT_SECONDS, from that long after its first call, and remembers a
 * yes. NULL never stops. Only for the thread that called the library. */
bool twi_should_stop(twi_interrupt *interrupt);

tnw_status twi_check_interrupt(twi_interrupt *interrupt, twi_error *error);

#endif
