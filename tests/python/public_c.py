"""What the C headers declare, as the lines of tests/api/c.txt."""

import re

from c_program import build, output_of
from command import ROOT

HEADERS = sorted(ROOT.glob("include/tenweft/*.h"))
TEXT = "".join(header.read_text() for header in HEADERS).replace("\\\n", "")
TEXT = re.sub(r"/\*.*?\*/", "", TEXT, flags=re.DOTALL)
CODE = " ".join(re.sub(r"^#.*", "", TEXT, flags=re.MULTILINE).split())
MACROS = dict(re.findall(r"^#define (\w+) *(.*)", TEXT, re.MULTILINE))
FUNCTIONS = {
    name: f"{result}{name}({parameters})"
    for result, name, parameters in re.findall(r"TNW_API ([^(]*?)(\w+)\((.*?)\);", CODE)
}


def fields_of(body):
    """Pairs of a name and a type, from declarations such as "int64_t stride[2], padding[2];"."""
    found = []
    for declaration in body.split(";")[:-1]:
        kind, names = re.fullmatch(r" (.*?) ?(\w+(?:\[\d+\])?(?:, .*)?)", declaration).groups()
        for name, length in re.findall(r"(\w+)(\[\d+\])?", names):
            found.append((name, kind + length))
    return found


STRUCTS = {
    name: fields_of(body) for name, body in re.findall(r"typedef struct (\w+) {(.*?)}", CODE)
}
# An options struct's default values, in the order of its fields.
DEFAULTS = {
    name: re.findall(r"{.*?}|[^, ]+", MACROS[f"{name.upper()}_INIT"][1:-1])
    for name in STRUCTS
    if name.endswith("_options")
}
ENUMS = {
    constant: name or "int"
    for name, body in re.findall(r"enum (\w*) ?{(.*?)}", CODE)
    for constant in re.findall(r"\b[A-Z]\w+", body)
}


def measure(folder):
    """The compiler's value for each constant, size and offset, by its expression."""
    expressions = [*ENUMS, *(f"sizeof({name})" for name in STRUCTS)]
    for name, fields in STRUCTS.items():
        for field, _ in fields:
            expressions += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    lines = [f"#include <tenweft/{header.name}>" for header in HEADERS]
    lines += ["#include <stdio.h>", "int main(void) {"]
    lines += [f'printf("%d ", (int){expression});' for expression in expressions]
    source = folder / "measure.c"
    source.write_text("\n".join([*lines, "}\n"]))
    return dict(zip(expressions, map(int, output_of(build(source, folder)).split()), strict=True))


def field_lines(values):
    for name, fields in STRUCTS.items():
        for i, (field, kind) in enumerate(fields):
            default = f" = {DEFAULTS[name][i]}" if name in DEFAULTS else ""
            yield f"field {name}.{field}: {kind} at {values[f'offsetof({name}, {field})']}{default}"
    yield f"size tnw_scope: {values['sizeof(tnw_scope)']}"  # It is passed by value, so cannot grow.


def macro_lines():
    for name, body in MACROS.items():
        if not re.fullmatch(r"TWI_\w+|TENWEFT_\w*H", name):
            is_constant = re.fullmatch(r"(\d+|INT64_MIN|NULL, -?\d)", body)
            yield f"macro {name} = {body}" if is_constant else f"macro {name}"


def lines(values):
    return [
        *(f"function {name}: {text.replace(name, '', 1)}" for name, text in FUNCTIONS.items()),
        *(f"constant {name}: {kind} = {values[name]}" for name, kind in ENUMS.items()),
        *(f"type {text}" for text in re.findall(r"typedef ([^{;]*?) ?[{;]", CODE)),
        *(f"header {header.name}" for header in HEADERS),
        *field_lines(values),
        *macro_lines(),
    ]
