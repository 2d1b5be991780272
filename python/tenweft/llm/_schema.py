"""Masks that keep an answer to a JSON schema. llguidance does the parsing."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ._arguments import SchemaError
from ._tokenizer import Tokenizer

try:
    import llguidance
except ImportError as error:
    raise ImportError("a schema needs llguidance: pip install 'tenweft[schema]'") from error

# These replace a schema's own options, which could switch checks off. Given free white space, a
# small model may write nothing else.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_THOUGHT = r"THOUGHT: /(?s:.*)/ & ~/(?s:.*)<\/think>(?s:.*)/"
_LIMITS = llguidance.LLParserLimits(verbose_errors=False)
# Errors quote the grammar around the schema, and advise options that are not the user's.
_NOISE = re.compile(r"^at \d+\(\d+\): |\n +\d+ \|.*|\n<non-verbose/>|\. Enable '.*", re.DOTALL)
# llguidance follows references by recursion, and a long chain of them overflows its stack.
_MOST_REFERRING = 1000


def _referring(value: Any) -> int:
    """How many objects and arrays have a $ref, at any depth."""
    if isinstance(value, dict):
        inside = sum(map(_referring, value.values()))
        return inside + bool(inside or "$ref" in value)
    inside = sum(map(_referring, value)) if isinstance(value, list | tuple) else 0
    return inside + bool(inside)


def _to_json(schema: Mapping[str, Any]) -> str:
    if not isinstance(schema, Mapping):
        raise TypeError(f"schema must be a JSON schema as a dict, not {schema!r:.60}")
    whole = {**schema, "x-guidance": _LAYOUT}
    try:
        text, referring = json.dumps(whole, allow_nan=False), _referring(whole)
    except RecursionError:
        raise SchemaError("the schema is nested too deeply") from None
    except ValueError as error:
        raise SchemaError(f"the schema is not JSON: {error}") from None
    if referring > _MOST_REFERRING:
        raise SchemaError(f"over {_MOST_REFERRING} of the schema's objects and arrays hold a $ref")
    return text


class _Tokens:
    """A tokenizer as llguidance wants it. It never allows a special token inside the JSON."""

    bos_token_id = None

    def __init__(self, tokenizer: Tokenizer, size: int, end: int, special: set[int]) -> None:
        self._tokenizer, self.eos_token_id = tokenizer, end
        self.tokens: list[bytes] = []
        self.special_token_ids: list[int] = []
        self._of_byte: dict[int, int] = {}
        for token in range(size):
            text, is_control = tokenizer._bytes(token)
            if is_control or not text or token in special:
                self.special_token_ids.append(token)
                text = b"<[%d]>" % token
            elif len(text) == 1:
                self._of_byte[text[0]] = token
            self.tokens.append(text)

    def __call__(self, text: bytes) -> list[int]:
        """The tokens of a text that the schema forces, in the middle of an answer."""
        # A first character takes the space that some tokenizers put before a text.
        ids = self._tokenizer.encode(
            "\x02" + text.decode(), add_special_tokens=False, parse_special_tokens=False
        )
        for start in (1, 2):
            if b"".join(self.tokens[token] for token in ids[start:]) == text:
                return ids[start:]
        return [self._of_byte[byte] for byte in text]  # A normaliser has changed the text.


class Mask:
    """The `allow` of one generation."""

    def __init__(self, vocabulary: llguidance.LLTokenizer, grammar: str) -> None:
        self._matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0, limits=_LIMITS)
        self._size = vocabulary.vocab_size
        self._check()

    def __call__(self, tokens: list[int]) -> npt.NDArray[np.bool_]:
        self._matcher.consume_tokens(tokens[-1:])
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        return np.unpackbits(bits, count=self._size, bitorder="little").view(np.bool_)

    def _check(self) -> None:
        if self._matcher.is_error():
            cause = _NOISE.sub("", self._matcher.get_error())
            raise SchemaError(f"the schema cannot be applied: {cause[:500]}")


class Vocabulary:
    """What all of a model's masks share."""

    def __init__(self, tokenizer: Tokenizer, size: int, ends: Sequence[int]) -> None:
        if not ends:
            raise SchemaError("a schema needs a model that has an end token")
        self._tokenizer = tokenizer
        self._tags = tokenizer.token_to_id("<think>"), tokenizer.token_to_id("</think>")
        special = {*ends, *(tag for tag in self._tags if tag is not None)}
        tokens = llguidance.TokenizerWrapper(_Tokens(tokenizer, size, ends[0], special))
        self._vocabulary = llguidance.LLTokenizer(tokens, eos_token=list(ends))

    def mask(self, schema: Mapping[str, Any], prompt: Sequence[int]) -> Mask:
        grammar = (
            f"start: {self._lead(prompt)} answer\nanswer: %json {_to_json(schema)}\n{_THOUGHT}"
        )
        return Mask(self._vocabulary, llguidance.LLMatcher.grammar_from_lark(grammar))

    def _lead(self, prompt: Sequence[int]) -> str:
        """The grammar of what may come before the JSON: the reasoning, or a word's space."""
        tail = self._tokenizer.decode(prompt[-4:]).rstrip()
        if None in self._tags or tail.endswith("</think>"):
            return '" "?'
        rest = rf"THOUGHT <[{self._tags[1]}]> /\n\n?/?"
        return rest if tail.endswith("<think>") else f'(<[{self._tags[0]}]> {rest} | " ")?'
