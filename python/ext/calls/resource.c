/* Opaque owners, for what Python only hands back to this module. */
#include "core.h"

#define NAME "tenweft._core.resource"

typedef struct owner {
    Device *device;
    void (*release)(void *); /* also tells the kinds of resource apart */
    void *resource;
} owner;

static void destroy(PyObject *capsule) {
    owner *self = PyCapsule_GetPointer(capsule, NAME);
    release_soon(self->device, self->release, self->resource);
    Py_DECREF(self->device);
    PyMem_Free(self);
}

PyObject *wrap_resource(Device *device, void (*release)(void *), void *resource) {
    owner *self = PyMem_Malloc(sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(self, NAME, destroy) : PyErr_NoMemory();
    if (!self || !capsule) {
        release_soon(device, release, resource);
        PyMem_Free(self);
        return NULL;
    }
    *self = (owner){(Device *)Py_NewRef((PyObject *)device), release, resource};
    return capsule;
}

void *unwrap_resource(PyObject *object, void (*release)(void *), Device **device) {
    owner *self = PyCapsule_IsValid(object, NAME) ? PyCapsule_GetPointer(object, NAME) : NULL;
    if (!self || self->release != release) {
        wrong_type("a resource of the right kind", object);
        return NULL;
    }
    *device = self->device;
    return self->resource;
}
