"""Optimisers with PyTorch's update rules, over nested lists, tuples and dicts of Variables."""

from typing import Any

from . import _core
from ._base.numbers import number
from ._base.tape import differentiating, refuse_differentiated
from ._base.tree import leaves, leaves_like, named_leaves, with_leaves
from ._core import Variable

__all__ = ["SGD", "AdamW", "Optimizer"]


def _variables(params: Any) -> tuple[Variable, ...]:
    if _core.recording_device():
        raise ValueError("a compiled function cannot make an optimiser: make it outside")
    found = tuple(leaves(params))
    if not found:
        raise ValueError("an optimiser needs at least one Variable")
    return found


def _numbers(**named: float) -> list[float]:
    return [number(name, value) for name, value in named.items()]


class Optimizer:
    """What SGD and AdamW share."""

    def __init__(self, params: Any, handle: "_core._Optimizer") -> None:
        self._params = with_leaves(params, leaves(params))
        self._handle = handle
        _core.optimizer_name_parameters(handle, tuple(name for name, _ in named_leaves(params)))
        state = _core.optimizer_state(handle)
        self._state = {name.removeprefix("optimizer."): x for name, x in state.items()}

    def step(self, grads: Any) -> None:
        """Update the parameters in place, given gradients in a like tree, or change nothing."""
        given = leaves_like(self._params, grads, "the gradients")
        if differentiating():
            refuse_differentiated("an optimiser's step", *leaves((self._params, given)))
        _core.optimizer_step(self._handle, given)

    @property
    def lr(self) -> float:
        """The learning rate, a float32. Setting it reaches steps that are already compiled."""
        return float(self._state["learning_rate"])

    @lr.setter
    def lr(self, lr: float) -> None:
        _core.optimizer_set_learning_rate(self._handle, number("lr", lr))

    def state(self) -> dict[str, Variable]:
        """The step count, the rate and the moments: the Variables themselves, for a checkpoint."""
        return dict(self._state)


class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        lr, momentum, decay = _numbers(lr=lr, momentum=momentum, weight_decay=weight_decay)
        handle = _core.sgd_new(_variables(params), lr, momentum, decay, nesterov)
        super().__init__(params, handle)


class AdamW(Optimizer):
    """Adam, with decoupled weight decay."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        lr, eps, decay = _numbers(lr=lr, eps=eps, weight_decay=weight_decay)
        first, second = (number("betas", beta) for beta in betas)
        super().__init__(params, _core.adamw_new(_variables(params), lr, first, second, eps, decay))


def __dir__() -> list[str]:
    return __all__
