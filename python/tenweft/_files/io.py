"""Tensors in files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import _core
from .._base.tape import refuse_differentiated
from .._core import Tensor
from .._runtime.device import DeviceLike, resolve, wait_for
from .._tensor.host import move
from . import npz


def load(
    path: str | os.PathLike[str],
    /,
    *,
    names: Iterable[str] | None = None,
    device: DeviceLike = None,
) -> Tensor | dict[str, Tensor]:
    """Load a tensor from .npy, or a dict of them from .npz, safetensors or GGUF.

    `names` picks the tensors to load, so that one of an unsupported type need not stop the rest.
    Any shard of a split GGUF file stands for them all.
    """
    if isinstance(names, str):
        raise TypeError(f"load: names is a list of names, such as [{names!r}]")
    chosen = None if names is None else list(names)
    if npz.is_archive(path):
        return npz.load(os.fsdecode(path), resolve(device), chosen)
    if chosen is None:
        return _core.load(resolve(device), os.fsencode(path))
    encoded = tuple(str.encode(name, errors="surrogateescape") for name in chosen)
    return _core.load(resolve(device), os.fsencode(path), encoded)


def save(
    path: str | os.PathLike[str],
    x: Tensor | Mapping[str, Tensor],
    /,
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Save a tensor as .npy, or a dict of them as .safetensors or .npz, by the path's suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz", ".safetensors"):
        raise ValueError(f"save: {os.fspath(path)!r} must end in .npy, .npz or .safetensors")
    notes = dict(metadata or {})
    if notes and suffix != ".safetensors":
        raise ValueError(f"save: a {suffix} file cannot hold metadata")
    if suffix == ".npy":
        if not isinstance(x, Tensor):
            raise TypeError(f"save: a .npy file holds one Tensor, not a {type(x).__name__}")
        refuse_differentiated("save", x)
        wait_for(x)
        _core.save_npy(x, os.fsencode(path))
        return
    if not isinstance(x, Mapping) or not all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in x.items()
    ):
        raise TypeError(f"save: a {suffix} file holds a dict from names to tensors")
    refuse_differentiated("save", *x.values())
    wait_for(*x.values())
    if suffix == ".npz":
        npz.save(path, x)
        return
    device = resolve(next((tensor.device for tensor in x.values()), None))
    tensors = tuple(move(tensor, device) for tensor in x.values())
    keys, values = tuple(notes), tuple(notes.values())
    _core.save_safetensors(device, os.fsencode(path), tuple(x), tensors, keys, values)
