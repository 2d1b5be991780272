/* Tensor: its life and its attributes. python/tenweft/_tensor/methods.py attaches the other
 * methods. */
#include "core.h"

#include <string.h>
#include <structmember.h>

PyTypeObject *tensor_type;

PyObject *wrap_tensor(Device *device, tnw_tensor *result) {
    Tensor *self = NULL;
    own(device, result);
    if (tnw_tensor_status(result) != TNW_OK || PyErr_Occurred())
        raise_status(tnw_tensor_status(result), tnw_tensor_error(result));
    else
        self = PyObject_New(Tensor, tensor_type);
    if (self) {
        self->handle = result;
        self->variable = NULL;
        self->lender = NULL;
        self->device = (Device *)Py_NewRef((PyObject *)device);
        self->weak_references = NULL;
        self->born = device->recordings;
        self->visited_turn = device->host ? device->turns : 0;
        self->is_settled = false;
        self->version = 0;
        self->unused = self->is_part = false;
    } else {
        tnw_release(result);
    }
    return (PyObject *)self;
}

PyObject *unlock_and_wrap(Device *device, tnw_tensor *result) {
    PyObject *self = wrap_tensor(device, result);
    unlock_device(device);
    return self;
}

PyObject *unlock_and_wrap_all(Device *device, tnw_status status, tnw_tensor **results, int count) {
    if (status != TNW_OK)
        raise_status(status, tnw_last_error(device->ctx));
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *item = list ? wrap_tensor(device, results[i]) : NULL;
        if (!list)
            tnw_release(own(device, results[i]));
        else if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    unlock_device(device);
    return list;
}

static bool is_captured(const Tensor *self) {
    return self->device->captured && self->born != self->device->recordings;
}

/* A failure leaves an exception set, which the call then raises. */
static void note_capture(Tensor *self) {
    PyObject *id = PyLong_FromVoidPtr(self);
    if (id)
        (void)PyDict_SetItem(self->device->captured, id, (PyObject *)self);
    Py_XDECREF(id);
}

tnw_tensor *value_of(PyObject *tensor) {
    Tensor *self = (Tensor *)tensor;
    if (!self->variable) {
        if (is_captured(self))
            note_capture(self);
        self->unused = false;
        return self->handle;
    }
    PyObject *stand_in = stand_in_for(tensor);
    if (stand_in)
        return ((Tensor *)stand_in)->handle;
    tnw_tensor *value = own(self->device, tnw_value(self->variable));
    release_handle(self->device, value); /* at the unlock */
    return value;
}

static void dealloc(PyObject *object) {
    Tensor *self = (Tensor *)object;
    PyTypeObject *type = Py_TYPE(object);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    release_handle(self->device, self->handle);
    if (self->lender)
        Py_DECREF(self->lender);
    else if (self->variable)
        release_soon(self->device, release_variable, self->variable);
    Py_DECREF(self->device);
    PyObject_Free(self);
    Py_DECREF(type);
}

bool rebind(Tensor *self, Tensor *other) {
    call c;
    if ((self->variable && !check_assignable((PyObject *)self)) ||
        !begin_call(&c, "TT", (PyObject *[]){(PyObject *)self, (PyObject *)other}, 2))
        return false;
    tnw_status status = TNW_OK;
    if (self->variable) {
        status = tnw_assign(self->variable, c.args[1].tensor);
    } else if (is_captured(self)) {
        raise_status(TNW_ERROR_VALUE, "a compiled function cannot change a tensor that it "
                                      "captures: make that a Variable, or an argument");
    } else {
        self->version++;
        self->unused = true;
        self->visited_turn = 0;
        self->is_settled = false;
        self->handle = tnw_retain(c.args[1].tensor);
        tnw_release(c.args[0].tensor);
    }
    PyObject *none = finish_status(&c, status);
    Py_XDECREF(none);
    return none != NULL;
}

static PyObject *rebind_method(PyObject *self, PyObject *other) {
    return rebind((Tensor *)self, (Tensor *)other) ? Py_NewRef(Py_None) : NULL;
}

/* A tensor with one reference is a temporary. That is tested here, before Python adds more. */
static int assign_item(PyObject *self, PyObject *key, PyObject *value) {
    PyObject *alone = Py_REFCNT(self) == 1 && !((Tensor *)self)->variable ? Py_True : Py_False;
    PyObject *none = value ? PyObject_CallMethod(self, "_assign", "OOO", key, value, alone)
                           : raise_status(TNW_ERROR_TYPE, "cannot delete the elements of a tensor");
    Py_XDECREF(none);
    return none ? 0 : -1;
}

/* A shape and a dtype never change, so reading them takes no lock. */
static const tnw_tensor *handle_of(PyObject *self) { return ((Tensor *)self)->handle; }

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    /* Making the tuple may run the collector, and with it code that rebinds this tensor. */
    int64_t sizes[TNW_MAX_RANK];
    int rank = tnw_rank(handle_of(self));
    for (int i = 0; i < rank; i++)
        sizes[i] = tnw_dim(handle_of(self), i);
    PyObject *shape = PyTuple_New(rank);
    for (int i = 0; shape && i < rank; i++) {
        PyObject *size = PyLong_FromLongLong(sizes[i]);
        if (!size || PyTuple_SetItem(shape, i, size) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return dtype_object(tnw_tensor_dtype(handle_of(self)));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef((PyObject *)((Tensor *)self)->device);
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(tnw_rank(handle_of(self)));
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(tnw_numel(handle_of(self)));
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(tnw_nbytes(handle_of(self)));
}

/* Variable needs Tensor to be a base type, but is_tensor would not know any other subclass. */
static PyObject *refuse_subclass(PyObject *Py_UNUSED(type), PyObject *Py_UNUSED(ignored)) {
    return raise_status(TNW_ERROR_TYPE, "tenweft.Tensor is not an acceptable base type");
}

bool add_tensor_type(PyObject *module) {
    static PyGetSetDef properties[] = {
        {"shape", get_shape, NULL, "The size of each axis.", NULL},
        {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
        {"device", get_device, NULL, "Where the tensor lives.", NULL},
        {"ndim", get_ndim, NULL, "The number of axes.", NULL},
        {"size", get_size, NULL, "The number of elements.", NULL},
        {"nbytes", get_nbytes, NULL, "The size of the elements, as `to_bytes` gives them.", NULL},
        {0}};
    static PyMethodDef methods[] = {
        METHOD("_rebind", rebind_method, METH_O),
        METHOD("__init_subclass__", refuse_subclass, METH_NOARGS | METH_CLASS),
        {0}};
    static PyMemberDef members[] = {
        {"__weaklistoffset__", T_PYSSIZET, offsetof(Tensor, weak_references), READONLY, NULL},
        {"_version", T_ULONGLONG, offsetof(Tensor, version), READONLY, NULL},
        {"_unused", T_BOOL, offsetof(Tensor, unused), READONLY, NULL},
        {"_is_part", T_BOOL, offsetof(Tensor, is_part), READONLY, NULL},
        {0}};
    const PyType_Slot own[] = {
        {Py_tp_doc, "An array on a device, computed when it is read. Make one with asarray."},
        {Py_tp_getset, properties},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        SLOT(Py_mp_ass_subscript, assign_item),
        SLOT(Py_tp_dealloc, dealloc)};
    PyType_Slot slots[COUNT(own) + OPERATOR_SLOT_COUNT + 1] = {{0}};
    memcpy(slots, own, sizeof own);
    fill_operator_slots(slots + COUNT(own));
    PyType_Spec spec = {
        "tenweft.Tensor", sizeof(Tensor), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return tensor_type && PyModule_AddType(module, tensor_type) == 0;
}
