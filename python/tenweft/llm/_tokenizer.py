"""Text to token ids and back."""

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ._source import Source

_INT32_MAX = 2**31 - 1

Ids = Iterable[SupportsIndex] | SupportsIndex


def _pack(ids: Any) -> bytes:
    if isinstance(ids, str | bytes):
        raise TypeError("ids must be integers, not text")
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    values = [operator.index(each) for each in (ids if isinstance(ids, Iterable) else [ids])]
    if values and max(map(abs, values)) > _INT32_MAX:
        raise ValueError(f"the id {max(values, key=abs)} is outside the vocabulary")
    return np.array(values, np.int32).tobytes()


def _row(item: object) -> tuple[str, str | None]:
    match item:
        case str():
            return item, None
        case [str() as text, str() as pair]:
            return text, pair
    raise TypeError(f"expected a text or a pair of texts, got {item!r:.60}")


def _limit(max_length: int | None) -> int:
    if max_length is None:
        return 0
    if operator.index(max_length) < 1:
        raise ValueError(f"max_length must be at least 1, not {max_length}")
    return min(max_length, _INT32_MAX)


class Decoder:
    """Turns ids into text as they come, in whole characters. `Tokenizer.decoder` makes one."""

    def __init__(self, handle: object) -> None:
        self._handle = handle

    def write(self, ids: Ids) -> str:
        """The text that one id or several add, which may be empty."""
        return _core.decoder_write(self._handle, _pack(ids), False)

    def finish(self, ids: Ids = ()) -> str:
        """The rest, with U+FFFD if it ends inside a character. The next write starts a new text."""
        return _core.decoder_write(self._handle, _pack(ids), True)


class Tokenizer:
    """A model's tokenizer, from `load_tokenizer` or a model. Threads may share it."""

    vocab_size: int
    max_length: int | None  # of the model's input, if its files say
    bos_token_id: int | None
    eos_token_id: int | None
    pad_token_id: int | None
    unk_token_id: int | None

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self.vocab_size, max_length, *ids = _core.tokenizer_describe(handle)
        self.max_length = max_length or None
        self.bos_token_id, self.eos_token_id, self.pad_token_id, self.unk_token_id = (
            each if each >= 0 else None for each in ids
        )

    def __repr__(self) -> str:
        return f"<Tokenizer of {self.vocab_size} tokens>"

    def encode(
        self,
        text: str,
        pair: str | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool = True,
        max_length: int | None = None,
    ) -> list[int]:
        """The ids of a text or a pair, with no padding. Only `max_length` cuts them.

        With `parse_special_tokens=False`, a text that spells a special token stays text.
        """
        if not isinstance(text, str):
            raise TypeError(f"encode takes a str, not {type(text).__name__}; see encode_batch")
        rows = (_row(text if pair is None else (text, pair)),)
        _, ids, _, _ = _core.tokenizer_encode(
            self._handle, rows, add_special_tokens, parse_special_tokens, _limit(max_length)
        )
        return memoryview(ids).cast("i").tolist()

    def encode_batch(
        self,
        texts: Iterable[str | Sequence[str]],
        *,
        add_special_tokens: bool = True,
        parse_special_tokens: bool = True,
        max_length: int | None = None,
    ) -> dict[str, NDArray[np.int32]]:
        """`input_ids`, `attention_mask` and `token_type_ids`, with a row for each text or pair.

        Rows are cut to `max_length`, by default the tokenizer's own, and padded to the longest.
        """
        if isinstance(texts, str):
            raise TypeError("encode_batch takes a list of texts, not one; see encode")
        rows = tuple(map(_row, texts))
        limit = _limit(self.max_length if max_length is None else max_length)
        columns, *arrays = _core.tokenizer_encode(
            self._handle, rows, add_special_tokens, parse_special_tokens, limit
        )
        names = ("input_ids", "attention_mask", "token_type_ids")
        return {
            name: np.frombuffer(data, np.int32).reshape(len(rows), columns).copy()
            for name, data in zip(names, arrays, strict=True)
        }

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """The text of these ids, with U+FFFD for bytes that make no character."""
        return self.decoder(skip_special_tokens=skip_special_tokens).finish(ids)

    def decoder(self, *, skip_special_tokens: bool = False) -> Decoder:
        """A decoder for ids that come one after another."""
        return Decoder(_core.decoder_open(self._handle, skip_special_tokens))

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as the vocabulary spells it, such as "[CLS]" or "##ing"."""
        found = _core.tokenizer_find(self._handle, token)
        return found if found >= 0 else None

    def id_to_token(self, id: int) -> str:
        """A token as the vocabulary spells it."""
        return _core.tokenizer_token(self._handle, id)

    def _bytes(self, id: int) -> tuple[bytes, bool]:
        """What a token adds in the middle of a text, and whether it is a control token."""
        return _core.tokenizer_bytes(self._handle, id)


def load_tokenizer(source: str | os.PathLike[str], *, revision: str | None = None) -> Tokenizer:
    """The tokenizer of a GGUF file, a Hugging Face folder or a name on the hub, with no weights.

    `source` may also be a tokenizer.json, which is then read alone.
    """
    files = Source(source, revision)
    name = files.name or "tokenizer.json"
    path = files.find(name)
    if path is None:
        raise FileNotFoundError(f"{os.fspath(source)!r} has no {name}")
    if files.name is None:
        files.find("tokenizer_config.json")  # A download puts them in the same folder.
        files.find("special_tokens_map.json")
        path = path.parent
    return Tokenizer(_core.tokenizer_open(os.fsencode(path)))
