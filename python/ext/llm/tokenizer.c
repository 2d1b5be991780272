/* Tokenizers. python/tenweft/llm/_tokenizer.py builds on these. */
#include "shared.h"

#define TOKENIZER "tenweft._core.tokenizer"
#define DECODER "tenweft._core.decoder"

static void close_tokenizer(PyObject *capsule) {
    tnw_tokenizer_close(PyCapsule_GetPointer(capsule, TOKENIZER));
}

PyObject *wrap_tokenizer(const tnw_tokenizer *tokenizer) {
    if (tnw_tokenizer_status(tokenizer) != TNW_OK)
        return raise_llm(tnw_tokenizer_status(tokenizer), tnw_tokenizer_error(tokenizer));
    PyObject *capsule = PyCapsule_New((void *)tokenizer, TOKENIZER, close_tokenizer);
    if (capsule)
        tnw_tokenizer_retain(tokenizer);
    return capsule;
}

static int parse_tokenizer(PyObject *capsule, void *out) {
    return (*(void **)out = PyCapsule_GetPointer(capsule, TOKENIZER)) != NULL;
}

static PyObject *open_path(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    tnw_tokenizer *tokenizer;
    WITHOUT_GIL(tokenizer = tnw_tokenizer_open(path));
    PyObject *capsule = wrap_tokenizer(tokenizer);
    tnw_tokenizer_close(tokenizer);
    return capsule;
}

/* ---- The vocabulary ---- */

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const tnw_tokenizer *tokenizer;
    if (!parse_tokenizer(capsule, (void *)&tokenizer))
        return NULL;
    const tnw_tokenizer_info *info = tnw_tokenizer_describe(tokenizer);
    return Py_BuildValue("(iiiiii)", info->vocab_size, info->max_length, info->bos, info->eos,
                         info->pad, info->unknown);
}

static PyObject *find(PyObject *Py_UNUSED(module), PyObject *args) {
    const tnw_tokenizer *tokenizer;
    span name;
    if (!PyArg_ParseTuple(args, "O&O&", parse_tokenizer, &tokenizer, parse_span, &name))
        return NULL;
    return PyLong_FromLong(tnw_tokenizer_find(tokenizer, name.data, (size_t)name.size));
}

static PyObject *token(PyObject *Py_UNUSED(module), PyObject *args) {
    const tnw_tokenizer *tokenizer;
    int id;
    if (!PyArg_ParseTuple(args, "O&i", parse_tokenizer, &tokenizer, &id))
        return NULL;
    size_t bytes;
    const char *name = tnw_tokenizer_token(tokenizer, id, &bytes);
    return name ? PyUnicode_DecodeUTF8(name, (Py_ssize_t)bytes, "replace")
                : PyErr_Format(PyExc_IndexError, "the id %d is outside the vocabulary", id);
}

static PyObject *token_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    const tnw_tokenizer *tokenizer;
    int id;
    if (!PyArg_ParseTuple(args, "O&i", parse_tokenizer, &tokenizer, &id))
        return NULL;
    size_t bytes = 0;
    bool is_control = true;
    const char *text = tnw_tokenizer_bytes(tokenizer, id, &bytes, &is_control);
    return Py_BuildValue("(NN)", wrap_bytes(text, bytes), PyBool_FromLong(is_control));
}

/* ---- Encoding ---- */

/* Borrows from a tuple of (text, pair) tuples. */
static bool parse_inputs(PyObject *rows, tnw_encode_input *inputs, int count) {
    for (int i = 0; i < count; i++) {
        span text, pair;
        if (!PyArg_ParseTuple(PyTuple_GetItem(rows, i), "O&O&", parse_span, &text, parse_span,
                              &pair))
            return false;
        inputs[i].text = text.data;
        inputs[i].text_bytes = (size_t)text.size;
        inputs[i].pair = pair.data;
        inputs[i].pair_bytes = (size_t)pair.size;
    }
    return true;
}

static PyObject *wrap_encoding(const tnw_encoding *e) {
    if (e->status != TNW_OK)
        return raise_status(e->status, e->error);
    size_t bytes = sizeof *e->ids * (size_t)e->rows * (size_t)e->columns;
    return Py_BuildValue("(iNNN)", e->columns, wrap_bytes(e->ids, bytes),
                         wrap_bytes(e->mask, bytes), wrap_bytes(e->type_ids, bytes));
}

static PyObject *encode(PyObject *Py_UNUSED(module), PyObject *args) {
    const tnw_tokenizer *tokenizer;
    PyObject *rows, *result = NULL;
    int add_special, parse_special, max_length;
    if (!PyArg_ParseTuple(args, "O&O!ppi", parse_tokenizer, &tokenizer, &PyTuple_Type, &rows,
                          &add_special, &parse_special, &max_length))
        return NULL;
    int count = (int)PyTuple_Size(rows);
    tnw_encode_input *inputs = PyMem_Calloc((size_t)count, sizeof *inputs);
    if (!inputs)
        return PyErr_NoMemory();
    if (parse_inputs(rows, inputs, count)) {
        tnw_encode_options options = {add_special, parse_special, max_length};
        tnw_encoding *encoding;
        WITHOUT_GIL(encoding = tnw_tokenizer_encode(tokenizer, inputs, count, &options));
        result = wrap_encoding(encoding);
        tnw_encoding_free(encoding);
    }
    PyMem_Free(inputs);
    return result;
}

/* ---- Decoding. It keeps the GIL, which guards the decoder. ---- */

static void close_decoder(PyObject *capsule) {
    tnw_decoder_close(PyCapsule_GetPointer(capsule, DECODER));
}

static PyObject *open_decoder(PyObject *Py_UNUSED(module), PyObject *args) {
    const tnw_tokenizer *tokenizer;
    int skip_special;
    if (!PyArg_ParseTuple(args, "O&p", parse_tokenizer, &tokenizer, &skip_special))
        return NULL;
    tnw_decoder *decoder = tnw_decoder_open(tokenizer, skip_special);
    PyObject *capsule = PyCapsule_New(decoder, DECODER, close_decoder);
    if (!capsule)
        tnw_decoder_close(decoder);
    return capsule;
}

static PyObject *write_decoder(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    span ids;
    int last;
    if (!PyArg_ParseTuple(args, "OO&p", &capsule, parse_span, &ids, &last))
        return NULL;
    tnw_decoder *decoder = PyCapsule_GetPointer(capsule, DECODER);
    if (!decoder)
        return NULL;
    size_t bytes;
    const char *text =
        tnw_decoder_write(decoder, ids.data, (size_t)ids.size / sizeof(int32_t), last, &bytes);
    return text ? PyUnicode_FromStringAndSize(text, (Py_ssize_t)bytes)
                : raise_status(tnw_decoder_status(decoder), tnw_decoder_error(decoder));
}

bool add_tokenizer_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("tokenizer_open", open_path, METH_VARARGS),
                                      METHOD("tokenizer_describe", describe, METH_O),
                                      METHOD("tokenizer_find", find, METH_VARARGS),
                                      METHOD("tokenizer_token", token, METH_VARARGS),
                                      METHOD("tokenizer_bytes", token_bytes, METH_VARARGS),
                                      METHOD("tokenizer_encode", encode, METH_VARARGS),
                                      METHOD("decoder_open", open_decoder, METH_VARARGS),
                                      METHOD("decoder_write", write_decoder, METH_VARARGS),
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
