"""The methods of Tensor that arrange, pick and convert elements, with NumPy's signatures."""

import operator
from typing import Any, Literal, NoReturn

from .. import _core
from .._base.axes import Ints, as_tuple, normalize
from .._base.dtype_names import DTypeLike
from .._base.numbers import choice, in_float32, rounded_like
from .._core import Tensor
from .._generated import linalg, ops
from .._ops import data_dependent, elementwise, manipulation
from .._ops.linalg import tensordot
from . import dtypes
from .habits import refuse
from .host import asarray

__all__ = [
    "argsort", "astype", "clip", "conj", "copy", "diagonal", "dot", "flatten", "nonzero", "ravel",
    "repeat", "reshape", "round", "searchsorted", "squeeze", "swapaxes", "take", "transpose",
]  # fmt: skip

_LAYOUTS = dict.fromkeys("CFAK", 0)  # a tensor shows none, so any will do for a copy
_SORTS = dict.fromkeys(("stable", "quicksort", "mergesort", "heapsort"), 0)
_FLOAT32_DIGITS, _INT32_DIGITS = 38, 9


def _beside(x: Tensor, other: Any) -> Tensor:
    return other if isinstance(other, Tensor) else asarray(other, device=x.device)


def _operand(x: Tensor, other: Any) -> Any:
    """As for an operator: a Python number adopts the dtype of `x`."""
    return other if other is None or isinstance(other, int | float) else _beside(x, other)


def _one_or_many(given: tuple[Any, ...]) -> tuple[int, ...]:
    return as_tuple(given[0] if len(given) == 1 else given)


def _reversed(x: Tensor) -> Tensor:
    return ops.permute_dims(x, range(x.ndim)[::-1])


def reshape(
    a: Tensor,
    *shape: Ints,
    order: Literal["C", "F"] = "C",
    copy: bool | None = None,
    **others: NoReturn,
) -> Tensor:
    """The same elements in another shape, as `reshape(2, -1)` or `reshape((2, -1))`."""
    refuse("reshape", others)
    if not shape:
        raise TypeError("reshape needs a shape, which for no axes is ()")
    sizes = _one_or_many(shape)
    if choice("order", {"C": 0, "F": 1}, order):
        return _reversed(manipulation.reshape(_reversed(a), sizes[::-1], copy=copy))
    return manipulation.reshape(a, sizes, copy=copy)


def flatten(a: Tensor, order: Literal["C", "F"] = "C", **others: NoReturn) -> Tensor:
    """The elements as a vector."""
    refuse("flatten", others, **({"start_dim": order} if isinstance(order, int) else {}))
    return reshape(a, a.size, order=order)


def ravel(a: Tensor, order: Literal["C", "F"] = "C") -> Tensor:
    """The same as `flatten`."""
    return reshape(a, a.size, order=order)


def transpose(a: Tensor, *axes: Ints | None) -> Tensor:
    """All the axes in a new order, by default reversed. To exchange two, use `swapaxes`."""
    if not axes or axes[0] is None:
        return _reversed(a)
    order = _one_or_many(axes)
    if len(order) != a.ndim:
        advice = f": to exchange two, write x.swapaxes{order}" if len(order) == 2 else ""
        raise ValueError(f"transpose needs all the axes of shape {a.shape}, not {order}{advice}")
    return ops.permute_dims(a, order)


def swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    """The tensor with two axes exchanged."""
    return _core.transpose(a, axis1, axis2)


def squeeze(a: Tensor, axis: Ints | None = None, **others: NoReturn) -> Tensor:
    """Remove these axes of size 1, or all of them."""
    refuse("squeeze", others)
    return manipulation.squeeze(a, axis)


def diagonals_last(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """The two axes of the matrices, moved to where `linalg` takes them."""
    return ops.moveaxis(x, (axis1, axis2), (-2, -1))


def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of two axes, as the last axis."""
    return linalg.diagonal(diagonals_last(a, axis1, axis2), offset=offset)


def astype(
    a: Tensor, dtype: DTypeLike, order: str = "K", *, copy: bool = True, **others: NoReturn
) -> Tensor:
    """Cast to `dtype`. Floats become integers by truncating and saturating."""
    refuse("astype", others)
    choice("order", _LAYOUTS, order)
    return dtypes.astype(a, dtype, copy=copy)


def copy(a: Tensor, order: str = "C") -> Tensor:
    """A tensor of the value now, which assignments to this one leave alone. It costs nothing."""
    choice("order", _LAYOUTS, order)
    return _core.alias(a)


def conj(a: Tensor) -> Tensor:
    """The same values, as they are real."""
    return _core.alias(a)


def clip(
    a: Tensor, min: Any = None, max: Any = None, out: None = None, **others: NoReturn
) -> Tensor:
    """Limit the elements to a range, of which either end may be left open."""
    refuse("clip", others, out=out)
    return elementwise.clip(a, _operand(a, min), _operand(a, max))


def _round_integers(x: Tensor, digits: int) -> Tensor:
    """To a multiple of 10 ** digits. Through floats it would lose the low bits."""
    if digits > _INT32_DIGITS:
        return x * 0
    step, wide = 10**digits, _core.cast(x, _core.int32) if x.dtype is _core.uint8 else x
    steps, rest = wide // step, wide % step
    goes_up = (rest > step // 2) | ((rest == step // 2) & (steps % 2 == 1))
    return _core.cast((steps + goes_up) * step, x.dtype)


def round(a: Tensor, decimals: int = 0, out: None = None, **others: NoReturn) -> Tensor:
    """Round to so many decimals, or to tens if that is -1. A half goes to the even neighbour."""
    refuse("round", others, out=out)
    decimals = operator.index(decimals)
    if dtypes.isdtype(a.dtype, ("integral", "bool")):
        return _core.alias(a) if decimals >= 0 else _round_integers(a, -decimals)
    if not decimals:
        return ops.round(a)
    x, scale = in_float32(a), 10.0 ** min(abs(decimals), _FLOAT32_DIGITS)
    if decimals < 0:
        return rounded_like(ops.round(x / scale) * scale, a.dtype)
    scaled = ops.round(x * scale)
    return rounded_like(ops.where(ops.isinf(scaled), x, scaled / scale), a.dtype)


def dot(a: Tensor, b: Any, out: None = None) -> Tensor:
    """Sum products over the last axis, and over the only or the last but one of `b`."""
    refuse("dot", {}, out=out)
    other = _operand(a, b)
    if not a.ndim or not getattr(other, "ndim", 0):
        return ops.multiply(a, other)
    if other.ndim <= 2:
        return ops.matmul(a, other)
    return tensordot(a, other, axes=([-1], [-2]))


def take(
    a: Tensor,
    indices: Any,
    axis: int | None = None,
    out: None = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
    **others: NoReturn,
) -> Tensor:
    """Pick positions: along an axis, which those of `indices` replace, or flattened."""
    refuse("take", others, out=out)
    x = manipulation.flatten(a) if axis is None else a
    axis = normalize(axis or 0, x.ndim)
    picks = _beside(x, indices)
    if not picks.size and picks is not indices:  # an empty list
        picks = _core.cast(picks, _core.int32)
    if choice("mode", {"raise": 0, "wrap": 1, "clip": 1}, mode):
        size = x.shape[axis]
        picks = picks % size if mode == "wrap" else elementwise.clip(picks, 0, size - 1)
    return _core.take(x, picks, axis)


def repeat(a: Tensor, repeats: Tensor | Ints, axis: int | None = None, *more: NoReturn) -> Tensor:
    """Repeat each element: along an axis, or flattened. `tile` repeats the whole."""
    if more:
        raise TypeError("repeat takes counts and an axis: for the whole, write tw.tile(x, counts)")
    return data_dependent.repeat(a, repeats, axis=axis)


def nonzero(a: Tensor) -> tuple[Tensor, ...]:
    """For each axis, the positions of the elements that are not zero."""
    return data_dependent.nonzero(a)


def argsort(
    a: Tensor,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    **others: NoReturn,
) -> Tensor:
    """The positions that sort an axis, or all the elements if that is None. It is always stable."""
    refuse("argsort", others, order=order)
    choice("kind", _SORTS, kind or "stable")
    x = manipulation.flatten(a) if axis is None else a
    return _core.argsort(x, axis or 0, False)


def searchsorted(a: Tensor, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
    """Where each value of `v` would go in this ascending vector."""
    order = None if sorter is None else _beside(a, sorter)
    return ops.searchsorted(a, _operand(a, v), side=side, sorter=order)
