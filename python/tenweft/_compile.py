"""Functions that are recorded once for each signature, and then replayed."""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from . import _core
from ._core import Device, Tensor, Variable
from ._device import DeviceLike, resolve
from ._tape import differentiating
from ._tree import Tree, flatten, leaves, rebuild

_Result = TypeVar("_Result")
_NO_VARIABLES = iter(list[Variable]())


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
            raise IndexError(f"{self.name} is {number}, which is outside {self.span}")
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


@dataclass
class _Recording:
    program: "_core._Program"
    result: Tree
    output_count: int
    variables: list[Variable]  # kept alive, since the signature has their ids
    last_used: int = 0


@dataclass
class _Compiled:
    function: Callable[..., Any]
    integers: list[_Integer]
    device: DeviceLike
    max_programs: int
    recordings: dict[Tree, _Recording] = field(default_factory=dict)
    clock: "itertools.count[int]" = field(default_factory=itertools.count)

    def call(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        numbers = [each.take(args, kwargs) for each in self.integers] if self.integers else []
        if outer := _core.recording_device():
            return self.trace(args, kwargs, self.indices(numbers, outer))
        if differentiating():  # a replay's results have no history
            device = self.choose_device([*leaves((args, kwargs)), *numbers])
            return self.trace(args, kwargs, self.indices(numbers, device))
        tensors: list[Tensor] = []
        variables: list[Variable] = []
        trees = (
            flatten(args, tensors, variables),
            flatten(kwargs, tensors, variables) if kwargs else (dict, ()),
        )
        device = tensors[0].device if tensors else self.choose_device([*variables, *numbers])
        indices = self.indices(numbers, device) if numbers else []
        key = trees, device, *[index.shape for index in indices]
        recording = self.find(key)
        if recording is None:
            recording = self.record(device, trees, tensors, variables, indices)
            self.keep(key, recording)
        recording.last_used = next(self.clock)
        outputs = _core.run(recording.program, tensors + indices, recording.output_count)
        return rebuild(recording.result, iter(outputs), _NO_VARIABLES)

    def choose_device(self, others: list[Any]) -> Device:
        found = [each.device for each in others if isinstance(each, Tensor)]
        return found[0] if found else resolve(self.device)

    def indices(self, numbers: list[Any], device: Device) -> list[Tensor]:
        return [each.as_tensor(n, device) for each, n in zip(self.integers, numbers, strict=True)]

    def find(self, key: Tree) -> _Recording | None:
        try:
            return self.recordings.get(key)
        except TypeError as error:
            message = f"a compiled function takes tensors and hashable constants: {error}"
            raise TypeError(message) from None

    def keep(self, key: Tree, recording: _Recording) -> None:
        known = self.recordings.copy()  # other threads may be calling
        if len(known) >= self.max_programs:
            del known[min(known, key=lambda each: known[each].last_used)]
        self.recordings = {**known, key: recording}

    def trace(self, args: list[Any], kwargs: dict[str, Any], indices: list[Tensor]) -> Any:
        for integer, index in zip(self.integers, indices, strict=True):
            integer.put(index, args, kwargs)
        return self.function(*args, **kwargs)

    def record(
        self,
        device: Device,
        trees: Tree,
        tensors: list[Tensor],
        variables: list[Variable],
        indices: list[Tensor],
    ) -> _Recording:
        program = _core.record_begin(device)
        try:
            inputs = [_core.record_input(device, x.dtype, x.shape) for x in tensors]
            bounded = [
                _core.record_index(device, index.shape, each.span[0], each.span[-1] + 1)
                for each, index in zip(self.integers, indices, strict=True)
            ]
            args, kwargs = rebuild((tuple, *trees), iter(inputs), iter(variables))
            outputs: list[Tensor] = []
            result = flatten(self.trace(args, kwargs, bounded), outputs, None)
            _core.record_end(device, outputs)
        finally:
            _core.record_stop(program)
        return _Recording(program, result, len(outputs), variables)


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
    and the `max_programs` most recently used are kept. `integers` names the parameters that change
    from call to call within a range; the function sees them as int32 tensors. `device` is for
    calls in which no argument has one.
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
