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


def _keys(node: Any) -> Any:
    """A container's keys, fields or positions. None for a leaf."""
    if isinstance(node, list | tuple):
        return getattr(node, "_fields", range(len(node)))
    return list(node) if isinstance(node, dict) else None


def _described(node: Any) -> str:
    if isinstance(node, dict):
        return f"a dict with the keys {list(node)}"
    if isinstance(node, list | tuple):
        fields = getattr(node, "_fields", None)
        if fields:
            return f"a tuple with the fields {list(fields)}"
        return f"a list or tuple of length {len(node)}"
    return "None" if node is None else "a leaf"


def _is_like(model: Any, tree: Any) -> bool:
    if isinstance(model, dict):
        return isinstance(tree, dict) and tree.keys() == model.keys()
    if hasattr(model, "_fields") and hasattr(tree, "_fields"):
        return bool(model._fields == tree._fields)
    if isinstance(model, list | tuple):
        return isinstance(tree, list | tuple) and len(tree) == len(model)
    return _described(model) == _described(tree)


def leaves_like(
    model: Any, tree: Any, what: str, exact: bool = False, path: tuple[Any, ...] = ()
) -> list[Any]:
    """What `tree` has at each leaf of `model`.

    Unless `exact`, that may be anything, and a None in `tree` stands for all the leaves below it.
    """
    keys = _keys(model)
    if not exact and (model is None or tree is None):
        return [None] * len(leaves(model))
    if (exact or keys is not None) and not _is_like(model, tree):
        where = f" at {'.'.join(map(str, path))!r}" if path else ""
        raise TypeError(f"{what}: expected {_described(model)}{where}, not {_described(tree)}")
    if keys is None:
        return [] if model is None else [tree]
    places = keys if isinstance(model, dict) else range(len(keys))
    return [
        leaf
        for key, at in zip(keys, places, strict=True)
        for leaf in leaves_like(model[at], tree[at], what, exact, (*path, key))
    ]


def with_leaves(model: Any, values: list[Any]) -> Any:
    """The inverse of `leaves`."""
    rest = iter(values)
    return map_leaves(lambda _: next(rest), model)


def tree_map(f: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """A tree like `tree`, of `f` applied to each leaf and to the same leaf of each of `others`.

    Trees are nested lists, tuples and dicts. Dicts are matched by key, and None is an empty tree.
    """
    rest = [leaves_like(tree, x, f"tree_map: tree {i}", True) for i, x in enumerate(others, 2)]
    return with_leaves(tree, [f(*each) for each in zip(leaves(tree), *rest, strict=True)])
