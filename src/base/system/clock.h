/* Time. */
#ifndef TWI_BASE_SYSTEM_CLOCK_H
#define TWI_BASE_SYSTEM_CLOCK_H

/* Seconds from some fixed point; never falls. */
double twi_now(void);

void twi_sleep(double seconds);

#endif
