"""A text as it is being written."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from .. import _core
from .._runtime.awaiting import call_async
from . import _arguments

FinishReason: TypeAlias = Literal["end", "stop", "length", "context", "error", "cancelled"]
Allow: TypeAlias = Callable[[list[int]], Any]

# In the order of tnw_llm_end.
_REASONS: tuple[FinishReason | None, ...] = (None, "end", "stop", "length", "context")


class Piece(NamedTuple):
    """What one token adds. Its texts are whole characters, so they may be empty."""

    text: str
    reasoning: str
    token: int
    logprob: float | None  # the model's own, before masks and sampling options
    top_logprobs: dict[int, float]  # by token, the likeliest first


class Plan(NamedTuple):
    """What a Generation keeps of its options."""

    seed: int
    stops: tuple[str, ...]
    allow: Allow | None
    logprobs: bool
    vocabulary: int
    is_empty: bool


class Generation:
    """An iterator over the text of an answer. The model runs only as far as it is asked to.

    With `async for`, the event loop runs on meanwhile, and cancelling ends it as `close` does.
    The attributes tell of all that has been written so far.
    """

    prompt: tuple[int, ...]  # its tokens
    reused_tokens: int  # how many of those the KV cache had
    tokens: list[int]  # the new ones, with the end token
    logprobs: list[float]  # of each of those, if asked for
    seed: int
    finish_reason: FinishReason | None
    stop: str | None  # the stop string that ended it

    def __init__(self, job: "_core._LlmJob", prompt: tuple[int, ...], plan: Plan) -> None:
        self.prompt, self.seed = prompt, plan.seed
        self.reused_tokens, self.tokens, self.logprobs = 0, [], []
        self.finish_reason = self.stop = None
        self._job: _core._LlmJob | None = job
        self._plan = plan
        self._texts: list[str] = []
        self._reasonings: list[str] = []
        self._turn = threading.Lock()
        if plan.is_empty:
            self._finish("length")

    @property
    def text(self) -> str:
        """The answer."""
        return "".join(self._texts)

    @property
    def reasoning(self) -> str:
        """What a model that reasons wrote before its answer."""
        return "".join(self._reasonings)

    def read(self) -> str:
        """Run to the end, and give the whole answer."""
        while self._advance():
            pass
        return self.text

    def pieces(self) -> Iterator[Piece]:
        """Go on token by token, with the reasoning and the log-probabilities."""
        return iter(self._advance, None)

    async def read_async(self) -> str:
        """`read`, while the event loop runs on."""
        while await self._advance_async():
            pass
        return self.text

    async def pieces_async(self) -> AsyncIterator[Piece]:
        """`pieces`, for `async for`."""
        while piece := await self._advance_async():
            yield piece

    def close(self) -> None:
        """Stop. Any thread may call it. Dropping the last reference does the same."""
        self._finish("cancelled")

    def __iter__(self) -> "Generation":
        return self

    def __next__(self) -> str:
        while piece := self._advance():
            if piece.text:
                return piece.text
        raise StopIteration

    def __aiter__(self) -> "Generation":
        return self

    async def __anext__(self) -> str:
        while piece := await self._advance_async():
            if piece.text:
                return piece.text
        raise StopAsyncIteration

    def __enter__(self) -> "Generation":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Generation of {len(self.tokens)} tokens, finish_reason={self.finish_reason!r}>"

    def _finish(self, reason: FinishReason) -> None:
        self._job = None
        self.finish_reason = self.finish_reason or reason

    async def _advance_async(self) -> Piece | None:
        if self._job is None:
            return None
        try:
            return await call_async(self._advance)
        except BaseException as error:
            if not isinstance(error, Exception):  # the token under way would be lost
                self.close()
            raise

    def _advance(self) -> Piece | None:
        if self._job is None:
            return None
        if self._turn.locked():
            raise RuntimeError("this generation is already running")
        with self._turn:
            job = self._job
            try:
                return None if job is None else self._take(job)
            except BaseException as error:
                self._finish("error" if isinstance(error, Exception) else "cancelled")
                raise

    def _take(self, job: "_core._LlmJob") -> Piece:
        plan = self._plan
        allowed = plan.allow(self.tokens.copy()) if plan.allow else None
        mask = None if allowed is None else _arguments.mask(allowed, plan.vocabulary)
        text, reasoning, token, logprob, top, end, stop, reused = _core.llm_next(job, mask)
        self.reused_tokens = reused
        self.tokens.append(token)
        self._texts.append(text)
        self._reasonings.append(reasoning)
        if plan.logprobs:
            self.logprobs.append(logprob)
        if reason := _REASONS[end]:
            self.stop = plan.stops[stop] if stop >= 0 else None
            self._finish(reason)
        return Piece(text, reasoning, token, logprob if plan.logprobs else None, dict(top))
