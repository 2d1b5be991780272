"""Products of matrices, vectors and tensors."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from .. import _core
from .._base.axes import as_tuple, distinct, is_several, normalize
from .._base.numbers import in_float32
from .._core import Tensor
from .._runtime.device import DeviceLike, resolve
from .._tensor.dtypes import isdtype
from .._tensor.host import as_numpy, check_fits_float32
from .manipulation import moveaxis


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


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Swap the last two axes."""
    return _core.transpose(x, -2, -1)


def _as_matrix(x: Tensor, summed: Sequence[int]) -> tuple[Tensor, list[int]]:
    """A matrix with the summed axes in its columns, and the sizes that make up its rows."""
    kept = [axis for axis in range(x.ndim) if axis not in summed]
    sizes = [x.shape[axis] for axis in kept]
    shape = (math.prod(sizes), math.prod(x.shape[axis] for axis in summed))
    return _core.reshape(_core.permute(x, [*kept, *summed]), shape), sizes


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
    left, right = distinct(first, x1.ndim), distinct(second, x2.ndim)
    if [x1.shape[axis] for axis in left] != [x2.shape[axis] for axis in right]:
        raise ValueError(f"axes {left} of {x1.shape} do not match axes {right} of {x2.shape}")
    (a, rows), (b, columns) = _as_matrix(x1, left), _as_matrix(x2, right)
    return _core.reshape(_core.matmul(a, matrix_transpose(b)), rows + columns)


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Dot products along an axis. The other axes broadcast."""
    if x1.shape[normalize(axis, x1.ndim)] != x2.shape[normalize(axis, x2.ndim)]:
        raise ValueError(f"shapes {x1.shape} and {x2.shape} differ on axis {axis}")
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    dtype = _core.promote_types(a.dtype, b.dtype)
    if isdtype(dtype, "integral"):  # matmul notices a product that does not fit, and * wraps
        totals = _core.matmul(_core.expand_dims(a, -2), _core.expand_dims(b, -1))
        return _core.reshape(totals, totals.shape[:-2])
    return _core.cast(_core.sum(in_float32(a) * in_float32(b), (-1,), False), dtype)
