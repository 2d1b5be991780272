/* Status codes as Python's ordinary exceptions. */
#include "core.h"

#include <errno.h>
#include <string.h>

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

/* A failed system call's message ends in the text of its errno. 0 if it is none of these. */
static int errno_in(const char *message) {
    static const int causes[] = {EACCES, EPERM, ENOENT, ENOTDIR, EISDIR, ELOOP,
                                 EROFS,  EPIPE, ENOSPC, EFBIG,   EMFILE};
    const char *colon = strrchr(message, ':');
    for (int i = 0; colon && colon[1] && i < COUNT(causes); i++)
        if (!strcmp(colon + 2, strerror(causes[i])))
            return causes[i];
    return 0;
}

PyObject *raise_status(tnw_status status, const char *message) {
    if (PyErr_Occurred())
        return NULL;
    /* Unlike PyErr_SetString, these take a message that quotes broken UTF-8. */
    int cause = status == TNW_ERROR_IO ? errno_in(message) : 0;
    if (!cause)
        return PyErr_Format(exception_for(status), "%s", message);
    /* Given an errno, OSError makes the subclass that fits, such as PermissionError. */
    PyObject *exception =
        PyObject_CallFunction(PyExc_OSError, "iN", cause, PyUnicode_FromFormat("%s", message));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_llm(tnw_status status, const char *message) {
    if (status == TNW_ERROR_UNSUPPORTED && !PyErr_Occurred())
        return PyErr_Format(PyExc_NotImplementedError, "%s", message);
    return raise_status(status, message);
}

bool wrong_type(const char *wanted, PyObject *got) {
    PyErr_Format(PyExc_TypeError, "expected %s, got %R", wanted, (PyObject *)Py_TYPE(got));
    return false;
}
