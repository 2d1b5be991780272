"""Elementwise functions. docs/numerics.md gives the accuracy of each."""

from typing import TypeAlias

from .. import _core
from .._core import Tensor, apply

Operand: TypeAlias = Tensor | bool | int | float


def add(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 + x2."""
    return apply("add", x1, x2)


def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 - x2."""
    return apply("sub", x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 * x2."""
    return apply("mul", x1, x2)


def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 / x2, in float32 for integers."""
    return apply("div", x1, x2)


def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 // x2. An integer divided by 0 gives 0."""
    return apply("floor_divide", x1, x2)


def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 % x2, with the sign of x2."""
    return apply("remainder", x1, x2)


def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 ** x2."""
    return apply("pow", x1, x2)


def negative(x: Tensor, /) -> Tensor:
    """-x."""
    return apply("neg", x)


def abs(x: Tensor, /) -> Tensor:
    """The absolute value."""
    return apply("abs", x)


def sign(x: Tensor, /) -> Tensor:
    """-1, 0 or 1; NaN stays NaN."""
    return apply("sign", x)


def square(x: Tensor, /) -> Tensor:
    """x * x."""
    return apply("square", x)


def reciprocal(x: Tensor, /) -> Tensor:
    """1 / x."""
    return apply("reciprocal", x)


def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller value; a NaN wins."""
    return apply("minimum", x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger value; a NaN wins."""
    return apply("maximum", x1, x2)


def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of x1 with the sign of x2."""
    return apply("copysign", x1, x2)


def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The next float32 after x1 towards x2."""
    return apply("nextafter", x1, x2)


def floor(x: Tensor, /) -> Tensor:
    """Round down."""
    return apply("floor", x)


def ceil(x: Tensor, /) -> Tensor:
    """Round up."""
    return apply("ceil", x)


def trunc(x: Tensor, /) -> Tensor:
    """Round towards zero."""
    return apply("trunc", x)


def round(x: Tensor, /) -> Tensor:
    """Round to the nearest whole number, and halves to the even one."""
    return apply("round", x)


def sqrt(x: Tensor, /) -> Tensor:
    """The square root."""
    return apply("sqrt", x)


def rsqrt(x: Tensor, /) -> Tensor:
    """1 / sqrt(x)."""
    return apply("rsqrt", x)


def exp(x: Tensor, /) -> Tensor:
    """e ** x."""
    return apply("exp", x)


def expm1(x: Tensor, /) -> Tensor:
    """exp(x) - 1, accurate near 0."""
    return apply("expm1", x)


def log(x: Tensor, /) -> Tensor:
    """The natural logarithm."""
    return apply("log", x)


def log1p(x: Tensor, /) -> Tensor:
    """log(1 + x), accurate near 0."""
    return apply("log1p", x)


def log2(x: Tensor, /) -> Tensor:
    """The logarithm to base 2."""
    return apply("log2", x)


def log10(x: Tensor, /) -> Tensor:
    """The logarithm to base 10."""
    return apply("log10", x)


def erf(x: Tensor, /) -> Tensor:
    """The error function."""
    return apply("erf", x)


def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """sqrt(x1 ** 2 + x2 ** 2), without overflow on the way."""
    return apply("hypot", x1, x2)


def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """log(exp(x1) + exp(x2)), without overflow on the way."""
    return apply("logaddexp", x1, x2)


def sin(x: Tensor, /) -> Tensor:
    """The sine of an angle in radians."""
    return apply("sin", x)


def cos(x: Tensor, /) -> Tensor:
    """The cosine of an angle in radians."""
    return apply("cos", x)


def tan(x: Tensor, /) -> Tensor:
    """The tangent of an angle in radians."""
    return apply("tan", x)


def asin(x: Tensor, /) -> Tensor:
    """The inverse sine."""
    return apply("asin", x)


def acos(x: Tensor, /) -> Tensor:
    """The inverse cosine."""
    return apply("acos", x)


def atan(x: Tensor, /) -> Tensor:
    """The inverse tangent."""
    return apply("atan", x)


def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle of the point (x2, x1), from -pi to pi."""
    return apply("atan2", x1, x2)


def sinh(x: Tensor, /) -> Tensor:
    """The hyperbolic sine."""
    return apply("sinh", x)


def cosh(x: Tensor, /) -> Tensor:
    """The hyperbolic cosine."""
    return apply("cosh", x)


def tanh(x: Tensor, /) -> Tensor:
    """The hyperbolic tangent."""
    return apply("tanh", x)


def asinh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic sine."""
    return apply("asinh", x)


def acosh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic cosine."""
    return apply("acosh", x)


def atanh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic tangent."""
    return apply("atanh", x)


def relu(x: Tensor, /) -> Tensor:
    """maximum(x, 0)."""
    return apply("relu", x)


def sigmoid(x: Tensor, /) -> Tensor:
    """1 / (1 + exp(-x))."""
    return apply("sigmoid", x)


def softplus(x: Tensor, /) -> Tensor:
    """log(1 + exp(x))."""
    return apply("softplus", x)


def silu(x: Tensor, /) -> Tensor:
    """x * sigmoid(x)."""
    return apply("silu", x)


def gelu(x: Tensor, /) -> Tensor:
    """x times the normal distribution function of x."""
    return apply("gelu", x)


def gelu_tanh(x: Tensor, /) -> Tensor:
    """The tanh approximation of `gelu`."""
    return apply("gelu_tanh", x)


def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 == x2."""
    return apply("equal", x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 != x2."""
    return apply("not_equal", x1, x2)


def less(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 < x2."""
    return apply("less", x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 <= x2."""
    return apply("less_equal", x1, x2)


def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 > x2."""
    return apply("greater", x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 >= x2."""
    return apply("greater_equal", x1, x2)


def isnan(x: Tensor, /) -> Tensor:
    """Whether each element is NaN."""
    return apply("isnan", x)


def isinf(x: Tensor, /) -> Tensor:
    """Whether each element is infinite."""
    return apply("isinf", x)


def isfinite(x: Tensor, /) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return apply("isfinite", x)


def signbit(x: Tensor, /) -> Tensor:
    """Whether the sign bit is set, as it is in -0.0."""
    return apply("signbit", x)


def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both are true."""
    return apply("logical_and", x1, x2)


def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either is true."""
    return apply("logical_or", x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether just one is true."""
    return apply("logical_xor", x1, x2)


def logical_not(x: Tensor, /) -> Tensor:
    """Whether each element is zero."""
    return apply("logical_not", x)


def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 & x2."""
    return apply("bitwise_and", x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in either."""
    return apply("bitwise_or", x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 ^ x2."""
    return apply("bitwise_xor", x1, x2)


def bitwise_invert(x: Tensor, /) -> Tensor:
    """~x."""
    return apply("bitwise_not", x)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 << x2."""
    return apply("shift_left", x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """x1 >> x2."""
    return apply("shift_right", x1, x2)


def positive(x: Tensor, /) -> Tensor:
    """+x."""
    return _core.alias(x)


def real(x: Tensor, /) -> Tensor:
    """The real part, which is all of x."""
    return _core.alias(x)


def conj(x: Tensor, /) -> Tensor:
    """The complex conjugate, which for real numbers is x."""
    return _core.alias(x)


def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit x to a range, of which either end may be left open."""
    if min is not None:
        x = apply("maximum", x, min)
    return _core.alias(x) if max is None else apply("minimum", x, max)


def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """x1 where the condition is true, else x2."""
    return apply("where", condition, x1, x2)
