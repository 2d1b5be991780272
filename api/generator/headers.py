"""Reads functions, structs and enums from C headers in this project's style.

It finds names and types only. Offsets and sizes come from the compiler: see layouts.py.
"""

import ast
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

_COMMENT = r"/\*(?:(?!\*/).)*\*/"
_FUNCTION = re.compile(rf"(?:({_COMMENT})\n)?^TNW_API ([^(;]*?)tnw_(\w+)\(([^;]*)\);", re.S | re.M)
_TYPE = re.compile(r"^(?:typedef )?(struct|enum) (?:(\w+) )?\{([^{}]*)\} ?(\w*);", re.M)
_DECLARATOR = re.compile(r"(.*?) ?(\w+)(?:\[(\d+)\])?")
_CALLBACK = re.compile(r"^typedef [^(;]+\(\*(\w+)\)\(", re.M)
_INITIALIZER = re.compile(r"^#define (TNW_\w+)_INIT[\s\\]+(\{(?:.|\\\n)*\})$", re.M)


class Mismatch(Exception):
    """The table and the C code disagree, or one of them cannot be read."""


@dataclass(frozen=True)
class Member:
    """A function's parameter, or a struct's field."""

    type: str
    name: str
    length: int = 0  # of an array


@dataclass(frozen=True)
class Declaration:
    name: str  # without "tnw_"
    result: str
    parameters: str
    doc: str  # the comment just above it
    header: str

    def members(self) -> list[Member]:
        return [_member(text) for text in self.parameters.split(",")]


@dataclass(frozen=True)
class Enum:
    constant: str  # what Python and JavaScript call it: REDUCTION for tnw_reduction
    values: dict[str, int]  # by C's names

    def by_short_name(self, prefix: str = "") -> dict[str, int]:
        """The values that have the prefix, or else all, in lower case and without it."""
        prefix = prefix or _shared_prefix(list(self.values))
        chosen = {name: value for name, value in self.values.items() if name.startswith(prefix)}
        return {name.removeprefix(prefix).lower(): value for name, value in chosen.items()}


def constant_name(c_name: str) -> str:
    return re.sub("^(TNW|TWI)_", "", c_name.upper())


def _shared_prefix(names: list[str]) -> str:
    return os.path.commonprefix(names).rpartition("_")[0] + "_"


def _member(text: str) -> Member:
    match = _DECLARATOR.fullmatch(" ".join(text.split()))
    if not match:
        raise Mismatch(f"cannot read the C declaration {text.strip()!r}")
    return Member(match[1], match[2], int(match[3] or 0))


def _fields(body: str) -> list[Member]:
    fields = []
    for statement in filter(str.strip, body.split(";")):
        first, *others = statement.split(",")
        fields.append(_member(first))
        base = fields[-1].type.rstrip("* ")
        fields += [_member(f"{base} {other}") for other in others]
    return fields


def _enum(name: str, body: str) -> Enum:
    values, value = {}, -1
    for item in filter(str.strip, body.split(",")):
        key, _, given = (part.strip() for part in item.partition("="))
        if given and not given.isdigit():
            raise Mismatch(f"{key} must be a plain number for the bindings to read it")
        values[key] = value = int(given) if given else value + 1
    return Enum(constant_name(name or _shared_prefix(list(values))[:-1]), values)


def _doc(comment: str) -> str:
    return " ".join(comment[2:-2].replace("\n *", " ").split())


def type_bodies(text: str) -> dict[str, tuple[str, str]]:
    """The keyword and the body of each struct and enum, by name; "" for an enum that has none."""
    found = _TYPE.findall(re.sub(_COMMENT, "", text, flags=re.S))
    return {name or tag: (keyword, body) for keyword, tag, body, name in found}


@dataclass
class Headers:
    functions: dict[str, Declaration] = field(default_factory=dict)
    structs: dict[str, list[Member]] = field(default_factory=dict)
    enums: dict[str, Enum] = field(default_factory=dict)
    callbacks: set[str] = field(default_factory=set)  # the types of pointers to functions
    initializers: dict[str, str] = field(default_factory=dict)  # by the struct's name

    @staticmethod
    def read(folder: Path) -> "Headers":
        headers = Headers()
        for path in sorted(folder.glob("*.h")):
            headers.add(path.name, path.read_text(encoding="utf-8"))
        return headers

    def add(self, header: str, text: str) -> None:
        for doc, result, name, parameters in _FUNCTION.findall(text):
            self.functions[name] = Declaration(name, result.strip(), parameters, _doc(doc), header)
        for name, (keyword, body) in type_bodies(text).items():
            self.add_type(name, keyword, body)
        self.callbacks |= set(_CALLBACK.findall(text))
        self.initializers |= {name.lower(): value for name, value in _INITIALIZER.findall(text)}

    def add_type(self, name: str, keyword: str, body: str) -> None:
        if keyword == "struct":
            self.structs[name] = _fields(body)
        else:
            enum = _enum(name, body)
            self.enums[name or enum.constant] = enum

    def initial_values(self, struct: str) -> dict[str, object]:
        """The values in the struct's _INIT macro, by field. NULL and TNW_NONE are None."""
        if struct not in self.initializers:
            raise Mismatch(f"{struct} needs a macro {struct.upper()}_INIT")
        words: dict[str, object] = {"NULL": None, "TNW_NONE": None, "true": True, "false": False}
        for enum in self.enums.values():
            words |= enum.values
        text = self.initializers[struct].translate(str.maketrans("{}\\\n", "[]  "))
        text = re.sub(r"\b[A-Za-z]\w*", lambda word: str(words.get(word[0], word[0])), text)
        try:
            names = (member.name for member in self.structs[struct])
            return dict(zip(names, ast.literal_eval(text), strict=True))
        except (SyntaxError, ValueError):
            raise Mismatch(
                f"{struct.upper()}_INIT must have a plain value for each field"
            ) from None
