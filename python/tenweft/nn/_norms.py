"""Normalisation, for tenweft.nn."""

from typing import cast

from .. import _core
from .._base.axes import Ints, as_tuple
from .._base.numbers import number
from .._core import Tensor, Variable
from .._tensor.dtypes import finfo


def _count_axes(input: Tensor, normalized_shape: Ints) -> int:
    shape = as_tuple(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(f"the input's shape {input.shape} must end in normalized_shape, {shape}")
    return len(shape)


def layer_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last axes a mean of 0 and a variance of 1, then scale and shift."""
    return _core.layer_norm(
        input, _count_axes(input, normalized_shape), weight, bias, number("eps", eps)
    )


def rms_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide by the root mean square of the last axes. `eps` is by default float32's."""
    axes = _count_axes(input, normalized_shape)
    chosen = finfo(_core.float32).eps if eps is None else number("eps", eps)
    return _core.rms_norm(input, axes, weight, chosen)


def _to_update(
    mean: Tensor | None, variance: Tensor | None
) -> tuple[Variable | None, Variable | None]:
    running = [x for x in (mean, variance) if x is not None]
    if running and not _core.recording_device():
        _core.eval(running)  # training never reads them, so their updates would pile up
    # The call refuses a tensor that is not a Variable.
    return cast("tuple[Variable | None, Variable | None]", (mean, variance))


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel. Training uses the batch's statistics, and updates the Variables."""
    momentum, eps = number("momentum", momentum), number("eps", eps)
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("batch_norm needs running_mean and running_var unless it is training")
        return _core.batch_norm(input, running_mean, running_var, weight, bias, eps)
    mean, variance = _to_update(running_mean, running_var)
    return _core.batch_norm_training(input, mean, variance, weight, bias, momentum, eps)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample, and update any Variables; or normalise by those."""
    momentum, eps = number("momentum", momentum), number("eps", eps)
    if not use_input_stats:
        if running_mean is None or running_var is None:
            raise ValueError("instance_norm needs running_mean and running_var, or use_input_stats")
        return _core.batch_norm(input, running_mean, running_var, weight, bias, eps)
    mean, variance = _to_update(running_mean, running_var)
    return _core.instance_norm(input, mean, variance, weight, bias, momentum, eps)


def normalize(input: Tensor, p: float = 2.0, dim: Ints = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` if that is greater."""
    return _core.normalize(input, number("p", p), as_tuple(dim), number("eps", eps))
