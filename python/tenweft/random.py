"""Random tensors, drawn on the device. A compiled function draws fresh ones at each call."""

import contextlib
import operator
import os
import secrets
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _core
from ._base.axes import Ints, as_tuple, normalize
from ._base.numbers import is_past_float32, number
from ._core import Device, Tensor, Variable, apply
from ._runtime.device import DeviceLike, resolve
from ._tensor.host import asarray

__all__ = [
    "Generator",
    "bernoulli",
    "bits",
    "categorical",
    "default_generator",
    "integers",
    "normal",
    "permutation",
    "seed",
    "uniform",
]


def _checked(seed: int) -> int:
    if _core.recording_device():
        raise ValueError("a compiled function cannot seed a generator: do that outside it")
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    return operator.index(seed)


def _as_tensors(shape: Ints, device: Device, *given: Any) -> tuple[tuple[int, ...], list[Tensor]]:
    """A distribution's parameters in float32, and a shape with a draw for each element."""
    tensors = [asarray(x, dtype=_core.float32, device=device) for x in given]
    return np.broadcast_shapes(as_tuple(shape), *(x.shape for x in tensors)), tensors


def _is_array(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray | list | tuple)


def _stretch(unit: Tensor, low: float, high: float) -> Tensor:
    if is_past_float32(high - low):
        values = unit * high + (1 - unit) * low
    else:
        values = unit * (high - low) + low
    # Rounding can reach `high`.
    last = float(np.nextafter(np.float32(high), np.float32(low)))
    return apply("minimum" if low < high else "maximum", values, last)


def _stretch_tensors(unit: Tensor, low: Tensor, high: Tensor) -> Tensor:
    values = unit * (high - low) + low
    fixed_low, fixed_high = _core.stop_gradient(low), _core.stop_gradient(high)
    last = high - (fixed_high - _core.nextafter(fixed_high, fixed_low))
    return _core.where(_core.where(low < high, values < high, values > high), values, last)


class Generator:
    """A stream of random numbers. A checkpoint can hold its `state`, a Variable."""

    state: Variable

    def __init__(self, seed: int = 0, *, device: DeviceLike = None) -> None:
        self.state = _core.generator_new(resolve(device), _checked(seed))

    def seed(self, seed: int) -> None:
        """Start again from `seed`, in functions that are already compiled too."""
        self.state.assign(_core.generator_new(self.state.device, _checked(seed)))

    def uniform(
        self, shape: Ints = (), low: Tensor | float = 0.0, high: Tensor | float = 1.0
    ) -> Tensor:
        """float32 from `low` up to but without `high`. Tensors there broadcast with the shape."""
        if _is_array(low) or _is_array(high):
            shape, bounds = _as_tensors(shape, self.state.device, low, high)
            return _stretch_tensors(_core.random_uniform(self.state, shape), *bounds)
        start, stop = float(number("low", low)), float(number("high", high))
        if start != stop and np.float32(start) == np.float32(stop):
            raise ValueError(f"float32 cannot tell low, {start}, from high, {stop}")
        unit = _core.random_uniform(self.state, as_tuple(shape))
        return unit if (start, stop) == (0, 1) else _stretch(unit, start, stop)

    def normal(
        self, shape: Ints = (), mean: Tensor | float = 0.0, std: Tensor | float = 1.0
    ) -> Tensor:
        """float32 from a normal distribution. Tensors as parameters broadcast with the shape."""
        if _is_array(mean) or _is_array(std):
            shape, (mean, std) = _as_tensors(shape, self.state.device, mean, std)
            return _core.random_normal(self.state, shape) * std + mean
        mean, std = number("mean", mean), number("std", std)
        unit = _core.random_normal(self.state, as_tuple(shape))
        return unit if (mean, std) == (0, 1) else unit * std + mean

    def integers(self, shape: Ints, low: int, high: int) -> Tensor:
        """int32 from `low` up to but without `high`."""
        return _core.random_integers(self.state, as_tuple(shape), low, high)

    def bits(self, shape: Ints = ()) -> Tensor:
        """uint32, all values equally likely."""
        return _core.random_bits(self.state, as_tuple(shape))

    def bernoulli(self, shape: Ints = (), p: Tensor | float = 0.5) -> Tensor:
        """bool, true with probability `p`. A tensor there broadcasts with the shape."""
        if _is_array(p):
            p = asarray(p, device=self.state.device)
        return _core.random_bernoulli(self.state, as_tuple(shape), p)

    def categorical(self, logits: Tensor, shape: Ints = (), *, axis: int = -1) -> Tensor:
        """int32 positions along `axis`, with the probabilities softmax(logits).

        The other axes broadcast with the shape: by default there is one draw for each row.
        """
        logits = asarray(logits, device=self.state.device)
        return _core.random_categorical(self.state, logits, axis, as_tuple(shape))

    def permutation(self, x: Tensor | int, *, axis: int = 0) -> Tensor:
        """`x` with an axis in a random order. An integer stands for `arange(x)`."""
        if isinstance(x, Tensor | list | tuple | range) or np.ndim(x):
            return _core.random_shuffle(self.state, asarray(x, device=self.state.device), axis)
        normalize(axis, 1)
        return _core.random_permutation(self.state, x)


@dataclass
class _Defaults:
    seed: int | None = None
    # Weak, as a Generator would keep its device open. The device itself owns the state.
    views: "weakref.WeakKeyDictionary[Device, weakref.ref[Generator]]" = field(
        default_factory=weakref.WeakKeyDictionary
    )


_defaults = _Defaults()


def _after_fork_in_child() -> None:
    """Draw other numbers than the parent unless seeded, in compiled functions too."""
    for device in list(_defaults.views):
        if device.kind != "cpu":
            del _defaults.views[device]
        elif _defaults.seed is None:
            # The fork may have come from inside a recording, or from inside a call.
            with contextlib.suppress(RuntimeError, ValueError):
                default_generator(device).seed(secrets.randbits(64))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)


def _first_seed() -> int:
    return secrets.randbits(64) if _defaults.seed is None else _defaults.seed


def _home(device: DeviceLike, *parameters: Any) -> DeviceLike:
    homes = (x.device for x in parameters if isinstance(x, Tensor))
    return next(homes, None) if device is None else device


def default_generator(device: DeviceLike = None) -> Generator:
    """The device's own generator. In a compiled function, None means that function's device."""
    chosen = resolve(_core.recording_device() if device is None else device)
    view = _defaults.views.get(chosen)
    generator = view() if view else None
    if generator is None:
        # Unlike the constructor, this may run while recording: the generator outlives the call.
        generator = Generator.__new__(Generator)
        generator.state = _core.default_generator(chosen, 0 if view else _first_seed())
        _defaults.views[chosen] = weakref.ref(generator)
    return generator


def seed(seed: int) -> None:
    """Seed the default generator of every device. Until then, each process draws other numbers."""
    _defaults.seed = _checked(seed)
    for device in list(_defaults.views):
        default_generator(device).seed(seed)


def uniform(
    shape: Ints = (),
    low: Tensor | float = 0.0,
    high: Tensor | float = 1.0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`Generator.uniform`, from the default generator."""
    return default_generator(_home(device, low, high)).uniform(shape, low, high)


def normal(
    shape: Ints = (),
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`Generator.normal`, from the default generator."""
    return default_generator(_home(device, mean, std)).normal(shape, mean, std)


def integers(shape: Ints, low: int, high: int, *, device: DeviceLike = None) -> Tensor:
    """`Generator.integers`, from the default generator."""
    return default_generator(device).integers(shape, low, high)


def bits(shape: Ints = (), *, device: DeviceLike = None) -> Tensor:
    """`Generator.bits`, from the default generator."""
    return default_generator(device).bits(shape)


def bernoulli(shape: Ints = (), p: Tensor | float = 0.5, *, device: DeviceLike = None) -> Tensor:
    """`Generator.bernoulli`, from the default generator."""
    return default_generator(_home(device, p)).bernoulli(shape, p)


def categorical(
    logits: Tensor, shape: Ints = (), *, axis: int = -1, device: DeviceLike = None
) -> Tensor:
    """`Generator.categorical`, from the default generator."""
    return default_generator(_home(device, logits)).categorical(logits, shape, axis=axis)


def permutation(x: Tensor | int, *, axis: int = 0, device: DeviceLike = None) -> Tensor:
    """`Generator.permutation`, from the default generator."""
    return default_generator(_home(device, x)).permutation(x, axis=axis)


def __dir__() -> list[str]:
    return __all__
