"""Emits abi.ts: the structs, enums and constants that JavaScript shares with the wasm32 build."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .. import private
from .headers import Enum, Headers, Member, Mismatch, constant_name, type_bodies
from .python import NOTICE
from .table import camel_case

# JavaScript names only the failures among the statuses.
PREFIXES = {"STATUS": "TNW_ERROR_"}

_NAMED_TYPES = {"bool": "bool", "float": "f32", "double": "f64", "const char *": "string"}
_TYPESCRIPT_TYPES = {"bool": "boolean", "const char *": "string"}

# The text is written first, with C expressions in such holes. One run of the compiler fills them.
_HOLE = re.compile(r"«(.*?)»")


def _fill_holes(text: str, includes: list[str], root: Path, compiler: list[str]) -> str:
    expressions = list(dict.fromkeys(_HOLE.findall(text)))
    source = [f'#include "{header}"' for header in includes]
    source += [f"const long long value_{i} = {each};" for i, each in enumerate(expressions)]
    flags = [f"-I{root / 'src'}", f"-I{root / 'include'}", "-xc", "-S", "-emit-llvm", "-o-", "-"]
    run = subprocess.run(
        [*compiler, *flags], input="\n".join(source), stdout=subprocess.PIPE, text=True
    )
    if run.returncode != 0:
        raise Mismatch("the compiler could not work out the layouts of the structs")
    found = re.findall(r"^@value_(\d+) = .* i64 (-?\d+)", run.stdout, re.M)
    values: dict[str, str] = {expressions[int(i)]: value for i, value in found}
    return _HOLE.sub(lambda hole: values[hole[1]], text)


def _field_type(struct: str, field: Member, headers: Headers) -> str:
    if field.type in _NAMED_TYPES:
        return _NAMED_TYPES[field.type]
    is_integer = (
        re.fullmatch(r"u?int(32_t|64_t)?|size_t", field.type) or field.type in headers.enums
    )
    if not is_integer and not field.type.endswith("*") and field.type not in headers.callbacks:
        raise Mismatch(f"JavaScript cannot pass {struct}.{field.name}, which is {field.type}")
    is_signed = re.fullmatch(r"int\w*", field.type)
    return f"{'i' if is_signed else 'u'}«8 * sizeof({field.type})»"


def _leaves(name: str, headers: Headers) -> Iterator[tuple[str, Member, object]]:
    """Each field's path and initial value. Those of a struct inside it count as its own."""
    initial = headers.initial_values(name) if name in headers.initializers else {}
    for field in headers.structs[name]:
        value = initial.get(field.name)
        if field.type not in headers.structs:
            yield field.name, field, value
            continue
        for i, inner in enumerate(headers.structs[field.type]):
            yield f"{field.name}.{inner.name}", inner, value[i] if isinstance(value, list) else None


def _struct(name: str, headers: Headers) -> str:
    types, fields = [], []
    for path, field, initial in _leaves(name, headers):
        key, type = camel_case(field.name), _TYPESCRIPT_TYPES.get(field.type, "number")
        types.append(f"  {key}: {type}{'[]' if field.length else ''};\n")
        facts = f'at: «offsetof({name}, {path})», type: "{_field_type(name, field, headers)}"'
        facts += f", length: {field.length}" if field.length else ""
        facts += f", initial: {json.dumps(initial)}" if initial else ""
        fields.append(f"    {key}: {{ {facts} }},\n")
    constant = constant_name(name)
    interface = camel_case("_" + constant.lower())
    return (
        f"\n/** {name} */\nexport interface {interface} {{\n{''.join(types)}}}\n"
        f"export const {constant}: Layout<{interface}> = {{\n"
        f"  bytes: «sizeof({name})»,\n  fields: {{\n{''.join(fields)}  }},\n}};\n"
    )


def _enum(enum: Enum) -> str:
    values = enum.by_short_name(PREFIXES.get(enum.constant, ""))
    items = "".join(f"  {json.dumps(name)}: {value},\n" for name, value in values.items())
    return f"\nexport const {enum.constant} = {{\n{items}}} as const;\n"


def _string(name: str, sources: dict[str, str]) -> str:
    for text in sources.values():
        if match := re.search(rf'^#define {name} (".*")$', text, re.M):
            return f"export const {constant_name(name)} = {match[1]};\n"
    raise Mismatch(f"nothing under src/ defines {name} as a string")


def _add_private_types(headers: Headers, sources: dict[str, str]) -> list[str]:
    """Gives the headers that declare them."""
    found = {
        name: (path, definition)
        for path, text in sources.items()
        if path.endswith(".h")
        for name, definition in type_bodies(text).items()
    }
    wanted = [*private.STRUCTS, *private.ENUMS, *(name for name, _ in private.CAPACITIES.values())]
    if missing := [name for name in wanted if name not in found]:
        raise Mismatch(f"no header under src/ declares {', '.join(missing)}")
    for name in (*private.STRUCTS, *private.ENUMS):
        headers.add_type(name, *found[name][1])
    return [found[name][0] for name in wanted]


def module(root: Path, headers: Headers, compiler: list[str]) -> str:
    paths = sorted((root / "src").rglob("*.[ch]"))
    sources = {p.relative_to(root / "src").as_posix(): p.read_text(encoding="utf-8") for p in paths}
    includes = ["tenweft/tenweft.h", *_add_private_types(headers, sources)]
    parts = [
        f'// {NOTICE}\nimport type {{ Layout }} from "../core/marshal.js";\n\n',
        "export const NONE = «TNW_NONE»n;\n",
        *(_string(name, sources) for name in private.STRINGS),
        *(
            f"export const {name} = «sizeof((({struct} *)0)->{field})»;\n"
            for name, (struct, field) in private.CAPACITIES.items()
        ),
        *map(_enum, headers.enums.values()),
        *(_struct(name, headers) for name in headers.structs),
    ]
    return _fill_holes("".join(parts), includes, root, compiler)
