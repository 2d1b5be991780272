"""Moving data between the host and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _core
from .._base.dtype_names import DTypeLike, as_dtype
from .._base.numbers import is_past_float32, refuse_masked
from .._base.tape import differentiating, refuse_differentiated
from .._base.tree import leaves
from .._core import Device, DType, Tensor
from .._runtime.device import DeviceLike, resolve, wait_for
from . import dlpack

BLOCK_FORMATS = (
    _core.q4_0, _core.q4_1, _core.q5_0, _core.q5_1, _core.q8_0,
    _core.q2_k, _core.q3_k, _core.q4_k, _core.q5_k, _core.q6_k,
    _core.iq4_nl, _core.iq4_xs, _core.mxfp4,
)  # fmt: skip

# NumPy has no bfloat16 and no block formats; float32 holds their values exactly.
_NUMPY_DTYPES: dict[DType, np.dtype[Any]] = {
    _core.float32: np.dtype(np.float32),
    _core.float16: np.dtype(np.float16),
    _core.bfloat16: np.dtype(np.float32),
    _core.int32: np.dtype(np.int32),
    _core.uint32: np.dtype(np.uint32),
    _core.uint8: np.dtype(np.uint8),
    _core.bool_: np.dtype(np.bool_),
    **dict.fromkeys(BLOCK_FORMATS, np.dtype(np.float32)),
}


def to_numpy(x: Tensor, action: str) -> npt.NDArray[Any]:
    """Evaluate `x` and copy it into a new, writable array, unless that loses a gradient."""
    refuse_differentiated(action, x)
    return peek(x)


def peek(x: Tensor) -> npt.NDArray[Any]:
    """The same, for printing and for single numbers, which any tensor allows."""
    if x.dtype in BLOCK_FORMATS:
        x = _core.dequantize(x)
    elif x.dtype is _core.bfloat16:
        x = _core.cast(x, _core.float32)
    return np.ndarray(x.shape, _NUMPY_DTYPES[x.dtype], _core.read(x))


def _pack(array: npt.NDArray[Any], is_bfloat16: bool) -> tuple[npt.NDArray[Any], str]:
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    if kind not in "biuf" or bits > 64 or (kind, bits) == ("f", 8):
        raise TypeError(f"cannot make a tensor from data of dtype {array.dtype}")
    packed = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    return packed, "bf16" if is_bfloat16 else "bool" if kind == "b" else f"{kind}{bits}"


def pack(obj: Any) -> tuple[npt.NDArray[Any], str]:
    """Host data as C reads it, with the same values, and C's name for its dtype."""
    return _pack(*_read(obj))


def _upload(array: npt.NDArray[Any], device: Device, is_bfloat16: bool) -> Tensor:
    packed, name = _pack(array, is_bfloat16)
    return _core.from_host(device, name, packed.shape, packed.__array_interface__["data"][0])


def _needs_dlpack(obj: Any) -> bool:
    """PyTorch gives NumPy no bfloat16. Libraries that do, as JAX, have NumPy's dtypes."""
    if not hasattr(obj, "__dlpack__"):
        return False
    dtype = getattr(obj, "dtype", None)
    is_own_bfloat16 = not isinstance(dtype, np.dtype) and str(dtype).endswith("bfloat16")
    return is_own_bfloat16 or not hasattr(obj, "__array__")


def _lists_dlpack(obj: Any) -> bool:
    """Whether it is a sequence of such arrays. The first stands for all, as lists can be long."""
    is_filled = isinstance(obj, list | tuple) and len(obj) > 0
    return is_filled and (_needs_dlpack(obj[0]) or _lists_dlpack(obj[0]))


def _read(obj: Any) -> tuple[npt.NDArray[Any], bool]:
    """Host data as an array, and whether that holds the bits of bfloat16."""
    refuse_masked(obj)
    if _needs_dlpack(obj):
        return dlpack.consume(obj)
    if _lists_dlpack(obj):
        rows, marks = zip(*map(_read, obj), strict=True)
        if all(marks):
            return np.stack(rows), True
        return np.stack([as_numpy(row) for row in obj]), False
    array = np.asarray(obj)
    if array.dtype.type.__name__ != "bfloat16":  # from ml_dtypes
        return array, False
    return array.view(np.dtype(np.uint16).newbyteorder(array.dtype.byteorder)), True


def as_numpy(obj: Any) -> npt.NDArray[Any]:
    """Host data as an array that means the same."""
    array, is_bfloat16 = _read(obj)
    if not is_bfloat16:
        return array
    wide = array.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def check_fits_float32(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The array, unless a finite value in it would become infinite."""
    if array.dtype.kind == "f" and array.dtype.itemsize > 4:
        largest = float(np.max(np.abs(array), initial=0, where=np.isfinite(array)))
        if is_past_float32(largest):
            raise ValueError(f"{largest} does not fit in float32")
    return array


def _prepared(array: npt.NDArray[Any], dtype: DType | None) -> npt.NDArray[Any]:
    """The array in a form from which the upload loses nothing that `dtype` could hold."""
    if dtype is None:
        return array
    target = _NUMPY_DTYPES[dtype]
    if array.dtype.kind == "O" and target.kind == "f":  # integers past 64 bits
        return np.array([float(item) for item in array.flat], target).reshape(array.shape)
    if array.dtype.kind not in "iuf" or array.dtype.itemsize < 8:
        return array
    if target.kind in "iu" and array.size:
        limits = np.iinfo(target)
        if array.dtype.kind == "f":  # NumPy's cast does not saturate.
            array = np.asarray(np.nan_to_num(array).clip(limits.min, limits.max))
        elif int(array.min()) < limits.min or int(array.max()) > limits.max:
            raise ValueError(f"asarray: a value does not fit in {dtype.name}")
    # The upload would narrow to 32 bits first, and so round twice or refuse a value.
    with np.errstate(over="ignore"):
        return array.astype(target)


def move(x: Tensor, device: DeviceLike) -> Tensor:
    """`x` if it is on `device` already, else a copy there."""
    target = resolve(device)
    if target is x.device:
        return x
    wait_for(x)
    for tape in differentiating():
        tape.devices.update((x.device, target))
    return _core.to_device(x, target)


def watched_device(obj: Any) -> Device | None:
    """The device of the tensors in a sequence, if a trip through the host would lose gradients."""
    if not differentiating() or not isinstance(obj, list | tuple):
        return None
    return next((x.device for x in leaves(obj) if isinstance(x, Tensor)), None)


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Tensor:
    """Make a tensor from a tensor, an array, a number or nested sequences.

    Without `dtype`, 64-bit data narrows to 32 bits; a value that does not fit is an error.
    Host data is always copied, so `copy=False` accepts only a tensor that needs no change.
    """
    dtype = None if dtype is None else as_dtype(dtype)
    if copy is False and not (
        isinstance(obj, Tensor)
        and dtype in (None, obj.dtype)
        and (device is None or resolve(device) is obj.device)
    ):
        raise ValueError("asarray: copy=False, but the data has to be copied")
    if isinstance(obj, Tensor):
        x = obj if device is None else move(obj, device)
    elif home := watched_device(obj):
        rows = [asarray(row, dtype=dtype, device=home if device is None else device) for row in obj]
        x = _core.concat([_core.expand_dims(row, 0) for row in rows], 0)
    else:
        array, is_bfloat16 = _read(obj)
        x = _upload(_prepared(array, dtype), resolve(device), is_bfloat16)
    if dtype is not None and dtype is not x.dtype:
        return _core.cast(x, dtype)
    return _core.alias(x) if copy else x


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Make a tensor from an object that exports host memory through DLPack."""
    if isinstance(x, Tensor):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("from_dlpack: copy=False, but the data has to be copied to the device")
    if isinstance(x, np.ndarray):  # which would not export ml_dtypes' bfloat16
        return asarray(x, device=device)
    array, is_bfloat16 = dlpack.consume(x)
    return _upload(array, resolve(device), is_bfloat16)


def to_dlpack(x: Tensor, stream: None, max_version: tuple[int, int] | None) -> Any:
    """Evaluate `x`, and give a capsule that owns a copy."""
    refuse_differentiated("DLPack", x)
    is_bfloat16 = x.dtype is _core.bfloat16
    array = np.ndarray(x.shape, np.uint16, _core.read(x)) if is_bfloat16 else peek(x)
    return dlpack.export(array, is_bfloat16, stream, max_version)


def from_bytes(
    data: bytes | bytearray | memoryview | npt.NDArray[Any],
    dtype: DTypeLike,
    shape: Sequence[int],
    /,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """Make a tensor from its elements as they are stored: GGUF's blocks, or bfloat16's bits."""
    refuse_masked(data)
    # ml_dtypes' arrays have no buffer.
    source = data if isinstance(data, np.ndarray) else memoryview(data)
    packed = np.require(source, requirements=["C", "A"])
    if packed.dtype.hasobject:
        raise TypeError("from_bytes: the data holds Python objects")
    address = packed.__array_interface__["data"][0]
    return _core.from_bytes(resolve(device), dtype, shape, address, packed.nbytes)


def to_bytes(x: Tensor, /) -> bytes:
    """Evaluate `x`, and give its elements as they are stored, as `from_bytes` takes them."""
    refuse_differentiated("to_bytes", x)
    return bytes(_core.read(x))
