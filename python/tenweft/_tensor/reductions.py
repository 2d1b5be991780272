"""The methods of Tensor that reduce or accumulate, with NumPy's signatures."""

from typing import NoReturn

from .. import _core
from .._base.axes import Ints
from .._base.dtype_names import DTypeLike
from .._core import Tensor
from .._generated import linalg, ops
from .._ops import statistics
from .._ops.manipulation import flatten
from .arrangement import diagonals_last
from .habits import refuse

__all__ = [
    "all", "any", "argmax", "argmin", "cumprod", "cumsum", "max", "mean", "min", "prod", "std",
    "sum", "trace", "var",
]  # fmt: skip


def _cast(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else _core.cast(x, dtype)


def _correction(ddof: float, correction: float | None) -> float:
    if ddof and correction is not None:
        raise ValueError("give ddof or correction, not both")
    return ddof if correction is None else correction


def sum(
    a: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The sum, over all axes by default."""
    refuse("sum", others, out=out)
    return statistics.sum(a, axis=axis, dtype=dtype, keepdims=keepdims)


def prod(
    a: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The product, over all axes by default."""
    refuse("prod", others, out=out)
    return statistics.prod(a, axis=axis, dtype=dtype, keepdims=keepdims)


def mean(
    a: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The mean, over all axes by default."""
    refuse("mean", others, out=out)
    return _cast(ops.mean(_cast(a, dtype), axis=axis, keepdims=keepdims), dtype)


def var(
    a: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
    **others: NoReturn,
) -> Tensor:
    """The variance: of a population, or of a sample with `ddof=1`."""
    refuse("var", others, out=out)
    lost = _correction(ddof, correction)
    return _cast(ops.var(_cast(a, dtype), axis=axis, correction=lost, keepdims=keepdims), dtype)


def std(
    a: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
    **others: NoReturn,
) -> Tensor:
    """The standard deviation: of a population, or of a sample with `ddof=1`."""
    refuse("std", others, out=out)
    lost = _correction(ddof, correction)
    return _cast(ops.std(_cast(a, dtype), axis=axis, correction=lost, keepdims=keepdims), dtype)


def min(
    a: Tensor,
    axis: Ints | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The smallest element, over all axes by default."""
    refuse("min", others, out=out)
    return ops.min(a, axis=axis, keepdims=keepdims)


def max(
    a: Tensor,
    axis: Ints | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The largest element, over all axes by default."""
    refuse("max", others, out=out)
    return ops.max(a, axis=axis, keepdims=keepdims)


def any(
    a: Tensor,
    axis: Ints | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """Whether any element is not zero, over all axes by default."""
    refuse("any", others, out=out)
    return ops.any(a, axis=axis, keepdims=keepdims)


def all(
    a: Tensor,
    axis: Ints | None = None,
    out: None = None,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """Whether no element is zero, over all axes by default."""
    refuse("all", others, out=out)
    return ops.all(a, axis=axis, keepdims=keepdims)


def argmin(
    a: Tensor,
    axis: int | None = None,
    out: None = None,
    *,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The position of the first smallest element: along an axis, or flattened."""
    refuse("argmin", others, out=out)
    return ops.argmin(a, axis=axis, keepdims=keepdims)


def argmax(
    a: Tensor,
    axis: int | None = None,
    out: None = None,
    *,
    keepdims: bool = False,
    **others: NoReturn,
) -> Tensor:
    """The position of the first largest element: along an axis, or flattened."""
    refuse("argmax", others, out=out)
    return ops.argmax(a, axis=axis, keepdims=keepdims)


def cumsum(
    a: Tensor,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    **others: NoReturn,
) -> Tensor:
    """Running sums: along an axis, or flattened."""
    refuse("cumsum", others, out=out)
    x = flatten(a) if axis is None else a
    return statistics.cumulative_sum(x, axis=axis, dtype=dtype)


def cumprod(
    a: Tensor,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    **others: NoReturn,
) -> Tensor:
    """Running products: along an axis, or flattened."""
    refuse("cumprod", others, out=out)
    x = flatten(a) if axis is None else a
    return statistics.cumulative_prod(x, axis=axis, dtype=dtype)


def trace(
    a: Tensor,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: None = None,
    **others: NoReturn,
) -> Tensor:
    """The sum of a diagonal of two axes."""
    refuse("trace", others, out=out)
    return linalg.trace(diagonals_last(a, axis1, axis2), offset=offset, dtype=dtype)
