/* Optimisers. python/tenweft/optim.py builds on these. */
#include "core.h"

static void release_optimizer(void *optimizer) { tnw_optimizer_release(optimizer); }

static PyObject *finish_new(call *c, tnw_optimizer *optimizer) {
    tnw_status status = tnw_optimizer_status(optimizer);
    if (status != TNW_OK) {
        tnw_optimizer_release(optimizer);
        return finish_status(c, status);
    }
    unlock_device(c->device);
    PyObject *object = wrap_resource(c->device, release_optimizer, optimizer);
    end_call(c);
    return object;
}

static PyObject *sgd_new(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Wdddb", args, count))
        return NULL;
    const argument *a = c.args;
    tnw_sgd_options options = {a[4].integer != 0, a[2].real, a[3].real};
    return finish_new(&c, tnw_sgd_new(c.device->ctx, a->variables, a->count, a[1].real, &options));
}

static PyObject *adamw_new(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Wddddd", args, count))
        return NULL;
    const argument *a = c.args;
    tnw_adamw_options options = {a[2].real, a[3].real, a[4].real, a[5].real};
    return finish_new(&c,
                      tnw_adamw_new(c.device->ctx, a->variables, a->count, a[1].real, &options));
}

/* Begins a call on an optimiser, which stands for its device, and one more argument. */
static tnw_optimizer *begin_method(call *c, const char *signature, PyObject *args) {
    PyObject *object, *other;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO", &object, &other))
        return NULL;
    tnw_optimizer *optimizer = unwrap_resource(object, release_optimizer, &device);
    bool begun =
        optimizer && begin_call(c, signature, (PyObject *[]){(PyObject *)device, other}, 2);
    return begun ? optimizer : NULL;
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *args) {
    call c;
    tnw_optimizer *optimizer = begin_method(&c, "DL", args);
    if (!optimizer)
        return NULL;
    bool recording = c.device->recording != NULL;
    tnw_status status = tnw_optimizer_step(optimizer, c.args[1].tensors, c.args[1].count);
    if (status == TNW_OK && !recording)
        WITHOUT_GIL(status = tnw_optimizer_eval(optimizer));
    return finish_status(&c, status);
}

static PyObject *name_parameters(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *tuple, *result = NULL;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO!", &object, &PyTuple_Type, &tuple))
        return NULL;
    tnw_optimizer *optimizer = unwrap_resource(object, release_optimizer, &device);
    const char **names = optimizer ? borrow_strings(tuple) : NULL;
    if (names && lock_device(device))
        result = unlock_and_check(
            device, tnw_optimizer_name_parameters(optimizer, names, (int)PyTuple_Size(tuple)));
    PyMem_Free((void *)names);
    return result;
}

static PyObject *set_learning_rate(PyObject *Py_UNUSED(module), PyObject *args) {
    call c;
    tnw_optimizer *optimizer = begin_method(&c, "Dd", args);
    if (!optimizer)
        return NULL;
    return finish_status(&c, tnw_optimizer_set_learning_rate(optimizer, c.args[1].real));
}

static PyObject *state(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    tnw_optimizer *optimizer = unwrap_resource(object, release_optimizer, &device);
    if (!optimizer || !lock_device(device))
        return NULL;
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i < tnw_optimizer_state_count(optimizer); i++) {
        PyObject *item = wrap_variable(device, tnw_optimizer_state(optimizer, i), object);
        if (!item || PyDict_SetItemString(dict, tnw_optimizer_state_name(optimizer, i), item) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(item);
    }
    unlock_device(device);
    return dict;
}

bool add_optimizer_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        METHOD("sgd_new", sgd_new, METH_FASTCALL),
        METHOD("adamw_new", adamw_new, METH_FASTCALL),
        METHOD("optimizer_step", step, METH_VARARGS),
        METHOD("optimizer_set_learning_rate", set_learning_rate, METH_VARARGS),
        METHOD("optimizer_name_parameters", name_parameters, METH_VARARGS),
        METHOD("optimizer_state", state, METH_O),
        {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
