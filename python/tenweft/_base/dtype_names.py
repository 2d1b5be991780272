"""The other names of a dtype. Importing this module gives DType the methods that know them."""

from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._core import DType

DTypeLike: TypeAlias = DType | str | type | np.dtype[Any]

NAMED = {each.name: each for each in vars(_core).values() if isinstance(each, DType)}

# Python's types name no width, so they get the dtypes that Python's numbers get.
_PYTHON_TYPES = {
    float: _core.float32,
    "float": _core.float32,
    int: _core.int32,
    "int": _core.int32,
}
_IN_NUMPY = {
    NAMED[name]: np.dtype(name)
    for name in ("float32", "float16", "int32", "uint32", "uint8", "bool")
}
NEAREST = {
    **dict.fromkeys(("float64", "float96", "float128"), "float32"),
    **dict.fromkeys(("int64", "int16", "int8", "uint16"), "int32"),
    "uint64": "uint32",
}


def _name_of(given: object) -> str | None:
    """NumPy's name for what stands for a dtype."""
    if isinstance(given, str) and given in NAMED:
        return given
    try:
        return np.dtype(given).name if isinstance(given, str | type | np.dtype) else None
    except (TypeError, ValueError, SyntaxError):  # the last, from a text with commas
        return None


def lacks(name: str) -> str:
    """What to write for one of `NEAREST`."""
    return f"tenweft has no {name}: write {NEAREST[name]}"


def as_dtype(given: DTypeLike) -> DType:
    """The dtype for itself, its name, NumPy's dtype or scalar type, or bool, int or float."""
    if isinstance(given, DType):
        return given
    if isinstance(given, str | type) and given in _PYTHON_TYPES:
        return _PYTHON_TYPES[given]
    name = _name_of(given)
    if name in NEAREST:
        raise TypeError(lacks(name))
    if name not in NAMED:
        raise TypeError(
            f'expected a tenweft dtype such as tenweft.float32, np.float32 or "float32", '
            f"not {given!r}"
        )
    return NAMED[name]


def _compare(self: DType, other: object, equal: bool) -> Any:
    name = _name_of(other)
    return NotImplemented if name is None else (name == self.name) == bool(equal)


def _numpy_dtype(self: DType) -> np.dtype[Any]:
    """NumPy's dtype, by which NumPy takes this one as its own."""
    if self not in _IN_NUMPY:
        raise AttributeError(f"NumPy has no {self.name}")
    return _IN_NUMPY[self]


def _itemsize(self: DType) -> int:
    """The bytes of one element."""
    if self not in _IN_NUMPY and self is not _core.bfloat16:
        raise AttributeError(f"{self.name} stores blocks, so it has no itemsize: write x.nbytes")
    return 2 if self is _core.bfloat16 else _IN_NUMPY[self].itemsize


def _kind(self: DType) -> str:
    """NumPy's letter: 'b', 'i', 'u' or 'f'. A block format holds floats."""
    return _IN_NUMPY[self].kind if self in _IN_NUMPY else "f"


for _name, _value in {
    "_of": staticmethod(as_dtype),
    "_compare": _compare,
    "dtype": property(_numpy_dtype),
    "itemsize": property(_itemsize),
    "kind": property(_kind),
}.items():
    setattr(DType, _name, _value)
