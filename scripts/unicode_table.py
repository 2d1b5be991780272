"""Writes llm/tokenizer/unicode_table.h from the Unicode data of the Python that runs it."""

from __future__ import annotations

import itertools
import sys
import textwrap
import unicodedata
from collections.abc import Iterator
from pathlib import Path

OUTPUT = Path(__file__).resolve().parent.parent / "llm" / "unicode_table.h"
OTHER, LETTER, NUMBER, SPACE = range(4)  # llm_char_class
LONGEST_RUN = (1 << 14) - 1
RUNS_IN_GROUP = 32

TEMPLATE = """\
/* Unicode {version}. Written by scripts/unicode_table.py: do not edit. */
/* clang-format off */
#define RUNS_IN_GROUP {runs_in_group}

/* Runs of code points of one class, from U+0000 on, each as length << 2 | class. */
static const uint16_t runs[] = {{
{runs}
}};

/* The first code point of each group of runs. */
static const uint32_t group_starts[] = {{
{group_starts}
}};
"""


def char_class(code: int) -> int:
    """As \\p{L}, \\p{N} and \\s in a regular expression."""
    if chr(code) in "\t\n\v\f\r\x85":
        return SPACE
    return {"L": LETTER, "N": NUMBER, "Z": SPACE}.get(unicodedata.category(chr(code))[0], OTHER)


def runs() -> Iterator[tuple[int, int]]:
    """Lengths and classes, up to the last code point that is not OTHER."""
    classes = bytes(map(char_class, range(sys.maxunicode + 1))).rstrip(bytes([OTHER]))
    for kind, members in itertools.groupby(classes):
        length = len(list(members))
        for start in range(0, length, LONGEST_RUN):
            yield min(length - start, LONGEST_RUN), kind


def c_list(values: list[int]) -> str:
    indent = " " * 4
    text = ", ".join(map(str, values))
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)


def main() -> None:
    table = list(runs())
    starts = [0, *itertools.accumulate(length for length, _ in table[:-1])]
    text = TEMPLATE.format(
        version=unicodedata.unidata_version,
        runs_in_group=RUNS_IN_GROUP,
        runs=c_list([length << 2 | kind for length, kind in table]),
        group_starts=c_list(starts[::RUNS_IN_GROUP]),
    )
    OUTPUT.write_text(text, encoding="ascii")


if __name__ == "__main__":
    main()
