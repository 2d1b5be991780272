"""The methods of Tensor that are easier in Python. Importing this module attaches them."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from numbers import Number, Real
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _core
from .._base.tape import refuse_differentiated
from .._core import Device, Tensor, Variable
from .._runtime.awaiting import call_async
from . import arrangement, reductions
from .habits import REDIRECTIONS
from .host import asarray, from_bytes, move, peek, to_bytes, to_dlpack, to_numpy
from .indexing import getitem, setitem
from .ufuncs import array_ufunc

_API_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12")
_DLPACK_HOST = (1, 0)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__", "__dlpack__")


def _item(self: Tensor, *position: int | tuple[int, ...]) -> Any:
    """The only element as a Python number; or that at a flat position, or at one on each axis."""
    if position:
        key = position[0] if len(position) == 1 else position
        self = getitem(self if isinstance(key, tuple) else _core.reshape(self, (-1,)), key)
    if self.size != 1:
        raise ValueError(f"item needs a tensor of one element, not of shape {self.shape}")
    return peek(self).item()


def _number(self: Tensor) -> Any:
    if self.size != 1:
        raise TypeError(f"a tensor of shape {self.shape} cannot be converted to one number")
    return _item(self)


def _bool(self: Tensor) -> bool:
    if self.size != 1:
        raise ValueError(f"the truth of a tensor of shape {self.shape} is unclear: use any or all")
    return bool(_item(self))


def _int(self: Tensor) -> int:
    return int(_number(self))


def _float(self: Tensor) -> float:
    return float(_number(self))


def _index(self: Tensor) -> int:
    if self.ndim or self.dtype not in (_core.int32, _core.uint32, _core.uint8):
        raise TypeError("only an integer tensor with no axes can be used as an index")
    return _int(self)


def _tolist(self: Tensor) -> Any:
    """The elements, as nested lists of Python numbers."""
    return to_numpy(self, "tolist").tolist()


def _numpy(self: Tensor) -> npt.NDArray[Any]:
    """A copy of the elements in a NumPy array: float32 for bfloat16 and the block formats."""
    return to_numpy(self, "conversion to NumPy")


async def _numpy_async(self: Tensor) -> npt.NDArray[Any]:
    """`numpy`, while the event loop runs on. Cancelling stops the work."""
    refuse_differentiated("conversion to NumPy", self)
    return await call_async(peek, self)


def _itemsize(self: Tensor) -> int:
    """The bytes of one element."""
    return self.dtype.itemsize


def _round(self: Tensor, digits: int | None = None) -> Any:
    if self.ndim:
        raise TypeError(f"round takes a number, not shape {self.shape}: write x.round(decimals)")
    return round(_item(self), digits)


def _divmod(self: Tensor, other: Any) -> tuple[Tensor, Tensor]:
    return self // other, self % other


def _reflected_divmod(self: Tensor, other: Any) -> tuple[Tensor, Tensor]:
    return other // self, other % self


def _len(self: Tensor) -> int:
    if not self.ndim:
        raise TypeError("a tensor with no axes has no length")
    return self.shape[0]


def _iter(self: Tensor) -> Iterator[Tensor]:
    return _rows(self, _len(self))


def _rows(x: Tensor, count: int) -> Iterator[Tensor]:
    for i in range(count):
        row = getitem(x, i)
        yield row
        if row._unused:
            raise ValueError(
                "a loop changed a row of a tensor, which is a copy, and did not use it: "
                "write x[i] = ... or x[i, j] = ..."
            )


def _contains(self: Tensor, value: Any) -> bool:
    return _bool(_core.any(_core.equal(self, value), None, False))


def _is_callers_local(x: Tensor) -> bool:
    """From Python 3.14, a local variable's may be the only reference that is counted."""
    caller = sys._getframe(1).f_back
    return caller is not None and any(each is x for each in caller.f_locals.values())


def _assign(self: Tensor, key: Any, value: Any, has_one_reference: bool) -> None:
    if has_one_reference and not _is_callers_local(self):
        raise ValueError(
            "this assignment would change only a temporary copy: index the tensor itself, "
            "as in v[0, 1] = 5 for v[0][1] = 5, or v[:, 0] for v.T[0]"
        )
    self._rebind(setitem(self, key, value))


def _repr(self: Tensor) -> str:
    name = type(self).__name__
    values = np.array2string(peek(self), separator=", ", prefix=f"{name}(")
    shape_is_hidden = not 0 < self.size <= np.get_printoptions()["threshold"]
    shape = f", shape={self.shape}" if shape_is_hidden else ""
    return f"{name}({values}{shape}, dtype={self.dtype.name})"


def _format(self: Tensor, spec: str) -> str:
    if spec:
        return format(_number(self), spec)
    return _repr(self) if self.ndim else str(peek(self))


def _transpose(self: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if self.ndim != 2:
        raise ValueError(f"T needs two axes, not shape {self.shape}: use mT or transpose()")
    return _core.transpose(self, 0, 1)


def _matrix_transpose(self: Tensor) -> Tensor:
    """The tensor with its last two axes swapped."""
    if self.ndim < 2:
        raise ValueError(f"mT needs at least two axes, not shape {self.shape}")
    return _core.transpose(self, -2, -1)


def _to_device(self: Tensor, device: Device | str | int, /, *, stream: None = None) -> Tensor:
    """This tensor if it is on `device` already, else a copy there."""
    if stream is not None:
        raise ValueError("to_device: tenweft has no streams")
    return move(self, device)


def _copy(self: Tensor, memo: object = None) -> Tensor:
    return Variable(self) if isinstance(self, Variable) else _core.alias(self)


def _reduce(self: Tensor) -> tuple[Any, ...]:
    refuse_differentiated("pickling", self)
    is_variable = isinstance(self, Variable)
    return _restore, (to_bytes(self), self.dtype.name, self.shape, self.device, is_variable)


def _restore(
    data: bytes, dtype: str, shape: tuple[int, ...], device: Device, is_variable: bool
) -> Tensor:
    """Stored pickles name this function."""
    x = from_bytes(data, dtype, shape, device=device)
    return Variable(x) if is_variable else x


def _operand(self: Tensor, other: object) -> Any:
    """What the operators make of something that is neither a tensor nor a number."""
    if isinstance(other, str | bytes | type):
        return NotImplemented
    if isinstance(other, Real):
        return float(other)
    if isinstance(other, Sequence) or any(hasattr(other, name) for name in _ARRAY_PROTOCOLS):
        return asarray(other, device=self.device)
    if isinstance(other, Number | Iterable):  # == would answer a plain False
        raise TypeError(f"an operand must be a real number or an array, not {type(other).__name__}")
    return NotImplemented


def _array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
    if copy is False:
        raise ValueError("copy=False, but a tensor has to be copied from its device")
    return np.asarray(to_numpy(self, "conversion to NumPy"), dtype)


def _array_namespace(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version not in _API_VERSIONS:
        raise ValueError(f"version {api_version!r} of the array API standard is not supported")
    return importlib.import_module("tenweft")


def _dlpack(
    self: Tensor,
    /,
    *,
    stream: None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Export a copy in host memory."""
    if copy is False or dl_device not in (None, _DLPACK_HOST):
        raise BufferError("a tensor can be exported only as a copy in host memory")
    return to_dlpack(self, stream, max_version)


def _dlpack_device(self: Tensor) -> tuple[int, int]:
    return _DLPACK_HOST


_ATTRIBUTES: dict[str, object] = {
    "T": property(_transpose),
    "mT": property(_matrix_transpose),
    "itemsize": property(_itemsize),
    "real": property(arrangement.conj),
    "item": _item,
    "numpy": _numpy,
    "numpy_async": _numpy_async,
    "tobytes": to_bytes,
    "tolist": _tolist,
    "to_device": _to_device,
    "_assign": _assign,
    "_operand": _operand,
    "__array__": _array,
    "__array_namespace__": _array_namespace,
    "__array_ufunc__": array_ufunc,
    "__bool__": _bool,
    "__contains__": _contains,
    "__copy__": _copy,
    "__deepcopy__": _copy,
    "__divmod__": _divmod,
    "__dlpack__": _dlpack,
    "__dlpack_device__": _dlpack_device,
    "__float__": _float,
    "__format__": _format,
    "__getitem__": getitem,
    "__index__": _index,
    "__int__": _int,
    "__iter__": _iter,
    "__len__": _len,
    "__rdivmod__": _reflected_divmod,
    "__reduce__": _reduce,
    "__repr__": _repr,
    "__round__": _round,
    **{name: getattr(each, name) for each in (arrangement, reductions) for name in each.__all__},
    **REDIRECTIONS,
}
for _name, _value in _ATTRIBUTES.items():
    setattr(Tensor, _name, _value)
