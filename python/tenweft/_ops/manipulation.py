"""Views, joins and rearrangements.

Each result is a new object, even where it has the same value: item assignment rebinds an object,
and must not reach the argument.
"""

import math
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.axes import Ints, as_tuple, distinct, normalize
from .._base.numbers import number
from .._core import Tensor


def reshape(x: Tensor, /, shape: Ints, *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape; one size may be -1."""
    if copy is False:
        raise ValueError("reshape: copy=False, but no two tensors share changes: leave copy out")
    return _core.reshape(x, as_tuple(shape))


def flatten(x: Tensor) -> Tensor:
    """The elements as a vector."""
    return _core.reshape(x, (x.size,))


def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    """Insert an axis of size 1."""
    if not -x.ndim - 1 <= axis <= x.ndim:
        raise IndexError(f"axis {axis} is out of range for a result of rank {x.ndim + 1}")
    return _core.expand_dims(x, axis)


def squeeze(x: Tensor, /, axis: Ints) -> Tensor:
    """Remove axes of size 1."""
    for one in sorted(distinct(axis, x.ndim), reverse=True):
        x = _core.squeeze(x, one)
    return _core.alias(x)


def moveaxis(x: Tensor, source: Ints, destination: Ints, /) -> Tensor:
    """Move axes to new places; the others keep their order."""
    sources, places = distinct(source, x.ndim), distinct(destination, x.ndim)
    if len(sources) != len(places):
        raise ValueError("moveaxis needs as many destinations as sources")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return _core.permute(x, order)


def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """The tensors, broadcast to their common shape."""
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return [_core.broadcast_to(x, shape) for x in arrays]


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join along an existing axis, or flattened if that is None."""
    if axis is None:
        return _core.concat([flatten(x) for x in arrays], 0)
    return _core.concat(arrays, axis)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return _core.concat([_core.expand_dims(x, axis) for x in arrays], axis)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Split along an axis, which the parts lose."""
    size = x.shape[normalize(axis, x.ndim)]
    return tuple(_core.squeeze(_core.slice(x, axis, i, i + 1, 1), axis) for i in range(size))


def flip(x: Tensor, /, *, axis: Ints | None = None) -> Tensor:
    """Reverse the given axes, or all."""
    for one in range(x.ndim) if axis is None else distinct(axis, x.ndim):
        x = _core.slice(x, one, None, None, -1)
    return _core.alias(x)


def _roll_axis(x: Tensor, shift: int, axis: int) -> Tensor:
    cut = -shift % max(x.shape[axis], 1)
    if cut == 0:
        return x
    return _core.concat([_core.slice(x, axis, cut, None, 1), _core.slice(x, axis, 0, cut, 1)], axis)


def roll(x: Tensor, /, shift: Ints, *, axis: Ints | None = None) -> Tensor:
    """Shift elements round the given axes, or round the flattened tensor."""
    if axis is None:
        return _core.reshape(roll(flatten(x), shift, axis=0), x.shape)
    shifts, axes = as_tuple(shift), as_tuple(axis)
    if len(shifts) == 1:
        shifts *= len(axes)
    if len(shifts) != len(axes):
        raise ValueError("roll needs one shift, or one for each axis")
    for amount, one in zip(shifts, axes, strict=True):
        x = _roll_axis(x, amount, normalize(one, x.ndim))
    return _core.alias(x)


def _stretch(x: Tensor, axis: int, count: int, split: int) -> Tensor:
    """Lengthen `axis` by repeating each block of the axes from `split` on, at rank 3 for any x."""
    if count < 0:
        raise ValueError(f"cannot repeat {count} times")
    shape = list(x.shape)
    outer, inner = math.prod(shape[:split]), math.prod(shape[split:])
    blocks = _core.broadcast_to(_core.reshape(x, (outer, 1, inner)), (outer, count, inner))
    shape[axis] *= count
    return _core.reshape(blocks, shape)


def repeat(x: Tensor, repeats: int, /, *, axis: int | None = None) -> Tensor:
    """Repeat each element along an axis, or flattened if that is None."""
    if np.ndim(repeats) > 0:
        raise ValueError("repeat needs one integer: with more, the shape depends on the data")
    if axis is None:
        x, axis = flatten(x), 0
    axis = normalize(axis, x.ndim)
    return _stretch(x, axis, as_tuple(repeats)[0], axis + 1)


def tile(x: Tensor, repetitions: Ints, /) -> Tensor:
    """Repeat the whole tensor along each axis."""
    counts = as_tuple(repetitions)
    x = _core.reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = _stretch(x, axis, count, axis)
    return x


def pad(x: Tensor, /, pad_width: Ints | Sequence[Ints], *, constant_values: float = 0) -> Tensor:
    """Surround with a constant. Widths are one number, one (before, after), or a pair per axis."""
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2))
    return _core.pad(x, widths.ravel().tolist(), number("constant_values", constant_values))
