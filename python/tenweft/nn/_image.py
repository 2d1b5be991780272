"""Resizing and sampling, for tenweft.nn."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.axes import Ints, is_several, pair
from .._base.numbers import choice, number
from .._core import Tensor
from .._generated.enums import GRID_PADDING, INTERPOLATION, SAMPLING

_MODES = {name.replace("_", "-"): value for name, value in INTERPOLATION.items()}


def _per_axis(name: str, given: Any, axes: int) -> tuple[Any, ...]:
    values = tuple(given) if type(given) is tuple or is_several(given) else (given,) * axes
    if len(values) != axes and axes > 0:
        raise ValueError(f"{name} must be a number or a sequence of {axes}, not {given!r}")
    return values


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the one to three axes after the channels, to a size or by a factor.

    The mode is "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic" or "area".
    """
    axes = input.ndim - 2
    sizes = () if size is None else _per_axis("size", size, axes)
    depth = height = width = 0.0
    if scale_factor is not None:
        factors = _per_axis("scale_factor", scale_factor, axes)
        depth, height, width = (0, 0, 0, *[number("scale_factor", f) for f in factors])[-3:]
    flags = bool(align_corners), bool(recompute_scale_factor), antialias
    kind = choice("mode", _MODES, mode)
    return _core.interpolate(input, sizes, kind, depth, height, width, *flags)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read the input at the points of a grid, whose last axis holds x, y and z from -1 to 1.

    The mode is "bilinear", "nearest" or "bicubic"; the padding "zeros", "border" or "reflection".
    """
    modes = choice("mode", SAMPLING, mode), choice("padding_mode", GRID_PADDING, padding_mode)
    return _core.grid_sample(input, grid, *modes, bool(align_corners))


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """Means over windows that cover the last two axes evenly. A size of None keeps the input's."""
    given = _per_axis("output_size", output_size, 2)
    kept = (1, 1, *input.shape)[-2:]
    sizes = [kept[i] if size is None else size for i, size in enumerate(given)]
    return _core.adaptive_avg_pool2d(input, pair("output_size", sizes))
