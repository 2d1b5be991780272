"""NumPy's spellings of what the array API standard names otherwise, or leaves out."""

from collections.abc import Sequence
from typing import Any

from .._base.axes import Ints
from .._base.dtype_names import DTypeLike
from .._core import Tensor, bool_
from .._generated import linalg, ops
from .._runtime.device import DeviceLike
from .._tensor import arrangement, reductions
from .._tensor.host import asarray
from .data_dependent import unique_values
from .manipulation import concat

__all__ = [
    "absolute", "amax", "amin", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "array", "bool_", "concatenate", "cumprod", "cumsum", "dot", "hstack", "identity",
    "invert", "left_shift", "mod", "outer", "power", "ravel", "right_shift", "rint", "swapaxes",
    "transpose", "true_divide", "unique", "vstack",
]  # fmt: skip

absolute, rint, power, mod, true_divide = ops.abs, ops.round, ops.pow, ops.remainder, ops.divide
arcsin, arccos, arctan, arctan2 = ops.asin, ops.acos, ops.atan, ops.atan2
arcsinh, arccosh, arctanh = ops.asinh, ops.acosh, ops.atanh
invert, left_shift = ops.bitwise_invert, ops.bitwise_left_shift
right_shift = ops.bitwise_right_shift
amin, amax, cumsum, cumprod = reductions.min, reductions.max, reductions.cumsum, reductions.cumprod
dot, ravel, swapaxes = arrangement.dot, arrangement.ravel, arrangement.swapaxes
unique = unique_values


def array(obj: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """`asarray`, which here always gives a new object."""
    return asarray(obj, dtype, device=device, copy=True)


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A square matrix with ones on its diagonal."""
    return ops.eye(n, dtype=dtype, device=device)


def transpose(x: Tensor, /, axes: Ints | None = None) -> Tensor:
    """All the axes in a new order, by default reversed."""
    return arrangement.transpose(x, axes)


def outer(a: Tensor, b: Tensor, /) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix."""
    return linalg.outer(ravel(a), ravel(b))


def _tensors(arrays: Sequence[Any], rank: int = 0) -> list[Tensor]:
    """On the device of the first tensor, and with at least so many axes."""
    device = next((x.device for x in arrays if isinstance(x, Tensor)), None)
    tensors = [x if isinstance(x, Tensor) else asarray(x, device=device) for x in arrays]
    return [x[(None,) * (rank - x.ndim)] if x.ndim < rank else x for x in tensors]


def concatenate(arrays: Sequence[Any], /, axis: int | None = 0) -> Tensor:
    """Join tensors, arrays or lists along an existing axis, or flattened if that is None."""
    return concat(_tensors(arrays), axis=axis)


def vstack(arrays: Sequence[Any], /) -> Tensor:
    """Join along the first axis. A vector counts as a row."""
    return concat(_tensors(arrays, 2))


def hstack(arrays: Sequence[Any], /) -> Tensor:
    """Join along the second axis, or vectors end to end."""
    tensors = _tensors(arrays, 1)
    return concat(tensors, axis=1 if tensors and tensors[0].ndim > 1 else 0)
