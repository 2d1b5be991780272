"""Products of matrices, vectors and tensors."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import numpy.typing as npt

from .. import _core
from .._base.axes import as_tuple, is_several
from .._core import Tensor
from .._runtime.device import DeviceLike, resolve
from .._tensor.host import as_numpy, check_fits_float32


def _packed(data: npt.ArrayLike) -> npt.NDArray[np.float32]:
    array = check_fits_float32(as_numpy(data))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"matmul_streamed needs real numbers, not {array.dtype}")
    return np.require(array, np.float32, ["C", "A"])


def matmul_streamed(
    a: npt.ArrayLike, b: npt.ArrayLike, /, *, device: DeviceLike = None
) -> npt.NDArray[np.float32]:
    """a @ b for matrices in host memory, in tiles that fit the device and its memory budget."""
    left, right = (_packed(x) for x in (a, b))
    if left.ndim != 2 or right.ndim != 2 or left.shape[1] != right.shape[0]:
        raise ValueError(f"shapes {left.shape} and {right.shape} are not (m, k) and (k, n)")
    (m, k), n = left.shape, right.shape[1]
    out = np.empty((m, n), np.float32)
    addresses = [x.__array_interface__["data"][0] for x in (left, right, out)]
    _core.matmul_streamed(resolve(device), (m, n, k), *addresses)
    return out


def einsum(subscripts: str, /, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Sum products over named axes, as in "...qd,...kd->...qk". The operands may be one list."""
    if not isinstance(subscripts, str):
        raise TypeError("einsum takes a string of subscripts first; sublists are not supported")
    if not operands:
        raise ValueError("einsum needs at least one operand")
    is_list = len(operands) == 1 and isinstance(operands[0], list | tuple)
    return _core.einsum(subscripts, cast("Sequence[Tensor]", operands[0] if is_list else operands))


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Swap the last two axes."""
    return _core.transpose(x, -2, -1)


def tensordot(
    x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """Sum products over pairs of axes: those listed, or x1's last `axes` with x2's first."""
    if is_several(axes):
        first, second = axes
    elif (count := as_tuple(axes)[0]) < 0:  # type: ignore[arg-type]
        raise ValueError(f"tensordot cannot sum over {axes} axes")
    else:
        first, second = range(-count, 0), range(count)
    return _core.tensordot(x1, x2, as_tuple(first), as_tuple(second))
