/* The C functions that give a tensor. Each takes one row of the table. */
#include "core.h"

#define CTX c.device->ctx
#define T(i) c.args[i].tensor
#define TENSOR_LIST(i) c.args[i].tensors, c.args[i].count
#define DTYPE(i) (tnw_dtype) c.args[i].integer
#define INT(i) (int)c.args[i].integer
#define LONG(i) c.args[i].integer
#define DOUBLE(i) c.args[i].real
#define POINTER(i) c.args[i].pointer
#define LIST(i) c.args[i].pointer, c.args[i].count
#define VARIABLE(i) c.args[i].variable
#define PAIR(i) {c.args[i].integers[0], c.args[i].integers[1]}

/* Python passes two integers for each pair. */
#define CONV(i)                                                                                    \
    &(tnw_conv_options){PAIR(i), PAIR((i) + 1), PAIR((i) + 2), PAIR((i) + 3), LONG((i) + 4)}
#define POOL(i)                                                                                    \
    LONG_AT(i, 0), LONG_AT(i, 1), &(tnw_pool_options) {                                            \
        PAIR((i) + 1), PAIR((i) + 2), PAIR((i) + 3), INT((i) + 4), INT((i) + 5), LONG((i) + 6)     \
    }
#define LONG_AT(i, j) c.args[i].integers[j]
#define REDUCTION(i) (tnw_reduction) c.args[i].integer
#define ENTROPY(i)                                                                                 \
    &(tnw_cross_entropy_options){T((i) + 3), REDUCTION(i), LONG((i) + 1), DOUBLE((i) + 2)}
#define ATTENTION(i)                                                                               \
    &(tnw_attention_options){INT(i),          INT((i) + 1),      DOUBLE((i) + 2),                  \
                             DOUBLE((i) + 3), VARIABLE((i) + 4), T((i) + 5)}

/* The name, the signature as in core.h, and the C arguments. */
/* clang-format off */
#define FUNCTIONS(X) \
    X(leaky_relu, "Td", T(0), DOUBLE(1)) \
    X(full, "DYId", CTX, DTYPE(1), LIST(2), DOUBLE(3)) \
    X(zeros, "DYI", CTX, DTYPE(1), LIST(2)) \
    X(ones, "DYI", CTX, DTYPE(1), LIST(2)) \
    X(arange, "DYddd", CTX, DTYPE(1), DOUBLE(2), DOUBLE(3), DOUBLE(4)) \
    X(integer, "Dl", CTX, LONG(1)) \
    X(cast, "TY", T(0), DTYPE(1)) \
    X(dequantize, "T", T(0)) \
    X(sum, "TAb", T(0), LIST(1), INT(2)) \
    X(prod, "TAb", T(0), LIST(1), INT(2)) \
    X(sum_as, "TYAb", T(0), DTYPE(1), LIST(2), INT(3)) \
    X(prod_as, "TYAb", T(0), DTYPE(1), LIST(2), INT(3)) \
    X(cumsum_as, "TYi", T(0), DTYPE(1), INT(2)) \
    X(cumprod_as, "TYi", T(0), DTYPE(1), INT(2)) \
    X(mean, "TAb", T(0), LIST(1), INT(2)) \
    X(min, "TAb", T(0), LIST(1), INT(2)) \
    X(max, "TAb", T(0), LIST(1), INT(2)) \
    X(argmin, "TAb", T(0), LIST(1), INT(2)) \
    X(argmax, "TAb", T(0), LIST(1), INT(2)) \
    X(any, "TAb", T(0), LIST(1), INT(2)) \
    X(all, "TAb", T(0), LIST(1), INT(2)) \
    X(var, "TAbd", T(0), LIST(1), INT(2), DOUBLE(3)) \
    X(std, "TAbd", T(0), LIST(1), INT(2), DOUBLE(3)) \
    X(cumsum, "Ti", T(0), INT(1)) \
    X(cumprod, "Ti", T(0), INT(1)) \
    X(sort, "Tib", T(0), INT(1), INT(2)) \
    X(argsort, "Tib", T(0), INT(1), INT(2)) \
    X(softmax, "Ti", T(0), INT(1)) \
    X(log_softmax, "Ti", T(0), INT(1)) \
    X(matmul, "TT", T(0), T(1)) \
    X(reshape, "TI", T(0), LIST(1)) \
    X(expand_dims, "Ti", T(0), INT(1)) \
    X(permute, "TI", T(0), LIST(1)) \
    X(broadcast_to, "TI", T(0), LIST(1)) \
    X(concat, "Li", TENSOR_LIST(0), INT(1)) \
    X(pad, "TId", T(0), LIST(1), DOUBLE(2)) \
    X(set_slice, "TNO", T(0), LIST(1), T(2)) \
    X(take, "TOi", T(0), T(1), INT(2)) \
    X(gather, "TTi", T(0), T(1), INT(2)) \
    X(scatter_add, "TTOi", T(0), T(1), T(2), INT(3)) \
    X(scatter, "TTOi", T(0), T(1), T(2), INT(3)) \
    X(put, "TOOi", T(0), T(1), T(2), INT(3)) \
    X(stop_gradient, "T", T(0)) \
    X(conv1d, "TTtIIIIl", T(0), T(1), T(2), CONV(3)) \
    X(conv2d, "TTtIIIIl", T(0), T(1), T(2), CONV(3)) \
    X(conv_transpose2d, "TTtIIIIl", T(0), T(1), T(2), CONV(3)) \
    X(max_pool2d, "TIIIIbbl", T(0), POOL(1)) \
    X(avg_pool2d, "TIIIIbbl", T(0), POOL(1)) \
    X(linear, "TTt", T(0), T(1), T(2)) \
    X(embedding, "TT", T(0), T(1)) \
    X(layer_norm, "Tittd", T(0), INT(1), T(2), T(3), DOUBLE(4)) \
    X(rms_norm, "Titd", T(0), INT(1), T(2), DOUBLE(3)) \
    X(batch_norm, "TTTttd", T(0), T(1), T(2), T(3), T(4), DOUBLE(5)) \
    X(batch_norm_training, "Tvvttdd", T(0), VARIABLE(1), VARIABLE(2), T(3), T(4), DOUBLE(5), \
      DOUBLE(6)) \
    X(cross_entropy, "TTildt", T(0), T(1), ENTROPY(2)) \
    X(mse_loss, "TTi", T(0), T(1), REDUCTION(2)) \
    X(scaled_dot_product_attention, "TTTtbbddvt", T(0), T(1), T(2), T(3), ATTENTION(4)) \
    X(rotary_embedding, "TTTb", T(0), T(1), T(2), INT(3)) \
    X(random_uniform, "VI", VARIABLE(0), LIST(1)) \
    X(random_bits, "VI", VARIABLE(0), LIST(1)) \
    X(random_normal, "VI", VARIABLE(0), LIST(1)) \
    X(random_integers, "VIll", VARIABLE(0), LIST(1), LONG(2), LONG(3)) \
    X(dropout, "VTd", VARIABLE(0), T(1), DOUBLE(2))

/* Those whose result is marked as a part of another tensor. */
#define PARTS(X) \
    X(squeeze, "Ti", T(0), INT(1)) \
    X(transpose, "Tii", T(0), INT(1), INT(2)) \
    X(slice, "Tinnn", T(0), INT(1), LONG(2), LONG(3), LONG(4))
/* clang-format on */

static PyObject *finish_part(call *c, tnw_tensor *result) {
    PyObject *part = finish_call(c, result);
    if (part)
        ((Tensor *)part)->is_part = true;
    return part;
}

#define DEFINE_WITH(finish, name, signature, ...)                                                  \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *const *args,               \
                                 Py_ssize_t count) {                                               \
        call c;                                                                                    \
        if (!begin_call(&c, signature, args, count))                                               \
            return NULL;                                                                           \
        return finish(&c, tnw_##name(__VA_ARGS__));                                                \
    }
#define DEFINE(...) DEFINE_WITH(finish_call, __VA_ARGS__)
#define DEFINE_PART(...) DEFINE_WITH(finish_part, __VA_ARGS__)
FUNCTIONS(DEFINE)
PARTS(DEFINE_PART)

static PyObject *alias(PyObject *Py_UNUSED(module), PyObject *x) {
    call c;
    return begin_call(&c, "T", &x, 1) ? finish_call(&c, as_result(T(0))) : NULL;
}

static PyObject *from_host(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DsIp", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_from_host(CTX, tnw_dtype_from_name(POINTER(1)), LIST(2), POINTER(3)));
    return finish_call(&c, result);
}

static PyObject *from_bytes(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "DYIpl", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_from_bytes(CTX, DTYPE(1), LIST(2), POINTER(3), (size_t)LONG(4)));
    return finish_call(&c, result);
}

static PyObject *quantize(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    call c;
    if (!begin_call(&c, "TY", args, count))
        return NULL;
    tnw_tensor *result;
    WITHOUT_GIL(result = tnw_quantize(T(0), DTYPE(1)));
    return finish_call(&c, result);
}

static PyObject *apply(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    const char *signature = count <= 2 ? "sO" : count == 3 ? "sOO" : "sOOO";
    call c;
    if (!begin_call(&c, signature, args, count))
        return NULL;
    tnw_tensor *operands[MAX_ARGUMENTS];
    for (int i = 1; i < c.count; i++)
        operands[i - 1] = T(i);
    return finish_call(&c, tnw_apply(POINTER(0), operands, c.count - 1));
}

static PyObject *generator_new(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "O!K", device_type, &device, &seed) || !lock_device(device))
        return NULL;
    PyObject *state = wrap_variable(device, tnw_generator_new(device->ctx, seed), NULL);
    unlock_device(device);
    return state;
}

/* The device owns it, as a Variable that did would keep the device open. The seed is for its start.
 */
static PyObject *default_generator(PyObject *Py_UNUSED(module), PyObject *args) {
    Device *device;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "O!K", device_type, &device, &seed) || !lock_device(device))
        return NULL;
    tnw_variable *kept = device->generator;
    tnw_variable *variable = kept ? kept : tnw_generator_new(device->ctx, seed);
    PyObject *state = wrap_variable(device, variable, (PyObject *)device);
    if (state)
        device->generator = variable;
    else if (!kept)
        tnw_variable_release(variable);
    unlock_device(device);
    return state;
}

static PyObject *op_names(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    PyObject *names = PyList_New(0);
    for (int i = 0; names && tnw_op_name(i); i++) {
        PyObject *name = PyUnicode_FromString(tnw_op_name(i));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

#define ROW(name, ...) METHOD(#name, call_##name, METH_FASTCALL),

bool add_tensor_functions(PyObject *module) {
    static PyMethodDef functions[] = {METHOD("alias", alias, METH_O),
                                      METHOD("from_host", from_host, METH_FASTCALL),
                                      METHOD("from_bytes", from_bytes, METH_FASTCALL),
                                      METHOD("quantize", quantize, METH_FASTCALL),
                                      METHOD("apply", apply, METH_FASTCALL),
                                      METHOD("generator_new", generator_new, METH_VARARGS),
                                      METHOD("default_generator", default_generator, METH_VARARGS),
                                      METHOD("op_names", op_names, METH_NOARGS),
                                      FUNCTIONS(ROW) PARTS(ROW){0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
