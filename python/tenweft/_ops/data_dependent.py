"""Results whose size depends on the data. Each waits for the device, and reads only that size."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.axes import Ints, as_tuple, or_all
from .._core import Tensor
from .._tensor.host import asarray


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the positions of the elements that are not zero, in row-major order."""
    return tuple(map(_core.alias, _core.unstack(_core.nonzero(x), 0)))


def unique_all(x: Tensor, /) -> UniqueAllResult:
    """`unique_values`, where each first occurs, each element's place among them, and how many."""
    return UniqueAllResult(*_core.unique_all(x))


def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    values, _, _, counts = _core.unique_all(x)
    return UniqueCountsResult(values, counts)


def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """`unique_values`, and each element's place among them."""
    values, _, inverse_indices, _ = _core.unique_all(x)
    return UniqueInverseResult(values, inverse_indices)


def unique_values(x: Tensor, /) -> Tensor:
    """The distinct values, in ascending order. Every NaN is distinct, and -0 equals 0."""
    return _core.unique_all(x)[0]


def repeat(x: Tensor, repeats: Tensor | Ints, /, axis: int | None = None) -> Tensor:
    """Repeat each element along an axis, or flattened if that is None. With an array of counts,
    this waits for their total."""
    if not isinstance(repeats, Tensor):
        if np.ndim(repeats) == 0:
            return _core.repeat(x, as_tuple(repeats)[0], or_all(axis))
        repeats = asarray(repeats, dtype=None if np.size(repeats) else _core.int32, device=x.device)
    return _core.repeat_each(x, repeats, or_all(axis))
