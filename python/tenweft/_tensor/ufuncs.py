"""NumPy's ufuncs on tensors, as in np.exp(x) or array + x."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Tensor
from .._generated import ops
from .._ops import numpy_names
from .host import asarray, to_numpy

_OPS: dict[np.ufunc, Callable[..., Tensor]] = {
    getattr(np, name): getattr(module, name)
    for module in (ops, numpy_names)
    for name in module.__all__
    if isinstance(vars(np).get(name), np.ufunc)
}


def _on_host(value: Any, action: str) -> Any:
    return to_numpy(value, action) if isinstance(value, Tensor) else value


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """A plain call of one that tenweft has gives a tensor. Any other runs on copies in NumPy."""
    if method == "__call__" and not options and ufunc in _OPS:
        plain = Tensor | int | float
        operands = (x if isinstance(x, plain) else asarray(x, device=self.device) for x in inputs)
        return _OPS[ufunc](*operands)
    name = f"np.{ufunc.__name__}"
    written = (*options.get("out", ()), *(inputs[:1] if method == "at" else ()))
    if any(isinstance(x, Tensor) for x in written):
        raise TypeError(f"{name} cannot write into a tensor: write y = {name}(...) without out=")
    return getattr(ufunc, method)(
        *(_on_host(x, name) for x in inputs),
        **{key: _on_host(value, name) for key, value in options.items()},
    )
