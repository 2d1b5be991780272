"""Trees of Variables in safetensors files."""

import os
from typing import Any

from .. import _core
from .._base.tape import refuse_differentiated
from .._base.tree import named_leaves
from .._core import Tensor, Variable
from .._runtime.device import wait_for


def _by_name(tree: Any, kind: type[Tensor]) -> dict[str, Any]:
    if _core.recording_device():
        raise ValueError("a compiled function cannot save or load a checkpoint")
    found = {}
    for name, leaf in named_leaves(tree):
        if not isinstance(leaf, kind):
            raise TypeError(
                f"checkpoint: {name!r} is a {type(leaf).__name__}, not a {kind.__name__}"
            )
        if name in found:
            raise ValueError(f"checkpoint: two leaves have the name {name!r}")
        found[name] = leaf
    if not found or "" in found:
        raise ValueError("checkpoint: expected a list, tuple or dict that holds Variables")
    return found


def save_checkpoint(path: str | os.PathLike[str], tree: Any) -> None:
    """Save a tree of Variables or tensors, with names such as "layers.0.weight", atomically."""
    named = _by_name(tree, Tensor)
    refuse_differentiated("save_checkpoint", *named.values())
    wait_for(*named.values())
    variables = tuple(x if isinstance(x, Variable) else Variable(x) for x in named.values())
    _core.checkpoint_save(os.fsencode(path), tuple(named), variables)


def load_checkpoint(path: str | os.PathLike[str], tree: Any) -> None:
    """Assign each Variable of the tree its value in the file. After a failure none has changed.

    Tensors that the tree lacks are an error, unless they are a whole part, such as the optimiser.
    """
    named = _by_name(tree, Variable)
    _core.checkpoint_load(os.fsencode(path), tuple(named), tuple(named.values()))
