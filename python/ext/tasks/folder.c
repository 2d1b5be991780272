/* The folders that tasks open. python/tenweft/tasks/_folder.py builds on these. */
#include "tasks.h"

static void close_folder(void *folder) { tnw_folder_close(folder); }

void close_task(void *task) { tnw_task_close(task); }

tnw_folder *lock_folder(PyObject *owner, Device **device) {
    tnw_folder *folder = unwrap_resource(owner, close_folder, device);
    return folder && lock_device(*device) ? folder : NULL;
}

PyObject *finish_open(Device *device, const tnw_folder *folder, tnw_task *task) {
    PyObject *result;
    if (tnw_task_status(task) == TNW_OK && !PyErr_Occurred()) {
        result = wrap_resource(device, close_task, task);
    } else {
        result = tnw_folder_wanted(folder) && !PyErr_Occurred()
                     ? Py_NewRef(Py_None)
                     : raise_llm(tnw_task_status(task), tnw_task_error(task));
        tnw_task_close(task);
    }
    unlock_device(device);
    return result;
}

static PyObject *begin(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *target;
    Device *device;
    tnw_folder_options options = TNW_FOLDER_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "Oz", &target, &options.variant) ||
        !parse_device(target, &device) || !lock_device(device))
        return NULL;
    PyObject *owner = wrap_resource(device, close_folder, tnw_folder_begin(device->ctx, &options));
    unlock_device(device);
    return owner;
}

static PyObject *wanted(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_folder *folder = unwrap_resource(owner, close_folder, &device);
    return folder ? Py_BuildValue("s", tnw_folder_wanted(folder)) : NULL;
}

static PyObject *add(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *model_owner;
    span data;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO&O", &owner, parse_span, &data, &model_owner))
        return NULL;
    tnw_onnx *model =
        model_owner == Py_None ? NULL : unwrap_resource(model_owner, close_onnx, &device);
    tnw_folder *folder = PyErr_Occurred() ? NULL : lock_folder(owner, &device);
    if (!folder)
        return NULL;
    if (model)
        tnw_folder_add_model(folder, model);
    else
        tnw_folder_add_file(folder, data.data, (size_t)data.size);
    return unlock_and_check(device, TNW_OK);
}

/* A file that cannot be read has none; loading it then says why. */
static PyObject *external_files(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    tnw_onnx *model;
    WITHOUT_GIL(model = tnw_onnx_load(NULL, path, NULL));
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    PyObject *list = PyList_New(info ? info->file_count : 0);
    for (int i = 0; list && info && i < info->file_count; i++) {
        PyObject *name = PyUnicode_DecodeFSDefault(info->files[i]);
        if (!name || PyList_SetItem(list, i, name) < 0)
            Py_CLEAR(list);
    }
    tnw_onnx_close(model);
    return list;
}

bool add_folder_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("folder_begin", begin, METH_VARARGS),
                                      METHOD("folder_wanted", wanted, METH_O),
                                      METHOD("folder_add", add, METH_VARARGS),
                                      METHOD("onnx_external_files", external_files, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
