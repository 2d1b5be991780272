"""Joins each row of the table with its C declaration, and refuses one that disagrees with it."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Final

from .headers import Declaration, Headers, Member, Mismatch
from .kinds import KINDS, Kind, enum_kind
from .signature import REQUIRED, Parameter, Signature, parse

BY_HAND: Final = "by hand"

_TENSOR, _RESULT = "tnw_tensor *", "tnw_tensor **"


@dataclass(frozen=True)
class Op:
    """A row. `python` and `js` are that language's own signature, or BY_HAND."""

    signature: str
    doc: str = ""
    _: KW_ONLY
    python: str = ""
    js: str = ""
    # NumPy would give a view, so Python refuses to change the result in place.
    is_part: bool = False
    # It waits for the device. Python lets other threads run; JavaScript calls tnw_NAME_async.
    waits: bool = False


@dataclass(frozen=True)
class Argument:
    c_name: str
    kind: Kind
    default: object
    field: Member | None  # where it goes, if that is in the options struct

    @property
    def is_nullable(self) -> bool:
        """Whether the internal function takes None, and passes it to C as NULL."""
        return self.default is None and len(self.kind.python.letters) == 2


@dataclass(frozen=True)
class Public:
    """An op as the users of one language see it."""

    namespace: str
    name: str
    doc: str
    parameters: list[tuple[Parameter, Argument]]

    def first_tensor(self) -> str | None:
        tensors = (p for p, a in self.parameters if a.kind is KINDS["Tensor"] and not a.is_nullable)
        return next((parameter.name for parameter in tensors), None)


@dataclass(frozen=True)
class Function:
    name: str  # C's, without "tnw_"
    js_name: str
    arguments: list[Argument]  # in C's order, in which the fields of the options come last
    options: str  # the struct's name, or ""
    result_count: int  # above 1, C gives a status and writes the results through pointers
    is_part: bool
    python: Public | None
    js: Public | None
    waits: bool


def camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def _kind(parameter: Parameter, members: list[Member], headers: Headers) -> Kind:
    """The kind of the argument that begins at the first of the members."""
    first = members[0]
    types = [first.type] * first.length or [member.type for member in members]

    def fits(kind: Kind) -> bool:
        count = first.length or len(kind.c_types)
        return tuple(types[:count]) == kind.c_types

    name = parameter.kind or ("Generator" if first.name == "generator" else "")
    if not name and first.type in headers.enums and first.type != "tnw_dtype":
        return enum_kind(first.type, headers.enums[first.type])
    if name and name not in KINDS:
        raise Mismatch(f"{name} is not a kind; the kinds are {', '.join(KINDS)}")
    kind = next(filter(fits, [KINDS[name]] if name else KINDS.values()), None)
    if not kind:
        problem = f"{name} does not fit" if name else "no kind fits"
        raise Mismatch(f"{problem} {first.name}, which is {first.type}")
    return kind


def _initial_default(kind: Kind, value: object, enum_values: dict[str, int]) -> object:
    """A value of an _INIT macro, as a row would write it."""
    if isinstance(value, list) and len(set(value)) == 1:
        return value[0]
    if kind is KINDS["DType"]:
        return None if value == enum_values["no_dtype"] else value
    if kind.choices:
        return next(name for name, number in enum_values.items() if number == value)
    return value


def _check_default(argument: Argument) -> Argument:
    default, kind = argument.default, argument.kind
    fits = type(default) in kind.defaults and (not kind.choices or default in kind.choices)
    if default is not REQUIRED and not fits:
        raise Mismatch(f"{default!r} cannot be the default of {argument.c_name}")
    return argument


def _plain_arguments(
    members: list[Member], given: dict[str, Parameter], headers: Headers
) -> list[Argument]:
    arguments = []
    while members:
        name = members[0].name
        if name not in given:
            raise Mismatch(f"the row lacks the argument {name}")
        kind = _kind(given[name], members, headers)
        arguments.append(Argument(name, kind, given[name].default, None))
        members = members[len(kind.c_types) :]
    return arguments


def _field_arguments(struct: str, given: dict[str, Parameter], headers: Headers) -> list[Argument]:
    """Those fields that the row names. The others keep their initial values."""
    initial, arguments = headers.initial_values(struct), []
    for field in (field for field in headers.structs[struct] if field.name in given):
        kind, default = _kind(given[field.name], [field], headers), given[field.name].default
        if default is REQUIRED:
            enum = headers.enums.get(field.type)
            values = enum.by_short_name() if enum else {}
            default = _initial_default(kind, initial[field.name], values)
        arguments.append(Argument(field.name, kind, default, field))
    return arguments


def _split(declaration: Declaration, headers: Headers) -> tuple[list[Member], str, int]:
    """The plain parameters, the options struct after them, and the number of results."""
    members, outputs = declaration.members(), 0
    while members[-1].type == _RESULT:
        members.pop()
        outputs += 1
    if outputs == 1 or declaration.result != ("tnw_status" if outputs else _TENSOR):
        raise Mismatch("C must give a tensor, or a status and two or more through pointers")
    struct = members[-1].type.removeprefix("const ").removesuffix(" *")
    if struct in headers.structs:
        return members[:-1], struct, outputs or 1
    return members, "", outputs or 1


def _as_given(parameter: Parameter, shared: Argument) -> Argument:
    """The argument, with the kind and the default that one language's signature gives it."""
    kind = KINDS.get(parameter.kind) if parameter.kind else shared.kind
    if not kind or kind.c_types != shared.kind.c_types:
        raise Mismatch(f"{parameter.kind} does not fit {parameter.c_name}")
    default = shared.default if parameter.default is REQUIRED else parameter.default
    if default is None and shared.default is not None:
        raise Mismatch(f"only the shared signature can let {parameter.c_name} be None")
    return _check_default(replace(shared, kind=kind, default=default))


def _check_order(parameters: list[tuple[Parameter, Argument]]) -> None:
    """Whatever users may leave out comes last."""
    follows_default = False
    for parameter, argument in parameters:
        if argument.default is REQUIRED and (follows_default or parameter.is_option):
            raise Mismatch(f"{parameter.name} needs a default, or an earlier place")
        follows_default = argument.default is not REQUIRED


def _public(
    signature: Signature, doc: str, arguments: list[Argument], spell: Callable[[str], str]
) -> Public:
    by_name = {argument.c_name: argument for argument in arguments}
    if sorted(p.c_name for p in signature.parameters) != sorted(by_name):
        raise Mismatch(f"each language must have just the arguments {', '.join(by_name)}")
    if not doc:
        raise Mismatch("a public op needs a line of documentation")
    parameters = [
        (replace(p, name=spell(p.name)), _as_given(p, by_name[p.c_name]))
        for p in signature.parameters
    ]
    _check_order(parameters)
    names = {parameter.c_name: parameter.name for parameter, _ in parameters}
    doc = re.sub(r"`(\w+)`", lambda word: f"`{names.get(word[1], word[1])}`", doc)
    return Public(signature.namespace, spell(signature.name), doc, parameters)


def _function(
    op: Op, headers: Headers, python_names: dict[str, str], js_names: dict[str, str]
) -> Function:
    shared = parse(op.signature)
    if shared.name not in headers.functions:
        raise Mismatch(f"no public header declares tnw_{shared.name}")
    members, struct, result_count = _split(headers.functions[shared.name], headers)
    given = {parameter.c_name: parameter for parameter in shared.parameters}
    arguments = _plain_arguments(members, given, headers)
    arguments += _field_arguments(struct, given, headers) if struct else []
    if extra := given.keys() - {_check_default(argument).c_name for argument in arguments}:
        raise Mismatch(f"tnw_{shared.name} has no argument {', '.join(sorted(extra))}")

    def in_python(name: str) -> str:
        is_input = name == "x" and shared.namespace == "nn"  # as in PyTorch
        return "input" if is_input else python_names.get(name, name)

    def in_js(name: str) -> str:
        return js_names.get(name) or camel_case(name)

    python, js = (
        None if own == BY_HAND else _public(parse(own) if own else shared, op.doc, arguments, spell)
        for own, spell in ((op.python, in_python), (op.js, in_js))
    )
    name = shared.name
    if op.waits and f"{name}_async" not in headers.functions:
        raise Mismatch(f"no public header declares tnw_{name}_async")
    return Function(
        name, in_js(name), arguments, struct, result_count, op.is_part, python, js, op.waits
    )


def _elementwise_rows(headers: Headers, listed: set[str]) -> list[Op]:
    """A row for each op in elementwise.h that has none, and takes only tensors."""
    rows = []
    for name, declaration in headers.functions.items():
        if declaration.header != "elementwise.h" or name in listed:
            continue
        members = declaration.members()
        if all(member.type == _TENSOR for member in members):
            names = [member.name for member in members]
            operands = ", ".join(f"{each}: Operand" for each in names)
            # The array API standard takes numbers only as the operands of a pair.
            in_python = ", ".join(
                each if each in ("a", "b") else f"{each}: Tensor" for each in names
            )
            rows.append(
                Op(f"{name}({operands})", declaration.doc, python=f"{name}({in_python}, /)")
            )
    return rows


def resolve(
    ops: list[Op], headers: Headers, python_names: dict[str, str], js_names: dict[str, str]
) -> list[Function]:
    """The functions of the rows, and of the elementwise ops."""
    listed = [op.signature.partition("(")[0].rpartition(".")[2] for op in ops]
    if repeated := sorted({name for name in listed if listed.count(name) > 1}):
        raise Mismatch(f"more than one row names {', '.join(repeated)}")
    functions = []
    for op in _elementwise_rows(headers, set(listed)) + ops:
        try:
            functions.append(_function(op, headers, python_names, js_names))
        except Mismatch as error:
            raise Mismatch(f"{op.signature}: {error}") from None
    return functions
