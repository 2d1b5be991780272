/* A file's header as Python values. */
#include "core.h"

#include <string.h>

static PyObject *decode(const char *bytes, size_t length) {
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *describe_tensor(const tnw_file_tensor *t) {
    PyObject *shape = PyTuple_New(t->rank);
    for (int axis = 0; shape && axis < t->rank; axis++) {
        PyObject *size = PyLong_FromLongLong(t->shape[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) < 0)
            Py_CLEAR(shape);
    }
    if (!shape)
        return NULL;
    return Py_BuildValue("(NsNKK)", decode(t->name, strlen(t->name)), t->type, shape,
                         (unsigned long long)t->offset, (unsigned long long)t->bytes);
}

static PyObject *describe_tensors(const tnw_file *file) {
    PyObject *list = PyList_New(tnw_file_tensor_count(file));
    for (int i = 0; list && i < tnw_file_tensor_count(file); i++) {
        PyObject *item = describe_tensor(tnw_file_tensor_at(file, i));
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *read_item(const tnw_metadata *entry, int64_t index) {
    int64_t integer;
    double number;
    size_t length;
    const char *string = tnw_metadata_string(entry, index, &length);
    if (string)
        return decode(string, length);
    if (tnw_metadata_integer(entry, index, &integer))
        return entry->kind == TNW_METADATA_BOOL ? PyBool_FromLong(integer != 0)
                                                : PyLong_FromLongLong(integer);
    if (tnw_metadata_number(entry, index, &number))
        return PyFloat_FromDouble(number);
    return Py_NewRef(Py_None);
}

static PyObject *read_value(const tnw_metadata *entry) {
    if (!entry->is_array)
        return read_item(entry, 0);
    PyObject *list = PyList_New((Py_ssize_t)entry->count);
    for (int64_t i = 0; list && i < entry->count; i++) {
        PyObject *item = read_item(entry, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *read_metadata(const tnw_file *file) {
    PyObject *metadata = PyDict_New();
    for (int i = 0; metadata && i < tnw_file_metadata_count(file); i++) {
        const tnw_metadata *entry = tnw_file_metadata_at(file, i);
        PyObject *key = decode(entry->key, strlen(entry->key));
        PyObject *value = key ? read_value(entry) : NULL;
        if (!value || PyDict_SetItem(metadata, key, value) < 0)
            Py_CLEAR(metadata);
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    return metadata;
}

static PyObject *describe_file(const tnw_file *file) {
    if (tnw_file_status(file) != TNW_OK)
        return raise_status(tnw_file_status(file), tnw_file_error(file));
    PyObject *tensors = describe_tensors(file);
    if (!tensors)
        return NULL;
    return Py_BuildValue("(sNN)", tnw_file_format(file), tensors, read_metadata(file));
}

static PyObject *inspect_file(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    tnw_file *file;
    WITHOUT_GIL(file = tnw_file_open(path));
    PyObject *result = describe_file(file);
    tnw_file_close(file);
    return result;
}

static PyObject *inspect_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *bytes;
    unsigned long long file_bytes;
    char *head;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "SK", &bytes, &file_bytes) ||
        PyBytes_AsStringAndSize(bytes, &head, &size) < 0)
        return NULL;
    tnw_file *file = tnw_file_open_memory(head, (size_t)size, file_bytes);
    uint64_t wanted = tnw_file_bytes_wanted(file);
    PyObject *result = wanted ? PyLong_FromUnsignedLongLong(wanted) : describe_file(file);
    tnw_file_close(file);
    return result;
}

bool add_file_info_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("inspect_file", inspect_file, METH_VARARGS),
                                      METHOD("inspect_bytes", inspect_bytes, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
