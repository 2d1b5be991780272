"""A loaded language model."""

import datetime
import functools
import secrets
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._core import Device, Tensor
from . import _arguments
from ._arguments import Ids, Messages, count, flag, real
from ._generation import Allow, Generation, Plan
from ._tokenizer import Tokenizer

if TYPE_CHECKING:
    from ._schema import Vocabulary


class Sampling(NamedTuple):
    """How a token is drawn. These apply in order, each to what the one before it left."""

    repetition_penalty: float
    temperature: float
    top_k: int
    top_p: float
    min_p: float


class Model:
    """A language model on a device, which `load` makes. Threads may share it."""

    device: Device
    tokenizer: Tokenizer
    architecture: str
    chat_format: str | None  # None if the model's is not known
    vocab_size: int  # the number of logits, which may be more than the tokenizer has
    context_length: int  # the most tokens in a prompt and its answer
    trained_context_length: int
    end_tokens: tuple[int, ...]
    sampling: Sampling  # the defaults, from the model's files

    def __init__(self, handle: "_core._Llm", device: Device) -> None:
        self._handle, self.device = handle, device
        self.tokenizer = Tokenizer(_core.llm_tokenizer(handle))
        report = _core.llm_describe(handle)
        (self.architecture, self.chat_format, self.vocab_size, self.context_length,
         self.trained_context_length, self.end_tokens, sampling) = report  # fmt: skip
        self.sampling = Sampling(*sampling)

    def logits(self, ids: Ids, /) -> Tensor:
        """float32 [len(ids), vocab_size]: row i is for the token that follows ids[: i + 1]."""
        row = _arguments.token_ids("ids", ids, self.vocab_size)
        return _core.llm_logits(self._handle, row.tobytes())

    def generate(
        self,
        prompt: str | Ids,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: str | Iterable[str] | None = None,
        allow: Allow | None = None,
        logprobs: bool = False,
        top_logprobs: int = 0,
        ignore_end: bool = False,
    ) -> Generation:
        """Go on from a text, which may spell out control tokens; or from exactly these ids.

        Sampling options that are None come from `sampling`; `temperature=0` is greedy. The text
        ends before the first `stop` string. `allow` is called before each draw with the new tokens
        so far, and gives the ids that may follow, a bool for each of the vocabulary, or None.
        """
        sampling = (repetition_penalty, temperature, top_k, top_p, min_p)
        data = (
            prompt
            if isinstance(prompt, str)
            else _arguments.token_ids("a prompt that is no str", prompt, self.vocab_size).tobytes()
        )
        return self._start(
            data, max_tokens, sampling, seed, stop, allow, logprobs, top_logprobs, ignore_end
        )

    def chat(
        self,
        messages: Messages,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: str | Iterable[str] | None = None,
        allow: Allow | None = None,
        logprobs: bool = False,
        top_logprobs: int = 0,
        ignore_end: bool = False,
        schema: Mapping[str, Any] | None = None,
        thinking: bool = True,
        format: str | None = None,
        date: datetime.date | None = None,
    ) -> Generation:
        """Answer messages, each a dict of "role" and "content"; or one string from the user.

        Give every turn all the messages: what the KV cache has of them is not run again. `format`
        names a chat format in place of the model's own, and `date` is for those that state today's.
        With a JSON `schema`, the answer fits it unless it is cut short; that needs llguidance. The
        other options are those of `generate`.
        """
        sampling = (repetition_penalty, temperature, top_k, top_p, min_p)
        day = int(datetime.date.strftime(date, "%Y%m%d")) if date else 0
        if schema is not None:
            for name, value in {"stop": stop, "allow": allow, "ignore_end": ignore_end}.items():
                if value:
                    raise ValueError(f"{name} cannot go with a schema, which it could break")
        answer = self._start(
            _arguments.turns(messages), max_tokens, sampling, seed, stop, allow, logprobs,
            top_logprobs, ignore_end, (format, flag("thinking", thinking), day),
        )  # fmt: skip
        if schema is not None:
            # The grammar depends on whether the prompt has opened the reasoning.
            mask = self._schema_vocabulary.mask(schema, answer.prompt)
            answer._plan = answer._plan._replace(allow=mask)
        return answer

    @functools.cached_property
    def _schema_vocabulary(self) -> "Vocabulary":
        from ._schema import Vocabulary

        return Vocabulary(self.tokenizer, self.vocab_size, self.end_tokens)

    def _start(
        self,
        prompt: str | bytes | tuple[tuple[str, str], ...],
        max_tokens: int | None,
        sampling: tuple[float | None, float | None, int | None, float | None, float | None],
        seed: int | None,
        stop: str | Iterable[str] | None,
        allow: Allow | None,
        logprobs: bool,
        top_logprobs: int,
        ignore_end: bool,
        chat_options: tuple[str | None, bool, int] = (None, True, 0),
    ) -> Generation:
        if not (allow is None or callable(allow)):
            raise TypeError("allow must be a function of the new tokens so far")
        penalty, temperature, top_k, top_p, min_p = sampling
        numbers = (
            real("repetition_penalty", penalty),
            real("temperature", temperature),
            count("top_k", top_k),
            real("top_p", top_p),
            real("min_p", min_p),
        )
        limit, top = count("max_tokens", max_tokens), count("top_logprobs", top_logprobs, 2**31)
        plan = Plan(
            secrets.randbits(53) if seed is None else count("seed", seed, 2**64),
            _arguments.stops(stop),
            allow,
            flag("logprobs", logprobs) or top > 0,
            self.vocab_size,
            is_empty=limit == 0,
        )
        ends = flag("ignore_end", ignore_end)
        options = (limit, numbers, plan.seed, plan.stops, ends, plan.logprobs, top, *chat_options)
        return Generation(*_core.llm_start(self._handle, prompt, options), plan)

    def __repr__(self) -> str:
        return f"<{self.architecture} model of {self.context_length} positions on {self.device!r}>"
