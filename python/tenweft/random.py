"""Random tensors, drawn on the device. A compiled function draws fresh ones at each call."""

import operator
from dataclasses import dataclass, field

from . import _core
from ._axes import Ints, as_tuple
from ._core import Device, Tensor, Variable
from ._device import DeviceLike, resolve

__all__ = ["Generator", "bits", "default_generator", "integers", "normal", "seed", "uniform"]


def _checked(seed: int) -> int:
    if _core.recording_device():
        raise ValueError("a compiled function cannot seed a generator: do that outside it")
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"a seed must be from 0 to 2**64 - 1, not {seed}")
    return operator.index(seed)


class Generator:
    """A stream of random numbers. A checkpoint can hold its `state`, a Variable."""

    state: Variable

    def __init__(self, seed: int = 0, *, device: DeviceLike = None) -> None:
        self.state = _core.generator_new(resolve(device), _checked(seed))

    def seed(self, seed: int) -> None:
        """Start again from `seed`, in functions that are already compiled too."""
        self.state.assign(_core.generator_new(self.state.device, _checked(seed)))

    def uniform(self, shape: Ints = (), low: float = 0.0, high: float = 1.0) -> Tensor:
        """float32 from `low` to `high`; by default in [0, 1)."""
        unit = _core.random_uniform(self.state, as_tuple(shape))
        return unit if (low, high) == (0, 1) else unit * (high - low) + low

    def normal(self, shape: Ints = (), mean: float = 0.0, std: float = 1.0) -> Tensor:
        """float32 from a normal distribution."""
        unit = _core.random_normal(self.state, as_tuple(shape))
        return unit if (mean, std) == (0, 1) else unit * std + mean

    def integers(self, shape: Ints, low: int, high: int) -> Tensor:
        """int32 from `low` up to but without `high`."""
        return _core.random_integers(self.state, as_tuple(shape), low, high)

    def bits(self, shape: Ints = ()) -> Tensor:
        """uint32, all values equally likely."""
        return _core.random_bits(self.state, as_tuple(shape))


@dataclass
class _Defaults:
    seed: int = 0
    generators: dict[Device, Generator] = field(default_factory=dict)


_defaults = _Defaults()


def default_generator(device: DeviceLike = None) -> Generator:
    """The device's own generator. In a compiled function, None means that function's device."""
    chosen = resolve(_core.recording_device() if device is None else device)
    if chosen not in _defaults.generators:
        # Unlike the constructor, this may run while recording: the generator outlives the call.
        generator = Generator.__new__(Generator)
        generator.state = _core.generator_new(chosen, _defaults.seed)
        _defaults.generators.setdefault(chosen, generator)
    return _defaults.generators[chosen]


def seed(seed: int) -> None:
    """Seed the default generator of every device. They start from 0."""
    _defaults.seed = _checked(seed)
    for generator in list(_defaults.generators.values()):
        generator.seed(seed)


def uniform(
    shape: Ints = (), low: float = 0.0, high: float = 1.0, *, device: DeviceLike = None
) -> Tensor:
    """`Generator.uniform`, from the default generator."""
    return default_generator(device).uniform(shape, low, high)


def normal(
    shape: Ints = (), mean: float = 0.0, std: float = 1.0, *, device: DeviceLike = None
) -> Tensor:
    """`Generator.normal`, from the default generator."""
    return default_generator(device).normal(shape, mean, std)


def integers(shape: Ints, low: int, high: int, *, device: DeviceLike = None) -> Tensor:
    """`Generator.integers`, from the default generator."""
    return default_generator(device).integers(shape, low, high)


def bits(shape: Ints = (), *, device: DeviceLike = None) -> Tensor:
    """`Generator.bits`, from the default generator."""
    return default_generator(device).bits(shape)


def __dir__() -> list[str]:
    return __all__
