"""Choosing devices, and running work on them."""

import atexit
import contextlib
import operator
import os
from typing import TypeAlias

from . import _core
from ._core import Device, Tensor

DeviceLike: TypeAlias = Device | str | int | None

_by_selector: dict[str, Device] = {}
_by_adapter: dict[tuple[str, int], Device] = {}


def _selector(device: str | int | None) -> str:
    if device is None:
        return os.environ.get("TENWEFT_DEVICE") or "auto"
    if isinstance(device, str):
        return device
    if isinstance(device, bool) or not hasattr(device, "__index__"):
        raise TypeError(f"device must be a Device, 'gpu', 'cpu' or an index, not {device!r}")
    if device < 0:
        raise ValueError(f"a device index cannot be negative, got {device}")
    return str(operator.index(device))


def resolve(device: DeviceLike = None) -> Device:
    """The open device that `device` names. None follows TENWEFT_DEVICE."""
    if isinstance(device, Device):
        return device
    selector = _selector(device)
    if selector not in _by_selector:
        # Every name of an adapter, and every thread that races here, must get the same context.
        opened = Device(selector)
        shared = _by_adapter.setdefault((opened.kind, opened.index), opened)
        _by_selector[selector] = shared
        if shared.kind != "cpu":
            _by_selector[str(shared.index)] = shared
    return _by_selector[selector]


def devices() -> list[Device]:
    """The adapters that can be opened, in the order of their indices, and then the CPU."""
    found = []
    for adapter in _core.list_devices():
        with contextlib.suppress(RuntimeError):
            found.append(resolve(adapter["index"]))
    return [*found, resolve("cpu")]


def eval(*tensors: Tensor) -> None:
    """Plan the tensors together and queue their work, without waiting for it."""
    groups: dict[Device, list[Tensor]] = {}
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"eval takes tensors, not {type(tensor).__name__}")
        groups.setdefault(tensor.device, []).append(tensor)
    for group in groups.values():
        _core.eval(group)


def synchronize(device: DeviceLike = None) -> None:
    """Wait for the work evaluated so far on `device`, or by default on every open device."""
    for each in list(_by_adapter.values()) if device is None else [resolve(device)]:
        _core.synchronize(each)


def wait_for(*tensors: Tensor) -> None:
    """Compute the tensors, with a wait that Ctrl-C can end, ahead of a call that blocks."""
    eval(*tensors)
    for device in {tensor.device for tensor in tensors}:
        _core.synchronize(device)


@atexit.register
def _drain() -> None:
    """Leave the driver idle, as it may crash if it is unloaded while at work."""
    _core.before_exit()
    for device in list(_by_adapter.values()):
        # A lost device, or one inherited through a fork, has nothing to wait for.
        with contextlib.suppress(RuntimeError):
            _core.synchronize(device)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.after_fork)
