/* Gradients. python/tenweft/_transforms/grad.py builds on these. A custom rule is known here by a
 * token only, since the graph drops its rules without the GIL. */
#include "core.h"

static PyObject *watch(PyObject *Py_UNUSED(module), PyObject *x) {
    call c;
    if (!begin_call(&c, "T", &x, 1))
        return NULL;
    PyObject *watched = wrap_tensor(c.device, tnw_watch(c.args[0].tensor));
    if (!watched)
        tnw_unwatch(c.device->ctx);
    unlock_device(c.device);
    end_call(&c);
    return watched;
}

static void end_watch(void *ctx) { tnw_unwatch(ctx); }

/* It does not wait for the lock, so that Ctrl-C cannot leave a watch open. */
static PyObject *unwatch(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    if (!parse_device(object, &device))
        return NULL;
    release_soon(device, end_watch, device->ctx);
    return Py_NewRef(Py_None);
}

static PyObject *is_watched(PyObject *Py_UNUSED(module), PyObject *x) {
    call c;
    if (!begin_call(&c, "T", &x, 1))
        return NULL;
    bool watched = tnw_is_watched(c.args[0].tensor);
    unlock_device(c.device);
    end_call(&c);
    return PyBool_FromLong(watched);
}

/* A backward pass, which has locked each of its devices. */
typedef struct pass {
    PyObject *devices;  /* a tuple, in the order of their addresses, as all threads lock them */
    PyObject *backward; /* what runs the custom rules */
} pass;

static _Thread_local const pass *current;

static Device *device_at(const pass *p, Py_ssize_t i) {
    return (Device *)PyTuple_GetItem(p->devices, i);
}

static Device *device_of(const pass *p, const tnw_tensor *x) {
    Py_ssize_t i = PyTuple_Size(p->devices) - 1;
    while (i > 0 && device_at(p, i)->ctx != tnw_tensor_context(x))
        i--;
    return device_at(p, i);
}

static bool take_gradients(const Device *device, PyObject *list, int count, tnw_tensor **grads) {
    for (int i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        if (!item || (item != Py_None && Py_TYPE(item) != tensor_type))
            return item && wrong_type("a tenweft Tensor", item);
        if (item != Py_None && ((Tensor *)item)->device != device)
            return raise_status(TNW_ERROR_VALUE, "a custom gradient is on another device") != NULL;
        grads[i] = item == Py_None ? NULL : as_result(((Tensor *)item)->handle);
    }
    return true;
}

static void run_rule(void *token, tnw_tensor *cotangent, tnw_tensor *const *Py_UNUSED(inputs),
                     int count, tnw_tensor **grads) {
    Device *device = device_of(current, cotangent);
    device->callbacks++; /* a scope is open */
    PyObject *given = wrap_tensor(device, as_result(cotangent));
    device->callbacks--;
    PyObject *number = given ? PyLong_FromVoidPtr(token) : NULL;
    PyObject *list = number ? call_back(device, current->backward, number, given) : NULL;
    /* An error tensor ends the pass; the exception that is set is the one raised. */
    if (!list || !take_gradients(device, list, count, grads))
        for (int i = 0; i < count; i++)
            grads[i] = tnw_neg(NULL);
    Py_XDECREF(list);
    Py_XDECREF(number);
    Py_XDECREF(given);
}

static PyObject *custom_gradient(PyObject *Py_UNUSED(module), PyObject *const *args,
                                 Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "TLp", args, count))
        return NULL;
    return finish_call(&c,
                       tnw_custom_gradient(c.args[0].tensor, c.args[1].tensors, c.args[1].count,
                                           run_rule, (void *)(uintptr_t)c.args[2].pointer, NULL));
}

static void unlock_first(const pass *p, Py_ssize_t count) {
    while (count--)
        unlock_device(device_at(p, count));
}

static bool lock_all(const pass *p) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(p->devices); i++) {
        Device *device;
        if (!parse_device(PyTuple_GetItem(p->devices, i), &device) || !lock_device(device)) {
            unlock_first(p, i);
            return false;
        }
    }
    return true;
}

static bool fetch_values(const pass *p, PyObject *tensors, tnw_tensor **values) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(tensors); i++) {
        PyObject *item = PyTuple_GetItem(tensors, i);
        if (!is_tensor(item))
            return wrong_type("a tenweft Tensor", item);
        if (PySequence_Contains(p->devices, (PyObject *)((Tensor *)item)->device) != 1)
            return raise_status(TNW_ERROR_VALUE, "a tensor is on another device") != NULL;
        values[i] = value_of(item);
    }
    return true;
}

/* After a failure each gradient is an error tensor, and the first one raises. */
static PyObject *wrap_gradients(const pass *p, tnw_tensor **grads, int count) {
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(count);
    for (int i = 0; i < count; i++) {
        Device *device = device_of(p, grads[i]);
        PyObject *item = list ? wrap_tensor(device, grads[i]) : NULL;
        if (!list)
            tnw_release(own(device, grads[i]));
        else if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* `values` holds the outputs, the cotangents and the inputs, and has room for the gradients. A
 * rule may take a gradient of its own. */
static PyObject *differentiate(const pass *p, tnw_tensor **values, int outputs, int inputs) {
    tnw_tensor **cotangents = values + outputs, **watched = cotangents + outputs;
    const pass *outer = current;
    current = p;
    (void)tnw_vjp(values, cotangents, outputs, watched, inputs, watched + inputs);
    current = outer;
    return wrap_gradients(p, watched + inputs, inputs);
}

static PyObject *vjp(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tensors, *list = NULL;
    int outputs;
    pass p;
    if (!PyArg_ParseTuple(args, "O!iO!O", &PyTuple_Type, &tensors, &outputs, &PyTuple_Type,
                          &p.devices, &p.backward))
        return NULL;
    Py_ssize_t count = PyTuple_Size(tensors);
    if (outputs < 0 || outputs > count / 2 || count > INT_MAX / 2)
        return raise_status(TNW_ERROR_VALUE, "each output needs one cotangent");
    tnw_tensor **values = allocate_results(2 * (int)count);
    if (values && lock_all(&p)) {
        if (fetch_values(&p, tensors, values))
            list = differentiate(&p, values, outputs, (int)count - 2 * outputs);
        unlock_first(&p, PyTuple_Size(p.devices));
    }
    PyMem_Free(values);
    return list;
}

bool add_gradient_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("watch", watch, METH_O),
                                      METHOD("unwatch", unwatch, METH_O),
                                      METHOD("is_watched", is_watched, METH_O),
                                      METHOD("custom_gradient", custom_gradient, METH_FASTCALL),
                                      METHOD("vjp", vjp, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
