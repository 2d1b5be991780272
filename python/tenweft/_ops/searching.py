"""Picking and sorting."""

from typing import Any

from .. import _core
from .._core import Tensor


def take(x: Tensor, indices: Any, /, axis: int | None = None) -> Tensor:
    """Pick positions along an axis, which the axes of `indices` replace."""
    if axis is None and x.ndim != 1:
        raise ValueError(f"take from shape {x.shape} needs an axis")
    return Tensor.take(x, indices, axis or 0)


def sort(x: Tensor, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """Sort along an axis, always stably. NaN counts as the largest value."""
    return _core.sort(x, axis, descending)


def argsort(
    x: Tensor, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """The positions that put an axis in the order of `sort`."""
    return _core.argsort(x, axis, descending)
