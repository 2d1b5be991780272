/* Loading and saving tensors. */
#include "core.h"

#include <string.h>

static PyObject *load_one(Device *device, const tnw_file *file, const char *name) {
    if (!may_go_on() || !lock_device(device))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_file_load(device->ctx, file, name));
    PyObject *tensor = unlock_and_wrap(device, result);
    if (tensor)
        ((Tensor *)tensor)->is_settled = true;
    return tensor;
}

static bool load_into(PyObject *tensors, Device *device, const tnw_file *file, const char *name) {
    PyObject *key = PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
    PyObject *tensor = key ? load_one(device, file, name) : NULL;
    bool ok = tensor && PyDict_SetItem(tensors, key, tensor) == 0;
    Py_XDECREF(key);
    Py_XDECREF(tensor);
    return ok;
}

static PyObject *load_all(Device *device, const tnw_file *file) {
    PyObject *tensors = PyDict_New();
    for (int i = 0; tensors && i < tnw_file_tensor_count(file); i++)
        if (!load_into(tensors, device, file, tnw_file_tensor_at(file, i)->name))
            Py_CLEAR(tensors);
    return tensors;
}

/* `names` is a tuple of bytes. */
static PyObject *load_named(Device *device, const tnw_file *file, PyObject *names) {
    PyObject *tensors = PyDict_New();
    for (Py_ssize_t i = 0; tensors && i < PyTuple_Size(names); i++) {
        const char *name;
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "y", &name) ||
            !load_into(tensors, device, file, name))
            Py_CLEAR(tensors);
    }
    return tensors;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    const char *path;
    PyObject *names = NULL;
    if (!PyArg_ParseTuple(args, "O!y|O!", device_type, &device, &path, &PyTuple_Type, &names))
        return NULL;
    tnw_file *file;
    WITHOUT_GIL(file = tnw_file_open(path));
    PyObject *result;
    if (tnw_file_status(file) != TNW_OK)
        result = raise_status(tnw_file_status(file), tnw_file_error(file));
    else if (names)
        result = load_named(device, file, names);
    else if (!strcmp(tnw_file_format(file), "npy"))
        result = load_one(device, file, NULL);
    else
        result = load_all(device, file);
    tnw_file_close(file);
    return result;
}

/* The only tensor of a file in memory. */
static PyObject *load_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    PyObject *bytes;
    char *content;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O!S", device_type, &device, &bytes) ||
        PyBytes_AsStringAndSize(bytes, &content, &size) < 0)
        return NULL;
    tnw_file *file = tnw_file_open_memory(content, (size_t)size, (uint64_t)size);
    PyObject *result = load_one(device, file, NULL);
    tnw_file_close(file);
    return result;
}

static PyObject *save_npy(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Ts", args, count))
        return NULL;
    tnw_status status;
    WITHOUT_GIL(status = tnw_save_npy(c.args[0].tensor, c.args[1].pointer));
    return finish_status(&c, status);
}

/* The strings of a tuple, which keeps them alive. Free the array with PyMem_Free. */
const char **borrow_strings(PyObject *tuple) {
    const char **strings = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *strings);
    if (!strings)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; strings && i < PyTuple_Size(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &strings[i])) {
            PyMem_Free(strings);
            return NULL;
        }
    }
    return strings;
}

static PyObject *save_safetensors(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *device, *path, *labels, *tensors, *keys, *values, *result = NULL;
    if (!PyArg_ParseTuple(args, "OOO!O!O!O!", &device, &path, &PyTuple_Type, &labels, &PyTuple_Type,
                          &tensors, &PyTuple_Type, &keys, &PyTuple_Type, &values))
        return NULL;
    if (PyTuple_Size(labels) != PyTuple_Size(tensors) || PyTuple_Size(keys) != PyTuple_Size(values))
        return raise_status(TNW_ERROR_VALUE, "each tensor and each value needs one name");
    const char **names = borrow_strings(labels);
    tnw_save_options options = TNW_SAVE_OPTIONS_INIT;
    options.metadata_count = (int)PyTuple_Size(keys);
    options.metadata_keys = names ? borrow_strings(keys) : NULL;
    options.metadata_values = options.metadata_keys ? borrow_strings(values) : NULL;
    call c;
    if (options.metadata_values &&
        begin_call(&c, "DsL", (PyObject *[]){device, path, tensors}, 3)) {
        tnw_status status;
        WITHOUT_GIL(status = tnw_save_safetensors(c.device->ctx, c.args[1].pointer, names,
                                                  c.args[2].tensors, c.args[2].count, &options));
        result = finish_status(&c, status);
    }
    PyMem_Free(names);
    PyMem_Free((void *)options.metadata_keys);
    PyMem_Free((void *)options.metadata_values);
    return result;
}

typedef tnw_status (*transfer)(tnw_context *, const char *, const char *const *,
                               tnw_variable *const *, int);

static tnw_status save_variables(tnw_context *ctx, const char *path, const char *const *names,
                                 tnw_variable *const *variables, int count) {
    return tnw_checkpoint_save(ctx, path, names, variables, count, NULL);
}

static tnw_status load_variables(tnw_context *ctx, const char *path, const char *const *names,
                                 tnw_variable *const *variables, int count) {
    return tnw_checkpoint_load(ctx, path, names, variables, count, NULL);
}

static PyObject *checkpoint(transfer function, PyObject *args) {
    PyObject *path, *keys, *variables, *result = NULL;
    if (!PyArg_ParseTuple(args, "OO!O!", &path, &PyTuple_Type, &keys, &PyTuple_Type, &variables))
        return NULL;
    if (PyTuple_Size(keys) != PyTuple_Size(variables))
        return raise_status(TNW_ERROR_VALUE, "each variable needs one name");
    const char **names = borrow_strings(keys);
    call c;
    if (names && begin_call(&c, "sW", (PyObject *[]){path, variables}, 2)) {
        tnw_status status;
        WITHOUT_GIL(status = function(c.device->ctx, c.args[0].pointer, names, c.args[1].variables,
                                      c.args[1].count));
        result = finish_status(&c, status);
    }
    PyMem_Free(names);
    return result;
}

static PyObject *checkpoint_save(PyObject *Py_UNUSED(module), PyObject *args) {
    return checkpoint(save_variables, args);
}

static PyObject *checkpoint_load(PyObject *Py_UNUSED(module), PyObject *args) {
    return checkpoint(load_variables, args);
}

bool add_file_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("load", load, METH_VARARGS),
                                      METHOD("load_bytes", load_bytes, METH_VARARGS),
                                      METHOD("checkpoint_save", checkpoint_save, METH_VARARGS),
                                      METHOD("checkpoint_load", checkpoint_load, METH_VARARGS),
                                      METHOD("save_npy", save_npy, METH_FASTCALL),
                                      METHOD("save_safetensors", save_safetensors, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
