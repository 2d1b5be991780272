"""DLPack through NumPy, which sees bfloat16 as its bits."""

from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _core

_UINT, _BFLOAT = 1, 4  # DLPack's type codes


class _Relabelled:
    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.is_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options)
        self.is_bfloat16 = _core.relabel_dlpack(capsule, _BFLOAT, _UINT)
        return capsule

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()


def consume(producer: Any) -> tuple[npt.NDArray[Any], bool]:
    """The producer's memory, and whether it holds the bits of bfloat16."""
    relabelled = _Relabelled(producer)
    return np.from_dlpack(relabelled), relabelled.is_bfloat16


def export(
    array: npt.NDArray[Any], is_bfloat16: bool, stream: None, max_version: tuple[int, int] | None
) -> Any:
    """A capsule of the array, which may hold the bits of bfloat16."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=max_version)
    except TypeError:  # NumPy before 2.1 has only the unversioned capsule
        capsule = array.__dlpack__(stream=stream)
    if is_bfloat16 and not _core.relabel_dlpack(capsule, _UINT, _BFLOAT):
        raise BufferError("bfloat16 can be exported only through version 1 of DLPack, or before")
    return capsule
