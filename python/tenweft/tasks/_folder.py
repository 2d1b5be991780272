"""Opening a task: the core names the files that it wants, and this brings them."""

import os
import posixpath
from collections.abc import Callable

from .. import _core
from .._base.dtype_names import DTypeLike
from .._core import Device
from ..llm._source import Source

_MOST_BYTES = 256 << 20  # the core refuses a file that has more


def _bring(folder: "_core._Folder", files: Source, device: Device, dtype: DTypeLike | None) -> None:
    name = _core.folder_wanted(folder)
    path = files.find(name)
    if path is None:
        _core.folder_add(folder, None, None)
    elif name.endswith(".onnx"):
        for data in _core.onnx_external_files(os.fsencode(path)) if files.is_on_hub else []:
            files.find(posixpath.join(posixpath.dirname(name), data))
        _core.folder_add(folder, None, _core.onnx_load(device, os.fsencode(path), dtype))
    elif path.is_file():
        with path.open("rb") as file:
            _core.folder_add(folder, file.read(min(path.stat().st_size, _MOST_BYTES + 1)), None)
    else:
        raise OSError(f"{str(path)!r} is not a regular file")


def open_task(
    attempt: Callable[["_core._Folder"], "_core._Task | None"],
    source: str | os.PathLike[str],
    device: Device,
    *,
    variant: str | None = None,
    dtype: DTypeLike | None = None,
    revision: str | None = None,
) -> "_core._Task":
    """Bring files until `attempt`, which gives None while it wants one, has opened its task."""
    files = Source(source, revision)
    if files.name is not None:
        raise NotADirectoryError(f"a task takes a folder, but {os.fspath(source)!r} is a file")
    folder = _core.folder_begin(device, variant)
    while True:
        try:
            task = attempt(folder)
        except OSError as error:  # The core says which file is missing, but does not know where.
            raise FileNotFoundError(f"{os.fspath(source)!r}: {error}") from None
        if task is not None:
            return task
        _bring(folder, files, device, dtype)
