"""Conversion between dtypes, and questions about them."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.dtype_names import NAMED, DTypeLike, as_dtype
from .._base.numbers import dtype_of_number
from .._core import DType, Tensor, bfloat16, bool_, float16, float32, int32, uint8, uint32
from .._runtime.device import DeviceLike, wait_for
from .host import BLOCK_FORMATS, move


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a float dtype."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def _float_info(dtype: DType, exponent_bits: int, fraction_bits: int) -> FloatInfo:
    bias = (1 << (exponent_bits - 1)) - 1
    eps = 2.0**-fraction_bits
    top = (2 - eps) * 2.0**bias
    return FloatInfo(1 + exponent_bits + fraction_bits, eps, top, -top, 2.0 ** (1 - bias), dtype)


_FLOATS = {
    float32: _float_info(float32, 8, 23),
    float16: _float_info(float16, 5, 10),
    bfloat16: _float_info(bfloat16, 8, 7),
}
_INTEGERS = {
    int32: IntInfo(32, 2**31 - 1, -(2**31), int32),
    uint32: IntInfo(32, 2**32 - 1, 0, uint32),
    uint8: IntInfo(8, 255, 0, uint8),
}
_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (bool_,),
    "signed integer": (int32,),
    "unsigned integer": (uint32, uint8),
    "integral": (*_INTEGERS,),
    "real floating": (*_FLOATS,),
    "complex floating": (),
    "numeric": (*_INTEGERS, *_FLOATS),
}
_WIDER: dict[DType, tuple[DType, ...]] = {
    bool_: _KINDS["numeric"],
    uint8: _KINDS["numeric"],
    float16: (float32,),
    bfloat16: (float32,),
    **dict.fromkeys(BLOCK_FORMATS, (float32,)),
}


def _dtype_of(x: DTypeLike | Tensor) -> DType:
    return x.dtype if isinstance(x, Tensor) else as_dtype(x)


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Tensor:
    """Cast to `dtype`. Floats become integers by truncating and saturating."""
    if device is not None:
        x = move(x, device)
    if x.dtype is as_dtype(dtype):
        return _core.alias(x) if copy else x
    return _core.cast(x, dtype)


def quantize(x: Tensor, dtype: DTypeLike, /) -> Tensor:
    """Evaluate `x`, and round it to q4_0 or q8_0, in blocks of 32 along its last axis."""
    if isinstance(dtype, str):
        by_name = {each.name: each for each in BLOCK_FORMATS}
        if dtype.lower() not in by_name:
            raise TypeError(f"quantize: cannot make {dtype!r}, only q4_0 and q8_0")
        dtype = by_name[dtype.lower()]
    wait_for(x)
    return _core.quantize(x, dtype)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether `to` holds every value of `from_`."""
    source = _dtype_of(from_)
    return _dtype_of(to) in (source, *_WIDER.get(source, ()))


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a float dtype."""
    dtype = _dtype_of(type)
    if dtype not in _FLOATS:
        raise ValueError(f"finfo needs a float dtype, not {dtype.name}")
    return _FLOATS[dtype]


def iinfo(type: DTypeLike | Tensor, /) -> IntInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype not in _INTEGERS:
        raise ValueError(f"iinfo needs an integer dtype, not {dtype.name}")
    return _INTEGERS[dtype]


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is of a kind, such as "integral" or "real floating", or of one of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str) or kind in NAMED:
        return _dtype_of(dtype) == _dtype_of(kind)
    if kind not in _KINDS:
        raise ValueError(f"unknown kind {kind!r}: expected one of {', '.join(_KINDS)}")
    return _dtype_of(dtype) in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | bool | int | float) -> DType:
    """The dtype in which the arguments combine. A Python number counts only by its kind."""
    given = [dtype_of_number(x) if isinstance(x, np.generic) else x for x in arrays_and_dtypes]
    numbers = [x for x in given if isinstance(x, int | float)]
    dtypes = [_dtype_of(x) for x in given if not isinstance(x, int | float)]
    if not dtypes:
        raise ValueError("result_type needs at least one tensor or dtype")
    result = dtypes[0]
    for dtype in dtypes:
        result = _core.promote_types(result, dtype)
    if result not in _FLOATS and any(isinstance(x, float) for x in numbers):
        return float32
    if result == bool_ and not all(isinstance(x, bool) for x in numbers):
        return int32
    return result
