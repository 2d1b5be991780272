/* Indexing, and the views that come as a list: neither fits a row of api/ops.py. */
#include "core.h"

#include <limits.h>

typedef struct key {
    tnw_key_item *items;
    int count;
    PyObject *tensors; /* a list of those among the items */
    bool cuts;         /* it has an integer or a slice */
} key;

/* The lowest number would be taken for TNW_NONE. */
static int64_t as_bound(Py_ssize_t value) { return value < -INT64_MAX ? -INT64_MAX : value; }

static bool parse_item(PyObject *object, key *k, tnw_key_item *item) {
    if (object == Py_None || object == Py_Ellipsis) {
        item->kind = object == Py_None ? TNW_KEY_NEW_AXIS : TNW_KEY_ELLIPSIS;
        return true;
    }
    if (is_tensor(object)) {
        item->kind = TNW_KEY_TENSOR;
        return PyList_Append(k->tensors, object) == 0;
    }
    k->cuts = true;
    if (!PySlice_Check(object)) {
        *item = (tnw_key_item)TNW_AT(PyNumber_AsSsize_t(object, PyExc_IndexError));
        return !PyErr_Occurred();
    }
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(object, &start, &stop, &step) < 0)
        return false;
    *item = (tnw_key_item)TNW_RANGE(as_bound(start), as_bound(stop), as_bound(step));
    return true;
}

static bool parse_key(PyObject *tuple, key *k) {
    Py_ssize_t count = PyTuple_Size(tuple);
    k->items = count < INT_MAX ? PyMem_Calloc((size_t)count + 1, sizeof *k->items) : NULL;
    if (!k->items) {
        PyErr_NoMemory();
        return false;
    }
    bool ok = (k->tensors = PyList_New(0)) != NULL;
    for (; ok && k->count < count; k->count++)
        ok = parse_item(PyTuple_GetItem(tuple, k->count), k, &k->items[k->count]);
    return ok;
}

static tnw_tensor *use_key(tnw_tensor *x, const key *k, tnw_tensor *values) {
    return values ? tnw_set_index(x, k->items, k->count, values) : tnw_index(x, k->items, k->count);
}

static PyObject *call_with_key(PyObject *x, key *k, PyObject *values) {
    call c;
    bool may_wait = PyList_Size(k->tensors) > 0; /* for a mask's count */
    if (!(may_wait ? begin_call : begin_lazy_call)(&c, "TLt", (PyObject *[]){x, k->tensors, values},
                                                   3))
        return NULL;
    bool has_mask = false;
    for (int i = 0, next = 0; i < k->count; i++) {
        if (k->items[i].kind == TNW_KEY_TENSOR)
            k->items[i].tensor = c.args[1].tensors[next++];
        has_mask |= tnw_tensor_dtype(k->items[i].tensor) == TNW_BOOL;
    }
    tnw_tensor *result;
    if (has_mask)
        WITHOUT_GIL(result = use_key(c.args[0].tensor, k, c.args[2].tensor));
    else
        result = use_key(c.args[0].tensor, k, c.args[2].tensor);
    bool is_part = k->cuts && !c.args[1].count && values == Py_None;
    return (is_part ? finish_part : finish_call)(&c, result);
}

/* x[key]; or with values, `x` after x[key] = values. */
static PyObject *subscript(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *x, *tuple, *values = Py_None;
    if (!PyArg_ParseTuple(args, "OO!|O", &x, &PyTuple_Type, &tuple, &values))
        return NULL;
    key k = {0};
    PyObject *result = parse_key(tuple, &k) ? call_with_key(x, &k, values) : NULL;
    PyMem_Free(k.items);
    Py_XDECREF(k.tensors);
    return result;
}

typedef tnw_status (*list_op)(const argument *args, tnw_tensor **results, int count);

/* Ends the call, and gives the op's `count` results as a tuple. */
static PyObject *finish_list(call *c, list_op op, int64_t count) {
    tnw_tensor **results = allocate_results(count < INT_MAX ? (int)count : -1);
    if (!results)
        return finish_status(c, TNW_ERROR_MEMORY);
    PyObject *tuple = finish_results(c, op(c->args, results, (int)count), results, (int)count);
    PyMem_Free((void *)results);
    return tuple;
}

static tnw_status run_broadcast_arrays(const argument *args, tnw_tensor **results, int count) {
    return tnw_broadcast_arrays(args[0].tensors, count, results);
}

static tnw_status run_meshgrid(const argument *args, tnw_tensor **results, int count) {
    return tnw_meshgrid(args[0].tensors, count, (tnw_indexing)args[1].integer, results);
}

static tnw_status run_unstack(const argument *args, tnw_tensor **results, int count) {
    return tnw_unstack(args[0].tensor, (int)args[1].integer, results, count);
}

static PyObject *broadcast_arrays(PyObject *Py_UNUSED(module), PyObject *tensors) {
    call c;
    if (!begin_call(&c, "L", &tensors, 1))
        return NULL;
    return finish_list(&c, run_broadcast_arrays, c.args[0].count);
}

static PyObject *meshgrid(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Li", args, count))
        return NULL;
    return finish_list(&c, run_meshgrid, c.args[0].count);
}

static PyObject *unstack(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "Ti", args, count))
        return NULL;
    int64_t size = tnw_dim(c.args[0].tensor, (int)c.args[1].integer);
    PyObject *parts = finish_list(&c, run_unstack, size < 0 ? 0 : size);
    for (Py_ssize_t i = 0; parts && i < size; i++)
        ((Tensor *)PyTuple_GetItem(parts, i))->is_part = true;
    return parts;
}

bool add_array_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("subscript", subscript, METH_VARARGS),
                                      METHOD("broadcast_arrays", broadcast_arrays, METH_O),
                                      METHOD("meshgrid", meshgrid, METH_FASTCALL),
                                      METHOD("unstack", unstack, METH_FASTCALL),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
