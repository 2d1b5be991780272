/* What the thread pool needs of the system: threads, and a monitor, which is a lock with a
 * condition. */
#ifndef TWI_BASE_THREADS_SYSTEM_H
#define TWI_BASE_THREADS_SYSTEM_H

#include <stdbool.h>

#if defined(__wasm__) && !defined(__wasm_atomics__)
#define TWI_THREADLESS
#elif defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef HANDLE twi_thread_handle;

typedef struct twi_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} twi_monitor;
#else
#include <pthread.h>

typedef pthread_t twi_thread_handle;

typedef struct twi_monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} twi_monitor;
#endif

#ifndef TWI_THREADLESS
typedef struct twi_thread {
    void (*run)(struct twi_thread *self);
    twi_thread_handle handle;
    void *stack; /* if it is our own */
} twi_thread;

/* The new thread takes no signals that are meant for the process. */
bool twi_thread_start(twi_thread *thread);
void twi_thread_join(twi_thread *thread);
void twi_thread_yield(void);

bool twi_monitor_create(twi_monitor *monitor);
void twi_monitor_destroy(twi_monitor *monitor);
void twi_monitor_enter(twi_monitor *monitor);
void twi_monitor_leave(twi_monitor *monitor);
void twi_monitor_wait(twi_monitor *monitor);
void twi_monitor_wait_for(twi_monitor *monitor, double seconds); /* less than 1 */
void twi_monitor_wake_all(twi_monitor *monitor);
#endif

#endif
