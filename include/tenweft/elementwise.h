/* Elementwise ops, with NumPy's broadcasting, type promotion and special values.
 * docs/reference/numerics.md gives the accuracy of each. The comment above an op is also its
 * documentation in Python and JavaScript. */
#ifndef TENWEFT_ELEMENTWISE_H
#define TENWEFT_ELEMENTWISE_H

#include "core.h"

/* ---- Arithmetic. Integers wrap; integer division by zero gives 0. ---- */

/* `a` + `b`. */
TNW_API tnw_tensor *tnw_add(tnw_tensor *a, tnw_tensor *b);
/* `a` - `b`. */
TNW_API tnw_tensor *tnw_sub(tnw_tensor *a, tnw_tensor *b);
/* `a` * `b`. */
TNW_API tnw_tensor *tnw_mul(tnw_tensor *a, tnw_tensor *b);
/* `a` / `b`, in f32 for integers. */
TNW_API tnw_tensor *tnw_div(tnw_tensor *a, tnw_tensor *b);
/* `a` / `b`, rounded down. An integer divided by 0 gives 0. */
TNW_API tnw_tensor *tnw_floor_divide(tnw_tensor *a, tnw_tensor *b);
/* The remainder of `a` / `b`, with the sign of `b`. */
TNW_API tnw_tensor *tnw_remainder(tnw_tensor *a, tnw_tensor *b);
/* `a` to the power `b`. */
TNW_API tnw_tensor *tnw_pow(tnw_tensor *a, tnw_tensor *b);
/* -x. */
TNW_API tnw_tensor *tnw_neg(tnw_tensor *x);
/* The absolute value. */
TNW_API tnw_tensor *tnw_abs(tnw_tensor *x);
/* -1, 0 or 1; NaN stays NaN. */
TNW_API tnw_tensor *tnw_sign(tnw_tensor *x);
/* x * x. */
TNW_API tnw_tensor *tnw_square(tnw_tensor *x);
/* 1 / x. */
TNW_API tnw_tensor *tnw_reciprocal(tnw_tensor *x);
/* The smaller value; a NaN wins. */
TNW_API tnw_tensor *tnw_minimum(tnw_tensor *a, tnw_tensor *b);
/* The larger value; a NaN wins. */
TNW_API tnw_tensor *tnw_maximum(tnw_tensor *a, tnw_tensor *b);
/* The magnitude of `a` with the sign of `b`. */
TNW_API tnw_tensor *tnw_copysign(tnw_tensor *a, tnw_tensor *b);
/* The next f32 after `a` towards `b`. */
TNW_API tnw_tensor *tnw_nextafter(tnw_tensor *a, tnw_tensor *b);

/* ---- Rounding ---- */

/* Round down. */
TNW_API tnw_tensor *tnw_floor(tnw_tensor *x);
/* Round up. */
TNW_API tnw_tensor *tnw_ceil(tnw_tensor *x);
/* Round towards zero. */
TNW_API tnw_tensor *tnw_trunc(tnw_tensor *x);
/* Round to the nearest whole number, and halves to the even one. */
TNW_API tnw_tensor *tnw_round(tnw_tensor *x);

/* ---- Roots, exponentials and logarithms ----
 *
 * From here to the activations, integers become f32. */

/* The square root. */
TNW_API tnw_tensor *tnw_sqrt(tnw_tensor *x);
/* 1 / sqrt(x). */
TNW_API tnw_tensor *tnw_rsqrt(tnw_tensor *x);
/* e to the power x. */
TNW_API tnw_tensor *tnw_exp(tnw_tensor *x);
/* exp(x) - 1, accurate near 0. */
TNW_API tnw_tensor *tnw_expm1(tnw_tensor *x);
/* The natural logarithm. */
TNW_API tnw_tensor *tnw_log(tnw_tensor *x);
/* log(1 + x), accurate near 0. */
TNW_API tnw_tensor *tnw_log1p(tnw_tensor *x);
/* The logarithm to base 2. */
TNW_API tnw_tensor *tnw_log2(tnw_tensor *x);
/* The logarithm to base 10. */
TNW_API tnw_tensor *tnw_log10(tnw_tensor *x);
/* The error function. */
TNW_API tnw_tensor *tnw_erf(tnw_tensor *x);
/* The square root of `a` squared plus `b` squared, without overflow on the way. */
TNW_API tnw_tensor *tnw_hypot(tnw_tensor *a, tnw_tensor *b);
/* log(exp(`a`) + exp(`b`)), without overflow on the way. */
TNW_API tnw_tensor *tnw_logaddexp(tnw_tensor *a, tnw_tensor *b);

/* ---- Trigonometry ---- */

/* The sine of an angle in radians. */
TNW_API tnw_tensor *tnw_sin(tnw_tensor *x);
/* The cosine of an angle in radians. */
TNW_API tnw_tensor *tnw_cos(tnw_tensor *x);
/* The tangent of an angle in radians. */
TNW_API tnw_tensor *tnw_tan(tnw_tensor *x);
/* The inverse sine. */
TNW_API tnw_tensor *tnw_asin(tnw_tensor *x);
/* The inverse cosine. */
TNW_API tnw_tensor *tnw_acos(tnw_tensor *x);
/* The inverse tangent. */
TNW_API tnw_tensor *tnw_atan(tnw_tensor *x);
/* The hyperbolic sine. */
TNW_API tnw_tensor *tnw_sinh(tnw_tensor *x);
/* The hyperbolic cosine. */
TNW_API tnw_tensor *tnw_cosh(tnw_tensor *x);
/* The hyperbolic tangent. */
TNW_API tnw_tensor *tnw_tanh(tnw_tensor *x);
/* The inverse hyperbolic sine. */
TNW_API tnw_tensor *tnw_asinh(tnw_tensor *x);
/* The inverse hyperbolic cosine. */
TNW_API tnw_tensor *tnw_acosh(tnw_tensor *x);
/* The inverse hyperbolic tangent. */
TNW_API tnw_tensor *tnw_atanh(tnw_tensor *x);
/* The angle of the point (`b`, `a`), from -pi to pi. */
TNW_API tnw_tensor *tnw_atan2(tnw_tensor *a, tnw_tensor *b);

/* ---- Activations ---- */

/* maximum(x, 0). */
TNW_API tnw_tensor *tnw_relu(tnw_tensor *x);
/* 1 / (1 + exp(-x)). */
TNW_API tnw_tensor *tnw_sigmoid(tnw_tensor *x);
/* log(1 + exp(x)). */
TNW_API tnw_tensor *tnw_softplus(tnw_tensor *x);
/* x * sigmoid(x). */
TNW_API tnw_tensor *tnw_silu(tnw_tensor *x);
/* x times the normal distribution function of x: the exact form. */
TNW_API tnw_tensor *tnw_gelu(tnw_tensor *x);
/* The tanh approximation of GELU. */
TNW_API tnw_tensor *tnw_gelu_tanh(tnw_tensor *x);
/* x, with its negative values multiplied by the slope. */
TNW_API tnw_tensor *tnw_leaky_relu(tnw_tensor *x, double negative_slope);

/* ---- Comparisons and tests, which give bool ---- */

/* `a` == `b`. */
TNW_API tnw_tensor *tnw_equal(tnw_tensor *a, tnw_tensor *b);
/* `a` != `b`. */
TNW_API tnw_tensor *tnw_not_equal(tnw_tensor *a, tnw_tensor *b);
/* `a` < `b`. */
TNW_API tnw_tensor *tnw_less(tnw_tensor *a, tnw_tensor *b);
/* `a` <= `b`. */
TNW_API tnw_tensor *tnw_less_equal(tnw_tensor *a, tnw_tensor *b);
/* `a` > `b`. */
TNW_API tnw_tensor *tnw_greater(tnw_tensor *a, tnw_tensor *b);
/* `a` >= `b`. */
TNW_API tnw_tensor *tnw_greater_equal(tnw_tensor *a, tnw_tensor *b);
/* Whether each element is NaN. */
TNW_API tnw_tensor *tnw_isnan(tnw_tensor *x);
/* Whether each element is infinite. */
TNW_API tnw_tensor *tnw_isinf(tnw_tensor *x);
/* Whether each element is neither infinite nor NaN. */
TNW_API tnw_tensor *tnw_isfinite(tnw_tensor *x);
/* Whether the sign bit is set, as it is in -0.0. */
TNW_API tnw_tensor *tnw_signbit(tnw_tensor *x);

/* ---- Logic, on any dtype: whatever is not zero is true ---- */

/* Whether both are true. */
TNW_API tnw_tensor *tnw_logical_and(tnw_tensor *a, tnw_tensor *b);
/* Whether either is true. */
TNW_API tnw_tensor *tnw_logical_or(tnw_tensor *a, tnw_tensor *b);
/* Whether just one is true. */
TNW_API tnw_tensor *tnw_logical_xor(tnw_tensor *a, tnw_tensor *b);
/* Whether each element is zero. */
TNW_API tnw_tensor *tnw_logical_not(tnw_tensor *x);

/* ---- Bits, of integers and bool ---- */

/* `a` & `b`. */
TNW_API tnw_tensor *tnw_bitwise_and(tnw_tensor *a, tnw_tensor *b);
/* The bits that are set in either. */
TNW_API tnw_tensor *tnw_bitwise_or(tnw_tensor *a, tnw_tensor *b);
/* `a` ^ `b`. */
TNW_API tnw_tensor *tnw_bitwise_xor(tnw_tensor *a, tnw_tensor *b);
/* ~x. */
TNW_API tnw_tensor *tnw_bitwise_not(tnw_tensor *x);
/* `a` << `b`. A shift by 32 or more, or by less than 0, moves every bit out. */
TNW_API tnw_tensor *tnw_shift_left(tnw_tensor *a, tnw_tensor *b);
/* `a` >> `b`. A shift by 32 or more, or by less than 0, moves every bit out. */
TNW_API tnw_tensor *tnw_shift_right(tnw_tensor *a, tnw_tensor *b);

/* ---- Selection ---- */

/* `a` where the condition is true, else `b`. */
TNW_API tnw_tensor *tnw_where(tnw_tensor *condition, tnw_tensor *a, tnw_tensor *b);

/* minimum(maximum(x, low), high). */
TNW_API tnw_tensor *tnw_clip(tnw_tensor *x, tnw_tensor *low, tnw_tensor *high);

/* ---- By name ---- */

/* The ops above by name, without "tnw_", for interpreters and bindings: all but leaky_relu and
 * clip. Indices may differ between versions; names do not. */
TNW_API const char *tnw_op_name(int index); /* NULL past the last */
TNW_API int tnw_op_arity(const char *name); /* 0 for an unknown name */
TNW_API tnw_tensor *tnw_apply(const char *name, tnw_tensor *const *args, int count);

#endif
