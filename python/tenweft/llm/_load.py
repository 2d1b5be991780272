"""Loading: the core names ranges of a model's files, and this brings them."""

import contextlib
import io
import os
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from .. import _core
from .._core import DType
from .._runtime.device import DeviceLike, resolve
from ._arguments import count
from ._model import Model
from ._source import Source

_PIECE_BYTES = 4 << 20
_QUANTIZED = {"q8_0": _core.q8_0, "q4_0": _core.q4_0}

_Bytes: TypeAlias = npt.NDArray[np.uint8]


class _Memory:
    """A whole GGUF file."""

    name: str | None = "the bytes"

    def __init__(self, content: bytes | bytearray | memoryview) -> None:
        try:
            self._content = np.ascontiguousarray(memoryview(content)).reshape(-1).view(np.uint8)
        except TypeError:
            kind = type(content).__name__
            raise TypeError(
                f"load takes a path, a name on the hub or bytes, not a {kind}"
            ) from None

    def size(self, name: str) -> int:
        return self._content.size

    def read(self, name: str, offset: int, size: int) -> _Bytes:
        return self._content[offset : offset + size]


class _Files:
    """A source's files. They stay open, so that a change to one shows."""

    def __init__(self, source: Source, stack: contextlib.ExitStack) -> None:
        self.name = source.name
        self._source, self._stack = source, stack
        self._open: dict[str, tuple[io.FileIO, os.stat_result]] = {}
        self._piece = np.empty(_PIECE_BYTES, np.uint8)

    def size(self, name: str) -> int:
        path = self._source.find(name)
        if path is None:
            return -1
        if not path.is_file():
            raise OSError(f"{str(path)!r} is not a regular file")
        file = self._stack.enter_context(io.FileIO(path))
        self._open[name] = file, os.fstat(file.fileno())
        return self._open[name][1].st_size

    def read(self, name: str, offset: int, size: int) -> _Bytes:
        file, before = self._open[name]
        file.seek(offset)
        got = file.readinto(self._piece[:size].data)
        now = os.fstat(file.fileno())
        if not got or (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise OSError(f"{name!r} changed while it was being read")
        return self._piece[:got]


def _feed(
    handle: "_core._Llm", files: _Memory | _Files, progress: Callable[[int, int], object] | None
) -> None:
    while wanted := _core.llm_wanted(handle):
        name, offset, size = os.fsdecode(wanted[0]), wanted[1], min(wanted[2], _PIECE_BYTES)
        if not size:
            _core.llm_answer(handle, files.size(name))
            continue
        piece = files.read(name, offset, size)
        loaded, total = _core.llm_answer(handle, piece.size, piece.ctypes.data)
        if total and progress:
            progress(loaded, total)


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    device: DeviceLike = None,
    quantize: str | DType | None = None,
    context_length: int | None = None,
    revision: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Model:
    """Load a GGUF file or its bytes, a Hugging Face folder, or a model on the hub.

    A name on the hub is "owner/model" or "owner/model/file.gguf", at a `revision`; it needs
    huggingface_hub. `quantize` is "q8_0" or "q4_0". `context_length` is the most tokens in a prompt
    and its answer: by default 4096, or what the model was trained for if that is less. `progress`
    gets the bytes of weights loaded, and their total. What is not supported raises
    NotImplementedError.
    """
    dtype = _QUANTIZED.get(quantize) if isinstance(quantize, str) else quantize
    if quantize is not None and dtype not in _QUANTIZED.values():
        raise ValueError(f'quantize must be "q8_0", "q4_0" or None, not {quantize!r}')
    positions = count("context_length", context_length)
    if positions == 0:
        raise ValueError("context_length must be at least 1")
    with contextlib.ExitStack() as stack:
        files: _Memory | _Files
        if isinstance(source, str | os.PathLike):
            files = _Files(Source(source, revision), stack)
        elif revision is None:
            files = _Memory(source)
        else:
            raise ValueError("revision is for a name on the hub")
        target = resolve(device)
        name = None if files.name is None else os.fsencode(files.name)
        handle = _core.llm_begin(target, name, dtype, max(positions, 0))
        try:
            _feed(handle, files, progress)
        except OSError as error:
            # The core's own OSError says which file is missing, but it does not know where.
            if type(error) is not OSError or error.errno or isinstance(files, _Memory):
                raise
            raise OSError(f"{str(source)!r}: {error}") from None
    return Model(handle, target)
