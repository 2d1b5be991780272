/* Who may use a context: one thread at a time. */
#include "core.h"

#define SIGNAL_CHECK_MICROSECONDS 20000

struct orphan {
    void (*release)(void *);
    void *resource;
    struct orphan *next;
};

static unsigned long exiting_thread;
static Py_tss_t *reserved_device;

bool claim_driver(void) {
    /* A daemon thread must not be inside the driver while the process unloads it. */
    if (exiting_thread && exiting_thread != PyThread_get_thread_ident()) {
        PyErr_SetNone(PyExc_SystemExit);
        return false;
    }
    return true;
}

static bool wait_for_lock(Device *device) {
    for (;;) {
        PyLockStatus status;
        WITHOUT_GIL(status =
                        PyThread_acquire_lock_timed(device->lock, SIGNAL_CHECK_MICROSECONDS, 0));
        if (status == PY_LOCK_ACQUIRED)
            return true;
        if (PyErr_CheckSignals() < 0)
            return false;
    }
}

Device *recording_device(void) { return PyThread_tss_get(reserved_device); }

bool reserve_device(Device *device, struct program *recording) {
    if (PyThread_tss_set(reserved_device, device) != 0)
        return false;
    device->recording = recording;
    return true;
}

void end_reservation(Device *device) {
    (void)PyThread_tss_set(reserved_device, NULL);
    device->recording = NULL;
    PyThread_release_lock(device->lock);
}

/* Takes the lock. While recording, refuses any other device: work there would be left out of the
 * program, and could deadlock. */
static bool acquire(Device *device) {
    Device *reserved = recording_device();
    if (!reserved)
        return PyThread_acquire_lock(device->lock, NOWAIT_LOCK) || wait_for_lock(device);
    if (reserved != device)
        PyErr_Format(
            PyExc_ValueError,
            "a function compiled for %R cannot use another device, %R: see compile's device=",
            (PyObject *)reserved, (PyObject *)device);
    return reserved == device;
}

/* Takes the lock once no fork is under way. It waits unlocked, as the fork may need the device. */
static bool acquire_between_forks(Device *device) {
    while (acquire(device)) {
        if (!must_wait_for_fork())
            return true;
        if (!recording_device())
            PyThread_release_lock(device->lock);
        if (!nap())
            return false;
    }
    return false;
}

bool lock_device(Device *device) {
    if (!claim_driver())
        return false;
    if (device->disowned) {
        PyErr_SetString(PyExc_RuntimeError, device->disowned);
        return false;
    }
    unsigned long thread = PyThread_get_thread_ident();
    if (device->owner == thread) {
        PyErr_SetString(
            PyExc_RuntimeError,
            "a callback, signal handler or finalizer cannot use the device that it interrupted");
        return false;
    }
    if (!acquire_between_forks(device))
        return false;
    device->owner = thread;
    return true;
}

void unlock_device(Device *device) {
    while (device->orphans) {
        struct orphan *orphan = device->orphans;
        device->orphans = orphan->next;
        orphan->release(orphan->resource);
        PyMem_Free(orphan);
    }
    device->owner = 0;
    if (!device->recording && !device->callbacks)
        PyThread_release_lock(device->lock);
}

PyObject *call_back(Device *device, PyObject *function, PyObject *first, PyObject *second) {
    Device *reserved = recording_device();
    if (PyThread_tss_set(reserved_device, device) != 0)
        return PyErr_NoMemory();
    device->callbacks++;
    device->owner = 0;
    PyObject *result = PyObject_CallFunctionObjArgs(function, first, second, NULL);
    device->owner = PyThread_get_thread_ident();
    device->callbacks--;
    (void)PyThread_tss_set(reserved_device, reserved);
    return result;
}

void release_soon(Device *device, void (*release)(void *), void *resource) {
    if (device->disowned)
        return;
    /* No thread becomes the owner without the GIL, which this one holds. */
    if (!device->owner) {
        release(resource);
        return;
    }
    struct orphan *orphan = PyMem_Malloc(sizeof *orphan);
    if (!orphan)
        return; /* a leak is the only safe way out */
    *orphan = (struct orphan){release, resource, device->orphans};
    device->orphans = orphan;
}

static void release_tensor(void *handle) { tnw_release(handle); }

void release_handle(Device *device, tnw_tensor *handle) {
    release_soon(device, release_tensor, handle);
}

static PyObject *before_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    exiting_thread = PyThread_get_thread_ident();
    return Py_NewRef(Py_None);
}

bool add_lock_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("before_exit", before_exit, METH_NOARGS), {0}};
    reserved_device = PyThread_tss_alloc();
    if (!reserved_device || PyThread_tss_create(reserved_device) != 0) {
        PyErr_NoMemory();
        return false;
    }
    return PyModule_AddFunctions(module, functions) == 0;
}
