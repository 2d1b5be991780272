/* Language models: loading, and logits. python/tenweft/llm builds on these. */
#include "shared.h"

void close_llm(void *model) { tnw_llm_close(model); }

static PyObject *begin(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *target, *name, *quantize;
    long long context;
    Device *device;
    tnw_llm_options options = TNW_LLM_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "OOOL", &target, &name, &quantize, &context) ||
        !parse_device(target, &device) ||
        (quantize != Py_None && !parse_dtype(quantize, &options.quantize)))
        return NULL;
    options.context_length = context;
    const char *file = name == Py_None ? NULL : PyBytes_AsString(name);
    if (PyErr_Occurred() || !lock_device(device))
        return NULL;
    PyObject *owner = wrap_resource(device, close_llm, tnw_llm_begin(device->ctx, file, &options));
    unlock_device(device);
    return owner;
}

/* Only the thread that loads a model has it, and then its reports never change: so no lock. */
static PyObject *wanted(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    if (!model)
        return NULL;
    if (tnw_llm_error(model))
        return raise_llm(tnw_llm_status(model), tnw_llm_error(model));
    const tnw_llm_range *range = tnw_llm_wanted(model);
    if (!range)
        return Py_NewRef(Py_None);
    return Py_BuildValue("(yKK)", range->file, (unsigned long long)range->offset,
                         (unsigned long long)range->bytes);
}

/* A failure shows in what is wanted next. */
static PyObject *answer(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *address = NULL;
    long long bytes;
    Device *device;
    if (!PyArg_ParseTuple(args, "OL|O", &owner, &bytes, &address))
        return NULL;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    const void *data = model && address ? PyLong_AsVoidPtr(address) : NULL;
    if (PyErr_Occurred() || !lock_device(device))
        return NULL;
    WITHOUT_GIL(address ? tnw_llm_write(model, data, (size_t)bytes)
                        : tnw_llm_set_size(model, bytes));
    unlock_device(device);
    const tnw_llm_info *info = tnw_llm_describe(model);
    return PyErr_Occurred() ? NULL
                            : Py_BuildValue("(KK)", (unsigned long long)info->bytes_loaded,
                                            (unsigned long long)info->bytes);
}

PyObject *token_tuple(const int32_t *tokens, int64_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *token = PyLong_FromLong(tokens[i]);
        if (!token || PyTuple_SetItem(tuple, i, token) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    if (!model)
        return NULL;
    const tnw_llm_info *info = tnw_llm_describe(model);
    const tnw_llm_sampling *s = &info->sampling;
    return Py_BuildValue(
        "(zzLLLN(ddLdd))", info->architecture, info->chat_format, (long long)info->vocab_size,
        (long long)info->context_length, (long long)info->trained_context_length,
        token_tuple(info->end_tokens, info->end_token_count), s->repetition_penalty, s->temperature,
        (long long)s->top_k, s->top_p, s->min_p);
}

static PyObject *tokenizer(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    return model ? wrap_tokenizer(tnw_llm_tokenizer(model)) : NULL;
}

static PyObject *logits(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    span ids;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO&", &owner, parse_span, &ids))
        return NULL;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    if (!model || !lock_device(device))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_llm_logits(model, (const void *)ids.data, ids.size / 4));
    return unlock_and_wrap(device, result);
}

bool add_llm_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("llm_begin", begin, METH_VARARGS),
                                      METHOD("llm_wanted", wanted, METH_O),
                                      METHOD("llm_answer", answer, METH_VARARGS),
                                      METHOD("llm_describe", describe, METH_O),
                                      METHOD("llm_tokenizer", tokenizer, METH_O),
                                      METHOD("llm_logits", logits, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0 && add_job_functions(module);
}
