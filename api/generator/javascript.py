"""Emits the JavaScript side: calls.ts, which passes arguments to C, and the public functions."""

import json
import re

from .headers import constant_name
from .python import NOTICE
from .signature import REQUIRED, Parameter
from .table import Argument, Function, Public, camel_case

# A module imports those of these names that it uses.
NAMESPACE_IMPORTS = {"abi": "./abi.js", "calls": "./calls.js", "marshal": "../core/marshal.js"}
IMPORTS = {
    "../core/arguments.js": "AXES, BOOLEAN, BOUND, checked, either, fields, FINITE, INTEGER, "
    "INTEGERS, NUMBER, oneOf, orKeepDims, PAIR, STRING, TRIPLE, type Axes, type Bound, type Pair, "
    "type Triple",
    "../ops/generator.js": "defaultGenerator, GENERATOR, type Generator",
    "../runtime/context.js": "CONTEXT, current, type Context",
    "../tensor/dtype.js": "DTYPE, dtypeCode, type DType",
    "../tensor/tensor.js": "adopt, adoptAll, awaitResult, awaitResults, OPERAND, SOME_VALUES, "
    "storable, VALUE, withHandles, withNumbers, type Operand, type Tensor, type Value",
    "../tensor/variable.js": "VARIABLE, type Variable",
}


def _result_type(function: Function) -> str:
    tensors = ", ".join(["Tensor"] * function.result_count)
    result = f"[{tensors}]" if function.result_count > 1 else tensors
    return f"Promise<{result}>" if function.waits else result


# ---- calls.ts ----


def _name(argument: Argument) -> str:
    return camel_case(argument.c_name)


def _c_call(function: Function) -> str:
    """The call, and the adoption of its results. Each tensor's name now stands for its handle."""
    passed, fields = [json.dumps(function.name + "_async" * function.waits)], []
    for argument in function.arguments:
        value = argument.kind.js.to_c.replace("$", _name(argument))
        if argument.field:
            fields.append(f"{_name(argument)}: {f'[{value}]' if argument.field.length else value}")
        else:
            passed.append(value)
    if function.options:
        layout = constant_name(function.options)
        passed.append(f"marshal.pack(abi.{layout}, {{ {', '.join(fields)} }})")
    count, call = function.result_count, f"context.call({', '.join(passed)})"
    if count == 1:
        return f"{'awaitResult' if function.waits else 'adopt'}(context, {call})"
    if function.waits:
        return f"awaitResults(context, {call}, {count}) as {_result_type(function)}"
    passed += [f"out + {i} * marshal.POINTER_BYTES" for i in range(count)]
    call = f"context.call({', '.join(passed)})"
    return f"adoptAll(context, {count}, (out) => {call}) as {_result_type(function)}"


def _internal_function(function: Function) -> str:
    def having(role: str) -> list[Argument]:
        return [argument for argument in function.arguments if argument.kind.js.role == role]

    parameters = ", ".join(
        f"{_name(a)}: {a.kind.js.type}{' | undefined' if a.is_nullable else ''}"
        for a in function.arguments
    )
    tensors, variables = ([_name(a) for a in having(role)] for role in ("handle", "variable"))
    lists = [f"...{_name(a)}" for a in having("handles")]
    operands = f"[{', '.join(tensors + variables + lists)}]"
    if tensors and not lists:
        operands = f"withNumbers({operands})"
    # A variable is an operand, so that a recording sees it, but C gets the variable itself.
    handles = ", ".join(tensors + [""] * len(variables) + lists).rstrip(", ")
    lent = f"context, [{handles}]" if handles else "context"
    within = "".join(", " + a.kind.js.context.replace("$", _name(a)) for a in having("context")[:1])
    return (
        f"\nexport const {function.js_name} = ({parameters}): {_result_type(function)} =>\n"
        f"  withHandles({operands}, ({lent}) =>\n"
        f"    {_c_call(function)}{within});\n"
    )


# ---- The public functions ----


def _type(argument: Argument) -> str:
    return argument.kind.js.public_type or argument.kind.js.type


def _with_default(text: str, argument: Argument) -> str:
    has_value = argument.default is not None and argument.default is not REQUIRED
    return f"{text} = {json.dumps(argument.default)}" if has_value else text


def _options(options: list[tuple[Parameter, Argument]]) -> tuple[str, str, str]:
    """The check of the options object, its type, and the statement that takes it apart."""
    check = f"fields({{ {', '.join(f'{p.name}: {a.kind.js.check}' for p, a in options)} }})"
    type = f"{{ {'; '.join(f'{p.name}?: {_type(a)}' for p, a in options)} }}"
    names = f"{{ {', '.join(_with_default(p.name, a) for p, a in options)} }}"
    if options[0][1].c_name == "keepdims":
        return f"either(BOOLEAN, {check})", f"{type} | boolean", f"{names} = orKeepDims(options)"
    return check, type, f"{names} = options"


def _passed(function: Function, public: Public) -> str:
    first = public.first_tensor()
    holes = {"name": public.name, "first": first, "context": f"{first}.context" if first else ""}
    values = {
        a.c_name: a.kind.js.convert.format(**holes).replace("$", parameter.name)
        for parameter, a in public.parameters
    }
    return ", ".join(values[argument.c_name] for argument in function.arguments)


def _public_function(function: Function, public: Public) -> str:
    checks, parameters = [], []
    for parameter, argument in public.parameters:
        if not parameter.is_option:
            name, default = parameter.name, argument.default
            key = name if default is REQUIRED else f'"{name}?"'
            checks.append(f"{key}: {argument.kind.js.check}")
            declared = f"{name}{'?' if default is None else ''}: {_type(argument)}"
            parameters.append(_with_default(declared, argument))
    body = f"calls.{function.js_name}({_passed(function, public)})"
    if options := [pair for pair in public.parameters if pair[0].is_option]:
        check, type, unpacking = _options(options)
        checks.append(f'"options?": {check}')
        parameters.append(f"options: {type} = {{}}")
        body = f"{{\n    const {unpacking};\n    return {body};\n  }}"
    return (
        f"\n/** {public.doc} */\n"
        f'export const {public.name} = checked("{public.name}", {{ {", ".join(checks)} }},\n'
        f"  ({', '.join(parameters)}): {_result_type(function)} => {body});\n"
    )


def _module(body: str) -> str:
    used = set(re.findall(r"(?<![\w.])\w+", re.sub(r'/\*.*\*/|"\w*"|\.\.\.', " ", body)))
    lines = [
        f'import * as {n} from "{path}";' for n, path in NAMESPACE_IMPORTS.items() if n in used
    ]
    for path, offered in IMPORTS.items():
        if names := [name for name in offered.split(", ") if name.removeprefix("type ") in used]:
            lines.append(f'import {{ {", ".join(names)} }} from "{path}";')
    return "\n".join([f"// {NOTICE}", *lines, body])


def _not_methods(functions: list[Function]) -> str:
    top = (f.js for f in functions if f.js and not f.js.namespace)
    names = [op.name for op in top if op.parameters[0][1].kind.js.role != "handle"]
    doc = "/** The ops whose first argument is not a tensor. */"
    return f"\n{doc}\nexport const NOT_METHODS = {json.dumps(names)} as const;\n"


def modules(functions: list[Function]) -> dict[str, str]:
    """The files of js/src/generated. The top level's functions are in ops.ts."""
    bodies = {"calls": _not_methods(functions) + "".join(map(_internal_function, functions))}
    for function in functions:
        if public := function.js:
            name = public.namespace or "ops"
            bodies[name] = bodies.get(name, "") + _public_function(function, public)
    return {f"{name}.ts": _module(body) for name, body in bodies.items()}
