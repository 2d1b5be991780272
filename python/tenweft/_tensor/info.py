"""The array API's inspection namespace."""

from .. import _core
from .._core import Device, DType
from .._runtime.device import DeviceLike, devices, resolve
from .dtypes import isdtype

_STANDARD_DTYPES = {
    "bool": _core.bool_,
    "int32": _core.int32,
    "uint8": _core.uint8,
    "uint32": _core.uint32,
    "float32": _core.float32,
}


class Info:
    """What this namespace offers. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional parts of the standard, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Device:
        """The device that `device=None` stands for."""
        return resolve(None)

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """The dtypes that Python numbers and indices get."""
        return {"real floating": _core.float32, "integral": _core.int32, "indexing": _core.int32}

    def devices(self) -> list[Device]:
        """The adapters that can be opened, and the CPU."""
        return devices()

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that exist here, by name."""
        return {
            name: dtype
            for name, dtype in _STANDARD_DTYPES.items()
            if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> Info:
    """An object that describes the namespace's capabilities, devices and dtypes."""
    return Info()
