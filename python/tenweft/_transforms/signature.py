"""A compiled function's arguments or results, split into tensors and a description of the rest."""

import collections
import enum
import functools
import types
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core import Tensor, Variable

# A tag, and what it takes to rebuild the value. Equal trees stand for values that act alike.
Tree: TypeAlias = tuple[Any, ...]

_PLAIN = frozenset((type(None), bool, int, str, bytes))
_HEAP_TYPE = 1 << 9
_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)
_BASES = (object, types.SimpleNamespace, list, tuple, collections.deque, *_MAPPINGS)


# Tags, besides the types: a value that holds no tensor and is kept as it is, any other object, and
# one more reference to an earlier tensor or container.
_WHOLE, _OBJECT, _AGAIN = object(), object(), object()


class _Keyed:
    """A value that compares as its key does."""

    def __init__(self, value: Any, key: Any) -> None:
        self.value, self.key = value, key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


class _Constant(_Keyed):
    """Its key is taken when it is first compared or hashed, as an array's costs a copy."""

    def __init__(self, value: Any) -> None:
        self.value = value

    # Not cached_property: before Python 3.12 it takes a lock, which a fork can leave held.
    def __getattr__(self, name: str) -> Any:
        if name != "key":
            raise AttributeError(name)
        self.key = constant_key(self.value)
        return self.key


def constant_key(value: Any) -> Any:
    """Unlike ==, this tells 1 from True and 0.0 from -0.0, and takes one NaN for another."""
    kind = type(value)
    if isinstance(value, float | complex | np.generic):
        return kind, np.asarray(value).dtype, np.asarray(value).tobytes()
    if isinstance(value, np.ndarray):
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | set | frozenset | bytearray):
        return kind, *map(constant_key, value)
    if isinstance(value, slice):
        return kind, constant_key((value.start, value.stop, value.step))
    try:
        hash(value)
    except TypeError:
        return kind, id(value)
    return kind, value


def has_key(value: Any, key: Any) -> bool:
    """Whether `constant_key` would still give this key. It compares an array without a copy."""
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and value.dtype.kind in "biufc":
        return key[1:3] == (value.dtype, value.shape) and bool(key[3].startswith(value.data))
    return bool(constant_key(value) == key)


@functools.lru_cache(maxsize=1024)
def _native_base(kind: type) -> Any:
    """The built-in class that makes instances of `kind`, if they can be made from their parts."""
    for each in kind.__mro__:
        new = vars(each).get("__new__")
        if not each.__flags__ & _HEAP_TYPE or isinstance(new, types.BuiltinFunctionType):
            return each if each in _BASES and not issubclass(kind, enum.Enum) else None
    return None


@functools.lru_cache(maxsize=1024)
def slot_names(kind: type) -> tuple[str, ...]:
    """The attributes that instances keep outside their `__dict__`."""
    return tuple(
        name
        for each in kind.__mro__
        if "__slots__" in vars(each) or each is collections.defaultdict
        for name, member in vars(each).items()
        if isinstance(member, types.MemberDescriptorType)
    )


def _attributes(value: Any) -> dict[str, Any]:
    kind: type = type(value)
    slots = {name: getattr(value, name) for name in slot_names(kind) if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **slots}


class Splitter:
    """Describes values, and collects their tensors and Variables. A tensor is taken once."""

    __slots__ = ("_holders", "_places", "_holder_count", "_wholes", "tensors", "variables")

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.variables: list[Variable] = []
        self._places: dict[int, int] = {}  # by id, in the order in which `join` makes things
        self._holders: set[int] = set()  # the ids of tensors, and of what holds one
        self._holder_count = 0  # how often one of those has been met
        self._wholes: dict[int, Tree] = {}

    def split(self, value: Any) -> Tree:
        kind: type = type(value)
        if kind is Tensor and id(value) not in self._places:
            self._places[id(value)] = len(self._places)
            self._holder_count += 1
            self.tensors.append(value)
            return Tensor, value.shape, value.dtype, value.device
        if kind is Variable:
            return self._variable(value)
        if kind in _PLAIN:
            return _WHOLE, kind, value
        if kind is float:
            return float, value.hex()
        if kind is tuple:
            return kind, *map(self.split, value)
        if id(value) in self._places:
            self._holder_count += kind is Tensor or id(value) in self._holders
            return _AGAIN, self._places[id(value)]
        if kind is list or kind is dict or _native_base(kind):
            return self._wholes.get(id(value)) or self._container(value)
        return _WHOLE, _Constant(value)

    def _variable(self, variable: Variable) -> Tree:
        self.variables.append(variable)
        return Variable, id(variable)

    def _container(self, value: Any) -> Tree:
        kind, holder_count, place = type(value), self._holder_count, len(self._places)
        count = len(self.tensors)
        self._places[id(value)] = place
        if kind is list:
            tree: Tree = (kind, *map(self.split, value))
        else:
            tree = self._mapping(value) if kind is dict else self._object(value)
        if self._holder_count > holder_count:
            self._holders.add(id(value))
        elif kind is not list and kind is not dict:
            del self.tensors[count:]
            while len(self._places) > place:
                self._places.popitem()
            tree = self._wholes[id(value)] = _WHOLE, _Keyed(value, self._whole_key(value, tree))
        return tree

    def _whole_key(self, value: Any, tree: Tree) -> Any:
        """An object that holds no tensor compares by its contents only if it defines ==."""
        kind: Any = type(value)
        return id(value) if kind.__eq__ is object.__eq__ else tree

    def _mapping(self, mapping: Any) -> Tree:
        keys = [key if type(key) is str else _Constant(key) for key in mapping]
        return dict, tuple(keys), *map(self.split, mapping.values())

    def _object(self, value: Any) -> Tree:
        kind: type = type(value)
        base = _native_base(kind)
        items: Tree = ()
        if base in _MAPPINGS:
            items = self._mapping(dict(base.items(value)))
        elif base in (list, tuple, collections.deque):
            items = self.split(tuple(base.__iter__(value)))
        limit = value.maxlen if base is collections.deque else None
        return _OBJECT, kind, self._mapping(_attributes(value)), items, limit


class ShallowSplitter(Splitter):
    """Does not notice changes to objects that hold no tensor."""

    def _whole_key(self, value: Any, tree: Tree) -> Any:
        return id(value)


class DeepSplitter(Splitter):
    """Notices changes to any object."""

    def _whole_key(self, value: Any, tree: Tree) -> Any:
        return tree


class ResultSplitter(Splitter):
    """A Variable stands for the value that it has. An object that holds only those is kept."""

    def _variable(self, variable: Variable) -> Tree:
        self.tensors.append(variable)
        return (Variable,)


class ValueSplitter(ResultSplitter):
    """Every Variable stands for its value."""

    def _variable(self, variable: Variable) -> Tree:
        self._holder_count += 1
        return super()._variable(variable)


class _Joiner:
    def __init__(self, tensors: list[Tensor], variables: Sequence[Variable]) -> None:
        self._variables = {id(each): each for each in variables} if variables else {}
        self._tensors = iter(tensors)
        self._made: list[Any] = []

    def join(self, tree: Tree) -> Any:
        tag = tree[0]
        if tag is Tensor:
            return self._note(next(self._tensors))
        if tag is Variable:
            return self._variables[tree[1]] if tree[1:] else next(self._tensors)
        if tag is float:
            return float.fromhex(tree[1])
        if tag is _WHOLE:
            return tree[2] if len(tree) == 3 else tree[1].value
        if tag is _AGAIN:
            return self._made[tree[1]]
        if tag is tuple:
            return tuple(map(self.join, tree[1:]))
        if tag is _OBJECT:
            return self._object(*tree[1:])
        made = self._note(tag())
        if tag is list:
            made.extend(map(self.join, tree[1:]))
        else:
            made.update(self._pairs(tree))
        return made

    def _note(self, made: Any) -> Any:
        self._made.append(made)
        return made

    def _pairs(self, tree: Tree) -> list[tuple[Any, Any]]:
        keys = [key if type(key) is str else key.value for key in tree[1]]
        return list(zip(keys, map(self.join, tree[2:]), strict=True))

    def _object(self, kind: type, attributes: Tree, items: Tree, limit: int | None) -> Any:
        base, place = _native_base(kind), len(self._made)
        made = self._note(None if base is tuple else base.__new__(kind))
        if base is tuple:
            made = self._made[place] = base.__new__(kind, self.join(items))
        elif base in _MAPPINGS:
            for key, item in self._pairs(items):
                base.__setitem__(made, key, item)
        elif items:
            base.__init__(made, self.join(items), *([] if limit is None else [limit]))
        for name, attribute in self._pairs(attributes):
            if name in slot_names(kind):
                base.__setattr__(made, name, attribute)
            else:
                vars(made)[name] = attribute
        return made


def join(tree: Tree, tensors: list[Tensor], variables: Sequence[Variable] = ()) -> Any:
    """The inverse of `Splitter.split`. Lists, dicts and objects that hold tensors are made anew."""
    return tensors[0] if tree[0] is Tensor else _Joiner(tensors, variables).join(tree)
