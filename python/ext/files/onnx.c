/* ONNX models. python/tenweft/onnx.py builds on these. */
#include "core.h"

#include <string.h>

void close_onnx(void *model) { tnw_onnx_close(model); }

/* It raises only what raise_status would not. */
static void raise_own(tnw_status status, const char *message) {
    if (!PyErr_Occurred() && (status == TNW_ERROR_UNSUPPORTED || status == TNW_ERROR_TYPE))
        PyErr_Format(status == TNW_ERROR_TYPE ? PyExc_ValueError : PyExc_NotImplementedError, "%s",
                     message);
}

/* Ends a call that has loaded a model, and gives its owner or an exception. */
static PyObject *finish_load(call *c, tnw_onnx *model) {
    PyObject *owner = NULL;
    if (tnw_onnx_status(model) == TNW_OK && !PyErr_Occurred()) {
        owner = wrap_resource(c->device, close_onnx, model);
    } else {
        raise_own(tnw_onnx_status(model), tnw_onnx_error(model));
        raise_status(tnw_onnx_status(model), tnw_onnx_error(model));
        tnw_onnx_close(model);
    }
    unlock_device(c->device);
    end_call(c);
    return owner;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Dsy", args, count))
        return NULL;
    tnw_onnx_options options = {.dtype = (tnw_dtype)c.args[2].integer};
    tnw_onnx *model;
    WITHOUT_GIL(model = tnw_onnx_load(c.device->ctx, c.args[1].pointer, &options));
    return finish_load(&c, model);
}

static PyObject *load_memory(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Dply", args, count))
        return NULL;
    tnw_onnx_options options = {.dtype = (tnw_dtype)c.args[3].integer};
    tnw_onnx *model;
    WITHOUT_GIL(model = tnw_onnx_load_memory(c.device->ctx, c.args[1].pointer,
                                             (size_t)c.args[2].integer, &options));
    return finish_load(&c, model);
}

/* ---- What a model holds ---- */

static PyObject *decode(const char *name) {
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
}

/* It takes over `value`, which may be NULL after a failure. */
static bool set_named(PyObject *dict, const char *name, PyObject *value) {
    PyObject *key = value ? decode(name) : NULL;
    bool ok = key && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return ok;
}

static PyObject *describe_size(const tnw_onnx_port *port, int axis) {
    if (port->shape[axis] >= 0)
        return PyLong_FromLongLong(port->shape[axis]);
    return port->symbols[axis] ? decode(port->symbols[axis]) : Py_NewRef(Py_None);
}

static PyObject *describe_port(const tnw_onnx_port *port) {
    PyObject *shape = port->rank < 0 ? Py_NewRef(Py_None) : PyTuple_New(port->rank);
    for (int axis = 0; shape && axis < port->rank; axis++) {
        PyObject *size = describe_size(port, axis);
        if (!size || PyTuple_SetItem(shape, axis, size) < 0)
            Py_CLEAR(shape);
    }
    return shape ? Py_BuildValue("(NsN)", decode(port->name), port->type, shape) : NULL;
}

static PyObject *describe_ports(const tnw_onnx_port *ports, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = describe_port(&ports[i]);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* A loaded model's report never changes, so reading it needs no lock. */
static const tnw_onnx_info *info_of(PyObject *owner, Device **device) {
    tnw_onnx *model = unwrap_resource(owner, close_onnx, device);
    return model ? tnw_onnx_describe(model) : NULL;
}

static PyObject *inputs(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_onnx_info *info = info_of(owner, &device);
    return info ? describe_ports(info->inputs, info->input_count) : NULL;
}

static PyObject *outputs(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_onnx_info *info = info_of(owner, &device);
    return info ? describe_ports(info->outputs, info->output_count) : NULL;
}

static PyObject *metadata(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_onnx_info *info = info_of(owner, &device);
    PyObject *dict = info ? PyDict_New() : NULL;
    for (int i = 0; dict && i < info->metadata_count; i++)
        if (!set_named(dict, info->metadata[i].key, decode(info->metadata[i].value)))
            Py_CLEAR(dict);
    return dict;
}

static PyObject *weights(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_onnx_info *info = info_of(owner, &device);
    if (!info || !lock_device(device))
        return NULL;
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i < info->weight_count; i++) {
        const tnw_onnx_port *weight = &info->weights[i];
        if (!set_named(dict, weight->name, wrap_tensor(device, as_result(weight->tensor))))
            Py_CLEAR(dict);
    }
    unlock_device(device);
    return dict;
}

/* ---- Running ---- */

typedef struct feed {
    int count;
    tnw_onnx_input *inputs;
    int64_t (*shapes)[TNW_MAX_RANK];
} feed;

/* (name,) stands for the next tensor; host data is (name, dtype, shape, address). */
static bool parse_input(PyObject *item, tnw_onnx_input *input, int64_t *shape) {
    const char *dtype = NULL;
    PyObject *sizes, *address;
    if (!PyArg_ParseTuple(item, "y|sO!O", &input->name, &dtype, &PyTuple_Type, &sizes, &address))
        return false;
    if (PyTuple_Size(item) < 4)
        return true;
    if (PyTuple_Size(sizes) > TNW_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "the input '%s' has more than %d axes", input->name,
                     TNW_MAX_RANK);
        return false;
    }
    input->dtype = tnw_dtype_from_name(dtype);
    input->data = PyLong_AsVoidPtr(address);
    input->shape = shape;
    for (; input->rank < PyTuple_Size(sizes); input->rank++)
        shape[input->rank] = PyLong_AsLongLong(PyTuple_GetItem(sizes, input->rank));
    return !PyErr_Occurred();
}

static bool parse_feed(PyObject *items, feed *f) {
    f->count = (int)PyTuple_Size(items);
    f->inputs = PyMem_Calloc((size_t)f->count + 1, sizeof *f->inputs);
    f->shapes = PyMem_Calloc((size_t)f->count + 1, sizeof *f->shapes);
    if (!f->inputs || !f->shapes) {
        PyErr_NoMemory();
        return false;
    }
    for (int i = 0; i < f->count; i++)
        if (!parse_input(PyTuple_GetItem(items, i), &f->inputs[i], f->shapes[i]))
            return false;
    return true;
}

static PyObject *name_outputs(const tnw_onnx_info *info, PyObject *list) {
    PyObject *dict = list ? PyDict_New() : NULL;
    for (int i = 0; dict && i < info->output_count; i++)
        if (!set_named(dict, info->outputs[i].name, Py_NewRef(PyList_GetItem(list, i))))
            Py_CLEAR(dict);
    Py_XDECREF(list);
    return dict;
}

/* Ends a call whose second argument has the feed's tensors. */
static PyObject *finish_run(call *c, tnw_onnx *model, const feed *f, tnw_tensor **results) {
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    for (int i = 0, next = 0; i < f->count && next < c->args[1].count; i++)
        if (!f->inputs[i].shape)
            f->inputs[i].tensor = c->args[1].tensors[next++];
    tnw_status status;
    WITHOUT_GIL(status = tnw_onnx_run(model, f->inputs, f->count, results, info->output_count));
    raise_own(status, tnw_last_error(c->device->ctx));
    PyObject *list = unlock_and_wrap_all(c->device, status, results, info->output_count);
    end_call(c);
    return name_outputs(info, list);
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *items, *tensors, *dict = NULL;
    if (!PyArg_ParseTuple(args, "OO!O", &owner, &PyTuple_Type, &items, &tensors))
        return NULL;
    Device *device;
    tnw_onnx *model = unwrap_resource(owner, close_onnx, &device);
    tnw_tensor **results = model ? allocate_results(tnw_onnx_describe(model)->output_count) : NULL;
    feed f = {0};
    call c;
    if (results && parse_feed(items, &f) &&
        begin_call(&c, "DL", (PyObject *[]){(PyObject *)device, tensors}, 2))
        dict = finish_run(&c, model, &f, results);
    PyMem_Free(f.inputs);
    PyMem_Free(f.shapes);
    PyMem_Free((void *)results);
    return dict;
}

bool add_onnx_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("onnx_load", load, METH_FASTCALL),
                                      METHOD("onnx_load_memory", load_memory, METH_FASTCALL),
                                      METHOD("onnx_inputs", inputs, METH_O),
                                      METHOD("onnx_outputs", outputs, METH_O),
                                      METHOD("onnx_metadata", metadata, METH_O),
                                      METHOD("onnx_weights", weights, METH_O),
                                      METHOD("onnx_run", run, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
