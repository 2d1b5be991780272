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

static bool parse_group(PyObject *tuple, tnw_parameter_group *g) {
    int nesterov = 0, frozen = 0;
    bool ok = PyArg_ParseTuple(tuple, "ddddddpp", &g->learning_rate, &g->weight_decay, &g->beta1,
                               &g->beta2, &g->eps, &g->momentum, &nesterov, &frozen);
    g->nesterov = nesterov;
    g->frozen = frozen;
    return ok;
}

/* `group_of` is the bytes of a C int for each variable. */
static PyObject *optimizer_new(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *variables, *tuple, *result = NULL;
    int is_adamw;
    span group_of;
    tnw_step_options s;
    if (!PyArg_ParseTuple(args, "pO!O&O!(iiidddddi)", &is_adamw, &PyTuple_Type, &variables,
                          parse_span, &group_of, &PyTuple_Type, &tuple, &s.accumulate,
                          &s.warmup_steps, &s.total_steps, &s.final_ratio, &s.max_grad_norm,
                          &s.loss_scale, &s.growth_factor, &s.backoff_factor, &s.growth_interval))
        return NULL;
    if (group_of.size != PyTuple_Size(variables) * (Py_ssize_t)sizeof(int))
        return raise_status(TNW_ERROR_VALUE, "optimizer: each parameter needs a group");
    int count = (int)PyTuple_Size(tuple);
    tnw_parameter_group *groups = PyMem_Calloc((size_t)count + 1, sizeof *groups);
    if (!groups)
        return PyErr_NoMemory();
    bool ok = true;
    for (int g = 0; ok && g < count; g++)
        ok = parse_group(PyTuple_GetItem(tuple, g), &groups[g]);
    call c;
    if (ok && begin_call(&c, "W", &variables, 1))
        result = finish_new(&c, tnw_optimizer_new(c.device->ctx,
                                                  is_adamw ? TNW_UPDATE_ADAMW : TNW_UPDATE_SGD,
                                                  c.args->variables, group_of.data, c.args->count,
                                                  groups, count, &s));
    PyMem_Free(groups);
    return result;
}

static PyObject *scalar_of(PyObject *object, tnw_tensor *(*get)(tnw_optimizer *)) {
    Device *device;
    call c;
    tnw_optimizer *optimizer = unwrap_resource(object, release_optimizer, &device);
    if (!optimizer || !begin_call(&c, "D", (PyObject *[]){(PyObject *)device}, 1))
        return NULL;
    return finish_call(&c, get(optimizer));
}

static PyObject *loss_scale(PyObject *Py_UNUSED(module), PyObject *object) {
    return scalar_of(object, tnw_optimizer_loss_scale);
}

static PyObject *current_rate(PyObject *Py_UNUSED(module), PyObject *object) {
    return scalar_of(object, tnw_optimizer_current_rate);
}

static PyObject *grad_norm(PyObject *Py_UNUSED(module), PyObject *object) {
    return scalar_of(object, tnw_optimizer_grad_norm);
}

/* Gives the clipped gradients, and then their norm. */
static PyObject *clip(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Ld", args, count))
        return NULL;
    int length = c.args->count;
    tnw_tensor **results = allocate_results(length + 1);
    if (!results) {
        unlock_device(c.device);
        end_call(&c);
        return NULL;
    }
    tnw_status status =
        tnw_clip_by_global_norm(c.args->tensors, length, c.args[1].real, results, &results[length]);
    PyObject *tuple = finish_results(&c, status, results, length + 1);
    PyMem_Free((void *)results);
    return tuple;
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
        METHOD("optimizer_new", optimizer_new, METH_VARARGS),
        METHOD("optimizer_loss_scale", loss_scale, METH_O),
        METHOD("optimizer_current_rate", current_rate, METH_O),
        METHOD("optimizer_grad_norm", grad_norm, METH_O),
        METHOD("clip_by_global_norm", clip, METH_FASTCALL),
        METHOD("optimizer_step", step, METH_VARARGS),
        METHOD("optimizer_set_learning_rate", set_learning_rate, METH_VARARGS),
        METHOD("optimizer_name_parameters", name_parameters, METH_VARARGS),
        METHOD("optimizer_state", state, METH_O),
        {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
