"""Arguments that are numbers or named choices, and the dtypes that hold numbers."""

import math
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._core import DType, Tensor
from .tape import is_differentiated

Operand: TypeAlias = Tensor | bool | int | float

_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103
_SCALAR_DTYPES = {
    "float16": _core.float16,
    "bfloat16": _core.bfloat16,
    "uint8": _core.uint8,
    "uint32": _core.uint32,
    "uint64": _core.uint32,
}


def is_past_float32(value: float) -> bool:
    """Whether a finite number would become infinite."""
    return _ROUNDS_TO_INFINITY <= abs(value) < math.inf


def number(name: str, value: Any) -> Any:
    """The argument as a Python number that float32 can hold. A tensor must not lose a gradient."""
    if isinstance(value, Tensor) and is_differentiated(value):
        raise TypeError(
            f"{name} is a tensor that is being differentiated, but has no gradient: "
            f"pass a number, or stop_gradient({name})"
        )
    if isinstance(value, Tensor | np.generic | np.ndarray):
        refuse_masked(value)
        value = value.item()
    if isinstance(value, int | float) and is_past_float32(value):
        raise ValueError(f"{name} is {value}, which does not fit in float32")
    return value


def choice(name: str, values: dict[str, int], given: str) -> int:
    """The value in a C enum that the argument names."""
    if not isinstance(given, str) or given not in values:
        *others, last = (f'"{each}"' for each in values)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {given!r}")
    return values[given]


def dtype_of_number(value: Any) -> DType:
    """The dtype of a tensor that is made from this Python or NumPy number."""
    if isinstance(value, Tensor):
        return value.dtype
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.flat[0]
    if isinstance(value, bool | np.bool_):
        return _core.bool_
    default = _core.int32 if isinstance(value, Integral) else _core.float32
    return (
        _SCALAR_DTYPES.get(value.dtype.name, default) if isinstance(value, np.generic) else default
    )


def refuse_masked(data: Any) -> None:
    """Raise for a masked array, in nested sequences too, as NumPy would drop its mask."""
    if isinstance(data, list | tuple):
        if not set(map(type, data)) <= {bool, int, float}:
            for item in data:
                refuse_masked(item)
    elif isinstance(data, np.ndarray) and type(data) is not np.ndarray and np.ma.isMA(data):
        raise TypeError("a tensor has no mask: pass the masked array's filled(value)")


def in_float32(x: Tensor) -> Tensor:
    """A half tensor widened, for a composite that rounds once. Any other stays as it is."""
    return _core.cast(x, _core.float32) if x.dtype in (_core.float16, _core.bfloat16) else x


def rounded_like(result: Tensor, dtype: DType) -> Tensor:
    """The end of a composite that `in_float32` began on tensors of `dtype`."""
    return _core.cast(result, dtype) if dtype in (_core.float16, _core.bfloat16) else result
