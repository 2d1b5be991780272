/* Recording programs and running them. python/tenweft/_transforms/compile.py builds on these. */
#include "core.h"

/* Kept separate from its Python object, which a traceback may hold long after a failure. */
typedef struct program {
    tnw_program *handle;
    bool complete;
} program;

static void release_program(void *resource) {
    tnw_program_release(((program *)resource)->handle);
    PyMem_Free(resource);
}

static PyObject *record_begin(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    PyObject *captured;
    if (recording_device())
        return raise_status(TNW_ERROR_VALUE, "this thread is recording already");
    if (!PyArg_ParseTuple(args, "O!O!", device_type, &device, &PyDict_Type, &captured) ||
        !lock_device(device))
        return NULL;
    program *self = PyMem_Calloc(1, sizeof *self);
    PyObject *result = self ? wrap_resource(device, release_program, self) : PyErr_NoMemory();
    if (self && result && reserve_device(device, self)) {
        self->handle = tnw_record_begin(device->ctx);
        device->captured = Py_NewRef(captured);
        device->recordings++;
    } else if (result) {
        Py_DECREF(result);
        result = PyErr_NoMemory();
    }
    unlock_device(device);
    return result;
}

static tnw_program *handle_of(const call *c) {
    return c->device->recording ? c->device->recording->handle : NULL;
}

static PyObject *record_input(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DYI", args, count))
        return NULL;
    return finish_call(&c, tnw_record_input(handle_of(&c), (tnw_dtype)c.args[1].integer,
                                            c.args[2].pointer, c.args[2].count));
}

static PyObject *record_index(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DIll", args, count))
        return NULL;
    return finish_call(&c, tnw_record_index(handle_of(&c), c.args[1].pointer, c.args[1].count,
                                            c.args[2].integer, c.args[3].integer));
}

static PyObject *record_end(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DL", args, count))
        return NULL;
    tnw_program *handle = handle_of(&c);
    tnw_status status;
    WITHOUT_GIL(status = tnw_record_end(handle, c.args[1].tensors, c.args[1].count));
    if (status == TNW_OK)
        c.device->recording->complete = true;
    return finish_status(&c, status);
}

void abandon_recording(Device *device) {
    program *self = device->recording;
    if (!self->complete && !device->disowned) {
        tnw_program_release(self->handle);
        self->handle = NULL;
    }
}

/* Lets other threads use the device again. This thread has the lock, so it cannot block. */
static PyObject *record_stop(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    program *self = unwrap_resource(object, release_program, &device);
    if (!self)
        return NULL;
    if (recording_device() != device || device->recording != self)
        return raise_status(TNW_ERROR_VALUE, "this thread is not recording the program");
    abandon_recording(device);
    Py_CLEAR(device->captured);
    end_reservation(device);
    return Py_NewRef(Py_None);
}

static PyObject *get_recording_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    Device *device = recording_device();
    return Py_NewRef(device ? (PyObject *)device : Py_None);
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *inputs, *list = NULL;
    Device *device;
    int count;
    if (!PyArg_ParseTuple(args, "OOi", &object, &inputs, &count))
        return NULL;
    program *self = unwrap_resource(object, release_program, &device);
    tnw_tensor **outputs = self ? allocate_results(count) : NULL;
    call c;
    if (outputs && may_go_on() &&
        begin_call(&c, "DL", (PyObject *[]){(PyObject *)device, inputs}, 2)) {
        tnw_status status;
        WITHOUT_GIL(status =
                        tnw_run(self->handle, c.args[1].tensors, c.args[1].count, outputs, count));
        list = unlock_and_wrap_all(device, status, outputs, count);
        end_call(&c);
    }
    PyMem_Free(outputs);
    return list;
}

static PyObject *upload_index(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Di", args, count))
        return NULL;
    int32_t value = (int32_t)c.args[1].integer;
    return finish_call(&c, tnw_from_host(c.device->ctx, TNW_I32, TNW_RANK_0, &value));
}

bool add_program_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("record_begin", record_begin, METH_VARARGS),
                                      METHOD("record_input", record_input, METH_FASTCALL),
                                      METHOD("record_index", record_index, METH_FASTCALL),
                                      METHOD("record_end", record_end, METH_FASTCALL),
                                      METHOD("record_stop", record_stop, METH_O),
                                      METHOD("recording_device", get_recording_device, METH_NOARGS),
                                      METHOD("run", run, METH_VARARGS),
                                      METHOD("index", upload_index, METH_FASTCALL),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
