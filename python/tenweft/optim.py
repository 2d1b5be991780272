"""Optimisers with PyTorch's update rules, over nested lists, tuples and dicts of Variables."""

import functools
import operator
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._base.numbers import number
from ._base.tape import differentiating, refuse_differentiated
from ._base.tree import leaves, leaves_like, named_leaves, with_leaves
from ._core import Tensor, Variable
from ._transforms.grad import scaled_value_and_grad

__all__ = ["SGD", "AdamW", "LossScale", "Optimizer", "Schedule", "clip_by_global_norm"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A rate that rises from 0 over `warmup_steps` updates.

    With `total_steps`, it then falls along a cosine to `final_ratio` of itself, and stays there.
    """

    warmup_steps: int = 0
    total_steps: int | None = None
    final_ratio: float = 0.0


@dataclass(frozen=True)
class LossScale:
    """Dynamic loss scaling, for the gradients of the optimiser's `value_and_grad`.

    An update whose gradients are not finite is skipped, and the scale backs off. It grows after
    `growth_interval` updates in a row.
    """

    initial: float = 65536.0
    growth_factor: float = 2.0
    backoff_factor: float = 0.5
    growth_interval: int = 2000


def _positive(name: str, value: float | None) -> float:
    """The number, or for None the 0 that stands for it in C."""
    if value is not None and not number(name, value) > 0:
        raise ValueError(f"{name} must be above 0, not {value}")
    return 0 if value is None else number(name, value)


def _step_options(
    schedule: Schedule | None, accumulate: int, max_norm: float | None, scale: LossScale | None
) -> tuple[float, ...]:
    """The fields of tnw_step_options."""
    for name, given, kind in (("schedule", schedule, Schedule), ("loss_scale", scale, LossScale)):
        if given is not None and not isinstance(given, kind):
            raise TypeError(f"{name} must be an optim.{kind.__name__}, not {given!r}")
    schedule, rules = schedule or Schedule(), scale or LossScale()
    return (
        operator.index(accumulate),
        schedule.warmup_steps,
        _positive("total_steps", schedule.total_steps),
        schedule.final_ratio,
        _positive("max_grad_norm", max_norm),
        _positive("loss_scale", scale.initial if scale else None),
        rules.growth_factor,
        rules.backoff_factor,
        rules.growth_interval,
    )


def _packed(settings: Mapping[str, Any], frozen: bool = False) -> tuple[float, ...]:
    """The fields of tnw_parameter_group."""
    first, second = (number("betas", beta) for beta in settings.get("betas", (0, 0)))
    lr, decay, eps, momentum = (
        number(name, settings.get(name, 0)) for name in ("lr", "weight_decay", "eps", "momentum")
    )
    return lr, decay, first, second, eps, momentum, settings.get("nesterov", False), frozen


def _checked_group(group: Any, defaults: dict[str, Any]) -> Mapping[str, Any]:
    if not isinstance(group, Mapping) or "params" not in group:
        raise TypeError('groups must be a list of dicts, each with "params"')
    for key in group.keys() - {"params", *defaults}:
        raise TypeError(f"a group cannot set {key!r}, only {', '.join(defaults)}")
    return group


def _group_numbers(variables: list[Any], members: list[Any], frozen: Any) -> list[int]:
    """For each variable its group's number from 1, or 0. The frozen ones are the last group."""
    numbers = dict.fromkeys(map(id, variables), 0)
    for i, tree in enumerate([*members, frozen], 1):
        for key in map(id, leaves(tree)):
            if key not in numbers:
                raise ValueError("groups and frozen must hold Variables that are among params")
            if 0 < numbers[key] < i <= len(members):
                raise ValueError("a parameter is in two groups")
            numbers[key] = i
    return [numbers[id(x)] for x in variables]


class Optimizer:
    """What SGD and AdamW share. A Variable that is in `params` twice is tied.

    groups: dicts of "params" and of settings for those alone, such as "lr" and "weight_decay".
    frozen: Variables of `params` that never change. They have no state, and need no gradient.
    accumulate: every nth call of `step` updates, with the mean of their gradients.
    max_grad_norm: each update's gradients are clipped to this 2-norm.
    """

    def __init__(
        self,
        params: Any,
        defaults: dict[str, Any],
        groups: Sequence[Mapping[str, Any]],
        frozen: Any,
        options: tuple[float, ...],
        scales_loss: bool,
    ) -> None:
        if _core.recording_device():
            raise ValueError("a compiled function cannot make an optimiser: make it outside")
        variables = leaves(params)
        if not variables:
            raise ValueError("an optimiser needs at least one Variable")
        groups = [_checked_group(group, defaults) for group in groups]
        numbers = _group_numbers(variables, [group["params"] for group in groups], frozen)
        packed = (*(_packed({**defaults, **x}) for x in [{}, *groups]), _packed(defaults, True))
        self._handle = handle = _core.optimizer_new(
            isinstance(self, AdamW), tuple(variables), bytes(array("i", numbers)), packed, options
        )
        self._params = with_leaves(params, variables)
        self._frozen = {i: variables[i] for i, n in enumerate(numbers) if n > len(groups)}
        self._scales_loss = scales_loss
        _core.optimizer_name_parameters(handle, tuple(name for name, _ in named_leaves(params)))
        state = _core.optimizer_state(handle)
        self._state = {name.removeprefix("optimizer."): x for name, x in state.items()}

    def value_and_grad(
        self, fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
    ) -> Callable[..., tuple[Any, Any]]:
        """As `tw.value_and_grad`, with loss scaling if the optimiser has that.

        The backward pass then works on scaled numbers, and this gives the true loss, and the true
        gradients in float32.
        """
        get_scale = functools.partial(_core.optimizer_loss_scale, self._handle)
        return scaled_value_and_grad(
            fun, argnums, has_aux, get_scale if self._scales_loss else None
        )

    def step(self, grads: Any) -> None:
        """Update the parameters in place, given gradients in a like tree, or change nothing."""
        given = leaves_like(self._params, grads, "the gradients")
        if differentiating():
            refuse_differentiated("an optimiser's step", *leaves((self._params, given)))
        # Any tensor can stand for a frozen parameter's gradient.
        _core.optimizer_step(self._handle, [self._frozen.get(*each) for each in enumerate(given)])

    @property
    def lr(self) -> float:
        """The learning rate before the schedule, a float32. Groups' rates keep their ratio to it.

        Setting it reaches steps that are already compiled.
        """
        return float(self._state["learning_rate"])

    @lr.setter
    def lr(self, lr: float) -> None:
        _core.optimizer_set_learning_rate(self._handle, number("lr", lr))

    def current_lr(self) -> Tensor:
        """The rate of the next update, after the schedule."""
        return _core.optimizer_current_rate(self._handle)

    def grad_norm(self) -> Tensor:
        """The latest step's norm before clipping. It needs `max_grad_norm` or `loss_scale`."""
        return _core.optimizer_grad_norm(self._handle)

    def state(self) -> dict[str, Variable]:
        """The step count, the rate and the rest: the Variables themselves, for a checkpoint."""
        return dict(self._state)


class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum. `Optimizer` has the last keywords."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        groups: Sequence[Mapping[str, Any]] = (),
        frozen: Any = None,
        schedule: Schedule | None = None,
        accumulate: int = 1,
        max_grad_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        own = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "nesterov": nesterov}
        options = _step_options(schedule, accumulate, max_grad_norm, loss_scale)
        super().__init__(params, own, groups, frozen, options, loss_scale is not None)


class AdamW(Optimizer):
    """Adam, with decoupled weight decay. `Optimizer` has the last keywords."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        *,
        groups: Sequence[Mapping[str, Any]] = (),
        frozen: Any = None,
        schedule: Schedule | None = None,
        accumulate: int = 1,
        max_grad_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        own = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        options = _step_options(schedule, accumulate, max_grad_norm, loss_scale)
        super().__init__(params, own, groups, frozen, options, loss_scale is not None)


def clip_by_global_norm(grads: Any, max_norm: float) -> tuple[Any, Tensor]:
    """The tree of gradients, scaled down if their 2-norm is over `max_norm`; and that norm.

    The norm is worked out in float32. With accumulation or tied parameters, use the optimiser's
    `max_grad_norm`, which clips the sums.
    """
    given = leaves(grads)
    if not given:
        raise ValueError("clip_by_global_norm needs at least one gradient")
    *clipped, norm = _core.clip_by_global_norm(given, number("max_norm", max_norm))
    return with_leaves(grads, clipped), norm


def __dir__() -> list[str]:
    return __all__
