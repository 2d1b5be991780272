/* The thread pool. The caller opens a round, claims tasks like any worker, and closes the round. It
 * waits only for the workers that joined, so one that is slow to wake holds nothing up. */
#include "base/threads/threads.h"

#include "base/system/clock.h"
#include "base/system/float_mode.h"
#include "base/system/fork.h"
#include "base/threads/system.h"

#ifndef TWI_THREADLESS
#include <stdatomic.h>
#include <stdlib.h>

/* Work shorter than this is over before another thread can help. */
static const double least_shared_seconds = 20e-6;
/* Long enough to bridge the gap between two kernels. */
static const double spin_seconds = 100e-6;

/* A place to wait for a change in the pool's atomics. */
typedef struct gate {
    twi_monitor monitor;
    atomic_int sleepers;
} gate;

typedef struct worker {
    twi_thread thread;
    twi_threads *pool;
    int number;
} worker;

struct twi_threads {
    int count, started;
    twi_fork_watcher fork_watcher;
    twi_interrupt *interrupt;
    atomic_bool interrupted;
    gate for_work, for_workers;
    atomic_bool stopping;
    atomic_int joined;
    atomic_uint round; /* odd while one is open; the fields below change only between rounds */
    twi_task task;
    void *user;
    int64_t tasks;
    _Atomic int64_t next_task;
    worker workers[];
};

typedef bool (*condition)(twi_threads *pool, unsigned round);

static bool spin(condition holds, twi_threads *pool, unsigned round) {
    for (double until = twi_now() + spin_seconds; twi_now() < until; twi_thread_yield())
        if (holds(pool, round))
            return true;
    return false;
}

static void wait_at(gate *g, condition holds, twi_threads *pool, unsigned round) {
    if (spin(holds, pool, round))
        return;
    twi_monitor_enter(&g->monitor);
    g->sleepers++;
    while (!holds(pool, round))
        twi_monitor_wait(&g->monitor);
    g->sleepers--;
    twi_monitor_leave(&g->monitor);
}

/* Follows the change. A sleeper counts itself before it looks, so one of the two sees the other. */
static void wake(gate *g) {
    if (g->sleepers == 0)
        return;
    twi_monitor_enter(&g->monitor);
    twi_monitor_leave(&g->monitor);
    twi_monitor_wake_all(&g->monitor);
}

static bool has_news(twi_threads *pool, unsigned last_round) {
    unsigned round = pool->round;
    return (round % 2 && round != last_round) || pool->stopping;
}

static bool all_left(twi_threads *pool, unsigned round) {
    (void)round;
    return pool->joined == 0;
}

void twi_threads_heed(twi_threads *threads, twi_interrupt *interrupt) {
    threads->interrupt = interrupt;
    atomic_store_explicit(&threads->interrupted, false, memory_order_relaxed);
}

bool twi_threads_stopped(const twi_threads *threads) { return threads->interrupted; }

/* Worker 0 is the caller's thread. */
bool twi_task_should_stop(twi_threads *threads, int number) {
    if (number == 0 && twi_should_stop(threads->interrupt))
        threads->interrupted = true;
    return threads->interrupted;
}

/* The last tasks may be long, and only this thread can ask whether to stop them. */
static void wait_for_workers(twi_threads *pool) {
    gate *g = &pool->for_workers;
    for (bool left = spin(all_left, pool, 0); !left; left = all_left(pool, 0)) {
        twi_monitor_enter(&g->monitor);
        g->sleepers++;
        if (!all_left(pool, 0))
            twi_monitor_wait_for(&g->monitor, TWI_INTERRUPT_SECONDS);
        g->sleepers--;
        twi_monitor_leave(&g->monitor);
        twi_task_should_stop(pool, 0);
    }
}

static void claim_tasks(twi_threads *pool, int number) {
    for (int64_t i = pool->next_task++; i < pool->tasks && !twi_task_should_stop(pool, number);
         i = pool->next_task++)
        pool->task(pool->user, i, number);
}

static void serve(twi_thread *thread) {
    worker *self = (worker *)thread;
    twi_threads *pool = self->pool;
    twi_float_mode_enter(); /* for good: not every system hands on the creator's mode */
    for (unsigned round = 0;;) {
        wait_at(&pool->for_work, has_news, pool, round);
        if (pool->stopping)
            return;
        pool->joined++;
        round = pool->round;
        if (round % 2)
            claim_tasks(pool, self->number);
        if (--pool->joined == 0)
            wake(&pool->for_workers);
    }
}

static void start_workers(twi_threads *pool, int64_t tasks) {
    while (pool->started + 1 < pool->count && pool->started + 1 < tasks) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.thread.run = serve, .pool = pool, .number = pool->started + 1};
        if (!twi_thread_start(&next->thread))
            return;
        pool->started++;
    }
}

/* In a forked child the workers are gone, with their tasks and whatever they had locked. */
static void forget_workers(void *user) {
    twi_threads *pool = user;
    pool->started = 0;
    pool->joined = 0;
    pool->for_work.sleepers = pool->for_workers.sleepers = 0;
    pool->interrupted = true;
    if (!twi_monitor_create(&pool->for_work.monitor) ||
        !twi_monitor_create(&pool->for_workers.monitor))
        pool->count = 1;
}

twi_threads *twi_threads_create(int count) {
    twi_threads *pool = calloc(1, sizeof *pool + (size_t)(count - 1) * sizeof(worker));
    if (!pool)
        return NULL;
    pool->count = count;
    if (twi_monitor_create(&pool->for_work.monitor)) {
        if (twi_monitor_create(&pool->for_workers.monitor)) {
            pool->fork_watcher = (twi_fork_watcher){forget_workers, pool};
            twi_watch_forks(&pool->fork_watcher);
            return pool;
        }
        twi_monitor_destroy(&pool->for_work.monitor);
    }
    free(pool);
    return NULL;
}

void twi_threads_destroy(twi_threads *threads) {
    if (!threads)
        return;
    twi_unwatch_forks(&threads->fork_watcher);
    threads->stopping = true;
    wake(&threads->for_work);
    for (int i = 0; i < threads->started; i++)
        twi_thread_join(&threads->workers[i].thread);
    twi_monitor_destroy(&threads->for_work.monitor);
    twi_monitor_destroy(&threads->for_workers.monitor);
    free(threads);
}

int twi_threads_count(const twi_threads *threads) { return threads->count; }

void twi_threads_run(twi_threads *threads, twi_task task, void *user, int64_t tasks,
                     double seconds) {
    if (threads->count == 1 || tasks < 2 || seconds < least_shared_seconds) {
        for (int64_t i = 0; i < tasks && !threads->interrupted; i++) {
            task(user, i, 0);
            if (i + 1 < tasks)
                twi_task_should_stop(threads, 0);
        }
        return;
    }
    threads->task = task;
    threads->user = user;
    threads->tasks = tasks;
    threads->next_task = 0;
    threads->round = (threads->round + 1) | 1; /* a fork may have left the last one open */
    wake(&threads->for_work);
    start_workers(threads, tasks);
    claim_tasks(threads, 0);
    threads->round++;
    wait_for_workers(threads);
}
#endif
