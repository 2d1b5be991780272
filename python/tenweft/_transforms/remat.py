"""Functions that are computed again in the backward pass."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from .. import _core
from .._base.tape import differentiating
from .signature import ValueSplitter, join

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def remat(fun: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`fun`, whose gradient computes what is inside it again, to save the memory of keeping that.

    It is called only once: random draws are the same both times, and assignments happen once.
    What it captures gets its gradient too.
    """

    @functools.wraps(fun)
    def marked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if not differentiating():
            return fun(*args, **kwargs)
        devices = {device for tape in differentiating() for device in tape.devices}
        marks = {device: _core.remat_begin(device) for device in devices}
        splitter = ValueSplitter()
        tree = splitter.split(fun(*args, **kwargs))
        ends = [
            _core.remat(y, marks[y.device]) if y.device in marks else y for y in splitter.tensors
        ]
        return cast("_Result", join(tree, ends))

    return marked
