/* The values that flow through a graph. A small one may be known on the host, in 64 bits, which is
 * how shapes are worked out while the ops are built. Values are counted, and never change. */
#ifndef ONNX_VALUE_VALUE_H
#define ONNX_VALUE_VALUE_H

#include "base/error.h"
#include "base/memory.h"

#include <tenweft/tenweft.h>

/* TensorProto.DataType. The table in types.c names the rest, which are not supported. */
typedef enum onnx_type {
    ONNX_UNDEFINED = 0,
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_UINT16 = 4,
    ONNX_INT16 = 5,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
    ONNX_UINT64 = 13,
    ONNX_BFLOAT16 = 16,
    ONNX_UINT4 = 21,
    ONNX_INT4 = 22,
    ONNX_UINT2 = 25,
    ONNX_INT2 = 26
} onnx_type;

typedef struct onnx_type_info {
    const char *name;
    tnw_dtype dtype; /* of a tensor that holds it; TNW_NO_DTYPE if the type is not supported */
    tnw_dtype host;  /* of its data in a file, if tnw_from_host takes that */
    int bits;
    int64_t low, high; /* of an integer type; uint64's is cut to INT64_MAX */
} onnx_type_info;

/* For any number, so never NULL. */
const onnx_type_info *onnx_type_of(int64_t type);

bool onnx_is_float(onnx_type type);
static inline bool onnx_is_integer(onnx_type type) {
    return !onnx_is_float(type) && type != ONNX_BOOL;
}
static inline bool onnx_is_wide(onnx_type type) {
    return type == ONNX_INT64 || type == ONNX_UINT64;
}

/* The type whose data has this dtype on the host, or ONNX_UNDEFINED. */
onnx_type onnx_type_with(tnw_dtype host);

/* An element on the host: `real` for the float types, else `integer`. */
typedef union onnx_number {
    int64_t integer;
    double real;
} onnx_number;

/* Element `index` of data in a file's layout, which need not be aligned. */
onnx_number onnx_decode(onnx_type type, const void *data, int64_t index);

/* As Cast converts. A float that no integer holds saturates. */
onnx_number onnx_convert(onnx_number number, onnx_type from, onnx_type to);

typedef struct onnx_shape {
    int rank;
    int64_t size[TNW_MAX_RANK];
} onnx_shape;

/* -1 if a size is negative, or there are too many elements for a tensor. */
int64_t onnx_count(const onnx_shape *shape);
onnx_shape onnx_shape_of(const tnw_tensor *t);
bool onnx_same_shape(const onnx_shape *a, const onnx_shape *b);

/* Widens `shape` to broadcast with `other`; false if they cannot. */
bool onnx_broadcast_shapes(onnx_shape *shape, const onnx_shape *other);

/* For messages: "[2,3]". */
typedef struct onnx_shape_text {
    char chars[TNW_MAX_RANK * 21 + 3];
} onnx_shape_text;
onnx_shape_text onnx_show_shape(const onnx_shape *shape);
#define ONNX_SHOW(shape) (onnx_show_shape(shape).chars)

typedef enum onnx_kind { ONNX_TENSOR, ONNX_SEQUENCE, ONNX_EMPTY_OPTIONAL } onnx_kind;

/* Constants of up to this many elements are kept on the host too. */
enum { ONNX_SMALL = 1024 };

typedef struct onnx_value {
    size_t refs;
    onnx_kind kind;
    onnx_type type;
    onnx_shape shape;
    int64_t count;        /* of its elements, or of a sequence's items */
    onnx_number *numbers; /* NULL unless the host knows them */
    /* NULL until the device needs it. It may be stored in a smaller form than the type's dtype:
     * floats as f16; or if `packed`, as a file's bytes, with signed numbers offset to start at 0.
     */
    tnw_tensor *tensor;
    bool packed;
    bool saturated; /* the ends of i32, or the top of u32, stand for those of the 64-bit type */
    struct onnx_origin *origin; /* see run/fusion; or NULL */
    struct onnx_value **items;
} onnx_value;

/* With no data yet. NULL when out of memory. */
onnx_value *onnx_value_new(onnx_type type, const onnx_shape *shape);

/* Gives it zeroed `numbers`; false when out of memory. */
bool onnx_value_reserve(onnx_value *value);

/* Drops its numbers. It must have a tensor. */
void onnx_value_forget(onnx_value *value);

/* Both allow NULL. */
onnx_value *onnx_value_retain(onnx_value *value);
void onnx_value_release(onnx_value *value);

static inline double onnx_real_at(const onnx_value *value, int64_t index) {
    onnx_number number = value->numbers[index];
    return onnx_is_float(value->type) ? number.real : (double)number.integer;
}

static inline int64_t onnx_integer_at(const onnx_value *value, int64_t index) {
    return onnx_convert(value->numbers[index], value->type, ONNX_INT64).integer;
}

/* What a lazy value was made from, so that a later op can use one fused op for them all. */
typedef struct onnx_origin {
    enum { ONNX_SCALED, ONNX_SCORES, ONNX_WEIGHTS, ONNX_REPEATED, ONNX_HALF, ONNX_SUMS } kind;
    /* Retained, or NULL. A scaled value is `base` times `scale`, and `keys` is `base` transposed.
     * Scores, and their softmax, have the queries in `base`. Keys may have fewer heads, as
     * the `base` of a repeated value has. A half starts at `start` in `base`. */
    tnw_tensor *base, *keys, *mask;
    double scale;
    int64_t start;
} onnx_origin;

/* ---- device.c ---- */

/* Gives a value with no data the contents of a file's `data`: on the host if it is small, else on
 * the device. With `halves`, f32 is stored as f16 where it fits. */
tnw_status onnx_value_fill(tnw_context *ctx, onnx_value *value, const void *data, bool halves,
                           twi_error *error);

/* Sets `tensor` from `numbers`, unless it is set. */
tnw_status onnx_value_upload(tnw_context *ctx, onnx_value *value, twi_error *error);

/* Its elements, in its type's dtype; or an error tensor. It needs an open scope. */
tnw_tensor *onnx_value_tensor(tnw_context *ctx, onnx_value *value);

/* The same, but reading it fails if an element stands for an end of a 64-bit type. */
tnw_tensor *onnx_value_exact(tnw_context *ctx, onnx_value *value);

/* `t`, i32 or u32, whose read fails if it holds a number that a saturated value would mistake. */
tnw_tensor *onnx_without_ends(tnw_tensor *t);

#endif
