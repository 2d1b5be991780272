"""What to write in place of the names and arguments of NumPy and PyTorch that tenweft lacks."""

from typing import Any, NoReturn

from .._base.dtype_names import NEAREST, lacks

_ARGUMENTS = {
    "dim": "write axis=",
    "keepdim": "write keepdims=",
    "unbiased": "write ddof=1 for a sample, and leave it out for a population",
    "descending": "write tw.argsort(x, descending=True)",
    "start_dim": "write x.reshape(len(x), -1) to keep the first axis",
    "end_dim": "write x.reshape(-1, x.shape[-1]) to keep the last axis",
    "out": "write y = x.{method}(...), or y[...] = x.{method}(...)",
    "where": "pick the elements first, with x[mask] or tw.where(mask, x, fill)",
    "initial": "combine that value with the result",
    "mean": "leave it out",
    "order": "tensors have no fields, so leave it out",
    "casting": "ask tw.can_cast first",
}
_DEFAULTS = {"out": None, "order": None, "where": True, "casting": "unsafe", "subok": True}

_METHODS = {
    "view": "x.reshape(shape), or for other bits tw.from_bytes(x.tobytes(), dtype, shape)",
    "permute": "x.transpose(axes)",
    "t": "x.T",
    "unsqueeze": "tw.expand_dims(x, axis)",
    "expand": "tw.broadcast_to(x, shape)",
    "contiguous": "x alone: any tensor can be reshaped",
    "clone": "x.copy()",
    "clamp": "x.clip(min, max)",
    "numel": "x.size",
    "dim": "x.ndim",
    "flat": "x.ravel()",
    "to": "x.astype(dtype) or x.to_device(device)",
    "type": "x.astype(dtype)",
    "cpu": 'x.numpy(), or x.to_device("cpu")',
    "cuda": 'x.to_device("gpu")',
    "float": "x.astype(tw.float32)",
    "double": "x.astype(tw.float32)",
    "half": "x.astype(tw.float16)",
    "int": "x.astype(tw.int32)",
    "long": "x.astype(tw.int32)",
    "bool": "x.astype(tw.bool)",
    "detach": "tw.stop_gradient(x)",
    **dict.fromkeys(("backward", "grad", "requires_grad", "requires_grad_"), "tw.grad(f)(x)"),
    "sort": "x = tw.sort(x)",
    "fill": "x[...] = value",
    "masked_fill": "tw.where(mask, value, x)",
    "gather": "tw.take_along_axis(x, indices, axis=axis)",
    "softmax": "tw.nn.softmax(x, dim)",
    "norm": "tw.linalg.vector_norm(x)",
    "matmul": "x @ y",
    "pow": "x ** y",
    "chunk": "tw.split(x, count, axis)",
    "topk": "tw.topk(x, k)",
    **{name: f"tw.{name}(x)" for name in ("abs", "exp", "log", "relu", "sigmoid", "sqrt", "tanh")},
}
_FUNCTIONS = {
    "tensor": "tw.asarray(data)",
    "from_numpy": "tw.asarray(array)",
    "ndarray": "tw.Tensor",
    "cat": "tw.concatenate(tensors, axis)",
    "append": "tw.concatenate([x, more], axis)",
    "clamp": "tw.clip(x, min, max)",
    "rand": "tw.random.uniform(shape)",
    "randn": "tw.random.normal(shape)",
    "softmax": "tw.nn.softmax(x, dim)",
    "no_grad": "nothing: only tw.grad keeps what a gradient needs",
    "double": "tw.float32",
    "long": "tw.int32",
    **{
        name: f"np.{name}, on the host" for name in ("allclose", "array_equal", "isclose", "median")
    },
}


def refuse(method: str, others: dict[str, Any], **given: Any) -> None:
    """Raise for an argument that would be ignored. NumPy passes some with their defaults."""
    for name, value in (others | given).items():
        default = _DEFAULTS.get(name, ...)
        if value is default or (isinstance(value, str) and value == default):
            continue
        advice = f": {_ARGUMENTS[name].format(method=method)}" if name in _ARGUMENTS else ""
        raise TypeError(f"{method} takes no {name}={advice}")


class _Redirection:
    """A missing attribute. A `__getattr__` would slow the lookup of all the others."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(f"a tensor has no {self._name}: write {_METHODS[self._name]}")


REDIRECTIONS = {name: _Redirection(name) for name in _METHODS}


def missing_name(name: str) -> NoReturn:
    """The package's `__getattr__`."""
    if name in NEAREST:
        raise AttributeError(lacks(name))
    advice = f": write {_FUNCTIONS[name]}" if name in _FUNCTIONS else ""
    raise AttributeError(f"module 'tenweft' has no attribute {name!r}{advice}")
