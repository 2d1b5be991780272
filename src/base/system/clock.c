#include "base/system/clock.h"

#ifdef _WIN32
#include <windows.h>

double twi_now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

void twi_sleep(double seconds) { Sleep((DWORD)(seconds * 1e3)); }

#elif defined(__wasm__)
__attribute__((import_module("host"), import_name("now"))) double twi_js_now(void);

double twi_now(void) { return twi_js_now(); }

/* JavaScript's thread cannot sleep. */
void twi_sleep(double seconds) { (void)seconds; }

#else
#include <time.h>

double twi_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void twi_sleep(double seconds) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}
#endif
