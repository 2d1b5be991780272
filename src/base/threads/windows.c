/* Threads on Windows. */
#include "base/threads/system.h"
#include "base/threads/threads.h"

#ifdef _WIN32
#include <process.h>

int twi_usable_processors(void) {
    DWORD_PTR mask, system_mask;
    /* The mask is empty if the process spans several groups of processors. */
    if (GetProcessAffinityMask(GetCurrentProcess(), &mask, &system_mask) && mask)
        return __builtin_popcountll(mask);
    DWORD active = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return active > 1 ? (int)active : 1;
}

static unsigned __stdcall enter(void *argument) {
    twi_thread *thread = argument;
    thread->run(thread);
    return 0;
}

bool twi_thread_start(twi_thread *thread) {
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter, thread, 0, NULL);
    return thread->handle != NULL;
}

void twi_thread_join(twi_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void twi_thread_yield(void) { SwitchToThread(); }

bool twi_monitor_create(twi_monitor *monitor) {
    InitializeSRWLock(&monitor->lock);
    InitializeConditionVariable(&monitor->changed);
    return true;
}

void twi_monitor_destroy(twi_monitor *monitor) { (void)monitor; }
void twi_monitor_enter(twi_monitor *monitor) { AcquireSRWLockExclusive(&monitor->lock); }
void twi_monitor_leave(twi_monitor *monitor) { ReleaseSRWLockExclusive(&monitor->lock); }

void twi_monitor_wait(twi_monitor *monitor) {
    SleepConditionVariableSRW(&monitor->changed, &monitor->lock, INFINITE, 0);
}

void twi_monitor_wait_for(twi_monitor *monitor, double seconds) {
    SleepConditionVariableSRW(&monitor->changed, &monitor->lock, (DWORD)(seconds * 1e3), 0);
}

void twi_monitor_wake_all(twi_monitor *monitor) { WakeAllConditionVariable(&monitor->changed); }
#endif
