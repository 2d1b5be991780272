/* What an op's code works with. An op is a row in a table, and a function that builds tensors.
 *
 * Loading has checked the node against its row, so the inputs and attributes that the row requires
 * are there. Shapes and values are the file's or the user's, and the op must check them. */
#ifndef ONNX_OP_H
#define ONNX_OP_H

#include "onnx/value/value.h"

/* One node being run, inside a scope. */
typedef struct onnx_call {
    tnw_context *ctx;
    const struct onnx_node *node;
    int opset;
    int in_count, out_count;
    onnx_type type;  /* of the results: the first input's, unless the op changes it */
    twi_error error; /* the first failure sticks, and the functions below then do no harm */
    struct onnx_frame *frame;
} onnx_call;

/* Gives the first output, as onnx_set takes it; or NULL if it has set them itself, or waits. */
typedef tnw_tensor *onnx_function(onnx_call *c);

enum {
    ONNX_ANY = 1 << 30, /* inputs or outputs */

    ONNX_MOVES = 1,      /* it only picks, moves or compares elements, so they may be saturated */
    ONNX_HOSTED = 2,     /* it works on the host if its inputs are there */
    ONNX_LAZY = 4,       /* of constants too, it is cheaper to build again than to store */
    ONNX_VARIES = 8,     /* it is never folded into a constant */
    ONNX_ANY_KIND = 16,  /* it takes sequences or optionals */
    ONNX_SHAPE_ONLY = 32 /* it does not look at its first input's elements */
};

#define ONNX_INPUT(index) (1u << (index))

typedef struct onnx_op {
    const char *name; /* "Relu", or "com.microsoft.Gelu" */
    int since;        /* the row serves from this opset until that of another with its name */
    onnx_function *run;
    int least, most; /* inputs. Those before `least` are present, but for the `optional` ones */
    int outputs;     /* at most */
    /* Each attribute that it applies, as in "axis:i! mode:s=edge|wrap". The kinds are i, f, s, t
     * (tensor), g (graph), y (a supported type, or 0), p (a TypeProto, which says nothing new), and
     * the lists I, F and S. `!` marks a required one, and `=` the only values of an i, s or S. */
    const char *attributes;
    unsigned host; /* the ONNX_INPUTs whose numbers it needs; a run may pause to read them */
    unsigned flags;
    unsigned optional;
    const void *data; /* for a function that serves several rows */
    /* NULL, or a further check at load: it gives what is not supported, such as "the input bias",
     * or NULL. The call has attributes and onnx_has, but no values. */
    const char *(*unsupported)(onnx_call *c);
} onnx_op;

/* The row's `data`. */
const void *onnx_data(const onnx_call *c);

/* ---- Failing. Each gives an error tensor. The message goes on from the node's name. ---- */

tnw_tensor *onnx_fail(onnx_call *c, const char *format, ...) TWI_PRINTF(2, 3);
tnw_tensor *onnx_unsupported(onnx_call *c, const char *format, ...) TWI_PRINTF(2, 3);
tnw_tensor *onnx_no_memory(onnx_call *c);

/* Whether nothing has failed, `t` included, which may be NULL. */
bool onnx_ok(onnx_call *c, const tnw_tensor *t);

/* Zeroed memory that lasts until the node is done. NULL, and a failure, when there is none. */
void *onnx_allocate(onnx_call *c, int64_t count, size_t size);

/* ---- Inputs and outputs ---- */

bool onnx_has(const onnx_call *c, int input);
bool onnx_wants(const onnx_call *c, int output);

/* Whether the input is one that the model's user must give. */
bool onnx_is_from_user(const onnx_call *c, int input);

/* Both give NULL for an input that is left out. The tensor has its type's dtype. */
onnx_value *onnx_in(const onnx_call *c, int input);
tnw_tensor *onnx_tensor(onnx_call *c, int input);

/* `t` is cast to the type's dtype, and must be in the type's range. An output that the node does
 * not have is dropped. Both give NULL. */
tnw_tensor *onnx_set(onnx_call *c, int output, onnx_type type, tnw_tensor *t);
tnw_tensor *onnx_set_value(onnx_call *c, int output, onnx_value *value);

/* Sets the first output to the int32 `sums`. A Cast of them to f32 takes `floats` instead: the same
 * sums worked out in f32, which is faster. */
tnw_tensor *onnx_set_sums(onnx_call *c, tnw_tensor *sums, tnw_tensor *floats);

/* The numbers of a tensor on which the result's size depends. If they are not there yet it gives
 * NULL: return that. The op is then called again, and must ask for the same things in order. */
onnx_value *onnx_fetch(onnx_call *c, tnw_tensor *t);

/* ---- Attributes ---- */

typedef struct onnx_ints {
    int64_t count; /* 0 if absent */
    const int64_t *items;
    bool given;
} onnx_ints;

typedef struct onnx_reals {
    int64_t count;
    const double *items;
    bool given;
} onnx_reals;

bool onnx_has_attribute(const onnx_call *c, const char *name);
int64_t onnx_int(const onnx_call *c, const char *name, int64_t otherwise);
double onnx_real(const onnx_call *c, const char *name, double otherwise);
const char *onnx_string(const onnx_call *c, const char *name, const char *otherwise);
bool onnx_string_is(const onnx_call *c, const char *name, const char *value);
const char *onnx_string_at(const onnx_call *c, const char *name, int index); /* NULL past the end */
onnx_value *onnx_tensor_attribute(const onnx_call *c, const char *name);     /* or NULL */

/* The attribute `name`, or else one of the row's `host` inputs: older opsets have the one, and
 * newer the other. NULL and -1 stand for none. */
onnx_ints onnx_int_list(onnx_call *c, const char *name, int input);
onnx_reals onnx_real_list(onnx_call *c, const char *name, int input);

/* The one element of a `host` input. */
int64_t onnx_int_input(onnx_call *c, int input, int64_t otherwise);
double onnx_real_input(onnx_call *c, int input, double otherwise);

/* Counted from the front. Out of range, it is a failure and 0. */
int onnx_axis(onnx_call *c, int64_t axis, int rank);

/* The sizes as a shape. If they are none that a tensor can have, it is a failure and [0]. */
onnx_shape onnx_shape_from(onnx_call *c, onnx_ints sizes);

/* ---- Values that last until the node is done. After a failure they are empty, never NULL. ---- */

onnx_value *onnx_device_value(onnx_call *c, onnx_type type, tnw_tensor *t);

/* The same, but `t` is not cast: it is the value's stored form. */
onnx_value *onnx_stored_value(onnx_call *c, onnx_type type, tnw_tensor *t);

/* With zeroed numbers, for the caller to set. */
onnx_value *onnx_host_value(onnx_call *c, onnx_type type, const onnx_shape *shape);

tnw_tensor *onnx_tensor_of(onnx_call *c, onnx_value *value);

/* ---- Shorthand ---- */

/* Numbers that adopt the dtype that they meet. */
static inline tnw_tensor *onnx_scalar(onnx_call *c, double x) { return tnw_scalar(c->ctx, x); }
static inline tnw_tensor *onnx_integer(onnx_call *c, int64_t x) { return tnw_integer(c->ctx, x); }

/* 0 up to `count`, as i32. */
static inline tnw_tensor *onnx_iota(onnx_call *c, int64_t count) {
    return tnw_arange(c->ctx, TNW_I32, 0, (double)count, 1);
}

/* An op of several steps works in f32, so that a half result is rounded once. NULL stays NULL. */
static inline tnw_tensor *onnx_f32(tnw_tensor *t) { return t ? tnw_cast(t, TNW_F32) : NULL; }

static inline tnw_tensor *onnx_reshape(tnw_tensor *t, const onnx_shape *shape) {
    return tnw_reshape(t, shape->size, shape->rank);
}

#endif
