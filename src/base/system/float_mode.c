/* Reading a control register takes a few cycles, and writing it far more, so only what differs is
 * written. */
#include "base/system/float_mode.h"

#ifndef __wasm__
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__)

/* The x87 unit counts too: the C library rounds by its mode when it parses and prints. */
typedef struct environment {
    uint32_t sse;
    uint16_t control, status;
} environment;

enum { FLAGS = 0x3f, SSE_DEFAULT = 0x1f80, X87_ROUNDING = 0xc00, X87_MASKS = 0x3f };

static void read_environment(environment *e) {
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1\n\tfnstsw %2"
                     : "=m"(e->sse), "=m"(e->control), "=m"(e->status));
}

static void change(const environment *from, const environment *to) {
    if (from->sse != to->sse)
        __asm__ volatile("ldmxcsr %0" : : "m"(to->sse));
    if (from->control == to->control && !((from->status ^ to->status) & FLAGS))
        return;
    uint16_t words[14]; /* Unlike fldcw, this way raises no exception that is pending. */
    __asm__ volatile("fnstenv %0" : "=m"(words));
    words[0] = to->control;
    words[2] = (uint16_t)((words[2] & ~FLAGS) | (to->status & FLAGS));
    __asm__ volatile("fldenv %0" : : "m"(words));
}

static void save_and_reset(environment *saved) {
    read_environment(saved);
    change(saved,
           &(environment){SSE_DEFAULT | (saved->sse & FLAGS),
                          (uint16_t)((saved->control & ~X87_ROUNDING) | X87_MASKS), saved->status});
}

static void restore(const environment *saved) {
    environment now;
    read_environment(&now);
    change(&now, saved);
}

#elif defined(__aarch64__) && defined(__GNUC__)

typedef struct environment {
    uint64_t control, status;
} environment;

static void read_environment(environment *e) {
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(e->control), "=r"(e->status));
}

static void save_and_reset(environment *saved) {
    read_environment(saved);
    if (saved->control)
        __asm__ volatile("msr fpcr, xzr");
}

static void restore(const environment *saved) {
    environment now;
    read_environment(&now);
    if (now.control != saved->control)
        __asm__ volatile("msr fpcr, %0" : : "r"(saved->control));
    if (now.status != saved->status)
        __asm__ volatile("msr fpsr, %0" : : "r"(saved->status));
}

#else
#include <fenv.h>

typedef fenv_t environment;

static void save_and_reset(environment *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static void restore(const environment *saved) { fesetenv(saved); }

#endif

static _Thread_local struct {
    bool inside;
    environment callers;
} thread;

twi_float_mode twi_float_mode_enter(void) {
    if (thread.inside)
        return false;
    thread.inside = true;
    save_and_reset(&thread.callers);
    return true;
}

void twi_float_mode_leave(twi_float_mode mode) {
    if (!mode)
        return;
    restore(&thread.callers);
    thread.inside = false;
}

twi_float_mode twi_float_mode_suspend(void) {
    bool inside = thread.inside;
    twi_float_mode_leave(inside);
    return inside;
}

void twi_float_mode_resume(twi_float_mode mode) {
    if (mode)
        twi_float_mode_enter();
}
#endif
