"""The differentiations that this thread is in, and the custom rules that they have met."""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from .. import _core
from .._core import Device, Tensor

Rule: TypeAlias = Callable[[Tensor], list[Tensor | None]]

_tokens = itertools.count(1)
_rules: "weakref.WeakValueDictionary[int, Rule]" = weakref.WeakValueDictionary()


@dataclass
class Tape:
    """What a differentiation has met. It keeps its rules alive."""

    rules: list[Rule] = field(default_factory=list)
    devices: set[Device] = field(default_factory=set)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tapes: list[Tape] = []
        self.last_pass: int | None = None  # how many tapes are open in the last backward pass


_thread = _Thread()


def differentiating() -> list[Tape]:
    """A tape for each differentiation, from the outermost."""
    return _thread.tapes


@contextlib.contextmanager
def backward_pass(tape: Tape) -> Iterator[None]:
    """Where no other gradient is being taken, custom rules may read what they like."""
    outer, tapes = _thread.last_pass, _thread.tapes
    if all(each is tape for each in tapes):
        _thread.last_pass = len(tapes)
    try:
        yield
    finally:
        _thread.last_pass = outer


def is_differentiated(x: Tensor) -> bool:
    """Whether a gradient would be lost if `x` left the graph.

    A finished gradient still counts as watched while other threads take theirs.
    """
    return len(_thread.tapes) not in (0, _thread.last_pass) and _core.is_watched(x)


def refuse_differentiated(action: str, *tensors: Tensor) -> None:
    """Raise if `action`, which takes the tensors out of the graph, would lose a gradient."""
    if any(map(is_differentiated, tensors)):
        raise ValueError(
            f"{action} would lose the gradient of a tensor that is being differentiated: "
            "keep to tenweft's functions, or take stop_gradient(x) first"
        )


def register(rule: Rule) -> int:
    """Put the rule on every tape, and give the token by which the graph knows it."""
    token = next(_tokens)
    _rules[token] = rule
    for tape in differentiating():
        tape.rules.append(rule)
    return token


def run_rule(token: int, cotangent: Tensor) -> list[Tensor | None]:
    """The gradients of the rule's inputs."""
    return _rules[token](cotangent)
