"""The profiler. A figure that cannot be measured is NaN."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from .. import _core
from .device import DeviceLike, resolve


@dataclass(frozen=True)
class ProfileEntry:
    """All the calls of one kernel."""

    name: str
    calls: int
    total_seconds: float
    mean_seconds: float
    gb_per_second: float
    gflop_per_second: float
    peak_share: float  # 1 is all of the device's measured peak
    launch_seconds: float  # the host's mean time to issue a call


@dataclass(frozen=True)
class ProfileTotals:
    """All the calls together, and the device's measured peak."""

    calls: int
    wall_seconds: float
    device_seconds: float
    launch_seconds: float
    peak_gb_per_second: float
    peak_gflop_per_second: float


class Profile:
    """What `profile` found. It can be read once the `with` block has ended."""

    def __init__(self) -> None:
        self._found: _core._Profile | None = None

    def _finished(self) -> "_core._Profile":
        if self._found is None:
            raise RuntimeError("a profile can be read only after its with block")
        return self._found

    @property
    def entries(self) -> list[ProfileEntry]:
        """One for each kernel, the longest total first."""
        return [ProfileEntry(*fields) for fields in self._finished()[0]]

    @property
    def totals(self) -> ProfileTotals:
        """The sums over all kernels."""
        return ProfileTotals(*self._finished()[1])

    @property
    def report(self) -> str:
        """A table, for people."""
        return self._finished()[2]

    @property
    def trace(self) -> str:
        """The calls on a time line, as JSON that Perfetto opens."""
        return self._finished()[3]


@contextlib.contextmanager
def profile(device: DeviceLike = None) -> Iterator[Profile]:
    """Time the kernels that run in a `with` block. Ops are lazy, so evaluate them inside it."""
    target, result = resolve(device), Profile()
    _core.profile_start(target)
    try:
        yield result
    finally:
        result._found = _core.profile_stop(target)
