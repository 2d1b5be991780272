"""Renumbers a WebAssembly module in place, so that it compresses better and does the same.

gzip pays for each run of bytes that it has not seen in the last 32 KiB. So like code is given like
numbers, and is put side by side.
"""

import math
import sys
from collections import defaultdict
from itertools import count, groupby
from pathlib import Path

import wasm_binary as wasm
from wasm_binary import Function, Reader

I32, V128 = 0x7F, 0x7B
GET_STACK, SET_STACK, I32_CONST, I32_ADD, I32_SUB = b"\x23\0", b"\x24\0", 0x41, b"\x6a", b"\x6b"

# These numbers are also common opcodes, so their codes are short.
FRAME_LOCAL = 0x0B
FIRST_WIDE_LOCAL = 0x20
FIRST_VECTOR_LOCAL = 0x28
FRAME_SIZES = (256, 2048)

GRAM_BYTES = 6
REACH_BYTES = 30_000
MOST_SHARERS = 150


def number_locals(function: Function, parameters: int) -> None:
    """Gives the frame pointer, and each type, the same numbers in every function."""
    used = [local for local in function.operands(wasm.LOCAL_OPS) if local >= parameters]
    types = dict(enumerate(function.locals, parameters))
    new = {}
    if used and function.code[0] == GET_STACK and types[used[0]] == I32:
        new[used[0]] = max(FRAME_LOCAL, parameters)
    first = parameters
    for local in sorted(set(used) - set(new), key=lambda local: (-types[local], local)):
        if types[local] != I32:
            first = max(first, FIRST_VECTOR_LOCAL if types[local] == V128 else FIRST_WIDE_LOCAL)
        first = new[local] = next(n for n in count(first) if n not in new.values())
    placed = {number: types[local] for local, number in new.items()}
    function.locals = [placed.get(n, I32) for n in range(parameters, max(placed, default=-1) + 1)]
    function.renumber(wasm.LOCAL_OPS, lambda local: new.get(local, local))


def pad_locals(function: Function) -> None:
    """Unused locals make declarations alike, and optimised code drops them."""
    if function.locals:
        last, run = next(groupby(reversed(function.locals)))
        function.locals += [last] * (-len(list(run)) % (FRAME_LOCAL if last == I32 else 8))


def drop_alignments(function: Function) -> None:
    """They are only hints."""
    function.code = [
        each[:1] + b"\0" + each[2:] if each[0] in wasm.MEMORY_OPS else each
        for each in function.code
    ]


def round_frame(function: Function) -> None:
    """Grows a frame to one of a few sizes. Its slots count from its low end, so they stay."""
    code = function.code
    if code[0] != GET_STACK or code[1][0] != I32_CONST or code[2] != I32_SUB:
        return
    size = Reader(code[1][1:]).number()
    sets = [at for at, each in enumerate(code) if each == SET_STACK]
    exits = [at - 2 for at in sets[1:] if code[at - 2 : at] == [code[1], I32_ADD]]
    if size <= FRAME_SIZES[-1] and sets[:1] == [4] and len(exits) == len(sets) - 1:
        rounded = next(each for each in FRAME_SIZES if each >= size)
        for at in [1, *exits]:
            code[at] = bytes([I32_CONST]) + wasm.number(rounded)


def order_by_likeness(bodies: list[bytes]) -> list[int]:
    """Always goes on with the body that shares most with those just before it."""
    grams = [
        dict.fromkeys(body[at : at + GRAM_BYTES] for at in range(len(body) - GRAM_BYTES + 1))
        for body in bodies
    ]
    sharers = defaultdict(list)
    for index, own in enumerate(grams):
        for gram in own:
            sharers[gram].append(index)
    scores = dict.fromkeys(range(len(bodies)), 0.0)
    seen_at: dict[bytes, int] = {}
    order, position = [], 0
    while scores:
        best = max(scores, key=lambda index: scores[index] / (len(grams[index]) + 8))
        order.append(best)
        position += len(bodies[best])
        fade = math.exp(-len(bodies[best]) / REACH_BYTES)
        scores = {index: score * fade for index, score in scores.items() if index != best}
        for gram in grams[best]:
            if len(sharers[gram]) < MOST_SHARERS:
                news = 1 - math.exp((seen_at.get(gram, -math.inf) - position) / REACH_BYTES)
                seen_at[gram] = position
                for index in sharers[gram]:
                    if index in scores:
                        scores[index] += news / len(sharers[gram])
    return order


def parameter_counts(types: bytes) -> list[int]:
    reader = Reader(types)
    counts = []
    for _ in range(reader.number()):
        reader.take(1)
        counts.append(len(reader.sized()))
        reader.sized()
    return counts


def short_name(name: bytes) -> bytes:
    """As `shortName` in js/src/core_wasm.ts."""
    value = 0
    for byte in name:
        value = (value * 131 + byte) % (1 << 21)
    return bytes(value >> shift & 127 for shift in (0, 7, 14))


def rewrite_exports(section: bytes, new: list[int]) -> bytes:
    reader = Reader(section)
    exports = [(reader.sized(), reader.number(), reader.number()) for _ in range(reader.number())]
    if len({short_name(name) for name, _, _ in exports}) < len(exports):
        raise ValueError("two exports have one short name: change the factor, here and in js/")
    return wasm.vector(
        wasm.sized(short_name(name)) + wasm.number(kind) + wasm.number(at if kind else new[at])
        for name, kind, at in exports
    )


def renumber_table(section: bytes, new: list[int]) -> bytes:
    one_segment_at_1 = b"\1\0\x41\1\x0b"
    if not section.startswith(one_segment_at_1):
        raise ValueError("the table is not laid out as the linker does it")
    entries = Reader(section[len(one_segment_at_1) :]).numbers()
    return one_segment_at_1 + wasm.vector(wasm.number(new[index]) for index in entries)


def pack(module: bytes) -> bytes:
    """The module imports only functions, and has no names and no start function."""
    sections = wasm.read_sections(module)
    functions = wasm.read_functions(sections)
    parameters = parameter_counts(sections[wasm.TYPES])
    for function in functions:
        number_locals(function, parameters[function.type])
        pad_locals(function)
        drop_alignments(function)
        round_frame(function)
    order = order_by_likeness([function.body() for function in functions])
    imports = Reader(sections[wasm.IMPORTS]).number()
    new = list(range(imports + len(order)))
    for place, index in enumerate(order):
        new[imports + index] = imports + place
    for function in functions:
        function.renumber((wasm.CALL,), new.__getitem__)
    sections[wasm.FUNCTIONS] = wasm.vector(wasm.number(functions[i].type) for i in order)
    sections[wasm.CODE] = wasm.vector(wasm.sized(functions[i].body()) for i in order)
    sections[wasm.EXPORTS] = rewrite_exports(sections[wasm.EXPORTS], new)
    sections[wasm.ELEMENTS] = renumber_table(sections[wasm.ELEMENTS], new)
    return wasm.write_sections(sections)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pack(path.read_bytes()))
