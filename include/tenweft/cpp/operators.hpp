/* Operators, on tensors, variables and numbers. They are the C ops, and so follow NumPy: `/` of
 * integers gives f32, `%` has the divisor's sign, and a comparison gives a tensor. */
#ifndef TENWEFT_CPP_OPERATORS_HPP
#define TENWEFT_CPP_OPERATORS_HPP

#include "call.hpp"

namespace tenweft {

#define TWI_BINARY(symbol, op)                                                                     \
    inline Tensor operator symbol(const Operand &a, const Operand &b) { return call(op, a, b); }

/* The handle then names the new tensor. Its copies keep the old one. */
#define TWI_ARITHMETIC(symbol, op)                                                                 \
    TWI_BINARY(symbol, op)                                                                         \
    inline Tensor &operator symbol## = (Tensor & a, const Operand &b) { return a = a symbol b; }

TWI_ARITHMETIC(+, tnw_add)
TWI_ARITHMETIC(-, tnw_sub)
TWI_ARITHMETIC(*, tnw_mul)
TWI_ARITHMETIC(/, tnw_div)
TWI_ARITHMETIC(%, tnw_remainder)
TWI_ARITHMETIC(&, tnw_bitwise_and)
TWI_ARITHMETIC(|, tnw_bitwise_or)
TWI_ARITHMETIC(^, tnw_bitwise_xor)
TWI_ARITHMETIC(<<, tnw_shift_left)
TWI_ARITHMETIC(>>, tnw_shift_right)
TWI_BINARY(==, tnw_equal)
TWI_BINARY(!=, tnw_not_equal)
TWI_BINARY(<, tnw_less)
TWI_BINARY(<=, tnw_less_equal)
TWI_BINARY(>, tnw_greater)
TWI_BINARY(>=, tnw_greater_equal)

#undef TWI_ARITHMETIC
#undef TWI_BINARY

inline Tensor operator-(const Operand &x) { return call(tnw_neg, x); }
inline Tensor operator~(const Operand &x) { return call(tnw_bitwise_not, x); }
inline Tensor operator!(const Operand &x) { return call(tnw_logical_not, x); }

} // namespace tenweft

#endif
