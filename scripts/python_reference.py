"""Prints docs/reference/python.md from the built package, and fails if a name has no docstring.

The package is imported, since its classes get methods from C and at import.
"""

import ast
import dataclasses
import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NoReturn

import tenweft as tw
from tenweft._tensor.habits import REDIRECTIONS

INTRODUCTION = """# Python reference

`make docs` writes this page from the package. Start with [the guide](../guide/python.md).
The types are in the package, for your editor."""

# With the records, these are the classes whose constructors are public.
CONSTRUCTED = (tw.Variable, tw.custom_vjp, tw.optim.AdamW, tw.optim.SGD, tw.random.Generator)

undocumented: list[str] = []


class Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def untyped(parameter: inspect.Parameter) -> inspect.Parameter:
    default = parameter.default
    default = Verbatim(default.name) if isinstance(default, tw.DType) else default
    return parameter.replace(annotation=parameter.empty, default=default)


def is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or issubclass(cls, tuple)


def parameters(value: Any, is_method: bool) -> str:
    is_private = inspect.isclass(value) and not (value in CONSTRUCTED or is_record(value))
    if is_private or not callable(value):
        return ""
    given = list(inspect.signature(value).parameters.values())[is_method:]
    taken = [each for each in given if each.annotation is not NoReturn]  # those are only refused
    return str(inspect.Signature([untyped(parameter) for parameter in taken]))


def description(name: str, value: object) -> str:
    text = value.__doc__ or ""
    if not text or text.startswith(f"{name}("):  # A record makes one up from its fields.
        undocumented.append(name)
    return " ".join(text.split())


def entry(name: str, value: object, is_method: bool = False) -> str:
    prefix = "async " if inspect.iscoroutinefunction(value) else ""
    return f"- `{prefix}{name}{parameters(value, is_method)}`: {description(name, value)}"


def attributes(cls: type) -> list[str]:
    """Those that it sets on `self`."""
    constructor = vars(cls).get("__init__")
    if is_record(cls) or not inspect.isfunction(constructor):
        return []
    nodes = ast.walk(ast.parse(inspect.getsource(cls)))
    targets = (n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
    stored = {target.attr for target in targets if ast.unparse(target.value) == "self"}
    return sorted(name for name in stored if name[0] != "_" and not hasattr(cls, name))


def listed(title: str, names: list[str]) -> str:
    return f"{title}: {', '.join(f'`{name}`' for name in names)}."


def members(cls: type) -> Iterator[str]:
    if names := attributes(cls):
        yield listed("- Attributes", names)
    for name, value in sorted(vars(cls).items()):
        is_public = name[0] != "_" or (name == "__call__" and value.__doc__)
        is_member = inspect.isroutine(value) or inspect.isdatadescriptor(value)
        is_field = name in getattr(cls, "_fields", ())
        if is_public and is_member and not is_field and value not in REDIRECTIONS.values():
            yield entry(name, value, is_method=True)


def section(module: ModuleType) -> Iterator[str]:
    public = {name: getattr(module, name) for name in sorted(module.__all__)}
    modules = {name: value for name, value in public.items() if inspect.ismodule(value)}
    yield f"\n## {module.__name__}\n\n{description(module.__name__, module)}\n"
    if constants := [n for n, value in public.items() if not callable(value) and n not in modules]:
        yield listed("Constants", constants) + "\n"
    yield from (entry(name, value) for name, value in public.items() if inspect.isroutine(value))
    for name, value in public.items():
        if inspect.isclass(value):
            yield entry(name, value).replace("- ", "- class ", 1)
            yield from (f"  {line}" for line in members(value))
    for inner in modules.values():
        yield from section(inner)


def main() -> None:
    print(INTRODUCTION, *section(tw), sep="\n")
    if undocumented:
        sys.exit(f"These have no docstring: {', '.join(undocumented)}")


if __name__ == "__main__":
    main()
