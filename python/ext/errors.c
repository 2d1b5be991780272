/* Status codes as Python's ordinary exceptions. */
#include "core.h"

static PyObject *exception_for(tnw_status status) {
    switch (status) {
    case TNW_ERROR_VALUE:
    case TNW_ERROR_FORMAT:
    case TNW_ERROR_UNSUPPORTED:
        return PyExc_ValueError;
    case TNW_ERROR_TYPE:
        return PyExc_TypeError;
    case TNW_ERROR_INDEX:
        return PyExc_IndexError;
    case TNW_ERROR_MEMORY:
        return PyExc_MemoryError;
    case TNW_ERROR_IO:
        return PyExc_OSError;
    default:
        return PyExc_RuntimeError;
    }
}

PyObject *raise_status(tnw_status status, const char *message) {
    /* Unlike PyErr_SetString, this takes a message that quotes broken UTF-8. */
    return PyErr_Occurred() ? NULL : PyErr_Format(exception_for(status), "%s", message);
}

bool wrong_type(const char *wanted, PyObject *got) {
    PyErr_Format(PyExc_TypeError, "expected %s, got %R", wanted, (PyObject *)Py_TYPE(got));
    return false;
}
