/* Where there are no threads, long work is done in slices: the same calls of twi_threads_run are
 * made again for each slice, and pass over the tasks that are done. */
#ifndef TWI_BASE_THREADS_SLICES_H
#define TWI_BASE_THREADS_SLICES_H

#include <stdint.h>

/* The runs that follow leave out their first `done` tasks. They do at least one more, and begin
 * none after `deadline`. */
void twi_slice_begin(int64_t done, double deadline);

/* Gives `done` for the next slice, or 0 if no task is left. */
int64_t twi_slice_end(void);

#endif
