"""Parses a row's signature, such as "nn.f(x, /, *, axes as axis: Axes = None, {on=True})"."""

import ast
import re
from dataclasses import dataclass
from typing import Final

from .headers import Mismatch

REQUIRED: Final = object()  # in place of a default, as None is one

_SIGNATURE = re.compile(r"(?:(\w+)\.)?(\w+)\((.*)\)")
_PARAMETER = re.compile(r"(\w+)(?: as (\w+))?(?:: (\w+))?(?: ?= ?(.+))?")


@dataclass(frozen=True)
class Parameter:
    c_name: str
    name: str
    kind: str  # "" if the row names none
    default: object
    positional_only: bool  # in Python: before /
    keyword_only: bool  # in Python: after *
    is_option: bool  # in JavaScript: between { and }


@dataclass(frozen=True)
class Signature:
    namespace: str  # "" for the top level
    name: str
    parameters: list[Parameter]


def _default(text: str | None) -> object:
    try:
        return REQUIRED if text is None else ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise Mismatch(f"the default {text} is not a Python literal") from None


def parse(text: str) -> Signature:
    whole = _SIGNATURE.fullmatch(text)
    if not whole:
        raise Mismatch("cannot read the signature")
    items = [item.strip() for item in whole[3].split(",")]
    parameters = []
    for i, item in enumerate(items):
        if item in ("/", "*"):
            continue
        match = _PARAMETER.fullmatch(item.strip("{}"))
        if not match:
            raise Mismatch(f"cannot read the argument {item!r}")
        c_name, name, kind, default = match.groups()
        parameter = Parameter(
            c_name,
            name or c_name,
            kind or "",
            _default(default),
            positional_only="/" in items[i:],
            keyword_only="*" in items[:i],
            is_option=any(earlier.startswith("{") for earlier in items[: i + 1]),
        )
        parameters.append(parameter)
    return Signature(whole[1] or "", whole[2], parameters)
