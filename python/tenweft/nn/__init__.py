"""Functions of torch.nn.functional, with its names and argument order."""

from collections.abc import Sequence

from .. import _core
from .._base.axes import as_tuple
from .._base.dtype_names import DTypeLike
from .._base.numbers import choice, in_float32, number, rounded_like
from .._core import Tensor, apply
from .._generated import nn as _generated_nn
from .._generated.enums import PAD_MODE
from .._generated.nn import *  # noqa: F403
from .._tensor.host import asarray
from ..random import Generator, default_generator
from ._conv import avg_pool1d, avg_pool2d, conv1d, conv2d, conv3d, max_pool1d, max_pool2d
from ._image import adaptive_avg_pool2d, grid_sample, interpolate
from ._lookups import embedding, one_hot
from ._losses import cross_entropy
from ._norms import batch_norm, instance_norm, layer_norm, normalize, rms_norm

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "grid_sample",
    "instance_norm",
    "interpolate",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool1d",
    "max_pool2d",
    "normalize",
    "one_hot",
    "pad",
    "relu",
    "rms_norm",
    "rotary_embedding",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
]
__all__ += _generated_nn.__all__


def _deliver(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    if not inplace:
        return result
    if input._is_part:
        raise ValueError(
            "inplace=True would change only a copy of a part of a tensor: "
            "assign the result instead, as in x[0] = relu(x[0])"
        )
    input._rebind(result)
    return input


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """maximum(input, 0)."""
    return _deliver(_core.relu(input), input, inplace)


def leaky_relu(
    input: Tensor, negative_slope: Tensor | float = 0.01, inplace: bool = False
) -> Tensor:
    """The input, with its negative values multiplied by the slope."""
    if isinstance(negative_slope, Tensor):
        x = in_float32(input)
        result = rounded_like(_core.where(x > 0, x, x * negative_slope), input.dtype)
    else:
        result = _core.leaky_relu(input, number("negative_slope", negative_slope))
    return _deliver(result, input, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """input * sigmoid(input)."""
    return _deliver(_core.silu(input), input, inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit: exact, or approximated with "tanh"."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f'approximate must be "none" or "tanh", not {approximate!r}')
    return apply("gelu" if approximate == "none" else "gelu_tanh", input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))."""
    return _core.sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return _core.tanh(input)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * input)) / beta, or the input where beta * input passes the threshold."""
    x = in_float32(input)
    scaled = x * beta
    result = _core.where(scaled > threshold, x, _core.softplus(scaled) / beta)
    return rounded_like(result, input.dtype)


def softmax(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """Exponentials that sum to 1 along `dim`. The input is first cast to any `dtype`."""
    return _core.softmax(input if dtype is None else _core.cast(input, dtype), dim)


def log_softmax(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _core.log_softmax(input if dtype is None else _core.cast(input, dtype), dim)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias. A quantised weight is read in place."""
    if weight.ndim != 1:
        return _core.linear(input, weight, bias)
    if bias is None:
        return input @ weight
    dtype = _core.promote_types(_core.promote_types(input.dtype, weight.dtype), bias.dtype)
    return rounded_like(in_float32(input) @ in_float32(weight) + in_float32(bias), dtype)


def dropout(
    input: Tensor,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """In training, zero each element with probability `p`, and scale the rest by 1 / (1 - p)."""
    p = number("p", p)
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be from 0 to 1, not {p}")
    if not training or p == 0:
        return input if inplace else _core.alias(input)
    state = (generator or default_generator(input.device)).state
    return _deliver(_core.dropout(state, input, p), input, inplace)


def rotary_embedding(
    input: Tensor, positions: Tensor | int, frequencies: Tensor, *, interleaved: bool = False
) -> Tensor:
    """Turn pair j of the last axis by the angle position * frequencies[j].

    The positions broadcast to the other axes. Pair j is elements j and j + len(frequencies), or
    2j and 2j + 1 if interleaved. Elements past the pairs pass through.
    """
    positions = asarray(positions, device=input.device)
    return _core.rotary_embedding(input, positions, frequencies, interleaved)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    generator: Generator | None = None,
    causal_offset: Tensor | int | None = None,
    window: int | None = None,
) -> Tensor:
    """dropout(softmax(query @ key.mT * scale + mask)) @ value.

    A bool mask is true where a key is seen. Outside training, pass a `dropout_p` of 0.
    With `is_causal`, query i sees keys 0 to i + causal_offset, or the last `window` of those.
    """
    scale, dropout_p = number("scale", scale), number("dropout_p", dropout_p)
    if causal_offset is not None and not is_causal:
        raise ValueError("causal_offset needs is_causal=True")
    if window is not None and (not is_causal or window < 1):
        raise ValueError("window must be at least 1, and needs is_causal=True")
    if not enable_gqa and query.ndim > 2:
        heads = query.shape[-3]
        if any(x.ndim > 2 and 1 < x.shape[-3] < heads for x in (key, value)):
            raise ValueError(f"keys or values with fewer than {heads} heads need enable_gqa=True")
    state = (generator or default_generator(query.device)).state if dropout_p else None
    offset = None if causal_offset is None else asarray(causal_offset, device=query.device)
    options = is_causal, scale is not None, scale or 0, dropout_p, state, offset, window or 0
    return _core.scaled_dot_product_attention(query, key, value, attn_mask, *options)


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """`pad` has a before and an after per axis, from the last back. A negative width crops.

    The mode is "constant", "reflect", "replicate" or "circular".
    """
    fill = 0 if value is None else number("value", value)
    return _core.pad_last_axes(input, as_tuple(pad), choice("mode", PAD_MODE, mode), fill)


def __dir__() -> list[str]:
    return __all__
