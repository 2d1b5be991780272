/* The driver in a forked child. The runtime and the GPU's own driver have lost their threads there,
 * and share their kernel objects with the parent, so the child must never call them. */
#include "gpu/driver/native/native.h"

#include <stdatomic.h>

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

static void disown_driver(void *user) {
    twi_native *native = user;
    native->inherited = true;
    *native->base.failure = twi_inherited_gpu;
}

void twi_native_watch_forks(twi_native *native) {
    native->fork_watcher = (twi_fork_watcher){disown_driver, native};
    twi_watch_forks(&native->fork_watcher);
}
