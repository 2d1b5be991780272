/* The functions that do not fit a row of api/ops.py, from which the others are generated. */
#include "core.h"

#define CTX c.device->ctx
#define T(i) c.args[i].tensor
#define DTYPE(i) (tnw_dtype) c.args[i].integer
#define LONG(i) c.args[i].integer
#define POINTER(i) c.args[i].pointer
#define LIST(i) c.args[i].pointer, c.args[i].count

static PyObject *alias(PyObject *Py_UNUSED(module), PyObject *x) {
    call c;
    return begin_lazy_call(&c, "T", &x, 1) ? finish_call(&c, as_result(T(0))) : NULL;
}

static PyObject *from_host(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_lazy_call(&c, "DsIp", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_from_host(CTX, tnw_dtype_from_name(POINTER(1)), LIST(2), POINTER(3)));
    return finish_call(&c, result);
}

static PyObject *from_bytes(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_lazy_call(&c, "DYIpl", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_from_bytes(CTX, DTYPE(1), LIST(2), POINTER(3), (size_t)LONG(4)));
    return finish_call(&c, result);
}

static PyObject *quantize(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "TY", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_quantize(T(0), DTYPE(1)));
    return finish_call(&c, result);
}

static PyObject *apply(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    const char *signature = count <= 2 ? "sO" : count == 3 ? "sOO" : "sOOO";
    call c;
    if (!begin_lazy_call(&c, signature, args, count))
        return NULL;
    tnw_tensor *operands[MAX_ARGUMENTS];
    for (int i = 1; i < c.count; i++)
        operands[i - 1] = T(i);
    return finish_call(&c, tnw_apply(POINTER(0), operands, c.count - 1));
}

static PyObject *generator_new(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "O!K", device_type, &device, &seed) || !lock_device(device))
        return NULL;
    PyObject *state = wrap_variable(device, tnw_generator_new(device->ctx, seed), NULL);
    unlock_device(device);
    return state;
}

/* The state of the device's default generator, which the first call makes from the seed. The device
 * owns it: a Python Variable holds its device, so keeping one would keep the device open. */
static PyObject *default_generator(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "O!K", device_type, &device, &seed) || !lock_device(device))
        return NULL;
    tnw_variable *kept = device->generator;
    tnw_variable *variable = kept ? kept : tnw_generator_new(device->ctx, seed);
    PyObject *state = wrap_variable(device, variable, (PyObject *)device);
    if (state)
        device->generator = variable;
    else if (!kept)
        tnw_variable_release(variable);
    unlock_device(device);
    return state;
}

static PyObject *op_names(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    PyObject *names = PyList_New(0);
    for (int i = 0; names && tnw_op_name(i); i++) {
        PyObject *name = PyUnicode_FromString(tnw_op_name(i));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

bool add_tensor_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("alias", alias, METH_O),
                                      METHOD("from_host", from_host, METH_FASTCALL),
                                      METHOD("from_bytes", from_bytes, METH_FASTCALL),
                                      METHOD("quantize", quantize, METH_FASTCALL),
                                      METHOD("apply", apply, METH_FASTCALL),
                                      METHOD("generator_new", generator_new, METH_VARARGS),
                                      METHOD("default_generator", default_generator, METH_VARARGS),
                                      METHOD("op_names", op_names, METH_NOARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
