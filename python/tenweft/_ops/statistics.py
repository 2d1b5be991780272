"""Totals and running totals."""

from collections.abc import Callable

from .. import _core
from .._base.axes import Ints, normalize, or_all
from .._base.dtype_names import DTypeLike
from .._core import Tensor
from .creation import full


def sum(
    x: Tensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The sum. By default that of bool is int32, and that of uint8 is uint32.

    An integer total that does not fit is an error at the read, but wraps in a named `dtype`.
    """
    if dtype is None:
        return _core.sum(x, or_all(axis), keepdims)
    return _core.sum_as(x, dtype, or_all(axis), keepdims)


def prod(
    x: Tensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The product. Its dtype and its overflow are as for `sum`."""
    if dtype is None:
        return _core.prod(x, or_all(axis), keepdims)
    return _core.prod_as(x, dtype, or_all(axis), keepdims)


def _scan(
    op: Callable[[Tensor, int], Tensor],
    op_as: Callable[[Tensor, DTypeLike, int], Tensor],
    x: Tensor,
    axis: int | None,
    dtype: DTypeLike | None,
    initial: int | None,
) -> Tensor:
    if axis is None and x.ndim != 1:
        raise ValueError(f"a running total over shape {x.shape} needs an axis")
    axis = normalize(axis or 0, x.ndim)
    totals = op(x, axis) if dtype is None else op_as(x, dtype, axis)
    if initial is None:
        return totals
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return _core.concat([full(shape, initial, dtype=totals.dtype, device=x.device), totals], axis)


def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running sums along an axis, after a 0 if `include_initial`."""
    return _scan(_core.cumsum, _core.cumsum_as, x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running products along an axis, after a 1 if `include_initial`."""
    return _scan(_core.cumprod, _core.cumprod_as, x, axis, dtype, 1 if include_initial else None)
