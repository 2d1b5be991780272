/* The library's arithmetic, and that of the WebGPU runtime under it, needs the default
 * floating-point mode: rounding to nearest, subnormals kept, and no traps. The caller's may be any.
 *
 * A compiler may move arithmetic on local values across these calls, so what is worked out between
 * them must come from another file's function, or end up in memory before the second. */
#ifndef TWI_BASE_SYSTEM_FLOAT_MODE_H
#define TWI_BASE_SYSTEM_FLOAT_MODE_H

#include <stdbool.h>

#ifdef __wasm__ /* It has one mode. */
typedef bool twi_float_mode;
static inline twi_float_mode twi_float_mode_enter(void) { return false; }
static inline void twi_float_mode_leave(twi_float_mode mode) { (void)mode; }
static inline twi_float_mode twi_float_mode_suspend(void) { return false; }
static inline void twi_float_mode_resume(twi_float_mode mode) { (void)mode; }
#else
/* Whether the call that gave it changed from the caller's mode to the library's, or back. */
typedef bool twi_float_mode;

/* Pairs nest. Leaving the outermost restores the caller's mode and exception flags. */
twi_float_mode twi_float_mode_enter(void);
void twi_float_mode_leave(twi_float_mode mode);

/* Around a call back into the caller, which runs in the caller's mode. */
twi_float_mode twi_float_mode_suspend(void);
void twi_float_mode_resume(twi_float_mode mode);
#endif

/* Runs a statement, which must not return, in the default mode. */
#define TWI_IN_DEFAULT_MODE(...)                                                                   \
    do {                                                                                           \
        twi_float_mode entered = twi_float_mode_enter();                                           \
        __VA_ARGS__;                                                                               \
        twi_float_mode_leave(entered);                                                             \
    } while (0)

#define TWI_IN_CALLERS_MODE(...)                                                                   \
    do {                                                                                           \
        twi_float_mode suspended = twi_float_mode_suspend();                                       \
        __VA_ARGS__;                                                                               \
        twi_float_mode_resume(suspended);                                                          \
    } while (0)

#endif
