/* Device: the owner of a context, and the reports about it. */
#include "core.h"

#include <structmember.h>

PyTypeObject *device_type;

bool parse_device(PyObject *object, Device **out) {
    if (Py_TYPE(object) != device_type)
        return wrong_type("a tenweft device", object);
    *out = (Device *)object;
    return true;
}

/* Long calls pause here. An exception stays set on this thread, for raise_status to find. */
static bool should_stop(void *device) {
    PyGILState_STATE state = PyGILState_Ensure();
    admit_visitors(device);
    bool stop = !may_go_on();
    PyGILState_Release(state);
    return stop;
}

static bool open_context(Device *self, const tnw_options *options) {
    WITHOUT_GIL(self->ctx = tnw_open(options));
    if (tnw_context_status(self->ctx) != TNW_OK) {
        raise_status(tnw_context_status(self->ctx), tnw_last_error(self->ctx));
        return false;
    }
    tnw_set_interrupt(self->ctx, should_stop, self);
    tnw_require_watch(self->ctx, true);
    self->outermost = tnw_scope_begin(self->ctx);
    tnw_scope_end(self->outermost);
    list_device(self);
    return true;
}

/* Python has checked the ranges of the numbers. */
static bool parse_options(PyObject *args, tnw_options *o) {
    int power = TNW_POWER_DEFAULT;
    unsigned long long buffer_bytes = 0, binding_bytes = 0;
    if (!PyArg_ParseTuple(args, "s|ziiKKIIII", &o->device, &o->preset, &power, &o->threads,
                          &buffer_bytes, &binding_bytes, &o->max_workgroups, &o->max_invocations,
                          &o->max_workgroup_bytes, &o->max_storage_buffers))
        return false;
    o->power = (tnw_power)power;
    o->max_buffer_bytes = buffer_bytes;
    o->max_binding_bytes = binding_bytes;
    return true;
}

static PyObject *new_device(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    tnw_options options = TNW_OPTIONS_INIT;
    if (!parse_options(args, &options) || !claim_driver())
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !open_context((Device *)self, &options))
        Py_CLEAR(self);
    return self;
}

static void dealloc(PyObject *object) {
    Device *self = (Device *)object;
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    unlist_device(self);
    if (!self->disowned) {
        tnw_variable_release(self->generator);
        tnw_close(self->ctx);
    }
    PyObject_Free(self);
    Py_DECREF(device_type);
}

static const char *kind_name(tnw_device_kind kind) {
    static const char *const names[] = {[TNW_DEVICE_DISCRETE_GPU] = "discrete",
                                        [TNW_DEVICE_INTEGRATED_GPU] = "integrated",
                                        [TNW_DEVICE_OTHER_GPU] = "other",
                                        [TNW_DEVICE_SOFTWARE_GPU] = "software",
                                        [TNW_DEVICE_CPU] = "cpu"};
    return (int)kind < COUNT(names) ? names[kind] : "other";
}

#define FLAG(report, field) #field, (report)->field ? Py_True : Py_False

static PyObject *describe(const tnw_device_info *d) {
    return Py_BuildValue(
        "{si ss ss ss ss sK sK sK sK sK sK sO sO sO sO ss ss}", "index", d->index, "name", d->name,
        "kind", kind_name(d->kind), "api", d->api, "driver", d->driver, NUMBER(d, max_buffer_bytes),
        NUMBER(d, max_binding_bytes), NUMBER(d, max_workgroups), NUMBER(d, max_invocations),
        NUMBER(d, max_workgroup_bytes), NUMBER(d, max_storage_buffers), FLAG(d, has_f16),
        FLAG(d, has_subgroups), FLAG(d, has_timestamps), FLAG(d, has_matrix_units), "matrix_note",
        d->matrix_note, "runtime", d->runtime);
}

static const tnw_device_info *info_of(PyObject *self) {
    return tnw_context_device(((Device *)self)->ctx);
}

static PyObject *info(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return describe(info_of(self));
}

static PyObject *stats(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    Device *self = (Device *)object;
    if (!lock_device(self))
        return NULL;
    tnw_stats s = *tnw_context_stats(self->ctx);
    unlock_device(self);
    return Py_BuildValue(
        "{sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK sK}", NUMBER(&s, dispatches),
        NUMBER(&s, submits), NUMBER(&s, compiles), NUMBER(&s, cache_hits), NUMBER(&s, cache_misses),
        NUMBER(&s, tuning_trials), NUMBER(&s, allocations), NUMBER(&s, pool_reuses),
        NUMBER(&s, bytes_uploaded), NUMBER(&s, bytes_downloaded), NUMBER(&s, bytes_live),
        NUMBER(&s, bytes_peak), NUMBER(&s, cached_pipelines), NUMBER(&s, pooled_buffers),
        NUMBER(&s, tuned_entries), NUMBER(&s, memory_budget));
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(info_of(self)->name);
}

static PyObject *get_index(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(info_of(self)->index);
}

static PyObject *get_kind(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(kind_name(info_of(self)->kind));
}

static PyObject *repr(PyObject *self) {
    if (info_of(self)->kind == TNW_DEVICE_CPU)
        return PyUnicode_FromFormat("<Device cpu: %s>", info_of(self)->name);
    return PyUnicode_FromFormat("<Device %d: %s>", info_of(self)->index, info_of(self)->name);
}

static PyObject *describe_all(const tnw_device_list *list) {
    if (tnw_device_list_error(list))
        return raise_status(TNW_ERROR_DEVICE, tnw_device_list_error(list));
    PyObject *result = PyList_New(tnw_device_list_count(list));
    for (int i = 0; result && i < tnw_device_list_count(list); i++) {
        PyObject *item = describe(tnw_device_list_at(list, i));
        if (!item || PyList_SetItem(result, i, item) < 0)
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    if (!claim_driver())
        return NULL;
    tnw_device_list *list;
    WITHOUT_GIL(list = tnw_list_devices());
    PyObject *result = describe_all(list);
    tnw_device_list_free(list);
    return result;
}

bool add_devices(PyObject *module) {
    static PyGetSetDef properties[] = {
        {.name = "name", .get = get_name, .doc = "The adapter's or the processor's name."},
        {.name = "index", .get = get_index, .doc = "Its place among the adapters of `devices`."},
        {.name = "kind", .get = get_kind, .doc = "Such as 'discrete', 'software' or 'cpu'."},
        {0}};
    static PyMethodDef methods[] = {
        {"info", info, METH_NOARGS,
         "info($self, /)\n--\n\nThe device's driver, limits and features."},
        {"stats", stats, METH_NOARGS,
         "stats($self, /)\n--\n\nCounts of the work done and of the memory in use."},
        {0}};
    static PyMethodDef functions[] = {METHOD("list_devices", list_devices, METH_NOARGS), {0}};
    static PyMemberDef members[] = {
        {"__weaklistoffset__", T_PYSSIZET, offsetof(Device, weak_references), READONLY, NULL}, {0}};
    PyType_Slot slots[] = {{Py_tp_doc, "An open device, on which tensors live."},
                           {Py_tp_getset, properties},
                           {Py_tp_methods, methods},
                           {Py_tp_members, members},
                           SLOT(Py_tp_new, new_device),
                           SLOT(Py_tp_dealloc, dealloc),
                           SLOT(Py_tp_repr, repr),
                           {0}};
    PyType_Spec spec = {"tenweft._core.Device", sizeof(Device), 0, Py_TPFLAGS_DEFAULT, slots};
    device_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return device_type && PyModule_AddType(module, device_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
