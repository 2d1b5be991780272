"""The elementwise functions that have no C function of their own form."""

from .. import _core
from .._base.numbers import Operand
from .._core import Tensor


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
        x = _core.maximum(x, min)
    return _core.alias(x) if max is None else _core.minimum(x, max)
