"""Losses, for tenweft.nn."""

from .. import _core
from .._base.numbers import choice, number
from .._core import Tensor
from .._generated.enums import REDUCTION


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
    kind = choice("reduction", REDUCTION, reduction)
    smoothing = number("label_smoothing", label_smoothing)
    if ignore_index >= 0 and getattr(target, "shape", None) == input.shape:
        raise ValueError("ignore_index needs integer labels, not probabilities")
    return _core.cross_entropy(input, target, weight, kind, ignore_index, smoothing)
