"""The answers of /v1/chat/completions and /v1/completions."""

import contextlib
import secrets
import time
from collections.abc import Generator
from typing import Any, NamedTuple

from ..llm import Generation, Model, Piece
from ..llm._arguments import SchemaError
from ._choices import ChatChoice, CompletionChoice
from ._errors import ApiError
from ._reply import Answer
from ._requests import TextRequest


class End(NamedTuple):
    """Follows the pieces of each choice."""

    finish_reason: str
    prompt_tokens: int
    cached_tokens: int
    new_tokens: int


class TextAnswer(Answer[Piece | End]):
    def __init__(self, name: str, model: Model, request: TextRequest, is_chat: bool) -> None:
        self.is_streamed = request.is_streamed
        self._model, self._request, self._is_chat = model, request, is_chat
        self._ends: list[End] = []
        self._kind = ChatChoice if is_chat else CompletionChoice
        self._choices: dict[int, ChatChoice | CompletionChoice] = {}
        chat_object = "chat.completion.chunk" if self.is_streamed else "chat.completion"
        self._head = {
            "id": ("chatcmpl-" if is_chat else "cmpl-") + secrets.token_hex(12),
            "object": chat_object if is_chat else "text_completion",
            "created": int(time.time()),
            "model": name,
        }

    def steps(self) -> Generator[Piece | End, None, None]:
        try:
            with contextlib.ExitStack() as stack:
                texts = [stack.enter_context(self._start(each)) for each in self._request.prompts]
                for text in texts:
                    yield from text.pieces()
                    reason = "stop" if text.finish_reason in ("end", "stop") else "length"
                    yield End(reason, len(text.prompt), text.reused_tokens, len(text.tokens))
        except SchemaError as error:
            raise ApiError(f"response_format: {error}", "response_format") from None

    def whole(self, items: list[Piece | End]) -> dict[str, Any]:
        for item in items:
            self._add(item)
        choices = [choice.flush(False) for choice in self._choices.values()]
        return {**self._head, "choices": choices, "usage": self._usage()}

    def chunks(self, items: list[Piece | End]) -> list[dict[str, Any]]:
        deltas = []
        for item in items:
            is_first = len(self._ends) not in self._choices
            choice = self._choice()
            # The role comes first, and the finish reason last, each in a chunk of its own.
            if (is_first and self._is_chat) or (isinstance(item, End) and choice.has_news()):
                deltas.append(choice.flush(True))
            self._add(item)
            if isinstance(item, End) or (item is items[-1] and choice.has_news()):
                deltas.append(choice.flush(True))
        usage = {"usage": None} if self._request.streams_usage else {}
        chunks = [{**self._head, "choices": [delta], **usage} for delta in deltas]
        if usage and len(self._ends) == len(self._request.prompts):
            chunks.append({**self._head, "choices": [], "usage": self._usage()})
        return chunks

    def _start(self, prompt: Any) -> Generation:
        try:
            if self._is_chat:
                return self._model.chat(prompt, **self._request.options)
            return self._model.generate(prompt, **self._request.options)
        except SchemaError:
            raise
        except (ValueError, TypeError, IndexError, NotImplementedError) as error:
            param = "messages" if self._is_chat else "prompt"
            code = "context_length_exceeded" if "the context holds" in str(error) else None
            raise ApiError(f"{param}: {error}", param, code=code) from None

    def _choice(self) -> ChatChoice | CompletionChoice:
        """The one that is being written."""
        index = len(self._ends)
        if index not in self._choices:
            prompt, logprobs = self._request.prompts[index], self._request.options["logprobs"]
            self._choices[index] = self._kind(self._model, index, prompt, logprobs)
        return self._choices[index]

    def _add(self, item: Piece | End) -> None:
        if isinstance(item, End):
            self._choice().finish_reason = item.finish_reason
            self._ends.append(item)
        else:
            self._choice().add(item)

    def _usage(self) -> dict[str, Any]:
        prompt = sum(end.prompt_tokens for end in self._ends)
        new = sum(end.new_tokens for end in self._ends)
        reasoning = sum(choice.reasoning_tokens for choice in self._choices.values())
        return {
            "prompt_tokens": prompt,
            "completion_tokens": new,
            "total_tokens": prompt + new,
            "prompt_tokens_details": {"cached_tokens": sum(e.cached_tokens for e in self._ends)},
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        }
