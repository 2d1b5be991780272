"""NumPy's .npz: a zip archive of .npy files."""

import contextlib
import io
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

from .. import _core
from .._core import Device, Tensor
from .._tensor.host import to_numpy

_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_SUFFIX = ".npy"
_PIECE_BYTES = 1 << 20
_FIRST_BYTES = 128  # of a member: the whole header, as a rule


def is_archive(path: str | os.PathLike[str]) -> bool:
    if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would wait for a writer.
        return False
    with open(path, "rb") as file:
        return file.read(4) in _SIGNATURES


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    is_encrypted = member.flag_bits & 1
    if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is encrypted, or not packed as NumPy packs")
    return archive.open(member)


def _is_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """macOS packs the attributes of x.npy as ._x.npy, which could also be an array's name."""
    name = member.filename
    if not name.lower().endswith(_SUFFIX):
        return False
    if not name.startswith("__MACOSX/") and not name.rpartition("/")[2].startswith("._"):
        return True
    with _naming(name), _open(archive, member) as packed:
        return packed.read(np.lib.format.MAGIC_LEN).startswith(np.lib.format.MAGIC_PREFIX)


def _members(archive: zipfile.ZipFile, file_bytes: int) -> dict[str, zipfile.ZipInfo]:
    """The arrays by name, after checking their stated sizes against the file's."""
    listed = archive.infolist()
    if sum(member.compress_size for member in listed) > file_bytes:
        raise zipfile.BadZipFile("its members need more bytes than it has")
    if not all(0 <= member.header_offset < file_bytes for member in listed):
        raise zipfile.BadZipFile("a member lies outside it")
    arrays = [member for member in listed if _is_array(archive, member)]
    if listed and not arrays:
        raise ValueError(
            "the file is a zip archive with no .npy files, such as a PyTorch checkpoint: "
            "convert it to safetensors"
        )
    by_name: dict[str, zipfile.ZipInfo] = {}
    for member in arrays:
        name = member.filename[: -len(_SUFFIX)]
        if by_name.setdefault(name, member) is not member:
            raise ValueError(f"the name {name!r} appears twice")
    return by_name


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name!r}: {error}") from error.__cause__


@contextlib.contextmanager
def _unchanged(file: IO[bytes]) -> Iterator[os.stat_result]:
    """Raise if the file changes meanwhile, in place of any other error that this causes."""
    before = os.fstat(file.fileno())
    try:
        yield before
    finally:
        after = os.fstat(file.fileno())
        if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise OSError(f"{file.name!r}: the file changed while it was being read")


@contextlib.contextmanager
def _reading(path: str) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    with open(path, "rb") as file, _unchanged(file) as status, _naming(path):
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive, _members(archive, status.st_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise ValueError("the zip archive is cut short or damaged") from error


def _unpack(packed: IO[bytes], content: io.BytesIO, end: int) -> bytes:
    """Decompress in pieces, so that a false size in a header cannot take up memory."""
    while content.tell() < end:
        if not content.write(packed.read(min(end - content.tell(), _PIECE_BYTES))):
            raise EOFError
    return content.getvalue()


def _read_header(packed: IO[bytes], content: io.BytesIO, size: int) -> "_core._FileTensor":
    found: int | _core._FileInfo = min(size, _FIRST_BYTES)
    while isinstance(found, int):
        if found > _PIECE_BYTES:
            raise ValueError(f"its header is past the limit of {_PIECE_BYTES} bytes")
        found = _core.inspect_bytes(_unpack(packed, content, found), size)
    format_name, entries, _ = found
    if format_name != "npy":
        raise ValueError(f"it is a {format_name} file, not a .npy file")
    return entries[0]


def _load_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, device: Device) -> Tensor:
    """Parsed as any .npy file: np.load would allocate what a header claims."""
    with _naming(member.filename), _open(archive, member) as packed:
        content = io.BytesIO()
        *_, offset, size = _read_header(packed, content, member.file_size)
        array = _unpack(packed, content, offset + size)
        while packed.read(_PIECE_BYTES):  # The checksum covers what follows the array too.
            pass
        return _core.load_bytes(device, array)


def load(path: str, device: Device, names: list[str] | None) -> dict[str, Tensor]:
    with _reading(path) as (archive, members):
        chosen = list(members) if names is None else names
        if missing := [name for name in chosen if name not in members]:
            raise ValueError(f"there is no tensor named {missing[0]!r}")
        return {name: _load_member(archive, members[name], device) for name in chosen}


def inspect(path: str) -> "_core._FileInfo":
    """An offset counts from the start of the array's member, unpacked."""
    entries = []
    with _reading(path) as (archive, members):
        for name, member in members.items():
            with _naming(member.filename), _open(archive, member) as packed:
                entries.append((name, *_read_header(packed, io.BytesIO(), member.file_size)[1:]))
    return "npz", entries, {}


class _Tail(io.BytesIO):
    """The end of a file. zipfile goes back to fill in a member's header, but no further."""

    _start = 0

    def tell(self) -> int:
        return self._start + super().tell()

    def seek(self, position: int, *whence: Any) -> int:
        return self._start + super().seek(position - self._start, *whence)

    def take(self) -> bytes:
        taken = self.getvalue()
        self._start += len(taken)
        super().__init__()
        return taken


def _pack(tensors: Mapping[str, Tensor]) -> Iterator[bytes]:
    tail = _Tail()
    with zipfile.ZipFile(tail, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(name + _SUFFIX, "w", force_zip64=True) as member:
                np.save(member, to_numpy(tensor, "save"))
            yield tail.take()
    yield tail.take()


def save(path: str | os.PathLike[str], tensors: Mapping[str, Tensor]) -> None:
    for name in tensors:
        if zipfile.ZipInfo(name).filename != name:  # It would be cut at a NUL, for one.
            raise ValueError(f"save: a .npz file cannot hold the name {name!r}")
    _core.save_pieces(os.fsencode(path), _pack(tensors))
