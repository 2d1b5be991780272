/* The thread pool where there are no threads, as in WebAssembly without shared memory. */
#include "base/threads/system.h"
#include "base/threads/threads.h"

#ifdef TWI_THREADLESS
struct twi_threads {
    int count;
};

static twi_threads only_the_caller = {1};

int twi_usable_processors(void) { return 1; }

twi_threads *twi_threads_create(int count) {
    (void)count;
    return &only_the_caller;
}

void twi_threads_destroy(twi_threads *threads) { (void)threads; }
int twi_threads_count(const twi_threads *threads) { return threads->count; }

void twi_threads_run(twi_threads *threads, twi_task task, void *user, int64_t tasks,
                     double seconds) {
    (void)threads, (void)seconds;
    for (int64_t i = 0; i < tasks; i++)
        task(user, i, 0);
}

/* Nothing else runs meanwhile that could want a kernel stopped. */
void twi_threads_heed(twi_threads *threads, twi_interrupt *interrupt) {
    (void)threads, (void)interrupt;
}

bool twi_threads_stopped(const twi_threads *threads) {
    (void)threads;
    return false;
}

bool twi_task_should_stop(twi_threads *threads, int number) {
    (void)threads, (void)number;
    return false;
}
#endif
