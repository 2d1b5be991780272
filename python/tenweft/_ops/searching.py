"""Picking, sorting and searching."""

from typing import Literal

from .. import _core
from .._core import Tensor
from .._tensor.dtypes import result_type
from .creation import full


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Pick positions along an axis, which the axes of `indices` replace."""
    if axis is None and x.ndim != 1:
        raise ValueError(f"take from shape {x.shape} needs an axis")
    return _core.take(x, indices, axis or 0)


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Sort along an axis, always stably. NaN counts as the largest value."""
    return _core.sort(x, axis, descending)


def argsort(
    x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The positions that put an axis in the order of `sort`."""
    return _core.argsort(x, axis, descending)


def _sorts_before(a: Tensor, b: Tensor) -> Tensor:
    return (a < b) | ((a == a) & (b != b))


def searchsorted(
    x1: Tensor,
    x2: Tensor | float,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value of x2 would go in the ascending vector x1."""
    if side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    if x1.ndim != 1 or (sorter is not None and sorter.shape != x1.shape):
        raise ValueError("searchsorted needs a vector, and any sorter must have the same shape")
    if sorter is not None:
        x1 = _core.take(x1, sorter, 0)
    if not isinstance(x2, Tensor):
        x2 = full((), x2, dtype=result_type(x1, x2), device=x1.device)
    # A binary search for all values at once, which finds one bit of the answer in each step.
    count = _core.zeros(x2.device, _core.int32, x2.shape)
    for bit in reversed(range(x1.size.bit_length())):
        trial = _core.minimum(count + (1 << bit), x1.size)
        last = _core.take(x1, trial - 1, 0)
        passed = _sorts_before(last, x2) if side == "left" else ~_sorts_before(x2, last)
        count = _core.where(passed, trial, count)
    return count
