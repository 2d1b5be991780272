"""A device's counters and settings. Only precision and the int8 mode change a result."""

import weakref
from typing import Literal

from .. import _core
from .._generated.enums import PRECISION
from .device import DeviceLike, resolve

in_half_precision: weakref.WeakSet[_core.Device] = weakref.WeakSet()


def _size(value: int) -> int:
    if value < 0:
        raise ValueError(f"a size cannot be negative, got {value}")
    return value


def stats(device: DeviceLike = None) -> dict[str, int]:
    """Counts of the work done and of the memory in use."""
    return resolve(device).stats()


def reset_stats(device: DeviceLike = None) -> None:
    """Zero the counters, and lower bytes_peak to bytes_live."""
    _core.reset_stats(resolve(device))


def set_fusion(on: bool, /, device: DeviceLike = None) -> None:
    """With fusion off, every op is a kernel of its own."""
    _core.set_fusion(resolve(device), on)


def set_precision(precision: Literal["full", "half"], /, device: DeviceLike = None) -> None:
    """With "half", f32, bf16 and quantised products on matrix units round their operands to f16.

    It is "full" at first. It counts when a product is evaluated, or a compiled function is called.
    """
    if precision not in tuple(PRECISION):
        raise ValueError(f"precision must be 'full' or 'half', not {precision!r}")
    device = resolve(device)
    _core.set_precision(device, PRECISION[precision])
    (in_half_precision.add if precision == "half" else in_half_precision.discard)(device)


def set_int8_activations(on: bool, /, device: DeviceLike = None) -> None:
    """Let products with block-quantised weights round their activations to int8, for speed.

    It is off at first. It counts when a product is evaluated, or a compiled function is recorded.
    """
    _core.set_int8_activations(resolve(device), on)


def set_pipeline_cache_size(count: int, /, device: DeviceLike = None) -> None:
    """Keep at most this many compiled pipelines; 0 turns the cache off."""
    _core.set_pipeline_cache_size(resolve(device), _size(count))


def clear_pipeline_cache(device: DeviceLike = None) -> None:
    """Drop the compiled pipelines. Kernels and compiled functions keep theirs."""
    _core.clear_pipeline_cache(resolve(device))


def set_pool_bytes(size: int, /, device: DeviceLike = None) -> None:
    """Keep at most this many bytes of idle buffers for reuse; 0 turns the pool off."""
    _core.set_pool_bytes(resolve(device), _size(size))


def clear_pool(device: DeviceLike = None) -> None:
    """Free the idle buffers."""
    _core.clear_pool(resolve(device))


def set_memory_budget(size: int, /, device: DeviceLike = None) -> None:
    """Raise MemoryError rather than hold more bytes of tensors than this; 0 sets no limit."""
    _core.set_memory_budget(resolve(device), _size(size))
