"""Nested lists, tuples and dicts, and their leaves."""

from collections.abc import Callable, Iterator
from typing import Any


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
