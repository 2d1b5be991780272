"""The array API standard's `linalg` extension, without the functions that factor a matrix."""

from ._generated import linalg as _generated
from ._generated.linalg import *  # noqa: F403
from ._generated.ops import matmul, vecdot
from ._ops.linalg import matrix_transpose, tensordot

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]
__all__ += _generated.__all__
