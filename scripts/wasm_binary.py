"""Reads and writes as much of WebAssembly's binary format as renumbering takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

MAGIC = b"\0asm\1\0\0\0"
TYPES, IMPORTS, FUNCTIONS, EXPORTS, ELEMENTS, CODE = 1, 2, 3, 7, 9, 10
MEMORY_OPS = range(0x28, 0x3F)
CALL, LOCAL_OPS = 0x10, (0x20, 0x21, 0x22)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def more(self) -> bool:
        return self.at < len(self.data)

    def take(self, count: int) -> bytes:
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def sized(self) -> bytes:
        return self.take(self.number())

    def numbers(self) -> list[int]:
        return [self.number() for _ in range(self.number())]


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def vector(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return number(len(listed)) + b"".join(listed)


def read_sections(module: bytes) -> dict[int, bytes]:
    if not module.startswith(MAGIC):
        raise ValueError("not a WebAssembly module")
    reader = Reader(module[len(MAGIC) :])
    sections = {}
    while reader.more():
        kind = reader.number()
        sections[kind] = reader.sized()
    return sections


def write_sections(sections: dict[int, bytes]) -> bytes:
    return MAGIC + b"".join(number(kind) + sized(body) for kind, body in sections.items())


def simd_immediates(op: int) -> tuple[int, int]:
    if op <= 11 or op in (92, 93):
        return 2, 0
    if 84 <= op <= 91:
        return 2, 1
    return 0, 16 if op in (12, 13) else int(21 <= op <= 34)


def immediates(op: int, reader: Reader) -> tuple[int, int]:
    """How many numbers, then how many bytes, are left of the instruction."""
    if op == 0xFD:
        return simd_immediates(reader.number())
    if op == 0xFC:
        return {**dict.fromkeys(range(8), 0), 10: 2, 11: 1}[reader.number()], 0
    if op == 0x0E:
        return reader.number() + 1, 0
    if op == 0x11 or op in MEMORY_OPS:
        return 2, 0
    if op in (2, 3, 4, 0x0C, 0x0D, CALL) or 0x20 <= op <= 0x24 or 0x3F <= op <= 0x42:
        return 1, 0
    if op in (0x43, 0x44):
        return 0, 4 if op == 0x43 else 8
    if op in (0, 1, 5, 0x0B, 0x0F, 0x1A, 0x1B) or 0x45 <= op <= 0xC4:
        return 0, 0
    raise ValueError(f"unknown instruction {op:#x}")


@dataclass
class Function:
    type: int
    locals: list[int]
    """The type of each local that is not a parameter."""
    code: list[bytes]

    def operands(self, ops: tuple[int, ...]) -> list[int]:
        return [Reader(each[1:]).number() for each in self.code if each[0] in ops]

    def renumber(self, ops: tuple[int, ...], new: Callable[[int], int]) -> None:
        self.code = [
            each[:1] + number(new(Reader(each[1:]).number())) if each[0] in ops else each
            for each in self.code
        ]

    def body(self) -> bytes:
        runs = (number(len(list(run))) + number(kind) for kind, run in groupby(self.locals))
        return vector(runs) + b"".join(self.code)


def read_function(signature: int, body: bytes) -> Function:
    reader = Reader(body)
    function = Function(signature, [], [])
    for _ in range(reader.number()):
        count = reader.number()
        function.locals += [reader.number()] * count
    while reader.more():
        start = reader.at
        numbers, size = immediates(reader.take(1)[0], reader)
        for _ in range(numbers):
            reader.number()
        reader.take(size)
        function.code.append(body[start : reader.at])
    return function


def read_functions(sections: dict[int, bytes]) -> list[Function]:
    code = Reader(sections[CODE])
    code.number()
    return [read_function(each, code.sized()) for each in Reader(sections[FUNCTIONS]).numbers()]
