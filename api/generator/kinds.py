"""The kinds of argument: how each is declared in C, and how the two languages pass it.

In the templates, $ is the argument's name. A public function checks and converts what users pass,
and hands it to the internal one, which passes it to C.
"""

from dataclasses import dataclass, replace
from types import NoneType
from typing import Literal

from .headers import Enum


@dataclass(frozen=True)
class InPython:
    letters: str  # for begin_call in python/ext/core.h; a second letter also takes None
    to_c: tuple[str, ...]  # here $ is the `argument` that begin_call has filled
    type: str
    public_type: str = ""  # if it differs
    convert: str = "$"  # {device} is that of the first tensor


@dataclass(frozen=True)
class InJs:
    to_c: str
    type: str
    check: str  # a Kind of js/src/core/arguments.ts
    public_type: str = ""  # if it differs
    convert: str = "$"  # {name} is the function's, {first} its first tensor, {context} that one's
    # A "handle" or "handles" are lent for the call. A "variable" and a "context" must match theirs.
    role: Literal["plain", "handle", "handles", "variable", "context"] = "plain"
    context: str = ""  # for the role "context"


@dataclass(frozen=True)
class Kind:
    c_types: tuple[str, ...]  # it stands for this many parameters or array elements in a row
    defaults: tuple[type, ...]  # the types that a default may have
    python: InPython
    js: InJs
    choices: tuple[str, ...] = ()  # of an enum


_TENSOR = InJs("$", "Operand", "VALUE", "Value", role="handle")
_OPERAND = InJs("$", "Operand", "OPERAND", role="handle")
_INTEGERS = InJs("...marshal.list($)", "readonly number[]", "INTEGERS")
_PAIR = InJs("...marshal.pair($)", "Pair", "PAIR")
_INTEGER_LIST = ("const int64_t *", "int")
_LIST_TO_C = ("$.pointer", "$.count")
_PAIR_TO_C = ("$.integers[0]", "$.integers[1]")

# An argument whose row names no kind takes the first here that fits its C type.
KINDS = {
    "Tensor": Kind(
        ("tnw_tensor *",), (NoneType,), InPython("Tt", ("$.tensor",), "Tensor"), _TENSOR
    ),
    "Operand": Kind(("tnw_tensor *",), (), InPython("O", ("$.tensor",), "Operand"), _OPERAND),
    # What is written into the first tensor. JavaScript refuses a number that its dtype cannot hold.
    "Stored": Kind(
        ("tnw_tensor *",),
        (),
        InPython("O", ("$.tensor",), "Operand", "Tensor | float"),
        replace(_OPERAND, convert='storable("{name}", {first}, $)'),
    ),
    "Tensors": Kind(
        ("tnw_tensor *const *", "int"),
        (),
        InPython("L", ("$.tensors", "$.count"), "Sequence[Tensor]"),
        InJs("marshal.pointers($), $.length", "readonly Value[]", "SOME_VALUES", role="handles"),
    ),
    "Variable": Kind(
        ("tnw_variable *",),
        (NoneType,),
        InPython("Vv", ("$.variable",), "Variable"),
        InJs("$?.handle ?? 0", "Variable", "VARIABLE", role="variable"),
    ),
    # The kind of a variable that is named `generator`. None is the device's default generator.
    "Generator": Kind(
        ("tnw_variable *",),
        (NoneType,),
        InPython(
            "Vv",
            ("$.variable",),
            "Variable",
            "Generator",
            "($ or default_generator({device})).state",
        ),
        InJs(
            "$?.handle ?? 0",
            "Variable",
            "GENERATOR",
            "Generator",
            "($ ?? defaultGenerator({context})).state",
            role="context",
            context="$?.context",
        ),
    ),
    "Device": Kind(
        ("tnw_context *",),
        (NoneType,),
        InPython("D", ("c.device->ctx",), "Device", "DeviceLike", "resolve($)"),
        InJs(
            "$.handle", "Context", "CONTEXT", convert="$ ?? current()", role="context", context="$"
        ),
    ),
    # None is TNW_NO_DTYPE, which leaves the choice to C.
    "DType": Kind(
        ("tnw_dtype",),
        (NoneType,),
        InPython("Yy", ("(tnw_dtype)$.integer",), "DTypeLike"),
        InJs("$ === undefined ? abi.DTYPE.no_dtype : dtypeCode($)", "DType", "DTYPE"),
    ),
    "Bool": Kind(
        ("bool",),
        (bool,),
        InPython("b", ("$.integer != 0",), "bool"),
        InJs("$", "boolean", "BOOLEAN"),
    ),
    "Int": Kind(
        ("int",),
        (int,),
        InPython("i", ("(int)$.integer",), "int"),
        InJs("marshal.integer($)", "number", "INTEGER"),
    ),
    "Int64": Kind(
        ("int64_t",),
        (int,),
        InPython("l", ("$.integer",), "int"),
        InJs("marshal.int64($)", "number", "INTEGER"),
    ),
    # None is TNW_NONE, which leaves the choice to C.
    "Size": Kind(
        ("int64_t",),
        (NoneType,),
        InPython("ln", ("$.integer",), "int"),
        InJs("marshal.bound($)", "number", "INTEGER"),
    ),
    # The number of a diagonal. Python clips one of any size, as all past a corner are alike.
    "Diagonal": Kind(
        ("int64_t",),
        (int,),
        InPython("n", ("$.integer",), "int", convert="as_int($)"),
        InJs("marshal.int64($)", "number", "INTEGER"),
    ),
    "Float": Kind(
        ("double",),
        (int, float),
        InPython("d", ("$.real",), "float", convert='number("$", $)'),
        InJs("$", "number", "FINITE"),
    ),
    "String": Kind(
        ("const char *",),
        (str,),
        InPython("s", ("$.pointer",), "str"),
        InJs("$", "string", "STRING"),
    ),
    # A number that may be infinite.
    "Order": Kind(
        ("double",),
        (int, float),
        InPython("d", ("$.real",), "float", convert='number("$", $)'),
        InJs("$", "number", "NUMBER"),
    ),
    # The same or a name. C takes either as text.
    "NamedOrder": Kind(
        ("const char *",),
        (str,),
        InPython(
            "s",
            ("$.pointer",),
            "str",
            "float | str",
            '$ if isinstance($, str) else "%.17g" % $',
        ),
        InJs(
            "$",
            "string",
            "either(NUMBER, STRING)",
            "number | string",
            'String($).replace("Infinity", "inf")',
        ),
    ),
    "Ints": Kind(_INTEGER_LIST, (), InPython("I", _LIST_TO_C, "Sequence[int]"), _INTEGERS),
    # Python also takes one integer.
    "Shape": Kind(
        _INTEGER_LIST,
        (),
        InPython("I", _LIST_TO_C, "Sequence[int]", "Ints", "as_tuple($)"),
        _INTEGERS,
    ),
    # One axis or several; None is all of them.
    "Axes": Kind(
        _INTEGER_LIST,
        (NoneType, int),
        InPython("IA", _LIST_TO_C, "Sequence[int]", "Ints", "or_all($)"),
        InJs("...marshal.axes($)", "Axes", "AXES"),
    ),
    # The same, where Python's signature promises no more than one axis.
    "Axis": Kind(
        _INTEGER_LIST,
        (NoneType, int),
        InPython("IA", _LIST_TO_C, "Sequence[int]", "int", "or_all($)"),
        InJs("...marshal.axes($)", "number", "INTEGER"),
    ),
    # Height and width, or one number for both.
    "Pair": Kind(
        ("int64_t", "int64_t"),
        (int,),
        InPython("I", _PAIR_TO_C, "tuple[int, int]", "Ints", 'pair("$", $)'),
        _PAIR,
    ),
    # One number, for an op of one axis that shares its options with an op of two.
    "Length": Kind(
        ("int64_t", "int64_t"),
        (int,),
        InPython("I", _PAIR_TO_C, "tuple[int, int]", "Ints", 'pair("$", $, 1)'),
        replace(_PAIR, type="number", check="INTEGER"),
    ),
    # Depth, height and width, or one number for all.
    "Triple": Kind(
        ("int64_t",) * 3,
        (int,),
        InPython(
            "I", (*_PAIR_TO_C, "$.integers[2]"), "tuple[int, ...]", "Ints", 'per_axis("$", $, 3)'
        ),
        InJs("...marshal.triple($)", "Triple", "TRIPLE"),
    ),
    # A slice's start, stop or step. None or null leaves it out.
    "Bound": Kind(
        ("int64_t",),
        (),
        InPython("n", ("$.integer",), "int | None"),
        InJs("marshal.bound($)", "Bound", "BOUND"),
    ),
    "Bounds": Kind(
        _INTEGER_LIST,
        (),
        InPython("N", _LIST_TO_C, "Sequence[int | None]"),
        InJs("...marshal.list($.map(marshal.bound))", "readonly Bound[]", "BOUNDS"),
    ),
}


def enum_kind(c_type: str, enum: Enum) -> Kind:
    """Users name a value by a string: "mean" for TNW_REDUCTION_MEAN."""
    choices = tuple(enum.by_short_name())
    quoted = [f'"{choice}"' for choice in choices]
    convert = f'choice("$", enums.{enum.constant}, $)'
    return Kind(
        (c_type,),
        (str,),
        InPython("i", (f"({c_type})$.integer",), "int", "str", convert),
        InJs(f"abi.{enum.constant}[$]", " | ".join(quoted), f"oneOf({', '.join(quoted)})"),
        choices,
    )
