/* A thread pool. Its threads start on first use, and sleep when idle. */
#ifndef TWI_CPU_THREADS_H
#define TWI_CPU_THREADS_H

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

#endif
