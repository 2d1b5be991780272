/* Elementwise ops, with NumPy's broadcasting, type promotion and special values.
 * docs/numerics.md gives the accuracy of each. */
#ifndef TENWEFT_ELEMENTWISE_H
#define TENWEFT_ELEMENTWISE_H

#include "core.h"

/* Arithmetic. Integers wrap; integer division by zero gives 0. */
TNW_API tnw_tensor *tnw_add(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_sub(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_mul(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_div(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_floor_divide(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_remainder(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_pow(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_neg(tnw_tensor *x);
TNW_API tnw_tensor *tnw_abs(tnw_tensor *x);
TNW_API tnw_tensor *tnw_sign(tnw_tensor *x);
TNW_API tnw_tensor *tnw_square(tnw_tensor *x);
TNW_API tnw_tensor *tnw_reciprocal(tnw_tensor *x);
TNW_API tnw_tensor *tnw_minimum(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_maximum(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_copysign(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_nextafter(tnw_tensor *a, tnw_tensor *b);

/* Rounding. tnw_round takes halves to the even neighbour. */
TNW_API tnw_tensor *tnw_floor(tnw_tensor *x);
TNW_API tnw_tensor *tnw_ceil(tnw_tensor *x);
TNW_API tnw_tensor *tnw_trunc(tnw_tensor *x);
TNW_API tnw_tensor *tnw_round(tnw_tensor *x);

/* Roots, exponentials and logarithms. From here to the activations, integers become f32. */
TNW_API tnw_tensor *tnw_sqrt(tnw_tensor *x);
TNW_API tnw_tensor *tnw_rsqrt(tnw_tensor *x);
TNW_API tnw_tensor *tnw_exp(tnw_tensor *x);
TNW_API tnw_tensor *tnw_expm1(tnw_tensor *x);
TNW_API tnw_tensor *tnw_log(tnw_tensor *x);
TNW_API tnw_tensor *tnw_log1p(tnw_tensor *x);
TNW_API tnw_tensor *tnw_log2(tnw_tensor *x);
TNW_API tnw_tensor *tnw_log10(tnw_tensor *x);
TNW_API tnw_tensor *tnw_erf(tnw_tensor *x);
TNW_API tnw_tensor *tnw_hypot(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_logaddexp(tnw_tensor *a, tnw_tensor *b);

/* Trigonometry. */
TNW_API tnw_tensor *tnw_sin(tnw_tensor *x);
TNW_API tnw_tensor *tnw_cos(tnw_tensor *x);
TNW_API tnw_tensor *tnw_tan(tnw_tensor *x);
TNW_API tnw_tensor *tnw_asin(tnw_tensor *x);
TNW_API tnw_tensor *tnw_acos(tnw_tensor *x);
TNW_API tnw_tensor *tnw_atan(tnw_tensor *x);
TNW_API tnw_tensor *tnw_sinh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_cosh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_tanh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_asinh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_acosh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_atanh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_atan2(tnw_tensor *a, tnw_tensor *b);

/* Activations. tnw_gelu is the exact form, and tnw_gelu_tanh its tanh approximation. */
TNW_API tnw_tensor *tnw_relu(tnw_tensor *x);
TNW_API tnw_tensor *tnw_sigmoid(tnw_tensor *x);
TNW_API tnw_tensor *tnw_softplus(tnw_tensor *x);
TNW_API tnw_tensor *tnw_silu(tnw_tensor *x);
TNW_API tnw_tensor *tnw_gelu(tnw_tensor *x);
TNW_API tnw_tensor *tnw_gelu_tanh(tnw_tensor *x);
TNW_API tnw_tensor *tnw_leaky_relu(tnw_tensor *x, double negative_slope);

/* Comparisons and tests give bool. */
TNW_API tnw_tensor *tnw_equal(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_not_equal(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_less(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_less_equal(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_greater(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_greater_equal(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_isnan(tnw_tensor *x);
TNW_API tnw_tensor *tnw_isinf(tnw_tensor *x);
TNW_API tnw_tensor *tnw_isfinite(tnw_tensor *x);
TNW_API tnw_tensor *tnw_signbit(tnw_tensor *x);

/* Logic, on any dtype: whatever is not zero is true. */
TNW_API tnw_tensor *tnw_logical_and(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_logical_or(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_logical_xor(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_logical_not(tnw_tensor *x);

/* Bits, of integers and bool. A shift by 32 or more, or by less than 0, moves every bit out. */
TNW_API tnw_tensor *tnw_bitwise_and(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_bitwise_or(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_bitwise_xor(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_bitwise_not(tnw_tensor *x);
TNW_API tnw_tensor *tnw_shift_left(tnw_tensor *a, tnw_tensor *b);
TNW_API tnw_tensor *tnw_shift_right(tnw_tensor *a, tnw_tensor *b);

/* `a` where the condition is true, else `b`. */
TNW_API tnw_tensor *tnw_where(tnw_tensor *condition, tnw_tensor *a, tnw_tensor *b);

/* minimum(maximum(x, low), high). */
TNW_API tnw_tensor *tnw_clip(tnw_tensor *x, tnw_tensor *low, tnw_tensor *high);

/* The ops above by name, without "tnw_", for interpreters and bindings: all but leaky_relu and
 * clip. Indices may differ between versions; names do not. */
TNW_API const char *tnw_op_name(int index); /* NULL past the last */
TNW_API int tnw_op_arity(const char *name); /* 0 for an unknown name */
TNW_API tnw_tensor *tnw_apply(const char *name, tnw_tensor *const *args, int count);

#endif
