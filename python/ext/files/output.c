/* Saving bytes that Python makes. */
#include "core.h"

static bool write_piece(tnw_output *output, PyObject *piece, tnw_status *status) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(piece, &data, &size) < 0)
        return false;
    WITHOUT_GIL(*status = tnw_output_write(output, data, (size_t)size));
    return *status == TNW_OK;
}

/* An exception from the iterator leaves the old file. */
static tnw_status write_pieces(tnw_output *output, PyObject *pieces) {
    tnw_status status = tnw_output_write(output, NULL, 0);
    for (bool more = status == TNW_OK; more;) {
        PyObject *piece = PyIter_Next(pieces);
        more = piece && write_piece(output, piece, &status);
        Py_XDECREF(piece);
    }
    if (status == TNW_OK && !PyErr_Occurred())
        WITHOUT_GIL(status = tnw_output_commit(output));
    return status;
}

static PyObject *save_pieces(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    PyObject *pieces;
    if (!PyArg_ParseTuple(args, "yO", &path, &pieces) || !(pieces = PyObject_GetIter(pieces)))
        return NULL;
    tnw_output *output;
    WITHOUT_GIL(output = tnw_output_open(path));
    tnw_status status = write_pieces(output, pieces);
    if (status != TNW_OK)
        raise_status(status, tnw_output_error(output));
    tnw_output_close(output);
    Py_DECREF(pieces);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

bool add_output_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("save_pieces", save_pieces, METH_VARARGS), {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
