/* The native driver in a forked child. The runtime and the GPU's driver have lost their threads
 * there, and share their kernel objects with the parent, so no call may reach them. */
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

bool twi_runtime_is_inherited(void) { return runtime_is_inherited; }

tnw_status twi_claim_runtime(twi_error *error) {
    static twi_fork_watcher watcher = {disown_runtime};
    twi_watch_forks(&watcher);
    return runtime_is_inherited ? twi_refuse_inherited(error) : TNW_OK;
}

static void disown_driver(void *user) {
    twi_driver *driver = user;
    driver->inherited = true;
    *driver->failure = twi_inherited_gpu;
}

void twi_driver_watch_forks(twi_driver *driver) {
    driver->fork_watcher = (twi_fork_watcher){disown_driver, driver};
    twi_watch_forks(&driver->fork_watcher);
}
