/* The embedder and the image classifier. python/tenweft/tasks builds on these. */
#include "tasks.h"

static PyObject *open_with(PyObject *owner, tnw_task *(*open)(tnw_folder *)) {
    Device *device;
    tnw_folder *folder = lock_folder(owner, &device);
    if (!folder)
        return NULL;
    tnw_task *task;
    WITHOUT_GIL(task = open(folder));
    return finish_open(device, folder, task);
}

/* ---- Embedding ---- */

static PyObject *open_embedder(PyObject *Py_UNUSED(module), PyObject *owner) {
    return open_with(owner, tnw_embedder_open);
}

static PyObject *describe_embedder(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_embedder_info *info =
        tnw_embedder_describe(unwrap_resource(owner, close_task, &device));
    return info ? Py_BuildValue("(iiN)", info->width, info->max_length,
                                PyBool_FromLong(info->normalizes))
                : raise_status(TNW_ERROR_TYPE, "the task is no embedder");
}

static bool borrow_texts(PyObject *tuple, tnw_text *texts, Py_ssize_t count) {
    for (Py_ssize_t i = 0, bytes; i < count; i++) {
        PyObject *text = PyTuple_GetItem(tuple, i);
        if (!PyUnicode_Check(text))
            return wrong_type("texts that are str", text);
        if (!(texts[i].text = PyUnicode_AsUTF8AndSize(text, &bytes)))
            return false;
        texts[i].bytes = (size_t)bytes;
    }
    return true;
}

static PyObject *embed(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *tuple, *result = NULL;
    tnw_embed_options o = TNW_EMBED_OPTIONS_INIT;
    int truncates;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO!zzip", &owner, &PyTuple_Type, &tuple, &o.prompt, &o.prompt_name,
                          &o.dimensions, &truncates))
        return NULL;
    o.truncate = truncates;
    Py_ssize_t count = PyTuple_Size(tuple);
    tnw_text *texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts)
        return PyErr_NoMemory();
    tnw_task *task = unwrap_resource(owner, close_task, &device);
    if (task && borrow_texts(tuple, texts, count) && lock_device(device)) {
        tnw_task_job *job;
        WITHOUT_GIL(
            job = tnw_task_wait(tnw_embed(task, texts, count > INT_MAX ? -1 : (int)count, &o)));
        long long tokens = tnw_task_tokens(job);
        result = Py_BuildValue("(NL)", unlock_and_wrap(device, tnw_task_finish(job)), tokens);
    }
    PyMem_Free(texts);
    return result;
}

/* ---- Classifying ---- */

static PyObject *open_classifier(PyObject *Py_UNUSED(module), PyObject *owner) {
    return open_with(owner, tnw_classifier_open);
}

static PyObject *label(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    int index;
    Device *device;
    if (!PyArg_ParseTuple(args, "Oi", &owner, &index))
        return NULL;
    const tnw_task *task = unwrap_resource(owner, close_task, &device);
    return task ? Py_BuildValue("s", tnw_classifier_label(task, index)) : NULL;
}

static PyObject *apply(PyObject *args, tnw_tensor *(*function)(tnw_task *, tnw_tensor *)) {
    PyObject *owner, *picture;
    Device *device;
    call c;
    if (!PyArg_ParseTuple(args, "OO", &owner, &picture))
        return NULL;
    tnw_task *task = unwrap_resource(owner, close_task, &device);
    if (!task || !begin_call(&c, "DT", (PyObject *[]){(PyObject *)device, picture}, 2))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = function(task, c.args[1].tensor));
    return finish_call(&c, result);
}

static tnw_tensor *scores_of(tnw_task *task, tnw_tensor *picture) {
    return tnw_task_finish(tnw_task_wait(tnw_classify(task, picture)));
}

static PyObject *pixels(PyObject *Py_UNUSED(module), PyObject *args) {
    return apply(args, tnw_classifier_pixels);
}

static PyObject *classify(PyObject *Py_UNUSED(module), PyObject *args) {
    return apply(args, scores_of);
}

bool add_task_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("embedder_open", open_embedder, METH_O),
                                      METHOD("embedder_describe", describe_embedder, METH_O),
                                      METHOD("embed", embed, METH_VARARGS),
                                      METHOD("classifier_open", open_classifier, METH_O),
                                      METHOD("classifier_label", label, METH_VARARGS),
                                      METHOD("classifier_pixels", pixels, METH_VARARGS),
                                      METHOD("classify", classify, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
