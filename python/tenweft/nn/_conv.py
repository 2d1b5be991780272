"""Convolution and pooling, for tenweft.nn."""

from .. import _core
from .._base.axes import Ints, pair, per_axis
from .._core import Tensor


def _pad_by_name(
    x: Tensor, weight: Tensor, name: str, stride: Ints, dilation: Ints, axes: int
) -> tuple[Tensor, Ints]:
    """The input and the padding. Where "same" is uneven, the input gets the rest at its end."""
    if name not in ("valid", "same"):
        raise ValueError(f'padding must be "valid", "same" or sizes, not {name!r}')
    if name == "valid" or min(x.ndim, weight.ndim) <= axes:
        return x, 0
    if set(per_axis("stride", stride, axes)) != {1}:
        raise ValueError('padding="same" needs a stride of 1')
    steps = per_axis("dilation", dilation, axes)
    totals = [steps[i] * (size - 1) for i, size in enumerate(weight.shape[-axes:])]
    widths = [0, 0] * (x.ndim - axes) + [width for total in totals for width in (0, total % 2)]
    return _core.pad(x, widths, 0) if any(widths) else x, [total // 2 for total in totals]


def _convolve(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
) -> Tensor:
    if isinstance(padding, str):
        x, padding = _pad_by_name(x, weight, padding, stride, dilation, axes)
    if axes == 3:
        named = ("stride", stride), ("padding", padding), ("dilation", dilation)
        stride, padding, dilation = (per_axis(name, sizes, 3) for name, sizes in named)
        return _core.conv3d(x, weight, bias, stride, padding, dilation, groups)
    steps = pair("stride", stride, axes), pair("padding", padding, axes)
    function = _core.conv1d if axes == 1 else _core.conv2d
    return function(x, weight, bias, *steps, pair("dilation", dilation, axes), groups)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate [batch, channels, length] with [out channels, channels / groups, length]."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The same as `conv1d`, over height and width."""
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """The same as `conv1d`, over depth, height and width."""
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


def _window(
    size: Ints, stride: Ints | None, padding: Ints, axes: int = 2
) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int]]:
    steps = (0, 0) if stride is None else pair("stride", stride, axes)
    if stride is not None and min(steps) < 1:
        raise ValueError(f"stride must be at least 1, not {stride}")
    return pair("kernel_size", size, axes), steps, pair("padding", padding, axes)


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The same as `max_pool2d`, over the last axis."""
    (size, _), steps, widths = _window(kernel_size, stride, padding, 1)
    return _core.max_pool1d(input, size, steps, widths, pair("dilation", dilation, 1), ceil_mode)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The same as `avg_pool2d`, over the last axis."""
    (size, _), steps, widths = _window(kernel_size, stride, padding, 1)
    return _core.avg_pool1d(input, size, steps, widths, ceil_mode, count_include_pad)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The maximum of each window. The stride is by default the window's size."""
    window = _window(kernel_size, stride, padding)
    return _core.max_pool2d(input, *window, pair("dilation", dilation), ceil_mode)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window. The stride is by default the window's size."""
    if divisor_override == 0:
        raise ValueError("divisor_override cannot be 0")
    window = _window(kernel_size, stride, padding)
    divisor = divisor_override or 0
    return _core.avg_pool2d(input, *window, (1, 1), ceil_mode, count_include_pad, divisor)
