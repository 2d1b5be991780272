/* DType: one object for each dtype that a tensor can have. python/tenweft/_base/dtype_names.py
 * attaches the methods that know its other names. */
#include "core.h"

typedef struct DType {
    PyObject base;
    int row;
    Py_hash_t hash;
} DType;

static const struct {
    tnw_dtype dtype;
    const char *name, *attribute;
} rows[] = {
    {TNW_F32, "float32", "float32"},    {TNW_F16, "float16", "float16"},
    {TNW_BF16, "bfloat16", "bfloat16"}, {TNW_I32, "int32", "int32"},
    {TNW_U32, "uint32", "uint32"},      {TNW_U8, "uint8", "uint8"},
    {TNW_BOOL, "bool", "bool_"},        {TNW_Q4_0, "q4_0", "q4_0"},
    {TNW_Q4_1, "q4_1", "q4_1"},         {TNW_Q5_0, "q5_0", "q5_0"},
    {TNW_Q5_1, "q5_1", "q5_1"},         {TNW_Q8_0, "q8_0", "q8_0"},
    {TNW_Q2_K, "q2_k", "q2_k"},         {TNW_Q3_K, "q3_k", "q3_k"},
    {TNW_Q4_K, "q4_k", "q4_k"},         {TNW_Q5_K, "q5_k", "q5_k"},
    {TNW_Q6_K, "q6_k", "q6_k"},         {TNW_IQ4_NL, "iq4_nl", "iq4_nl"},
    {TNW_IQ4_XS, "iq4_xs", "iq4_xs"},   {TNW_MXFP4, "mxfp4", "mxfp4"},
};

static PyTypeObject *dtype_type;
static DType *objects[COUNT(rows)];

PyObject *dtype_object(tnw_dtype dtype) {
    for (int i = 0; i < COUNT(rows); i++)
        if (rows[i].dtype == dtype)
            return Py_NewRef((PyObject *)objects[i]);
    return PyErr_Format(PyExc_TypeError, "no tensor has the dtype %s", tnw_dtype_name(dtype));
}

bool parse_dtype(PyObject *object, tnw_dtype *out) {
    PyObject *own = Py_TYPE(object) == dtype_type
                        ? Py_NewRef(object)
                        : PyObject_CallMethod((PyObject *)dtype_type, "_of", "(O)", object);
    bool ok = own && (Py_TYPE(own) == dtype_type || wrong_type("a dtype", own));
    if (ok)
        *out = rows[((DType *)own)->row].dtype;
    Py_XDECREF(own);
    return ok;
}

bool is_floating(tnw_dtype dtype) {
    return dtype != TNW_I32 && dtype != TNW_U32 && dtype != TNW_U8 && dtype != TNW_BOOL;
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(rows[((DType *)self)->row].name);
}

static PyObject *repr(PyObject *self) {
    return PyUnicode_FromFormat("tenweft.%s", rows[((DType *)self)->row].name);
}

static PyObject *compare(PyObject *self, PyObject *other, int which) {
    if (which != Py_EQ && which != Py_NE)
        return Py_NewRef(Py_NotImplemented);
    if (Py_TYPE(other) == dtype_type)
        return PyBool_FromLong((self == other) == (which == Py_EQ));
    return PyObject_CallMethod(self, "_compare", "Oi", other, which == Py_EQ);
}

static Py_hash_t get_hash(PyObject *self) { return ((DType *)self)->hash; }

/* That of NumPy's dtype, which is equal; or where NumPy has none, that of the name. */
static Py_hash_t find_hash(int row) {
    tnw_dtype dtype = rows[row].dtype;
    PyObject *numpy = PyImport_ImportModule("numpy");
    if (!numpy)
        return -1;
    PyObject *key = dtype == TNW_F32 || dtype == TNW_F16 || !is_floating(dtype)
                        ? PyObject_CallMethod(numpy, "dtype", "s", rows[row].name)
                        : PyUnicode_FromString(rows[row].name);
    Py_hash_t hash = key ? PyObject_Hash(key) : -1;
    Py_XDECREF(key);
    Py_DECREF(numpy);
    return hash;
}

/* A name makes copy and pickle keep the one object. */
static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return PyUnicode_FromString(rows[((DType *)self)->row].attribute);
}

static PyObject *promote_types(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *first, *second;
    tnw_dtype a = TNW_NO_DTYPE, b = TNW_NO_DTYPE;
    if (!PyArg_ParseTuple(args, "OO", &first, &second) || !parse_dtype(first, &a) ||
        !parse_dtype(second, &b))
        return NULL;
    return dtype_object(tnw_promote_types(a, b));
}

bool add_dtypes(PyObject *module) {
    static PyGetSetDef properties[] = {
        {.name = "name", .get = get_name, .doc = "Such as 'float32' or 'q4_0'."}, {0}};
    static PyMethodDef methods[] = {METHOD("__reduce__", reduce, METH_NOARGS), {0}};
    static PyMethodDef functions[] = {METHOD("promote_types", promote_types, METH_VARARGS), {0}};
    PyType_Slot slots[] = {{Py_tp_doc, "The type of a tensor's elements."},
                           {Py_tp_getset, properties},
                           {Py_tp_methods, methods},
                           SLOT(Py_tp_repr, repr),
                           SLOT(Py_tp_richcompare, compare),
                           SLOT(Py_tp_hash, get_hash),
                           {0}};
    PyType_Spec spec = {"tenweft._core.DType", sizeof(DType), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    dtype_type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (!dtype_type || PyModule_AddType(module, dtype_type) < 0)
        return false;
    for (int i = 0; i < COUNT(rows); i++) {
        if (!(objects[i] = PyObject_New(DType, dtype_type)))
            return false;
        objects[i]->row = i;
        if ((objects[i]->hash = find_hash(i)) == -1 ||
            PyModule_AddObjectRef(module, rows[i].attribute, (PyObject *)objects[i]) < 0)
            return false;
    }
    return PyModule_AddFunctions(module, functions) == 0;
}
