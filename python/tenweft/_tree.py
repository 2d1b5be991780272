"""Nested lists, tuples and dicts, split into their tensors and a description of the rest."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from ._core import Tensor, Variable

# A type, and what it takes to rebuild the value. It is hashable if all the constants are.
Tree: TypeAlias = tuple[Any, ...]


class _Constant:
    """The tag of a value that is kept whole."""


def flatten(value: Any, tensors: list[Tensor], variables: list[Variable] | None) -> Tree:
    """Describe `value`, and append its tensors. With no `variables`, those count as tensors."""
    kind = type(value)
    if kind is Tensor or (kind is Variable and variables is None):
        tensors.append(value)
        return Tensor, value.shape, value.dtype, value.device
    if kind is Variable and variables is not None:
        variables.append(value)
        return Variable, id(value)
    if kind is list or kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return kind, *[flatten(item, tensors, variables) for item in value]
    if kind is dict:
        return dict, tuple(value), *[flatten(item, tensors, variables) for item in value.values()]
    # == alone would take 1 for True, and 0.0 for -0.0; and it tells every NaN apart.
    return (float, value.hex()) if kind is float else (_Constant, kind, value)


def rebuild(tree: Tree, tensors: Iterator[Tensor], variables: Iterator[Variable]) -> Any:
    """The inverse of `flatten`."""
    kind = tree[0]
    if kind is Tensor:
        return next(tensors)
    if kind is Variable:
        return next(variables)
    if kind is _Constant:
        return tree[2]
    if kind is float:
        return float.fromhex(tree[1])
    if kind is dict:
        values = [rebuild(item, tensors, variables) for item in tree[2:]]
        return dict(zip(tree[1], values, strict=True))
    items = [rebuild(item, tensors, variables) for item in tree[1:]]
    return kind(items) if kind is list or kind is tuple else kind._make(items)
