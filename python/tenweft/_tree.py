"""Nested lists, tuples and dicts, split into their tensors and a description of the rest."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from ._core import Tensor, Variable

# A type, and what it takes to rebuild the value. It is hashable if all the constants are.
Tree: TypeAlias = tuple[Any, ...]

_FLOATS = frozenset((float, np.float64, np.float32, np.float16))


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
    if isinstance(value, dict):
        return dict, tuple(value), *[flatten(item, tensors, variables) for item in value.values()]
    # == alone would take 1 for True, and 0.0 for -0.0; and it tells every NaN apart.
    return (float, kind, float(value).hex()) if kind in _FLOATS else (_Constant, kind, value)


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
        return tree[1](float.fromhex(tree[2]))
    if kind is dict:
        values = [rebuild(item, tensors, variables) for item in tree[2:]]
        return dict(zip(tree[1], values, strict=True))
    items = [rebuild(item, tensors, variables) for item in tree[1:]]
    return kind(items) if kind is list or kind is tuple else kind._make(items)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The tree with `function` applied to each leaf, in order. None is an empty tree."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [map_leaves(function, item) for item in tree]
        return getattr(type(tree), "_make", type(tree))(items)
    return None if tree is None else function(tree)


def named_leaves(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each leaf, after its keys and positions joined with dots."""
    if isinstance(tree, dict):
        for key, item in tree.items():
            yield from named_leaves(item, (*path, key))
    elif isinstance(tree, list | tuple):
        for key, item in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from named_leaves(item, (*path, key))
    elif tree is not None:
        yield ".".join(map(str, path)), tree


def leaves(tree: Any) -> list[Any]:
    """The leaves, in order."""
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def leaves_like(model: Any, tree: Any, what: str) -> list[Any]:
    """What `tree` has at each leaf of `model`. A None in `tree` stands for all those below it."""
    if model is None or tree is None:
        return [None] * len(leaves(model))
    if isinstance(model, dict):
        if not isinstance(tree, dict) or tree.keys() != model.keys():
            raise TypeError(f"{what}: expected a dict with the keys {list(model)}")
        return [x for key in model for x in leaves_like(model[key], tree[key], what)]
    if isinstance(model, list | tuple):
        if not isinstance(tree, list | tuple) or len(tree) != len(model):
            raise TypeError(f"{what}: expected a list or tuple of length {len(model)}")
        return [x for i, item in enumerate(model) for x in leaves_like(item, tree[i], what)]
    return [tree]


def with_leaves(model: Any, values: list[Any]) -> Any:
    """The inverse of `leaves`."""
    rest = iter(values)
    return map_leaves(lambda _: next(rest), model)
