/* Calls that evaluate or wait. They let other threads run, and answer Ctrl-C. */
#include "core.h"

#define LOCKED_WAIT_SECONDS 0.02

PyObject *unlock_and_check(Device *device, tnw_status status) {
    if (status != TNW_OK)
        raise_status(status, tnw_last_error(device->ctx));
    unlock_device(device);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void drop_buffer(tnw_future *Py_UNUSED(future), void *buffer) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)buffer);
    PyGILState_Release(state);
}

typedef struct abandoned {
    tnw_future *future;
    PyObject *buffer;
} abandoned;

static void release_abandoned(void *resource) {
    abandoned *a = resource;
    tnw_future_then(a->future, drop_buffer, a->buffer);
    tnw_future_release(a->future);
    PyMem_Free(a);
}

/* The work goes on, so the future keeps the buffer that it writes to. This needs no lock. */
static void abandon(Device *device, tnw_future *future, PyObject *buffer) {
    abandoned *a = PyMem_Malloc(sizeof *a);
    Py_INCREF(buffer);
    if (a) { /* else a leak is the only safe way out */
        *a = (abandoned){future, buffer};
        release_soon(device, release_abandoned, a);
    }
}

/* Waits for a future, releases it and unlocks the device. Other threads have the device during a
 * long wait. `buffer` is what the future writes to, or None. */
static bool finish(Device *device, tnw_future *future, PyObject *buffer) {
    bool complete;
    WITHOUT_GIL(complete = tnw_future_poll(future, LOCKED_WAIT_SECONDS));
    while (!complete) {
        unlock_device(device);
        if (!nap() || !lock_device(device)) {
            abandon(device, future, buffer);
            return false;
        }
        WITHOUT_GIL(complete = tnw_future_poll(future, 0));
    }
    if (tnw_future_status(future) != TNW_OK)
        raise_status(tnw_future_status(future), tnw_future_error(future));
    tnw_future_release(future);
    unlock_device(device);
    return !PyErr_Occurred();
}

static PyObject *read_tensor(PyObject *Py_UNUSED(module), PyObject *x) {
    call c;
    if (!may_go_on() || !begin_call(&c, "T", &x, 1))
        return NULL;
    size_t bytes = tnw_nbytes(c.args[0].tensor);
    PyObject *buffer = PyByteArray_FromStringAndSize(NULL, 0);
    if (!buffer || PyByteArray_Resize(buffer, (Py_ssize_t)bytes) < 0) {
        Py_XDECREF(buffer);
        return finish_status(&c, TNW_ERROR_MEMORY);
    }
    char *out = PyByteArray_AsString(buffer);
    tnw_future *future;
    WITHOUT_GIL(future = tnw_read_async(c.args[0].tensor, out, bytes));
    ((Tensor *)x)->is_settled |= tnw_future_status(future) == TNW_OK;
    if (!finish(c.device, future, buffer))
        Py_CLEAR(buffer);
    end_call(&c);
    return buffer;
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    if (!parse_device(object, &device) || !lock_device(device))
        return NULL;
    tnw_future *future;
    WITHOUT_GIL(future = tnw_synchronize_async(device->ctx));
    return finish(device, future, Py_None) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *eval(PyObject *Py_UNUSED(module), PyObject *tensors) {
    call c;
    if (!may_go_on() || !begin_call(&c, "L", &tensors, 1))
        return NULL;
    tnw_status status;
    WITHOUT_GIL(status = tnw_eval(c.args[0].tensors, c.args[0].count));
    for (int i = 0; status == TNW_OK && i < c.args[0].count; i++)
        ((Tensor *)PyTuple_GetItem(c.args[0].object, i))->is_settled = true;
    return finish_status(&c, status);
}

static PyObject *wgsl(PyObject *Py_UNUSED(module), PyObject *tensors) {
    call c;
    if (!begin_call(&c, "L", &tensors, 1))
        return NULL;
    const char *text;
    WITHOUT_GIL(text = tnw_wgsl(c.args[0].tensors, c.args[0].count));
    PyObject *result = text ? PyUnicode_FromString(text)
                            : raise_status(TNW_ERROR_VALUE, tnw_last_error(c.device->ctx));
    unlock_device(c.device);
    end_call(&c);
    return result;
}

/* Locks two devices in one order for every thread, so that opposite copies cannot deadlock. */
static bool lock_both(Device *a, Device *b) {
    Device *first = (uintptr_t)a < (uintptr_t)b ? a : b, *second = first == a ? b : a;
    if (!lock_device(first))
        return false;
    if (first == second || lock_device(second))
        return true;
    unlock_device(first);
    return false;
}

static PyObject *to_device(PyObject *Py_UNUSED(module), PyObject *args) {
    Tensor *x;
    Device *target;
    if (!PyArg_ParseTuple(args, "O!O!", tensor_type, &x, device_type, &target) ||
        !lock_both(x->device, target))
        return NULL;
    tnw_tensor *value = value_of((PyObject *)x), *result;
    WITHOUT_GIL(result = tnw_to_device(value, target->ctx));
    PyObject *object = unlock_and_wrap(target, result);
    if (x->device != target)
        unlock_device(x->device);
    return object;
}

static PyObject *matmul_streamed(PyObject *Py_UNUSED(module), PyObject *const *args,
                                 Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DIppp", args, count))
        return NULL;
    const int64_t *sizes = c.args[1].integers;
    tnw_status status;
    WITHOUT_GIL(status = tnw_matmul_streamed(c.device->ctx, sizes[0], sizes[1], sizes[2],
                                             c.args[2].pointer, c.args[3].pointer,
                                             (float *)c.args[4].pointer));
    return finish_status(&c, status);
}

bool add_evaluation_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("read", read_tensor, METH_O),
                                      METHOD("synchronize", synchronize, METH_O),
                                      METHOD("eval", eval, METH_O),
                                      METHOD("wgsl", wgsl, METH_O),
                                      METHOD("matmul_streamed", matmul_streamed, METH_FASTCALL),
                                      METHOD("to_device", to_device, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
