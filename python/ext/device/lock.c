/* Who may use a context: one thread at a time. */
#include "core.h"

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

bool is_exiting_thread(void) { return exiting_thread == PyThread_get_thread_ident(); }

/* A list in which another thread puts an exception's class, to cancel this one's work; or NULL. */
static _Thread_local PyObject *cancellations;

static PyObject *set_cancellations(PyObject *Py_UNUSED(module), PyObject *list) {
    if (list != Py_None && !PyList_Check(list))
        return raise_status(TNW_ERROR_TYPE, "expected a list or None");
    PyObject *old = cancellations;
    cancellations = list == Py_None ? NULL : Py_NewRef(list);
    Py_XDECREF(old);
    return Py_NewRef(Py_None);
}

/* Like Ctrl-C it raises once, so that the work can clean up. */
static bool check_not_cancelled(void) {
    if (!cancellations || !PyList_Size(cancellations))
        return true;
    PyObject *exception = PyObject_CallMethod(cancellations, "pop", NULL);
    if (exception)
        PyErr_SetNone(exception);
    Py_XDECREF(exception);
    return false;
}

bool may_go_on(void) {
    return !PyErr_Occurred() && PyErr_CheckSignals() == 0 && check_not_cancelled();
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
    end_turn(device);
}

/* Takes the lock. While recording, refuses any other device: work there would be left out of the
 * program, and could deadlock. */
static bool acquire(Device *device, const call *visit) {
    Device *reserved = recording_device();
    if (!reserved)
        return enter_device(device, visit);
    if (reserved != device)
        PyErr_Format(
            PyExc_ValueError,
            "a function compiled for %R cannot use another device, %R: see compile's device=",
            (PyObject *)reserved, (PyObject *)device);
    return reserved == device;
}

/* Takes the lock once no fork is under way. It waits unlocked, as the fork may need the device. */
static bool acquire_between_forks(Device *device, const call *visit) {
    while (acquire(device, visit)) {
        if (device->host || !must_wait_for_fork())
            return true;
        if (!recording_device())
            end_turn(device);
        if (!nap())
            return false;
    }
    return false;
}

bool lock_device(Device *device) { return lock_for_visit(device, NULL); }

bool lock_for_visit(Device *device, const call *visit) {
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
    if (!acquire_between_forks(device, visit))
        return false;
    device->owner = thread;
    return true;
}

void unlock_device(Device *device) {
    if (device->host) { /* The orphans may be in the host's plan. */
        end_visit(device);
        return;
    }
    while (device->orphans) {
        struct orphan *orphan = device->orphans;
        device->orphans = orphan->next;
        orphan->release(orphan->resource);
        PyMem_Free(orphan);
    }
    device->owner = 0;
    if (!device->recording && !device->callbacks)
        end_turn(device);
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
    static PyMethodDef functions[] = {METHOD("before_exit", before_exit, METH_NOARGS),
                                      METHOD("set_cancellations", set_cancellations, METH_O),
                                      {0}};
    reserved_device = PyThread_tss_alloc();
    if (!reserved_device || PyThread_tss_create(reserved_device) != 0) {
        PyErr_NoMemory();
        return false;
    }
    return PyModule_AddFunctions(module, functions) == 0;
}
