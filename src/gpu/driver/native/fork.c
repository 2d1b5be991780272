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

static void disown_runtime(void *user) {
    (void)user;
    runtime_is_inherited = true;
}

tnw_status twi_claim_runtime(twi_error *error) {
    static twi_fork_watcher watcher = {disown_runtime};
    twi_watch_forks(&watcher);
    if (runtime_is_inherited)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "%s", twi_inherited_gpu.message);
    return TNW_OK;
}

#ifdef __GLIBC__
static struct {
    bool is_due;
    int status;
} early_exit;

static void note_exit_status(int status, void *unused) {
    (void)unused;
    early_exit.is_due = true;
    early_exit.status = status;
}

static void exit_if_due(void) {
    if (!early_exit.is_due)
        return;
    fflush(NULL);
    _exit(early_exit.status);
}

/* Handlers run last to first, so this one comes just before the driver's. */
void twi_guard_childrens_exits(twi_native *native) { native->guards_exits = !atexit(exit_if_due); }

/* Only on_exit learns the status, but it would outlive a library that the parent unloads. */
static void guard_exit(void) { on_exit(note_exit_status, NULL); }
#else
void twi_guard_childrens_exits(twi_native *native) { (void)native; }
static void guard_exit(void) {}
#endif

static void disown_driver(void *user) {
    twi_native *native = user;
    if (native->guards_exits && !native->inherited)
        guard_exit();
    native->inherited = true;
    *native->base.failure = twi_inherited_gpu;
}

void twi_native_watch_forks(twi_native *native) {
    native->fork_watcher = (twi_fork_watcher){disown_driver, native};
    twi_watch_forks(&native->fork_watcher);
}
