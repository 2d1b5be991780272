/* The check before each replay, that what a function captures is as it was. */
#include "core.h"

/* As in python/tenweft/_transforms/captures.py. */
enum { ENTRY, ATTRIBUTE, ITEM, SIZE, VERSION };

static bool is_unchanged(long kind, PyObject *owner, PyObject *key, PyObject *expected) {
    if (kind == ENTRY)
        return PyDict_GetItem(owner, key) == expected;
    if (kind == SIZE)
        return PyObject_Size(owner) == PyLong_AsSsize_t(expected);
    if (kind == VERSION)
        return is_tensor(owner) &&
               ((Tensor *)owner)->version == PyLong_AsUnsignedLongLong(expected);
    PyObject *now = kind == ATTRIBUTE ? PyObject_GetAttr(owner, key) : PyObject_GetItem(owner, key);
    Py_XDECREF(now);
    return now == expected;
}

/* `checks` is a tuple with a kind, an owner, a key and a value for each. */
static PyObject *unchanged(PyObject *Py_UNUSED(module), PyObject *checks) {
    Py_ssize_t count = PyTuple_Size(checks);
    bool same = true;
    for (Py_ssize_t i = 0; same && i + 4 <= count; i += 4)
        same =
            is_unchanged(PyLong_AsLong(PyTuple_GetItem(checks, i)), PyTuple_GetItem(checks, i + 1),
                         PyTuple_GetItem(checks, i + 2), PyTuple_GetItem(checks, i + 3));
    if (!same && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear(); /* what cannot be read any more has changed */
    return PyErr_Occurred() ? NULL : PyBool_FromLong(same);
}

bool add_guard_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("unchanged", unchanged, METH_O), {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
