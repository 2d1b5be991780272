"""Emits the C functions of tenweft._core, their stubs, and the public Python functions."""

import json
import re

from .headers import Headers
from .signature import REQUIRED, Parameter
from .table import Argument, Function, Public

NOTICE = "Generated from api/ops.py and the C headers. Do not edit."

# A module imports those of these names that it uses.
IMPORTS = {
    "collections.abc": ["Sequence"],
    "..": ["_core"],
    ".._base.axes": ["Ints", "as_int", "as_tuple", "or_all", "pair", "per_axis"],
    ".._base.dtype_names": ["DTypeLike"],
    ".._base.numbers": ["Operand", "choice", "number"],
    ".._core": ["Device", "Tensor", "Variable"],
    ".._runtime.device": ["DeviceLike", "resolve"],
    "..random": ["Generator", "default_generator"],
    ".": ["enums"],
}

# ---- tenweft._core ----

_C_FUNCTION = """
static PyObject *call_{name}(PyObject *Py_UNUSED(module), PyObject *const *args,
                             Py_ssize_t count) {{
    call c;
    if (!{begin}(&c, "{letters}", args, count))
        return NULL;
    {body}
}}
"""

_C_FILE = """/* {notice} */
#include "core.h"

_Static_assert({most} <= MAX_ARGUMENTS, "an op has more arguments than a call holds");
{functions}
bool add_generated_functions(PyObject *module) {{
    static PyMethodDef functions[] = {{
{rows}        {{0}}}};
    return PyModule_AddFunctions(module, functions) == 0;
}}
"""


def _c_statements(function: Function) -> list[str]:
    statements, passed = [], []
    if function.options:
        statements.append(f"{function.options} options = {function.options.upper()}_INIT;")
    for i, argument in enumerate(function.arguments):
        values = [value.replace("$", f"c.args[{i}]") for value in argument.kind.python.to_c]
        if not argument.field:
            passed += values
        elif argument.field.length:
            statements += [f"options.{argument.c_name}[{j}] = {v};" for j, v in enumerate(values)]
        else:
            statements.append(f"options.{argument.c_name} = {values[0]};")
    passed += ["&options"] if function.options else []
    count = function.result_count
    if count > 1:
        statements.append(f"tnw_tensor *results[{count}] = {{0}};")
        passed += [f"&results[{i}]" for i in range(count)]
    call = f"tnw_{function.name}({', '.join(passed)})"
    if function.waits:
        declared = "tnw_status outcome;" if count > 1 else "tnw_tensor *outcome;"
        statements += [declared, f"WITHOUT_GIL(outcome = {call});"]
        call = "outcome"
    if count > 1:
        return [*statements, f"return finish_results(&c, {call}, results, {count});"]
    finish = "finish_part" if function.is_part else "finish_call"
    return [*statements, f"return {finish}(&c, {call});"]


def _c_function(function: Function) -> str:
    letters = "".join(a.kind.python.letters[a.is_nullable] for a in function.arguments)
    body = "\n    ".join(_c_statements(function))
    begin = "begin_call" if function.waits else "begin_lazy_call"
    return _C_FUNCTION.format(name=function.name, begin=begin, letters=letters, body=body)


def extension(functions: list[Function]) -> str:
    rows = (f'        METHOD("{f.name}", call_{f.name}, METH_FASTCALL),\n' for f in functions)
    return _C_FILE.format(
        notice=NOTICE,
        most=max(len(function.arguments) for function in functions),
        functions="".join(map(_c_function, functions)),
        rows="".join(rows),
    )


# ---- tenweft/_generated ----


def _def(name: str, parameters: list[str], function: Function) -> str:
    tensors = ", ".join(["Tensor"] * function.result_count)
    result = f"tuple[{tensors}]" if function.result_count > 1 else tensors
    line = f"def {name}({', '.join(parameters)}) -> {result}:"
    if len(line) <= 96:
        return line
    return f"def {name}(\n" + "".join(f"    {each},\n" for each in parameters) + f") -> {result}:"


def _stub(function: Function) -> str:
    parameters = [
        f"{a.c_name}: {a.kind.python.type}{' | None' if a.is_nullable else ''}"
        for a in function.arguments
    ]
    return _def(function.name, [*parameters, "/"], function) + " ...\n"


def _parameter(parameter: Parameter, argument: Argument) -> str:
    type, default = argument.kind.python.public_type or argument.kind.python.type, argument.default
    declared = f"{parameter.name}: {type}{' | None' if default is None else ''}"
    if default is REQUIRED:
        return declared
    return f"{declared} = {json.dumps(default) if isinstance(default, str) else default}"


def _parameters(public: Public) -> list[str]:
    groups: tuple[list[str], ...] = ([], [], [])
    for parameter, argument in public.parameters:
        place = 0 if parameter.positional_only else 2 if parameter.keyword_only else 1
        groups[place].append(_parameter(parameter, argument))
    positional, either, keyword = groups
    return [
        *positional,
        *(["/"] if positional else []),
        *either,
        *(["*"] if keyword else []),
        *keyword,
    ]


def _public_function(function: Function, public: Public) -> str:
    first = public.first_tensor()
    device = f"{first}.device" if first else ""
    values = {
        a.c_name: a.kind.python.convert.format(device=device).replace("$", parameter.name)
        for parameter, a in public.parameters
    }
    passed = ", ".join(values[argument.c_name] for argument in function.arguments)
    head = _def(public.name, _parameters(public), function)
    return f'\n\n{head}\n    """{public.doc}"""\n    return _core.{function.name}({passed})\n'


def _module(body: str) -> str:
    used = set(re.findall(r"\w+", re.sub(r'""".*"""|"\w*"', "", body)))
    imports = {module: [n for n in names if n in used] for module, names in IMPORTS.items()}
    lines = (
        f"from {module} import {', '.join(names)}\n" for module, names in imports.items() if names
    )
    return f'"""{NOTICE}"""\n\n{"".join(lines)}\n{body}'


def _namespace(functions: list[tuple[Function, Public]]) -> str:
    names = "".join(f'    "{public.name}",\n' for _, public in functions)
    return _module(f"__all__ = [\n{names}]\n" + "".join(_public_function(*f) for f in functions))


def package(functions: list[Function], headers: Headers) -> dict[str, str]:
    """The files of tenweft/_generated. The top level's functions are in ops.py."""
    namespaces: dict[str, list[tuple[Function, Public]]] = {}
    for function in functions:
        if public := function.python:
            namespaces.setdefault(public.namespace or "ops", []).append((function, public))
    enums = (f"{e.constant} = {json.dumps(e.by_short_name())}\n" for e in headers.enums.values())
    return {
        "__init__.py": f'"""{NOTICE}"""\n',
        "calls.pyi": _module("".join(map(_stub, functions))),
        "enums.py": _module("".join(enums)),
        **{f"{name}.py": _namespace(members) for name, members in namespaces.items()},
    }
