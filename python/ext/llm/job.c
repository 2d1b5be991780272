/* A language model's jobs. python/tenweft/llm/_generation.py builds on these. */
#include "shared.h"

static void finish_job(void *job) { tnw_llm_finish(job); }

/* ---- Starting ---- */

/* What it points to is borrowed from the arguments, which cannot change. */
typedef struct request {
    tnw_llm_job_options options;
    tnw_llm_message *messages; /* or NULL */
    const char *data;          /* else a text, or ids */
    bool is_text;
    Py_ssize_t count; /* of messages or bytes */
} request;

static bool parse_options(PyObject *tuple, tnw_llm_job_options *o) {
    tnw_llm_sampling *s = &o->sampling;
    long long max_tokens, top_k;
    unsigned long long seed;
    int ignore_end, logprobs, thinking;
    PyObject *stops;
    if (!PyArg_ParseTuple(tuple, "L(ddLdd)KO!ppizpi", &max_tokens, &s->repetition_penalty,
                          &s->temperature, &top_k, &s->top_p, &s->min_p, &seed, &PyTuple_Type,
                          &stops, &ignore_end, &logprobs, &o->top_logprobs, &o->format, &thinking,
                          &o->date))
        return false;
    o->max_tokens = max_tokens;
    s->top_k = top_k;
    o->has_seed = true;
    o->seed = seed;
    o->ignore_end = ignore_end;
    o->logprobs = logprobs;
    o->thinking = thinking;
    o->stop_count = (int)PyTuple_Size(stops);
    return (o->stops = borrow_strings(stops)) != NULL;
}

static bool parse_messages(PyObject *tuple, request *r) {
    r->count = PyTuple_Size(tuple);
    if (!(r->messages = PyMem_Calloc((size_t)r->count + 1, sizeof *r->messages))) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < r->count; i++) {
        tnw_llm_message *m = &r->messages[i];
        span content;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sO&", &m->role, parse_span, &content))
            return false;
        m->content = content.data;
        m->length = (size_t)content.size;
    }
    return true;
}

/* A tuple of messages, a text, or the bytes of ids. */
static bool parse_prompt(PyObject *prompt, request *r) {
    if (PyTuple_Check(prompt))
        return parse_messages(prompt, r);
    r->is_text = PyUnicode_Check(prompt);
    span all;
    if (!parse_span(prompt, &all))
        return false;
    r->data = all.data;
    r->count = all.size;
    return true;
}

static tnw_llm_job *start_job(tnw_llm *model, const request *r) {
    if (r->messages)
        return tnw_llm_chat(model, r->messages, (int)r->count, &r->options);
    if (r->is_text)
        return tnw_llm_generate(model, r->data, (size_t)r->count, &r->options);
    return tnw_llm_generate_ids(model, (const void *)r->data, r->count / 4, &r->options);
}

/* Gives the job's owner, and the prompt's tokens. It needs the lock. */
static PyObject *wrap_job(Device *device, tnw_llm_job *job) {
    const tnw_llm_report *report = tnw_llm_job_report(job);
    PyObject *prompt = report->error ? raise_llm(report->status, report->error)
                                     : token_tuple(report->tokens, report->prompt_tokens);
    if (prompt)
        return Py_BuildValue("(NN)", wrap_resource(device, finish_job, job), prompt);
    tnw_llm_finish(job);
    return NULL;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner, *prompt, *options, *result = NULL;
    if (!PyArg_ParseTuple(args, "OOO!", &owner, &prompt, &PyTuple_Type, &options))
        return NULL;
    Device *device;
    tnw_llm *model = unwrap_resource(owner, close_llm, &device);
    request r = {0};
    if (model && parse_options(options, &r.options) && parse_prompt(prompt, &r) &&
        lock_for_visit(device, &(call){.device = device})) { /* starting runs nothing */
        tnw_llm_job *job;
        WITHOUT_GIL(job = start_job(model, &r));
        result = wrap_job(device, job);
        unlock_device(device);
    }
    PyMem_Free((void *)r.options.stops);
    PyMem_Free(r.messages);
    return result;
}

/* ---- Running ---- */

static PyObject *likeliest(const tnw_llm_piece *piece) {
    PyObject *tuple = PyTuple_New(piece->top_count);
    for (int i = 0; tuple && i < piece->top_count; i++) {
        PyObject *pair = Py_BuildValue("(if)", piece->top_tokens[i], piece->top_logprobs[i]);
        if (!pair || PyTuple_SetItem(tuple, i, pair) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *wrap_piece(const tnw_llm_piece *piece, const tnw_llm_report *report) {
    if (report->error || PyErr_Occurred())
        return raise_llm(report->status, report->error);
    if (!piece)
        return raise_status(TNW_ERROR_VALUE, "the job has ended");
    return Py_BuildValue("(NNifNiiL)", wrap_text(piece->text, piece->length),
                         wrap_text(piece->reasoning, piece->reasoning_length), piece->token,
                         piece->logprob, likeliest(piece), (int)report->end, report->stop,
                         (long long)report->reused_tokens);
}

static const tnw_llm_piece *next_piece(tnw_llm_job *job, const char *mask, Py_ssize_t count) {
    if (mask)
        tnw_llm_allow(job, (const void *)mask, count);
    return tnw_llm_next(job);
}

/* Only the thread that has the job's turn calls this, so the piece outlasts the lock. */
static PyObject *next(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    span mask;
    Device *device;
    if (!PyArg_ParseTuple(args, "OO&", &owner, parse_span, &mask))
        return NULL;
    tnw_llm_job *job = unwrap_resource(owner, finish_job, &device);
    if (!job || !lock_device(device))
        return NULL;
    const tnw_llm_piece *piece;
    WITHOUT_GIL(piece = next_piece(job, mask.data, mask.size));
    unlock_device(device);
    return wrap_piece(piece, tnw_llm_job_report(job));
}

bool add_job_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        METHOD("llm_start", start, METH_VARARGS), METHOD("llm_next", next, METH_VARARGS), {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
