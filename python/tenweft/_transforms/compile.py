"""Functions that are recorded once for each signature, and then replayed."""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

import numpy as np

from .. import _core
from .._base.tape import differentiating
from .._base.tree import leaves
from .._core import Device, Tensor, Variable
from .._runtime.device import DeviceLike, resolve
from .._runtime.settings import in_half_precision
from .captures import Captures, Guard, restore
from .signature import DeepSplitter, ResultSplitter, ShallowSplitter, Splitter, Tree, join

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Integer:
    """A parameter whose value is an input of the program."""

    name: str
    place: int | None  # among the positional arguments
    default: Any
    span: range

    def take(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Give the argument, and leave None in its place."""
        if self.place is not None and self.place < len(args):
            value, args[self.place] = args[self.place], None
            return value
        value = kwargs.pop(self.name, self.default)
        if value is inspect.Parameter.empty:
            raise TypeError(f"the argument {self.name!r} is missing")
        return value

    def put(self, value: Tensor, args: list[Any], kwargs: dict[str, Any]) -> None:
        if self.place is not None and self.place < len(args):
            args[self.place] = value
        else:
            kwargs[self.name] = value

    def as_tensor(self, value: Any, device: Device) -> Tensor:
        if isinstance(value, Tensor):
            return _core.alias(value)
        number = operator.index(value)
        if number not in self.span:
            wider = range(min(number, self.span.start), max(number + 1, self.span.stop))
            raise IndexError(
                f"{self.name} is {number}, which is outside {self.span}: "
                f"if it is meant, compile with integers={{{self.name!r}: {wider}}}"
            )
        return _core.index(device, number)


def _declare(function: Callable[..., Any], name: str, span: range) -> _Integer:
    if (
        not isinstance(span, range)
        or span.step != 1
        or not -(2**31) <= span.start < span.stop <= 2**31
    ):
        raise ValueError(f"{name} needs a range of int32 with step 1, not {span!r}")
    parameters = inspect.signature(function).parameters
    found = parameters.get(name)
    if found is None or found.kind in (found.VAR_POSITIONAL, found.VAR_KEYWORD):
        raise ValueError(f"the function has no parameter {name!r}")
    if found.kind is found.POSITIONAL_ONLY and found.default is not found.empty:
        raise ValueError(f"{name} is positional-only, so as an input it cannot have a default")
    place = None if found.kind is found.KEYWORD_ONLY else list(parameters).index(name)
    return _Integer(name, place, found.default, span)


@dataclass(eq=False)
class _Recording:
    program: "_core._Program"
    result: Tree
    output_count: int
    written: list[int]  # the tensor arguments that the last outputs replace
    captured: dict[int, Tensor]
    guard: Guard | None  # None if a second run could differ
    held_bytes: int = field(default=0, kw_only=True)  # the device memory that it keeps
    variables: list[Variable]  # kept alive, since the signature has their ids
    last_used: int = 0

    def run(self, tensors: list[Tensor], indices: list[Tensor]) -> Any:
        if not self.written:
            return join(self.result, _core.run(self.program, tensors + indices, self.output_count))
        if any(id(tensors[i]) in self.captured for i in self.written):
            raise ValueError(
                "a compiled function cannot change an argument that it also captures: "
                "make that a Variable"
            )
        outputs = _core.run(self.program, tensors + indices, self.output_count)
        for place in reversed(self.written):
            tensors[place]._rebind(outputs.pop())
        return join(self.result, outputs)


def _layout(splitter: Splitter, arguments: Any) -> tuple[int, Tree, list[int]]:
    """What differs once an item or an attribute of the arguments is set."""
    tree = splitter.split(arguments)
    return hash(tree), tree, [id(x) for x in splitter.tensors]


def _refuse_replaced(captures: Captures) -> None:
    replaced = [slot for slot in captures.changed() if isinstance(slot.value, Tensor)]
    for slot in replaced:
        restore(slot)
    if replaced:
        raise ValueError(
            f"a compiled function cannot replace {replaced[0].name or replaced[0].key!r}: "
            "make it a Variable and assign to that, or return the new value"
        )


@dataclass
class _Compiled:
    function: Callable[..., Any]
    integers: list[_Integer]
    device: DeviceLike
    max_programs: int
    recordings: dict[Tree, list[_Recording]] = field(default_factory=dict)
    clock: "itertools.count[int]" = field(default_factory=itertools.count)

    def call(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        numbers = [each.take(args, kwargs) for each in self.integers] if self.integers else []
        if outer := _core.recording_device():
            return self.trace(args, kwargs, self.indices(numbers, outer))
        splitter = Splitter()
        trees = tuple(map(splitter.split, args)), splitter.split(kwargs) if kwargs else (dict, ())
        tensors = splitter.tensors
        device = tensors[0].device if tensors else self.choose_device(splitter.variables, numbers)
        indices = self.indices(numbers, device) if numbers else []
        if differentiating():  # a replay's results have no history
            return self.trace(args, kwargs, indices)
        key = trees, device, device in in_half_precision, *[index.shape for index in indices]
        for recording in self.recordings.get(key, ()):
            if recording.guard and recording.guard.holds():
                break
        else:
            _refuse_arrays([*args, *kwargs.values()])
            before = device.stats()
            recording = self.record(device, trees, splitter, indices)
            recording.held_bytes = max(device.stats()["bytes_live"] - before["bytes_live"], 0)
            self.keep(key, recording, before["memory_budget"])
        recording.last_used = next(self.clock)
        return recording.run(tensors, indices)

    def choose_device(self, variables: list[Variable], numbers: list[Any]) -> Device:
        found = [each.device for each in variables or numbers if isinstance(each, Tensor)]
        return found[0] if found else resolve(self.device)

    def indices(self, numbers: list[Any], device: Device) -> list[Tensor]:
        return [each.as_tensor(n, device) for each, n in zip(self.integers, numbers, strict=True)]

    def keep(self, key: Tree, recording: _Recording, budget: int) -> None:
        """A signature has up to two recordings, so that a captured flag can alternate.

        The constants of those that are idle may take a quarter of a memory budget.
        """
        if not recording.guard:
            return
        known = self.recordings.copy()  # other threads may be calling
        by_age = operator.attrgetter("last_used")
        known[key] = sorted(known.get(key, []), key=by_age)[-1:]
        everything = sorted(itertools.chain(*known.values()), key=by_age, reverse=True)
        totals = itertools.accumulate(each.held_bytes for each in everything)
        fitting = sum(not budget or total <= budget // 4 for total in totals)
        kept = {recording, *everything[: min(self.max_programs - 1, fitting)]}
        known[key].insert(0, recording)
        self.recordings = {
            each: rest for each, group in known.items() if (rest := [r for r in group if r in kept])
        }

    def trace(self, args: list[Any], kwargs: dict[str, Any], indices: list[Tensor]) -> Any:
        for integer, index in zip(self.integers, indices, strict=True):
            integer.put(index, args, kwargs)
        return self.function(*args, **kwargs)

    def trace_checked(
        self, arguments: tuple[Any, Any], indices: list[Tensor]
    ) -> tuple[Any, Captures | None]:
        """The result, and the state that it rests on, unless the next run may rest on another."""
        roots = self.function, arguments
        shallow, deep = _layout(ShallowSplitter(), arguments), _layout(DeepSplitter(), arguments)
        before = Captures(roots)
        result = self.trace(list(arguments[0]), dict(arguments[1]), indices)
        _refuse_replaced(before)
        if _layout(ShallowSplitter(), arguments) != shallow:
            raise ValueError(
                "a compiled function cannot set the items or attributes of its arguments: "
                "keep what changes in a Variable, or return the new value"
            )
        if before.has_moved_on() or _layout(DeepSplitter(), arguments) != deep:
            return result, None
        after = Captures(roots)
        after.leave_out_written(before)
        return result, after

    def record(
        self, device: Device, trees: Tree, given: Splitter, indices: list[Tensor]
    ) -> _Recording:
        captured: dict[int, Tensor] = {}
        program = _core.record_begin(device, captured)
        try:
            inputs = [_core.record_input(device, x.dtype, x.shape) for x in given.tensors]
            bounded = [
                _core.record_index(device, index.shape, each.span[0], each.span[-1] + 1)
                for each, index in zip(self.integers, indices, strict=True)
            ]
            arguments = join((tuple, (tuple, *trees[0]), trees[1]), inputs, given.variables)
            value, captures = self.trace_checked(arguments, bounded)
            splitter = ResultSplitter()
            result = splitter.split(value)
            written = [place for place, x in enumerate(inputs) if x._version]
            outputs = splitter.tensors + [inputs[place] for place in written]
            _core.record_end(device, outputs)
            guard = Guard(captures, captured.values()) if captures else None
        finally:
            _core.record_stop(program)
        return _Recording(program, result, len(outputs), written, captured, guard, given.variables)


def _refuse_arrays(arguments: list[Any]) -> None:
    """Raise for host arrays: as constants, they would make a new recording for each batch."""
    if any(
        hasattr(type(x), "__array__") and not isinstance(x, Tensor | np.generic)
        for x in leaves(arguments)
    ):
        raise TypeError(
            "a compiled function takes tensors and hashable constants: give arrays to asarray"
        )


@overload
def compile(
    function: Callable[..., _Result],
    /,
    *,
    integers: Mapping[str, range] | None = None,
    device: DeviceLike = None,
    max_programs: int = 64,
) -> Callable[..., _Result]: ...
@overload
def compile(
    *,
    integers: Mapping[str, range] | None = None,
    device: DeviceLike = None,
    max_programs: int = 64,
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]: ...
def compile(
    function: Callable[..., Any] | None = None,
    /,
    *,
    integers: Mapping[str, range] | None = None,
    device: DeviceLike = None,
    max_programs: int = 64,
) -> Any:
    """Record the function's work at its first call, and replay that at later ones.

    New shapes, dtypes, devices, variables or constants among the arguments make a new recording,
    as does a change to what the function captures, or to the device's precision. The
    `max_programs` most recently used are kept. `integers` names the parameters that change from
    call to call within a range; the function sees them as int32 tensors. `device` is for calls in
    which no argument has one.
    """
    if max_programs < 1:
        raise ValueError(f"max_programs must be at least 1, not {max_programs}")
    if function is None:
        return functools.partial(
            compile, integers=integers, device=device, max_programs=max_programs
        )
    declared = [_declare(function, name, span) for name, span in (integers or {}).items()]
    call = _Compiled(function, declared, device, max_programs).call

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return call(list(args), kwargs)

    return compiled
