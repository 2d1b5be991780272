"""The differentiations that this thread is in, and the custom rules that they have met."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import TypeAlias

from ._core import Tensor

Rule: TypeAlias = Callable[[Tensor], list[Tensor | None]]

_tokens = itertools.count(1)
_rules: "weakref.WeakValueDictionary[int, Rule]" = weakref.WeakValueDictionary()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tapes: list[list[Rule]] = []


_thread = _Thread()


def differentiating() -> list[list[Rule]]:
    """A tape for each differentiation, from the outermost. It keeps its rules alive."""
    return _thread.tapes


def register(rule: Rule) -> int:
    """Put the rule on every tape, and give the token by which the graph knows it."""
    token = next(_tokens)
    _rules[token] = rule
    for tape in differentiating():
        tape.append(rule)
    return token


def run_rule(token: int, cotangent: Tensor) -> list[Tensor | None]:
    """The gradients of the rule's inputs."""
    return _rules[token](cotangent)
