/* The driver in a forked child. The runtime and the GPU's own driver have lost their threads there,
 * and share their kernel objects with the parent, so the child must never call them. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for on_exit */
#include "gpu/driver/native/native.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __GLIBC__
#include <unistd.h>
#endif

const twi_error twi_inherited_gpu = {
    TNW_ERROR_DEVICE,
    "a forked process cannot use a GPU once its parent has looked for one: use the device 'cpu', "
    "or start a new program, as multiprocessing's 'spawn' method does"};

static atomic_bool runtime_is_inherited;

#ifdef __GLIBC__
static atomic_bool guards_exits;
static bool exit_is_due;
static int exit_status;

static void note_exit_status(int status, void *unused) {
    (void)unused;
    exit_is_due = true;
    exit_status = status;
}

static void exit_if_due(void) {
    if (!exit_is_due)
        return;
    fflush(NULL);
    _exit(exit_status);
}

/* Handlers run last to first, so this one comes just before the driver's. */
void twi_guard_childrens_exits(void) {
    if (atexit(exit_if_due) == 0)
        guards_exits = true;
}

/* Only on_exit learns the status, but it would outlive a library that the parent unloads. */
static void guard_own_exit(void) {
    if (guards_exits)
        on_exit(note_exit_status, NULL);
}
#else
void twi_guard_childrens_exits(void) {}
static void guard_own_exit(void) {}
#endif

static void disown_runtime(void *user) {
    (void)user;
    runtime_is_inherited = true;
    guard_own_exit();
}

tnw_status twi_claim_runtime(twi_error *error) {
    static twi_fork_watcher watcher = {disown_runtime};
    twi_watch_forks(&watcher);
    if (runtime_is_inherited)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "%s", twi_inherited_gpu.message);
    return TNW_OK;
}

static void disown_driver(void *user) {
    twi_native *native = user;
    native->inherited = true;
    *native->base.failure = twi_inherited_gpu;
}

void twi_native_watch_forks(twi_native *native) {
    native->fork_watcher = (twi_fork_watcher){disown_driver, native};
    twi_watch_forks(&native->fork_watcher);
}
