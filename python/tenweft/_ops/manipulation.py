"""Views, joins and padding.

Each result is a new object, even where it has the same value: item assignment rebinds an object,
and must not reach the argument.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.axes import Ints, as_tuple, distinct, is_several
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


def squeeze(x: Tensor, /, axis: Ints | None = None) -> Tensor:
    """Remove these axes of size 1, or all of them."""
    if axis is None:
        axis = [i for i, size in enumerate(x.shape) if size == 1]
    for one in sorted(distinct(axis, x.ndim), reverse=True):
        x = _core.squeeze(x, one)
    return _core.alias(x)


def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """The tensors, broadcast to their common shape."""
    return list(_core.broadcast_arrays(arrays)) if arrays else []


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Join along an existing axis, or flattened if that is None."""
    if axis is None:
        return _core.concat([flatten(x) for x in arrays], 0)
    return _core.concat(arrays, axis)


def split(x: Tensor, /, indices_or_sections: Ints, axis: int = 0) -> list[Tensor]:
    """Cut an axis into a number of equal parts, or before each of a list of positions."""
    numbers = as_tuple(indices_or_sections)
    if is_several(indices_or_sections):
        bounds = itertools.pairwise((None, *numbers, None))
        return [_core.slice(x, axis, start, stop, 1) for start, stop in bounds]
    (sections,) = numbers
    return [_core.split(x, sections, part, axis) for part in range(max(sections, 1))]


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Split along an axis, which the parts lose."""
    return _core.unstack(x, axis)


def pad(x: Tensor, /, pad_width: Ints | Sequence[Ints], *, constant_values: float = 0) -> Tensor:
    """Surround with a constant. Widths are one number, one (before, after), or a pair per axis."""
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2))
    return _core.pad(x, widths.ravel().tolist(), number("constant_values", constant_values))
