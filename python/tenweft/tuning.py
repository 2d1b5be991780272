"""Timing the variants of kernels, and keeping the fastest. The CPU has nothing to tune."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import _core
from ._core import Tensor
from ._runtime.device import DeviceLike, resolve

__all__ = [
    "Result",
    "clear",
    "export_results",
    "import_results",
    "results",
    "set_on_first_use",
    "set_strategy",
    "tune",
    "tune_standard",
]


@dataclass(frozen=True)
class Result:
    """The winner for one family and class of shapes. A rate is 0 where the work is not known."""

    family: str
    shape_class: str
    variant: str
    seconds: float
    start_seconds: float  # without tuning
    flops_per_second: float
    bytes_per_second: float


_Progress: TypeAlias = Callable[[int, int, Result], object] | None
_Strategy: TypeAlias = Literal["naive", "coalesced", "tiled", "workgroup", "unrolled", "best"]


def _gather(run: Callable[["_core._Progress"], None], progress: _Progress) -> list[Result]:
    found: list[Result] = []

    def report(done: int, total: int, fields: "_core._Tuned") -> None:
        found.append(Result(*fields))
        if progress is not None:
            progress(done, total, found[-1])

    run(report)
    return found


def tune(*tensors: Tensor, progress: _Progress = None) -> list[Result]:
    """Tune the kernels that would compute the tensors, which stay unevaluated.

    `progress(done, total, result)` may raise to stop, and cannot use the device.
    """
    return _gather(lambda report: _core.tune(tensors, report), progress)


def tune_standard(
    device: DeviceLike = None, *, quick: bool = False, progress: _Progress = None
) -> list[Result]:
    """Tune a standard set of shapes; with `quick`, a few small ones."""
    return _gather(lambda report: _core.tune_standard(resolve(device), quick, report), progress)


def set_on_first_use(on: bool, /, device: DeviceLike = None) -> None:
    """Have evaluations tune each kernel that has no result yet."""
    _core.set_tune_on_first_use(resolve(device), on)


def set_strategy(name: _Strategy, /, device: DeviceLike = None) -> None:
    """Force how matmul and elementwise kernels are laid out; "best" forces nothing."""
    _core.set_strategy(resolve(device), name)


def results(device: DeviceLike = None) -> list[Result]:
    """All that the device knows: measured, imported, or read from the cache folder."""
    return [Result(*fields) for fields in _core.tuned(resolve(device))]


def clear(device: DeviceLike = None) -> None:
    """Forget the device's results, and remove their file."""
    _core.tuned_clear(resolve(device))


def export_results(device: DeviceLike = None) -> str:
    """The results as text, to ship with an application."""
    return _core.tuned_export(resolve(device))


def import_results(text: str, /, device: DeviceLike = None) -> None:
    """Add exported results. Those of another adapter, driver or version are passed over."""
    _core.tuned_import(resolve(device), text)


def __dir__() -> list[str]:
    return __all__
