"""t[key] and t[key] = value. C has the rules; this turns host data into tensors."""

import operator
from typing import Any

import numpy as np

from .. import _core
from .._base.numbers import number
from .._base.tape import differentiating
from .._base.tree import leaves
from .._core import Tensor
from .._ops.creation import full
from .host import as_numpy, asarray, check_fits_float32

_PLAIN = frozenset([int, slice, type(None), type(...), Tensor])


def _convert(item: Any, device: _core.Device) -> Any:
    """One item of a key that is not plain, as an int or a tensor."""
    if isinstance(item, list | tuple | range):
        item = as_numpy(item)
        item = item if item.size else item.astype(np.int32)
    if isinstance(item, np.ndarray | bool | np.bool_):
        return asarray(item, device=device)
    try:
        return item if isinstance(item, Tensor) else operator.index(item)
    except TypeError:
        raise IndexError(
            "an index must be an integer, a slice, ..., None or an integer or boolean array, "
            f"not {type(item).__name__}"
        ) from None


def _items(t: Tensor, key: Any) -> tuple[Any, ...]:
    items = key if isinstance(key, tuple) else (key,)
    if _PLAIN.issuperset(map(type, items)):
        return items
    return tuple(item if type(item) in _PLAIN else _convert(item, t.device) for item in items)


def getitem(t: Tensor, key: Any) -> Tensor:
    """t[key]."""
    return _core.subscript(t, _items(t, key))


def _as_value(value: Any, t: Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return value
    dtype = _core.promote_types(t.dtype, t.dtype)  # C refuses a block format
    if isinstance(value, int | float):
        return full((), number("the value", value), dtype=dtype, device=t.device)
    if not (differentiating() and any(isinstance(x, Tensor) for x in leaves(value))):
        value = check_fits_float32(as_numpy(value))
    return asarray(value, dtype=dtype, device=t.device)


def setitem(t: Tensor, key: Any, value: Any) -> Tensor:
    """The value that t has after t[key] = value."""
    return _core.subscript(t, _items(t, key), _as_value(value, t))
