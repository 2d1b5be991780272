/* Variable: a Tensor whose value is looked up at each use, so that every op accepts it. */
#include "core.h"

PyTypeObject *variable_type;

void release_variable(void *variable) { tnw_variable_release(variable); }

/* A dict from the ids of the Variables that this thread differentiates by, or NULL. */
static _Thread_local PyObject *stand_ins;

PyObject *stand_in_for(PyObject *variable) {
    PyObject *id = stand_ins ? PyLong_FromVoidPtr(variable) : NULL;
    PyObject *found = id ? PyDict_GetItem(stand_ins, id) : NULL;
    Py_XDECREF(id);
    return found && Py_TYPE(found) == tensor_type ? found : NULL;
}

bool check_assignable(PyObject *variable) {
    if (!stand_in_for(variable))
        return true;
    raise_status(TNW_ERROR_VALUE, "a function cannot change a Variable that it is differentiated "
                                  "by: do that after taking the gradient");
    return false;
}

static PyObject *set_stand_ins(PyObject *Py_UNUSED(module), PyObject *dict) {
    Py_ssize_t count = PyDict_Size(dict);
    if (count < 0)
        return NULL;
    PyObject *old = stand_ins;
    stand_ins = count ? Py_NewRef(dict) : NULL;
    Py_XDECREF(old);
    return Py_NewRef(Py_None);
}

/* A lazy tensor with the variable's shape and dtype. Holding the value itself would keep
 * assignments from reusing its memory. */
static tnw_tensor *placeholder_for(Device *device, tnw_variable *variable) {
    tnw_tensor *value = own(device, tnw_value(variable));
    if (tnw_tensor_status(value) != TNW_OK)
        return value;
    tnw_tensor *zeros =
        tnw_zeros(device->ctx, tnw_tensor_dtype(value), tnw_shape(value), tnw_rank(value));
    tnw_release(value);
    return own(device, zeros);
}

PyObject *wrap_variable(Device *device, tnw_variable *variable, PyObject *lender) {
    Tensor *self = (Tensor *)PyType_GenericAlloc(variable_type, 0);
    if (!self) {
        tnw_variable_release(lender ? NULL : variable);
        return NULL;
    }
    self->device = (Device *)Py_NewRef((PyObject *)device);
    self->variable = variable;
    self->lender = Py_XNewRef(lender);
    self->handle = placeholder_for(device, variable);
    if (tnw_tensor_status(self->handle) == TNW_OK)
        return (PyObject *)self;
    raise_status(tnw_tensor_status(self->handle), tnw_tensor_error(self->handle));
    Py_DECREF(self);
    return NULL;
}

static PyObject *new_variable(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
    static char *names[] = {"", NULL};
    PyObject *initial;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:Variable", names, &initial))
        return NULL;
    if (recording_device())
        return raise_status(TNW_ERROR_VALUE, "a compiled function cannot make a Variable: "
                                             "it would be made once, not at each call");
    call c;
    if (!begin_call(&c, "T", &initial, 1))
        return NULL;
    PyObject *self = wrap_variable(c.device, tnw_variable_new(c.args[0].tensor), NULL);
    unlock_device(c.device);
    end_call(&c);
    return self;
}

static PyObject *get_value(PyObject *self, void *Py_UNUSED(closure)) {
    call c;
    return begin_call(&c, "T", &self, 1) ? finish_call(&c, as_result(c.args[0].tensor)) : NULL;
}

static PyObject *assign(PyObject *self, PyObject *value) {
    call c;
    if (!begin_call(&c, "VO", (PyObject *[]){self, value}, 2))
        return NULL;
    return finish_status(&c, tnw_assign(((Tensor *)self)->variable, c.args[1].tensor));
}

static PyObject *assign_rows(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"", "", "axis", NULL};
    PyObject *start, *rows;
    int axis = 0;
    call c;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|$i:assign_rows", names, &start, &rows,
                                     &axis) ||
        !begin_call(&c, "VOT", (PyObject *[]){self, start, rows}, 3))
        return NULL;
    return finish_status(
        &c, tnw_assign_rows(((Tensor *)self)->variable, axis, c.args[1].tensor, c.args[2].tensor));
}

bool add_variable_type(PyObject *module) {
    static PyGetSetDef properties[] = {
        {"value", get_value, NULL, "The value now, which later assignments leave alone.", NULL},
        {0}};
    static PyMethodDef methods[] = {
        {"assign", assign, METH_O,
         "assign($self, value, /)\n--\n\nReplace the value with one that is broadcast and cast."},
        {"assign_rows", (PyCFunction)(void (*)(void))assign_rows, METH_VARARGS | METH_KEYWORDS,
         "assign_rows($self, start, rows, /, *, axis=0)\n--\n\n"
         "Replace positions along an axis, from an int or a tensor of one integer."},
        {0}};
    static PyMethodDef functions[] = {METHOD("set_stand_ins", set_stand_ins, METH_O), {0}};
    PyType_Slot slots[] = {
        {Py_tp_doc, "Variable(initial, /)\n--\n\n"
                    "A tensor that assignments change in place, in compiled functions too."},
        {Py_tp_getset, properties},
        {Py_tp_methods, methods},
        SLOT(Py_tp_new, new_variable),
        {0}};
    PyType_Spec spec = {"tenweft.Variable", sizeof(Tensor), 0, Py_TPFLAGS_DEFAULT, slots};
    variable_type = (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)tensor_type);
    return variable_type && PyModule_AddType(module, variable_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
