"""Axis and shape arguments."""

import operator
from collections.abc import Sequence
from typing import TypeAlias

Ints: TypeAlias = int | Sequence[int]


def as_tuple(values: Ints) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    if isinstance(values, Sequence):
        return tuple(map(operator.index, values))
    return (operator.index(values),)


def or_all(axes: Ints | None) -> tuple[int, ...] | None:
    """The axes of a reduction, where None stands for all."""
    return None if axes is None else as_tuple(axes)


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


def inverse(order: Sequence[int]) -> list[int]:
    """The permutation that undoes `order`."""
    return sorted(range(len(order)), key=order.__getitem__)
