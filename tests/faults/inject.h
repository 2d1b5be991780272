/* Makes the library's calls fail, and counts what it holds. The linker's --wrap stands between the
 * library and its allocator and clock, and the driver gets other tables of functions, so the
 * library needs no hooks. */
#ifndef TESTS_INJECT_H
#define TESTS_INJECT_H

#include <tenweft/tenweft.h>

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_HOST_ONCE,     /* one allocation fails, or one thread does not start */
    FAULT_HOST_ONWARDS,  /* and so does each one after it */
    FAULT_DEVICE_MEMORY, /* a driver call runs out of memory, and so does each one after it */
    FAULT_DEVICE_ERROR,  /* one driver call is refused, at once or through its callback */
    FAULT_DEVICE_LOST,
    FAULT_KINDS
} fault_kind;

/* Lets `skipped` calls of that kind pass, and fails the next. */
void fault_arm(fault_kind kind, long skipped);
void fault_disarm(void);

/* The name of the call that failed first since the fault was armed, or NULL. */
const char *fault_struck(void);

/* For the wrappers: whether this call, which can have a fault of this kind, has it now. */
bool fault_is_due(fault_kind kind, const char *call);

/* Has each reading of the clock add this much, so that runs repeat; 0 is the real clock. */
void fault_set_tick(double seconds);

typedef struct holdings {
    long blocks, bytes; /* on the host */
    long buffers, buffer_bytes;
    long handles; /* of the driver's other objects */
} holdings;

extern holdings held;

/* ---- inject_driver.c ---- */

/* Later contexts open on this one's device and share compiled pipelines, which makes a new context
 * cheap. NULL ends that. */
void fault_share_device(tnw_context *ctx);

/* A wrapped driver call that has not yet had each fault that it can have, or NULL. */
const char *fault_spared_call(void);

/* Declares both names that --wrap gives a function, and begins the wrapper's definition. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

#endif
