/* The thread pool where there are no threads, as in WebAssembly without shared memory. */
#include "base/system/clock.h"
#include "base/threads/slices.h"
#include "base/threads/system.h"
#include "base/threads/threads.h"

#ifdef TWI_THREADLESS
struct twi_threads {
    int count;
};

static twi_threads only_the_caller = {1};

/* Tasks are numbered on through the runs of a slice. */
static struct slice {
    bool is_open;
    int64_t first, seen, paused_at;
    double deadline;
} slice;

void twi_slice_begin(int64_t done, double deadline) {
    slice = (struct slice){true, done, .deadline = deadline};
}

int64_t twi_slice_end(void) {
    int64_t done = slice.paused_at;
    slice = (struct slice){0};
    return done;
}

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
    int64_t start = slice.seen;
    slice.seen += tasks;
    for (int64_t i = slice.first > start ? slice.first - start : 0; i < tasks && !slice.paused_at;
         i++) {
        if (slice.is_open && start + i > slice.first && twi_now() >= slice.deadline)
            slice.paused_at = start + i;
        else
            task(user, i, 0);
    }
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
