"""Reverse-mode gradients of functions, with JAX's signatures."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _core
from ._compile import compile
from ._core import Device, Tensor
from ._device import eval
from ._host import asarray
from ._tape import Rule, differentiating, run_rule
from ._tree import leaves, leaves_like, map_leaves, with_leaves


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
def _watching(primals: Any, others: Any = None) -> Iterator[tuple[list[Tensor], list[Rule]]]:
    """Give the leaves as new tensors, whose history lasts through any read, and their tape."""
    device = next((x.device for x in leaves((primals, others)) if isinstance(x, Tensor)), None)
    inputs: list[Tensor] = []
    tape: list[Rule] = []
    differentiating().append(tape)
    try:
        for leaf in leaves(primals):
            inputs.append(_core.watch(_as_input(leaf, device)))  # noqa: PERF401 - undone one by one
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


def _lend(model: Any, inputs: list[Tensor]) -> Any:
    """The inputs as other objects, which `+=` may rebind."""
    return with_leaves(model, [_core.alias(x) for x in inputs])


def _pull(outputs: list[Tensor], cotangents: list[Tensor], inputs: list[Tensor]) -> list[Tensor]:
    if not inputs:
        return []
    return _core.vjp(outputs, cotangents, inputs, run_rule)


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    given = [operator.index(i) for i in (argnums if isinstance(argnums, Sequence) else [argnums])]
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

    @functools.wraps(fun)
    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))
        primals = tuple(args[i] for i in positions)
        with _watching(primals, args) as (inputs, _):
            watched = dict(zip(positions, _lend(primals, inputs), strict=True))
            loss, aux = _call(
                fun, has_aux, [watched.get(*each) for each in enumerate(args)], kwargs
            )
            grads = with_leaves(primals, _pull([loss], [_seed(loss)], inputs))
        value = (loss, aux) if has_aux else loss
        return value, grads if isinstance(argnums, Sequence) else grads[0]

    return evaluate


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of `fun`, a float scalar, by the arguments `argnums`.

    Those are trees of floats, and each gradient is a like tree. `fun` sees a Variable there as its
    value. With `has_aux`, `fun` returns (loss, aux), and the result is (gradient, aux).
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

    def __init__(self, inputs: Any, outputs: Any, tape: list[Rule]) -> None:
        self._inputs = inputs
        self._outputs = map_leaves(lambda y: _core.alias(y) if is_float(y) else False, outputs)
        self._tape = tape
        self._pull = functools.partial(_pull, list(filter(is_float, leaves(self._outputs))))
        # Running a gradient may drop the history that it came from, so later calls replay it.
        self._replay = compile(functools.partial(self._pull, inputs=leaves(inputs)))

    def __call__(self, cotangent: Any, /) -> Any:
        given = leaves_like(self._outputs, cotangent, "the cotangent")
        pairs = zip(leaves(self._outputs), given, strict=True)
        cotangents = [_as_cotangent(y, g) for y, g in pairs if is_float(y)]
        if not cotangents:
            return with_leaves(self._inputs, self._pull(cotangents, leaves(self._inputs)))
        return with_leaves(self._inputs, self._replay(cotangents))


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Give fun(*primals), a function from its cotangent to a tuple of theirs, and any aux."""
    with _watching(primals) as (inputs, tape):
        outputs, aux = _call(fun, has_aux, _lend(primals, inputs), {})
        if not _core.recording_device():
            # What is computed while watched keeps its history when it is read later.
            eval(*[x for x in leaves((outputs, aux)) if isinstance(x, Tensor)])
    pullback = _Pullback(with_leaves(primals, inputs), outputs, tape)
    return (outputs, pullback, aux) if has_aux else (outputs, pullback)


def stop_gradient(x: Any) -> Any:
    """The tensor, or tree of them, as a constant."""
    return map_leaves(lambda leaf: _core.stop_gradient(leaf) if is_float(leaf) else leaf, x)
