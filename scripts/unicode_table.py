"""Writes llm/tokenizer/text/unicode_table.h. Run it with the Python of `make test-models`.

The parts of `tokenizers` follow several versions of Unicode, and a model's ids depend on which. So
this asks that package what it does with each character.
"""

from __future__ import annotations

import itertools
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import regex
import tokenizers
from tokenizers import normalizers, pre_tokenizers

OUTPUT = Path(__file__).resolve().parent.parent / "llm/tokenizer/text/unicode_table.h"
CATEGORIES = "CnCcCfCoCsLuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZp"
COMBINING_SHIFT = 56

EVERYTHING = "".join(map(chr, range(sys.maxunicode + 1)))
ASSIGNED = regex.sub(r"[\p{Cn}\p{Cs}]+", "", EVERYTHING)

Mapping = dict[str, str]


def matching(pattern: str) -> set[str]:
    others = normalizers.Replace(tokenizers.Regex(f"[^{pattern}]+"), "")
    return set(others.normalize_str(ASSIGNED))


def changes(normalizer: normalizers.Normalizer) -> Mapping:
    """What becomes of each character that does not stay as it is."""
    characters = ASSIGNED.replace("!", "")
    results = normalizer.normalize_str("!!".join(characters)).split("!!")
    if len(results) != len(characters):  # some give an exclamation mark themselves
        results = [normalizer.normalize_str(c) for c in characters]
    return {c: result for c, result in zip(characters, results, strict=True) if c != result}


def removed(normalizer: normalizers.Normalizer) -> set[str]:
    return {c for c, result in changes(normalizer).items() if not result}


def set_apart(splitter: pre_tokenizers.PreTokenizer) -> set[str]:
    """The characters that do not stay in one word with the letters around them."""
    words = splitter.pre_tokenize_str("a".join(("", *ASSIGNED, "")))
    return {word for word, _ in words if len(word) == 1} - {"a"}


def properties() -> list[set[str]]:
    """In the order of the flags in unicode.h."""
    spaces = matching(r"\s")
    return [
        spaces,
        set(ASSIGNED) - set_apart(pre_tokenizers.Whitespace()) - spaces,
        set_apart(pre_tokenizers.Digits(individual_digits=True)),
        set_apart(pre_tokenizers.Punctuation()),
        removed(normalizers.BertNormalizer(True, False, False, False)),
        removed(normalizers.BertNormalizer(False, False, True, False)),
        removed(normalizers.StripAccents()),
        set(regex.findall(r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]", ASSIGNED)),
        set(regex.findall(r"[\p{GCB=Control}\r\n]", EVERYTHING)),
        set(regex.findall(r"\p{GCB=Prepend}", ASSIGNED)),
        set(ASSIGNED)
        - set(normalizers.Replace(tokenizers.Regex(r"\w+"), "").normalize_str(ASSIGNED)),
    ]


def combining_classes() -> dict[str, int]:
    """Of the marks that NFD knows, as it shows by moving them past the lowest or the highest."""
    decompose = normalizers.NFD().normalize_str
    probes = {c: f"\u0345{c}\u0334" for c in ASSIGNED if unicodedata.combining(c)}
    return {c: unicodedata.combining(c) for c, probe in probes.items() if decompose(probe) != probe}


def classes() -> list[int]:
    """The properties of each code point, as llm_properties gives them."""
    names = textwrap.wrap(CATEGORIES, 2)
    bits = [1] * len(EVERYTHING)
    for bit, name in enumerate(names[1:], 1):
        for c in matching(rf"\p{{{name}}}"):
            bits[ord(c)] = 1 << bit
    for bit, members in enumerate(properties(), len(names)):
        for c in members:
            bits[ord(c)] |= 1 << bit
    for c, combining in combining_classes().items():
        bits[ord(c)] |= combining << COMBINING_SHIFT
    return bits


def mappings() -> list[Mapping]:
    """One step of each canonical and each compatible decomposition, and lower case."""
    canonical: Mapping = {}
    compatible: Mapping = {}
    for c in changes(normalizers.NFKD()):
        if not "\uac00" <= c <= "\ud7a3":  # Hangul is worked out
            parts = unicodedata.decomposition(c).split()
            table = compatible if parts[0].startswith("<") else canonical
            table[c] = "".join(chr(int(part, 16)) for part in parts if not part.startswith("<"))
    return [canonical, compatible, changes(normalizers.Lowercase())]


def keys(mapping: Mapping, may_compose: bool) -> Iterator[int]:
    """Each character's distance from the one before, and the length of what it becomes."""
    compose = normalizers.NFC().normalize_str
    code = 0
    for c, result in sorted(mapping.items()):
        yield ord(c) - code
        yield len(result) << 1 | (may_compose and compose(c) == c)
        code = ord(c)
    yield 0


def differences(mapping: Mapping) -> Iterator[int]:
    """Each number is relative to that of the entry before, so that the table compresses well."""
    latest = [0] * 18
    for _, result in sorted(mapping.items()):
        for place, part in enumerate(map(ord, result)):
            step, latest[place] = part - latest[place], part
            yield step << 1 if step >= 0 else ~step << 1 | 1


def varints(numbers: Iterable[int]) -> Iterator[int]:
    for number in numbers:
        shifts = range(0, max(number.bit_length(), 1), 7)
        yield from (number >> shift & 127 | 128 for shift in shifts[:-1])
        yield number >> shifts[-1]


def c_array(comment: str, declaration: str, values: Iterable[object]) -> str:
    text = textwrap.fill(", ".join(map(str, values)), 100).replace(", ", ",")
    return f"\n/* {comment} */\nstatic const {declaration}[] = {{\n{text}\n}};\n"


def main() -> None:
    runs = [(bits, len(list(members))) for bits, members in itertools.groupby(classes())]
    known = sorted({bits for bits, _ in runs})
    tables = mappings()
    gaps = (n for kind, table in enumerate(tables) for n in keys(table, kind == 0))
    steps = (n for table in tables for n in differences(table))
    parts = [
        "/* Written by scripts/unicode_table.py: do not edit. */\n/* clang-format off */\n",
        f'#define CATEGORIES "{CATEGORIES}"\n',
        c_array("The properties of each class.", "uint64_t classes", map(hex, known)),
        c_array(
            "Runs of code points of one class, from U+0000 on.",
            "uint8_t run_classes",
            (known.index(bits) for bits, _ in runs),
        ),
        c_array("As varints.", "uint8_t run_lengths", varints(length for _, length in runs)),
        c_array("Each llm_mapping in turn, as varints.", "uint8_t mapping_keys", varints(gaps)),
        c_array("What the keys become, as varints.", "uint8_t mapping_steps", varints(steps)),
    ]
    OUTPUT.write_text("".join(parts), encoding="ascii")


if __name__ == "__main__":
    main()
