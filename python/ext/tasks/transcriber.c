/* The transcriber. python/tenweft/tasks/_transcriber.py builds on these. */
#include "tasks.h"

static void close_job(void *job) { tnw_transcription_finish(job); }

static PyObject *open_transcriber(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    tnw_folder *folder = lock_folder(owner, &device);
    if (!folder)
        return NULL;
    tnw_task *task;
    WITHOUT_GIL(task = tnw_transcriber_open(folder));
    return finish_open(device, folder, task);
}

static PyObject *rate(PyObject *Py_UNUSED(module), PyObject *owner) {
    Device *device;
    const tnw_task *task = unwrap_resource(owner, close_task, &device);
    return task ? PyLong_FromLong(tnw_transcriber_rate(task)) : NULL;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    Device *device;
    long long count;
    int timestamps;
    tnw_transcribe_options options = TNW_TRANSCRIBE_OPTIONS_INIT;
    if (!PyArg_ParseTuple(args, "OLzzpi", &owner, &count, &options.language, &options.task,
                          &timestamps, &options.max_tokens))
        return NULL;
    options.timestamps = timestamps;
    tnw_task *task = unwrap_resource(owner, close_task, &device);
    if (!task || !lock_device(device))
        return NULL;
    PyObject *job =
        wrap_resource(device, close_job, tnw_transcription_start(task, count, &options));
    unlock_device(device);
    return job;
}

static PyObject *wrap_segment(const tnw_segment *segment) {
    return Py_BuildValue("(ddNN)", segment->start, segment->end,
                         wrap_text(segment->text, segment->length),
                         wrap_bytes(segment->tokens, (size_t)segment->token_count * 4));
}

static PyObject *wrap_report(const tnw_transcript *report, int known) {
    if (report->error || PyErr_Occurred())
        return raise_llm(report->status, report->error);
    PyObject *segments = PyList_New(report->segment_count - known);
    for (int i = known; segments && i < report->segment_count; i++) {
        PyObject *segment = wrap_segment(&report->segments[i]);
        if (!segment || PyList_SetItem(segments, i - known, segment) < 0)
            Py_CLEAR(segments);
    }
    return Py_BuildValue("(LidsN)", (long long)report->wanted_start, report->wanted_count,
                         report->progress, report->language, segments);
}

static void run_window(tnw_transcription *job, const void *samples, Py_ssize_t bytes) {
    tnw_transcription_write(job, samples, (int32_t)(bytes / 4));
    tnw_transcription_wait(job);
}

/* One thread alone has the job, so its report outlasts the lock. */
static PyObject *advance(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    span samples;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO&", &owner, parse_span, &samples))
        return NULL;
    tnw_transcription *job = unwrap_resource(owner, close_job, &device);
    if (!job || !lock_device(device))
        return NULL;
    int known = tnw_transcription_report(job)->segment_count;
    if (samples.data)
        WITHOUT_GIL(run_window(job, samples.data, samples.size));
    unlock_device(device);
    return wrap_report(tnw_transcription_report(job), known);
}

bool add_transcriber_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("transcriber_open", open_transcriber, METH_O),
                                      METHOD("transcriber_rate", rate, METH_O),
                                      METHOD("transcription_start", start, METH_VARARGS),
                                      METHOD("transcription_advance", advance, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
