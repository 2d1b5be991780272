"""Functions that pick or update elements by their positions."""

from .. import _core
from .._core import Tensor


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """Pick positions along an axis, which the axes of `indices` replace."""
    if axis is None and x.ndim != 1:
        raise ValueError(f"take from shape {x.shape} needs an axis")
    return _core.take(x, indices, axis or 0)


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """out[i, j] = x[i, indices[i, j]], for axis 1. The other axes broadcast."""
    return _core.gather(x, indices, axis)


def scatter_add(x: Tensor, indices: Tensor, values: Tensor | float, /, *, axis: int = -1) -> Tensor:
    """A copy of x with out[i, indices[i, j]] += values[i, j], for axis 1. Repeats add up."""
    return _core.scatter_add(x, indices, values, axis)


def scatter(x: Tensor, indices: Tensor, values: Tensor | float, /, *, axis: int = -1) -> Tensor:
    """A copy of x with out[i, indices[i, j]] = values[i, j], for axis 1. The last repeat stays."""
    return _core.scatter(x, indices, values, axis)
