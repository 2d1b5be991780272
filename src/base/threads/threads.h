/* A thread pool. Its threads start on first use, also in a forked child, and sleep when idle. */
#ifndef TWI_BASE_THREADS_THREADS_H
#define TWI_BASE_THREADS_THREADS_H

#include "base/interrupt.h"

#include <stdint.h>

typedef struct twi_threads twi_threads;

/* The processors that this process may run on. */
int twi_usable_processors(void);

/* `count` includes the caller's thread. NULL when out of memory. */
twi_threads *twi_threads_create(int count);
void twi_threads_destroy(twi_threads *threads);
int twi_threads_count(const twi_threads *threads);

/* `worker` is below the pool's count, and no two tasks that run at once share one. */
typedef void (*twi_task)(void *user, int64_t task, int worker);

/* Runs tasks 0 to `tasks` - 1 in any order, and returns when all are done. If `seconds`, a guess at
 * their total time, is too short to be worth sharing, they run on the caller's thread. Never fails:
 * if threads cannot start, fewer do the work. */
void twi_threads_run(twi_threads *threads, twi_task task, void *user, int64_t tasks,
                     double seconds);

/* Has the runs that follow heed `interrupt`, which may be NULL. Once it says to stop, they leave
 * out the tasks that have not begun. */
void twi_threads_heed(twi_threads *threads, twi_interrupt *interrupt);
bool twi_threads_stopped(const twi_threads *threads);

/* A task that may be long asks this every few milliseconds, with its worker's number. */
bool twi_task_should_stop(twi_threads *threads, int number);

#endif
