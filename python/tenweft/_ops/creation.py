"""Tensors made on the device, with no upload."""

import math
from numbers import Integral

from .. import _core
from .._base.axes import Ints, as_tuple
from .._base.dtype_names import DTypeLike, as_dtype
from .._base.numbers import choice, dtype_of_number, is_past_float32, number
from .._core import DType, Tensor
from .._generated import enums
from .._runtime.device import DeviceLike, resolve
from .._tensor.dtypes import iinfo, isdtype
from .._tensor.host import move


def _or_float(dtype: DTypeLike | None) -> DTypeLike:
    if isinstance(dtype, int):
        raise TypeError("a shape is one argument, as in zeros((2, 3)); the second is the dtype")
    return _core.float32 if dtype is None else dtype


def _dtype_for(*numbers: float) -> DType:
    return _core.int32 if all(isinstance(x, Integral) for x in numbers) else _core.float32


def _check_fits(value: float, dtype: DType) -> None:
    if isdtype(dtype, "integral") and not iinfo(dtype).min - 1 < value < iinfo(dtype).max + 1:
        raise ValueError(f"{value} does not fit in {dtype.name}")


def full(
    shape: Ints,
    fill_value: Tensor | float,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor of one value, which gives the dtype unless that is named."""
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(fill_value, Tensor):
        value = fill_value if device is None else move(fill_value, device)
        if value.size == 1:
            value = _core.reshape(value, ())
        return _core.broadcast_to(_core.cast(value, dtype or value.dtype), as_tuple(shape))
    if dtype is None:
        dtype = dtype_of_number(fill_value)
    elif isinstance(fill_value, int | float) and is_past_float32(fill_value):
        _check_fits(fill_value, dtype)
        fill_value = math.inf if fill_value > 0 else -math.inf  # a named dtype is a cast
    plain = number("fill_value", fill_value)
    _check_fits(plain, dtype)
    return _core.full(resolve(device), dtype, as_tuple(shape), plain)


def zeros(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor of zeros."""
    return _core.zeros(resolve(device), _or_float(dtype), as_tuple(shape))


def ones(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """A tensor of ones."""
    return _core.ones(resolve(device), _or_float(dtype), as_tuple(shape))


def empty(shape: Ints, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Tensor:
    """The same as `zeros`, which costs nothing until it is used."""
    return zeros(shape, dtype=dtype, device=device)


def full_like(
    x: Tensor,
    /,
    fill_value: Tensor | float,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor of one value, with the shape, dtype and device of `x`."""
    if dtype is None:
        dtype = _core.promote_types(x.dtype, x.dtype)  # float32 for a block format
        if not isinstance(fill_value, Tensor):
            fill_value = number("fill_value", fill_value)
    return full(x.shape, fill_value, dtype=dtype, device=x.device if device is None else device)


def zeros_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """Zeros with the shape, dtype and device of `x`."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Tensor, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Tensor:
    """Ones with the shape, dtype and device of `x`."""
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Tensor:
    """The same as `zeros_like`."""
    return zeros_like(x, dtype=dtype, device=device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """start, start + step, ... up to but without stop. One argument is the stop."""
    if stop is None:
        start, stop = 0, start
    start, stop, step = number("start", start), number("stop", stop), number("step", step)
    if dtype is None:
        dtype = _dtype_for(start, stop, step)
    return _core.arange(resolve(device), dtype, start, stop, step)


def meshgrid(*arrays: Tensor, indexing: str = "xy") -> list[Tensor]:
    """Coordinate grids from vectors. "xy" swaps the first two axes of "ij"."""
    code = choice("indexing", enums.INDEXING, indexing)
    return list(_core.meshgrid(arrays, code)) if arrays else []
