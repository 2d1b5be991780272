"""Loading NumPy's .npz: a zip archive of .npy files."""

import io
import shutil
import zipfile
import zlib
from pathlib import Path

from . import _core
from ._core import Device, Tensor

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_SUFFIX = ".npy"


def _members(archive: zipfile.ZipFile, file_bytes: int) -> dict[str, zipfile.ZipInfo]:
    """The arrays by name, once it is clear that their sizes are not mere claims."""
    listed = archive.infolist()
    if sum(member.compress_size for member in listed) > file_bytes:
        raise zipfile.BadZipFile("its members need more bytes than it has")
    if not all(0 <= member.header_offset < file_bytes for member in listed):
        raise zipfile.BadZipFile("a member lies outside it")
    arrays = [member for member in listed if member.filename.lower().endswith(_SUFFIX)]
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


def _load_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, device: Device) -> Tensor:
    """Unpack in pieces, and parse as any .npy file: np.load would allocate what a header claims."""
    is_encrypted = member.flag_bits & 1
    if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename!r} is encrypted, or not packed as NumPy packs")
    content = io.BytesIO()
    with archive.open(member) as packed:
        shutil.copyfileobj(packed, content)
    try:
        return _core.load_bytes(device, content.getvalue())
    except ValueError as error:
        raise ValueError(f"{member.filename!r}: {error}") from None


def load(path: Path, device: Device, names: list[str] | None) -> dict[str, Tensor]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, path.stat().st_size)
            chosen = list(members) if names is None else names
            if missing := [name for name in chosen if name not in members]:
                raise ValueError(f"there is no tensor named {missing[0]!r}")
            return {name: _load_member(archive, members[name], device) for name in chosen}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"{str(path)!r}: the zip archive is cut short or damaged") from error
    except ValueError as error:
        raise ValueError(f"{str(path)!r}: {error}") from None
