"""Prompts and options, from what users write to what the core takes."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .._core import Tensor

Ids: TypeAlias = Sequence[int] | npt.NDArray[np.integer[Any]] | Tensor
Messages: TypeAlias = str | Iterable[Mapping[str, Any]]

DEFAULT = -1  # TNW_LLM_DEFAULT


class SchemaError(ValueError):
    """The schema is malformed, or cannot be enforced."""


def count(name: str, value: int | None, limit: int = 2**63) -> int:
    """An integer option, or DEFAULT for None."""
    if value is None:
        return DEFAULT
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not 0 <= value < limit:
        raise ValueError(f"{name} must be from 0 to {limit - 1}, not {value}")
    return operator.index(value)


def real(name: str, value: float | None) -> float:
    """A real option, or DEFAULT for None. The core knows the ranges."""
    if value is None:
        return DEFAULT
    if not isinstance(value, int | float | Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if value < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return float(value)


def flag(name: str, value: bool) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return value


def stops(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    strings = (stop,) if isinstance(stop, str) else tuple(stop or ())
    if not all(isinstance(string, str) for string in strings):
        raise TypeError(f"stop must be a string or strings, not {stop!r}")
    if any("\0" in string for string in strings):
        raise ValueError("a stop string cannot hold a NUL")
    return strings


def token_ids(name: str, ids: Any, vocabulary: int) -> npt.NDArray[np.int32]:
    array = np.asarray(ids)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be one row of token ids, not {array.dtype} {array.shape}")
    if (outside := array[(array < 0) | (array >= vocabulary)]).size:
        raise IndexError(f"{name}: the token {outside[0]} is not among the model's {vocabulary}")
    return array.astype(np.int32)


def mask(allowed: Any, vocabulary: int) -> bytes:
    """A byte for each token, from a bool for each or from the ids of those allowed."""
    array = np.asarray(list(allowed) if isinstance(allowed, set | frozenset) else allowed)
    if array.dtype == np.bool_ and array.ndim == 1:
        return array.tobytes()
    flags = np.zeros(vocabulary, np.bool_)
    flags[token_ids("what allow gives", array, vocabulary)] = True
    return flags.tobytes()


def _content(content: Any) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, list | tuple) or not all(isinstance(p, Mapping) for p in content):
        raise TypeError(f"a message's content is a string or a list of parts, not {content!r}")
    for part in content:
        if part.get("type") != "text":
            raise NotImplementedError(f"a message can hold only text, not {part.get('type')!r}")
    return "".join(part["text"] for part in content)


def _message(message: Any) -> tuple[str, str]:
    if not isinstance(message, Mapping) or not {"role", "content"} <= message.keys():
        raise TypeError(f'a message is a dict with a "role" and a "content", not {message!r}')
    for key, value in message.items():
        if value and key not in ("role", "content"):
            raise NotImplementedError(f"a message's {key!r} is not supported")
    return message["role"], _content(message["content"])


def turns(messages: Messages) -> tuple[tuple[str, str], ...]:
    """Each message's role and content."""
    if isinstance(messages, Mapping):
        raise TypeError("chat takes a list of messages: put this one in [ ]")
    return (("user", messages),) if isinstance(messages, str) else tuple(map(_message, messages))
