"""Functions with a gradient of their own."""

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._base.tape import differentiating, register
from .._base.tree import leaves, leaves_like, map_leaves, with_leaves
from .._core import Tensor
from .._tensor.host import asarray
from .grad import is_float, stop_gradient


def _pack(tensors: list[Tensor]) -> Tensor:
    """Several outputs as one, so that their rule runs once, with all its cotangents."""
    if len(tensors) == 1:
        return tensors[0]
    return _core.concat(
        [_core.reshape(_core.cast(x, _core.float32), (x.size,)) for x in tensors], 0
    )


def _unpack(packed: Tensor, model: Any) -> Any:
    """The tree `model`, with the parts of `packed` for its floats."""
    items = leaves(model)
    places = [i for i, x in enumerate(items) if is_float(x)]
    start = 0
    for i in places:
        like = items[i]
        part = packed if len(places) == 1 else packed[start : start + like.size]
        items[i] = _core.cast(_core.reshape(part, like.shape), like.dtype)
        start += like.size
    return with_leaves(model, items)


def _attach(outputs: Any, primals: Any, backward: Callable[[Any], Any]) -> Any:
    inputs = leaves(primals)
    floats = [y for y in leaves(outputs) if is_float(y)]
    if not floats:
        return outputs

    def rule(cotangent: Tensor) -> list[Tensor | None]:
        given = leaves_like(primals, backward(_unpack(cotangent, outputs)), "the result of bwd")
        return [
            None if g is None else _core.alias(asarray(g, device=x.device))
            for x, g in zip(inputs, given, strict=True)
            if is_float(x)
        ]

    packed = _core.custom_gradient(_pack(floats), list(filter(is_float, inputs)), register(rule))
    return _unpack(packed, outputs)


class custom_vjp:  # noqa: N801 - JAX's name
    """Decorate a function, such as one that calls a kernel, whose gradient `defvjp` then gives."""

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        if any(i < 0 for i in nondiff_argnums):
            raise ValueError(f"nondiff_argnums count from 0, and so cannot be {nondiff_argnums}")
        functools.update_wrapper(self, fun)
        self._fun = fun
        self._static = sorted(nondiff_argnums)
        self._pair: tuple[Callable[..., Any], Callable[..., Any]] | None = None
        self._thread = threading.local()

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives (output, residuals), and `bwd(residuals, cotangent)` a tuple.

        That has a gradient, or None, for each argument. Those in `nondiff_argnums` are left out of
        it, and come first among `bwd`'s own.
        """
        self._pair = fwd, bwd

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # fwd may call this function: each order of differentiation needs the rule once.
        depth = getattr(self._thread, "depth", 0)
        if depth >= len(differentiating()):
            return self._fun(*args, **kwargs)
        self._thread.depth = depth + 1
        try:
            return self._forward(self._positional(args, kwargs))
        finally:
            self._thread.depth = depth

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        bound = inspect.signature(self._fun).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError("a custom_vjp function cannot have keyword-only arguments")
        return bound.args

    def _forward(self, args: tuple[Any, ...]) -> Any:
        if self._pair is None:
            raise AttributeError("a custom_vjp function needs defvjp before it is differentiated")
        fwd, bwd = self._pair
        static = [args[i] for i in self._static]
        args = tuple(
            x if i in self._static else map_leaves(_own_node, x) for i, x in enumerate(args)
        )
        primals = tuple(x for i, x in enumerate(args) if i not in self._static)
        # No gradient passes through the last order's fwd, so it may read values to the host.
        lend = _constants if self._thread.depth == len(differentiating()) else _snapshot
        result = fwd(*[x if i in self._static else lend(x) for i, x in enumerate(args)])
        if not isinstance(result, list | tuple) or len(result) != 2:
            raise TypeError("fwd must return a pair: (output, residuals)")
        return _attach(result[0], primals, functools.partial(bwd, *static, _snapshot(result[1])))


def _own_node(x: Any) -> Any:
    """The value as a node of its own, so that a closure over `x` cannot pass for the argument."""
    if not isinstance(x, Tensor):
        return x
    if not _core.is_watched(x):
        return _core.alias(x)
    node = _core.watch(x)
    _core.unwatch(x.device)
    return node


def _constants(tree: Any) -> Any:
    return map_leaves(lambda x: stop_gradient(x) if isinstance(x, Tensor) else x, _snapshot(tree))


def _snapshot(tree: Any) -> Any:
    """The values now, whatever `+=` or an assignment does later."""
    return with_leaves(tree, [_core.alias(x) if isinstance(x, Tensor) else x for x in leaves(tree)])
