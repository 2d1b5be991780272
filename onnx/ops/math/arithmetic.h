/* Elementwise ops of two values. */
#ifndef ONNX_OPS_MATH_ARITHMETIC_H
#define ONNX_OPS_MATH_ARITHMETIC_H

#include "onnx/op.h"

typedef enum onnx_operation {
    ONNX_ADD,
    ONNX_SUB,
    ONNX_MUL,
    ONNX_DIV,
    ONNX_MOD,
    ONNX_FMOD,
    ONNX_POW,
    ONNX_SHIFT_LEFT,
    ONNX_SHIFT_RIGHT,
    ONNX_AND,
    ONNX_OR,
    ONNX_XOR,
    ONNX_MIN,
    ONNX_MAX,
    /* The rest give bool. */
    ONNX_EQUAL,
    ONNX_LESS,
    ONNX_LESS_EQUAL,
    ONNX_GREATER,
    ONNX_GREATER_EQUAL
} onnx_operation;

/* numbers.c. Both are of the type, which the result is rounded or wrapped to. */
onnx_number onnx_operate(onnx_operation op, onnx_type type, onnx_number a, onnx_number b);

/* They broadcast, and have one type; but an exponent may have another. */
onnx_value *onnx_binary(onnx_call *c, onnx_operation op, onnx_value *a, onnx_value *b);

/* casts.c */
onnx_value *onnx_cast(onnx_call *c, onnx_value *x, onnx_type type);

#endif
