/* Python arguments as C ones. Converting may run Python code, so it all comes before the lock. */
#include "core.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static int is_numpy_scalar(PyObject *object) {
    static PyObject *numpy_scalar;
    if (!numpy_scalar) {
        PyObject *numpy = PyImport_ImportModule("numpy");
        numpy_scalar = numpy ? PyObject_GetAttrString(numpy, "generic") : NULL;
        Py_XDECREF(numpy);
    }
    return numpy_scalar ? PyObject_IsInstance(object, numpy_scalar) : -1;
}

int is_number(PyObject *object) {
    return PyFloat_Check(object) || PyLong_Check(object) ? 1 : is_numpy_scalar(object);
}

static bool use_device(call *c, Device *device) {
    if (c->device && c->device != device) {
        PyErr_Format(PyExc_ValueError, "the tensors are on different devices, %R and %R",
                     (PyObject *)c->device, (PyObject *)device);
        return false;
    }
    c->device = device;
    return true;
}

static bool use_tensor(call *c, PyObject *object) {
    return is_tensor(object) ? use_device(c, ((Tensor *)object)->device)
                             : wrong_type("a tenweft Tensor", object);
}

static bool parse_integer(PyObject *object, int64_t *out) {
    *out = PyLong_AsLongLong(object);
    return *out != -1 || !PyErr_Occurred();
}

/* A bound of any size is clipped, as in Python's slices. */
static bool parse_bound(PyObject *object, int64_t *out) {
    if (object == Py_None) {
        *out = TNW_NONE;
        return true;
    }
    int overflow;
    *out = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow || *out == TNW_NONE)
        *out = overflow > 0 ? INT64_MAX : -INT64_MAX;
    return !PyErr_Occurred();
}

static bool parse_int(PyObject *object, argument *a) {
    if (!parse_integer(object, &a->integer))
        return false;
    if (a->integer >= INT_MIN && a->integer <= INT_MAX)
        return true;
    PyErr_Format(PyExc_ValueError, "axis %R is out of range", object);
    return false;
}

static bool parse_real(PyObject *object, argument *a) {
    a->real = PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

static bool parse_python_number(PyObject *object, argument *a) {
    if (PyFloat_Check(object)) {
        a->kind = REAL;
        return parse_real(object, a);
    }
    if (!PyLong_Check(object))
        return wrong_type("a tenweft Tensor or a real number", object);
    int overflow;
    a->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    a->kind = PyBool_Check(object) ? TYPED : overflow ? HUGE_INTEGER : INTEGER;
    a->dtype = TNW_BOOL;
    a->real = (double)a->integer;
    return !overflow || parse_real(object, a);
}

/* Gives a NumPy scalar the dtype that an array of them gets. One that does not fit there is left
 * to adopt its partner's dtype, or to be refused. */
static bool keep_dtype(PyObject *scalar, argument *a) {
    static const struct {
        const char *name;
        tnw_dtype dtype;
        double low, high;
    } rows[] = {{"float64", TNW_F32, -FLT_MAX, FLT_MAX},  {"int64", TNW_I32, INT32_MIN, INT32_MAX},
                {"float32", TNW_F32, -FLT_MAX, FLT_MAX},  {"int32", TNW_I32, INT32_MIN, INT32_MAX},
                {"float16", TNW_F16, -FLT_MAX, FLT_MAX},  {"int16", TNW_I32, INT32_MIN, INT32_MAX},
                {"int8", TNW_I32, INT32_MIN, INT32_MAX},  {"uint64", TNW_U32, 0, UINT32_MAX},
                {"uint32", TNW_U32, 0, UINT32_MAX},       {"uint16", TNW_I32, 0, INT32_MAX},
                {"uint8", TNW_U8, 0, UINT8_MAX},          {"bool", TNW_BOOL, 0, 1},
                {"bfloat16", TNW_BF16, -FLT_MAX, FLT_MAX}};
    PyObject *dtype = PyObject_GetAttrString(scalar, "dtype");
    PyObject *name = dtype ? PyObject_GetAttrString(dtype, "name") : NULL;
    int i = 0;
    while (name && i < COUNT(rows) && PyUnicode_CompareWithASCIIString(name, rows[i].name))
        i++;
    bool ok = name && (i < COUNT(rows) || wrong_type("a tenweft Tensor or a real number", scalar));
    if (ok && (!isfinite(a->real) || (a->real >= rows[i].low && a->real <= rows[i].high))) {
        a->kind = TYPED;
        a->dtype = rows[i].dtype;
    }
    Py_XDECREF(name);
    Py_XDECREF(dtype);
    return ok;
}

static bool parse_number(PyObject *object, argument *a) {
    int numpy = PyFloat_CheckExact(object) || PyLong_Check(object) ? 0 : is_numpy_scalar(object);
    if (!numpy)
        return parse_python_number(object, a);
    PyObject *item = numpy > 0 ? PyObject_CallMethod(object, "item", NULL) : NULL;
    bool ok = item && parse_python_number(item, a) && keep_dtype(object, a);
    Py_XDECREF(item);
    return ok;
}

static bool parse_integers(PyObject *object, argument *a, bool (*parse)(PyObject *, int64_t *)) {
    PyObject *items = PySequence_Tuple(object);
    if (!items)
        return false;
    bool ok = PyTuple_Size(items) <= MAX_INTEGERS;
    if (!ok)
        PyErr_Format(PyExc_ValueError, "a tensor has at most %d axes", TNW_MAX_RANK);
    a->pointer = a->integers;
    for (a->count = 0; ok && a->count < PyTuple_Size(items); a->count++)
        ok = parse(PyTuple_GetItem(items, a->count), &a->integers[a->count]);
    Py_DECREF(items);
    return ok;
}

/* Keeps the sequence as a tuple, and gives room for a handle of each item; or NULL. */
static void *hold_sequence(PyObject *object, argument *a) {
    if (!(a->object = PySequence_Tuple(object)))
        return NULL;
    Py_ssize_t count = PyTuple_Size(a->object);
    void *handles = count < INT_MAX ? PyMem_Calloc((size_t)count + 1, sizeof(void *)) : NULL;
    if (!handles) {
        Py_DECREF(a->object);
        return PyErr_NoMemory();
    }
    a->count = (int)count;
    return handles;
}

static bool parse_tensors(call *c, PyObject *object, argument *a) {
    if (!(a->tensors = (tnw_tensor **)hold_sequence(object, a)))
        return false;
    a->kind = TENSORS;
    for (int i = 0; i < a->count; i++)
        if (!use_tensor(c, PyTuple_GetItem(a->object, i)))
            return false;
    return true;
}

static bool parse_variable(call *c, PyObject *object, tnw_variable **out) {
    if (Py_TYPE(object) != variable_type)
        return wrong_type("a tenweft Variable", object);
    *out = ((Tensor *)object)->variable;
    return check_assignable(object) && use_tensor(c, object);
}

static bool parse_variables(call *c, PyObject *object, argument *a) {
    if (!(a->variables = (tnw_variable **)hold_sequence(object, a)))
        return false;
    a->kind = VARIABLES;
    for (int i = 0; i < a->count; i++)
        if (!parse_variable(c, PyTuple_GetItem(a->object, i), &a->variables[i]))
            return false;
    return true;
}

static bool parse_string(PyObject *object, argument *a) {
    Py_ssize_t length = 0;
    if (PyBytes_Check(object)) {
        a->pointer = PyBytes_AsString(object);
        length = PyBytes_Size(object);
    } else if (!(a->pointer = PyUnicode_AsUTF8AndSize(object, &length))) {
        return false;
    }
    if (strlen(a->pointer) == (size_t)length)
        return true;
    PyErr_SetString(PyExc_ValueError, "embedded null byte");
    return false;
}

static bool parse_argument(call *c, char letter, PyObject *object, argument *a) {
    Device *device = NULL;
    tnw_dtype dtype = TNW_NO_DTYPE;
    if (letter == 'O' && !is_tensor(object))
        return parse_number(object, a);
    if ((letter == 't' || letter == 'v') && object == Py_None)
        return true;
    if (letter == 'y' && object == Py_None) {
        a->integer = TNW_NO_DTYPE;
        return true;
    }
    switch (letter) {
    case 'v':
    case 'V':
        return parse_variable(c, object, &a->variable);
    case 'W':
        return parse_variables(c, object, a);
    case 't':
    case 'O':
    case 'T':
        a->kind = TENSOR;
        a->object = object;
        return use_tensor(c, object);
    case 'L':
        return parse_tensors(c, object, a);
    case 'D':
        return parse_device(object, &device) && use_device(c, device);
    case 'y':
    case 'Y':
        return parse_dtype(object, &dtype) && (a->integer = dtype);
    case 'i':
        return parse_int(object, a);
    case 'l':
        return parse_integer(object, &a->integer);
    case 'n':
        return parse_bound(object, &a->integer);
    case 'b':
        return (a->integer = PyObject_IsTrue(object)) >= 0;
    case 'd':
        return parse_real(object, a);
    case 's':
        return parse_string(object, a);
    case 'p':
        return (a->pointer = PyLong_AsVoidPtr(object)) || !PyErr_Occurred();
    case 'N':
        return parse_integers(object, a, parse_bound);
    default:
        a->pointer = NULL;
        a->count = -1;
        return (letter == 'A' && object == Py_None) || parse_integers(object, a, parse_integer);
    }
}

/* An integer past 64 bits can only go on as a float, which must not change the result's kind. */
static bool check_huge_integers(const call *c) {
    bool huge = false, floating = false;
    for (const argument *a = c->args; a < c->args + c->count; a++) {
        huge |= a->kind == HUGE_INTEGER;
        floating |=
            a->kind == TENSOR && is_floating(tnw_tensor_dtype(((Tensor *)a->object)->handle));
    }
    if (huge && !floating)
        PyErr_SetString(PyExc_OverflowError, "the integer is too large for an integer tensor");
    return !huge || floating;
}

static bool parse_arguments(call *c, const char *signature, PyObject *const *args) {
    for (int i = 0; signature[i]; i++) {
        argument *a = &c->args[c->count++];
        a->kind = PLAIN;
        a->tensor = NULL;
        a->tensors = NULL;
        a->variable = NULL;
        a->variables = NULL;
        if (!parse_argument(c, signature[i], args[i], a))
            return false;
    }
    if (!c->device)
        PyErr_SetString(PyExc_TypeError, "at least one argument must be a tenweft Tensor");
    return c->device && check_huge_integers(c);
}

static void fetch_handles(Device *device, argument *a) {
    tnw_context *ctx = device->ctx;
    if (a->kind == TENSOR)
        a->tensor = value_of(a->object);
    else if (a->kind == TYPED)
        a->tensor = own(device, tnw_full(ctx, a->dtype, TNW_RANK_0, a->real));
    else if (a->kind == INTEGER)
        a->tensor = own(device, tnw_integer(ctx, a->integer));
    else if (a->kind == REAL || a->kind == HUGE_INTEGER)
        a->tensor = own(device, tnw_scalar(ctx, a->real));
    else if (a->kind == TENSORS)
        for (int i = 0; i < a->count; i++)
            a->tensors[i] = value_of(PyTuple_GetItem(a->object, i));
}

static bool begin(call *c, const char *signature, PyObject *const *args, Py_ssize_t count,
                  bool is_lazy) {
    if ((size_t)count != strlen(signature)) {
        PyErr_Format(PyExc_TypeError, "expected %zu arguments, got %zd", strlen(signature), count);
        return false;
    }
    c->device = NULL;
    c->count = 0;
    if (!parse_arguments(c, signature, args) || !lock_for_visit(c->device, is_lazy ? c : NULL)) {
        end_call(c);
        return false;
    }
    c->is_source = is_lazy;
    for (argument *a = c->args; a < c->args + c->count; a++) {
        c->is_source &= a->kind == PLAIN && !a->variable;
        fetch_handles(c->device, a);
    }
    return true;
}

bool begin_call(call *c, const char *signature, PyObject *const *args, Py_ssize_t count) {
    return begin(c, signature, args, count, false);
}

bool begin_lazy_call(call *c, const char *signature, PyObject *const *args, Py_ssize_t count) {
    return begin(c, signature, args, count, true);
}

void end_call(call *c) {
    for (argument *a = c->args; a < c->args + c->count; a++) {
        if (a->kind == TENSORS || a->kind == VARIABLES) {
            PyMem_Free(a->tensors);
            PyMem_Free(a->variables);
            Py_DECREF(a->object);
        } else if (a->kind != TENSOR && a->tensor) {
            release_handle(c->device, a->tensor);
        }
    }
}

PyObject *finish_call(call *c, tnw_tensor *result) {
    PyObject *object = unlock_and_wrap(c->device, result);
    if (object)
        ((Tensor *)object)->is_settled = c->is_source;
    end_call(c);
    return object;
}

PyObject *finish_part(call *c, tnw_tensor *result) {
    PyObject *part = finish_call(c, result);
    if (part)
        ((Tensor *)part)->is_part = true;
    return part;
}

PyObject *finish_results(call *c, tnw_status status, tnw_tensor **results, int count) {
    PyObject *list = unlock_and_wrap_all(c->device, status, results, count);
    end_call(c);
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    Py_XDECREF(list);
    return tuple;
}

PyObject *finish_status(call *c, tnw_status status) {
    PyObject *object = unlock_and_check(c->device, status);
    end_call(c);
    return object;
}

tnw_tensor **allocate_results(int count) {
    tnw_tensor **results = count >= 0 ? PyMem_Calloc((size_t)count + 1, sizeof *results) : NULL;
    if (!results)
        PyErr_NoMemory();
    return results;
}
