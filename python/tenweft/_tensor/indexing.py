"""t[key] and t[key] = value, by NumPy's rules."""

import math
import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base.axes import inverse
from .._base.numbers import number
from .._base.tape import differentiating
from .._base.tree import leaves
from .._core import Tensor
from .._ops.creation import full
from .dtypes import isdtype
from .host import BLOCK_FORMATS, as_numpy, asarray, check_fits_float32

_VALID = "an index must be an integer, a slice, ..., None or an integer array"
_MASK = (
    "the shape that a boolean mask selects depends on the data: a mask can only be assigned "
    "a scalar, with no other array in the index. Use where"
)


@dataclass
class _Selection:
    """A key as a box of slices, and the arrays that then pick from the box.

    Axes are those of `shape`: the tensor's, with one of size 1 for each None.
    """

    shape: list[int] = field(default_factory=list)
    box: list[int] = field(default_factory=list)
    cuts: dict[int, tuple[int, int | None, int]] = field(default_factory=dict)
    integers: list[int] = field(default_factory=list)
    arrays: dict[int, Tensor] = field(default_factory=dict)
    masks: dict[int, Tensor] = field(default_factory=dict)
    scattered: bool = False  # something stands between two of the integers and arrays

    def add_slice(self, size: int, item: slice = slice(None)) -> None:
        span = range(size)[item]
        if span != range(size):
            self.cuts[len(self.shape)] = _bounds(span)
        self.shape.append(size)
        self.box.append(len(span))

    def add_integer(self, size: int, index: int) -> None:
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of range for an axis of size {size}")
        self.integers.append(len(self.shape))
        self.add_slice(size, slice(index, index + 1 or None))

    def add_array(self, sizes: tuple[int, ...], array: Tensor) -> None:
        if not _is_mask(array):
            self.arrays[len(self.shape)] = array
        elif array.shape == sizes:
            self.masks[len(self.shape)] = array
        else:
            raise IndexError(f"a mask of shape {array.shape} does not match axes of sizes {sizes}")
        for size in sizes:
            self.add_slice(size)

    def sliced_shape(self) -> list[int]:
        """The box without the axes that integers remove."""
        return [size for axis, size in enumerate(self.box) if axis not in self.integers]


def _bounds(span: range) -> tuple[int, int | None, int]:
    """A start, stop and step that fit C's integers, however large the slice's were."""
    if len(span) <= 1:
        return (span.start, span.start + 1, 1) if span else (0, 0, 1)
    return span.start, span.stop if span.stop >= 0 else None, span.step


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype == _core.bool_


def _convert(item: Any, device: _core.Device) -> Any:
    """One item of a key, as an int, a slice, None, ... or a tensor."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, list | tuple | range):
        item = as_numpy(item)
        item = item if item.size else item.astype(np.int32)
    if isinstance(item, np.ndarray | bool | np.bool_):
        item = asarray(item, device=device)
    if isinstance(item, Tensor):
        if not isdtype(item.dtype, ("integral", "bool")):
            raise IndexError(f"{_VALID}, not an array of {item.dtype.name}")
        return item
    try:
        return operator.index(item)
    except TypeError:
        raise IndexError(f"{_VALID}, not {type(item).__name__}") from None


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return int(item.ndim) if _is_mask(item) else 1


def _spare_axes(items: list[Any], rank: int) -> int:
    """The number of axes that the key leaves to its ellipsis."""
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can have only one ellipsis")
    used = sum(map(_axes_used, items))
    if used > rank:
        raise IndexError(f"too many indices: {used} for a tensor of rank {rank}")
    return rank - used


def _parse(t: Tensor, key: Any) -> _Selection:
    items = [_convert(item, t.device) for item in (key if isinstance(key, tuple) else (key,))]
    spare = _spare_axes(items, t.ndim)
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)
    picks = [i for i, item in enumerate(items) if isinstance(item, int | Tensor)]
    selection = _Selection(scattered=bool(picks) and picks[-1] - picks[0] >= len(picks))
    rest = t.shape
    for item in items:
        count = spare if item is Ellipsis else _axes_used(item)
        sizes, rest = rest[:count], rest[count:]
        if isinstance(item, Tensor):
            selection.add_array(sizes, item)
        elif isinstance(item, int):
            selection.add_integer(sizes[0], item)
        elif isinstance(item, slice):
            selection.add_slice(sizes[0], item)
        else:
            for size in (1,) if item is None else sizes:
                selection.add_slice(size)
    return selection


def _read_box(t: Tensor, selection: _Selection) -> Tensor:
    t = _core.reshape(t, selection.shape)
    for axis, bounds in selection.cuts.items():
        t = _core.slice(t, axis, *bounds)
    return t


def _write_box(t: Tensor, selection: _Selection, box: Tensor) -> Tensor:
    if selection.cuts:
        axes = range(len(selection.shape))
        bounds = [bound for axis in axes for bound in selection.cuts.get(axis, (None, None, 1))]
        box = _core.set_slice(_core.reshape(t, selection.shape), bounds, box)
    return _core.reshape(box, t.shape)


def _flat_index(selection: _Selection) -> Tensor:
    """One index into the arrays' axes, merged."""
    arrays = list(selection.arrays.values())
    if len(arrays) == 1:
        return arrays[0]
    shapes = [array.shape for array in arrays]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast") from None
    flat = _core.integer(arrays[0].device, 0)
    for axis, array in selection.arrays.items():
        size = selection.box[axis]
        # The take wraps negative indices, and keeps a large one from reaching the next row.
        positions = _core.arange(array.device, _core.int32, 0, size, 1)
        flat = flat * size + _core.take(positions, array, 0)
    return flat


def _merging(selection: _Selection) -> tuple[list[int], list[int], int]:
    """The axis order and then the shape that merge the picked axes into one, and that axis."""
    picked = sorted([*selection.integers, *selection.arrays])
    others = [axis for axis in range(len(selection.box)) if axis not in picked]
    place = 0 if selection.scattered else picked[0]
    shape = [selection.box[axis] for axis in others]
    shape.insert(place, math.prod(selection.box[axis] for axis in picked))
    return others[:place] + picked + others[place:], shape, place


def _is_plain_bound(bound: Any) -> bool:
    return bound is None or (type(bound) is int and -(2**62) < bound < 2**62)


def _plain_view(t: Tensor, parts: tuple[Any, ...]) -> Tensor | None:
    """The common keys without the general parser; None for any other, and for any fault."""
    axis, room = 0, 8 - t.ndim
    for at, part in enumerate(parts):
        if part is None and room:
            t, axis, room = _core.expand_dims(t, axis), axis + 1, room - 1
        elif part is ...:
            later = [each for each in parts[at + 1 :] if each is not None]
            if t.ndim - len(later) < axis or any(each is ... for each in later):
                return None
            axis = t.ndim - len(later)
        elif axis == t.ndim:
            return None
        elif type(part) is int and -t.shape[axis] <= part < t.shape[axis]:
            t = _core.squeeze(_core.slice(t, axis, part, part + 1 or None, 1), axis)
        elif type(part) is slice:
            start, stop, step = part.start, part.stop, 1 if part.step is None else part.step
            if not (_is_plain_bound(start) and _is_plain_bound(stop) and _is_plain_bound(step)):
                return None
            t, axis = _core.slice(t, axis, start, stop, step), axis + 1
        else:
            return None
    return t


def getitem(t: Tensor, key: Any) -> Tensor:
    """t[key]."""
    view = _plain_view(t, key if type(key) is tuple else (key,))
    if view is not None and view is not t:
        return view
    selection = _parse(t, key)
    if selection.masks:
        raise IndexError(_MASK)
    box = _read_box(t, selection)
    if not selection.arrays:
        return _core.reshape(box, selection.sliced_shape())
    order, shape, axis = _merging(selection)
    merged = _core.reshape(_core.permute(box, order), shape)
    return _core.take(merged, _flat_index(selection), axis)


def _as_value(value: Any, t: Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return _core.cast(value, t.dtype)
    if isinstance(value, int | float):
        return full((), number("the value", value), dtype=t.dtype, device=t.device)
    if not (differentiating() and any(isinstance(x, Tensor) for x in leaves(value))):
        value = check_fits_float32(as_numpy(value))
    return asarray(value, dtype=t.dtype, device=t.device)


def _fit(value: Tensor, shape: list[int]) -> Tensor:
    """Broadcast as assignment does, which also drops leading axes of size 1."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = _core.squeeze(value, 0)
    return _core.broadcast_to(value, shape)


def _fill_masked(box: Tensor, selection: _Selection, value: Tensor) -> Tensor:
    if value.size != 1 or selection.arrays or len(selection.masks) > 1:
        raise IndexError(_MASK)
    [(axis, mask)] = selection.masks.items()
    mask = _core.reshape(mask, mask.shape + (1,) * (box.ndim - axis - mask.ndim))
    return _core.where(mask, _core.reshape(value, ()), box)


def _put_picked(box: Tensor, selection: _Selection, value: Tensor) -> Tensor:
    order, shape, axis = _merging(selection)
    index = _flat_index(selection)
    ordered = _core.permute(box, order)
    value = _fit(value, [*shape[:axis], *index.shape, *shape[axis + 1 :]])
    merged = _core.put(_core.reshape(ordered, shape), index, value, axis)
    return _core.permute(_core.reshape(merged, ordered.shape), inverse(order))


def setitem(t: Tensor, key: Any, value: Any) -> Tensor:
    """The value that t has after t[key] = value."""
    if t.dtype in BLOCK_FORMATS:
        raise TypeError("a tensor in a block format cannot be assigned to: dequantize it first")
    selection = _parse(t, key)
    value = _as_value(value, t)
    if value.device != t.device:
        raise ValueError("the value to assign is on another device")
    if selection.masks:
        box = _fill_masked(_read_box(t, selection), selection, value)
    elif selection.arrays:
        box = _put_picked(_read_box(t, selection), selection, value)
    else:
        box = _core.reshape(_fit(value, selection.sliced_shape()), selection.box)
    return _write_box(t, selection, box)
