"""What a file's header says."""

import os
from dataclasses import dataclass
from typing import Any

from .. import _core
from . import npz


@dataclass(frozen=True)
class FileTensor:
    """A tensor as it is stored."""

    name: str
    type: str  # "f32", "q6_k", "f8_e4m3", ...
    shape: tuple[int, ...]
    offset: int  # in a .npz file, from the start of its member, unpacked
    bytes: int


@dataclass(frozen=True)
class FileInfo:
    """A metadata value is a number, a bool, a string or a list. A list within a list is None."""

    format: str  # "npy", "npz", "safetensors" or "gguf"
    entries: list[FileTensor]
    metadata: dict[str, Any]


def inspect_file(path: str | os.PathLike[str], /) -> FileInfo:
    """List the tensors and metadata of any file that `load` takes. It needs no device."""
    format_name, entries, metadata = (
        npz.inspect(os.fsdecode(path))
        if npz.is_archive(path)
        else _core.inspect_file(os.fsencode(path))
    )
    return FileInfo(format_name, [FileTensor(*fields) for fields in entries], metadata)
