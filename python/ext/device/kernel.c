/* Custom WGSL kernels. python/tenweft/_runtime/kernel.py builds on these. */
#include "core.h"

static void release_kernel(void *kernel) { tnw_kernel_release(kernel); }

/* With no entry point, the source is a body. */
static PyObject *make_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    const char *outputs, *inputs, *scalars, *source, *entry;
    int writes_all, tuned;
    if (!PyArg_ParseTuple(args, "O!sssszpp", device_type, &device, &outputs, &inputs, &scalars,
                          &source, &entry, &writes_all, &tuned) ||
        !lock_device(device))
        return NULL;
    uint32_t flags =
        (writes_all ? TNW_KERNEL_WRITES_ALL : 0) | (tuned ? TNW_KERNEL_TUNE_WORKGROUP : 0);
    tnw_context *ctx = device->ctx;
    tnw_kernel *kernel;
    WITHOUT_GIL(
        kernel = entry ? tnw_kernel_from_wgsl(ctx, outputs, inputs, scalars, source, entry, flags)
                       : tnw_kernel_from_body(ctx, outputs, inputs, scalars, source, flags));
    bool failed = tnw_kernel_status(kernel) != TNW_OK;
    if (failed) {
        raise_status(tnw_kernel_status(kernel), tnw_kernel_error(kernel));
        tnw_kernel_release(kernel);
    }
    unlock_device(device);
    return failed ? NULL : wrap_resource(device, release_kernel, kernel);
}

/* `c` holds the device, the outputs' starts, the inputs and the grid. */
static PyObject *finish_run(call *c, tnw_kernel *kernel, const double *scalars, int scalar_count) {
    const argument *starts = &c->args[1], *inputs = &c->args[2], *grid = &c->args[3];
    tnw_tensor **results = allocate_results(starts->count);
    if (!results)
        return finish_status(c, TNW_OK);
    tnw_status status =
        tnw_kernel_run(kernel, starts->tensors, starts->count, inputs->tensors, inputs->count,
                       scalars, scalar_count, grid->pointer, grid->count, results);
    PyObject *list = unlock_and_wrap_all(c->device, status, results, starts->count);
    end_call(c);
    PyMem_Free(results);
    return list;
}

/* The numbers of a tuple. Free them with PyMem_Free. */
static double *parse_scalars(PyObject *tuple) {
    double *scalars = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *scalars);
    if (!scalars)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; scalars && i < PyTuple_Size(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "d", &scalars[i])) {
            PyMem_Free(scalars);
            return NULL;
        }
    }
    return scalars;
}

static PyObject *run_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *starts, *inputs, *numbers, *grid, *list = NULL;
    if (!PyArg_ParseTuple(args, "OOOO!O", &object, &starts, &inputs, &PyTuple_Type, &numbers,
                          &grid))
        return NULL;
    Device *device;
    tnw_kernel *kernel = unwrap_resource(object, release_kernel, &device);
    double *scalars = kernel ? parse_scalars(numbers) : NULL;
    call c;
    if (scalars &&
        begin_call(&c, "DLLI", (PyObject *[]){(PyObject *)device, starts, inputs, grid}, 4))
        list = finish_run(&c, kernel, scalars, (int)PyTuple_Size(numbers));
    PyMem_Free(scalars);
    return list;
}

bool add_kernel_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("make_kernel", make_kernel, METH_VARARGS),
                                      METHOD("run_kernel", run_kernel, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
