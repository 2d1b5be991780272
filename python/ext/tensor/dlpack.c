/* NumPy does DLPack's work here, but has no bfloat16. So that passes through it as uint16. */
#include "core.h"

/* The starts of DLPack's structs, as far as the type of the elements. */
typedef struct exported {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
} exported;

typedef struct versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(void *);
    uint64_t flags;
    exported tensor;
} versioned;

static exported *tensor_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return NULL;
    versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    return managed->major == 1 ? &managed->tensor : NULL;
}

static PyObject *relabel_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    unsigned char from, to;
    if (!PyArg_ParseTuple(args, "Obb", &capsule, &from, &to))
        return NULL;
    exported *tensor = tensor_in(capsule);
    bool matches = tensor && tensor->type_code == from && tensor->bits == 16;
    if (matches)
        tensor->type_code = to;
    return PyBool_FromLong(matches);
}

bool add_dlpack_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("relabel_dlpack", relabel_dlpack, METH_VARARGS), {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
