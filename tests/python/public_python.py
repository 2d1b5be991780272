"""The package's public names, as the lines of tests/api/python.txt."""

import ast
import dataclasses
import inspect

import tenweft as tw
from command import ROOT

STUB = ast.parse((ROOT / "python/tenweft/_core.pyi").read_text())
# The library makes these, so their constructors are private.
MADE_FOR_THE_USER = (tw.Device, tw.Kernel, tw.Profile, tw.optim.Optimizer)


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(inspect.Signature(parameters))


def stub_signature(method):
    if any(getattr(decorator, "id", "") == "property" for decorator in method.decorator_list):
        return ""
    for argument in ast.walk(method.args):
        argument.annotation = None
    return f"({ast.unparse(method.args)})"


def native_members(kind):
    """Those that the class really has. Only the stub knows the signatures of those in C."""
    [stub] = [n for n in STUB.body if isinstance(n, ast.ClassDef) and n.name == kind.__name__]
    known = {n.name: stub_signature(n) for n in stub.body if isinstance(n, ast.FunctionDef)}
    wanted = [n for n in vars(kind) if n[0] != "_" or (n.startswith("__") and n in known)]
    return {name: known.get(name, "") for name in wanted}


def members(kind):
    if dataclasses.is_dataclass(kind):
        return {field.name: "" for field in dataclasses.fields(kind)}
    if kind in (tw.Device, tw.DType, tw.Tensor, tw.Variable):
        return native_members(kind)
    found = dict.fromkeys(inspect.get_annotations(kind)) | dict(vars(kind))
    return {
        name: signature(value) if inspect.isfunction(value) else ""
        for name, value in found.items()
        if name[0] != "_" or name in ("__init__", "__call__")
    }


def class_lines(path, kind):
    bases = ", ".join(base.__name__ for base in kind.__bases__ if base is not object)
    yield f"{path}: class {bases}".strip()
    for name, text in members(kind).items():
        if kind not in MADE_FOR_THE_USER or name not in ("__init__", "__new__"):
            yield f"{path}.{name}{text}"


def module_lines(prefix, module):
    for name in {*module.__all__, *(name for name in dir(module) if name[0] != "_")}:
        path, value = prefix + name, getattr(module, name)
        if inspect.ismodule(value):
            yield from module_lines(f"{path}.", value)
        elif inspect.isclass(value):
            yield from class_lines(path, value)
        else:
            yield path + (signature(value) if callable(value) else f": {type(value).__name__}")


def lines():
    return [
        *module_lines("", tw),
        *(f"{name}: str" for name in ("__version__", "__array_api_version__") if hasattr(tw, name)),
        *(f"stats()[{key!r}]" for key in tw.stats("cpu")),
        *(f"Device.info()[{key!r}]" for key in tw.open_device("cpu").info()),
    ]
