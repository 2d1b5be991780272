"""Models in ONNX files."""

import itertools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from . import _core
from ._base.dtype_names import DTypeLike
from ._core import Device, Tensor
from ._runtime.awaiting import call_async
from ._runtime.device import DeviceLike, resolve, wait_for
from ._tensor.host import asarray, move, pack, watched_device

__all__ = ["Model", "Port", "load"]

_NARROW_INTEGERS = ("int2", "int4", "uint2", "uint4")  # from ml_dtypes


class Port(NamedTuple):
    """An input or an output, as the file states it."""

    name: str
    dtype: str  # ONNX's type, by NumPy's name: "float32", "int64", ...
    shape: tuple[int | str | None, ...] | None  # each a size, its name or None; or no stated rank


class Model:
    """A graph with its weights on a device, which `load` makes. It never changes."""

    # It holds no tensor and no container, so `compile` has nothing in it to search or to watch.
    __slots__ = ("__weakref__", "_device", "_handle")

    def __init__(self, handle: "_core._Onnx", device: Device) -> None:
        self._handle = handle
        self._device = device

    @property
    def device(self) -> Device:
        """Where the weights and the outputs are."""
        return self._device

    @property
    def inputs(self) -> list[Port]:
        """What a run must be given."""
        return [Port(*fields) for fields in _core.onnx_inputs(self._handle)]

    @property
    def outputs(self) -> list[Port]:
        """What a run gives, in order."""
        return [Port(*fields) for fields in _core.onnx_outputs(self._handle)]

    @property
    def metadata(self) -> dict[str, str]:
        """The file's properties."""
        return _core.onnx_metadata(self._handle)

    @property
    def weights(self) -> dict[str, Tensor]:
        """The float weights, in a new dict. To use other values, give them to `run`."""
        return _core.onnx_weights(self._handle)

    def run(
        self, inputs: Mapping[str, Any], weights: Mapping[str, Any] | None = None
    ) -> dict[str, Tensor]:
        """Queue the model's work, and give its outputs by name.

        A value is a tensor, an array, a number or nested sequences. `weights` stand in for those
        of the same names, in this run alone.
        """
        if not isinstance(inputs, Mapping) or not isinstance(weights, Mapping | None):
            names = [port.name for port in self.inputs]
            raise TypeError(f"run takes dicts from names to values; the inputs are {names}")
        items: list[tuple[Any, ...]] = []
        tensors: list[Tensor] = []
        arrays: list[npt.NDArray[Any]] = []  # kept alive, as C gets only their addresses
        for name, value in itertools.chain(inputs.items(), (weights or {}).items()):
            key = str.encode(name, errors="surrogateescape")
            if isinstance(value, Tensor) or watched_device(value):
                tensors.append(move(asarray(value), self._device))
                items.append((key,))
            else:
                array, dtype = self._pack(name, value)
                arrays.append(array)
                items.append((key, dtype, array.shape, array.__array_interface__["data"][0]))
        return _core.onnx_run(self._handle, tuple(items), tensors)

    async def run_async(
        self, inputs: Mapping[str, Any], weights: Mapping[str, Any] | None = None
    ) -> dict[str, Tensor]:
        """`run`, until its work is done, while the event loop runs on. Cancelling stops it."""

        def run_to_end() -> dict[str, Tensor]:
            outputs = self.run(inputs, weights)
            wait_for(*outputs.values())
            return outputs

        return await call_async(run_to_end)

    def _pack(self, name: str, value: Any) -> tuple[npt.NDArray[Any], str]:
        """Python's integers have no dtype of their own, so they may stand for floats and bools."""
        if isinstance(value, np.ndarray) and value.dtype.type.__name__ in _NARROW_INTEGERS:
            value = value.astype(np.int8)
        try:
            array, dtype = pack(value)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the input {name!r}: {error}") from None
        if dtype != "i64" or not isinstance(value, int | list | tuple):
            return array, dtype
        wanted = next((port.dtype for port in self.inputs if port.name == name), None)
        if wanted == "bool":
            return pack(array != 0)
        is_float = "float" in wanted if wanted else name in self.weights
        return pack(array.astype(np.float64)) if is_float else (array, dtype)

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        return f"<ONNX model from {inputs} to {outputs} on {self._device!r}>"


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    /,
    *,
    device: DeviceLike = None,
    dtype: DTypeLike | None = None,
) -> Model:
    """Load a model from a path, with its external data; or from a whole file's bytes.

    `dtype=float16` stores large float32 weights in half the memory. A model that is not supported
    raises NotImplementedError, which names all that it would need.
    """
    target = resolve(device)
    if isinstance(source, str | os.PathLike):
        return Model(_core.onnx_load(target, os.fsencode(source), dtype), target)
    try:
        content = np.ascontiguousarray(memoryview(source))
    except TypeError:
        raise TypeError(f"load takes a path or bytes, not a {type(source).__name__}") from None
    address = content.__array_interface__["data"][0]
    return Model(_core.onnx_load_memory(target, address, content.nbytes, dtype), target)
