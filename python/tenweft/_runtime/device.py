"""Choosing devices, and running work on them."""

import atexit
import contextlib
import operator
import os
import secrets
import weakref
from typing import Any, Literal, TypeAlias

from .. import _core
from .._core import Device, Tensor
from .._generated.enums import POWER

DeviceLike: TypeAlias = Device | str | int | None

_by_selector: dict[str, Device] = {}
_by_adapter: dict[tuple[str, int], Device] = {}
_separate: weakref.WeakSet[Device] = weakref.WeakSet()
_tokens: weakref.WeakKeyDictionary[Device, str] = weakref.WeakKeyDictionary()  # for pickles
_POWERS = {None: POWER["default"], "high": POWER["high"], "low": POWER["low"]}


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


def _option(name: str, value: int | None, bits: int) -> int:
    """The option for C, where 0 leaves it unset."""
    if value is not None and not 0 < operator.index(value) < 2**bits:
        raise ValueError(f"{name} must be from 1 to 2**{bits} - 1, not {value}")
    return 0 if value is None else operator.index(value)


def open_device(
    device: str | int | None = None,
    *,
    preset: Literal["auto", "portable", "mobile", "desktop"] | None = None,
    power: Literal["high", "low"] | None = None,
    threads: int | None = None,
    max_buffer_bytes: int | None = None,
    max_binding_bytes: int | None = None,
    max_workgroups: int | None = None,
    max_invocations: int | None = None,
    max_workgroup_bytes: int | None = None,
    max_storage_buffers: int | None = None,
) -> Device:
    """Open a device apart from all others, with its own limits, settings and counters.

    An option that is left out follows the environment. It closes when nothing uses it any more.
    """
    if power not in _POWERS:
        raise ValueError(f'power must be "high" or "low", not {power!r}')
    opened = Device(
        _selector(device),
        preset,
        _POWERS[power],
        _option("threads", threads, 31),
        _option("max_buffer_bytes", max_buffer_bytes, 64),
        _option("max_binding_bytes", max_binding_bytes, 64),
        _option("max_workgroups", max_workgroups, 32),
        _option("max_invocations", max_invocations, 32),
        _option("max_workgroup_bytes", max_workgroup_bytes, 32),
        _option("max_storage_buffers", max_storage_buffers, 32),
    )
    _separate.add(opened)
    return opened


def _open_devices() -> list[Device]:
    return [*_by_adapter.values(), *_separate]


def _reduce(device: Device) -> tuple[Any, ...]:
    """A pickle names the device only where it is not the default, so that it travels."""
    if device is _by_selector.get(_selector(None)):
        return resolve, ()
    if device is _by_selector.get("cpu"):
        return resolve, ("cpu",)
    return _find, (_tokens.setdefault(device, secrets.token_hex()), device.kind == "cpu")


def _find(token: str, is_cpu: bool) -> Device:
    """The very device, if it is open here. Stored pickles name this function and `resolve`."""
    same = (device for device in _open_devices() if _tokens.get(device) == token)
    return next(same, None) or resolve("cpu" if is_cpu else None)


def _same(device: Device, memo: object = None) -> Device:
    return device


for _name, _method in {"__reduce__": _reduce, "__copy__": _same, "__deepcopy__": _same}.items():
    setattr(Device, _name, _method)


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


def wgsl(*tensors: Tensor) -> str:
    """The kernels that `eval` would run, each under its workgroup size and count. Runs nothing."""
    return _core.wgsl(tensors)


def synchronize(device: DeviceLike = None) -> None:
    """Wait for the work evaluated so far on `device`, or by default on every open device."""
    for each in _open_devices() if device is None else [resolve(device)]:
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
    for device in _open_devices():
        # A lost device has nothing to wait for.
        with contextlib.suppress(RuntimeError):
            _core.synchronize(device)


def _after_fork_in_child() -> None:
    """Forget the parent's GPUs, so that "auto" comes to mean the CPU."""
    _core.after_fork_in_child()
    for selector in [key for key, device in _by_selector.items() if device.kind != "cpu"]:
        del _by_selector[selector]
    for adapter in [key for key, device in _by_adapter.items() if device.kind != "cpu"]:
        del _by_adapter[adapter]
    for device in [each for each in _separate if each.kind != "cpu"]:
        _separate.remove(device)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_core.before_fork,
        after_in_parent=_core.after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
