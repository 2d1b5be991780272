"""Reverse-mode gradients of functions, with JAX's signatures."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.axes import as_tuple, is_several
from .._base.tape import Tape, backward_pass, differentiating, run_rule
from .._base.tree import leaves, leaves_like, map_leaves, with_leaves
from .._core import Device, Tensor, Variable
from .._runtime.device import eval
from .._tensor.host import asarray, move
from .compile import compile
from .signature import ValueSplitter, join


def is_float(x: Any) -> bool:
    """Whether this is a tensor that can have a gradient."""
    return isinstance(x, Tensor) and x.dtype in (_core.float32, _core.float16, _core.bfloat16)


def _as_input(x: Any, device: Device | None) -> Tensor:
    tensor = asarray(x, device=device) if isinstance(x, float | np.ndarray | np.generic) else x
    if not isinstance(tensor, Tensor) or not is_float(tensor):
        kind = tensor.dtype.name if isinstance(tensor, Tensor) else type(x).__name__
        raise TypeError(f"only floats have gradients, and an argument holds {kind}")
    return tensor


@contextlib.contextmanager
def _watching(primals: Any, others: Any = None) -> Iterator[tuple[list[Tensor], Tape]]:
    """Give the leaves as new tensors, whose history lasts through any read, and their tape."""
    device = next((x.device for x in leaves((primals, others)) if isinstance(x, Tensor)), None)
    inputs: list[Tensor] = []
    tape = Tape()
    differentiating().append(tape)
    try:
        for leaf in leaves(primals):
            inputs.append(_core.watch(_as_input(leaf, device)))  # noqa: PERF401 - undone one by one
        tape.devices.update(x.device for x in inputs)
        yield inputs, tape
    finally:
        differentiating().pop()
        for x in inputs:
            _core.unwatch(x.device)


def _call(fun: Callable[..., Any], has_aux: bool, args: Any, kwargs: Any) -> tuple[Any, Any]:
    result = fun(*args, **kwargs)
    if not has_aux:
        return result, None
    if not isinstance(result, list | tuple) or len(result) != 2:
        raise TypeError("with has_aux, the function must return a pair: (output, aux)")
    return result[0], result[1]


class _Substitutions(threading.local):
    def __init__(self) -> None:
        self.stand_ins: dict[int, Tensor] = {}  # by the id of a Variable
        self.origins: dict[int, tuple[Tensor, Variable]] = {}  # by the id of an argument


_substitutions = _Substitutions()


def _variable_behind(leaf: Any) -> Variable | None:
    if isinstance(leaf, Variable):
        return leaf
    origin = _substitutions.origins.get(id(leaf))
    return origin[1] if origin and not leaf._version else None


@contextlib.contextmanager
def _substituting(primals: Any, inputs: list[Tensor]) -> Iterator[Any]:
    """Give the inputs as other objects, which `+=` may rebind. Variables read as their inputs."""
    arguments = [_core.alias(x) for x in inputs]
    outer = _substitutions.stand_ins, _substitutions.origins
    stand_ins, origins = dict(outer[0]), dict(outer[1])
    for leaf, watched, argument in zip(leaves(primals), inputs, arguments, strict=True):
        if (variable := _variable_behind(leaf)) is not None:
            stand_ins[id(variable)] = watched
            origins[id(argument)] = argument, variable
    try:
        _substitutions.stand_ins, _substitutions.origins = stand_ins, origins
        _core.set_stand_ins(stand_ins)
        yield with_leaves(primals, arguments)
    finally:
        _substitutions.stand_ins, _substitutions.origins = outer
        _core.set_stand_ins(outer[0])


def _backward(
    tape: Tape, outputs: list[Tensor], cotangents: list[Tensor], inputs: list[Tensor]
) -> list[Tensor]:
    if not inputs:
        return []
    tensors = (*outputs, *cotangents, *inputs)
    devices = sorted(tape.devices.union(x.device for x in tensors), key=id)
    for outer in differentiating():
        outer.devices.update(devices)
    with backward_pass(tape):
        return _core.vjp(tensors, len(outputs), tuple(devices), run_rule)


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    given = as_tuple(argnums)
    if not all(-count <= i < count for i in given):
        raise TypeError(f"argnums is {argnums}, but there are {count} positional arguments")
    positions = [i % count for i in given]
    if len(set(positions)) != len(positions):
        raise ValueError(f"argnums names an argument twice: {argnums}")
    return positions


def _seed(loss: Any) -> Tensor:
    if not is_float(loss) or loss.shape != ():
        kind = (
            f"{loss.dtype.name} {loss.shape}" if isinstance(loss, Tensor) else type(loss).__name__
        )
        raise TypeError(f"grad needs a function that returns a float scalar, not {kind}")
    return _core.ones(loss.device, _core.float32, ())


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `fun`'s result and `grad`'s gradient. With `has_aux`, a pair first."""
    return scaled_value_and_grad(fun, argnums, has_aux, None)


def scaled_value_and_grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
    get_scale: Callable[[], Tensor] | None,
) -> Callable[..., tuple[Any, Any]]:
    """The same. With a scale, the backward pass starts from that, and its results undo it."""

    @functools.wraps(fun)
    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))
        primals = tuple(args[i] for i in positions)
        with _watching(primals, args) as (inputs, tape):
            with _substituting(primals, inputs) as arguments:
                watched = dict(zip(positions, arguments, strict=True))
                given = [watched.get(*each) for each in enumerate(args)]
                loss, aux = _call(fun, has_aux, given, kwargs)
            seed = _seed(loss) * get_scale() if get_scale else _seed(loss)
            grads = with_leaves(primals, _backward(tape, [loss], [seed], inputs))
        if get_scale:
            scale = get_scale()
            grads = map_leaves(lambda x: _core.cast(x, _core.float32) / scale, grads)
        value = (loss, aux) if has_aux else loss
        return value, grads if is_several(argnums) else grads[0]

    return evaluate


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of `fun`, a float scalar, by the arguments `argnums`.

    Those are trees of floats, and each gradient is a like tree. `fun` sees a Variable there as its
    value, and reading it through a closure counts too. With `has_aux`, `fun` returns (loss, aux),
    and the result is (gradient, aux).
    """
    both = value_and_grad(fun, argnums, has_aux)

    @functools.wraps(fun)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return gradient


def _as_cotangent(output: Tensor, given: Any) -> Tensor:
    if given is None:
        return _core.zeros(output.device, _core.float32, output.shape)
    cotangent = _core.cast(asarray(given, device=output.device), _core.float32)
    if cotangent.shape != output.shape:
        raise ValueError(f"a cotangent has shape {cotangent.shape}, and its output {output.shape}")
    return cotangent


class _Pullback:
    """Turns cotangents of a function's outputs into those of its arguments."""

    def __init__(self, inputs: Any, outputs: Any, tape: Tape) -> None:
        self._inputs = inputs
        self._outputs = map_leaves(lambda y: _core.alias(y) if is_float(y) else False, outputs)
        floats = list(filter(is_float, leaves(self._outputs)))
        self._backward = functools.partial(_backward, tape, floats)
        self._replay: Callable[..., Any] = functools.partial(self._backward, inputs=leaves(inputs))
        # Running a gradient may drop the history that it came from, so later calls replay it.
        if len(tape.devices.union(x.device for x in (*floats, *leaves(inputs)))) == 1:
            self._replay = compile(self._replay)

    def __call__(self, cotangent: Any, /) -> Any:
        given = leaves_like(self._outputs, cotangent, "the cotangent")
        pairs = zip(leaves(self._outputs), given, strict=True)
        cotangents = [_as_cotangent(y, g) for y, g in pairs if is_float(y)]
        if not cotangents:
            return with_leaves(self._inputs, self._backward(cotangents, leaves(self._inputs)))
        return with_leaves(self._inputs, self._replay(cotangents))


def _refuse_hidden(outputs: Any) -> None:
    """Raise if an output hides tensors inside an object, as no cotangent could match them."""
    for leaf in leaves(outputs):
        splitter = ValueSplitter()
        splitter.split(leaf)
        if not isinstance(leaf, Tensor) and any(map(is_float, splitter.tensors)):
            raise TypeError(
                f"vjp: return tensors in lists, tuples or dicts, not in a {type(leaf).__name__}"
            )


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Give fun(*primals), a function from its cotangent to a tuple of theirs, and any aux."""
    with _watching(primals) as (inputs, tape):
        with _substituting(primals, inputs) as arguments:
            outputs, aux = _call(fun, has_aux, arguments, {})
        _refuse_hidden(outputs)
        # Once the watch ends, a backward pass has to start on its inputs' device.
        ends = map_leaves(
            lambda y: move(y, inputs[0].device) if inputs and is_float(y) else y, outputs
        )
        if not _core.recording_device():
            # What is computed while watched keeps its history when it is read later.
            eval(*[x for x in leaves((outputs, ends, aux)) if isinstance(x, Tensor)])
    pullback = _Pullback(with_leaves(primals, inputs), ends, tape)
    return (outputs, pullback, aux) if has_aux else (outputs, pullback)


def stop_gradient(x: Any) -> Any:
    """The tensor, or the container or object of them, as a constant."""
    splitter = ValueSplitter()
    tree = splitter.split(x)
    return join(tree, [_core.stop_gradient(t) if is_float(t) else t for t in splitter.tensors])
