"""Tensors in files."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from . import _core, _npz
from ._core import Tensor
from ._device import DeviceLike, resolve, wait_for
from ._host import move, to_numpy
from ._tape import refuse_differentiated


def _save_npz(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Replace `path` only with a whole file, as the other formats do."""
    path = path.resolve()
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            with zipfile.ZipFile(file, "w") as archive:
                for name, tensor in tensors.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, to_numpy(tensor, "save"))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(
    path: str | os.PathLike[str],
    /,
    *,
    names: Iterable[str] | None = None,
    device: DeviceLike = None,
) -> Tensor | dict[str, Tensor]:
    """Load a tensor from .npy, or a dict of them from .npz, safetensors or GGUF.

    `names` picks the tensors to load, so that one of an unsupported type need not stop the rest.
    """
    if isinstance(names, str):
        raise TypeError(f"load: names is a list of names, such as [{names!r}]")
    chosen = None if names is None else list(names)
    with open(path, "rb") as file:
        is_zip = file.read(4) in _npz.SIGNATURES
    if is_zip:
        return _npz.load(Path(path), resolve(device), chosen)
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
        _save_npz(Path(path), x)
        return
    device = resolve(next((tensor.device for tensor in x.values()), None))
    tensors = tuple(move(tensor, device) for tensor in x.values())
    keys, values = tuple(notes), tuple(notes.values())
    _core.save_safetensors(device, os.fsencode(path), tuple(x), tensors, keys, values)
