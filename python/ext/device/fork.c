/* What a fork does to the open devices. It waits until no other thread is inside a call on a CPU
 * device, so that the child finds each in one piece. A GPU is of no use to the child anyway. */
#include "core.h"

#define NAP_MICROSECONDS 1000

static Device *devices;

static unsigned long forking_thread; /* or 0 */
static bool fork_is_ready;           /* no other thread is using a CPU device */
static PyThread_type_lock never_free;

void list_device(Device *device) {
    device->next = devices;
    devices = device;
}

void unlist_device(Device *device) {
    Device **link = &devices;
    while (*link && *link != device)
        link = &(*link)->next;
    if (*link)
        *link = device->next;
}

static bool is_cpu(const Device *device) {
    return tnw_context_device(device->ctx)->kind == TNW_DEVICE_CPU;
}

void doze(void) { WITHOUT_GIL(PyThread_acquire_lock_timed(never_free, NAP_MICROSECONDS, 0)); }

bool nap(void) {
    doze();
    return may_go_on();
}

/* Until the fork is ready, a thread that holds a device may go on, since a call that the fork is
 * waiting for may itself be waiting for that device. */
bool must_wait_for_fork(void) {
    unsigned long thread = PyThread_get_thread_ident();
    if (!forking_thread || forking_thread == thread)
        return false;
    bool holds_device = recording_device() != NULL;
    for (const Device *device = devices; device; device = device->next)
        holds_device |= device->owner == thread;
    return fork_is_ready || !holds_device;
}

static bool another_uses_cpu(unsigned long thread) {
    for (const Device *device = devices; device; device = device->next)
        if (device->owner && device->owner != thread && !device->disowned && is_cpu(device))
            return true;
    return false;
}

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    unsigned long thread = PyThread_get_thread_ident();
    while (forking_thread && forking_thread != thread)
        if (!nap())
            return NULL;
    forking_thread = thread;
    while (another_uses_cpu(thread))
        if (!nap())
            return NULL;
    fork_is_ready = true;
    return Py_NewRef(Py_None);
}

static PyObject *after_fork_in_parent(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    if (forking_thread == PyThread_get_thread_ident()) {
        forking_thread = 0;
        fork_is_ready = false;
    }
    return Py_NewRef(Py_None);
}

/* In the child, frees a device from a thread that the fork left behind: ends its turn, and
 * abandons that thread's recording and scopes. */
static void take_over(Device *device) {
    device->taken = false;
    if (device->recording)
        abandon_recording(device);
    device->recording = NULL;
    device->captured = NULL; /* not released, as that could close devices under this loop */
    if (device->callbacks)
        tnw_scope_end(device->outermost);
    device->callbacks = 0;
}

static PyObject *after_fork_in_child(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    unsigned long thread = PyThread_get_thread_ident();
    forking_thread = 0;
    fork_is_ready = false;
    for (Device *device = devices; device; device = device->next) {
        device->line = NULL;
        if (device->disowned)
            continue;
        if (!is_cpu(device))
            device->disowned =
                "a forked process cannot use its parent's GPU: use the device 'cpu', "
                "or start processes with multiprocessing's 'spawn' method";
        else if (device->owner && device->owner != thread)
            device->disowned = "another thread was using this device when the process was forked";
        else if (!device->owner && recording_device() != device)
            take_over(device);
    }
    return Py_NewRef(Py_None);
}

bool add_fork_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        METHOD("before_fork", before_fork, METH_NOARGS),
        METHOD("after_fork_in_parent", after_fork_in_parent, METH_NOARGS),
        METHOD("after_fork_in_child", after_fork_in_child, METH_NOARGS),
        {0}};
    never_free = PyThread_allocate_lock();
    if (!never_free) {
        PyErr_NoMemory();
        return false;
    }
    PyThread_acquire_lock(never_free, NOWAIT_LOCK);
    return PyModule_AddFunctions(module, functions) == 0;
}
