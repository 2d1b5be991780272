/* The operators of Tensor. */
#include "core.h"

#include <string.h>

typedef tnw_tensor *(*binary_op)(tnw_tensor *, tnw_tensor *);

static PyObject *unary(tnw_tensor *(*op)(tnw_tensor *), PyObject *x) {
    call c;
    return begin_lazy_call(&c, "T", &x, 1) ? finish_call(&c, op(c.args[0].tensor)) : NULL;
}

/* `other` as an operand beside `tensor`, or NotImplemented. What is like an array is uploaded,
 * since declining it would make == answer a plain False. */
static PyObject *as_operand(PyObject *other, PyObject *tensor) {
    int direct = is_tensor(other) ? 1 : is_number(other);
    if (direct)
        return direct > 0 ? Py_NewRef(other) : NULL;
    return PyObject_CallMethod(tensor, "_operand", "(O)", other);
}

static PyObject *binary(binary_op op, PyObject *a, PyObject *b) {
    bool reflected = !is_tensor(a);
    PyObject *other = reflected ? as_operand(a, b) : as_operand(b, a);
    if (!other || other == Py_NotImplemented)
        return other;
    PyObject *args[] = {reflected ? other : a, reflected ? b : other}, *result = NULL;
    call c;
    if (begin_lazy_call(&c, "OO", args, 2))
        result = finish_call(&c, op(c.args[0].tensor, c.args[1].tensor));
    Py_DECREF(other);
    return result;
}

static bool same_shape(const tnw_tensor *a, const tnw_tensor *b) {
    bool same = tnw_rank(a) == tnw_rank(b);
    for (int i = 0; same && i < tnw_rank(a); i++)
        same = tnw_dim(a, i) == tnw_dim(b, i);
    return same;
}

/* Keeps the shape and the dtype, and as in NumPy casts only within a kind. */
static bool assign(Tensor *self, Tensor *value) {
    tnw_dtype to = tnw_tensor_dtype(self->handle), from = tnw_tensor_dtype(value->handle);
    if (!same_shape(self->handle, value->handle)) {
        PyErr_SetString(PyExc_ValueError, "an in-place operator cannot change a tensor's shape");
        return false;
    }
    if (to == from)
        return rebind(self, value);
    if (to == TNW_BOOL || is_floating(to) != is_floating(from)) {
        PyErr_Format(PyExc_TypeError, "an in-place operator cannot store %s in a tensor of %s",
                     tnw_dtype_name(from), tnw_dtype_name(to));
        return false;
    }
    if (!lock_device(self->device))
        return false;
    PyObject *cast = unlock_and_wrap(self->device, tnw_cast(value->handle, to));
    bool ok = cast && rebind(self, (Tensor *)cast);
    Py_XDECREF(cast);
    return ok;
}

static PyObject *in_place(binary_op op, PyObject *self, PyObject *other) {
    PyObject *result = binary(op, self, other);
    if (!result || result == Py_NotImplemented)
        return result;
    bool ok = assign((Tensor *)self, (Tensor *)result);
    Py_DECREF(result);
    return ok ? Py_NewRef(self) : NULL;
}

/* clang-format off */
#define BINARY_OPERATORS(X) \
    X(add, tnw_add) \
    X(subtract, tnw_sub) \
    X(multiply, tnw_mul) \
    X(true_divide, tnw_div) \
    X(floor_divide, tnw_floor_divide) \
    X(remainder, tnw_remainder) \
    X(matrix_multiply, tnw_matmul) \
    X(and, tnw_bitwise_and) \
    X(or, tnw_bitwise_or) \
    X(xor, tnw_bitwise_xor) \
    X(lshift, tnw_shift_left) \
    X(rshift, tnw_shift_right)
/* clang-format on */

#define DEFINE(name, op)                                                                           \
    static PyObject *binary_##name(PyObject *a, PyObject *b) { return binary(op, a, b); }          \
    static PyObject *in_place_##name(PyObject *a, PyObject *b) { return in_place(op, a, b); }
BINARY_OPERATORS(DEFINE)

static PyObject *power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? binary(tnw_pow, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *in_place_power(PyObject *a, PyObject *b, PyObject *Py_UNUSED(modulus)) {
    return in_place(tnw_pow, a, b);
}

static PyObject *negative(PyObject *x) { return unary(tnw_neg, x); }
static PyObject *positive(PyObject *x) { return unary(as_result, x); }
static PyObject *absolute(PyObject *x) { return unary(tnw_abs, x); }
static PyObject *invert(PyObject *x) { return unary(tnw_bitwise_not, x); }

static PyObject *compare(PyObject *a, PyObject *b, int which) {
    static const binary_op ops[] = {[Py_LT] = tnw_less,    [Py_LE] = tnw_less_equal,
                                    [Py_EQ] = tnw_equal,   [Py_NE] = tnw_not_equal,
                                    [Py_GT] = tnw_greater, [Py_GE] = tnw_greater_equal};
    return binary(ops[which], a, b);
}

#define SLOTS(name, op)                                                                            \
    SLOT(Py_nb_##name, binary_##name), SLOT(Py_nb_inplace_##name, in_place_##name),

void fill_operator_slots(PyType_Slot *slots) {
    const PyType_Slot all[] = {
        SLOT(Py_nb_power, power),         SLOT(Py_nb_inplace_power, in_place_power),
        SLOT(Py_nb_negative, negative),   SLOT(Py_nb_positive, positive),
        SLOT(Py_nb_absolute, absolute),   SLOT(Py_nb_invert, invert),
        SLOT(Py_tp_richcompare, compare), BINARY_OPERATORS(SLOTS)};
    _Static_assert(COUNT(all) == OPERATOR_SLOT_COUNT, "the caller sizes its array by this");
    memcpy(slots, all, sizeof all);
}
