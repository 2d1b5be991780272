/* ONNX's integer types on tensors of 32 bits. Narrow types wrap. A 64-bit result that does not fit
 * is an error when it is read. Checks are left out where the bounds of the operands allow. */
#ifndef ONNX_OPS_MATH_INTEGERS_H
#define ONNX_OPS_MATH_INTEGERS_H

#include "onnx/op.h"

typedef struct onnx_bounds {
    double low, high;
} onnx_bounds;

onnx_bounds onnx_bounds_of(const tnw_tensor *t);

/* The number of the type that has the low bits of each integer. */
tnw_tensor *onnx_wrapped(tnw_tensor *t, onnx_type type);

/* `t`, whose read fails if an integer is outside the type, or the dtype that holds it. */
tnw_tensor *onnx_within_type(tnw_tensor *t, onnx_type type);

/* A new result of integer arithmetic, whose true value lies within `bounds`. `estimate` is the same
 * in f32, by which a wrapped one is told. */
tnw_tensor *onnx_checked(tnw_tensor *t, onnx_type type, onnx_bounds bounds, tnw_tensor *estimate);

/* An int64 value, in which the ends of i32 stand for its own. */
onnx_value *onnx_saturated(onnx_call *c, tnw_tensor *t);

/* Floats as Cast makes integers of them. */
tnw_tensor *onnx_truncated(tnw_tensor *t, onnx_type type);

#endif
