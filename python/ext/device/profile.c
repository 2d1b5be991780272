/* Stopping the profiler, and copying out what it found before another thread can start it again. */
#include "core.h"

static PyObject *describe_entries(tnw_context *ctx, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        const tnw_profile_entry *e = tnw_profile_entry_at(ctx, i);
        PyObject *item = Py_BuildValue("(sKdddddd)", e->name, (unsigned long long)e->calls,
                                       e->total_seconds, e->mean_seconds, e->gb_per_second,
                                       e->gflop_per_second, e->peak_share, e->launch_seconds);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *describe(tnw_context *ctx) {
    const tnw_profile_summary *s = tnw_profile_totals(ctx);
    const char *report = tnw_profile_report(ctx), *trace = tnw_profile_trace(ctx);
    if (!s || !report || !trace)
        return raise_status(TNW_ERROR_MEMORY, tnw_last_error(ctx));
    return Py_BuildValue("(N(Kddddd)ss)", describe_entries(ctx, s->entry_count),
                         (unsigned long long)s->calls, s->wall_seconds, s->device_seconds,
                         s->launch_seconds, s->peak_gb_per_second, s->peak_gflop_per_second, report,
                         trace);
}

static PyObject *profile_stop(PyObject *Py_UNUSED(module), PyObject *object) {
    Device *device;
    if (!parse_device(object, &device) || !lock_device(device))
        return NULL;
    tnw_status status;
    WITHOUT_GIL(status = tnw_profile_stop(device->ctx));
    PyObject *result = status == TNW_OK && !PyErr_Occurred()
                           ? describe(device->ctx)
                           : raise_status(status, tnw_last_error(device->ctx));
    unlock_device(device);
    return result;
}

bool add_profile_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("profile_stop", profile_stop, METH_O), {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
