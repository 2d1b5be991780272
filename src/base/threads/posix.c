/* Threads on POSIX systems. */
#ifdef __linux__
#define _GNU_SOURCE /* NOLINT: the C library's own switch, for sched_getaffinity */
#endif

#include "base/threads/system.h"
#include "base/threads/threads.h"

#if !defined(_WIN32) && !defined(TWI_THREADLESS)
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* musl and macOS give a thread far less by default. */
enum { STACK_BYTES = 2 << 20, GUARD_BYTES = 64 << 10 };

int twi_usable_processors(void) {
#ifdef __linux__
    cpu_set_t mask[8]; /* one holds only 1024 processors */
    if (sched_getaffinity(0, sizeof mask, mask) == 0)
        return CPU_COUNT_S(sizeof mask, mask);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 1 ? (int)online : 1;
}

static void *enter(void *argument) {
    twi_thread *thread = argument;
    thread->run(thread);
    return NULL;
}

#ifdef __linux__
/* In a forked child, glibc would hand out the stack, and with it the identity, of a thread of the
 * parent's. Mesa joins its threads at exit, and would then wait for ours. */
static bool make_stack(twi_thread *thread, pthread_attr_t *attributes) {
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    thread->stack = stack;
    return mprotect(stack, GUARD_BYTES, PROT_NONE) == 0 &&
           pthread_attr_setstack(attributes, (char *)stack + GUARD_BYTES,
                                 STACK_BYTES - GUARD_BYTES) == 0;
}
#else
static bool make_stack(twi_thread *thread, pthread_attr_t *attributes) {
    (void)thread;
    return pthread_attr_setstacksize(attributes, STACK_BYTES) == 0;
}
#endif

static void free_stack(twi_thread *thread) {
    if (thread->stack)
        munmap(thread->stack, STACK_BYTES);
    thread->stack = NULL;
}

bool twi_thread_start(twi_thread *thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    /* A thread inherits its mask. Its own faults must still reach crash handlers. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = make_stack(thread, &attributes) &&
                   pthread_create(&thread->handle, &attributes, enter, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!started)
        free_stack(thread);
    return started;
}

void twi_thread_join(twi_thread *thread) {
    pthread_join(thread->handle, NULL);
    free_stack(thread);
}

void twi_thread_yield(void) { sched_yield(); }

bool twi_monitor_create(twi_monitor *monitor) {
    if (pthread_mutex_init(&monitor->lock, NULL) != 0)
        return false;
    if (pthread_cond_init(&monitor->changed, NULL) == 0)
        return true;
    pthread_mutex_destroy(&monitor->lock);
    return false;
}

void twi_monitor_destroy(twi_monitor *monitor) {
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->lock);
}

void twi_monitor_enter(twi_monitor *monitor) { pthread_mutex_lock(&monitor->lock); }
void twi_monitor_leave(twi_monitor *monitor) { pthread_mutex_unlock(&monitor->lock); }
void twi_monitor_wait(twi_monitor *monitor) {
    pthread_cond_wait(&monitor->changed, &monitor->lock);
}

void twi_monitor_wait_for(twi_monitor *monitor, double seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(&monitor->changed, &monitor->lock, &until);
}

void twi_monitor_wake_all(twi_monitor *monitor) { pthread_cond_broadcast(&monitor->changed); }
#endif
