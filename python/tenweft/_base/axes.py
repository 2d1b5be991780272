"""Axis and shape arguments."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

Ints: TypeAlias = int | Sequence[int]


def is_several(values: object) -> TypeGuard[Iterable[Any]]:
    """Whether it is a sequence, or any library's array with an axis."""
    return isinstance(values, Sequence) or getattr(values, "ndim", 0) > 0


def as_int(value: int) -> int:
    """Any library's integer, as Python's."""
    return operator.index(value)


def as_tuple(values: Ints) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    several: Iterable[Any] = values if is_several(values) else (values,)
    return tuple(map(operator.index, several))


def or_all(axes: Ints | None) -> tuple[int, ...] | None:
    """The axes of a reduction, where None stands for all."""
    return None if axes is None else as_tuple(axes)


def per_axis(name: str, size: Ints, axes: int) -> tuple[int, ...]:
    """A size for each axis, from one for all of them or one for each."""
    sizes = as_tuple(size)
    if len(sizes) not in (1, axes):
        raise ValueError(f"{name} must be an int or a sequence of {axes}, not {size!r}")
    return sizes * (axes // len(sizes))


def pair(name: str, size: Ints, axes: int = 2) -> tuple[int, int]:
    """The same as a height and a width, which for one axis are both its size."""
    sizes = per_axis(name, size, axes)
    return sizes[0], sizes[-1]


def normalize(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def distinct(axes: Ints, rank: int) -> tuple[int, ...]:
    """The axes counted from the front, none of which may repeat."""
    result = tuple(normalize(axis, rank) for axis in as_tuple(axes))
    if len(set(result)) < len(result):
        raise ValueError(f"an axis is repeated in {axes}")
    return result
