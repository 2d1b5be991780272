"""The Python state that a function can read besides its arguments, and whether that has changed.

The search follows closures, defaults, and the globals and attributes that the code names.
"""

import collections
import contextlib
import dis
import functools
import inspect
import itertools
import operator
import random
import sys
import types
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Tensor
from .signature import constant_key, has_key, slot_names

_LIBRARIES = (sys.stdlib_module_names - {"__main__"}) | {"numpy", "tenweft"}
_REFLECTION = frozenset(("getattr", "vars", "__dict__", "asdict", "astuple", "attrgetter"))
_COMPARISONS = ("__eq__", "__hash__", "__repr__", "__lt__", "__le__", "__gt__", "__ge__")
_LOADS = ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")
_READS, _SIZE, _VERSION = (dict.get, getattr, operator.getitem), 3, 4  # guard.c's kinds
_ATOMS = (type(None), int, float, str, bytes, Tensor)
_METHODS = (types.MethodType, types.BuiltinMethodType)
_WRAPPERS = (functools.partial, functools.cached_property, property, staticmethod, classmethod)
_WRAPPED = ("func", "args", "keywords", "fget", "__func__")


class _Slot(NamedTuple):
    """A place that holds a value: `read(owner, key)` gives it."""

    read: Callable[[Any, Any], Any]
    owner: Any
    key: Any
    value: Any
    name: str | None  # by which code loads it; None for a container's item


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _is_made(method: Any) -> bool:
    """Whether `dataclass` wrote the method."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code is not None and code.co_filename == "<string>"


def _same(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, int | float | str | np.generic) and _keys_match(a, b))


def _keys_match(a: Any, b: Any) -> bool:
    return type(a) is type(b) and bool(constant_key(a) == constant_key(b))


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


def _draw_state(generator: Any) -> str:
    if isinstance(generator, random.SystemRandom):
        return repr(generator.random())
    if isinstance(generator, random.Random):
        return repr(generator.getstate())
    if isinstance(generator, np.random.RandomState):
        _, words, *place = generator.get_state()
        return repr((np.asarray(words).tobytes(), place))
    return repr(generator.bit_generator.state)


class Captures:
    """What can be reached from some functions and objects, as it is now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.slots: list[_Slot] = []
        self.sizes: list[tuple[Collection[Any], int]] = []
        self.contents: list[tuple[Any, Any]] = []  # arrays and sets, each with its key
        self._draws: list[tuple[Any, str]] = []
        self._has_iterator = False
        self._codes: list[types.CodeType] = []
        self._names: set[str] = set()
        self._unnamed: list[_Slot] = []  # attributes that no code has named so far
        self._seen: dict[int, Any] = {}
        self._pending = list(roots)
        self._fields: set[str] = set()  # that the generated methods of dataclasses read
        self._search()
        self._search_fields()

    def _search(self) -> None:
        self._follow_names()
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            self._follow_names()

    def _search_fields(self) -> None:
        """Generated methods cannot compare two arrays, so data in a field needs no watching."""
        codes, known = len(self._codes), len(self.contents)
        while not self._fields <= self._names:
            self._names |= self._fields
            self._search()
        if len(self._codes) == codes:
            self.contents[known:] = [
                (value, key)
                for value, key in self.contents[known:]
                if not isinstance(value, np.ndarray) or value.size == 1
            ]

    def _follow_names(self) -> None:
        waiting, self._unnamed = self._unnamed, []
        reflects = not _REFLECTION.isdisjoint(self._names)
        for slot in waiting:
            if slot.name in self._names or (reflects and not str(slot.name).startswith("__")):
                self._add(slot)
            else:
                self._unnamed.append(slot)

    def _add(self, slot: _Slot) -> None:
        self.slots.append(slot)
        self._pending.append(slot.value)

    def _add_named(self, members: dict[str, Any], names: set[str]) -> None:
        for name in names:
            self._add(_Slot(dict.get, members, name, members[name], name))

    def _visit(self, value: Any) -> None:
        if isinstance(value, _ATOMS) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            self._function(value)
        elif isinstance(value, types.ModuleType):
            self._module(value)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, random.Random) or _is_numpy_generator(value):
            self._draws.append((value, _draw_state(value)))
        elif isinstance(value, _WRAPPERS):
            self._pending += [getattr(value, name, None) for name in _WRAPPED]
        elif isinstance(value, _METHODS):
            self._pending += [value.__self__, getattr(value, "__func__", None)]
        else:
            self._contents(value)
            self._instance(value)

    def _function(self, function: types.FunctionType) -> None:
        self._pending.append(vars(function).get("__wrapped__"))
        if _is_library(function.__globals__.get("__name__")):
            return
        codes = list(_codes_in(function.__code__))
        names = {name for code in codes for name in code.co_names}
        self._codes += codes
        self._names |= names
        self._add_named(function.__globals__, names & function.__globals__.keys())
        self._add_named(vars(function), vars(function).keys() - {"__wrapped__"})
        self._pending += [function.__defaults__, function.__kwdefaults__]
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with contextlib.suppress(ValueError):  # it is not bound yet
                self._add(_Slot(getattr, cell, "cell_contents", cell.cell_contents, name))

    def _module(self, module: types.ModuleType) -> None:
        members = vars(module)
        if not _is_library(module.__name__) or module.__name__ in ("random", "numpy.random"):
            self._unnamed += [_Slot(dict.get, members, k, v, k) for k, v in list(members.items())]
        elif module is np and "random" in members:
            self._unnamed.append(_Slot(dict.get, members, "random", np.random, "random"))

    def _class(self, kind: type) -> None:
        for members in (vars(each) for each in kind.__mro__ if not _is_library(each.__module__)):
            for name, member in list(members.items()):
                if name in _COMPARISONS and "__dataclass_fields__" in members and _is_made(member):
                    self._fields.update(members["__dataclass_fields__"])
                elif name.startswith("__") and name != "__init__" and callable(member):
                    self._pending.append(member)  # an operator calls it without its name
                else:
                    self._unnamed.append(_Slot(operator.getitem, members, name, member, name))

    def _contents(self, value: Any) -> None:
        if isinstance(value, dict):
            self.sizes.append((value, len(value)))
            for key, item in list(dict.items(value)):
                self._add(_Slot(dict.get, value, key, item, None))
        elif isinstance(value, list | collections.deque):
            self.sizes.append((value, len(value)))
            for place, item in enumerate(list(value)):
                self._add(_Slot(operator.getitem, value, place, item, None))
        elif isinstance(value, tuple | frozenset):
            self._pending += value
        elif isinstance(value, np.ndarray | set | bytearray):
            self.contents.append((value, constant_key(value)))
        elif isinstance(value, Iterator):
            self._has_iterator = True

    def _instance(self, value: Any) -> None:
        kind: type = type(value)
        self._pending.append(kind)
        members = getattr(value, "__dict__", None)
        slots = [
            _Slot(getattr, value, name, getattr(value, name), name)
            for name in slot_names(kind)
            if hasattr(value, name)
        ]
        if isinstance(members, dict):
            self.sizes.append((members, len(members)))
            slots += [_Slot(dict.get, members, k, v, k) for k, v in list(members.items())]
        # A library's containers, and custom_vjp, read their attributes in unsearched code.
        if _is_library(kind.__module__) and (callable(value) or isinstance(value, Collection)):
            self._names.update(slot.key for slot in slots)
        self._unnamed += slots

    def changed(self) -> list[_Slot]:
        """The slots that hold something else by now."""
        return [slot for slot in self.slots if not _holds(slot)]

    def _changed_containers(self) -> set[int]:
        return {
            *(id(slot.owner) for slot in self.changed() if slot.name is None),
            *(id(each) for each, size in self.sizes if len(each) != size),
            *(id(each) for each, key in self.contents if constant_key(each) != key),
        }

    def has_moved_on(self) -> bool:
        """Whether the code changed state that it also uses, so that its next run may differ."""
        if self._has_iterator and "next" in self._names:
            return True
        if any(_draw_state(generator) != state for generator, state in self._draws):
            return True
        if any(any(self._uses(slot.name)) for slot in self.changed() if slot.name):
            return True
        for container in self._changed_containers():
            names = {slot.name for slot in self.slots if id(slot.value) == container}
            uses = [use for name in names if name for use in self._uses(name)]
            if any(uses) or not uses:
                return True
        return False

    def _uses(self, name: str) -> Iterator[bool]:
        """For each load of the name, whether it may do more than count or log."""
        for code in self._codes:
            steps = list(dis.get_instructions(code)) if _mentions(code, name) else []
            for at, step in enumerate(steps):
                if step.opname in _LOADS and step.argval == name:
                    yield not _only_writes(name, steps[at + 1 : at + 5])

    def leave_out_written(self, before: "Captures") -> None:
        """Drop the counts and logs that the code has written to since `before`."""
        places = {(id(slot.owner), slot.key) for slot in before.changed()}
        logs = before._changed_containers()
        self.slots = [
            slot
            for slot in self.slots
            if (id(slot.owner), slot.key) not in places
            and (slot.name or id(slot.owner) not in logs)
        ]
        self.sizes = [pair for pair in self.sizes if id(pair[0]) not in logs]
        self.contents = [pair for pair in self.contents if id(pair[0]) not in logs]


def _mentions(code: types.CodeType, name: str) -> bool:
    return name in (*code.co_names, *code.co_freevars, *code.co_cellvars)


def _only_writes(name: str, rest: list[dis.Instruction]) -> bool:
    """Whether the steps after a load are `name.append(x)`, `name[0] += x` or `name += 1`."""
    if rest[0].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return rest[0].argval in ("append", "add", "extend")
    if rest[0].opname not in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return False
    return rest[1].opname in ("COPY", "DUP_TOP_TWO", "STORE_SUBSCR") or any(
        step.opname.startswith("STORE") and step.argval == name for step in rest[2:]
    )


def _is_numpy_generator(value: Any) -> bool:
    return type(value).__module__.startswith("numpy.random") and isinstance(
        value, np.random.Generator | np.random.RandomState
    )


def _holds(slot: _Slot) -> bool:
    try:
        return _same(slot.value, slot.read(slot.owner, slot.key))
    except (AttributeError, LookupError, ValueError):
        return False


def restore(slot: _Slot) -> None:
    """Put back what the slot held."""
    with contextlib.suppress(TypeError, IndexError):
        (setattr if slot.read is getattr else operator.setitem)(slot.owner, slot.key, slot.value)


class Guard:
    """Tells whether captured state and tensors are as they were."""

    def __init__(self, captures: Captures, tensors: Iterable[Tensor]) -> None:
        self._slots, self._contents = captures.slots, captures.contents
        sizes = [(_SIZE, each, None, size) for each, size in captures.sizes]
        versions = [(_VERSION, x, None, x._version) for x in tensors]
        places = [(_READS.index(s.read), s.owner, s.key, s.value) for s in captures.slots]
        self._counts = tuple(itertools.chain(*sizes, *versions))
        self._all = tuple(itertools.chain(self._counts, *places))

    def holds(self) -> bool:
        if self._contents and not all(has_key(each, key) for each, key in self._contents):
            return False
        if _core.unchanged(self._all):
            return True
        # A number may have been replaced with an equal one.
        return _core.unchanged(self._counts) and all(map(_holds, self._slots))
