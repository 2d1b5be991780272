"""Losses, for tenweft.nn."""

from .. import _core
from .._base.numbers import number
from .._core import Tensor

_REDUCTIONS = ("mean", "sum", "none")  # in C's order


def _reduction(name: str) -> int:
    if name not in _REDUCTIONS:
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {name!r}')
    return _REDUCTIONS.index(name)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The loss of logits [batch, classes, ...] against integer labels or probabilities."""
    kind, smoothing = _reduction(reduction), number("label_smoothing", label_smoothing)
    if ignore_index >= 0 and getattr(target, "shape", None) == input.shape:
        raise ValueError("ignore_index needs integer labels, not probabilities")
    return _core.cross_entropy(input, target, kind, ignore_index, smoothing, weight)


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The squared differences."""
    return _core.mse_loss(input, target, _reduction(reduction))
