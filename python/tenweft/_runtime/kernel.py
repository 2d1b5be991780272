"""Custom WGSL kernels."""

import itertools
from collections.abc import Sequence
from typing import overload

from .. import _core
from .._base.axes import as_tuple
from .._core import Tensor, Variable
from .device import DeviceLike, resolve

_Grid = int | Sequence[int] | None


class Kernel:
    """Compiled WGSL, which `kernel` makes. A call is lazy, like an op."""

    def __init__(self, handle: "_core._Kernel", *, is_body: bool) -> None:
        self._handle = handle
        self._is_body = is_body

    @overload
    def __call__(self, *args: Tensor | float, out: Tensor, grid: _Grid = None) -> Tensor: ...
    @overload
    def __call__(
        self, *args: Tensor | float, out: Sequence[Tensor], grid: _Grid = None
    ) -> tuple[Tensor, ...]: ...
    def __call__(
        self, *args: Tensor | float, out: Tensor | Sequence[Tensor], grid: _Grid = None
    ) -> Tensor | tuple[Tensor, ...]:
        """Run on the inputs and then the scalars, and give the outputs.

        `out` is what each output holds at the start. A Variable there is updated and returned; a
        tensor stays as it is. A body's `grid` is by default the size of the first output.
        """
        starts = [out] if isinstance(out, Tensor) else list(out)
        count = len(list(itertools.takewhile(lambda arg: isinstance(arg, Tensor), args)))
        inputs = [arg for arg in args if isinstance(arg, Tensor)]
        if len(inputs) != count:
            raise TypeError("a kernel takes its input tensors first, and then numbers")
        scalars = tuple(float(arg) for arg in args[count:])
        results = _core.run_kernel(self._handle, starts, inputs, scalars, self._grid(grid, starts))
        outputs = tuple(map(_deliver, starts, results))
        return outputs[0] if isinstance(out, Tensor) else outputs

    def _grid(self, grid: _Grid, starts: list[Tensor]) -> Sequence[int]:
        if grid is not None:
            return as_tuple(grid)
        if not self._is_body or not starts or not isinstance(starts[0], Tensor):
            raise TypeError("grid can be left out only for a body, with a tensor in out")
        return (starts[0].size,)


def _deliver(start: Tensor, result: Tensor) -> Tensor:
    if not isinstance(start, Variable):
        return result
    start.assign(result)
    return start


def kernel(
    source: str,
    /,
    *,
    outputs: str,
    inputs: str = "",
    scalars: str = "",
    entry: str | None = None,
    writes_all: bool = False,
    tune_workgroup: bool = False,
    device: DeviceLike = None,
) -> Kernel:
    """Compile statements that run at each point of a grid, or with `entry` a whole shader.

    `outputs`, `inputs` and `scalars` are lists such as "x: f32, ids: i32". With `writes_all`, the
    outputs' starting values are not computed. `tune_workgroup` declares WORKGROUP_SIZE for a whole
    shader, and leaves it to the tuner. Bad WGSL raises ValueError with its line and column.
    """
    handle = _core.make_kernel(
        resolve(device), outputs, inputs, scalars, source, entry, writes_all, tune_workgroup
    )
    return Kernel(handle, is_body=entry is None)
