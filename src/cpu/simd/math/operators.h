/* The ops that are one C operator, or nothing. The suffix _b is for bool, held as 0 or 1. */
#ifndef TWI_CPU_SIMD_MATH_OPERATORS_H
#define TWI_CPU_SIMD_MATH_OPERATORS_H

#include "cpu/simd/vector.h"

// clang-format off
#define UNARY(name, type, value) VECTOR_INLINE type name(type a) { return value; }
#define BINARY(name, type, value) VECTOR_INLINE type name(type a, type b) { return value; }

/* Signed lanes wrap by way of unsigned ones. */
#define ARITHMETIC(name, op) \
    BINARY(name##_f, vf, a op b) \
    BINARY(name##_i, vi, (vi)((vu)a op (vu)b)) \
    BINARY(name##_u, vu, a op b)
#define BITWISE(name, op) \
    BINARY(name##_i, vi, a op b) \
    BINARY(name##_u, vu, a op b) \
    BINARY(name##_b, vi, a op b)
#define COMPARISON(name, op) \
    VECTOR_INLINE vi name##_f(vf a, vf b) { return a op b; } \
    VECTOR_INLINE vi name##_u(vu a, vu b) { return a op b; } \
    BINARY(name##_i, vi, a op b) \
    BINARY(name##_b, vi, a op b)
#define ALREADY_WHOLE(name) UNARY(name##_i, vi, a) UNARY(name##_u, vu, a)

ARITHMETIC(add, +)
ARITHMETIC(sub, -)
ARITHMETIC(mul, *)
UNARY(square_f, vf, mul_f(a, a))
UNARY(square_i, vi, mul_i(a, a))
UNARY(square_u, vu, mul_u(a, a))
UNARY(neg_i, vi, (vi)-(vu)a)
UNARY(neg_u, vu, -a)
UNARY(abs_u, vu, a)
UNARY(relu_u, vu, a)

ALREADY_WHOLE(floor)
ALREADY_WHOLE(ceil)
ALREADY_WHOLE(trunc)
ALREADY_WHOLE(round)

COMPARISON(equal, ==)
COMPARISON(not_equal, !=)
COMPARISON(less, <)
COMPARISON(less_equal, <=)
COMPARISON(greater, >)
COMPARISON(greater_equal, >=)

BITWISE(bitwise_and, &)
BITWISE(bitwise_or, |)
BITWISE(bitwise_xor, ^)
UNARY(bitwise_not_i, vi, ~a)
UNARY(bitwise_not_u, vu, ~a)
UNARY(bitwise_not_b, vi, a ^ 1)

BINARY(add_b, vi, a | b)
BINARY(mul_b, vi, a & b)
BINARY(minimum_b, vi, a & b)
BINARY(maximum_b, vi, a | b)
UNARY(abs_b, vi, a)
BINARY(logical_and_b, vi, a & b)
BINARY(logical_or_b, vi, a | b)
BINARY(logical_xor_b, vi, a ^ b)
UNARY(logical_not_b, vi, a ^ 1)

VECTOR_INLINE vf where_f(vi condition, vf a, vf b) { return select_f(condition == 0, b, a); }
VECTOR_INLINE vi where_i(vi condition, vi a, vi b) { return select_i(condition == 0, b, a); }
VECTOR_INLINE vu where_u(vi condition, vu a, vu b) { return select_u(condition == 0, b, a); }
VECTOR_INLINE vi where_b(vi condition, vi a, vi b) { return where_i(condition, a, b); }
// clang-format on

#endif
