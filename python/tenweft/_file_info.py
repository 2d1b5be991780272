"""What a file's header says."""

import os
from dataclasses import dataclass
from typing import Any

from . import _core


@dataclass(frozen=True)
class FileTensor:
    """A tensor as it is stored."""

    name: str
    type: str  # "f32", "q6_k", "f8_e4m3", ...
    shape: tuple[int, ...]
    offset: int
    bytes: int


@dataclass(frozen=True)
class FileInfo:
    """A metadata value is a number, a bool, a string or a list. A list within a list is None."""

    format: str  # "npy", "safetensors" or "gguf"
    entries: list[FileTensor]
    metadata: dict[str, Any]


def inspect_file(path: str | os.PathLike[str], /) -> FileInfo:
    """List the tensors and metadata of a .npy, safetensors or GGUF file. It needs no device."""
    os.stat(path)  # raises the OSError that fits, such as FileNotFoundError
    format_name, entries, metadata = _core.inspect_file(os.fsencode(path))
    return FileInfo(format_name, [FileTensor(*fields) for fields in entries], metadata)
