/* Running the tuner, and reading its results. */
#include "core.h"

static PyObject *describe(const tnw_tuned *t) {
    return Py_BuildValue("(sssdddd)", t->family, t->shape_class, t->variant, t->seconds,
                         t->start_seconds, t->flops_per_second, t->bytes_per_second);
}

/* What the callback or a signal handler raises stays set on this thread, and stops the tuner. */
static bool report(void *callback, int done, int total, const tnw_tuned *result) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (may_go_on())
        Py_XDECREF(PyObject_CallFunction(callback, "iiN", done, total, describe(result)));
    bool go_on = !PyErr_Occurred();
    PyGILState_Release(state);
    return go_on;
}

static PyObject *tune(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensors, *callback;
    call c;
    if (!PyArg_ParseTuple(args, "OO", &tensors, &callback) || !begin_call(&c, "L", &tensors, 1))
        return NULL;
    tnw_status status;
    WITHOUT_GIL(status = tnw_tune(c.args[0].tensors, c.args[0].count, report, callback));
    return finish_status(&c, status);
}

static PyObject *tune_standard(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    PyObject *callback;
    int quick;
    if (!PyArg_ParseTuple(args, "O!pO", device_type, &device, &quick, &callback) ||
        !lock_device(device))
        return NULL;
    tnw_status status;
    WITHOUT_GIL(status = tnw_tune_standard(device->ctx, quick, report, callback));
    return unlock_and_check(device, status);
}

static PyObject *tuned(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    if (!parse_device(object, &device) || !lock_device(device))
        return NULL;
    int count = tnw_tuned_count(device->ctx);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = describe(tnw_tuned_at(device->ctx, i));
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    unlock_device(device);
    return list;
}

static PyObject *tuned_export(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    if (!parse_device(object, &device) || !lock_device(device))
        return NULL;
    const char *text = tnw_tuned_export(device->ctx);
    PyObject *result = text ? PyUnicode_FromString(text)
                            : raise_status(TNW_ERROR_DEVICE, tnw_last_error(device->ctx));
    unlock_device(device);
    return result;
}

bool add_tuning_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("tune", tune, METH_VARARGS),
                                      METHOD("tune_standard", tune_standard, METH_VARARGS),
                                      METHOD("tuned", tuned, METH_O),
                                      METHOD("tuned_export", tuned_export, METH_O),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
