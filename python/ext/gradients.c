/* Gradients. python/tenweft/_grad.py builds on these. A custom rule is known here by a token only,
 * since the graph drops its rules without the GIL. */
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

/* The device whose gradient this thread is taking. */
static _Thread_local Device *differentiating;

static bool take_gradients(PyObject *list, int count, tnw_tensor **grads) {
    for (int i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        if (!item || (item != Py_None && Py_TYPE(item) != tensor_type))
            return item && wrong_type("a tenweft Tensor", item);
        if (item != Py_None && ((Tensor *)item)->device != differentiating)
            return raise_status(TNW_ERROR_VALUE, "a custom gradient is on another device") != NULL;
        grads[i] = item == Py_None ? NULL : as_result(((Tensor *)item)->handle);
    }
    return true;
}

static void run_rule(void *token, tnw_tensor *cotangent, tnw_tensor *const *Py_UNUSED(inputs),
                     int count, tnw_tensor **grads) {
    Device *device = differentiating;
    device->callbacks++; /* a scope is open */
    PyObject *given = wrap_tensor(device, as_result(cotangent));
    device->callbacks--;
    PyObject *number = given ? PyLong_FromVoidPtr(token) : NULL;
    PyObject *list = number ? call_back(device, device->backward, number, given) : NULL;
    /* An error tensor ends the pass; the exception that is set is the one raised. */
    if (!list || !take_gradients(list, count, grads))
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

/* `c` holds the outputs, the cotangents and the inputs. A rule may take a gradient of its own. */
static tnw_status differentiate(const call *c, PyObject *backward, tnw_tensor **grads) {
    Device *outer = differentiating;
    PyObject *outer_backward = c->device->backward;
    differentiating = c->device;
    c->device->backward = backward;
    tnw_status status = tnw_vjp(c->args[0].tensors, c->args[1].tensors, c->args[0].count,
                                c->args[2].tensors, c->args[2].count, grads);
    c->device->backward = outer_backward;
    differentiating = outer;
    return status;
}

static PyObject *vjp(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *lists[3], *backward;
    call c;
    if (!PyArg_ParseTuple(args, "OOOO", &lists[0], &lists[1], &lists[2], &backward) ||
        !begin_call(&c, "LLL", lists, 3))
        return NULL;
    if (c.args[0].count != c.args[1].count)
        raise_status(TNW_ERROR_VALUE, "each output needs one cotangent");
    tnw_tensor **grads = PyErr_Occurred() ? NULL : allocate_results(c.args[2].count);
    if (!grads)
        return finish_status(&c, TNW_OK);
    tnw_status status = differentiate(&c, backward, grads);
    PyObject *list = unlock_and_wrap_all(c.device, status, grads, c.args[2].count);
    end_call(&c);
    PyMem_Free(grads);
    return list;
}

bool add_gradient_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("watch", watch, METH_O),
                                      METHOD("unwatch", unwatch, METH_O),
                                      METHOD("custom_gradient", custom_gradient, METH_FASTCALL),
                                      METHOD("vjp", vjp, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
